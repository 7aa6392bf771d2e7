/* Flows as fluid.
 *
 * Most of a large job's bytes cross links that others use too, and yet meet no queue that marks or
 * pauses. They need no events. Time goes in *steps* of a few microseconds, and in each a flow
 * *pours* what its rate allows into all the shared links of its path at once (steps.c). A link
 * keeps only the time until which it is busy. A flow that has no shared link pours its whole leg.
 *
 * A link is *overloaded* once more than its *leeway* is waiting for it. A flow that meets one sends
 * trains instead, at the same rate, until the queue has gone. So every mark and pause still comes
 * from a real queue.
 *
 * A flow pours one *leg* at a time, which is a slice or a part of one (legs.c). All of a NIC's
 * flows are fluid or none is (ports.c), as they share its link (rates.c). */
#pragma once

#include "models/hybrid/hybrid.h"

static inline loom_time loom_fluid_time_for(const loom_fluid_rate *rate, uint32_t packets) {
    return (loom_time)MIN((float)packets * rate->gap, (float)LOOM_HORIZON);
}

/* ports.c */
/* Whether its switch would pause it if so many more steps' worth had to wait there. */
bool loom_nic_nears_pause(const loom_hybrid *self, const loom_hybrid_nic *nic, int steps);

/* steps.c */
/* Steps pass over a port until one of its flows is due, and pause while they would pass over all.
 * Whatever may make a flow due sooner calls this. */
void loom_fluid_wake(loom_hybrid *self, const loom_fluid_port *port, loom_time now);
/* Has the flow send all that is due within the present step. */
void loom_fluid_advance(loom_hybrid *self, loom_hybrid_flow *flow);

/* legs.c */
/* Finds the links of its path that it must pour into. */
void loom_leg_list_links(const loom_hybrid *self, loom_hybrid_flow *flow);
/* Takes back what it has poured for after `now`, if that has touched no link. */
void loom_leg_rewind(loom_hybrid_flow *flow, loom_time now);
/* Has its stream count what it has poured. */
void loom_leg_end(loom_hybrid *self, loom_hybrid_flow *flow);
/* Once its leg is poured and has left: ends that, and begins another if it can. */
void loom_leg_go_on(loom_hybrid *self, loom_hybrid_flow *flow);
void loom_leg_send_train(loom_hybrid *self, loom_hybrid_flow *flow);

/* rates.c */
/* From `now` on, after a change in what its flows can use. */
void loom_port_share_out(loom_fluid_port *port, loom_time now);
void loom_nic_count_throttling(loom_hybrid_nic *nic);

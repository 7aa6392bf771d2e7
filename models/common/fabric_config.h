/* What every node may know of the fabric. It is shared between threads, which is safe because
 * nothing in it changes within a window. Only the routes change at all, after a fault. */
#pragma once

#include "models/common/wire.h"
#include "topologies/routes/routes.h"

/* In one run. Packets have three bits for the id of theirs. */
enum { LOOM_MOST_TRANSPORTS = 8 };

/* How long a node takes to act on a frame that has arrived. */
typedef struct {
    loom_time packet;
    loom_time pfc;
} loom_latency;

typedef struct {
    const loom_graph *graph;
    const loom_routes *routes;
    const struct loom_routing *routing;
    const loom_latency *latencies;         /* by node */
    const int64_t *pcie_rates;             /* bit/s, by host; 0 if there is no limit */
    const struct loom_nic_plan *nic_plans; /* by host */
    const struct loom_network_model *model;
    void *model_state;
    loom_time run_ahead; /* by which that model may act before it hears of a pause from a NIC */
    const struct loom_admission *admission;                        /* or NULL */
    const struct loom_transport *transports[LOOM_MOST_TRANSPORTS]; /* those in use, by their id */
    struct loom_breach *breaches; /* by node; each node writes only its own */
    /* By address: when traffic fails over from the port, or LOOM_NEVER. NULL if none ever does. */
    loom_time *port_out_from;
    /* Load balancers have a clock that stands still while hybrid fidelity skips, or they would take
     * that for a gap in every flow. It is `lag` behind, and runs until `stop`. */
    struct {
        loom_time lag;
        loom_time stop;
    } balancer_clock;
    bool shares_ports; /* a queue pair's packets may take any port of its NIC */
    loom_wire wire;
    loom_time longest_rtt;  /* within a site */
    loom_time crossing_rtt; /* the longest between two sites, or 0 */
    int64_t largest_frame;  /* wire bytes */
    uint64_t seed;
    double oversubscription; /* as in loom_cc_path */
    bool trims;              /* some switch does */
    bool is_verified;        /* --verify: no model may take a shortcut */
    bool is_over;            /* all jobs have ended, so a transport's timers need not fire */
    bool only_inspected;     /* it will not run, so a buffer that is too small is no error */
} loom_fabric_config;

/* The wire bytes that can still arrive once a packet has crossed the threshold: that packet; a
 * frame that the pause waits behind; one that the peer has begun; the pause; and the wire's worth
 * of bytes for the round trip, the peer's response and this node's pipeline. */
static inline int64_t loom_needed_headroom(const loom_fabric_config *fabric, uint32_t node,
                                           const loom_edge *edge) {
    loom_time loop =
        2 * edge->cable.delay + fabric->latencies[edge->peer].pfc + fabric->latencies[node].packet;
    return 3 * fabric->largest_frame + fabric->wire.pfc +
           (int64_t)((__int128_t)loop * edge->cable.rate / LOOM_BYTE_AT_1BPS);
}

/* The bandwidth-delay product of a switch's port, in bytes. All that crosses a border has the round
 * trip between sites. */
static inline int64_t loom_fabric_bdp(const loom_fabric_config *fabric, uint32_t node,
                                      int64_t rate) {
    bool is_border = loom_graph_tier(fabric->graph, node) == LOOM_TIER_BORDER;
    loom_time rtt = MAX(fabric->longest_rtt, is_border ? fabric->crossing_rtt : 0);
    return (int64_t)((__int128_t)rtt * rate / LOOM_BYTE_AT_1BPS);
}

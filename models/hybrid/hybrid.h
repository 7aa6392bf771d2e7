/* Hybrid fidelity: the network model that spends packets only where they change the answer.
 *
 * A *flow* is a queue pair, with its real congestion control. Each of its messages is a *stream* of
 * one or more slices (streams.c, slices.c). A link is *shared* if more can reach it than it can
 * carry or it stalls for replays, and a path is *clear* if none of its links is shared, paused or
 * holding a queue (links.c). A flow moves in one of four ways.
 *
 * - In *trains*. A train is a run of packets that travels as one. It is paced by the congestion
 *   control, waits in queues, is charged to the switches' real buffers, draws their real pauses,
 *   and is marked by their thresholds (trains/).
 * - As *fluid*, which needs no events until it meets a queue that can mark or pause (fluid/).
 * - By a *skip*, at a steady rate and with no events at all: if all of its NIC's flows have clear
 *   paths and settled congestion controls, or if it and all that it contends with have been
 *   measured to be steady (skips/).
 * - As *packets* of its real transport, where they may be lost. These cross the same queues as the
 *   trains do, so each kind holds up the other (packets.c).
 *
 * A collective that recurs may instead be *replayed* as a whole (tallies.c).
 *
 * To the NIC the model is an admission scheme, which admits nothing until a flow is to send
 * packets. It is one more node, which acts on the others directly, so it runs on the heap kernel.
 * Its own events are on a wheel (wheel.h). obstacles.c says which runs it leaves to the packet
 * model.
 *
 * Positions in a stream count packets. Between events these hold:
 * - A stream has landed no more than it has sent, and sent only slices that were released.
 * - No train is lost, and none is under way when its flow changes its path or turns to packets.
 * - A flow is listed at its NIC and on its links exactly while it is *active*: from the posting of
 *   data until all of it is acknowledged. */
#pragma once

#include "models/hybrid/state.h"

/* Events of the wheel, by their target. */
typedef enum {
    LOOM_TRAIN_ARRIVES,
    LOOM_TRAIN_IS_ACKED,
    LOOM_LINK_IS_FREE,
    LOOM_NIC_IS_FREE,
    LOOM_FLOW_WAKES,
    LOOM_MARK_COMES,    /* the target is the receiving NIC */
    LOOM_FLOW_GETS_CNP, /* the argument is its generation */
} loom_hybrid_event;

/* An appointment's id is its kind, and the index or the address of what it concerns. */
typedef enum {
    LOOM_STREAM_IS_RECEIVED,
    LOOM_STREAM_IS_ACKED,
    LOOM_FLUID_STEPS,
    LOOM_SKIP_ENDS,
    LOOM_WINDOW_ENDS, /* of the NIC's partition */
    LOOM_SLOW_FLOW_WAKES,
    LOOM_REPLAY_GOES_ON,
    LOOM_APPOINTMENT_KINDS
} loom_appointment;

static inline void loom_hybrid_at(loom_hybrid *self, loom_time time, loom_hybrid_event kind,
                                  void *target, uint32_t argument) {
    assert(time >= loom_tick_start(self->node.now));
    loom_wheel_add(&self->wheel, (loom_wheel_event){time, target, kind, argument});
}

static inline void loom_hybrid_appoint(loom_hybrid *self, loom_time time, loom_appointment kind,
                                       uint32_t index) {
    loom_timers_push(
        &self->appointments,
        (loom_timer){(uint64_t)index * LOOM_APPOINTMENT_KINDS + kind, MAX(time, self->node.now)});
}

static inline loom_hybrid_link *loom_hybrid_link_at(const loom_hybrid *self, uint32_t node,
                                                    uint32_t port) {
    return &self->links[self->first_link[node] + port];
}

/* Of a link that has no owner. */
static inline loom_hybrid_nic *loom_link_nic(const loom_hybrid *self,
                                             const loom_hybrid_link *link) {
    return &self->nics[link - self->links];
}

/* Whether a train that reaches the link may have to wait. */
static inline bool loom_link_may_queue(const loom_hybrid_link *link) {
    return link->is_shared || link->first || link->is_paused;
}

/* Once it has gained or lost its queue, or its pause. */
static inline void loom_link_note_queue(loom_hybrid *self, const loom_hybrid_link *link) {
    self->has_queued[link - self->links] = link->first || link->is_paused;
}

/* How long its queue holds up a packet of the data's class. */
static inline loom_time loom_link_wait(const loom_hybrid_link *link) {
    return link->first || link->is_paused
               ? MAX(link->paused_wait, (loom_time)((double)link->queue->bytes * link->byte_time))
               : 0;
}

static inline loom_hybrid *loom_hybrid_of(const loom_host *host) {
    return ((const loom_server *)host)->nics->fabric->model_state;
}

/* events.c */
extern const loom_node_ops loom_hybrid_node_ops;
/* Another node's event calls this before it touches the model, and loom_hybrid_leave after. */
static inline void loom_hybrid_enter(loom_hybrid *self, loom_time now) {
    loom_node_enter(&self->node, now);
}
void loom_hybrid_leave(loom_hybrid *self);
GPtrArray *loom_train_blocks_new(void);
loom_train *loom_train_new(loom_hybrid *self);
void loom_train_free(loom_hybrid *self, loom_train *train);

/* prefetch.c */
enum { LOOM_LINE = 64, LOOM_BATCH = 48 };
/* Fetches what the events of those ticks will need. */
void loom_prefetch_ticks(loom_hybrid *self, loom_time first, loom_time end);
void loom_prefetch_appointments(const loom_hybrid *self);
/* Likewise for a step that is to attend to these fluid flows. */
void loom_prefetch_fluid(loom_hybrid_flow *const *flows, size_t count);

/* flows.c */
extern const loom_admission loom_hybrid_admission;
/* Links or routes have changed. Starts it draining if that concerns it. */
void loom_flow_reconsider(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* If it is draining and all has landed, it goes on, by its new path. */
void loom_flow_finish_draining(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
loom_hybrid_flow *loom_flow_of(const loom_qp *qp);
void loom_flow_free(void *flow);
/* From a slice's landing until its sender hears that the slot is free. */
loom_time loom_flow_clearance_time(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* Counts packets that have gone all the way in no train. */
void loom_flow_count_landed(const loom_hybrid_flow *flow, uint64_t packets, int64_t wire_bytes,
                            uint64_t payload);

/* links.c */
void loom_links_build(loom_hybrid *self);
void loom_links_free(loom_hybrid *self);
loom_hybrid_link *loom_links_end(const loom_hybrid *self);
/* Once the NICs are there, and after faults. */
void loom_links_refresh(loom_hybrid *self);
void loom_links_add_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now);
void loom_links_remove_flow(loom_hybrid *self, const loom_hybrid_flow *flow, loom_time now);
/* A deep queue has held the flow up. Its links from that hop on may get more than its NIC sends. */
void loom_links_expect_burst(loom_hybrid *self, const loom_hybrid_flow *flow, uint32_t hop,
                             loom_time now);
bool loom_flow_is_clear(const loom_hybrid_flow *flow);
typedef struct {
    int64_t packets;
    int64_t wire_bytes;
    int64_t payload; /* only what its receivers have yet to count */
} loom_link_traffic;
/* What it has carried beyond its port's counts: as fluid, in skips and in replays, also those under
 * way. */
loom_link_traffic loom_link_uncounted(const loom_hybrid_link *link, loom_time now);
/* All the wire bytes that it has carried. */
int64_t loom_link_bytes(const loom_hybrid_link *link, loom_time now);
enum { LOOM_LINK_COUNTERS = 12 };
typedef struct {
    int64_t *at[LOOM_LINK_COUNTERS];
} loom_link_counters;
/* Of its marks, pauses and replayed frames. */
loom_link_counters loom_link_counters_of(const loom_hybrid *self, const loom_hybrid_link *link);
loom_time loom_links_wait(loom_hybrid_link *const *links, uint32_t count);
/* What may wait for it, or come by it, without a mark or a pause. */
double loom_link_harmless_bytes(const loom_hybrid_link *link);

/* trains/stalls.c */
bool loom_port_damages(const loom_port *port);
/* Whether it retries, and is all but sure never to give a frame up. */
bool loom_port_mends(const loom_port *port);
/* `configs` are those of all queue pairs. */
void loom_link_find_stalls(loom_hybrid_link *link, const GPtrArray *configs);
/* Holds it for so much longer. */
void loom_link_stall(loom_hybrid *self, loom_hybrid_link *link, loom_time stall, loom_time now);
/* These three draw the damaged frames, and hold their links. This returns for how long. */
loom_time loom_train_stall(loom_hybrid *self, const loom_train *train, loom_time now);
void loom_stream_stall_acks(loom_hybrid *self, const loom_stream *stream, uint32_t packets);
void loom_fluid_stall(loom_hybrid *self, const loom_hybrid_flow *flow, uint32_t packets);
/* How long the stalls under way hold up a reply. */
loom_time loom_flow_stalled_back(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* The most that a leg may have. */
uint16_t loom_flow_packets_between_stalls(const loom_hybrid_flow *flow);
/* What stalls leave of its path's rate, in the mean. */
double loom_flow_unstalled_share(const loom_hybrid_flow *flow);
/* For the packets of a skip that has ended, and then of those that are under way. */
void loom_stream_count_replays(const loom_stream *stream, uint64_t packets);
void loom_link_add_skipped_replays(const loom_hybrid_link *link, loom_time now, loom_port_row *row);

/* From its receiver to its sender, for a reply that does or does not wait in the data's queues. */
static inline loom_time loom_flow_return_time(const loom_hybrid *self, const loom_hybrid_flow *flow,
                                              bool queues) {
    return flow->back + (queues ? loom_links_wait(flow->path + flow->hops, flow->back_hops) : 0) +
           (G_UNLIKELY(self->has_stalls) ? loom_flow_stalled_back(self, flow) : 0);
}

/* trains/queues.c */
/* Sends the train over its link, which is free at `now`, and on as far as it need not wait. */
void loom_train_depart(loom_hybrid *self, loom_train *train, loom_time now);
/* Takes it on from the link that it has just crossed. */
void loom_train_travel(loom_hybrid *self, loom_train *train);
void loom_train_arrive(loom_hybrid *self, loom_train *train);
void loom_link_serve(loom_hybrid *self, loom_hybrid_link *link, loom_time now);
/* It has been frozen for so long. */
void loom_link_thaw(loom_hybrid *self, loom_hybrid_link *link, loom_time length, loom_time now);
/* Has the link served, if it has a queue. */
void loom_link_arm(loom_hybrid *self, loom_hybrid_link *link, loom_time now);

/* trains/buffers.c */
/* Charges the train to its switch's buffer, and pauses whom that pauses. */
void loom_train_charge(loom_hybrid *self, const loom_train *train, int64_t occupancy);
void loom_train_discharge(loom_hybrid *self, const loom_train *train, int64_t occupancy,
                          loom_time now);

/* trains/nics.c */
/* After any change to what a flow may send: gives it a turn, now or by an event. */
void loom_flow_schedule(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
void loom_flow_wake(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
void loom_flow_wake_at(loom_hybrid *self, loom_hybrid_flow *flow, loom_time time);
static inline loom_time loom_flow_control_time(const loom_hybrid_flow *flow) {
    return flow->clock - flow->lag;
}
/* Before its rate may change. */
void loom_flow_settle_pace(loom_hybrid_flow *flow, loom_time now);
/* Runs its congestion control's timers. */
static inline void loom_flow_catch_up(loom_hybrid_flow *flow, loom_time now) {
    flow->clock = MAX(flow->clock, now);
    for (loom_time due; (due = flow->qp->limits.wake_at) <= loom_flow_control_time(flow);) {
        loom_flow_settle_pace(flow, due + flow->lag);
        loom_qp_catch_up(flow->qp, due);
    }
}
/* A flow that has only a rate needs no event for each ACK. */
static inline bool loom_flow_hears_acks(const loom_hybrid_flow *flow) {
    return flow->qp->features & ~LOOM_QP_VERIFIED;
}
static inline bool loom_flow_reads_packets(const loom_hybrid_flow *flow) {
    const loom_cc *cc = flow->qp->config->cc;
    return cc->on_ack || cc->on_receive || cc->on_switch;
}
/* A congestion control that reads no packets has nothing left to do at the line rate. */
static inline bool loom_flow_is_at_rest(const loom_hybrid_flow *flow) {
    return flow->qp->limits.rate >= flow->qp->line_rate && !loom_flow_reads_packets(flow);
}
/* When its rate next lets it send. */
loom_time loom_flow_paced_until(const loom_hybrid_flow *flow);
/* Likewise its rate and its slices. */
loom_time loom_flow_next_send(const loom_hybrid_flow *flow);
/* The packets that all its windows allow in flight. */
int64_t loom_flow_window(const loom_hybrid_flow *flow);
/* Wire bytes that a full packet takes of a link, with its share of the ACKs. */
uint32_t loom_flow_load(const loom_hybrid_flow *flow);
/* The share of its NIC's link that its congestion control and its windows allow. */
double loom_flow_allowed_share(const loom_hybrid_flow *flow);
/* The most that a train may have at its rate. */
int64_t loom_flow_packets_in_span(const loom_hybrid_flow *flow);
/* Tells its congestion control. `header` is that one's, or NULL. */
void loom_flow_tell_of_sending(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t packets,
                               uint32_t wire_bytes, void *header);
/* For a fluid flow, which sees to its own pace. */
void loom_flow_send_train(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t packets,
                          loom_time now);
void loom_nic_take_turn(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
/* Has the next turn taken, if any flow waits for one. */
void loom_nic_arm(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);

/* trains/turns.c */
static inline void loom_flow_join_turns(loom_hybrid_flow *flow) {
    loom_hybrid_nic *nic = flow->sender;
    flow->is_in_turn = true;
    flow->next_in_turn = NULL;
    *(nic->first ? &nic->last->next_in_turn : &nic->first) = flow;
    nic->last = flow;
    nic->turns++;
}
void loom_nic_interleave(loom_hybrid *self, loom_hybrid_nic *nic);

/* streams.c */
/* For the flow's newest message. */
loom_stream *loom_stream_open(loom_hybrid *self, loom_hybrid_flow *flow);
void loom_stream_close(loom_hybrid *self, loom_stream *stream);
void loom_stream_free(void *stream);
/* These two are of its first `packets`. */
uint64_t loom_stream_payload(const loom_stream *stream, uint64_t packets);
int64_t loom_stream_wire_bytes(const loom_stream *stream, uint64_t packets);
/* Lets its flow send one more slice of it, from that time on. */
void loom_stream_release(loom_hybrid *self, loom_stream *stream, loom_time time);
/* Of all its released slices. */
void loom_flow_delay_slices(loom_hybrid_flow *flow, loom_time delay);
/* Adds to its count of `sent` or `landed` packets what fluid or a skip has carried since. */
uint64_t loom_stream_position(const loom_stream *stream, uint64_t counted, loom_time now);
/* A slice's last packet has left. */
void loom_stream_end_slice(loom_stream *stream, loom_time last_sent_at);
/* The last of them lands then. */
void loom_stream_count_landed(loom_hybrid *self, loom_stream *stream, uint32_t packets,
                              loom_time now);
/* Its last packet lands then. Makes the appointments for the next two. */
void loom_stream_land(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_stream_receive(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_stream_acknowledge(loom_hybrid *self, loom_stream *stream, loom_time now);
/* So that the NIC neither sends nor completes what the model carries. */
static inline void loom_qp_hide_transfers(loom_qp *qp) {
    loom_qp_send_from(qp, NULL);
    qp->oldest_end = qp->oldest ? UINT64_MAX - 1 : UINT64_MAX;
}

/* sends.c, for streams that have a pace */
/* The share of its NIC's link that it can use for its next so many packets. */
double loom_send_most_share(const loom_hybrid *self, loom_stream *stream, uint64_t packets,
                            loom_time now);

/* slices.c, for streams that have rules */
/* Whether its receiver has room for the next slice. */
static inline bool loom_stream_is_cleared(const loom_stream *stream) {
    return stream->posted < (uint64_t)stream->clearances.count + stream->window;
}
void loom_slices_begin(loom_hybrid *self, loom_stream *stream, loom_time now);
void loom_slices_end(loom_stream *stream);
/* The slice that ends at `landing_end` lands then. */
void loom_slices_land(loom_hybrid *self, loom_stream *stream, loom_time time);
/* A skip begins. */
void loom_slices_hold(loom_hybrid *self, const loom_stream *stream, loom_time now);
/* A skip has carried so many, and ends now. */
void loom_slices_shift(loom_hybrid *self, loom_stream *stream, uint32_t slices, loom_time now);
/* Its followers need wait for it no more. */
void loom_feed_set_free(loom_hybrid *self, loom_feed *feed, loom_time now);
/* The least picoseconds between slices that their slots and channel allow on an idle path, if each
 * takes `sending` to leave its NIC. */
double loom_slices_period(const loom_hybrid_flow *flow, const loom_slicing *rules, double sending);
/* Likewise what waiting for its source allows, in a ring whose hops are all like its own. */
double loom_slices_ring_period(const loom_hybrid_flow *flow, const loom_slicing *rules,
                               double sending);

/* trains/marks.c */
void loom_train_answer_marks(loom_hybrid *self, const loom_train *train);
void loom_nic_answer_mark(loom_hybrid *self, loom_hybrid_nic *receiver, loom_time now);
/* They leave its receiver then. */
void loom_flow_send_cnps(loom_hybrid *self, loom_hybrid_flow *flow, uint32_t count, loom_time time);

/* trains/replies.c */
void loom_train_land(loom_hybrid *self, loom_train *train);
void loom_train_acknowledge(loom_hybrid *self, loom_train *train, loom_time now);
void loom_flow_take_cnp(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);

/* fluid/ports.c */
void loom_fluid_open(loom_hybrid *self);
void loom_fluid_close(loom_hybrid *self);
bool loom_flow_may_be_fluid(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* These three do nothing where they do not apply. */
void loom_nic_begin_fluid(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
void loom_nic_end_fluid(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
/* A new stream joins its NIC's fluid, or ends it. */
void loom_fluid_admit(loom_hybrid *self, const loom_stream *stream, loom_time now);
/* A fluid flow is active no more. */
void loom_fluid_remove(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);

/* fluid/legs.c */
/* A fluid flow may have more to send. */
void loom_fluid_follow(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* Counts what the flow has poured, if anything, and tells its congestion control. */
void loom_fluid_report(loom_hybrid *self, loom_hybrid_flow *flow);
/* After that: has a fluid flow go on as its congestion control allows. */
void loom_fluid_heed(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* The packets that it has sent by then, less those that it has reported. */
int64_t loom_fluid_unreported(const loom_hybrid_flow *flow, loom_time now);
/* A queue may form at the link from now on. */
void loom_link_alert_fluid(loom_hybrid *self, const loom_hybrid_link *link, loom_time now);

/* fluid/steps.c */
void loom_fluid_step(loom_hybrid *self, loom_time now);

/* skips/skips.c */
/* Finds out whether the NIC's paths are clear, and starts a skip if it may. */
void loom_nic_review(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
/* The strides that a skip may move it on by. */
uint64_t loom_stream_room(const loom_stream *stream);
/* Its streams that have skip_room move at their skip_rate. */
void loom_nic_begin_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now, loom_time length);
/* These two do nothing if there is no skip. */
void loom_nic_end_skip(loom_hybrid *self, loom_hybrid_nic *nic, loom_time now);
void loom_link_end_skips(loom_hybrid *self, const loom_hybrid_link *link, loom_time now);
/* After a hook of the congestion control. */
void loom_flow_follow_limits(loom_hybrid *self, loom_hybrid_flow *flow);
/* The packets that the present skip has carried so far. Its end rounds that, up or down. */
uint64_t loom_stream_skipped(const loom_stream *stream, loom_time now);

/* skips/partitions.c */
/* Finds new ones, if it is time to. */
void loom_partitions_survey(loom_hybrid *self, loom_time now);
/* Its flows, or the traffic on its links, are about to change. */
void loom_partition_end(loom_hybrid *self, loom_partition *partition, loom_time now);
void loom_partition_free(loom_partition *partition);

/* skips/windows.c */
void loom_partition_end_window(loom_hybrid *self, loom_partition *partition, loom_time now);
void loom_partition_end_skip(loom_hybrid *self, loom_partition *partition, loom_time now);
/* Those of a skip that is under way, and its replayed frames. */
void loom_link_add_skipped_marks(const loom_hybrid_link *link, loom_time now, loom_port_row *row);
bool loom_partition_is_skipping(const loom_partition *partition);
/* Its congestion control is to hear nothing. */
static inline bool loom_flow_stands_still(const loom_hybrid_flow *flow) {
    return G_UNLIKELY(flow->sender->partition) &&
           loom_partition_is_skipping(flow->sender->partition);
}

/* skips/shares.c */
/* Sets the rates of the streams that have room to skip. Returns how long all can keep them. */
double loom_nic_share_link(loom_hybrid *self, const loom_hybrid_nic *nic);

/* tallies.c */
extern const loom_replay_ops loom_hybrid_tallies;
extern const loom_replays_ops loom_hybrid_replays;
/* Its message has a tally. A sprayed one's trains note their own ways. */
void loom_tally_post(const loom_hybrid *self, const loom_stream *stream);
void loom_tally_cross(const loom_hybrid *self, struct loom_tally *base, loom_hybrid_link *link,
                      int64_t packets, int64_t bytes);
void loom_tally_complete(struct loom_tally *base, const loom_hybrid_flow *flow, loom_time now);

/* packets.c */
extern const loom_node_ops loom_hybrid_switch_ops;
/* At present, or in an outage that has been announced. */
bool loom_port_may_lose(const loom_port *port);
int64_t loom_outage_notice_bytes(const loom_fabric *fabric);
/* Whether its packets or their replies can be lost, or wait in a receive buffer. */
bool loom_flow_is_exposed(const loom_hybrid *self, const loom_hybrid_flow *flow);
/* Nothing of it may be under way. */
void loom_flow_turn_to_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* Of a flow that sends packets, and has a new message. */
void loom_flow_post_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* Lets its transport send what is due. */
void loom_flow_admit_packets(loom_hybrid *self, loom_hybrid_flow *flow, loom_time now);
/* The NIC has begun to send this real packet. */
void loom_nic_share_turns(loom_hybrid_nic *nic, const loom_packet *packet, loom_time now);
/* For a train that carries a real packet, and has just left a switch. Frees it if it is lost. */
bool loom_packet_survives(loom_hybrid *self, loom_train *train, loom_time now);
void loom_packet_land(loom_hybrid *self, loom_train *train);

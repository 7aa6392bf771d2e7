/* A queue pair's side of admission to a cut, and the scheme's table of operations. */
#include "models/transport/admission/cut.h"

#include <string.h>

enum { MOST_DOUBLINGS = 5 };

typedef struct {
    uint32_t arbiter;             /* an address */
    uint16_t link;                /* among its side's */
    uint16_t doublings;           /* of the wait before it asks again */
    uint64_t asked;               /* an offset */
    uint64_t granted;             /* an offset */
    uint64_t threshold;           /* as in the plan */
    const loom_transfer *waiting; /* the first that is not wholly granted, or NULL */
    uint64_t before;              /* the offset at which that begins */
    loom_time due;                /* of the next request */
    loom_time timer;              /* for that; it may be early */
} claim;

static claim *claim_of(const loom_qp *qp) {
    return qp->admission;
}

/* On the wire. A small message claims nothing. */
static uint64_t claimed_bytes(const loom_qp *qp, const loom_transfer *transfer) {
    if (transfer->message.bytes <= claim_of(qp)->threshold)
        return 0;
    return transfer->payload_bytes +
           (transfer->end_psn - transfer->first_psn) * qp->config->header_bytes;
}

/* Gives the queue pair a claim, if its path meets a cut. */
static void open_claim(loom_nic *nic, loom_qp *qp) {
    const loom_cut_plan *plan = loom_cut_plan_of(nic);
    loom_path path;
    loom_path_find(&path, nic->fabric, loom_qp_flow(qp));
    uint32_t link = LOOM_NO_CUT;
    for (uint32_t i = 0; i < path.count && link == LOOM_NO_CUT; i++)
        link = loom_cut_map_find(plan->map, path.hops[i].node, path.hops[i].port);
    if (link == LOOM_NO_CUT)
        return;
    uint32_t side = loom_cut_link_at(plan->map, link)->from;
    qp->admission = g_new(claim, 1);
    *claim_of(qp) = (claim){.arbiter = plan->arbiters[side],
                            .link = (uint16_t)(link - plan->first_links[side]),
                            .threshold = (uint64_t)plan->threshold,
                            .timer = LOOM_NEVER};
}

static void send_done(loom_nic *nic, uint32_t arbiter, uint32_t number) {
    loom_packet done = loom_cut_packet(nic, LOOM_PACKET_DONE, arbiter, number);
    loom_nic_send_reply(nic, &done);
}

static void close_claim(loom_nic *nic, const loom_qp *qp) {
    if (claim_of(qp)->asked > 0)
        send_done(nic, claim_of(qp)->arbiter, qp->number);
}

static void request(loom_nic *nic, const loom_qp *qp, const loom_transfer *transfer, uint64_t end) {
    loom_packet packet =
        loom_cut_packet(nic, LOOM_PACKET_REQUEST, claim_of(qp)->arbiter, qp->number);
    packet.header.opaque =
        (uint64_t)claim_of(qp)->link << LOOM_CLAIM_LINK_SHIFT | loom_claim_offset(end);
    /* Floats that are not negative are in the order of their bits. */
    memcpy(&packet.psn, &transfer->message.priority, sizeof packet.psn);
    loom_nic_send_reply(nic, &packet);
}

static void watch(loom_nic *nic, const loom_qp *qp) {
    claim *self = claim_of(qp);
    if (self->waiting && self->due < self->timer)
        loom_node_set_timer(loom_nic_node(nic), self->timer = self->due,
                            loom_timer_id_of(LOOM_TIMER_QP_ADMISSION, qp->number));
}

static void wait_afresh(loom_nic *nic, const loom_qp *qp, uint16_t doublings) {
    claim_of(qp)->doublings = doublings;
    claim_of(qp)->due = loom_nic_now(nic) + (loom_cut_plan_of(nic)->retry << doublings);
    if (claim_of(qp)->waiting && doublings < MOST_DOUBLINGS) /* after those, the run may stall */
        loom_host_expect_progress(nic->host, claim_of(qp)->due);
    watch(nic, qp);
}

static void pass_on(const loom_qp *qp) {
    claim *self = claim_of(qp);
    self->before += claimed_bytes(qp, self->waiting);
    self->waiting = self->waiting->next;
}

static void spend_credit(loom_qp *qp) {
    claim *self = claim_of(qp);
    while (self->waiting && (claimed_bytes(qp, self->waiting) == 0 ||
                             self->before + claimed_bytes(qp, self->waiting) <= self->granted))
        pass_on(qp);
    uint64_t credit = MAX(self->granted, self->before) - self->before;
    loom_qp_admit(qp, self->waiting
                          ? self->waiting->first_psn + credit / loom_full_frame(qp->config)
                          : UINT64_MAX);
}

static void on_post(loom_nic *nic, loom_qp *qp) {
    claim *self = claim_of(qp);
    const loom_transfer *own = qp->newest;
    if (claimed_bytes(qp, own) == 0)
        return;
    request(nic, qp, own, self->asked += claimed_bytes(qp, own));
    if (self->waiting)
        return;
    self->waiting = own;
    spend_credit(qp);
    wait_afresh(nic, qp, 0);
}

static void on_complete(loom_qp *qp, const loom_transfer *transfer) {
    if (claim_of(qp)->waiting != transfer)
        return;
    pass_on(qp);
    spend_credit(qp);
}

static void on_grant(loom_nic *nic, const loom_packet *packet) {
    loom_qp *qp = loom_nic_qp(nic, packet->qp);
    if (!qp || qp->failed) {
        send_done(nic, packet->src, packet->qp);
        return;
    }
    if (packet->header.opaque <= claim_of(qp)->granted)
        return;
    claim_of(qp)->granted = packet->header.opaque;
    spend_credit(qp);
    wait_afresh(nic, qp, 0);
    loom_host_expect_progress(nic->host, loom_nic_now(nic));
    loom_pacing_schedule(nic, qp);
}

static void on_qp_timer(loom_nic *nic, loom_qp *qp) {
    if (qp->failed || claim_of(qp)->timer != loom_nic_now(nic))
        return;
    claim *self = claim_of(qp);
    self->timer = LOOM_NEVER;
    if (!self->waiting || self->due > loom_nic_now(nic)) {
        watch(nic, qp);
        return;
    }
    request(nic, qp, self->waiting, self->before + claimed_bytes(qp, self->waiting));
    wait_afresh(nic, qp, MIN(self->doublings + 1, MOST_DOUBLINGS));
}

static void explain(const loom_nic *nic, const loom_qp *qp, GString *text) {
    const loom_graph *graph = nic->fabric->graph;
    g_string_append_printf(text, "waits for a grant from the cut's arbiter on %s",
                           loom_graph_name(graph, claim_of(qp)->arbiter / graph->nics));
}

static void on_packet(loom_nic *nic, const loom_packet *packet) {
    if (packet->kind == LOOM_PACKET_GRANT)
        on_grant(nic, packet);
    else
        loom_arbiter_on_packet(nic->admission, packet);
}

static void on_nic_timer(loom_nic *nic) {
    loom_arbiter_on_timer(nic->admission);
}

static void clear_nic(loom_nic *nic) {
    loom_arbiter_free(nic->admission);
}

const loom_admission loom_cut_admission = {
    .open = open_claim,
    .on_post = on_post,
    .on_complete = on_complete,
    .on_qp_timer = on_qp_timer,
    .close = close_claim,
    .explain = explain,
    .on_packet = on_packet,
    .on_nic_timer = on_nic_timer,
    .clear_nic = clear_nic,
};

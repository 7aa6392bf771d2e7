/* The ends of a queue pair, and their NIC, as a congestion control sees and calls them. */
#include "models/common/breach.h"
#include "models/nic/admission.h"
#include "models/nic/paths/spray.h"
#include "models/nic/transport.h"

enum { MOST_WAITING_BYTES = 1 << 24 };

static void refuse(const loom_end *end, const char *deed) {
    loom_breach_note(end->nic->fabric, loom_nic_node(end->nic), end->config->cc->name, "%s", deed);
}

static loom_packet packet_for_other_end(const loom_end *end) {
    loom_nic *nic = end->nic;
    if (end->receiver)
        return loom_receiver_reply(nic, end->receiver, LOOM_PACKET_CC_TO_SENDER,
                                   end->config->ack_bytes);
    loom_packet packet = loom_qp_data_packet(end->qp->outlet, end->qp, 0);
    packet.kind = LOOM_PACKET_CC_TO_RECEIVER;
    packet.wire_bytes = (uint16_t)end->config->ack_bytes;
    packet.traffic_class = loom_ack_class(nic, end->config, end->qp->home_class) & 7U;
    end->qp->spares_receiver = true; /* it may arrive after the queue pair has closed */
    return packet;
}

static void send_control(loom_cc_end *seen, const void *header) {
    const loom_end *end = (const loom_end *)seen;
    const char *fault =
        !end->qp && !end->receiver
            ? "sent a control packet from a whole NIC: expected a sender or a receiver"
        : !end->config->needs.is_transport
            ? "sent a control packet: expected its prepare to set is_transport"
        : loom_port_queued_bytes(&end->nic->port) > MOST_WAITING_BYTES
            ? "has 16 MiB of control packets waiting: expected no more than its link carries"
            : NULL;
    if (fault) {
        refuse(end, fault);
        return;
    }
    loom_packet packet = packet_for_other_end(end);
    loom_extension *extension =
        loom_extension_add(loom_nic_node(end->nic), &end->config->extension, &packet);
    extension->home_class = end->qp ? end->qp->home_class : 0;
    if (header)
        memcpy(extension->data, header, end->config->cc->header_size);
    loom_nic_send_reply(end->nic, &packet);
}

static loom_timer_id timer_of(const loom_end *end) {
    if (end->receiver)
        return loom_timer_id_of(LOOM_TIMER_CC_RECEIVER, end->receiver->key);
    guint index = 0;
    g_ptr_array_find(end->nic->cc_ends, end, &index);
    return loom_timer_id_of(LOOM_TIMER_CC_NIC, (uint64_t)index << 32 | end->nic->port.index);
}

static void wake(loom_cc_end *seen, loom_time time) {
    loom_end *end = (loom_end *)seen;
    const loom_cc *cc = end->config->cc;
    if (end->qp || !(end->receiver ? cc->on_receiver_timer : cc->on_nic_timer)) {
        refuse(end, end->qp ? "called loom_cc_wake for a sender: expected limits->wake_at"
                            : "called loom_cc_wake: expected a hook for that timer");
        return;
    }
    time = time > loom_nic_now(end->nic) ? time : loom_nic_now(end->nic) + LOOM_NS;
    if (time != end->due && time < LOOM_HORIZON)
        loom_node_set_timer(loom_nic_node(end->nic), time, timer_of(end));
    end->due = time;
}

static loom_cc_backlog backlog(const loom_cc_end *seen) {
    const loom_end *end = (const loom_end *)seen;
    const loom_qp *qp = end->qp;
    if (!qp) {
        refuse(end, "asked for the backlog of a receiver or a NIC: expected a sender");
        return (loom_cc_backlog){0};
    }
    const loom_send_window *window = &qp->window;
    int64_t frame = loom_full_frame(qp->config), mtu = qp->config->mtu;
    loom_cc_backlog own = {.lost_bytes = MAX(window->lost, window->resend != LOOM_NO_PSN) * frame,
                           .rivals = qp->outlet->waiting_qps - qp->is_in_round_robin};
    if (!qp->sending)
        return own;
    own.new_bytes = (int64_t)(qp->queued_end - window->next - 1) * frame +
                    loom_data_wire_bytes(qp->config, qp->newest->last_payload);
    own.message_bytes = (int64_t)qp->sending->message.bytes;
    own.message_left =
        MAX(own.message_bytes - (int64_t)(window->next - qp->sending->first_psn) * mtu, 0);
    return own;
}

static const struct loom_cc_calls calls = {send_control, wake, backlog, loom_spray_probe};

/* Classes that run the same algorithm share it. */
static loom_cc_end *end_of_nic(loom_nic *nic, const loom_qp_config *config) {
    if (config->cc->nic_size == 0)
        return NULL;
    nic->cc_ends = nic->cc_ends ? nic->cc_ends : g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < nic->cc_ends->len; i++)
        if (((const loom_end *)nic->cc_ends->pdata[i])->config->cc == config->cc)
            return nic->cc_ends->pdata[i];
    size_t own_bytes = loom_aligned_size(sizeof(loom_end));
    loom_end *end = g_malloc0(own_bytes + config->cc->nic_size);
    *end = (loom_end){{&calls, (char *)end + own_bytes}, nic, config, .due = LOOM_NEVER};
    g_ptr_array_add(nic->cc_ends, end);
    return &end->seen;
}

loom_cc_path loom_end_open(loom_end *end, void *state, loom_flow_key key, int64_t line_rate) {
    const loom_fabric_config *fabric = end->nic->fabric;
    const loom_qp_config *config = end->config;
    end->seen = (loom_cc_end){&calls, state};
    end->due = LOOM_NEVER;
    uint32_t nics = fabric->graph->nics;
    int64_t drain = fabric->pcie_rates[key.dst / nics];
    bool has_own_base =
        config->base_rtt == LOOM_RTT_OWN || loom_graph_are_apart(fabric->graph, key.src, key.dst);
    loom_time rtt =
        has_own_base || config->needs.timestamps ? loom_idle_rtt(fabric, config, key) : 0;
    return (loom_cc_path){
        .line_rate = line_rate,
        .mtu = config->mtu,
        .frame_bytes = loom_full_frame(config),
        .base_rtt = has_own_base ? rtt : fabric->longest_rtt,
        .host_delay = fabric->latencies[key.src / nics].packet +
                      fabric->latencies[key.dst / nics].packet +
                      (drain ? config->mtu * LOOM_BYTE_AT_1BPS / drain : 0),
        .src = key.src,
        .dst = key.dst,
        .seed =
            loom_random_for(fabric->seed, LOOM_RANDOM_CONTROL, loom_qp_key(key.src, key.qp)).state,
        .trims = fabric->trims,
        .own_rtt = config->needs.timestamps ? rtt : 0,
        .ports = config->ports,
        .end = &end->seen,
        .nic = end_of_nic(end->nic, config),
        .oversubscription = fabric->oversubscription};
}

static void tell_sender(loom_nic *nic, loom_qp *qp, const loom_cc_packet *packet) {
    if (!qp || qp->failed || !qp->config->cc->on_control)
        return;
    qp->config->cc->on_control(qp->cc_state, &qp->limits, packet);
    loom_pacing_follow_limits(nic, qp);
    loom_pacing_schedule(nic, qp);
}

void loom_end_on_packet(loom_nic *nic, const loom_packet *packet) {
    loom_extension *extension = packet->header.extension;
    const loom_cc *cc = extension->format->cc;
    const loom_cc_packet seen = {loom_nic_now(nic), packet->wire_bytes, .header = extension->data,
                                 .at_last_hop = packet->flags & LOOM_PACKET_CUT_AT_LAST_HOP};
    if (packet->kind == LOOM_PACKET_CC_TO_SENDER) {
        tell_sender(nic, loom_nic_qp(nic, packet->qp), &seen);
        return;
    }
    void (*hook)(void *, const void *, const loom_cc_packet *) =
        packet->kind == LOOM_PACKET_TRIMMED ? cc->on_trimmed : cc->on_receiver_control;
    if (hook)
        hook(loom_receiver_for(nic, packet)->cc_state, extension->format->cc_config, &seen);
}

static void fire(loom_end *end, void (*hook)(void *, const void *, loom_time)) {
    loom_time now = loom_nic_now(end->nic);
    const loom_admission *admission = end->nic->fabric->admission;
    if (end->due > now || end->nic->fabric->is_over ||
        (admission && admission->holds_timer && admission->holds_timer(end->nic, timer_of(end))))
        return;
    end->due = LOOM_NEVER;
    hook(end->seen.state, end->config->cc_config, now);
}

void loom_end_on_receiver_timer(loom_end *end) {
    fire(end, end->config->cc->on_receiver_timer);
}

void loom_end_on_nic_timer(loom_nic *nic, guint index) {
    loom_end *end = nic->cc_ends->pdata[index];
    fire(end, end->config->cc->on_nic_timer);
}

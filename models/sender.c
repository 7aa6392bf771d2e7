/* The sending end of queue pairs: messages into packets, and ACKs back into completions. */
#include "models/nic.h"
#include "models/path.h"

enum { FIRST_DYNAMIC_PORT = 49152, DYNAMIC_PORTS = 16384 };

static loom_qp *open_qp(loom_nic *nic, const loom_message *message) {
    const loom_cc_ops *cc = nic->config->cc;
    uint32_t number = nic->qp_counter++;
    loom_random random = loom_random_for(nic->blueprint->seed, LOOM_RANDOM_SOURCE_PORT,
                                         loom_qp_key(message->from.server, number));
    loom_qp *qp = g_malloc0(sizeof *qp + cc->state_size);
    qp->number = number;
    qp->dst = message->to.server;
    qp->udp_source = (uint16_t)(FIRST_DYNAMIC_PORT + loom_random_next(&random) % DYNAMIC_PORTS);
    qp->traffic_class = nic->classes->of_dscp[message->dscp];
    qp->limits = (loom_cc_limits){nic->line_rate, LOOM_NEVER};
    qp->deadline = qp->pacing_timer = qp->tick_timer = qp->timeout_timer = LOOM_NEVER;
    if (cc->start)
        cc->start(qp->cc_state, nic->config->cc_config, nic->line_rate);
    loom_id_map_set(&nic->senders, number, qp);
    TAILQ_INSERT_TAIL(&nic->qps, qp, listing);
    return qp;
}

/* Those of closed queue pairs would otherwise pile up for as long as the timeout lasts. */
static void sweep_timeouts(loom_nic *nic) {
    if (nic->timeouts.count <= 2 * nic->senders.count)
        return;
    while (nic->timeouts.count)
        loom_timers_pop(&nic->timeouts);
    const loom_qp *qp;
    TAILQ_FOREACH (qp, &nic->qps, listing)
        if (qp->timeout_timer != LOOM_NEVER)
            loom_timers_push(&nic->timeouts, (loom_timer){qp->number, qp->timeout_timer});
}

static void close_qp(loom_nic *nic, loom_qp *qp) {
    loom_node *node = loom_nic_node(nic);
    /* If packets were sent twice, the receiver must go on knowing a late one for a duplicate. */
    if (!qp->rewound)
        loom_node_notify(node, qp->dst,
                         loom_timer_id_of(LOOM_TIMER_CLOSE, loom_qp_key(node->id, qp->number)));
    loom_pacing_withdraw(nic, qp);
    loom_id_map_take(&nic->senders, qp->number);
    TAILQ_REMOVE(&nic->qps, qp, listing);
    g_free(qp);
    sweep_timeouts(nic);
}

static loom_qp *qp_for(loom_nic *nic, const loom_message *message) {
    if (message->connection == LOOM_OWN_CONNECTION)
        return open_qp(nic, message);
    uint64_t key =
        ((uint64_t)message->job * LOOM_MOST_HOSTS + message->to.server) << 32 | message->connection;
    loom_qp *qp = loom_id_map_get(&nic->connections, key);
    if (!qp) {
        loom_qp *last = qp = open_qp(nic, message);
        for (int64_t i = 1; i < nic->config->qps; i++)
            last = last->sibling = open_qp(nic, message);
        last->sibling = qp;
    }
    loom_id_map_set(&nic->connections, key, qp->sibling);
    return qp;
}

static void send_next(loom_qp *qp, loom_transfer *transfer) {
    qp->sending = transfer;
    qp->sending_end = transfer ? transfer->end_psn : 0;
}

void loom_sender_post(loom_nic *nic, const loom_message *message) {
    const loom_node *node = loom_nic_node(nic);
    loom_qp *qp = qp_for(nic, message);
    uint64_t mtu = (uint64_t)nic->config->mtu, packets = loom_packets_in(message->bytes, mtu);
    if (!qp->ideal_time || qp->ideal_bytes != message->bytes) {
        qp->ideal_bytes = message->bytes;
        qp->ideal_time =
            loom_ideal_time(nic->blueprint, node->id, qp->dst, qp->udp_source, message->bytes, mtu);
    }
    qp->window.posted += packets;
    loom_transfer *transfer = g_new(loom_transfer, 1);
    *transfer = (loom_transfer){
        .end_psn = qp->window.posted,
        .last_payload = message->bytes - (packets - 1) * mtu,
        .message = *message,
        .row = {.job = message->job,
                .src = node->id,
                .dst = qp->dst,
                .qp = qp->number,
                .id = nic->message_counter++,
                .size_bytes = (int64_t)message->bytes,
                .start_ps = node->now,
                .fct_ps = -1,
                .ideal_fct_ps = qp->ideal_time,
                .slowdown = -1},
    };
    *(qp->oldest ? &qp->newest->next : &qp->oldest) = transfer;
    qp->newest = transfer;
    qp->oldest_end = qp->oldest->end_psn;
    if (!qp->sending)
        send_next(qp, transfer);
    loom_pacing_schedule(nic, qp);
}

static void set_nic_timeout_timer(loom_nic *nic) {
    if (loom_timers_next(&nic->timeouts) >= nic->timeout_timer)
        return;
    nic->timeout_timer = loom_timers_next(&nic->timeouts);
    loom_node_set_timer(loom_nic_node(nic), nic->timeout_timer,
                        loom_timer_id_of(LOOM_TIMER_ACK_TIMEOUT, 0));
}

/* A timer that is pending is never later than a new deadline, so ACKs need not move it. */
static void watch_deadline(loom_nic *nic, loom_qp *qp) {
    if (qp->deadline >= qp->timeout_timer)
        return;
    qp->timeout_timer = qp->deadline;
    if (nic->blueprint->eager_timers)
        loom_node_set_timer(loom_nic_node(nic), qp->deadline,
                            loom_timer_id_of(LOOM_TIMER_ACK_TIMEOUT, qp->number));
    else
        loom_timers_push(&nic->timeouts, (loom_timer){qp->number, qp->deadline});
}

static void restart_timeout(const loom_nic *nic, loom_qp *qp) {
    bool running = nic->config->timeout && loom_window_awaits_ack(&qp->window);
    qp->deadline = running ? loom_nic_node(nic)->now + nic->config->timeout : LOOM_NEVER;
}

void loom_sender_transmit(loom_nic *nic, loom_qp *qp) {
    loom_node *node = loom_nic_node(nic);
    loom_send_window *window = &qp->window;
    loom_transfer *transfer = qp->sending;
    uint64_t psn = window->next++;
    bool last = window->next == qp->sending_end;
    bool wants_ack = ++qp->unrequested == nic->config->ack_every || last;
    uint64_t payload = last ? transfer->last_payload : (uint64_t)nic->config->mtu;
    loom_packet packet = {
        .ends = last ? &transfer->message : NULL,
        .src = node->id,
        .dst = qp->dst,
        .qp = qp->number,
        .psn = (uint32_t)psn,
        .wire_bytes = (uint16_t)loom_data_wire_bytes(payload),
        .udp_source = qp->udp_source,
        .kind = LOOM_PACKET_DATA,
        .traffic_class = qp->traffic_class & 15U,
        .flags = (uint8_t)(loom_padding(payload) | (wants_ack ? LOOM_PACKET_WANTS_ACK : 0) |
                           (nic->config->cc->on_cnp ? LOOM_PACKET_WANTS_CNP : 0)),
    };
    if (G_UNLIKELY(psn < window->highest))
        transfer->row.retransmits++;
    else
        window->highest = window->next;
    if (last)
        send_next(qp, transfer->next);
    if (wants_ack) {
        qp->unrequested = 0;
        window->awaited = window->next;
        if (qp->deadline == LOOM_NEVER) {
            restart_timeout(nic, qp);
            watch_deadline(nic, qp);
            set_nic_timeout_timer(nic);
        }
    }
    qp->sent_bytes += packet.wire_bytes;
    loom_port_transmit(&nic->port, node, &packet);
    loom_port_charge(&nic->port, &packet);
    loom_pacing_note_send(nic, qp, packet.wire_bytes);
}

static void go_back(loom_nic *nic, loom_qp *qp) {
    loom_window_rewind(&qp->window);
    send_next(qp, qp->oldest);
    qp->deadline = LOOM_NEVER;
    qp->unrequested = 0;
    qp->rewound = true;
    loom_pacing_schedule(nic, qp);
}

static void complete_oldest(loom_nic *nic, loom_qp *qp) {
    loom_node *node = loom_nic_node(nic);
    g_autofree loom_transfer *transfer = qp->oldest;
    qp->oldest = transfer->next;
    qp->oldest_end = qp->oldest ? qp->oldest->end_psn : UINT64_MAX;
    if (qp->sending == transfer)
        send_next(qp, transfer->next);
    loom_flow_row *row = loom_node_record(node, LOOM_TABLE_FLOWS);
    *row = transfer->row;
    row->cnps = qp->cnps;
    qp->cnps = 0;
    row->completed = 1;
    row->fct_ps = node->now - row->start_ps;
    row->slowdown = (double)row->fct_ps / (double)row->ideal_fct_ps;
    nic->acknowledged_bytes += row->size_bytes;
    loom_host_expect_progress(nic->host, node->now);
    loom_client *client = nic->clients[row->job];
    client->ops->acknowledged(client, &transfer->message);
}

void loom_sender_on_reply(loom_nic *nic, const loom_packet *packet) {
    loom_qp *qp = loom_id_map_get(&nic->senders, packet->qp);
    if (!qp || qp->failed)
        return;
    if (packet->kind == LOOM_PACKET_CNP) {
        qp->cnps += qp->oldest != NULL;
        loom_pacing_on_cnp(nic, qp);
        return;
    }
    if (loom_window_acknowledge(&qp->window, packet->psn)) {
        qp->retries_used = 0;
        restart_timeout(nic, qp);
        while (qp->oldest_end <= qp->window.acked)
            complete_oldest(nic, qp);
    }
    if (!qp->oldest && !qp->sibling)
        close_qp(nic, qp);
    else if (packet->kind == LOOM_PACKET_NAK)
        go_back(nic, qp);
}

static void time_out(loom_nic *nic, loom_qp *qp) {
    qp->oldest->row.timeouts++;
    qp->oldest->row.timeout_wait_ps += nic->config->timeout;
    loom_host_expect_progress(nic->host, qp->deadline);
    if (qp->retries_used++ < nic->config->retry_count) {
        go_back(nic, qp);
        return;
    }
    /* Its messages stay allocated, as packets in flight point to them. */
    qp->failed = true;
    qp->deadline = LOOM_NEVER;
    loom_client *client = nic->clients[qp->oldest->message.job];
    for (const loom_transfer *transfer = qp->oldest; transfer && client->ops->failed;
         transfer = transfer->next)
        client->ops->failed(client, &transfer->message);
}

static void check_deadline(loom_nic *nic, uint64_t number) {
    loom_qp *qp = loom_id_map_get(&nic->senders, number);
    if (!qp)
        return;
    qp->timeout_timer = LOOM_NEVER;
    if (qp->deadline == loom_nic_node(nic)->now)
        time_out(nic, qp);
    watch_deadline(nic, qp);
}

void loom_sender_on_timeout(loom_nic *nic, uint32_t number) {
    if (nic->blueprint->eager_timers)
        check_deadline(nic, number);
    while (loom_timers_next(&nic->timeouts) == loom_nic_node(nic)->now)
        check_deadline(nic, loom_timers_pop(&nic->timeouts).id);
    nic->timeout_timer = LOOM_NEVER;
    set_nic_timeout_timer(nic);
}

void loom_sender_record_unfinished(loom_nic *nic) {
    const loom_qp *qp;
    TAILQ_FOREACH (qp, &nic->qps, listing)
        for (const loom_transfer *transfer = qp->oldest; transfer; transfer = transfer->next) {
            loom_flow_row *row = loom_node_record(loom_nic_node(nic), LOOM_TABLE_FLOWS);
            *row = transfer->row;
            row->cnps = transfer == qp->oldest ? qp->cnps : 0;
        }
}

static void free_qp(void *data) {
    for (loom_transfer *transfer = ((loom_qp *)data)->oldest, *next; transfer; transfer = next) {
        next = transfer->next;
        g_free(transfer);
    }
    g_free(data);
}

void loom_sender_clear(loom_nic *nic) {
    loom_id_map_clear(&nic->senders, free_qp);
    loom_id_map_clear(&nic->connections, NULL);
    g_free(nic->timeouts.heap);
}

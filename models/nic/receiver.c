/* Opens the receiving ends of queue pairs, and answers marks, probes and trimmed packets. */
#include "models/nic/transport.h"

static uint8_t ack_class_for(const loom_nic *nic, uint32_t sender, uint8_t of_data) {
    return loom_ack_class(nic, loom_nic_qp_config(nic, of_data, sender), of_data);
}

static const loom_nic *inlet_of(const loom_nic *home, const loom_packet *packet) {
    return home->shares_ports ? home + (packet->port - home->port.index) : home;
}

static uint8_t home_class_of(const loom_packet *packet) {
    const loom_extension *extension = loom_extension_of(packet);
    return extension ? extension->home_class : packet->traffic_class;
}

static void open_end(loom_nic *nic, loom_receiver *self, const loom_packet *packet) {
    const loom_qp_config *config = self->sender_config;
    self->end = g_new(loom_end, 1);
    *self->end = (loom_end){.nic = nic, .config = config, .receiver = self};
    const loom_flow_key key = {packet->src, nic->address, packet->qp, packet->udp_source};
    const loom_cc_path path =
        loom_end_open(self->end, self->cc_state, key, nic->line_rate * config->ports);
    if (config->cc->accept)
        config->cc->accept(self->cc_state, config->cc_config, &path, loom_nic_now(nic));
}

G_GNUC_NO_INLINE static loom_receiver *open_receiver(loom_nic *nic, const loom_packet *packet) {
    const loom_transport *transport = nic->fabric->transports[loom_packet_transport(packet)];
    uint8_t home_class = home_class_of(packet);
    const loom_qp_config *sender =
        loom_qp_config_between(nic->fabric, packet->src, nic->address, home_class);
    size_t own_bytes = loom_aligned_size(transport->receiver_size);
    loom_receiver *self = g_malloc0(sizeof *self + own_bytes + sender->cc->receiver_size);
    *self = (loom_receiver){.transport = transport,
                            .key = loom_qp_key(packet->src, packet->qp),
                            .inlet = inlet_of(nic, packet),
                            .udp_source = packet->udp_source,
                            .ack_class = ack_class_for(nic, packet->src, home_class),
                            .packet_flags = packet->flags & LOOM_PACKET_TRANSPORT,
                            .config = loom_nic_qp_config(nic, home_class, packet->src),
                            .sender_config = sender,
                            .cc_state = (char *)self->state + own_bytes};
    if (transport->accept)
        transport->accept(nic, self);
    loom_id_map_set(&nic->receivers, self->key, self);
    if (sender->needs.is_transport)
        open_end(nic, self, packet);
    return self;
}

loom_receiver *loom_receiver_for(loom_nic *nic, const loom_packet *packet) {
    loom_receiver *known = loom_id_map_get(&nic->receivers, loom_qp_key(packet->src, packet->qp));
    return G_LIKELY(known) ? known : open_receiver(nic, packet);
}

void loom_receiver_free(void *receiver) {
    loom_receiver *self = receiver;
    if (self->transport->release)
        self->transport->release(self);
    g_free(self->end);
    g_free(self);
}

static void send_cnp(loom_nic *nic, loom_receiver *self) {
    self->cnp_pending = false;
    self->next_cnp = loom_nic_now(nic) + self->config->cnp_interval;
    loom_nic_totals(nic)->cnps_sent++;
    loom_packet cnp = loom_receiver_reply(nic, self, LOOM_PACKET_CNP, nic->wire->cnp);
    cnp.traffic_class = nic->classes->of_dscp[self->config->cnp_dscp] & 7U;
    loom_nic_send_reply(nic, &cnp);
}

/* A mark is answered at once, or at the end of the interval since the last CNP. Where one interval
 * serves the whole port, the marks within it go unanswered. */
static void note_mark(loom_nic *nic, loom_receiver *self) {
    loom_nic_totals(nic)->marks_received++;
    self->echo = LOOM_PACKET_MARKED;
    if (!self->sender_config->wants_cnps)
        return;
    if (self->config->needs.cnps_by_port) {
        if (loom_nic_now(nic) < nic->next_cnp)
            return;
        send_cnp(nic, self);
        nic->next_cnp = self->next_cnp;
    } else if (loom_nic_now(nic) >= self->next_cnp) {
        send_cnp(nic, self);
    } else if (!self->cnp_pending) {
        self->cnp_pending = true;
        loom_node_set_timer(loom_nic_node(nic), self->next_cnp,
                            loom_timer_id_of(LOOM_TIMER_CNP, self->key));
    }
}

G_GNUC_NO_INLINE static void on_first_or_marked(loom_nic *nic, loom_receiver *known,
                                                const loom_packet *packet) {
    loom_receiver *self = known ? known : open_receiver(nic, packet);
    if (packet->flags & LOOM_PACKET_MARKED)
        note_mark(nic, self);
    self->transport->on_data(nic, self, packet);
}

/* The rare cases stand apart, so that the usual one is a look-up and a jump. */
void loom_receiver_on_data(loom_nic *nic, const loom_packet *packet) {
    loom_receiver *self = loom_id_map_get(&nic->receivers, loom_qp_key(packet->src, packet->qp));
    if (G_UNLIKELY(!self || packet->flags & LOOM_PACKET_MARKED))
        on_first_or_marked(nic, self, packet);
    else
        self->transport->on_data(nic, self, packet);
}

void loom_receiver_read_extension(loom_nic *nic, loom_receiver *receiver,
                                  const loom_packet *packet) {
    loom_extension *extension = packet->header.extension;
    const loom_extension_format *format = extension->format;
    extension->arrived_at = packet->time - nic->config->latency.packet;
    loom_cc_packet seen = {loom_nic_now(nic), packet->wire_bytes,
                           packet->flags & LOOM_PACKET_MARKED, .header = extension->data};
    if (receiver->end) /* so that its control packets do not keep to a path that has died */
        receiver->udp_source = packet->udp_source;
    if (format->cc->on_receive &&
        format->cc->on_receive(receiver->cc_state, format->cc_config, &seen))
        send_cnp(nic, receiver);
}

/* A reply that needs no open receiver. */
static loom_packet answer(const loom_nic *nic, const loom_packet *packet, loom_packet_kind kind,
                          uint8_t traffic_class) {
    const loom_receiver none = {.key = loom_qp_key(packet->src, packet->qp),
                                .inlet = inlet_of(nic, packet),
                                .udp_source = packet->udp_source,
                                .ack_class = traffic_class};
    return loom_receiver_reply(nic, &none, kind, loom_ack_bytes(nic->wire, 0));
}

void loom_receiver_nak_trimmed(loom_nic *nic, const loom_packet *header) {
    loom_packet nak = answer(nic, header, LOOM_PACKET_TRIM_NAK, header->traffic_class);
    nak.header.answers = header->psn;
    nak.flags = header->flags & LOOM_PACKET_CUT_AT_LAST_HOP;
    loom_nic_send_reply(nic, &nak);
}

/* The echo follows the ACKs of all that came before the probe. */
void loom_receiver_on_probe(loom_nic *nic, const loom_packet *probe) {
    loom_packet echo =
        answer(nic, probe, LOOM_PACKET_ECHO, ack_class_for(nic, probe->src, probe->traffic_class));
    echo.header.probed_at = probe->header.probed_at;
    loom_nic_send_reply(nic, &echo);
}

void loom_receiver_wake_at(loom_nic *nic, const loom_receiver *receiver, loom_time time) {
    loom_node_set_timer(loom_nic_node(nic), time,
                        loom_timer_id_of(LOOM_TIMER_RECEIVER, receiver->key));
}

static void close_receiver(loom_nic *nic, loom_receiver *self) {
    if (self->sender_config->cc->release)
        self->sender_config->cc->release(self->cc_state, loom_nic_now(nic));
    loom_receiver_free(loom_id_map_take(&nic->receivers, self->key));
}

void loom_receiver_on_timer(loom_nic *nic, unsigned kind, uint64_t key) {
    loom_receiver *self = loom_id_map_get(&nic->receivers, key);
    if (!self)
        return;
    if (kind == LOOM_TIMER_CNP)
        send_cnp(nic, self);
    else if (kind == LOOM_TIMER_RECEIVER)
        self->transport->on_receiver_timer(nic, self);
    else if (kind == LOOM_TIMER_CC_RECEIVER)
        loom_end_on_receiver_timer(self->end);
    else
        close_receiver(nic, self);
}

/* The packet path. switch_setup.c lays the buffer out. */
#include "models/switch.h"

#include "models/routing/ecmp.h"

static inline bool is_lossless(const loom_switch *self, const loom_packet *packet) {
    return self->lossless >> packet->traffic_class & 1;
}

static inline uint32_t account_of(const loom_switch *self, const loom_packet *packet,
                                  uint32_t out) {
    return (is_lossless(self, packet) ? packet->port : out) * self->class_count +
           packet->traffic_class;
}

static void set_refresh_timer(loom_switch *self, uint32_t index) {
    loom_account *account = &self->accounts[index];
    uint64_t id = loom_port_class_id(index / self->class_count, index % self->class_count);
    if (!account->refresh_pending)
        loom_node_set_timer(&self->node, account->refresh_at,
                            loom_timer_id_of(LOOM_TIMER_PAUSE_REFRESH, id));
    account->refresh_pending = true;
}

static void send_pause(loom_switch *self, uint32_t index) {
    loom_port *port = &self->ports[index / self->class_count];
    loom_port_signal(port, &self->node, index % self->class_count, true);
    self->accounts[index].refresh_at =
        self->node.now +
        loom_port_time_for(port, (int64_t)port->detail->quanta * LOOM_QUANTUM_BYTES / 2);
    set_refresh_timer(self, index);
}

static void refresh_pause(loom_switch *self, uint32_t index) {
    loom_account *account = &self->accounts[index];
    account->refresh_pending = false;
    if (account->pausing && account->refresh_at > self->node.now)
        set_refresh_timer(self, index);
    else if (account->pausing)
        send_pause(self, index);
}

static inline void note_resume_level(loom_switch *self, const loom_account *account) {
    int64_t level = loom_buffer_resume_level(&self->buffer, account);
    self->buffer.resume_level = MAX(self->buffer.resume_level, level);
}

/* Any departure raises every threshold, so it may free an ingress other than its own. */
G_GNUC_NO_INLINE static void resume_those_that_may(loom_switch *self) {
    self->buffer.resume_level = -1;
    for (guint i = self->pausing->len; i-- > 0;) {
        uint32_t index = g_array_index(self->pausing, uint32_t, i);
        loom_account *account = &self->accounts[index];
        if (self->buffer.used > loom_buffer_resume_level(&self->buffer, account)) {
            note_resume_level(self, account);
            continue;
        }
        account->pausing = false;
        g_array_remove_index_fast(self->pausing, i);
        loom_port_signal(&self->ports[index / self->class_count], &self->node,
                         index % self->class_count, false);
    }
}

/* A packet is past its threshold. Returns whether it is kept. */
G_GNUC_NO_INLINE static bool overflow(loom_switch *self, const loom_packet *packet, uint32_t out) {
    uint32_t index = account_of(self, packet, out);
    loom_account *account = &self->accounts[index];
    bool kept = loom_account_use_headroom(account, loom_buffer_bytes(packet));
    self->dropped_bytes += kept ? 0 : packet->wire_bytes;
    if (!is_lossless(self, packet)) {
        self->ports[out].detail->totals.buffer_drops++;
        return false;
    }
    self->ports[packet->port].detail->totals.headroom_drops += !kept;
    /* With nothing held, no departure would ever end the pause. */
    if (!account->pausing && account->bytes + account->headroom_bytes > 0) {
        account->pausing = true;
        g_array_append_val(self->pausing, index);
        note_resume_level(self, account);
        send_pause(self, index);
    }
    return kept;
}

G_GNUC_NO_INLINE static void maybe_mark(loom_switch *self, uint32_t out, loom_packet *packet,
                                        int64_t queued) {
    const loom_switch_port_config *ecn = self->markers[out].config;
    if (packet->kind != LOOM_PACKET_DATA || packet->flags & LOOM_PACKET_MARKED)
        return;
    if (queued > ecn->kmax ||
        loom_random_unit(&self->ecn_random) * (double)(ecn->kmax - ecn->kmin) <
            ecn->pmax * (double)(queued - ecn->kmin)) {
        packet->flags |= LOOM_PACKET_MARKED;
        self->ports[out].detail->totals.ecn_marks++;
    }
}

static void on_packet(loom_node *node, const loom_packet *packet) {
    loom_switch *self = (loom_switch *)node;
    if (G_UNLIKELY(packet->kind == LOOM_PACKET_PFC)) {
        loom_port_obey_pfc(&self->ports[packet->port], node, packet);
        return;
    }
    self->received_bytes += packet->wire_bytes;
    uint32_t out = loom_ecmp_port(self->routes, node->id, self->ecmp_seed, packet);
    loom_port *port = &self->ports[out];
    if (loom_port_is_open(port, node->now, packet->traffic_class)) {
        loom_port_transmit(port, node, packet);
        return;
    }
    loom_account *account = &self->accounts[account_of(self, packet, out)];
    if (!loom_buffer_admit(&self->buffer, account, loom_buffer_bytes(packet)) &&
        !overflow(self, packet, out))
        return;
    int64_t ahead = port->queues[packet->traffic_class].bytes;
    loom_packet *queued = loom_port_enqueue(port, node, packet);
    if (ahead > self->markers[out].arrival_threshold)
        maybe_mark(self, out, queued, ahead);
}

static inline void forward_from_queue(loom_switch *self, loom_port *port) {
    unsigned traffic_class = loom_port_choose(port);
    const loom_queue *queue = &port->queues[traffic_class];
    loom_packet *packet = queue->packets.head;
    int64_t bytes = loom_buffer_bytes(packet);
    if (G_UNLIKELY(queue->bytes - bytes > self->markers[port->index].departure_threshold))
        maybe_mark(self, port->index, packet, queue->bytes - bytes);
    loom_account *account = &self->accounts[account_of(self, packet, port->index)];
    loom_port_transmit(port, &self->node, packet);
    loom_port_charge(port, packet);
    loom_port_dequeue(port, &self->node, traffic_class);

    loom_buffer_release(&self->buffer, account, bytes);
    if (G_UNLIKELY(account->pausing))
        note_resume_level(self, account);
    if (G_UNLIKELY(self->buffer.used <= self->buffer.resume_level))
        resume_those_that_may(self);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    loom_switch *self = (loom_switch *)node;
    uint32_t argument = (uint32_t)loom_timer_argument(id);
    if (G_LIKELY(loom_timer_kind(id) == LOOM_TIMER_DEPARTURE)) {
        loom_port *port = &self->ports[argument];
        if (G_UNLIKELY(port->pfc_due))
            loom_port_transmit_pfc(port, node);
        else if (loom_port_sendable(port))
            forward_from_queue(self, port);
        port->armed = false;
        loom_port_arm(port, node);
        return;
    }
    uint32_t port = argument / LOOM_MOST_CLASSES, traffic_class = argument % LOOM_MOST_CLASSES;
    if (loom_timer_kind(id) == LOOM_TIMER_PAUSE_EXPIRY)
        loom_port_expire_pause(&self->ports[port], node, traffic_class);
    else
        refresh_pause(self, port * self->class_count + traffic_class);
}

static const char *check(const loom_node *node) {
    const loom_switch *self = (const loom_switch *)node;
    int64_t queued = 0, charged = 0, shared = 0;
    for (uint32_t i = 0; i < self->port_count * self->class_count; i++) {
        const loom_account *account = &self->accounts[i];
        if (account->bytes < 0 || account->headroom_bytes < 0 ||
            account->headroom_bytes > account->headroom)
            return "an account is out of its bounds";
        queued += self->queues[i].bytes;
        charged += account->bytes + account->headroom_bytes;
        shared += loom_account_shared(account, 0);
    }
    if (queued != charged || shared != self->buffer.used)
        return "the buffer's accounts do not add up to its queues";
    return shared > self->buffer.pool || queued > self->buffer_size
               ? "the buffer holds more than its size"
               : NULL;
}

static void prefetch(const loom_node *node, const loom_packet *const *packets G_GNUC_UNUSED,
                     size_t count) {
    const loom_switch *self = (const loom_switch *)node;
    size_t ports = self->port_count, queues = ports * self->class_count;
    if (count < 2 * ports)
        return; /* most ports will not be touched */
    loom_prefetch(self->ports, ports * sizeof *self->ports);
    loom_prefetch(self->markers, ports * sizeof *self->markers);
    loom_prefetch(self->queues, queues * sizeof *self->queues);
    loom_prefetch(self->accounts, queues * sizeof *self->accounts);
}

const loom_node_ops loom_switch_ops = {on_packet, on_timer, check, prefetch};

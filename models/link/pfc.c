/* PFC at one port: the pauses that it sends and renews, and those that it obeys. */
#include "models/link/port.h"

static void set_timer(const loom_port *port, loom_node *node, unsigned kind, unsigned traffic_class,
                      loom_time time) {
    loom_node_set_timer(node, time,
                        loom_timer_id_of(kind, loom_port_class_id(port->index, traffic_class)));
}

static loom_packet pause_frame(loom_port *port) {
    loom_port_detail *detail = port->detail;
    loom_packet frame = {.kind = LOOM_PACKET_PFC, .wire_bytes = (uint16_t)detail->wire->pfc};
    frame.named_classes = port->pfc_due;
    frame.stopped_classes = port->pfc_due & detail->stopping;
    frame.quanta = detail->quanta;
    port->pfc_due = 0;
    detail->totals.pauses_sent += frame.stopped_classes != 0;
    return frame;
}

static void emit(loom_port *port, loom_node *node, const loom_packet *frame, loom_time end) {
    port->detail->pfc_frames++;
    loom_port_tell_of_sending(port, node, frame);
    loom_node_send(node, frame, port->peer, port->peer_port, end + port->detail->pfc_flight);
}

/* A PFC frame goes between the frames of a replay, or headroom would have to last through it. */
static void send_when_free(loom_port *port, loom_node *node) {
    loom_port_detail *detail = port->detail;
    loom_time end = LOOM_NEVER;
    if (G_UNLIKELY(detail->replaying_until > node->now) && port->pfc_due)
        end = MAX(node->now, detail->pfc_free_at) +
              MAX(loom_port_time_for(port, detail->wire->pfc), 1);
    if (end > detail->replaying_until) {
        loom_port_arm(port, node);
        return;
    }
    const loom_packet frame = pause_frame(port);
    emit(port, node, &frame, detail->pfc_free_at = end);
}

static void send_pause(loom_port *port, loom_node *node, unsigned traffic_class) {
    loom_port_detail *detail = port->detail;
    uint8_t bit = (uint8_t)(1U << traffic_class);
    port->pfc_due |= bit;
    send_when_free(port, node);
    if (!detail->quanta)
        return;
    detail->refresh_at[traffic_class] =
        node->now + loom_port_time_for(port, (int64_t)detail->quanta * LOOM_QUANTUM_BYTES / 2);
    if (!(detail->refresh_timers & bit))
        set_timer(port, node, LOOM_TIMER_PAUSE_REFRESH, traffic_class,
                  detail->refresh_at[traffic_class]);
    detail->refresh_timers |= bit;
}

void loom_pfc_stop_peer(loom_port *port, loom_node *node, unsigned traffic_class) {
    if ((port->detail->stopping | port->detail->never_stops) >> traffic_class & 1)
        return;
    port->detail->stopping |= (uint8_t)(1U << traffic_class);
    send_pause(port, node, traffic_class);
}

void loom_pfc_resume_peer(loom_port *port, loom_node *node, unsigned traffic_class) {
    uint8_t bit = port->detail->stopping & (uint8_t)(1U << traffic_class);
    port->detail->stopping ^= bit;
    port->pfc_due |= bit;
    send_when_free(port, node);
}

static void refresh(loom_port *port, loom_node *node, unsigned traffic_class) {
    loom_port_detail *detail = port->detail;
    bool stopping = detail->stopping >> traffic_class & 1;
    if (stopping && detail->refresh_at[traffic_class] > node->now) {
        set_timer(port, node, LOOM_TIMER_PAUSE_REFRESH, traffic_class,
                  detail->refresh_at[traffic_class]);
        return;
    }
    detail->refresh_timers &= (uint8_t) ~(1U << traffic_class);
    if (stopping)
        send_pause(port, node, traffic_class);
}

void loom_pfc_transmit(loom_port *port, loom_node *node) {
    loom_port_detail *detail = port->detail;
    loom_packet frame = detail->credits.granted_for ? loom_credits_grant(port) : pause_frame(port);
    loom_port_occupy(port, node, frame.wire_bytes);
    emit(port, node, &frame, port->free_at);
}

void loom_pfc_record_pause(const loom_port *port, loom_node *node, unsigned traffic_class) {
    if (port->detail->records_pauses && !port->detail->credits.needed_by &&
        port->paused >> traffic_class & 1)
        *(loom_pause_row *)loom_node_record(node, LOOM_TABLE_PAUSES) =
            (loom_pause_row){node->id,
                             port->index,
                             port->peer,
                             traffic_class,
                             port->detail->pause_began[traffic_class],
                             node->now};
}

void loom_pfc_pause_until(loom_port *port, loom_node *node, unsigned traffic_class,
                          loom_time until) {
    loom_port_detail *detail = port->detail;
    uint8_t bit = (uint8_t)(1U << traffic_class);
    if (port->paused)
        detail->totals.paused_ps += node->now - detail->paused_since;
    detail->paused_since = node->now;
    detail->paused_until[traffic_class] = until;
    if (until <= node->now) {
        loom_pfc_record_pause(port, node, traffic_class);
        for (loom_port_observer *own = detail->observers; own; own = own->next)
            if (own->on_resume && port->paused & bit)
                own->on_resume(own, port, node->now, traffic_class);
        loom_port_set_masks(port, port->paused & ~(unsigned)bit, port->discarding);
        loom_port_arm(port, node);
        return;
    }
    if (!(port->paused & bit)) {
        detail->pause_began[traffic_class] = node->now;
        for (loom_port_observer *own = detail->observers; own; own = own->next)
            if (own->on_pause)
                own->on_pause(own, node->now, traffic_class);
    }
    loom_port_set_masks(port, port->paused | bit, port->discarding);
    /* A peer's pauses all last as long, so a timer that is pending is never too late. */
    if (!(detail->expiry_timers & bit) && until != LOOM_NEVER) {
        set_timer(port, node, LOOM_TIMER_PAUSE_EXPIRY, traffic_class, until);
        detail->expiry_timers |= bit;
    }
}

void loom_pfc_obey(loom_port *port, loom_node *node, const loom_packet *frame) {
    if (frame->blocks) {
        loom_credits_take(port, node, frame);
        return;
    }
    loom_time end =
        frame->quanta
            ? node->now + loom_port_time_for(port, (int64_t)frame->quanta * LOOM_QUANTUM_BYTES)
            : LOOM_NEVER;
    for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
        if ((frame->named_classes & ~(unsigned)port->detail->never_paused) >> c & 1)
            loom_pfc_pause_until(port, node, c, frame->stopped_classes >> c & 1 ? end : node->now);
}

void loom_pfc_on_timer(loom_port *port, loom_node *node, unsigned kind, unsigned traffic_class) {
    if (kind == LOOM_TIMER_PAUSE_REFRESH) {
        refresh(port, node, traffic_class);
        return;
    }
    port->detail->expiry_timers &= (uint8_t) ~(1U << traffic_class);
    loom_pfc_pause_until(port, node, traffic_class, port->detail->paused_until[traffic_class]);
}

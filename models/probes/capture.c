/* Turns frames into rows of /packets. */
#include "models/probes/capture.h"

#include "models/nic/transport.h"

typedef struct {
    loom_port_observer observer;
    const loom_capture *capture;
} tap;

/* A class's PFC priority is the top three bits of its DSCP, as NICs map them by default. */
static uint32_t priorities_of(const loom_capture *capture, uint32_t classes) {
    uint32_t priorities = 0;
    for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++)
        priorities |= (classes >> c & 1) << (capture->dscp[c] >> 3);
    return priorities;
}

static void on_send(loom_port_observer *observer, const loom_port *port, loom_node *node,
                    const loom_packet *frame) {
    const loom_capture *capture = ((const tap *)observer)->capture;
    const loom_wire *wire = &capture->fabric->wire;
    static const char *const kinds[] = {
        "pfc", "offload", "data",  "probe", "ack",     "nak",     "trim_nak", "echo",
        "cnp", "request", "grant", "done",  "trimmed", "control", "control",  "control"};
    bool grants_credit = frame->kind == LOOM_PACKET_PFC && frame->blocks;
    if (grants_credit || node->now < capture->start || node->now > capture->stop)
        return;
    loom_packet_row *row = loom_node_record(node, LOOM_TABLE_PACKETS);
    *row = (loom_packet_row){.time_ps = node->now,
                             .node = node->id,
                             .port = port->index,
                             .peer_node = port->peer,
                             .wire_bytes = frame->wire_bytes};
    loom_copy_text(row->kind, sizeof row->kind, kinds[frame->kind]);
    if (frame->kind == LOOM_PACKET_PFC) {
        row->named_priorities = priorities_of(capture, frame->named_classes);
        row->paused_priorities = priorities_of(capture, frame->stopped_classes);
        row->quanta = frame->quanta;
        return;
    }
    row->dscp = capture->dscp[frame->traffic_class];
    row->src = frame->src;
    row->dst = frame->dst;
    row->qp = frame->qp;
    row->psn = frame->psn;
    row->udp_source = frame->udp_source;
    row->marked = (frame->flags & LOOM_PACKET_MARKED) != 0;
    if (frame->kind == LOOM_PACKET_OFFLOAD)
        row->payload_bytes = (uint32_t)MAX(frame->wire_bytes - wire->data_header, 0);
    if (frame->kind == LOOM_PACKET_DATA) {
        row->payload_bytes = loom_payload_of(wire, frame);
        row->wants_ack = (frame->flags & LOOM_PACKET_WANTS_ACK) != 0;
        /* To a real NIC, each packet of an unreliable transport is a message. */
        const loom_transport *transport = capture->fabric->transports[loom_packet_transport(frame)];
        row->ends_message = !transport->is_sequenced || loom_header_of(frame).ends != NULL;
    }
}

static void free_tap(loom_port_observer *observer) {
    g_free(observer);
}

void loom_capture_attach(const loom_capture *capture, loom_port *port) {
    tap *self = g_new(tap, 1);
    *self = (tap){{.on_send = on_send, .free = free_tap}, capture};
    loom_port_observe(port, &self->observer);
}

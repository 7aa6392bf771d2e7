/* Samples the whole fabric's goodput and its longest queue. */
#include "models/probes/overview.h"

#define LEAST_INTERVAL (2 * LOOM_US)

enum { INTERVALS_IN_ELAPSED = 200 };

static void find_longest_queue(const loom_switch *own, loom_fabric_sample *row) {
    for (uint32_t i = 0; i < own->port_count; i++) {
        const loom_port *port = &own->ports[i];
        int64_t bytes = loom_port_queued_bytes(port);
        if (bytes > row->queue_bytes) {
            row->queue_bytes = bytes;
            row->node = own->node.id;
            row->peer_node = port->peer;
        }
    }
}

void loom_overview_sample(loom_overview *self, const loom_fabric *fabric, loom_time next_event,
                          const loom_record_sink *sink) {
    loom_time now = self->due;
    const loom_network_model *model = fabric->config.model;
    int64_t delivered = model->carried_bytes(fabric, now);
    loom_fabric_sample row = {.time_ps = now};
    row.goodput_bps = (int64_t)((double)(delivered - self->delivered_bytes) *
                                (double)LOOM_BYTE_AT_1BPS / (double)MAX(now - self->last, 1));
    for (uint32_t node = fabric->host_count; node < fabric->node_count && model->has_packets;
         node++) {
        const loom_switch *own = loom_fabric_switch(fabric, node);
        if (loom_switch_pool_used(own) > 0 || own->config->has_credits) /* lanes use no pool */
            find_longest_queue(own, &row);
    }
    sink->take(sink->context, LOOM_TABLE_FABRIC_SERIES, &row);

    bool silent =
        row.goodput_bps <= 0 && (!model->next_due || model->next_due(fabric) == LOOM_NEVER);
    if (delivered == 0 && self->began == 0)
        self->began = MIN(next_event, LOOM_HORIZON);
    loom_time interval = MAX((now - self->began) / INTERVALS_IN_ELAPSED, LEAST_INTERVAL);
    self->due = silent ? MAX(now + interval, next_event) : now + interval;
    self->last = now;
    self->delivered_bytes = delivered;
}

/* Samples each port's totals under the names that real equipment gives them. */
#include "models/probes/counters.h"

#include <string.h>

#define LEAST_INTERVAL (100 * LOOM_US)

enum { INTERVALS_IN_ELAPSED = 50 };

enum {
    OUT_OF_SEQUENCE,
    NAKS,
    TIMEOUTS,
    ADAPTIVE_TIMEOUTS,
    FAILED_QPS,
    MARKS_RECEIVED,
    CNPS_SENT,
    CNPS_HANDLED,
    MARKS,
    PAUSED_US,
    PAUSES_SENT,
    FLAPS,
    FEC_CORRECTED,
    FEC_UNCORRECTABLE,
    CRC_ERRORS,
    IN_DISCARDS,
    OUT_DISCARDS,
    COUNTERS
};

/* At a NIC, and at a switch. A # stands for the priority. */
static const char *const names[COUNTERS][2] = {
    [OUT_OF_SEQUENCE] = {"out_of_sequence"},
    [NAKS] = {"packet_seq_err"},
    [TIMEOUTS] = {"local_ack_timeout_err"},
    [ADAPTIVE_TIMEOUTS] = {"roce_adp_retrans"},
    [FAILED_QPS] = {"req_transport_retries_exceeded"},
    [MARKS_RECEIVED] = {"np_ecn_marked_roce_packets"},
    [CNPS_SENT] = {"np_cnp_sent"},
    [CNPS_HANDLED] = {"rp_cnp_handled"},
    [MARKS] = {NULL, "SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS"},
    [PAUSED_US] = {"rx_prio#_pause_duration", "SAI_PORT_STAT_PFC_#_RX_PAUSE_DURATION_US"},
    [PAUSES_SENT] = {"tx_prio#_pause", "SAI_PORT_STAT_PFC_#_TX_PKTS"},
    [FLAPS] = {"link_down_events_phy", "flap_count"},
    [FEC_CORRECTED] = {"corrected_blocks", "SAI_PORT_STAT_IF_IN_FEC_CORRECTABLE_FRAMES"},
    [FEC_UNCORRECTABLE] = {"uncorrectable_blocks",
                           "SAI_PORT_STAT_IF_IN_FEC_NOT_CORRECTABLE_FRAMES"},
    [CRC_ERRORS] = {"rx_crc_errors_phy", "SAI_PORT_STAT_IF_IN_ERRORS"},
    [IN_DISCARDS] = {"rx_discards_phy", "SAI_PORT_STAT_IF_IN_DISCARDS"},
    [OUT_DISCARDS] = {"tx_discards_phy", "SAI_PORT_STAT_IF_OUT_DISCARDS"},
};

void loom_counters_start(loom_counters *self, const loom_fabric *fabric, loom_time interval) {
    *self = (loom_counters){
        .due = interval == LOOM_AUTO ? LEAST_INTERVAL : interval,
        .interval = interval,
        .fabric = fabric,
        .values = g_new0(int64_t, 2 * (size_t)fabric->config.graph->link_count * COUNTERS)};
}

void loom_counters_clear(loom_counters *self) {
    g_free(self->values);
}

/* The models count a link's errors where a frame sets out, and equipment where it arrives. */
static void read_port(const loom_fabric *fabric, const loom_port *port, loom_time now,
                      int64_t *values) {
    const loom_port_row here =
        loom_fabric_port_totals(fabric, port->detail->totals.node, port->index, now);
    const loom_port_row there = loom_fabric_port_totals(fabric, port->peer, port->peer_port, now);
    const loom_port_row *own = &here, *far = &there;
    bool is_nic = own->node < fabric->host_count;
    const int64_t all[COUNTERS] = {
        [OUT_OF_SEQUENCE] = own->out_of_order_packets,
        [NAKS] = own->naks_received,
        [TIMEOUTS] = own->ack_timeouts - own->adaptive_timeouts,
        [ADAPTIVE_TIMEOUTS] = own->adaptive_timeouts,
        [FAILED_QPS] = own->failed_qps,
        [MARKS_RECEIVED] = own->marks_received,
        [CNPS_SENT] = own->cnps_sent,
        [CNPS_HANDLED] = own->cnps_handled,
        [MARKS] = own->ecn_marks,
        [PAUSED_US] = own->paused_ps / LOOM_US,
        [PAUSES_SENT] = own->pauses_sent,
        [FLAPS] = own->link_downs,
        [FEC_CORRECTED] = far->fec_corrected,
        [FEC_UNCORRECTABLE] = far->fec_uncorrectable,
        [CRC_ERRORS] = loom_port_crc_errors(far),
        [IN_DISCARDS] = own->headroom_drops + (is_nic ? own->buffer_drops : 0),
        [OUT_DISCARDS] = own->down_drops + own->watchdog_drops + (is_nic ? 0 : own->buffer_drops)};
    memcpy(values, all, sizeof all);
}

static void sample_port(const loom_counters *self, const loom_port *port, loom_time now,
                        int64_t *before, const loom_record_sink *sink) {
    int64_t values[COUNTERS];
    uint32_t node = port->detail->totals.node;
    read_port(self->fabric, port, now, values);
    for (int i = 0; i < COUNTERS; i++) {
        if (values[i] <= before[i]) /* a skip's end may round down */
            continue;
        loom_counter_sample row = {now,         now - self->from, node,
                                   port->index, port->peer,       .value = values[i] - before[i]};
        loom_copy_text(row.name, sizeof row.name, names[i][node >= self->fabric->host_count]);
        if (strchr(row.name, '#'))
            *strchr(row.name, '#') = (char)('0' + port->detail->classes->priority);
        sink->take(sink->context, LOOM_TABLE_COUNTERS, &row);
        before[i] = values[i];
    }
}

void loom_counters_sample(loom_counters *self, loom_time now, loom_time next_event,
                          const loom_record_sink *sink) {
    const loom_fabric *fabric = self->fabric;
    int64_t *before = self->values;
    self->from = MIN(self->from, now);
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(fabric->config.graph, node);
             i++, before += COUNTERS)
            sample_port(self, loom_fabric_port(fabric, node, i), now, before, sink);
    loom_time interval = self->interval == LOOM_AUTO
                             ? MAX(now / INTERVALS_IN_ELAPSED, LEAST_INTERVAL)
                             : self->interval;
    self->from = now + (CLAMP(next_event, now, LOOM_HORIZON) - now) / interval * interval;
    self->due = self->from + interval;
}

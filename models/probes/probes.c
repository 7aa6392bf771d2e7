/* Reads the settings under `record`, and samples the ports and queue pairs that they name. */
#include "models/probes/probes.h"

#include "models/probes/tracer.h"

#define LOOM_CONFIG loom_record_config
static const loom_param params[] = {
    {LOOM_KEY(ports), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help =
         "Ports whose queue, rate and pauses are sampled, such as \"leaf0->host0\" or \"spine*\"."},
    {LOOM_KEY(flows), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help = "Queue pairs whose rate and congestion control are sampled, by their hosts, such as "
             "\"host1->host0\" or "
             "\"*->host0\"."},
    {LOOM_KEY(packets), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help = "Ports whose links are captured, both ways, for a pcap: each frame gets a row in "
             "/packets."},
    {LOOM_KEY(delays), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help = "Queue pairs whose packets' delays are summed hop by hop, named as for flows: \"*\" "
             "for all."},
    {LOOM_KEY(counters), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help =
         "Whether /series/counters follows every port's errors, pauses and congestion signals."},
    {LOOM_KEY(counter_interval), LOOM_RANGE(TIME, "1us", "1d"), .fallback = "auto",
     .only_if = "counters = true",
     .help = "Time between its samples. auto: 100us, or 1/50 of the time so far if that is more."},
    {LOOM_KEY(interval), LOOM_RANGE(TIME, "1ns", "1d"), .fallback = "10us",
     .help = "Time between samples."},
    {LOOM_KEY(start), LOOM_RANGE(TIME, "0s", "30d"), .fallback = "0s",
     .help = "When the first sample's interval, and the capture, start."},
    {LOOM_KEY(stop), LOOM_RANGE(TIME, "0s", "30d"), .keyword = "never", .fallback = "never",
     .help = "No sample or packet is taken after this."},
    {LOOM_KEY(flow_table), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .packets = LOOM_WITH_OR_WITHOUT_PACKETS,
     .help = "Whether /flows gets a row for each message. The summary and digest are the same."},
    {LOOM_KEY(operation_table), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .packets = LOOM_WITH_OR_WITHOUT_PACKETS,
     .help = "Whether /operations gets a row for each task."},
    {LOOM_KEY(pause_table), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether /pauses gets a row for each time that a port is paused."},
    {LOOM_KEY(overview), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .packets = LOOM_WITH_OR_WITHOUT_PACKETS,
     .help = "Whether /series/fabric follows the whole fabric's goodput and longest queue."},
    {0}};

typedef struct {
    const loom_port *port;
    int64_t tx_bytes;  /* at the last sample */
    int64_t paused_ps; /* at the last sample */
    bool moved;
} port_probe;

void loom_probes_declare(loom_schema *schema) {
    loom_schema_add(schema, "record", params);
    loom_schema_needs_packets(schema, "record");
}

/* Appends the matching ports to `found`, if it is given. Returns whether there are any. */
static bool find_ports(const loom_fabric *fabric, const char *const *patterns, GArray *found) {
    const loom_graph *graph = fabric->config.graph;
    bool any = false;
    for (uint32_t node = 0; node < fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(graph, node); i++) {
            port_probe probe = {.port = loom_fabric_port(fabric, node, i)};
            if (!loom_graph_pair_matches_any(graph, node, probe.port->peer, patterns))
                continue;
            any = true;
            if (found)
                g_array_append_val(found, probe);
        }
    return any;
}

static bool names_hosts(const loom_graph *graph, const char *pattern) {
    g_auto(GStrv) ends = g_strsplit(pattern, "->", 2);
    for (char **end = ends; *end; end++) {
        uint32_t host = 0;
        while (host < graph->host_count && !loom_graph_node_matches(graph, host, g_strstrip(*end)))
            host++;
        if (host == graph->host_count)
            return false;
    }
    return true;
}

static bool check_ports(const char *const *patterns, const loom_setting *setting,
                        const loom_fabric *fabric, GError **error) {
    for (const char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (!find_ports(fabric, (const char *const[]){*pattern, NULL}, NULL)) {
            g_autofree char *names = loom_graph_describe_names(fabric->config.graph);
            return loom_refuse(error, setting,
                               "no port matches \"%s\": expected NODE or NODE->NEIGHBOUR, of %s",
                               *pattern, names);
        }
    return true;
}

static bool check_hosts(const char *const *patterns, const loom_setting *setting,
                        const loom_graph *graph, GError **error) {
    for (const char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (!names_hosts(graph, *pattern)) {
            g_autofree char *names = loom_graph_describe_names(graph);
            return loom_refuse(
                error, setting,
                "no hosts match \"%s\": expected HOST or HOST->HOST; the nodes are %s", *pattern,
                names);
        }
    return true;
}

static bool check(const loom_record_config *config, const loom_setting *group,
                  const loom_fabric *fabric, GError **error) {
    const loom_graph *graph = fabric->config.graph;
    if (!check_ports(config->ports, loom_setting_find(group, "ports"), fabric, error) ||
        !check_ports(config->packets, loom_setting_find(group, "packets"), fabric, error) ||
        !check_hosts(config->flows, loom_setting_find(group, "flows"), graph, error) ||
        !check_hosts(config->delays, loom_setting_find(group, "delays"), graph, error))
        return false;
    bool sampling = config->ports || config->flows;
    return config->start + (sampling ? config->interval : 1) <= config->stop ||
           loom_refuse(error, loom_setting_find(group, "stop"), "expected %s after start",
                       sampling ? "at least one interval" : "a time");
}

/* Data's own DSCP goes before that of the ACKs and CNPs that share its class. */
static loom_capture plan_capture(const loom_record_config *config, const loom_fabric *fabric) {
    loom_capture capture = {config->start, config->stop, &fabric->config, {0}};
    const loom_nic *nic = loom_fabric_server(fabric, 0)->nics;
    for (unsigned c = 0; c < LOOM_MOST_CLASSES; c++) {
        const loom_qp_config *own = nic->plan->qp_configs[c];
        if (own && own->ack_dscp != LOOM_AUTO)
            capture.dscp[nic->classes->of_dscp[own->ack_dscp]] = (uint8_t)own->ack_dscp;
        if (own)
            capture.dscp[nic->classes->of_dscp[own->cnp_dscp]] = (uint8_t)own->cnp_dscp;
    }
    for (unsigned dscp = LOOM_DSCP_VALUES; dscp-- > 0;)
        if (fabric->dscp_values >> dscp & 1)
            capture.dscp[nic->classes->of_dscp[dscp]] = (uint8_t)dscp;
    return capture;
}

static void instruct_ports(const loom_probes *probes) {
    const loom_graph *graph = probes->fabric->config.graph;
    const char *const *patterns = probes->config.packets;
    for (uint32_t node = 0; node < probes->fabric->node_count; node++)
        for (uint32_t i = 0; i < loom_graph_ports(graph, node); i++) {
            loom_port *port = loom_fabric_port(probes->fabric, node, i);
            port->detail->records_pauses = probes->config.pause_table;
            if (loom_graph_pair_matches_any(graph, node, port->peer, patterns) ||
                loom_graph_pair_matches_any(graph, port->peer, node, patterns))
                loom_capture_attach(&probes->capture, port);
        }
}

loom_probes *loom_probes_new(loom_setting *root, const loom_fabric *fabric, GError **error) {
    loom_setting *group = loom_setting_group(root, "record");
    loom_record_config config = {0};
    if (!loom_read(group, params, &config, error))
        return NULL;
    config.stop = config.stop == LOOM_AUTO ? LOOM_NEVER : config.stop;
    if (!check(&config, group, fabric, error))
        return NULL;
    bool sampling = config.ports || config.flows;
    static const char *const timing[] = {"interval", "start", "stop"};
    for (size_t i = 0; i < G_N_ELEMENTS(timing); i++)
        loom_setting_find(group, timing[i])->used = sampling || (config.packets && i > 0);

    loom_probes *probes = g_new(loom_probes, 1);
    *probes =
        (loom_probes){config, fabric, g_array_new(FALSE, FALSE, sizeof(port_probe)),
                      plan_capture(&config, fabric),
                      sampling && loom_fabric_has_packets(fabric) ? config.start : LOOM_NEVER};
    instruct_ports(probes);
    if (config.delays)
        loom_tracers_attach(fabric, config.delays);
    if (config.ports)
        find_ports(fabric, config.ports, probes->ports);
    return probes;
}

void loom_probes_free(loom_probes *probes) {
    g_array_unref(probes->ports);
    g_free(probes);
}

static int64_t rate_of(const loom_probes *probes, int64_t bytes) {
    return (int64_t)((double)bytes * (double)LOOM_BYTE_AT_1BPS / (double)probes->config.interval);
}

static uint32_t host_of(const loom_probes *probes, const loom_qp *qp) {
    return qp->dst / probes->fabric->config.graph->nics;
}

/* The sample at the start only sets the baselines. */
static void emit(const loom_probes *probes, const loom_record_sink *sink, loom_table_id table,
                 const void *row) {
    if (probes->due > probes->config.start)
        sink->take(sink->context, table, row);
}

static void sample_control(const loom_probes *probes, uint32_t src, const loom_qp *qp,
                           loom_time control_time, const loom_record_sink *sink) {
    const loom_cc *cc = qp->config->cc;
    double values[LOOM_CC_MOST_SERIES] = {0};
    cc->sample(qp->cc_state, control_time, values);
    for (size_t i = 0; cc->series[i]; i++) {
        loom_cc_sample row = {.time_ps = probes->due,
                              .src = src,
                              .dst = host_of(probes, qp),
                              .qp = qp->number,
                              .value = values[i]};
        loom_copy_text(row.name, sizeof row.name, cc->series[i]);
        emit(probes, sink, LOOM_TABLE_CC_SERIES, &row);
    }
}

/* Each of these returns whether the interval saw anything move. The first one that does not is
 * still recorded, so that a plotted line comes down to zero. */

static bool sample_port(const loom_probes *probes, port_probe *probe,
                        const loom_record_sink *sink) {
    loom_port_row totals = loom_fabric_port_totals(probes->fabric, probe->port->detail->totals.node,
                                                   probe->port->index, probes->due);
    totals.tx_bytes = MAX(totals.tx_bytes, probe->tx_bytes); /* a skip's end may round down */
    /* Trains are counted as they start, so what the link cannot yet have sent is carried over. */
    double most = (double)totals.rate_bps * (double)probes->config.interval / LOOM_BYTE_AT_1BPS;
    if (probes->fabric->config.model->has_trains && probes->due > probes->config.start)
        totals.tx_bytes = MIN(totals.tx_bytes, probe->tx_bytes + (int64_t)most + 1);
    loom_time held = totals.paused_ps + totals.credit_wait_ps;
    loom_port_sample row = {probes->due,
                            totals.node,
                            totals.port,
                            totals.peer_node,
                            loom_port_queued_bytes(probe->port),
                            rate_of(probes, totals.tx_bytes - probe->tx_bytes),
                            held - probe->paused_ps};
    bool moved = row.queue_bytes || row.tx_rate_bps || row.paused_ps || probe->port->paused;
    if (moved || probe->moved)
        emit(probes, sink, LOOM_TABLE_PORT_SERIES, &row);
    *probe = (port_probe){probe->port, totals.tx_bytes, held, moved};
    return moved;
}

static bool sample_flow(const loom_probes *probes, const loom_nic *nic, loom_qp *qp,
                        const loom_record_sink *sink) {
    uint32_t src = loom_nic_node(nic)->id;
    if (qp->sampling.choice == LOOM_UNDECIDED)
        qp->sampling.choice = loom_graph_pair_matches_any(nic->fabric->graph, src,
                                                          host_of(probes, qp), probes->config.flows)
                                  ? LOOM_WATCHED
                                  : LOOM_IGNORED;
    if (qp->sampling.choice == LOOM_IGNORED)
        return false;
    const loom_network_model *model = nic->fabric->model;
    loom_qp_view view = model->view_qp ? model->view_qp(qp, probes->due) : (loom_qp_view){0};
    loom_time control_time = probes->due - 1 - view.lag;
    loom_qp_catch_up(qp, control_time);
    int64_t sent_bytes = MAX(qp->sent_bytes + view.uncounted_bytes, qp->sampling.sent_bytes);
    loom_flow_sample row = {
        probes->due,
        src,
        host_of(probes, qp),
        qp->number,
        qp->limits.rate,
        rate_of(probes, sent_bytes - qp->sampling.sent_bytes),
        (int64_t)(qp->window.highest - qp->window.acked),
        (int64_t)(qp->sampling.rtt_sum / (double)MAX(qp->sampling.rtt_samples, 1)),
        qp->sampling.rtt_samples};
    bool moved = row.tx_rate_bps || loom_qp_has_data(qp);
    if (moved || qp->sampling.moved)
        emit(probes, sink, LOOM_TABLE_FLOW_SERIES, &row);
    if (moved && qp->config->cc->sample && qp->transport->has_congestion_control)
        sample_control(probes, src, qp, control_time, sink);
    qp->sampling.sent_bytes = sent_bytes;
    qp->sampling.rtt_sum = 0;
    qp->sampling.rtt_samples = 0;
    qp->sampling.moved = moved;
    return moved;
}

void loom_probes_sample(loom_probes *probes, loom_time next_event, const loom_record_sink *sink) {
    const loom_record_config *config = &probes->config;
    bool moved = false;
    for (guint i = 0; i < probes->ports->len; i++)
        moved |= sample_port(probes, &g_array_index(probes->ports, port_probe, i), sink);
    for (uint32_t i = 0; config->flows && i < loom_fabric_nic_count(probes->fabric); i++) {
        const loom_nic *nic = loom_fabric_nic(probes->fabric, i);
        loom_qp *qp;
        TAILQ_FOREACH (qp, &nic->qps, listing)
            moved |= sample_flow(probes, nic, qp, sink);
    }
    loom_time idle = moved ? 0 : MIN(next_event, LOOM_HORIZON) - probes->due;
    probes->due += (idle / config->interval + 1) * config->interval;
    if (probes->due > config->stop || (!moved && next_event == LOOM_NEVER))
        probes->due = LOOM_NEVER;
}

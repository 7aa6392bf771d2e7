/* Builds a run without starting it, and boils it down to the plain facts that studies need. */
#include "runtime/inspection.h"

#include "analysis/json.h"
#include "analysis/report/map/wiring.h"
#include "analysis/summary/summary.h"
#include "models/switch/headroom.h"
#include "runtime/hops.h"
#include "runtime/simulation.h"
#include "workloads/job/job.h"

#include <string.h>

/* With n accounts equally full, each holds alpha × (pool − n × itself). */
static int64_t limit_among(const loom_switch *own, const loom_account *account, uint32_t n) {
    double sharing = MAX((double)n / (double)own->config->partitions, 1);
    double shared = account->alpha * (double)account->buffer->pool / (1 + account->alpha * sharing);
    return account->reserve + account->buffer->fixed_share + (int64_t)shared;
}

static loom_headroom_needs needs_of(const loom_fabric_config *fabric, const loom_switch *own,
                                    uint32_t account) {
    const loom_edge *edge = own->ports[account / own->class_count].detail->edge;
    const loom_queue_config *queue = own->queue_configs[account];
    loom_headroom_need need = loom_headroom_need_of(fabric, own->node.id, edge, own->config, queue);
    if (own->config->has_credits || loom_headroom_is_ideal(edge, own->config, queue))
        return (loom_headroom_needs){.least = need.simulated, .advised = need.advised};
    return (loom_headroom_needs){.least = need.least, .worst = need.worst, .advised = need.advised};
}

/* A mask of classes. */
static unsigned lossless_at(const loom_switch *own, uint32_t port) {
    return own->lossless & ~(unsigned)own->ports[port].detail->never_stops;
}

static void describe_limits(const loom_switch *own, uint32_t index, const loom_account *account,
                            loom_port_facts *port) {
    int64_t queue_size =
        own->queue_limits && !port->lossless ? own->queue_limits[index] : INT64_MAX;
    port->limit_alone = MIN(limit_among(own, account, 1), queue_size);
    port->limit_among_all = MIN(limit_among(own, account, own->port_count), queue_size);
    if (port->lossless && own->config->has_credits)
        port->limited_by = LOOM_LIMITED_BY_CREDITS;
    else if (port->limit_alone == queue_size)
        port->limited_by = LOOM_LIMITED_BY_QUEUE_SIZE;
    else if (account->alpha == 0)
        port->limited_by = LOOM_LIMITED_BY_EQUAL_SHARE;
    else
        port->limited_by = port->lossless ? LOOM_LIMITED_BY_PFC_ALPHA : LOOM_LIMITED_BY_LOSSY_ALPHA;
}

static void describe_switch(const loom_fabric *fabric, const loom_switch *own,
                            unsigned traffic_class, loom_port_facts *port) {
    port->tier = loom_tier_name(loom_graph_vertex(fabric->config.graph, own->node.id)->tier);
    port->ports = own->port_count;
    port->buffer = own->buffer_size;
    port->pool = own->pool;
    port->cell = own->config->cell;
    port->partitions = own->config->partitions;
    port->set_aside = own->set_aside;
    port->shared_headroom = own->config->shared_headroom;
    for (uint32_t i = 0; i < own->port_count; i++)
        port->all_needed_headroom +=
            needs_of(&fabric->config, own, i * own->class_count + traffic_class).least;
}

/* Of the lossless class that has least for what it needs. */
static void describe_headroom(const loom_fabric_config *fabric, const loom_switch *own,
                              uint32_t index, unsigned traffic_class, loom_port_facts *port) {
    uint32_t first = index * own->class_count;
    const loom_account *data = &own->accounts[first + traffic_class];
    port->headroom = own->config->has_credits ? data->reserve : data->headroom;
    port->needs = needs_of(fabric, own, first + traffic_class);
    for (unsigned c = 0; c < own->class_count && !own->config->has_credits; c++) {
        if (c == traffic_class || !(lossless_at(own, index) >> c & 1))
            continue;
        loom_headroom_needs needs = needs_of(fabric, own, first + c);
        int64_t headroom = own->accounts[first + c].headroom;
        if (headroom - needs.least < port->headroom - port->needs.least) {
            port->headroom = headroom;
            port->needs = needs;
        }
    }
}

static void describe_port(const loom_fabric *fabric, const loom_switch *own, uint32_t index,
                          unsigned traffic_class, loom_port_facts *port) {
    const loom_edge *edge = own->ports[index].detail->edge;
    const loom_queue_config *queue = own->queue_configs[index * own->class_count + traffic_class];
    const loom_account *account = &own->accounts[index * own->class_count + traffic_class];
    port->rate = edge->cable.rate;
    port->delay = edge->cable.delay;
    port->marks = queue->ecn_enabled && (queue->pmax > 0 || queue->kmax < own->buffer_size);
    port->lossless = lossless_at(own, index) >> traffic_class & 1;
    port->kmin = queue->kmin;
    port->kmax = queue->kmax;
    port->pmax = queue->pmax;
    describe_headroom(&fabric->config, own, index, traffic_class, port);
    describe_limits(own, index, account, port);
}

/* Adds to `kinds` the place of each of its ports in the facts. */
static void add_switch(loom_facts *facts, GHashTable *places, const loom_fabric *fabric,
                       const loom_switch *own, GArray *kinds) {
    const loom_port_match *imported = loom_fleet_node(fabric->fleet, own->node.id)->ports;
    const loom_graph *graph = fabric->config.graph;
    loom_port_facts port;
    memset(&port, 0, sizeof port); /* its padding is compared too */
    describe_switch(fabric, own, own->config->classes.of_dscp[facts->dscp], &port);
    if (!g_ptr_array_find(facts->tiers, port.tier, NULL))
        g_ptr_array_add(facts->tiers, (char *)port.tier);
    for (uint32_t i = 0; i < own->port_count; i++) {
        describe_port(fabric, own, i, own->config->classes.of_dscp[facts->dscp], &port);
        g_autoptr(GBytes) kind = g_bytes_new(&port, sizeof port);
        if (!g_hash_table_contains(places, kind)) {
            g_hash_table_insert(places, g_bytes_ref(kind), GUINT_TO_POINTER(facts->ports->len));
            g_array_append_val(facts->ports, port);
        }
        int place = GPOINTER_TO_INT(g_hash_table_lookup(places, kind));
        loom_port_facts *alike = &g_array_index(facts->ports, loom_port_facts, place);
        g_array_append_val(kinds, place);
        if (alike->count++ > 0)
            continue;
        g_autofree char *name =
            loom_name_link(loom_graph_name(graph, own->node.id), imported ? imported[i].name : NULL,
                           loom_graph_name(graph, own->ports[i].peer), NULL, NULL, NULL);
        alike->example = g_intern_string(name);
    }
}

/* What sets one queue's headroom apart from another's. */
typedef struct {
    loom_headroom_facts facts;
    int64_t rate;
    loom_time delay;
} headroom_case;

/* A row may be for another rate than the queue's, and so have other rows of the vendor's. */
static loom_headroom_needs needs_of_row(const loom_fabric_config *fabric, const loom_switch *own,
                                        const loom_edge *edge, loom_queue_config queue) {
    queue.vendor_table.count = 0;
    (void)loom_headroom_table_read(queue.vendor_rows, edge->cable.rate, &queue.vendor_table, NULL);
    loom_headroom_need need =
        loom_headroom_need_of(fabric, own->node.id, edge, own->config, &queue);
    return (loom_headroom_needs){.least = need.least, .worst = need.worst, .advised = need.advised};
}

static void add_rows(loom_facts *facts, const loom_fabric_config *fabric, const loom_switch *node,
                     const loom_edge *edge, const loom_queue_config *queue,
                     loom_headroom_facts port) {
    const loom_headroom_row *taken = loom_queue_headroom_row(queue, edge);
    for (guint i = 0; i < loom_groups_count(queue->headroom_rows); i++) {
        loom_headroom_row row = {0};
        if (!loom_read(loom_groups_at(queue->headroom_rows, i), loom_headroom_params, &row, NULL))
            continue;
        loom_edge own = *edge;
        own.cable.rate = row.rate ? row.rate : edge->cable.rate;
        own.cable.delay = row.cable;
        loom_headroom_facts found = {.tier = port.tier,
                                     .setting = port.setting,
                                     .row = (int)i,
                                     .bytes = row.headroom,
                                     .needs = needs_of_row(fabric, node, &own, *queue)};
        if (row.headroom != LOOM_AUTO)
            g_array_append_val(facts->headrooms, found);
        if (row.rate != taken->rate || row.cable != taken->cable)
            continue;
        port.row = (int)i;
        port.borrowing_rate = own.cable.rate == edge->cable.rate ? 0 : edge->cable.rate;
        g_array_append_val(facts->headrooms, port);
    }
}

static void add_headrooms(loom_facts *facts, GHashTable *seen, const loom_fabric *fabric,
                          const loom_switch *own) {
    for (uint32_t i = 0; i < own->port_count * own->class_count; i++) {
        const loom_edge *edge = own->ports[i / own->class_count].detail->edge;
        const loom_queue_config *queue = own->queue_configs[i];
        bool has_credits = own->config->has_credits;
        if (!(lossless_at(own, i / own->class_count) >> i % own->class_count & 1))
            continue;
        headroom_case port;
        memset(&port, 0, sizeof port); /* its padding is compared too */
        port.facts.tier =
            loom_tier_name(loom_graph_vertex(fabric->config.graph, own->node.id)->tier);
        port.facts.setting = has_credits ? NULL : queue->headroom_setting;
        port.facts.row = LOOM_NO_ROW;
        port.facts.bytes = has_credits ? own->accounts[i].reserve : own->accounts[i].headroom;
        port.facts.needs = needs_of(&fabric->config, own, i);
        port.rate = edge->cable.rate;
        port.delay = edge->cable.delay;
        if (!g_hash_table_add(seen, g_bytes_new(&port, sizeof port)))
            continue;
        if (!has_credits && queue->headroom == LOOM_AUTO && queue->headroom_table.count > 0)
            add_rows(facts, &fabric->config, own, edge, queue, port.facts);
        else
            g_array_append_val(facts->headrooms, port.facts);
    }
}

static int compare_rates(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median_rate(const loom_graph *graph) {
    g_autofree int64_t *rates = g_new(int64_t, graph->host_count);
    for (uint32_t host = 0; host < graph->host_count; host++)
        rates[host] = loom_graph_line_rate(graph, host);
    qsort(rates, graph->host_count, sizeof *rates, compare_rates);
    return rates[graph->host_count / 2];
}

static void add_nics(loom_facts *facts, const loom_graph *graph, uint32_t host) {
    bool is_listed[LOOM_MOST_GPUS] = {0};
    for (uint32_t gpu = 0, gpus = (uint32_t)graph->machine.gpus; gpu < gpus; gpu++) {
        uint16_t nic = graph->machine.nic_of[gpu];
        if (is_listed[nic])
            continue;
        is_listed[nic] = true;
        g_array_append_vals(
            facts->leaf_of,
            &(uint32_t){loom_graph_uplink(graph, loom_graph_address(graph, host, nic))->peer -
                        graph->host_count},
            1);
        g_array_append_vals(facts->gpu_of, &(uint32_t){host * gpus + gpu}, 1);
    }
}

static void take_model(void *summary, loom_table_id table, const void *row) {
    loom_summary_take(summary, table, row);
}

static json_t *describe_nic(const loom_fabric *fabric, const loom_setting *root) {
    g_autoptr(loom_summary) summary = loom_summary_new();
    loom_fabric_describe_nics(fabric, &(loom_record_sink){take_model, summary});
    json_t *implied = json_array();
    for (guint i = 0; i < summary->implied->len; i++)
        json_array_append_new(implied, loom_json_text(summary->implied->pdata[i]));
    bool is_named = loom_setting_is_given(loom_setting_find(root, "nic.cc")) ||
                    loom_setting_is_given(loom_setting_find(root, "nic.dcqcn")) ||
                    loom_setting_is_given(loom_setting_find(root, "nic.cnp_interval"));
    return json_pack("{so so sb}", "model", loom_json_text(summary->nic_model->str), "implied",
                     implied, "assumed", !is_named && !strchr(summary->nic_model->str, ';'));
}

static json_t *describe_wiring(const loom_fabric *fabric) {
    g_autoptr(loom_map_wiring) wiring = loom_wiring_new();
    loom_fabric_record_layout(fabric, &(loom_record_sink){loom_wiring_take, wiring});
    return loom_wiring_json(wiring);
}

static loom_machine_facts describe_machine(const loom_job *job) {
    const loom_machine *own = &job->graph->machine;
    const loom_software_speeds *speeds = &job->plan.speeds;
    return (loom_machine_facts){.nvlink_rate = own->nvlink_rate,
                                .pcie_rate = own->pcie_rate,
                                .ll_rate = own->ll_rate,
                                .proxy_delay = own->proxy_delay,
                                .gpu = own->type->name,
                                .share_of_peak = loom_share_of_peak(own),
                                .kernel_speed = own->kernel_speed,
                                .attention_speed = speeds->attention,
                                .elementwise_speed = speeds->elementwise,
                                .expert_speed = speeds->experts,
                                .layer_floor = speeds->layer_floor,
                                .setup = job->plan.setup};
}

loom_facts *loom_inspect(void *catalog, loom_scenario *scenario, GError **error) {
    g_autoptr(loom_simulation) simulation =
        loom_simulation_new(scenario, catalog, (loom_run_options){.only_inspected = true}, error);
    if (!simulation)
        return NULL;
    const loom_fabric *fabric = simulation->fabric;
    const loom_job *job = simulation->jobs->pdata[0];
    const loom_nic *nic = loom_fabric_server(fabric, 0)->nics;
    int64_t dscp = loom_sent_dscp(fabric, job->settings.dscp);
    const loom_qp_config *config = nic->plan->qp_configs[nic->classes->of_dscp[dscp]];
    loom_facts *facts = g_new(loom_facts, 1);
    *facts = (loom_facts){
        .headrooms = g_array_new(FALSE, FALSE, sizeof(loom_headroom_facts)),
        .ports = g_array_new(FALSE, FALSE, sizeof(loom_port_facts)),
        .leaf_of = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .gpu_of = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .ranks = job->plan.ranks,
        .machine = describe_machine(job),
        .recorded_step =
            job->plan.recorded_steps ? job->plan.row.recorded_ps / job->plan.recorded_steps : 0,
        .recorded_gpu = job->plan.recorded_gpu,
        .recorded_ranks = job->plan.recorded_ranks,
        .recorded_collectives = job->plan.recorded_collectives,
        .gpus_in_host = (uint32_t)simulation->graph->machine.gpus,
        .has_servers = simulation->graph->machine.is_described,
        .tiers = g_ptr_array_new(),
        .switches = fabric->node_count - fabric->host_count,
        .line_rate = median_rate(simulation->graph),
        .dscp = dscp,
        .hops = g_array_new(FALSE, FALSE, sizeof(loom_hop)),
        .mismatches = json_array(),
        .assumptions = json_array(),
        .rtt = fabric->config.longest_rtt,
        .nic = describe_nic(fabric, scenario->root),
        .wiring = describe_wiring(fabric),
        .cc = g_intern_string(config->cc->name),
        .variant = g_intern_string(config->cc->variant),
        .heeds_marks =
            config->cc->on_cnp || config->needs.ecn_step || g_str_equal(config->cc->name, "nscc"),
    };
    for (uint32_t host = 0; host < fabric->host_count; host++)
        add_nics(facts, simulation->graph, host);
    g_autoptr(GHashTable) places =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GArray) kinds = g_array_new(FALSE, FALSE, sizeof(int));
    for (uint32_t node = fabric->host_count; node < fabric->node_count; node++) {
        add_switch(facts, places, fabric, loom_fabric_switch(fabric, node), kinds);
        add_headrooms(facts, seen, fabric, loom_fabric_switch(fabric, node));
    }
    loom_describe_hops(facts, fabric, job->settings.dscp, kinds);
    return facts;
}

/* From a scenario to a simulation that is ready to start. */
#include "runtime/simulation.h"

#include "models/common/facts.h"
#include "runtime/fidelity.h"
#include "runtime/layout.h"
#include "scenario/equipment/imports.h"
#include "sim/memory/available.h"
#include "studies/source.h"
#include "topologies/bill.h"
#include "topologies/routes/static_routes.h"
#include "topologies/topology.h"
#include "workloads/tasks/rank.h"
#include "workloads/workload.h"

enum { HEAP_BYTES_PER_GPU = 128 << 10 };

#define IF_SEVERAL_JOBS "several jobs"
#define IF_JOBS_QUEUE "several jobs, of which some queue for GPUs"

#define LOOM_CONFIG loom_run_config
static const loom_param params[] = {
    {LOOM_KEY(seed), LOOM_RANGE(COUNT, "0", "9223372036854775806"), .fallback = "1",
     .help = "Decides every random draw: paths, marks, losses, ties and traffic."},
    {LOOM_KEY(stop_time), LOOM_RANGE(TIME, "1ps", "30d"), .keyword = "never", .fallback = "never",
     .help = "Simulated time at which to stop, finished or not."},
    {LOOM_KEY(stall_time), LOOM_RANGE(TIME, "1us", "30d"), .fallback = "1s",
     .help = "A run has stalled after this long with no new byte delivered and no compute, start "
             "or retry pending."},
    {LOOM_KEY(notice_delay), LOOM_RANGE(TIME, "1ns", "1s"), .fallback = "2us",
     .help = "Time for word to pass between hosts off the network. The barrier between steps of "
             "flows takes twice as long."},
    {LOOM_KEY(schedule_interval), LOOM_RANGE(TIME, "1us", "1h"), .fallback = "100us",
     .needs = IF_JOBS_QUEUE,
     .help = "While jobs queue for GPUs, the time between the scheduler's looks for free ones."},
    {LOOM_KEY(compare_alone), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .needs = IF_SEVERAL_JOBS,
     .help =
         "Whether each job is then run again by itself, on the same GPUs, to give its slowdown."},
    {0}};

loom_schema *loom_full_schema(const loom_catalog *catalog) {
    loom_schema *schema = loom_schema_new();
    loom_schema_add(schema, "", params);
    loom_schema_add(schema, "", loom_fidelity_params);
    loom_schema_add(schema, "hybrid", loom_hybrid_params);
    loom_scenario_declare(schema);
    loom_schema_add(schema, "", loom_plugin_params);
    loom_topology_declare(schema);
    loom_fabric_declare(schema, catalog);
    loom_faults_declare(schema);
    loom_imports_declare(schema);
    loom_workload_declare(schema);
    loom_probes_declare(schema);
    loom_studies_declare(schema);
    loom_schema_add(schema, "bill", loom_bill_params);
    return schema;
}

static void warn_of_shared_class(const loom_simulation *self, const loom_job *job,
                                 loom_scenario *scenario) {
    const loom_classes *classes = loom_fabric_server(self->fabric, 0)->nics->classes;
    unsigned used = 0;
    for (uint64_t left = job->plan.dscp_values; left; left &= left - 1)
        used |= 1U << classes->of_dscp[__builtin_ctzll(left)];
    if (__builtin_popcount(used) < __builtin_popcountll(job->plan.dscp_values))
        loom_warn(scenario, job->keys,
                  "flows of different priorities share a class; priority p is DSCP 8p + 2 in "
                  "switch.classes");
}

static void warn_of_other_dscp(const loom_simulation *self, const loom_job *job,
                               loom_scenario *scenario) {
    const loom_setting *dscp = loom_setting_find(job->keys, "dscp");
    if (dscp && dscp->source && dscp->source != scenario->saved_source && dscp->used &&
        !(self->fabric->dscp_values & job->plan.dscp_values))
        loom_warn(scenario, dscp, "has no effect, as the NICs send DSCP %d",
                  __builtin_ctzll(self->fabric->dscp_values));
}

static void warn_of_offloaded_receivers(const loom_fabric_plan *plan) {
    const loom_fault *fault = loom_first_fault(plan->graph, LOOM_SLOW_RECEIVER, LOOM_SLOW_RECEIVER);
    if (fault && (loom_scenario_holds(plan->scenario, LOOM_IF_SHARP) ||
                  loom_scenario_holds(plan->scenario, LOOM_IF_GETS)))
        loom_warn(
            plan->scenario, fault->group,
            "what SHARP and TRACI deliver passes a NIC's receive buffer by, and is not slowed");
}

/* No more than a run is sure to need: packets and records come on top. */
static bool check_memory(const loom_simulation *self, GError **error) {
    const loom_graph *graph = self->graph;
    double port = sizeof(loom_port) + sizeof(loom_port_detail) + sizeof(loom_port_row) +
                  sizeof(loom_queue) + sizeof(loom_account);
    double bytes =
        2 * port * graph->link_count + (double)sizeof(loom_nic) * loom_graph_addresses(graph);
    for (guint i = 0; self->jobs && !self->options.only_inspected && i < self->jobs->len; i++)
        bytes += ((const loom_job *)self->jobs->pdata[i])->plan.least_connections * sizeof(loom_qp);
    return loom_check_memory(bytes, self->jobs ? "the fabric and its connections" : "the fabric",
                             error);
}

/* Establishes the facts that keys need. Returns a bit for each DSCP that data has. */
static uint64_t review_jobs(loom_simulation *self, loom_scenario *scenario) {
    uint64_t dscp_values = 0;
    bool has_tasks = false, has_several = self->jobs->len > 1;
    loom_scenario_establish(scenario, IF_SEVERAL_JOBS, has_several);
    for (guint i = 0; i < self->jobs->len; i++) {
        const loom_job *job = self->jobs->pdata[i];
        const loom_program *program = job->plan.program;
        dscp_values |= job->plan.dscp_values;
        self->planned_bytes += job->plan.step_bytes * (double)job->settings.steps;
        loom_scenario_establish(scenario, IF_JOBS_QUEUE, has_several && job->state.must_queue);
        loom_scenario_establish(scenario, LOOM_IF_CONNECTIONS,
                                program || job->plan.keeps_connections);
        if (!program)
            continue;
        has_tasks |= job->plan.driver == &loom_rank_driver;
        loom_scenario_establish(scenario, LOOM_IF_CLEARANCES, loom_uses_nccl(program));
        loom_scenario_establish(scenario, LOOM_IF_GETS, program->has_gets);
        loom_scenario_establish(scenario, LOOM_IF_GET_REDUCE, program->reduces_gets);
        loom_scenario_establish(scenario, LOOM_IF_SHARP, program->has_sharp);
    }
    const loom_setting *policy = loom_setting_find(scenario->root, "cut.policy");
    if (!has_tasks && policy && g_strcmp0(policy->text, "critical") == 0)
        loom_warn(scenario, policy, "no job has a graph of tasks, so critical is as fifo");
    return dscp_values;
}

static bool has_ranks(const loom_simulation *self) {
    bool any = false;
    for (guint i = 0; i < self->jobs->len; i++)
        any |= ((const loom_job *)self->jobs->pdata[i])->plan.program != NULL;
    return any;
}

bool loom_simulation_suits_hybrid(const loom_simulation *self, loom_scenario *scenario) {
    return has_ranks(self) && !loom_hybrid_obstacle(self->fabric, scenario);
}

/* Builds the jobs and the fabric, unless there is an obstacle to the network model. */
static bool populate(loom_simulation *self, loom_scenario *scenario, const loom_catalog *catalog,
                     const char **obstacle, GError **error) {
    uint64_t seed = (uint64_t)self->config.seed;
    self->jobs =
        loom_workload_build(scenario, self->graph, self->routes, self->model->traits, seed, error);
    if (!self->jobs || !check_memory(self, error))
        return false;
    if (self->model->take_on && !has_ranks(self)) {
        *obstacle = "it has only flows, whose completion times depend on single packets";
        return true;
    }

    const loom_fabric_plan plan = {.scenario = scenario,
                                   .graph = self->graph,
                                   .routes = self->routes,
                                   .overrides = self->overrides,
                                   .catalog = catalog,
                                   .model = self->model,
                                   .seed = seed,
                                   .dscp_values = review_jobs(self, scenario),
                                   .job_count = self->jobs->len,
                                   .is_verified = self->options.verify,
                                   .only_inspected = self->options.only_inspected};
    warn_of_offloaded_receivers(&plan);
    self->fabric = loom_fabric_new(&plan, error);
    for (guint i = 0; self->fabric && i < self->jobs->len; i++) {
        warn_of_shared_class(self, self->jobs->pdata[i], scenario);
        warn_of_other_dscp(self, self->jobs->pdata[i], scenario);
    }
    return self->fabric &&
           (!self->model->take_on || self->model->take_on(self->fabric, scenario, obstacle, error));
}

/* Where a model cannot serve, the run is built again for the next: after trains for the sampler,
 * and then for packets alone. */
static bool populate_for_any_model(loom_simulation *self, loom_scenario *scenario,
                                   const loom_catalog *catalog, GError **error) {
    guint warnings = scenario->warnings->len;
    for (const char *obstacle = NULL; populate(self, scenario, catalog, &obstacle, error);
         obstacle = NULL) {
        if (!obstacle)
            return true;
        g_clear_pointer(&self->fabric, loom_fabric_free);
        g_clear_pointer(&self->jobs, g_ptr_array_unref);
        g_ptr_array_set_size(scenario->warnings, (gint)warnings);
        self->model = self->model->has_trains ? &loom_sampling_model : &loom_packet_model;
        self->planned_bytes = 0;
        self->why_no_trains = self->model == &loom_sampling_model ? obstacle : NULL;
        if (self->model == &loom_packet_model)
            loom_warn(scenario, loom_setting_find(scenario->root, "fidelity"),
                      "this run is simulated packet by packet, because %s", obstacle);
    }
    return false;
}

static bool assemble(loom_simulation *self, loom_scenario *scenario, const loom_catalog *catalog,
                     GError **error) {
    if (!loom_read(scenario->root, params, &self->config, error))
        return false;
    self->model = self->options.needs_packets ? &loom_packet_model
                                              : loom_fidelity_read(scenario->root, error);
    if (!self->model)
        return false;
    uint64_t seed = (uint64_t)self->config.seed;
    self->graph = loom_lay_out(scenario, seed, &self->overrides, error);
    self->routes = self->graph && check_memory(self, error)
                       ? loom_routes_build(scenario->root, self->graph, error)
                       : NULL;
    if (!self->routes)
        return false;
    if (self->options.expect_heap)
        self->options.expect_heap((size_t)self->graph->host_count *
                                  (size_t)self->graph->machine.gpus * HEAP_BYTES_PER_GPU);
    if (!populate_for_any_model(self, scenario, catalog, error))
        return false;
    self->probes = loom_probes_new(scenario->root, self->fabric, error);
    return self->probes != NULL;
}

loom_simulation *loom_simulation_new(loom_scenario *scenario, const loom_catalog *catalog,
                                     loom_run_options options, GError **error) {
    g_autoptr(loom_simulation) self = g_new0(loom_simulation, 1);
    self->options = options;
    if (!assemble(self, scenario, catalog, error))
        return NULL;
    loom_scenario_warn_of_unused(scenario);
    if (!self->model->has_packets)
        loom_scenario_warn_of_packet_settings(scenario, self->model->name,
                                              loom_has_outages(self->graph));
    return g_steal_pointer(&self);
}

void loom_simulation_free(loom_simulation *self) {
    if (self->kernel)
        self->kernel->free(self->kernel);
    loom_scheduler_clear(&self->scheduler);
    loom_controller_clear(&self->controller);
    loom_injector_clear(&self->injector);
    loom_counters_clear(&self->counters);
    g_clear_pointer(&self->alone, g_ptr_array_unref);
    g_clear_pointer(&self->probes, loom_probes_free);
    g_clear_pointer(&self->fabric, loom_fabric_free);
    g_clear_pointer(&self->jobs, g_ptr_array_unref);
    g_clear_pointer(&self->routes, loom_routes_free);
    g_clear_pointer(&self->overrides, g_array_unref);
    g_clear_pointer(&self->graph, loom_graph_free);
    g_free(self);
}

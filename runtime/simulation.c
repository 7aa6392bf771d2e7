/* Drives a simulation from its start to its end. assembly.c builds it. */
#include "runtime/simulation.h"

#include "models/common/breach.h"
#include "models/probes/tracer.h"
#include "workloads/workload.h"

#include <string.h>

static void place(void *context, uint32_t host, loom_client *client) {
    loom_simulation *self = context;
    loom_server_admit(loom_fabric_server(self->fabric, host), client);
    if (self->kernel)
        self->kernel->book(self->kernel, self->fabric->nodes[host]);
}

void loom_simulation_start(loom_simulation *self, loom_record_sink rows) {
    self->sink = rows;
    const loom_record_sink *sink = &self->sink;
    self->overview.due = self->options.has_series && self->probes->config.overview ? 0 : LOOM_NEVER;
    loom_fabric_record_layout(self->fabric, sink);
    for (guint i = 0; i < self->jobs->len; i++) {
        const loom_job *job = self->jobs->pdata[i];
        loom_job_row row = loom_job_describe(job);
        sink->take(sink->context, LOOM_TABLE_JOBS, &row);
        for (guint j = 0; job->plan.shards && j < job->plan.shards->len; j++)
            sink->take(sink->context, LOOM_TABLE_SHARDS,
                       &g_array_index(job->plan.shards, loom_shard_row, j));
    }
    self->scheduler = (loom_scheduler){.jobs = self->alone ? self->alone : self->jobs,
                                       .place = place,
                                       .context = self,
                                       .interval = self->config.schedule_interval};
    loom_scheduler_start(&self->scheduler, sink);
    loom_controller_start(&self->controller, self->fabric);
    loom_injector_start(&self->injector, self->fabric, self->routes);
    self->counters.due = LOOM_NEVER;
    if (self->options.has_series && self->probes->config.counters && self->model->has_packets)
        loom_counters_start(&self->counters, self->fabric, self->probes->config.counter_interval);
    loom_kernel_config config = {.nodes = self->fabric->nodes,
                                 .notice_delay = self->config.notice_delay,
                                 .extension_bytes = self->fabric->extension_bytes,
                                 .threads = self->options.threads,
                                 .force_threads = self->options.force_threads};
    self->model->plan_kernel(self->fabric, &config);
    self->kernel = self->options.verify || config.lookahead == 0
                       ? loom_heap_kernel_new(&config)
                       : loom_windowed_kernel_new(&config);
}

static loom_time last_instant(const loom_simulation *self) {
    return self->config.stop_time == LOOM_AUTO ? LOOM_HORIZON : self->config.stop_time;
}

static bool is_out_of_time(const loom_simulation *self) {
    return self->kernel->now == LOOM_HORIZON && self->config.stop_time == LOOM_AUTO;
}

static loom_fabric_state survey(const loom_simulation *self) {
    loom_time now = self->kernel->now;
    loom_fabric_state state = loom_fabric_survey(self->fabric, now - self->config.stall_time / 2);
    /* A job that waits for one that is stuck is no reason to go on. */
    if (loom_scheduler_has_more(&self->scheduler) &&
        (state.finished || !self->scheduler.is_blocked))
        state.busy_until = MAX(state.busy_until, self->scheduler.due);
    state.finished &= !loom_scheduler_has_more(&self->scheduler);
    if (!state.finished && !state.failed && state.has_messages)
        state.busy_until = MAX(state.busy_until, self->injector.repaired_by);
    return state;
}

static bool is_deadlocked(const loom_simulation *self) {
    return loom_fabric_is_locked_for_good(self->fabric, self->kernel->now);
}

/* The times of these checks follow from the models' state alone, so both kernels end alike. */
static void check_for_end(loom_simulation *self) {
    loom_time now = self->kernel->now;
    loom_fabric_state state = survey(self);
    loom_time watchdog_time = state.paused ? self->fabric->watchdog_time : 0;
    loom_time patience = state.busy_until + watchdog_time + self->config.stall_time;
    self->next_check = MIN(patience, last_instant(self));
    bool stuck =
        patience <= now || (!state.has_messages && state.busy_until < now) ||
        (now == last_instant(self) && state.paused && !watchdog_time && is_deadlocked(self));
    self->ended = state.finished || stuck || now == last_instant(self);
    if (state.finished)
        self->outcome = (loom_outcome){.status = LOOM_COMPLETED, .sim_time = state.busy_until};
    else if (state.failed || (stuck && state.is_cut_off) || is_out_of_time(self))
        self->outcome =
            (loom_outcome){.status = LOOM_FAILED, .sim_time = MIN(state.busy_until, now)};
    else
        self->outcome =
            (loom_outcome){.status = stuck ? LOOM_STALLED : LOOM_STOPPED, .sim_time = now};
}

bool loom_simulation_has_no_more_work(const loom_simulation *self) {
    return !loom_scheduler_has_more(&self->scheduler) && loom_fabric_is_finished(self->fabric);
}

static loom_time next_event(const loom_simulation *self) {
    return self->kernel->next(self->kernel);
}

static void sample_counters(loom_simulation *self) {
    loom_time next = MIN(next_event(self), MIN(self->injector.due, self->scheduler.due));
    loom_counters_sample(&self->counters, self->kernel->now, next, &self->sink);
}

/* The test for the end comes well after it, and no fault may strike in between. */
static void inject_faults(loom_simulation *self) {
    if (loom_simulation_has_no_more_work(self)) {
        self->injector.due = LOOM_NEVER;
        return;
    }
    if (loom_injector_act(&self->injector, &self->sink))
        loom_controller_forget(&self->controller);
    if (!self->model->links_changed)
        return;
    self->model->links_changed(self->fabric, self->kernel->now);
    self->kernel->book(self->kernel, self->fabric->nodes[0]); /* with all that nodes have left */
}

static void start_jobs(loom_simulation *self) {
    loom_scheduler_look(&self->scheduler, self->kernel->now, &self->sink);
}

static void engineer_traffic(loom_simulation *self) {
    while (self->controller.due == self->kernel->now)
        loom_controller_act(&self->controller, MIN(next_event(self), self->scheduler.due));
}

static void sample_probes(loom_simulation *self) {
    loom_probes_sample(self->probes, next_event(self), &self->sink);
}

static void sample_overview(loom_simulation *self) {
    loom_overview_sample(&self->overview, self->fabric, next_event(self), &self->sink);
}

/* For a plug-in's breach of a rule, and for its timers outliving the jobs. Looking ever less often
 * costs little, and wastes little. */
static bool inspect(loom_simulation *self, GError **error) {
    self->next_inspection = MIN(2 * self->kernel->now + 10 * LOOM_US, LOOM_HORIZON + 1);
    self->fabric->config.is_over = loom_simulation_has_no_more_work(self);
    return loom_breaches_check(&self->fabric->config, error);
}

/* Kept apart, for bench/instructions.py to count. */
G_GNUC_NO_INLINE bool loom_simulation_advance(loom_simulation *self, loom_time until,
                                              GError **error) {
    /* In the order in which those of one instant act. */
    const struct {
        const loom_time *due;
        void (*act)(loom_simulation *self);
    } actors[] = {
        {&self->counters.due, sample_counters}, {&self->injector.due, inject_faults},
        {&self->scheduler.due, start_jobs},     {&self->controller.due, engineer_traffic},
        {&self->probes->due, sample_probes},    {&self->overview.due, sample_overview},
        {&self->next_check, check_for_end},
    };
    loom_kernel *kernel = self->kernel;
    for (size_t i = 0; i < G_N_ELEMENTS(actors); i++)
        until = MIN(until, *actors[i].due);
    if (!kernel->advance(kernel, MIN(until, self->next_inspection), error) ||
        (kernel->now == self->next_inspection && !inspect(self, error)))
        return false;
    loom_kernel_drain_records(kernel, &self->sink);
    for (size_t i = 0; i < G_N_ELEMENTS(actors); i++)
        if (*actors[i].due == kernel->now)
            actors[i].act(self);
    return true;
}

bool loom_simulation_conclude(loom_simulation *self, GError **error) {
    const loom_record_sink *sink = &self->sink;
    loom_kernel *kernel = self->kernel;
    if (!self->ended)
        self->outcome = (loom_outcome){.status = LOOM_INTERRUPTED, .sim_time = kernel->now};
    self->ended = true;
    if (self->counters.fabric)
        loom_counters_sample(&self->counters, kernel->now, LOOM_NEVER, sink);
    loom_injector_conclude(&self->injector, self->outcome.sim_time);
    loom_tracers_record(self->fabric, sink);
    loom_fabric_record_totals(self->fabric, kernel->now);
    loom_kernel_drain_records(kernel, sink);
    return loom_breaches_check(&self->fabric->config, error) &&
           (!self->options.verify ||
            loom_fabric_check_bytes(self->fabric, loom_heap_kernel_bytes_in_flight(kernel), error));
}

double loom_simulation_progress(const loom_simulation *self) {
    double bytes = (double)loom_fabric_delivered_bytes(self->fabric) / MAX(self->planned_bytes, 1);
    double time = (double)self->kernel->now / (double)last_instant(self);
    double tasks = 0;
    for (guint i = 0; i < self->jobs->len; i++)
        tasks += loom_job_progress(self->jobs->pdata[i]) / self->jobs->len;
    return MIN(MAX(MAX(bytes, tasks), time), 1);
}

char *loom_simulation_explain(const loom_simulation *self) {
    GString *text = g_string_new(NULL);
    if (is_out_of_time(self))
        return g_string_free(
            g_string_append(text,
                            "the run failed: it passed the limit of 30 days of simulated time"),
            FALSE);
    if (self->outcome.status == LOOM_FAILED)
        g_string_append(text, "the job failed:");
    else if (survey(self).busy_until + self->config.stall_time > self->kernel->now &&
             is_deadlocked(self))
        g_string_append(text, "the run had stalled by its stop_time:");
    else
        g_string_printf(text, "the run stalled, with no progress after %s:",
                        loom_show_time((double)survey(self).busy_until).text);
    g_autoptr(GPtrArray) lines = loom_fabric_explain(self->fabric, self->kernel->now);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(text, "\n  %s", (char *)lines->pdata[i]);
    if (self->outcome.status == LOOM_STALLED && survey(self).has_messages && !is_deadlocked(self))
        g_string_append(text, "\n  If these flows are only very slow, raise stall_time.");
    return g_string_free(text, FALSE);
}

void loom_simulation_keep_only(loom_simulation *self, const loom_job *like) {
    loom_job *job = self->jobs->pdata[like->index];
    memcpy(job->state.places, like->state.places, job->plan.ranks * sizeof *job->state.places);
    job->state.must_queue = false;
    job->state.start = like->state.start;
    self->alone = g_ptr_array_new();
    g_ptr_array_add(self->alone, job);
}

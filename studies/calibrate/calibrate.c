/* Turns step times, logs and traces into observations, says which constants each may determine, and
 * judges the fit. */
#include "studies/calibrate/calibrate.h"

#include "scenario/syntax.h"

#include <math.h>

#define MOST_ERROR 0.25 /* that may be left after a fit, in the mean */
#define LEAST_GAIN_WITHOUT_LL128 0.01
/* After a calibration on one published dense run, four in five of its cluster's others were within
 * a factor of 1 + this. With experts there are too few runs of one model to narrow the range. */
#define DENSE_UNCERTAINTY 0.13
#define UNUSUAL_FACTOR 1.5          /* by which a step is off before its fit */
enum { MOST_IN_PACKETS = 1 << 30 }; /* bytes of a collective, times its ranks */

static void clear_observation(void *observation) {
    g_free(((loom_observation *)observation)->label);
    loom_setting_free(((loom_observation *)observation)->root);
}

static loom_fit new_fit(void) {
    loom_fit fit = {g_array_new(FALSE, FALSE, sizeof(loom_observation)),
                    g_array_new(FALSE, FALSE, sizeof(loom_constant))};
    g_array_set_clear_func(fit.observations, clear_observation);
    return fit;
}

loom_calibration *loom_calibration_new(void) {
    loom_calibration *self = g_new(loom_calibration, 1);
    *self = (loom_calibration){.network = new_fit(),
                               .compute = new_fit(),
                               .preset = loom_setting_new(LOOM_GROUP, NULL, NULL),
                               .setups = g_ptr_array_new(),
                               .warnings = loom_strings_new()};
    return self;
}

void loom_calibration_free(loom_calibration *self) {
    GArray *arrays[] = {self->network.observations, self->network.constants,
                        self->compute.observations, self->compute.constants};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    loom_setting_free(self->preset);
    g_ptr_array_unref(self->setups);
    g_ptr_array_unref(self->warnings);
    g_free(self);
}

static loom_setting *set(loom_setting *root, const char *key, const char *text) {
    return loom_setting_place(root, key, loom_setting_new(LOOM_VALUE, NULL, text));
}

/* Takes the label and the scenario. A fidelity that the user has not chosen is the quickest that
 * will do. */
static void observe(loom_fit *fit, loom_observation own, const char *fidelity) {
    if (!loom_setting_is_given(loom_setting_find(own.root, "fidelity")))
        set(own.root, "fidelity", fidelity);
    set(own.root, "record.flow_table", "false");
    set(own.root, "record.operation_table", "false");
    own.before = NAN;
    g_array_append_val(fit->observations, own);
}

/* One preset can serve several scenarios only if they start from the same values. */
static bool offer(loom_fit *fit, const loom_constant *constants, size_t count,
                  const loom_source *source, GError **error) {
    for (const loom_constant *own = constants; own < constants + count; own++) {
        guint place = 0;
        while (place < fit->constants->len &&
               !g_str_equal(loom_constant_at(fit, place)->key, own->key))
            place++;
        if (own->start == 0)
            continue;
        if (place == fit->constants->len)
            g_array_append_vals(fit->constants, own, 1);
        if (loom_constant_at(fit, place)->start != own->start)
            return loom_fail(
                error, LOOM_ERROR_INPUT,
                "%s: expected the server and the software of the first scenario; here %s comes to "
                "another value",
                source->path, own->key);
    }
    return true;
}

/* What limits large messages. Between hosts a slow NVLink looks much like a slow way to the NIC,
 * which is far more common. */
static bool offer_rate(loom_calibration *self, const loom_machine_facts *own, bool spans_hosts,
                       const loom_source *source, GError **error) {
    const loom_constant constants[] = {
        {"server.nvlink_rate", "GB/s", (double)own->nvlink_rate / 8e9, 0.8, .least = 0.1,
         .most = 1.25},
        {"server.pcie_rate", "GB/s", (double)own->pcie_rate / 8e9, 0.4, .least = 0.05, .most = 1}};
    return offer(&self->network, &constants[spans_hosts], 1, source, error);
}

/* What limits small ones. */
static bool offer_latency(loom_calibration *self, const loom_machine_facts *own,
                          const loom_source *source, GError **error) {
    const loom_constant constants[] = {
        {"server.proxy_delay", "us", (double)own->proxy_delay / LOOM_US, 3, .least = 0.05,
         .most = 100},
        {"server.ll_rate", "GB/s", (double)own->ll_rate / 8e9, 0.3, .least = 0.03, .most = 2}};
    return offer(&self->network, constants, G_N_ELEMENTS(constants), source, error);
}

static bool offer_compute(loom_calibration *self, const loom_machine_facts *own,
                          const loom_source *source, GError **error) {
    const loom_constant constants[] = {
        {"server.kernel_speed", "", own->kernel_speed, 0.8, .least = 0.4,
         .most = MAX(1 / own->share_of_peak, 1)},
        {"server.attention_speed", "", own->attention_speed, 0.7, .least = 0.2, .most = 4},
        {"server.elementwise_speed", "", own->elementwise_speed, 0.7, .least = 0.2, .most = 4},
        {"server.expert_speed", "", own->expert_speed, 0.5, .least = 0.2, .most = 4},
        {"server.layer_floor", "ms", (double)own->layer_floor / LOOM_MS, 1.5, .least = 0.1,
         .most = 8}};
    return offer(&self->compute, constants, G_N_ELEMENTS(constants), source, error);
}

/* Returns the facts, and in `root` the scenario as it was before it was built. */
static loom_facts *inspect(const loom_source *source, loom_scenario *scenario, loom_setting **root,
                           GError **error) {
    *root = loom_settings_for_run(scenario->root);
    return loom_source_inspect(source, scenario, error);
}

static bool is_of_kind(const loom_setting *root, const char *kind) {
    const loom_setting *own = loom_setting_find(root, "workload.kind");
    return own && g_strcmp0(own->text, kind) == 0;
}

static void note_setup(loom_calibration *self, const char *setup) {
    if (setup && !g_ptr_array_find(self->setups, setup, NULL))
        g_ptr_array_add(self->setups, (char *)setup);
}

/* `traced_ranks` is 0 unless the time is from a trace, whose scenario may have any job. */
static bool add_step(loom_calibration *self, const loom_source *source, double seconds,
                     int64_t traced_ranks, GError **error) {
    g_autoptr(loom_scenario) scenario = loom_source_load(source, NULL, error);
    g_autoptr(loom_setting) root = NULL;
    g_autoptr(loom_facts) facts = scenario ? inspect(source, scenario, &root, error) : NULL;
    if (!facts)
        return false;
    bool trains_model = facts->machine.elementwise_speed > 0;
    if (!trains_model && !is_of_kind(root, "dlrm"))
        return traced_ranks || loom_fail(error, LOOM_ERROR_INPUT,
                                         "%s: a step time says nothing of this job: expected one "
                                         "job, which trains an llm or a dlrm",
                                         source->path);
    if (traced_ranks && traced_ranks != facts->ranks)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "%s: its job has %u ranks, and the trace is of %d: expected the scenario "
                         "to describe the traced run",
                         source->path, facts->ranks, (int)traced_ranks);
    loom_gather_warnings(self->warnings, scenario->warnings);
    note_setup(self, facts->machine.setup);
    self->has_dense_steps |= trains_model && facts->machine.expert_speed == 0;
    self->has_expert_steps |= facts->machine.expert_speed > 0;
    observe(&self->compute,
            (loom_observation){g_strdup(source->path), g_steal_pointer(&root), "step_time_s",
                               .measured = seconds},
            "flow");
    return offer_compute(self, &facts->machine, source, error);
}

bool loom_calibration_add_step(loom_calibration *self, const loom_source *source, double seconds,
                               GError **error) {
    return add_step(self, source, seconds, 0, error);
}

/* The source's cluster, without its jobs. */
static char *cluster_of(const loom_source *source, GError **error) {
    g_autoptr(loom_scenario) scenario = loom_source_load(source, NULL, error);
    if (!scenario)
        return NULL;
    g_autoptr(loom_setting) root = loom_settings_for_run(scenario->root);
    loom_setting_remove(root, "workload");
    return loom_write_all_settings(root);
}

static bool add_scan(loom_calibration *self, const loom_source *cluster, const char *path,
                     loom_scan *scan, GError **error) {
    g_autoptr(GPtrArray) ignored = loom_strings_new(); /* they are of keys that the job needed */
    if (!loom_scan_inspect(scan, cluster, self->any_gpu, ignored, error))
        return false;
    g_autofree char *file = g_path_get_basename(path);
    bool is_ambiguous = scan->hosts == 2 && scan->ranks > 2 && g_str_equal(scan->op, "all_reduce");
    if (is_ambiguous)
        g_ptr_array_add(
            self->warnings,
            g_strdup_printf(
                "%s: its sizes over 1 MiB are left out. An all-reduce on two hosts does "
                "not determine the NICs' rate, as NCCL's ring sends twice as much as "
                "its tree: add a log of more hosts, or of an all-gather",
                path));
    for (guint i = 0; i < scan->points->len; i++) {
        const loom_scan_point *point = loom_scan_point_at(scan, i);
        if (loom_scan_is_outlier(scan, i) || !(point->measured_time > 0) ||
            (is_ambiguous && point->size > 1 << 20))
            continue;
        loom_setting *root = loom_scan_settings(scan, point->size, cluster, error);
        if (!root)
            return false;
        char *label = g_strdup_printf("%s: %s of %s", file, scan->op,
                                      loom_show_size((double)point->size).text);
        observe(&self->network,
                (loom_observation){label, root, "step_time_s", .measured = point->measured_time},
                point->size * scan->ranks > MOST_IN_PACKETS ? "flow" : "packet");
    }
    return (is_ambiguous || offer_rate(self, &scan->machine, scan->hosts > 1, cluster, error)) &&
           offer_latency(self, &scan->machine, cluster, error);
}

bool loom_calibration_add_log(loom_calibration *self, const loom_source *source, const char *path,
                              const GPtrArray *scans, GError **error) {
    g_autofree char *text = cluster_of(source, error);
    loom_source cluster = *source;
    cluster.text = text;
    cluster.assignments = NULL;
    for (guint i = 0; text && i < scans->len; i++) {
        loom_scan *scan = scans->pdata[i];
        if (scan->ranks < 2 || scan->groups > 1)
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s: expected a log that lists its GPUs, and has several in one group",
                             path);
        if (!add_scan(self, &cluster, path, scan, error))
            return false;
    }
    return text != NULL;
}

/* A name need not say how much memory an A100 has. */
static bool check_traced_gpu(const loom_facts *facts, const char *path, GError **error) {
    const char *type = facts->recorded_gpu ? loom_gpu_type_named(facts->recorded_gpu) : NULL;
    return !facts->recorded_gpu || (type && g_str_has_prefix(facts->machine.gpu, type)) ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: server.gpu is %s, and the trace's GPU is the %s: expected a trace of the "
                     "scenario's GPU, or --any-gpu",
                     path, facts->machine.gpu, facts->recorded_gpu);
}

bool loom_calibration_add_trace(loom_calibration *self, const loom_source *source, const char *path,
                                bool takes_step, GError **error) {
    g_autofree char *text = cluster_of(source, error), *whole = g_canonicalize_filename(path, NULL);
    loom_source cluster = *source;
    cluster.text = text;
    cluster.assignments = (const char *const[]){"workload.kind=kineto", NULL};
    g_autoptr(loom_scenario) scenario = text ? loom_source_load(&cluster, NULL, error) : NULL;
    if (!scenario)
        return false;
    set(scenario->root, "workload.path", whole);
    g_autoptr(loom_setting) root = NULL;
    g_autoptr(loom_facts) facts = inspect(&cluster, scenario, &root, error);
    if (!facts) {
        g_autofree char *origin = g_strconcat("the trace ", path, NULL);
        loom_reblame(error, origin);
        return false;
    }
    if (!self->any_gpu && !check_traced_gpu(facts, path, error))
        return false;
    guint before = self->compute.observations->len;
    if (takes_step && facts->recorded_step > 0 &&
        !add_step(self, source, loom_seconds(facts->recorded_step), facts->recorded_ranks, error))
        return false;
    if (facts->recorded_collectives == 0)
        return self->compute.observations->len > before ||
               loom_fail(error, LOOM_ERROR_INPUT,
                         "%s determines nothing: expected a trace of all ranks with NCCL's "
                         "collectives, or one that marks its steps and a scenario of its model",
                         path);
    observe(&self->network,
            (loom_observation){g_strdup_printf("%s: its collectives", path), g_steal_pointer(&root),
                               "transfer_s", .measured = loom_seconds(facts->recorded_collectives)},
            "flow");
    return offer_rate(self, &facts->machine, facts->ranks > facts->gpus_in_host, source, error);
}

static bool judge(const loom_fit *fit, const char *advice, GError **error) {
    bool determines = false;
    for (guint i = 0; i < fit->constants->len; i++) {
        const char *why = loom_constant_at(fit, i)->left_why;
        determines |= !why || g_str_equal(why, LOOM_FITS_ALREADY);
    }
    if (!determines)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "%s: this determines no constant, as it hardly depends on any: %s",
                         loom_observation_at(fit, 0)->label, advice);
    const loom_observation *worst = loom_observation_at(fit, 0);
    for (guint i = 1; i < fit->observations->len; i++) {
        const loom_observation *own = loom_observation_at(fit, i);
        worst = fabs(log(own->after / own->measured)) > fabs(log(worst->after / worst->measured))
                    ? own
                    : worst;
    }
    bool is_at_bound = false;
    for (guint i = 0; i < fit->constants->len; i++) {
        const loom_constant *own = loom_constant_at(fit, i);
        is_at_bound |= !own->left_why && (own->value <= own->start * own->least * 1.001 ||
                                          own->value >= own->start * own->most / 1.001);
    }
    return (loom_fit_error(fit, true) <= MOST_ERROR &&
            !(is_at_bound && fit->observations->len == 1)) ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: it took %s and is simulated at %s, which no plausible constants explain: "
                     "expected the scenario to describe the measured run",
                     worst->label, loom_show_time(worst->measured * LOOM_SECOND).text,
                     loom_show_time(worst->before * LOOM_SECOND).text);
}

/* NCCL uses LL128 only where it knows the path to be safe, and a log does not say whether it did.
 */
static bool fit_network(loom_calibration *self, loom_store *store, const loom_launcher *launcher,
                        GError **error) {
    g_autoptr(loom_setting) with = loom_setting_copy(self->preset);
    g_autoptr(loom_setting) without = loom_setting_copy(self->preset);
    set(without, "server.ll128", "false")->bare = true;
    if (!loom_fit_run(&self->network, with, store, launcher, error))
        return false;
    double usual = loom_fit_error(&self->network, true);
    if (!loom_fit_run(&self->network, without, store, launcher, error))
        return false;
    if (loom_fit_error(&self->network, true) < usual - LEAST_GAIN_WITHOUT_LL128)
        set(self->preset, "server.ll128", "false")->bare = true;
    /* The store has all of these runs already. */
    return loom_fit_run(&self->network, self->preset, store, launcher, error) &&
           judge(&self->network, "expected larger messages", error);
}

static void state_reach(loom_calibration *self) {
    g_autofree char *uncertainty =
        g_strdup_printf("%.2f", fmax(DENSE_UNCERTAINTY, 2 * loom_fit_error(&self->compute, true)));
    if (self->has_dense_steps)
        set(self->preset, "server.step_uncertainty", uncertainty)->bare = true;
    if (self->setups->len == 0)
        return;
    loom_setting *list = loom_setting_place(self->preset, "server.calibrated_on",
                                            loom_setting_new(LOOM_LIST, NULL, NULL));
    for (guint i = 0; i < self->setups->len; i++)
        loom_setting_put(list, loom_setting_new(LOOM_VALUE, NULL, self->setups->pdata[i]));
}

/* The fit would as readily make up for a wrong batch. */
static void warn_of_unusual_steps(loom_calibration *self) {
    for (guint i = 0; i < self->compute.observations->len; i++) {
        const loom_observation *own = loom_observation_at(&self->compute, i);
        if (fabs(log(own->before / own->measured)) > log(UNUSUAL_FACTOR))
            g_ptr_array_add(
                self->warnings,
                g_strdup_printf("%s: before the fit it is off by %+.0f%%, which is "
                                "unusual: check its batch, sequence, precision and plan",
                                own->label, 100 * (own->before / own->measured - 1)));
    }
}

static bool fit_compute(loom_calibration *self, loom_store *store, const loom_launcher *launcher,
                        GError **error) {
    loom_fit *fit = &self->compute;
    /* Steps are shown as they were without the network's constants, too. */
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(loom_constant));
    g_autoptr(loom_setting) nothing = loom_setting_new(LOOM_GROUP, NULL, NULL);
    if (!loom_fit_run(&(loom_fit){fit->observations, none}, nothing, store, launcher, error) ||
        !loom_fit_run(fit, self->preset, store, launcher, error) ||
        !judge(fit, "it is mostly communication, so give a --log of nccl-tests", error))
        return false;
    state_reach(self);
    warn_of_unusual_steps(self);
    return true;
}

bool loom_calibration_run(loom_calibration *self, loom_store *store, const loom_launcher *launcher,
                          GError **error) {
    if (self->network.observations->len + self->compute.observations->len == 0)
        return loom_fail(error, LOOM_ERROR_INPUT, "no measured time is left to fit to");
    return (self->network.observations->len == 0 || fit_network(self, store, launcher, error)) &&
           (self->compute.observations->len == 0 || fit_compute(self, store, launcher, error));
}

/* This file runs and judges a trial, which is one set of values. */
#include "scenario/syntax.h"
#include "studies/tune/tune.h"

#include <math.h>
#include <string.h>

/* A trial is given up at this many times the start's simulated time. */
enum { PATIENCE = 10 };
/* What counts against one that did not finish, and one that is not even simulated. */
enum { UNFINISHED = 100, UNSIMULATED = 10000 };

static const loom_trial *start_of(const loom_tuner *tuner, const loom_trial *trial) {
    return tuner->trials->len ? tuner->trials->pdata[0] : trial;
}

static const json_t *note_of(const loom_tuner *tuner, const loom_trial *trial, guint source,
                             guint seed) {
    return loom_store_note(tuner->store, trial->runs->pdata[source * trial->seeds + seed]);
}

/* A search needs only summaries, and must not be held up by a hopeless trial. */
static void economise(const loom_tuner *tuner, guint source, loom_setting *root) {
    g_autoptr(GString) text =
        g_string_new("record = { flow_table = false; operation_table = false; "
                     "pause_table = false; overview = false; };");
    const json_t *start =
        tuner->trials->len ? note_of(tuner, tuner->trials->pdata[0], source, 0) : NULL;
    double patience = PATIENCE * loom_note_metric(start, "sim_time_s") * (double)LOOM_SECOND;
    if (strcmp(loom_note_status(start), "completed") == 0 && patience > 0 && patience < LOOM_DAY &&
        !loom_setting_find(root, "stop_time"))
        g_string_append_printf(text, "stop_time = \"%s\";",
                               loom_write_quantity(patience, LOOM_UNIT_TIME, 3).text);
    loom_setting_remove(root, "record");
    loom_setting_merge(root, loom_parse_settings(text->str, "tune", ".", NULL));
}

static bool add_runs(const loom_tuner *tuner, loom_trial *self, int64_t first_seed,
                     GError **error) {
    for (guint i = 0; i < tuner->request.sources->len; i++) {
        g_autoptr(loom_scenario) scenario =
            loom_source_load(tuner->request.sources->pdata[i], self->assignments, error);
        if (scenario && !self->is_final)
            economise(tuner, i, scenario->root);
        else if (scenario && tuner->request.confirms_exactly)
            loom_settings_make_exact(scenario->root);
        for (guint seed = 0; scenario && seed < self->seeds; seed++) {
            loom_set_seed(scenario->root, first_seed + seed);
            char *id = loom_store_add(tuner->store, scenario->root, error);
            if (!id)
                return false;
            g_ptr_array_add(self->runs, id);
        }
        if (!scenario)
            return false;
    }
    return true;
}

/* During the search one seed's audit stands for all, and so it does for a start that has failed. */
static bool add_audits(const loom_tuner *tuner, loom_trial *self, int64_t first_seed,
                       GError **error) {
    bool is_contender = self->position || start_of(tuner, self)->failure == 0;
    for (guint seed = 0; seed < (self->is_final && is_contender ? self->seeds : 1); seed++) {
        loom_audit *audit =
            loom_audit_new(tuner->request.sources->pdata[0], self->assignments, NULL, NULL, error);
        if (!audit)
            return false;
        loom_set_seed(audit->fabric, first_seed + seed);
        for (loom_test_id test = 0; self->is_final && test < LOOM_TEST_COUNT; test++)
            audit->tests[test].is_hybrid = false;
        g_ptr_array_add(self->audits, audit);
        self->nic = self->nic ? self->nic : json_incref(audit->facts->nic);
    }
    return true;
}

static bool can_be_built(const loom_tuner *tuner, loom_trial *self, GError **error) {
    const loom_source *source = tuner->request.sources->pdata[0];
    g_autoptr(loom_scenario) scenario = loom_source_load(source, self->assignments, error);
    g_autoptr(loom_facts) facts = scenario ? loom_source_inspect(source, scenario, error) : NULL;
    self->nic = facts ? json_incref(facts->nic) : NULL;
    return facts != NULL;
}

loom_trial *loom_trial_new(const loom_tuner *tuner, const double *position, int64_t first_seed,
                           bool is_final, GError **error) {
    g_autoptr(loom_trial) self = g_new(loom_trial, 1);
    *self =
        (loom_trial){.position = g_memdup2(position, tuner->axes->len * sizeof *position),
                     .assignments = loom_tune_assignments(tuner, position),
                     .runs = loom_strings_new(),
                     .audits = g_ptr_array_new_with_free_func((GDestroyNotify)loom_audit_free),
                     .battery = g_ptr_array_new(),
                     .doubts = g_array_new(FALSE, FALSE, sizeof(double)),
                     .scores = g_array_new(FALSE, TRUE, sizeof(double)),
                     .seeds = (guint)(is_final ? tuner->request.fresh_seeds : tuner->request.seeds),
                     .is_final = is_final};
    if (!(tuner->request.audits ? add_audits(tuner, self, first_seed, error)
                                : can_be_built(tuner, self, error)))
        return NULL;
    /* The repair is run though other settings fail, as it may be all that there is to offer. */
    const loom_audit *audit = position && self->audits->len ? self->audits->pdata[0] : NULL;
    if (audit && (isnan(*position) ? !audit->can_run : loom_audit_verdict(audit) == LOOM_FAIL))
        return g_steal_pointer(&self);
    for (guint i = 0; i < self->audits->len; i++)
        if (!loom_audit_add_runs(self->audits->pdata[i], tuner->store, self->battery, error))
            return NULL;
    return add_runs(tuner, self, first_seed, error) ? g_steal_pointer(&self) : NULL;
}

void loom_trial_free(loom_trial *self) {
    g_ptr_array_unref(self->assignments);
    g_ptr_array_unref(self->runs);
    g_ptr_array_unref(self->battery);
    g_ptr_array_unref(self->audits);
    g_array_unref(self->doubts);
    g_array_unref(self->scores);
    json_decref(self->nic);
    g_free(self->position);
    g_free(self->complaint);
    g_free(self);
}

static void list_runs(const loom_trial *self, GPtrArray *ids) {
    g_ptr_array_extend(ids, self->battery, NULL, NULL);
    g_ptr_array_extend(ids, self->runs, NULL, NULL);
}

bool loom_trials_run(const loom_tuner *tuner, const GPtrArray *trials, GError **error) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (guint i = 0; i < trials->len; i++)
        list_runs(trials->pdata[i], ids);
    g_autoptr(GPtrArray) wanted = loom_store_review(tuner->store, ids, tuner->launcher.time_limit);
    const loom_watcher *watcher = &tuner->launcher.watcher;
    return watcher->goes_on(watcher->context, 0, 1, error) &&
           loom_store_run(tuner->store, wanted, &tuner->launcher, error);
}

bool loom_trial_has_run(const loom_tuner *tuner, const loom_trial *self) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    list_runs(self, ids);
    for (guint i = 0; i < ids->len; i++)
        if (!loom_store_note(tuner->store, ids->pdata[i]))
            return false;
    return true;
}

static bool has_finished(const loom_tuner *tuner, const loom_trial *self, guint source,
                         guint seed) {
    const json_t *note = note_of(tuner, self, source, seed);
    const char *usual = loom_note_status(note_of(tuner, start_of(tuner, self), source, 0));
    return strcmp(loom_note_status(note), "completed") == 0 ||
           (loom_note_is_sound(note) && strcmp(usual, "stopped") == 0);
}

GArray *loom_trial_values(const loom_tuner *tuner, const loom_trial *self, guint source,
                          const char *metric) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint seed = 0; self->runs->len && seed < self->seeds; seed++) {
        double value = loom_note_metric(note_of(tuner, self, source, seed), metric);
        if (has_finished(tuner, self, source, seed) && !isnan(value))
            g_array_append_val(values, value);
    }
    return values;
}

/* The first complaint is kept. */
G_GNUC_PRINTF(3, 4) static void blame(loom_trial *self, double amount, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    self->failure += amount;
    self->complaint = self->complaint ? self->complaint : g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

/* A miss counts for 1, and more with its size, which shows the search the way. */
static double miss(double value, double bound) {
    return 1 + log1p(fabs(value - bound) / (fabs(bound) > 1e-12 ? fabs(bound) : 1));
}

static double coverage_of(const json_t *note) {
    return loom_metric_coverage(json_object_get(note, "metrics"), "fct_p99_s");
}

static void judge_run(const loom_tuner *tuner, loom_trial *self, guint source, guint seed) {
    const json_t *note = note_of(tuner, self, source, seed);
    const char *path = ((const loom_source *)tuner->request.sources->pdata[source])->path;
    if (!has_finished(tuner, self, source, seed) ||
        isnan(loom_note_metric(note, tuner->request.objective))) {
        blame(self, UNFINISHED, "%s does not finish (%s)", path, loom_note_status(note));
        return;
    }
    const loom_trial *start = self->is_final ? tuner->before : start_of(tuner, self);
    double usual = coverage_of(note_of(tuner, start, source, seed));
    if (!loom_coverage_compares(coverage_of(note), usual))
        blame(self, miss(coverage_of(note), usual), "%s completes only %s of its messages", path,
              loom_show_measure(coverage_of(note), LOOM_SHARE).text);
    for (guint i = 0; i < tuner->requirements->len; i++) {
        const loom_requirement *own = &g_array_index(tuner->requirements, loom_requirement, i);
        double value = loom_note_metric(note, own->metric);
        if (!(value >= own->least && value <= own->most))
            blame(self,
                  isnan(value) ? UNFINISHED
                               : miss(value, value < own->least ? own->least : own->most),
                  "%s is %s in %s, against %s", own->metric,
                  loom_show_measure(value, loom_metric_named(own->metric)->dimension).text, path,
                  own->text);
    }
}

static void judge_audit(loom_trial *self, const loom_audit *audit) {
    double doubt = 0;
    for (loom_check_id check = 0; check < LOOM_CHECK_COUNT; check++) {
        const loom_audit_finding *finding = &audit->findings[check];
        if (finding->verdict == LOOM_FAIL)
            blame(self, miss(finding->value, audit->config.limits[check].fail),
                  "the audit's %s check fails: %s", loom_audit_checks[check].name,
                  finding->evidence);
        else if (finding->verdict == LOOM_WARN)
            doubt += miss(finding->value, audit->config.limits[check].warn);
    }
    self->doubt += doubt;
    g_array_append_val(self->doubts, doubt);
}

static double mean_objective(const loom_tuner *tuner, const loom_trial *trial, guint source) {
    g_autoptr(GArray) values = loom_trial_values(tuner, trial, source, tuner->request.objective);
    return loom_estimate_of(values).mean;
}

static void score(const loom_tuner *tuner, loom_trial *self) {
    guint sources = tuner->request.sources->len;
    g_array_set_size(self->scores, self->runs->len ? self->seeds : 0);
    for (guint i = 0; i < sources; i++) {
        double usual = mean_objective(tuner, start_of(tuner, self), i);
        double weight = (tuner->request.maximizes ? -1 : 1) / (usual > 0 ? usual : 1) / sources;
        self->score += weight * mean_objective(tuner, self, i);
        for (guint seed = 0; seed < self->scores->len; seed++)
            g_array_index(self->scores, double, seed) +=
                weight * loom_note_metric(note_of(tuner, self, i, seed), tuner->request.objective);
    }
}

bool loom_trial_judge(const loom_tuner *tuner, loom_trial *self, GError **error) {
    for (guint i = 0; i < self->runs->len; i++)
        judge_run(tuner, self, i / self->seeds, i % self->seeds);
    for (guint i = 0; i < self->audits->len; i++) {
        g_autoptr(GError) problem = NULL;
        if (self->runs->len &&
            !loom_audit_check_runs(self->audits->pdata[i], tuner->store, &problem)) {
            if (!self->position)
                return loom_fail(error, problem->code, "%s", problem->message);
            blame(self, UNFINISHED, "%s", problem->message);
        }
        judge_audit(self, self->audits->pdata[i]);
    }
    self->failure += self->runs->len ? 0 : UNSIMULATED;
    score(tuner, self);
    if (!self->is_final) { /* there may be thousands */
        g_ptr_array_set_size(self->battery, 0);
        g_ptr_array_set_size(self->audits, 0);
    }
    return true;
}

bool loom_trial_is_lossless(const loom_tuner *tuner, const loom_trial *self) {
    bool holds = self->runs->len > 0;
    for (guint i = 0; i < self->runs->len; i++)
        holds &= has_finished(tuner, self, i / self->seeds, i % self->seeds);
    for (guint i = 0; i < self->audits->len; i++) {
        const loom_audit_finding *findings = ((loom_audit *)self->audits->pdata[i])->findings;
        holds &= findings[LOOM_CHECK_HEADROOM].verdict == LOOM_PASS &&
                 findings[LOOM_CHECK_DROPS].verdict == LOOM_PASS;
    }
    return holds;
}

/* Whether the 95% interval of the differences, seed by seed, lies below 0. One seed has none. */
static bool is_surely_less(const GArray *values, const GArray *others) {
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < MIN(values->len, others->len); i++) {
        double change = g_array_index(values, double, i) - g_array_index(others, double, i);
        g_array_append_val(changes, change);
    }
    loom_estimate change = loom_estimate_of(changes);
    return change.mean + change.margin < 0;
}

bool loom_trial_beats(const loom_trial *self, const loom_trial *other) {
    if (self->failure > 0 || other->failure > 0)
        return self->failure == 0;
    return is_surely_less(self->doubts, other->doubts) ||
           (!is_surely_less(other->doubts, self->doubts) &&
            is_surely_less(self->scores, other->scores));
}

bool loom_trial_score_differs(const loom_trial *self, const loom_trial *other) {
    return is_surely_less(self->scores, other->scores) ||
           is_surely_less(other->scores, self->scores);
}

int loom_trial_compare(const void *a, const void *b) {
    const loom_trial *first = *(const loom_trial *const *)a,
                     *second = *(const loom_trial *const *)b;
    double differences[] = {first->failure - second->failure, first->doubt - second->doubt,
                            first->score - second->score};
    for (size_t i = 0; i < G_N_ELEMENTS(differences); i++)
        if (differences[i] < 0 || differences[i] > 0)
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

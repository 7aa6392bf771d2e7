/* This file records what a search has tried and found, for scripts and for the report. */
#include "analysis/export/csv_export.h"
#include "analysis/results/draft.h"
#include "scenario/syntax.h"
#include "studies/fingerprint.h"
#include "studies/folder.h"
#include "studies/tune/tune.h"

#include <glib/gstdio.h>
#include <math.h>
#include <string.h>

/* Null if the trial leaves the key alone. */
static json_t *value_in(const loom_trial *trial, const char *key) {
    for (guint i = 0; i < trial->assignments->len; i++) {
        const char *assignment = trial->assignments->pdata[i];
        if (g_str_has_prefix(assignment, key) && assignment[strlen(key)] == '=')
            return loom_json_text(assignment + strlen(key) + 1);
    }
    return json_null();
}

static char *name_problem(const loom_tuner *tuner, GError **error) {
    const loom_tune_request *request = &tuner->request;
    g_autoptr(GString) all = g_string_new(NULL);
    g_string_printf(all, "%s %d %d %d", request->objective ? request->objective : "",
                    request->maximizes, request->audits, (int)request->seeds);
    for (const char *const *text = request->search; text && *text; text++)
        g_string_append_printf(all, "\nsearch %s", *text);
    for (const char *const *text = request->require; text && *text; text++)
        g_string_append_printf(all, "\nrequire %s", *text);
    for (guint i = 0; i < request->sources->len; i++) {
        g_autoptr(loom_scenario) scenario =
            loom_source_load(request->sources->pdata[i], NULL, error);
        if (!scenario)
            return NULL;
        g_autofree char *own = loom_fingerprint(scenario->root, tuner->store->inputs);
        g_string_append(all, own);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

bool loom_tune_take_up(loom_tuner *tuner, GError **error) {
    g_autoptr(json_t) earlier = loom_study_read(tuner->store->folder, "tune", NULL);
    tuner->problem = name_problem(tuner, error);
    if (!tuner->problem || !earlier)
        return tuner->problem != NULL;
    if (strcmp(loom_json_text_at(earlier, "problem"), tuner->problem) == 0) {
        int64_t tried = (int64_t)loom_tune_trial_count(earlier);
        tuner->request.most_trials = MAX(tuner->request.most_trials, tried);
        return true;
    }
    g_autoptr(GDir) listing = g_dir_open(tuner->store->folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = loom_store_path(tuner->store, name);
        if (g_regex_match_simple(LOOM_TUNE_FILES, name, G_REGEX_RAW, 0))
            g_unlink(path);
    }
    return true;
}

static json_t *name_of(const loom_tuner *tuner, guint source) {
    g_autofree char *name =
        g_path_get_basename(((loom_source *)tuner->request.sources->pdata[source])->path);
    return loom_json_text(name);
}

static json_t *value_at_start(const loom_tuner *tuner, const char *key) {
    g_autoptr(GRegex) tier =
        g_regex_new("^switch\\.(leaf|spine|core|border)\\.", G_REGEX_RAW, 0, NULL);
    g_autofree char *general = g_regex_replace_literal(tier, key, -1, 0, "switch.", 0, NULL);
    const loom_setting *own = loom_setting_find(tuner->resolved->root, key);
    own = own ? own : loom_setting_find(tuner->resolved->root, general);
    g_autoptr(loom_setting) list = own && own->form == LOOM_LIST ? loom_setting_copy(own) : NULL;
    g_autofree char *rows = list ? loom_write_value(list) : NULL;
    return loom_json_text(own && !list ? own->text : rows);
}

static json_t *describe_keys(const loom_tuner *tuner) {
    json_t *keys = json_array();
    for (guint i = 0; i < tuner->axes->len; i++) {
        const GPtrArray *axis = tuner->axes->pdata[i];
        for (guint j = 0; j < axis->len; j++) {
            const loom_variable *own = loom_axis_at(axis, j);
            g_autofree char *values =
                own->is_range ? g_strconcat(own->texts->pdata[0], "..", own->texts->pdata[1], NULL)
                              : loom_join_names(own->texts);
            json_array_append_new(keys, json_pack("{ss ss so so}", "name", own->key, "searched",
                                                  values, "before", value_at_start(tuner, own->key),
                                                  "after", value_in(tuner->best, own->key)));
        }
    }
    return keys;
}

static json_t *describe_trial(const loom_tuner *tuner, const loom_trial *trial) {
    bool is_tied = trial != tuner->best && trial->position && trial->failure == 0 &&
                   !loom_trial_beats(tuner->best, trial);
    json_t *values = json_array();
    for (guint i = 0; trial->position && i < tuner->axes->len; i++) {
        const GPtrArray *axis = tuner->axes->pdata[i];
        for (guint j = 0; j < axis->len; j++)
            json_array_append_new(values, value_in(trial, loom_axis_at(axis, j)->key));
    }
    return json_pack("{so sb so sb sb sb so}", "values", values, "repair", trial == tuner->repair,
                     "score", loom_json_number(fabs(trial->score)), "feasible", trial->failure == 0,
                     "warned", trial->doubt > 0, "tied", is_tied, "complaint",
                     loom_json_text(trial->complaint));
}

static json_t *describe_estimate(const GArray *values) {
    loom_estimate estimate = loom_estimate_of(values);
    return json_pack("{so so}", "mean", loom_json_number(estimate.mean), "ci95",
                     loom_json_number(estimate.margin));
}

/* The same seeds serve both, so their differences are taken seed by seed. */
static json_t *compare(const loom_tuner *tuner, guint source, const char *metric) {
    g_autoptr(GArray) before = loom_trial_values(tuner, tuner->before, source, metric);
    g_autoptr(GArray) after = loom_trial_values(tuner, tuner->after, source, metric);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0;
         before->len == tuner->before->seeds && after->len == before->len && i < after->len; i++) {
        double change = g_array_index(after, double, i) - g_array_index(before, double, i);
        g_array_append_val(changes, change);
    }
    return json_pack("{so ss so so so}", "scenario", name_of(tuner, source), "metric", metric,
                     "before", describe_estimate(before), "after", describe_estimate(after),
                     "change", describe_estimate(changes));
}

static guint worst_audit(const loom_trial *trial) {
    guint worst = 0;
    for (guint i = 1; i < trial->audits->len; i++)
        if (loom_audit_verdict(trial->audits->pdata[i]) >
            loom_audit_verdict(trial->audits->pdata[worst]))
            worst = i;
    return worst;
}

static json_t *ids_of(const loom_trial *trial, guint source) {
    json_t *ids = json_array();
    for (guint seed = 0; seed < trial->seeds; seed++)
        json_array_append_new(ids, json_string(trial->runs->pdata[source * trial->seeds + seed]));
    return ids;
}

static json_t *describe_confirmation(const loom_tuner *tuner) {
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    g_ptr_array_add(metrics, (char *)tuner->request.objective);
    for (guint i = 0; i < tuner->requirements->len; i++) {
        char *metric = g_array_index(tuner->requirements, loom_requirement, i).metric;
        if (!g_ptr_array_find_with_equal_func(metrics, metric, g_str_equal, NULL))
            g_ptr_array_add(metrics, metric);
    }
    json_t *rows = json_array(), *runs = json_array(), *audit = NULL;
    for (guint source = 0; source < tuner->request.sources->len; source++) {
        for (guint i = 0; i < metrics->len; i++)
            json_array_append_new(rows, compare(tuner, source, metrics->pdata[i]));
        guint first = source * tuner->after->seeds;
        json_array_append_new(runs,
                              json_pack("{so ss ss so so}", "scenario", name_of(tuner, source),
                                        "before", tuner->before->runs->pdata[first], "after",
                                        tuner->after->runs->pdata[first], "before_seeds",
                                        ids_of(tuner->before, source), "after_seeds",
                                        ids_of(tuner->after, source)));
    }
    if (tuner->request.audits) {
        guint worst = worst_audit(tuner->after);
        audit = loom_audit_json(tuner->after->audits->pdata[worst]);
        json_object_set_new(
            audit, "baseline",
            loom_audit_json(tuner->before->audits->pdata[worst % tuner->before->audits->len]));
    }
    return json_pack("{sO sI sI so sb so so so so so?}", "nic", tuner->after->nic, "first_seed",
                     (json_int_t)tuner->first_fresh_seed, "seeds", (json_int_t)tuner->after->seeds,
                     "score", loom_json_number(tuner->after->score / tuner->before->score),
                     "significant", loom_trial_score_differs(tuner->after, tuner->before),
                     "complaint_before", loom_json_text(tuner->before->complaint),
                     "complaint_after", loom_json_text(tuner->after->complaint), "comparison", rows,
                     "runs", runs, "audit", audit);
}

json_t *loom_tune_json(const loom_tuner *tuner) {
    static const char *const statuses[] = {"searching", "confirmed", "unimproved", "unconfirmed",
                                           "infeasible"};
    json_t *trials = json_array(), *requirements = json_array(), *tune = loom_study_new("tune");
    guint best = 0;
    g_ptr_array_find(tuner->trials, tuner->best, &best);
    for (guint i = 0; i < tuner->trials->len; i++)
        json_array_append_new(trials, describe_trial(tuner, tuner->trials->pdata[i]));
    for (guint i = 0; i < tuner->requirements->len; i++)
        json_array_append_new(
            requirements,
            loom_json_text(g_array_index(tuner->requirements, loom_requirement, i).text));
    json_object_update_new(tune, json_pack("{ss ss so sb so sb so si so? so}", "problem",
                                           tuner->problem, "status", statuses[tuner->status],
                                           "objective", loom_json_text(tuner->request.objective),
                                           "maximized", tuner->request.maximizes, "requirements",
                                           requirements, "audited", tuner->request.audits, "keys",
                                           describe_keys(tuner), "best", (int)best, "confirmation",
                                           tuner->after ? describe_confirmation(tuner) : NULL,
                                           "trials", trials));
    json_object_set_new(tune, "repair_offered", json_boolean(tuner->is_repair_offered));
    json_object_set_new(tune, "hybrid_search", json_boolean(tuner->request.confirms_exactly));
    json_object_set(tune, "nic", tuner->facts->nic);
    json_object_set(tune, "caveats", tuner->caveats);
    return tune;
}

static void write_trials(FILE *out, const json_t *tune) {
    const json_t *keys = json_object_get(tune, "keys"), *trial;
    size_t index;
    fputs("trial", out);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        fputc(',', out);
        loom_csv_write_text(out, loom_json_text_at(json_array_get(keys, i), "name"));
    }
    fputs(",score,feasible,complaint\n", out);
    json_array_foreach (json_object_get(tune, "trials"), index, trial) {
        fprintf(out, "%zu,", index);
        for (size_t i = 0; i < json_array_size(keys); i++) {
            const char *value =
                json_string_value(json_array_get(json_object_get(trial, "values"), i));
            loom_csv_write_text(out, value ? value : "");
            fputc(',', out);
        }
        loom_csv_write_number(out, loom_json_number_at(trial, "score"));
        fputs(json_is_true(json_object_get(trial, "feasible")) ? ",true," : ",false,", out);
        loom_csv_write_text(out, loom_json_text_at(trial, "complaint"));
        fputc('\n', out);
    }
}

bool loom_tune_save(const loom_tuner *tuner, GError **error) {
    g_autoptr(json_t) tune = loom_tune_json(tuner);
    g_autofree char *path = loom_store_path(tuner->store, "tune.json");
    g_autofree char *table = loom_store_path(tuner->store, "trials.csv");
    g_autoptr(loom_text_draft) draft = loom_text_draft_begin(table, error);
    if (draft)
        write_trials(draft->out, tune);
    return draft && loom_text_draft_publish(draft, error) && loom_json_write(tune, path, error);
}

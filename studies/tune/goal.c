/* This file reads the objective, and requirements such as "pfc_pauses=0" or "fct_p99_s<=2ms". */
#include "studies/tune/tune.h"

#include <math.h>
#include <string.h>

/* A bare number is in the metric's own unit. */
static double read_bound(const char *text, loom_dimension dimension) {
    bool has_times_sign = dimension == LOOM_FACTOR && g_str_has_suffix(text, "x");
    g_autofree char *number = g_strndup(text, strlen(text) - has_times_sign);
    double plain = loom_measure_of(number, LOOM_UNIT_RATIO);
    if (!isnan(plain))
        return plain;
    if (dimension == LOOM_GIGABYTES_A_SECOND)
        return loom_measure_of(text, LOOM_UNIT_RATE) / 8e9;
    if (dimension == LOOM_SECONDS || dimension == LOOM_BYTES)
        return loom_measure_of(text, dimension == LOOM_SECONDS ? LOOM_UNIT_TIME : LOOM_UNIT_SIZE);
    return NAN;
}

static bool read_requirement(const char *text, GArray *requirements, GError **error) {
    g_auto(GStrv) parts = g_regex_split_simple("\\s*(<=|>=|==|<|>|=)\\s*", text, G_REGEX_RAW, 0);
    if (g_strv_length(parts) != 3)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "--require %s: expected METRIC<=VALUE, with one of < <= = >= >", text);
    const loom_metric *metric = loom_metric_asked_for(g_strstrip(parts[0]), "--require", error);
    if (!metric)
        return false;
    double bound = read_bound(parts[2], metric->dimension);
    if (!isfinite(bound))
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "--require %s: expected a value of %s, such as %s", text, metric->name,
                         loom_show_measure(2, metric->dimension).text);
    char relation = parts[1][0];
    if (relation != '=' && !parts[1][1])
        bound = nextafter(bound, relation == '<' ? -INFINITY : INFINITY);
    loom_requirement own = {g_strdup(text), g_strdup(parts[0]), relation == '<' ? -INFINITY : bound,
                            relation == '>' ? INFINITY : bound};
    g_array_append_val(requirements, own);
    return true;
}

bool loom_tune_read_goal(loom_tuner *self, GError **error) {
    const loom_tune_request *request = &self->request;
    for (const char *const *text = request->require; text && *text; text++)
        if (!read_requirement(*text, self->requirements, error))
            return false;
    return !request->objective ||
           loom_metric_asked_for(request->objective,
                                 request->maximizes ? "--maximize" : "--minimize", error);
}

static bool check_measured(const loom_tuner *self, const json_t *note, const char *metric,
                           const loom_source *source, GError **error) {
    if (self->request.confirms_exactly && loom_note_is_hybrid(note) &&
        loom_metric_is_of_messages(metric))
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "--hybrid joins the slices of %s into longer messages, so its %s is not "
                         "that of packets: expected another metric",
                         source->path, metric);
    return !loom_note_is_sound(note) || !isnan(loom_note_metric(note, metric)) ||
           loom_fail(error, LOOM_ERROR_INPUT, "%s does not measure %s: expected another metric",
                     source->path, metric);
}

bool loom_tune_check_goal(loom_tuner *self, const loom_trial *start, GError **error) {
    loom_tune_request *request = &self->request;
    for (guint i = 0; i < request->sources->len; i++) {
        const loom_source *source = request->sources->pdata[i];
        const json_t *note = loom_store_note(self->store, start->runs->pdata[i * start->seeds]);
        if (strcmp(loom_note_status(note), "invalid") == 0)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s: %s", source->path,
                             loom_json_text_at(note, "message"));
        if (!request->objective) {
            request->objective =
                loom_usual_metric(loom_json_text_at(note, "workload"), loom_note_status(note),
                                  json_object_get(note, "metrics"));
            request->maximizes = loom_metric_named(request->objective)->more_is_better;
        }
        if (!check_measured(self, note, request->objective, source, error))
            return false;
        for (guint j = 0; j < self->requirements->len; j++)
            if (!check_measured(self, note,
                                g_array_index(self->requirements, loom_requirement, j).metric,
                                source, error))
                return false;
    }
    return true;
}

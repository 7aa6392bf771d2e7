/* This file writes a search's outcome for people. */
#include "studies/tune/tune.h"

#include <math.h>
#include <string.h>

static size_t count_trials(const json_t *tune, const char *flag) {
    size_t count = 0, index;
    const json_t *trial;
    json_array_foreach (json_object_get(tune, "trials"), index, trial)
        count += json_is_true(json_object_get(trial, flag));
    return count;
}

size_t loom_tune_trial_count(const json_t *tune) {
    return MAX(json_array_size(json_object_get(tune, "trials")), 1) - 1 -
           count_trials(tune, "repair");
}

static char *tell_of_winner(const json_t *tune, const json_t *best) {
    const json_t *confirmation = json_object_get(tune, "confirmation");
    const char *objective = loom_json_text_at(tune, "objective");
    double score = loom_json_number_at(confirmation, "score");
    size_t count = loom_tune_trial_count(tune), ties = count_trials(tune, "tied");
    GString *text = g_string_new(NULL);
    if (json_is_true(json_object_get(best, "repair")))
        g_string_printf(text, "More headroom alone, which ranks above %zu trials,", count);
    else if (ties)
        g_string_printf(text, "The first in rank of %zu trials, in a tie with %zu more,", count,
                        ties);
    else
        g_string_printf(text, "The best of %zu trials", count);
    g_string_append_printf(
        text, " holds on %.0f fresh seeds%s%s", loom_json_number_at(confirmation, "seeds"),
        json_is_true(json_object_get(tune, "hybrid_search")) ? ", packet by packet" : "",
        *loom_json_text_at(confirmation, "complaint_before") ? ", where the old settings fail"
                                                             : "");
    if (json_is_false(json_object_get(confirmation, "significant")))
        g_string_append_printf(text, "; its change in %s is within chance", objective);
    else if (isfinite(score))
        g_string_append_printf(text, ": %s is %s of what it was", objective,
                               loom_show_measure(score, LOOM_SHARE).text);
    return g_string_free(text, FALSE);
}

char *loom_tune_headline(const json_t *tune) {
    const json_t *best = json_array_get(json_object_get(tune, "trials"),
                                        (size_t)json_integer_value(json_object_get(tune, "best")));
    const char *status = loom_json_text_at(tune, "status");
    const char *complaint =
        loom_json_text_at(json_object_get(tune, "confirmation"), "complaint_after");
    size_t count = loom_tune_trial_count(tune);
    if (strcmp(status, "searching") == 0)
        return g_strdup_printf("The search is not finished: %zu trials so far", count);
    if (json_is_true(json_object_get(tune, "repair_offered")))
        return g_strdup_printf("None of %zu trials meets the requirements on all seeds. More "
                               "headroom alone drops no packet, so that is handed over; but %s",
                               count,
                               *complaint ? complaint : loom_json_text_at(best, "complaint"));
    if (strcmp(status, "infeasible") == 0)
        return g_strdup_printf("None of %zu trials meets the requirements. In the nearest, %s",
                               count, loom_json_text_at(best, "complaint"));
    if (strcmp(status, "unconfirmed") == 0)
        return g_strdup_printf("The first in rank of %zu trials do not hold on fresh seeds: %s",
                               count, complaint);
    if (strcmp(status, "unimproved") == 0)
        return g_strdup_printf("None of %zu trials is shown to beat the settings as they are",
                               count);
    return tell_of_winner(tune, best);
}

static loom_estimate estimate_at(const json_t *row, const char *key) {
    const json_t *own = json_object_get(row, key);
    return (loom_estimate){loom_json_number_at(own, "mean"), loom_json_number_at(own, "ci95")};
}

static void add_change(loom_grid *grid, loom_estimate change, double before) {
    if (change.mean == 0 || !isfinite(change.mean / before))
        loom_grid_add(grid, "%s", "");
    else
        loom_grid_add(grid, "%+.3g%%%s", 100 * change.mean / before,
                      fabs(change.mean) > change.margin ? "" : ", not significant");
}

loom_grid *loom_tune_comparison(const json_t *tune) {
    static const char *const headings[] = {"Scenario", "Metric", "Before", "After", "Change", NULL};
    const json_t *rows = json_object_get(json_object_get(tune, "confirmation"), "comparison"), *row;
    if (!rows)
        return NULL;
    loom_grid *grid = loom_grid_headed(headings);
    size_t index;
    json_array_foreach (rows, index, row) {
        const loom_metric *metric = loom_metric_named(loom_json_text_at(row, "metric"));
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", loom_json_text_at(row, "scenario"));
        loom_grid_add(grid, "%s", loom_json_text_at(row, "metric"));
        loom_grid_add_estimate(grid, estimate_at(row, "before"),
                               metric ? metric->dimension : LOOM_PLAIN);
        loom_grid_add_estimate(grid, estimate_at(row, "after"),
                               metric ? metric->dimension : LOOM_PLAIN);
        add_change(grid, estimate_at(row, "change"), estimate_at(row, "before").mean);
    }
    return grid;
}

char *loom_tune_text(const json_t *tune) {
    g_autofree char *headline = loom_tune_headline(tune);
    g_autoptr(loom_grid) grid = loom_tune_comparison(tune);
    const json_t *audit = json_object_get(json_object_get(tune, "confirmation"), "audit");
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%s\n", headline);
    loom_print_caveats(out, tune);
    loom_print_nic(out, tune, "NIC before");
    loom_print_nic(out, json_object_get(tune, "confirmation"), "NIC after");
    g_string_append(out, grid ? "\n" : "");
    if (grid)
        loom_grid_print(grid, out);
    if (json_is_object(audit)) {
        g_autofree char *before = loom_audit_headline(json_object_get(audit, "baseline"));
        g_autofree char *after = loom_audit_headline(audit);
        g_string_append_printf(out, "\n  Audit before  %s\n  Audit after   %s\n", before, after);
    }
    return g_string_free(out, FALSE);
}

/* This file scores simulated values against measured ones, and writes the tables and figures. */
#include "analysis/export/csv_export.h"
#include "analysis/grid.h"
#include "analysis/report/plot/chart.h"
#include "analysis/results/draft.h"
#include "validation/measured/measured.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

static double error_of(const loom_measurement *sample) {
    return sample->simulated / sample->measured - 1;
}

static GArray *errors_of(const GArray *samples, const char *set, loom_score_kind kind,
                         bool only_unfitted) {
    GArray *errors = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        double error =
            fabs(own->simulated - own->measured) / (kind == LOOM_WORST_POINTS ? 1 : own->measured);
        if (loom_sample_is_scored_in(own, set) && !(only_unfitted && own->is_fitted))
            g_array_append_val(errors, error);
    }
    return errors;
}

static double score(GArray *errors, loom_score_kind kind) {
    double *values = (double *)errors->data;
    if (errors->len == 0)
        return NAN;
    if (kind == LOOM_MEDIAN_ERROR)
        return gsl_stats_median(values, 1, errors->len);
    return (kind == LOOM_MEAN_ERROR ? gsl_stats_mean : gsl_stats_max)(values, 1, errors->len);
}

static void add_share(loom_grid *grid, double share, loom_score_kind kind) {
    if (isnan(share))
        loom_grid_add(grid, "-");
    else
        loom_grid_add(grid, "%.1f%s", 100 * share, kind == LOOM_WORST_POINTS ? " points" : "%");
}

/* With their signs: below zero, the simulated value is the smaller. */
static void add_range(loom_grid *grid, const GArray *samples, const char *set) {
    double least = INFINITY, most = -INFINITY;
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        if (loom_sample_is_scored_in(own, set)) {
            least = fmin(least, error_of(own));
            most = fmax(most, error_of(own));
        }
    }
    loom_grid_add(grid, "%+.0f to %+.0f%%", 100 * least, 100 * most);
}

static void add_set(loom_grid *grid, const GArray *samples, const char *set,
                    const loom_target *target, loom_check_count *tally) {
    static const char *const kinds[] = {"mean", "median", "worst", "worst"};
    g_autoptr(GArray) all = errors_of(samples, set, target->kind, false);
    g_autoptr(GArray) unfitted = errors_of(samples, set, target->kind, true);
    bool holds = score(all, target->kind) <= target->limit;
    loom_grid_begin_row(grid, NULL);
    loom_grid_add(grid, "%s", set);
    loom_grid_add(grid, "%u", all->len);
    loom_grid_add(grid, "%u", all->len - unfitted->len);
    loom_grid_add(grid, "%s", kinds[target->kind]);
    add_share(grid, score(all, target->kind), target->kind);
    add_share(grid, score(unfitted, target->kind), target->kind);
    add_share(grid, score(all, LOOM_WORST_ERROR), target->kind);
    add_range(grid, samples, set);
    add_share(grid, target->limit > 0 ? target->limit : NAN, target->kind);
    loom_grid_add(grid, "%s", target->limit == 0 ? "-" : holds ? "ok" : "MISS");
    tally->checks += target->limit > 0;
    tally->misses += target->limit > 0 && !holds;
}

static void add_targets(loom_grid *grid, const GArray *samples, const char *set,
                        const loom_target *target, loom_check_count *tally) {
    guint rows = grid->rows->len;
    for (; !g_str_equal(target->pattern, "*"); target++)
        if (g_pattern_match_simple(target->pattern, set))
            add_set(grid, samples, set, target, tally);
    if (grid->rows->len == rows)
        add_set(grid, samples, set, target, tally);
}

static void append_headlines(GString *out, const loom_measured_case *own, const GArray *samples,
                             bool markdown, loom_check_count *tally) {
    g_autoptr(GArray) headlines = g_array_new(FALSE, FALSE, sizeof(loom_headline));
    own->conclude(samples, headlines);
    g_autoptr(loom_grid) grid =
        loom_grid_headed((const char *const[]){"Over all sets", "Value", "Limit", "Result", NULL});
    for (guint i = 0; i < headlines->len; i++) {
        const loom_headline *line = &g_array_index(headlines, loom_headline, i);
        bool is_checked = !isnan(line->most),
             misses = line->value < line->least || line->value > line->most;
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", line->what);
        add_share(grid, line->value, LOOM_MEAN_ERROR);
        if (isnan(line->least))
            add_share(grid, line->most, LOOM_MEAN_ERROR);
        else
            loom_grid_add(grid, "%.0f to %.0f%%", 100 * line->least, 100 * line->most);
        loom_grid_add(grid, "%s", !is_checked ? "-" : misses ? "MISS" : "ok");
        tally->checks += is_checked;
        tally->misses += misses;
    }
    (markdown ? loom_grid_print_markdown : loom_grid_print)(grid, g_string_append_c(out, '\n'));
}

static void append_left_out(GString *out, const GArray *samples, bool markdown) {
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    g_autofree guint *counts = g_new0(guint, samples->len);
    for (guint i = 0; i < samples->len; i++) {
        const char *reason = loom_sample_at(samples, i)->left_out;
        guint place;
        if (!reason)
            continue;
        if (!g_ptr_array_find_with_equal_func(reasons, reason, g_str_equal, &place)) {
            place = reasons->len;
            g_ptr_array_add(reasons, (char *)reason);
        }
        counts[place]++;
    }
    if (reasons->len == 0)
        return;
    g_autoptr(loom_grid) grid = loom_grid_headed((const char *const[]){"Left out", "Rows", NULL});
    for (guint i = 0; i < reasons->len; i++) {
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", (const char *)reasons->pdata[i]);
        loom_grid_add(grid, "%u", counts[i]);
    }
    (markdown ? loom_grid_print_markdown : loom_grid_print)(grid, g_string_append_c(out, '\n'));
}

char *loom_measured_table(const loom_measured_case *own, const GArray *samples, bool markdown,
                          loom_check_count *tally) {
    static const char *const headings[] = {"Set",      "Rows",          "Fitted",    "Error",
                                           "All rows", "Unfitted rows", "Worst row", "Range",
                                           "Limit",    "Result",        NULL};
    g_autoptr(loom_grid) grid = loom_grid_headed(headings);
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    for (guint i = 0; i < sets->len; i++)
        add_targets(grid, samples, sets->pdata[i], own->targets, tally);
    GString *out = g_string_new(NULL);
    g_string_printf(out, markdown ? "### %s: %s\n\nSource: %s.\n\n" : "%s: %s\n  Source: %s.\n\n",
                    own->name, own->title, own->source);
    (markdown ? loom_grid_print_markdown : loom_grid_print)(grid, out);
    if (own->conclude)
        append_headlines(out, own, samples, markdown, tally);
    append_left_out(out, samples, markdown);
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

static bool save_rows(const GArray *samples, const char *path, GError **error) {
    g_autoptr(loom_text_draft) draft = loom_text_draft_begin(path, error);
    if (!draft)
        return false;
    fputs("set,row,fitted,measured,simulated,error,left_out\n", draft->out);
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        loom_csv_write_text(draft->out, own->set);
        fputc(',', draft->out);
        loom_csv_write_text(draft->out, own->label);
        if (own->left_out)
            fprintf(draft->out, ",,,,,\"%s\"\n", own->left_out);
        else
            fprintf(draft->out, ",%d,%.6g,%.6g,%.4f,\n", own->is_fitted, own->measured,
                    own->simulated, error_of(own));
    }
    return loom_text_draft_publish(draft, error);
}

void loom_measured_write_rows(const GArray *samples, FILE *out) {
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *own = loom_sample_at(samples, i);
        const char *texts[] = {own->set, own->label, own->organisation, own->software, own->gpu};
        if (own->left_out)
            continue;
        for (size_t j = 0; j < G_N_ELEMENTS(texts); j++) {
            loom_csv_write_text(out, texts[j] ? texts[j] : "");
            fputc(',', out);
        }
        fprintf(out, "%d,%.6g,", own->is_fitted, own->measured);
        loom_csv_write_text(out, own->scenario);
        fputc('\n', out);
    }
}

static loom_chart *chart_of(const loom_measured_case *own, const GArray *samples) {
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    g_autofree char *measured = g_strconcat(own->quantity, ", measured", NULL);
    loom_chart *chart = loom_chart_new(
        LOOM_CHART_POINTS, own->title, loom_scale_of(measured, LOOM_PLAIN, LOOM_LOG_IF_WIDE),
        loom_scale_of("Simulated over measured", LOOM_FACTOR, LOOM_LOG));
    for (guint set = 0; set < sets->len; set++) {
        loom_line *line = loom_chart_add_line(chart, sets->pdata[set]);
        for (guint i = 0; i < samples->len; i++) {
            const loom_measurement *sample = loom_sample_at(samples, i);
            if (loom_sample_is_scored_in(sample, sets->pdata[set]))
                loom_line_add(line, (loom_mark){.x = sample->measured,
                                                .y = sample->simulated / sample->measured});
        }
    }
    return chart;
}

bool loom_measured_save(const loom_measured_case *own, const GArray *samples, const char *folder,
                        const char *format, GError **error) {
    g_autofree char *rows = g_strdup_printf("%s/%s.csv", folder, own->name),
                    *figure = g_strdup_printf("%s/%s.%s", folder, own->name, format);
    g_autoptr(loom_chart) chart = chart_of(own, samples);
    return save_rows(samples, rows, error) && loom_chart_save(chart, figure, error);
}

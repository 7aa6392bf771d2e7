/* Writes a calibration for people, for programs, and as a preset. */
#include "analysis/grid.h"
#include "scenario/syntax.h"
#include "studies/calibrate/calibrate.h"

enum { MOST_ROWS = 12 };

static void append_observations(GString *out, const loom_fit *fit) {
    g_autoptr(loom_grid) grid =
        loom_grid_headed((const char *const[]){"Measured", "Time", "Before", "After", NULL});
    guint count = fit->observations->len, shown = MIN(count, MOST_ROWS);
    for (guint i = 0; i < shown; i++) {
        const loom_observation *own =
            loom_observation_at(fit, shown > 1 ? i * (count - 1) / (shown - 1) : 0);
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", own->label);
        loom_grid_add(grid, "%s", loom_show_time(own->measured * LOOM_SECOND).text);
        loom_grid_add(grid, "%+.1f%%", 100 * (own->before / own->measured - 1));
        loom_grid_add(grid, "%+.1f%%", 100 * (own->after / own->measured - 1));
    }
    if (count > 1) {
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "The mean error of all %u", count);
        loom_grid_add(grid, "%s", "");
        loom_grid_add(grid, "%.1f%%", 100 * loom_fit_error(fit, false));
        loom_grid_add(grid, "%.1f%%", 100 * loom_fit_error(fit, true));
    }
    loom_grid_print(grid, out);
}

static void append_constants(GString *out, const loom_fit *fit) {
    g_autoptr(loom_grid) grid =
        loom_grid_headed((const char *const[]){"Constant", "Before", "After", NULL});
    for (guint i = 0; i < fit->constants->len; i++) {
        const loom_constant *own = loom_constant_at(fit, i);
        g_autofree char *before = loom_constant_text(own, own->start),
                        *after = loom_constant_text(own, own->value);
        loom_grid_begin_row(grid, NULL);
        loom_grid_add(grid, "%s", own->key);
        loom_grid_add(grid, "%s", before);
        loom_grid_add(grid, "%s%s", own->left_why ? "left, as " : "",
                      own->left_why ? own->left_why : after);
    }
    loom_grid_print(grid, out);
}

char *loom_calibration_text(const loom_calibration *self) {
    GString *out = g_string_new(NULL);
    const loom_fit *fits[] = {&self->network, &self->compute};
    for (size_t i = 0; i < G_N_ELEMENTS(fits); i++) {
        if (fits[i]->observations->len == 0)
            continue;
        g_string_append(out, i == 0 ? "Collectives\n" : "Steps\n");
        append_observations(out, fits[i]);
        append_constants(g_string_append_c(out, '\n'), fits[i]);
        if (i == 0 && loom_setting_find(self->preset, "server.ll128"))
            g_string_append(out, "  The times fit better if NCCL did not use LL128.\n");
        g_string_append_c(out, '\n');
    }
    g_string_append(
        out, "The errors after are of what was fitted, so other runs will be further off.\n");
    if (self->has_expert_steps)
        g_string_append(out, "One model's experts say little of another's: keep a preset for each "
                             "such model.\n");
    return g_string_free(out, FALSE);
}

static json_t *describe(const loom_fit *fit) {
    if (fit->observations->len == 0)
        return json_null();
    json_t *observations = json_array(), *constants = json_array();
    for (guint i = 0; i < fit->observations->len; i++) {
        const loom_observation *own = loom_observation_at(fit, i);
        json_array_append_new(observations,
                              json_pack("{so sf sf sf}", "label", loom_json_text(own->label),
                                        "measured_s", own->measured, "before_s", own->before,
                                        "after_s", own->after));
    }
    for (guint i = 0; i < fit->constants->len; i++) {
        const loom_constant *own = loom_constant_at(fit, i);
        json_array_append_new(constants,
                              json_pack("{ss ss sf sf so}", "key", own->key, "unit", own->unit,
                                        "before", own->start, "after", own->value, "left_because",
                                        loom_json_text(own->left_why)));
    }
    return json_pack("{sf sf so so}", "error_before", loom_fit_error(fit, false), "error_after",
                     loom_fit_error(fit, true), "observations", observations, "constants",
                     constants);
}

json_t *loom_calibration_json(const loom_calibration *self) {
    g_autofree char *preset = loom_calibration_preset(self);
    return json_pack("{so so ss}", "collectives", describe(&self->network), "steps",
                     describe(&self->compute), "preset", preset);
}

static void append_errors(GString *out, const loom_fit *fit, const char *what) {
    guint count = fit->observations->len;
    if (count > 0)
        g_string_append_printf(out, "# The mean error of %u %s%s went from %.1f%% to %.1f%%.\n",
                               count, what, count == 1 ? "" : "s", 100 * loom_fit_error(fit, false),
                               100 * loom_fit_error(fit, true));
}

char *loom_calibration_preset(const loom_calibration *self) {
    GString *out =
        g_string_new("# Made by loomsim calibrate. Name it after the cluster's other presets.\n");
    append_errors(out, &self->network, "collective");
    append_errors(out, &self->compute, "step");
    g_autofree char *settings = loom_write_all_settings(self->preset);
    return g_string_free(g_string_append(out, settings), FALSE);
}

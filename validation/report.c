/* A case's checks as a table: expected beside simulated. */
#include "analysis/grid.h"
#include "validation/case.h"

#include <math.h>

static loom_shown show(double value) {
    loom_shown shown;
    g_ascii_formatd(shown.text, sizeof shown.text, fabs(value) >= 1e4 ? "%.0f" : "%.4g", value);
    return shown;
}

static char *with_unit(const char *text, const char *unit) {
    return g_strconcat(text, *unit && *unit != '%' ? " " : "", unit, NULL);
}

static char *describe_expectation(const loom_check *check, const char *plus_minus) {
    g_autofree char *least = with_unit(show(check->least).text, loom_check_unit(check));
    g_autofree char *most = with_unit(show(check->most).text, loom_check_unit(check));
    g_autofree char *expect = with_unit(show(check->expect).text, loom_check_unit(check));
    if (!isnan(check->expect))
        return g_strdup_printf("%s %s%s%%", expect, plus_minus, show(100 * check->tolerance).text);
    if (isinf(check->most))
        return g_strconcat("at least ", least, NULL);
    if (isinf(check->least))
        return g_strconcat("at most ", most, NULL);
    return check->least == check->most ? g_steal_pointer(&most)
                                       : g_strconcat(show(check->least).text, " to ", most, NULL);
}

static void add_row(loom_grid *grid, const loom_check *check, bool markdown) {
    const char *unit = loom_check_unit(check);
    g_autofree char *published = with_unit(show(check->published).text, unit);
    g_autofree char *expected = describe_expectation(check, markdown ? "± " : "+-");
    g_autofree char *simulated = with_unit(show(check->simulated).text, unit);
    loom_grid_begin_row(grid, NULL);
    loom_grid_add(grid, "%s", check->name);
    loom_grid_add(grid, "%s", isnan(check->published) ? "" : published);
    loom_grid_add(grid, "%s", expected);
    loom_grid_add(grid, "%s", simulated);
    loom_grid_add(grid, "%s", loom_check_holds(check) ? "ok" : "MISS");
}

char *loom_case_table(const loom_case *self, bool markdown) {
    g_autoptr(loom_grid) grid = loom_grid_headed(
        (const char *const[]){"Check", "Published", "Expected", "Simulated", "Result", NULL});
    for (guint i = 0; i < self->checks->len; i++)
        add_row(grid, &g_array_index(self->checks, loom_check, i), markdown);

    GString *out = g_string_new(NULL);
    g_string_printf(
        out, markdown ? "### %s: %s\n\nSource: %s.%s%s\n\n" : "%s: %s\n  Source: %s.%s%s\n\n",
        self->name, self->title, self->source, self->note ? " " : "", self->note ? self->note : "");
    (markdown ? loom_grid_print_markdown : loom_grid_print)(grid, out);
    for (guint i = 0; i < self->checks->len; i++) {
        const loom_check *check = &g_array_index(self->checks, loom_check, i);
        if (check->cause && !loom_check_holds(check))
            g_string_append_printf(out, markdown ? "\n**Miss: %s.** %s\n" : "\n  Miss: %s. %s\n",
                                   check->name, check->cause);
    }
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

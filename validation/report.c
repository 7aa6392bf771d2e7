/* A case's checks as a table: expected beside simulated. */
#include "validation/case.h"

#include <math.h>

enum { COLUMNS = 5 };

static loom_shown show(double value) {
    loom_shown shown;
    g_ascii_formatd(shown.text, sizeof shown.text, fabs(value) >= 1e4 ? "%.0f" : "%.4g", value);
    return shown;
}

static char *with_unit(const char *text, const char *unit) {
    return g_strconcat(text, *unit && *unit != '%' ? " " : "", unit, NULL);
}

static char *describe_expectation(const loom_check *check) {
    g_autofree char *least = with_unit(show(check->least).text, loom_check_unit(check));
    g_autofree char *most = with_unit(show(check->most).text, loom_check_unit(check));
    g_autofree char *expect = with_unit(show(check->expect).text, loom_check_unit(check));
    if (!isnan(check->expect))
        return g_strdup_printf("%s +-%s%%", expect, show(100 * check->tolerance).text);
    if (isinf(check->most))
        return g_strconcat("at least ", least, NULL);
    if (isinf(check->least))
        return g_strconcat("at most ", most, NULL);
    return check->least == check->most ? g_steal_pointer(&most)
                                       : g_strconcat(show(check->least).text, " to ", most, NULL);
}

static void add_row(GPtrArray *cells, const loom_check *check) {
    const char *unit = loom_check_unit(check);
    g_ptr_array_add(cells, g_strdup(check->name));
    g_ptr_array_add(cells, isnan(check->published) ? g_strdup("")
                                                   : with_unit(show(check->published).text, unit));
    g_ptr_array_add(cells, describe_expectation(check));
    g_ptr_array_add(cells, with_unit(show(check->simulated).text, unit));
    g_ptr_array_add(cells, g_strdup(loom_check_holds(check) ? "ok" : "MISS"));
}

static void append_plain(GString *out, const GPtrArray *cells) {
    glong widths[COLUMNS] = {0};
    for (guint i = 0; i < cells->len; i++)
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], g_utf8_strlen(cells->pdata[i], -1));
    for (guint i = 0; i < cells->len; i++) {
        g_string_append_printf(out, "  %s", (char *)cells->pdata[i]);
        if (i % COLUMNS == COLUMNS - 1)
            g_string_append_c(out, '\n');
        else
            g_string_append_printf(
                out, "%*s", (int)(widths[i % COLUMNS] - g_utf8_strlen(cells->pdata[i], -1)), "");
    }
}

static void append_markdown(GString *out, const GPtrArray *cells) {
    for (guint i = 0; i < cells->len; i++) {
        g_autoptr(GString) cell = g_string_new(cells->pdata[i]);
        g_string_replace(cell, "+-", "± ", 0);
        g_string_append_printf(out, "| %s %s", cell->str, i % COLUMNS == COLUMNS - 1 ? "|\n" : "");
        if (i == COLUMNS - 1)
            g_string_append(out, "|---|---|---|---|---|\n");
    }
}

char *loom_case_table(const loom_case *self, bool markdown) {
    static const char *const headings[COLUMNS] = {"Check", "Published", "Expected", "Simulated",
                                                  "Result"};
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < COLUMNS; i++)
        g_ptr_array_add(cells, g_strdup(headings[i]));
    for (guint i = 0; i < self->checks->len; i++)
        add_row(cells, &g_array_index(self->checks, loom_check, i));

    GString *out = g_string_new(NULL);
    g_string_printf(
        out, markdown ? "### %s: %s\n\nSource: %s.%s%s\n\n" : "%s: %s\n  Source: %s.%s%s\n\n",
        self->name, self->title, self->source, self->note ? " " : "", self->note ? self->note : "");
    (markdown ? append_markdown : append_plain)(out, cells);
    for (guint i = 0; i < self->checks->len; i++) {
        const loom_check *check = &g_array_index(self->checks, loom_check, i);
        if (check->cause && !loom_check_holds(check))
            g_string_append_printf(out, markdown ? "\n**Miss: %s.** %s\n" : "\n  Miss: %s. %s\n",
                                   check->name, check->cause);
    }
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

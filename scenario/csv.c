#include "scenario/csv.h"

#include <string.h>

static GPtrArray *split(const char *line, char separator) {
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) cell = g_string_new(NULL);
    for (bool quoted = false;; line++) {
        if (!*line || (*line == separator && !quoted)) {
            g_ptr_array_add(cells, g_strstrip(g_strdup(cell->str)));
            g_string_truncate(cell, 0);
        } else if (*line == '"') {
            quoted = !quoted;
        } else {
            g_string_append_c(cell, *line);
        }
        if (!*line)
            return cells;
    }
}

/* A spreadsheet's #N/A or #DIV/0! is no comment: skipping it would lose a row. */
static bool is_blank_or_comment(const char *line) {
    line += strspn(line, " \t,;\"");
    return !*line ||
           (*line == '#' && !g_regex_match_simple("^#(N/A|[A-Z/0]+[!?]|#*)\"?[,;\t]", line, 0, 0));
}

static bool has_open_quote(const char *line) {
    bool open = false;
    for (; *line; line++)
        open ^= *line == '"';
    return open;
}

static bool check_header(const loom_setting *row, GPtrArray *header, const loom_param *columns,
                         GError **error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const loom_param *column = columns; column->name; column++)
        g_ptr_array_add(known, (char *)column->name);
    for (guint i = 0, first; i < header->len; i++) {
        char *name = header->pdata[i];
        for (char *c = name; *c; c++)
            *c = g_ascii_tolower(*c);
        if (*name && !g_ptr_array_find_with_equal_func(known, name, g_str_equal, NULL))
            return loom_refuse(
                error, row,
                "expected a header of column names; \"%s\" is none. Did you mean \"%s\"?", name,
                loom_nearest(name, known));
        if (*name && g_ptr_array_find_with_equal_func(header, name, g_str_equal, &first) &&
            first < i)
            return loom_refuse(error, row, "the column \"%s\" comes twice", name);
    }
    return true;
}

static bool fill_row(loom_setting *row, const GPtrArray *header, const GPtrArray *cells,
                     char separator, GError **error) {
    for (guint i = 0; i < cells->len; i++) {
        const char *name = i < header->len ? header->pdata[i] : "", *text = cells->pdata[i];
        if (separator == ';' && strchr(text, '.') &&
            g_regex_match_simple("^[0-9]{1,3}(\\.[0-9]{3})+$", text, 0, 0))
            return loom_refuse(error, row, "%s: is the point in %s a decimal one? Write it without",
                               name, text);
        if (*text && !*name)
            return loom_refuse(error, row, "\"%s\" is in a column that has no name", text);
        if (*text)
            loom_setting_put(row, loom_setting_new(LOOM_VALUE, name, text));
    }
    return true;
}

bool loom_parse_csv(char *text, const char *path, const loom_param *columns,
                    loom_csv_handler *handle, void *context, GError **error) {

    g_autoptr(GPtrArray) header = NULL;
    char separator = ',';
    unsigned number = 1;
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1, number++) {
        *end = '\0';
        if (is_blank_or_comment(line))
            continue;
        g_autoptr(loom_setting) row = loom_setting_new(LOOM_GROUP, NULL, NULL);
        row->source = g_intern_string(path);
        row->line = number;
        if (has_open_quote(line))
            return loom_refuse(error, row, "a quote is never closed");
        if (!header) {
            const char *found = strpbrk(line, ",;") ? strpbrk(line, ",;") : "\t";
            separator = *found;
            header = split(line, separator);
            if (!check_header(row, header, columns, error))
                return false;
            continue;
        }
        g_autoptr(GPtrArray) cells = split(line, separator);
        if (!fill_row(row, header, cells, separator, error) || !handle(context, row, error))
            return false;
    }
    return true;
}

/* Finds a sheet's header, matches its columns to parameters, and turns each row into settings. */
#include "scenario/formats/csv.h"

#include "scenario/formats/sheet.h"

#include <string.h>

enum { MOST_TITLE_ROWS = 20, MOST_HEAD_BYTES = 1 << 16, MOST_COLUMNS = 1024, SHORT_WORD = 4 };

typedef struct {
    const loom_param *param; /* NULL if the column is left out */
    char *name;              /* in lower case, without the unit */
    char *unit;              /* from brackets after the name, or NULL */
} heading;

static void clear_heading(heading *own) {
    g_free(own->name);
    g_free(own->unit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(heading, clear_heading)

static const loom_param *column_named(const loom_param *columns, const char *name) {
    while (columns->name && strcmp(columns->name, name) != 0)
        columns++;
    return columns->name ? columns : NULL;
}

/* For a name such as start_us. Returns the length of its first part, or 0. */
static size_t before_unit(const char *cell, const loom_param *columns) {
    const char *mark = strrchr(cell, '_');
    g_autofree char *name = mark ? g_ascii_strdown(cell, mark - cell) : NULL;
    const loom_param *column = name ? column_named(columns, name) : NULL;
    if (!column || !column->min || !g_ascii_isalpha(mark[1]))
        return 0;
    g_autofree char *one = g_strconcat("1", mark + 1, NULL);
    bool is_bytes = column->unit == LOOM_UNIT_SIZE && g_ascii_strcasecmp(mark + 1, "bytes") == 0;
    return is_bytes || loom_parse_quantity(one, column->unit, &(loom_quantity){0}) ? strlen(name)
                                                                                   : 0;
}

/* "From port" is from_port. "Start (us)" and "start_us" are start, in microseconds. */
static heading heading_of(const char *cell, const loom_param *columns) {
    heading own = {.name = g_ascii_strdown(cell, -1)};
    if ((own.param = column_named(columns, own.name)))
        return own;
    size_t length = before_unit(cell, columns);
    length = length ? length : strcspn(cell, "([");
    if (length > 0 && cell[length]) {
        own.unit = g_strndup(cell + length + 1, strcspn(cell + length + 1, ")]"));
        own.name[length] = '\0';
        if (g_ascii_strcasecmp(own.unit, "bytes") == 0 || g_str_equal(own.unit, "B"))
            g_clear_pointer(&own.unit, g_free); /* as a bare size is */
    }
    own.param = column_named(columns, g_strdelimit(g_strchomp(own.name), " -", '_'));
    return own;
}

/* Counts the line's cells that name one of `columns`; or, if that is NULL, those that are not
 * empty. */
static guint count_cells(const char *line, char separator, const loom_param *columns) {
    g_auto(GStrv) cells = g_strsplit_set(line, (char[]){separator, '\0'}, MOST_COLUMNS);
    guint count = 0;
    for (char **cell = cells; *cell; cell++) {
        g_strstrip(g_strdelimit(*cell, "\"", ' '));
        g_auto(heading) own = columns ? heading_of(*cell, columns) : (heading){0};
        count += columns ? own.param != NULL : **cell != '\0';
    }
    return count;
}

/* Moves to the header, and takes its separator. Without one, the sheet stays where it is. */
static bool find_header(loom_sheet *sheet, const loom_param *columns) {
    loom_sheet ahead = *sheet;
    const char *separators = sheet->is_declared ? (char[]){sheet->separator, '\0'} : ",;\t";
    for (int row = 0; row <= MOST_TITLE_ROWS && loom_sheet_has_row(&ahead); row++) {
        g_autofree char *line = loom_sheet_peek(&ahead);
        for (const char *separator = separators; *separator; separator++)
            if (count_cells(line, *separator, columns) >= 2) {
                *sheet = ahead;
                sheet->separator = *separator;
                return true;
            }
        loom_sheet_skip(&ahead);
    }
    return false;
}

bool loom_csv_has_header(const char *text, const loom_param *columns) {
    g_autofree char *head = g_strndup(text, strnlen(text, MOST_HEAD_BYTES));
    g_auto(loom_sheet) sheet = loom_sheet_begin(head, "");
    return find_header(&sheet, columns);
}

/* Checks the rows above the header. One that is about as full as the header is data, which would be
 * lost, so it is refused. */
static bool check_title(loom_sheet title, const loom_sheet *sheet, GPtrArray *warnings,
                        GError **error) {
    g_autofree char *header = loom_sheet_peek(sheet);
    guint width = MAX(count_cells(header, sheet->separator, NULL) - 1, 3);
    for (; loom_sheet_has_row(&title) && title.rest < sheet->rest; loom_sheet_skip(&title)) {
        g_autofree char *line = loom_sheet_peek(&title);
        guint filled = count_cells(line, sheet->separator, NULL);
        if (filled > 1 && warnings)
            g_ptr_array_add(
                warnings,
                loom_setting_message(&title.place,
                                     "this row is above the header, and is taken for a title"));
        if (filled >= width)
            return loom_refuse(error, &title.place,
                               "expected at most a title above the header, which is on line %u",
                               sheet->place.line);
    }
    return true;
}

static bool has_column(const GArray *header, guint end, const loom_param *column) {
    for (guint i = 0; i < end; i++)
        if (g_array_index(header, heading, i).param == column)
            return true;
    return false;
}

/* Returns a column that the header lacks and that `name` may be a misspelling of, or NULL. */
static const char *meant_by(const char *name, const GArray *header, const loom_param *columns) {
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    for (const loom_param *column = columns; column->name; column++) {
        if (has_column(header, header->len, column))
            continue;
        if (g_str_has_prefix(name, column->name) && name[strlen(column->name)] == '_')
            return column->name;
        if (*name == *column->name || strlen(name) > SHORT_WORD) /* a date is no rate */
            g_ptr_array_add(lacking, (char *)column->name);
    }
    return loom_near_miss(name, lacking);
}

static bool check_header(const loom_sheet *sheet, const GArray *header, const loom_param *columns,
                         bool is_found, GPtrArray *warnings, GError **error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (const loom_param *column = columns; column->name; column++)
        g_ptr_array_add(known, (char *)column->name);
    for (guint i = 0; i < header->len; i++) {
        const heading *own = &g_array_index(header, heading, i);
        if (own->param && has_column(header, i, own->param))
            return loom_refuse(error, &sheet->place, "the column \"%s\" comes twice", own->name);
        if (own->param || !*own->name)
            continue;
        const char *meant = meant_by(own->name, header, columns);
        if (meant)
            return loom_refuse(
                error, &sheet->place,
                "expected a header of column names; \"%.60s\" is none. Did you mean \"%s\"?",
                own->name, meant);
        g_ptr_array_add(others, own->name);
    }
    g_autofree char *left_out = loom_join_names(others), *all = loom_join_names(known);
    if (!is_found && others->len)
        return loom_refuse(error, &sheet->place,
                           "expected a header of column names; \"%.60s\" is none. They are: %s",
                           (char *)others->pdata[0], all);
    if (warnings && others->len)
        g_ptr_array_add(warnings,
                        loom_setting_message(&sheet->place,
                                             "these columns are left out: %s. Those that count: %s",
                                             left_out, all));
    return true;
}

static bool read_header(loom_sheet *sheet, GArray *header, const loom_param *columns,
                        GPtrArray *warnings, GError **error) {
    loom_sheet title = *sheet;
    bool is_found = find_header(sheet, columns);
    g_autofree char *line = loom_sheet_peek(sheet);
    if (!is_found && !sheet->is_declared && strpbrk(line, ",;\t"))
        sheet->separator = *strpbrk(line, ",;\t");
    if (!check_title(title, sheet, warnings, error) || !loom_sheet_take(sheet, error))
        return false;
    for (guint i = 0; i < MIN(sheet->cells->len, MOST_COLUMNS); i++) {
        heading own = heading_of(sheet->cells->pdata[i], columns);
        g_array_append_val(header, own);
    }
    return check_header(sheet, header, columns, is_found, warnings, error);
}

static char *value_of(const loom_sheet *sheet, const heading *column, const char *cell,
                      GError **error) {
    size_t digits = strspn(cell, "0123456789");
    if (!column->param->min) /* pandas writes port 1 as 1.0, if any cell of its column is empty */
        return digits && g_str_equal(cell + digits, ".0") ? g_strndup(cell, digits)
                                                          : g_strdup(cell);
    g_autofree char *number = loom_sheet_number(sheet, column->name, cell, error);
    if (!number)
        return NULL;
    if (column->param->unit == LOOM_UNIT_TIME && !number[strspn(number, "0.")])
        return g_strdup("0s"); /* in any unit */
    return g_strconcat(number, number[strspn(number, "0123456789.eE+-")] ? NULL : column->unit,
                       NULL);
}

/* Only the first column may have no name, as pandas leaves its index. */
static bool fill_row(loom_setting *row, const loom_sheet *sheet, const GArray *header,
                     GError **error) {
    for (guint i = 0; i < sheet->cells->len; i++) {
        const heading *column = i < header->len ? &g_array_index(header, heading, i) : NULL;
        const char *cell = sheet->cells->pdata[i];
        if (*cell && (!column || (i > 0 && !*column->name)))
            return loom_refuse(error, row, "\"%s\" is in a column that has no name", cell);
        if (!*cell || !column->param)
            continue;
        g_autofree char *value = value_of(sheet, column, cell, error);
        if (!value)
            return false;
        loom_setting_put(row, loom_setting_new(LOOM_VALUE, column->name, value));
    }
    return true;
}

bool loom_parse_csv(char *text, const char *path, const loom_param *columns, GPtrArray *warnings,
                    loom_csv_handler *handle, void *context, GError **error) {
    g_auto(loom_sheet) sheet = loom_sheet_begin(text, path);
    g_autoptr(GArray) header = g_array_new(FALSE, FALSE, sizeof(heading));
    g_array_set_clear_func(header, (GDestroyNotify)clear_heading);
    if (loom_sheet_has_row(&sheet) && !read_header(&sheet, header, columns, warnings, error))
        return false;
    while (loom_sheet_has_row(&sheet)) {
        g_autoptr(loom_setting) row = loom_setting_new(LOOM_GROUP, NULL, NULL);
        row->source = sheet.place.source;
        row->line = sheet.place.line;
        if (!loom_sheet_take(&sheet, error) || !fill_row(row, &sheet, header, error) ||
            !handle(context, row, error))
            return false;
    }
    if (warnings && sheet.commented_row)
        g_ptr_array_add(
            warnings,
            loom_setting_message(
                &(loom_setting){.source = sheet.place.source, .line = sheet.commented_row},
                "this line looks like a row, but starts with #, so it and its like are skipped. "
                "If # is part of a cell, put another column first; if not, put a space after it"));
    return true;
}

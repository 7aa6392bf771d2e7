#include "scenario/sheet.h"

#include <string.h>

#define DIGITS "0123456789"

loom_sheet loom_sheet_begin(char *text, const char *path) {
    loom_sheet sheet = {.place.source = g_intern_string(path),
                        .cells = g_ptr_array_new(),
                        .separator = ',',
                        .rest = text};
    const char *first = text + (*text == '"');
    if (g_ascii_strncasecmp(first, "sep=", 4) == 0 && first[4] && strchr(",;|\t", first[4])) {
        sheet.separator = first[4];
        sheet.is_declared = true;
        loom_sheet_skip(&sheet);
    }
    return sheet;
}

void loom_sheet_clear(loom_sheet *sheet) {
    g_ptr_array_unref(sheet->cells);
}

/* A spreadsheet's #N/A or #DIV/0! is no comment: skipping it would lose a row. */
static bool is_blank_or_comment(const char *line) {
    line += strspn(line, " \t,;\"");
    if (*line != '#')
        return *line == '\n' || !*line;
    g_autofree char *start = g_strndup(line, MIN(strcspn(line, "\n"), 32));
    return !g_regex_match_simple("^#(N/A|[A-Z/0]+[!?]|#*)\"?[,;\t]", start, G_REGEX_RAW, 0) ||
           g_str_has_prefix(start, "#\t");
}

bool loom_sheet_has_row(loom_sheet *sheet) {
    while (*sheet->rest && is_blank_or_comment(sheet->rest))
        loom_sheet_skip(sheet);
    if (*sheet->rest)
        sheet->place.line = sheet->lines_before + 1;
    return *sheet->rest;
}

char *loom_sheet_peek(const loom_sheet *sheet) {
    return g_strndup(sheet->rest, strcspn(sheet->rest, "\n"));
}

void loom_sheet_skip(loom_sheet *sheet) {
    sheet->rest += strcspn(sheet->rest, "\n");
    sheet->rest += *sheet->rest != '\0';
    sheet->lines_before++;
}

static bool ends_cell(const loom_sheet *sheet, char c) {
    return !c || c == '\n' || c == sheet->separator || (sheet->separator == ' ' && c == '\t');
}

/* Copies a quoted text to `to`, and returns the copy's end; or NULL if the quote is a stray one. */
static char *unquote(loom_sheet *sheet, char *to) {
    unsigned first_line = sheet->lines_before;
    char *from = sheet->rest + 1;
    for (; *from && (*from != '"' || *++from == '"'); from++) {
        sheet->lines_before += *from == '\n';
        *to++ = *from == '\n' ? ' ' : *from;
    }
    sheet->rest = from;
    return *from && (sheet->lines_before == first_line || ends_cell(sheet, *from)) ? to : NULL;
}

bool loom_sheet_take(loom_sheet *sheet, GError **error) {
    bool has_blanks = sheet->separator == ' ';
    g_ptr_array_set_size(sheet->cells, 0);
    for (char last = ','; last && last != '\n';) {
        sheet->rest += strspn(sheet->rest, has_blanks ? " \t" : " ");
        if (has_blanks && strchr("#\n", *sheet->rest)) {
            loom_sheet_skip(sheet);
            return true;
        }
        char *cell = sheet->rest, *end = *cell == '"' ? unquote(sheet, cell) : cell;
        if (!end)
            return loom_refuse(error, &sheet->place, "a quote is never closed");
        while (!ends_cell(sheet, *sheet->rest))
            *end++ = *sheet->rest++;
        last = *sheet->rest;
        sheet->rest += last != '\0';
        *end = '\0';
        g_ptr_array_add(sheet->cells, g_strstrip(cell));
    }
    sheet->lines_before++;
    return true;
}

/* Of the first `length` characters, if they are such as 1,234,567; or else 0. */
static size_t count_thousands(const char *number, size_t length, char mark) {
    size_t at = strspn(number, DIGITS), groups = 0;
    if (at == 0 || at > 3 || *number == '0')
        return 0;
    for (; number[at] == mark && strspn(number + at + 1, DIGITS) == 3; at += 4)
        groups++;
    return at == length ? groups : 0;
}

char *loom_sheet_number(const loom_sheet *sheet, const char *name, const char *cell,
                        GError **error) {
    size_t length = strspn(cell, DIGITS ".,");
    size_t commas = count_thousands(cell, length, ','), points = count_thousands(cell, length, '.');
    /* Semicolons go with decimal commas. Still, nobody means one byte by 1,000. */
    bool is_european = sheet->separator == ';', is_bare = !cell[length];
    if (points == 1 && is_european && is_bare) {
        (void)loom_refuse(error, &sheet->place,
                          "%s: is the point in %s a decimal one? Write it without", name, cell);
        return NULL;
    }
    if (commas == 1 && (!is_european || (is_bare && g_str_has_suffix(cell, ",000")))) {
        (void)loom_refuse(error, &sheet->place,
                          "%s: is the comma in %s a decimal one? Write a point, or no comma", name,
                          cell);
        return NULL;
    }
    GString *number = g_string_new(cell);
    if (commas > 1 || points > 1)
        g_string_replace(number, commas > 1 ? "," : ".", "", 0);
    else if (!strchr(cell, '.') && strchr(cell, ',') == strrchr(cell, ','))
        g_strdelimit(number->str, ",", '.');
    return g_string_free(number, FALSE);
}

/* Reads look-ups from a file, which has a line for each sample and a column for each table. A
 * cell lists rows. Criteo's files have a label and dense features first, and hashes in
 * hexadecimal. */
#include "scenario/formats/file.h"
#include "scenario/formats/sheet.h"
#include "workloads/dlrm/dlrm.h"

#include <string.h>

#define BETWEEN_ROWS " ;|,\"[]"

enum { SPARE_LINES = 1000 };

typedef struct {
    const loom_dlrm *dlrm;
    loom_sheet *sheet;
    guint columns;    /* of the first sample; 0 before it */
    uint64_t lookups; /* read so far */
} reader;

static bool is_width(const loom_dlrm *dlrm, guint cells) {
    guint with_dense = dlrm->tables->len + (guint)dlrm->dense_features;
    return cells == dlrm->tables->len || cells == with_dense || cells == with_dense + 1;
}

static bool fits(const loom_dlrm *dlrm, const char *line, char separator) {
    guint cells = 1;
    bool is_last_empty = false;
    for (bool is_quoted = false; *line; line++) {
        is_quoted ^= *line == '"';
        cells += is_last_empty = *line == separator && !is_quoted;
    }
    return is_width(dlrm, cells) || (is_last_empty && is_width(dlrm, cells - 1));
}

/* Commas may also be decimal ones, or part a cell's rows. */
static char separator_of(const loom_dlrm *dlrm, const char *line) {
    if (strchr(line, '\t'))
        return '\t';
    if (fits(dlrm, line, ',') || !strchr(line, ';'))
        return ',';
    return fits(dlrm, line, ';') || !strchr(line, ',') ? ';' : ',';
}

/* Such as "label", "table_3" or "C26", but no hash of eight digits. */
static bool is_heading(const char *cell) {
    cell += strspn(cell, BETWEEN_ROWS);
    size_t digits = strspn(cell, "0123456789abcdefABCDEF");
    return (g_ascii_isalpha(*cell) || *cell & 0x80) && digits < 8;
}

static bool refuse(const reader *self, GError **error, const char *what) {
    return loom_refuse(error, &self->sheet->place, "%s", what);
}

static bool read_cell(reader *self, const char *cell, uint32_t number, GError **error) {
    loom_embedding *table = loom_dlrm_table(self->dlrm, number);
    bool is_hashed = self->columns > self->dlrm->tables->len;
    while (*(cell += strspn(cell, BETWEEN_ROWS))) {
        char *end;
        size_t length = strcspn(cell, BETWEEN_ROWS);
        uint64_t row = g_ascii_strtoull(cell, &end, is_hashed ? 16 : 10);
        if (*end == '.' && !is_hashed) /* pandas writes 4.0 in a column that has an empty cell */
            end += 1 + strspn(end + 1, "0");
        if (!g_ascii_isxdigit(*cell) || end != cell + length ||
            (!is_hashed && row >= (uint64_t)table->rows)) {
            g_autofree char *rows =
                g_strdup_printf("a row from 0 to %" G_GINT64_FORMAT, table->rows - 1);
            g_autofree char *text =
                g_strdup_printf("table %u has \"%.*s\": expected %s", number, (int)MIN(length, 40),
                                cell, is_hashed ? "a hash in hexadecimal" : rows);
            return refuse(self, error, text);
        }
        if (++self->lookups > LOOM_MOST_LOOKUPS)
            return refuse(self, error, "too many look-ups: expected a smaller global_batch");
        g_array_append_vals(table->indices, &(uint32_t){(uint32_t)(row % (uint64_t)table->rows)},
                            1);
        cell = end;
    }
    guint samples = g_array_append_val(table->starts, table->indices->len)->len - 1;
    table->varies |= table->indices->len != samples * loom_first_lookup(table, 1);
    return true;
}

static bool read_sample(reader *self, GPtrArray *cells, GError **error) {
    bool is_too_wide =
        self->columns ? cells->len == self->columns + 1
                      : !is_width(self->dlrm, cells->len) && is_width(self->dlrm, cells->len - 1);
    if (is_too_wide && !*(const char *)cells->pdata[cells->len - 1]) /* a separator ends the row */
        g_ptr_array_remove_index(cells, cells->len - 1);
    guint tables = self->dlrm->tables->len, with_dense = tables + (guint)self->dlrm->dense_features;
    if (!self->columns && (cells->len == tables || cells->len == with_dense + 1))
        self->columns = cells->len;
    if (!self->columns && cells->len == with_dense) {
        self->columns = cells->len;
        loom_warn(self->dlrm->job->scenario, loom_job_key(self->dlrm->job, "indices"),
                  "its %u columns are taken for %u dense features and %u tables, with no label",
                  cells->len, with_dense - tables, tables);
    }
    if (cells->len != self->columns) {
        g_autofree char *text =
            self->columns ? g_strdup_printf("it has %u columns: expected %u, as above", cells->len,
                                            self->columns)
                          : g_strdup_printf(
                                "it has %u columns: expected one for each of the %u tables, or %u "
                                "with a label and the dense features first",
                                cells->len, tables, with_dense + 1);
        return refuse(self, error, text);
    }
    for (guint i = 0; i < tables; i++)
        if (!read_cell(self, cells->pdata[cells->len - tables + i], i, error))
            return false;
    return true;
}

static bool has_heading(const GPtrArray *cells) {
    return is_heading(cells->pdata[0]) || is_heading(cells->pdata[cells->len - 1]) ||
           g_regex_match_simple("[g-z]{3}", cells->pdata[0], G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static bool is_all_headings(const GPtrArray *cells) {
    bool all = true;
    for (guint i = 0; i < cells->len; i++)
        all &= is_heading(cells->pdata[i]);
    return all;
}

/* Returns the samples read, or -1. */
static int64_t read_samples(const loom_dlrm *dlrm, char *text, GError **error) {
    g_auto(loom_sheet) sheet = loom_sheet_begin(text, dlrm->indices);
    sheet.is_literal = true;
    reader self = {.dlrm = dlrm, .sheet = &sheet};
    GPtrArray *cells = sheet.cells;
    int64_t samples = 0;
    bool has_passed_heading = false;
    while (samples < dlrm->batch && loom_sheet_has_row(&sheet)) {
        if (samples == 0 && !sheet.is_declared) {
            g_autofree char *line = loom_sheet_peek(&sheet);
            if (!has_passed_heading || !fits(dlrm, line, sheet.separator))
                sheet.separator = separator_of(dlrm, line);
        }
        if (!loom_sheet_take(&sheet, error))
            return -1;
        if (samples == 0 && (has_passed_heading ? is_all_headings(cells) : has_heading(cells))) {
            has_passed_heading = cells->len >= MAX(dlrm->tables->len, 2) &&
                                 *(const char *)cells->pdata[1]; /* or it is a title */
            continue;
        }
        if (!read_sample(&self, cells, error))
            return -1;
        samples++;
    }
    return samples;
}

bool loom_dlrm_read_indices(loom_dlrm *dlrm, bool may_shrink, GError **error) {
    g_autofree char *text =
        loom_read_text_head(dlrm->indices, 2 * (uint64_t)dlrm->batch + SPARE_LINES, error);
    for (guint i = 0; i < dlrm->tables->len; i++) {
        loom_dlrm_table(dlrm, i)->starts =
            g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1);
        loom_dlrm_table(dlrm, i)->indices = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    }
    int64_t samples = text ? read_samples(dlrm, text, error) : -1;
    if (samples < 0)
        return false;
    int64_t least = may_shrink ? dlrm->job->plan.ranks : dlrm->batch;
    if (samples < least)
        return loom_refuse(error, loom_job_key(dlrm->job, "indices"),
                           "the file has %s samples: expected %s, %s",
                           loom_show_count(samples).text, loom_show_count(least).text,
                           may_shrink ? "one for each rank" : "the global_batch");
    dlrm->batch = samples;
    for (guint i = 0; i < dlrm->tables->len; i++)
        loom_dlrm_table(dlrm, i)->pooling =
            loom_dlrm_table(dlrm, i)->indices->len / (double)samples;
    return true;
}

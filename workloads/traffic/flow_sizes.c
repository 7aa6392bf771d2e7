/* Has the built-in distributions of flow sizes, reads others from files, and draws from them. */
#include "workloads/traffic/flow_sizes.h"

#include "scenario/formats/file.h"
#include "scenario/formats/sheet.h"
#include "scenario/schema/param.h"

#include <string.h>

/* As tabulated for "HPCC: High Precision Congestion Control" (SIGCOMM 2019), from the measurements
 * in "Data Center TCP" (SIGCOMM 2010) and "Inside the Social Network's (Datacenter) Network"
 * (SIGCOMM 2015). */
static const loom_cdf_point web_search[] = {{0, 0},    {1e4, 15}, {2e4, 20}, {3e4, 30},
                                            {5e4, 40}, {8e4, 53}, {2e5, 60}, {1e6, 70},
                                            {2e6, 80}, {5e6, 90}, {1e7, 97}, {3e7, 100}};
static const loom_cdf_point hadoop[] = {
    {0, 0},    {100, 1},    {200, 2},   {300, 5},    {350, 15},  {400, 20}, {500, 30},
    {600, 40}, {700, 50},   {1000, 60}, {2000, 67},  {7000, 70}, {3e4, 72}, {5e4, 82},
    {8e4, 87}, {1.2e5, 90}, {3e5, 95},  {1e6, 97.5}, {2e6, 99},  {1e7, 100}};

const char *const loom_cdf_names[] = {"web_search", "hadoop", NULL};

GArray *loom_cdf_built_in(int index) {
    GArray *cdf = g_array_new(FALSE, FALSE, sizeof(loom_cdf_point));
    return index == 0 ? g_array_append_vals(cdf, web_search, G_N_ELEMENTS(web_search))
                      : g_array_append_vals(cdf, hadoop, G_N_ELEMENTS(hadoop));
}

#define LOOM_CONFIG loom_cdf_point
static const loom_param columns[] = {
    {LOOM_KEY(bytes), LOOM_RANGE(RATIO, "0", "17592186044416"), .help = ""},
    {LOOM_KEY(percent), LOOM_RANGE(RATIO, "0", "100"), .help = ""},
    {0}};

#define STARTS_WITH_NUMBER "^[\\s\"]*[-+.]?\\d(?!.*[a-z]{3})"
#define HAS_NUMBERS_AT_ENDS "^[^a-z]*\\d.*[\\s,;\"][\\d.]+[\\s,;\"%]*$"
#define NAMES_LARGER_UNIT "(^|[^a-z])([kmg]i?b(ytes)?|(kilo|mega)bytes)($|[^a-z])"

static bool matches(const char *pattern, const char *line) {
    return g_regex_match_simple(pattern, line, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* Skips a title and a header. The first row of numbers shows the separator. */
static bool find_numbers(loom_sheet *sheet, GError **error) {
    for (sheet->is_literal = true; loom_sheet_has_row(sheet); loom_sheet_skip(sheet)) {
        g_autofree char *line = loom_sheet_peek(sheet);
        line[MIN(strcspn(line, "#"), 256)] = '\0';
        if (matches(STARTS_WITH_NUMBER, line) || matches(HAS_NUMBERS_AT_ENDS, line)) {
            bool has_blanks = matches("[\\d.\"]\\s+[-+.\\d\"]", line);
            if (!sheet->is_declared)
                sheet->separator = (char)(strchr(line, ';') ? ';' : has_blanks ? ' ' : ',');
            sheet->is_literal = sheet->separator == ' ';
            break;
        }
        if (matches(NAMES_LARGER_UNIT, line))
            return loom_refuse(error, &sheet->place, "expected sizes in bytes, and no larger unit");
    }
    return true;
}

static bool read_point(loom_sheet *sheet, loom_cdf_point *point, GError **error) {
    GPtrArray *cells = sheet->cells;
    if (!loom_sheet_take(sheet, error))
        return false;
    while (cells->len > 0 && !*(char *)cells->pdata[cells->len - 1])
        g_ptr_array_set_size(cells, (gint)cells->len - 1);
    if (cells->len != 2)
        return loom_refuse(
            error, &sheet->place, "expected 2 values (bytes, percent); got %u%s", cells->len,
            cells->len == 3 ? ". ns-2's three columns, whose sizes may be packets, are not read"
                            : "");
    g_strdelimit(cells->pdata[1], "%", ' '); /* "15%" is 15, not 0.15 */
    for (guint i = 0; i < 2; i++) {
        g_autofree char *text = loom_sheet_number(sheet, columns[i].name, cells->pdata[i], error);
        loom_setting cell = {
            .name = (char *)columns[i].name, .text = text, .parent = &sheet->place};
        if (!text ||
            !loom_parse_quantity_of(&columns[i], &cell, (char *)point + columns[i].offset, error))
            return false;
    }
    return true;
}

GArray *loom_cdf_read(const char *path, GError **error) {
    g_autofree char *text = loom_read_text(path, error);
    if (!text)
        return NULL;
    g_auto(loom_sheet) sheet = loom_sheet_begin(text, path);
    g_autoptr(GArray) cdf = g_array_new(FALSE, FALSE, sizeof(loom_cdf_point));
    loom_cdf_point point, last = {0, 0};
    if (!find_numbers(&sheet, error))
        return NULL;
    for (; loom_sheet_has_row(&sheet); last = point) {
        if (!read_point(&sheet, &point, error))
            return NULL;
        if (point.bytes < last.bytes || point.percent < last.percent) {
            (void)loom_refuse(error, &sheet.place, "expected neither column to fall");
            return NULL;
        }
        g_array_append_val(cdf, point);
    }
    for (guint i = 0; last.percent == 1 && i < cdf->len; i++)
        g_array_index(cdf, loom_cdf_point, i).percent *= 100;
    if ((last.percent == 1 || last.percent == 100) && loom_cdf_mean(cdf) >= 1)
        return g_steal_pointer(&cdf);
    (void)loom_refuse(
        error, &sheet.place,
        "expected the last row to reach 100 (or 1), and a mean size of at least a byte");
    return NULL;
}

double loom_cdf_mean(const GArray *cdf) {
    const loom_cdf_point *points = (const loom_cdf_point *)cdf->data;
    double sum = points[0].bytes * points[0].percent;
    for (guint i = 1; i < cdf->len; i++)
        sum += (points[i - 1].bytes + points[i].bytes) / 2 *
               (points[i].percent - points[i - 1].percent);
    return sum / 100;
}

double loom_cdf_quantile(const GArray *cdf, double fraction) {
    const loom_cdf_point *points = (const loom_cdf_point *)cdf->data;
    double percent = 100 * fraction;
    guint low = 0, high = cdf->len - 1;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (points[middle].percent <= percent)
            low = middle + 1;
        else
            high = middle;
    }
    const loom_cdf_point *above = &points[low];
    if (low == 0)
        return above->bytes;
    return above[-1].bytes + (above->bytes - above[-1].bytes) * (percent - above[-1].percent) /
                                 (above->percent - above[-1].percent);
}

#include "workloads/flow_sizes.h"

#include "scenario/lines.h"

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

GArray *loom_cdf_read(const char *path, GError **error) {
    g_autoptr(loom_lines) lines = loom_lines_open(path, error);
    if (!lines)
        return NULL;
    g_autoptr(GArray) cdf = g_array_new(FALSE, FALSE, sizeof(loom_cdf_point));
    loom_cdf_point point, last = {0, 0};
    loom_setting place;
    do {
        place = lines->place;
        if (lines->words->len == 2) /* "15%" is 15, not 0.15 */
            g_strdelimit(lines->words->pdata[1], "%", ' ');
        if (!loom_lines_read_row(lines, columns, &point, error))
            return NULL;
        if (point.bytes < last.bytes || point.percent < last.percent) {
            (void)loom_refuse(error, &place, "expected neither column to fall");
            return NULL;
        }
        last = point;
        g_array_append_val(cdf, point);
    } while (loom_lines_next(lines));
    for (guint i = 0; last.percent == 1 && i < cdf->len; i++)
        g_array_index(cdf, loom_cdf_point, i).percent *= 100;
    if ((last.percent == 1 || last.percent == 100) && loom_cdf_mean(cdf) >= 1)
        return g_steal_pointer(&cdf);
    (void)loom_refuse(
        error, &place,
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

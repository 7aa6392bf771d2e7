/* The output of nccl-tests, of any version, with what MPI and NCCL write in between. */
#include "scenario/file.h"
#include "studies/scan/scan.h"

#include <math.h>
#include <string.h>

typedef struct {
    GPtrArray *scans;
    loom_scan *scan;
    GHashTable *hosts;
    const char *next_op;
    guint columns, time_column; /* the first is 0 until a header has come */
    double bus_factor;
    bool reduces;
} reader;

static const char *first_contained(const char *text, const char *const (*names)[2]) {
    while ((*names)[0] && !strstr(text, (*names)[0]))
        names++;
    return (*names)[1];
}

/* Older logs do not name their collective, and only an all-reduce shows by its numbers. */
static void close_scan(reader *self) {
    loom_scan *scan = self->scan;
    if (scan && !scan->op && self->reduces &&
        fabs(self->bus_factor * (double)scan->ranks / 2 - (double)(scan->ranks - 1)) <
            0.02 * (double)scan->ranks)
        scan->op = "all_reduce";
    if (scan && scan->points->len == 0)
        g_ptr_array_remove(self->scans, scan);
    g_hash_table_remove_all(self->hosts);
    *self = (reader){self->scans, .hosts = self->hosts, .next_op = self->next_op};
}

static loom_scan *open_scan(reader *self) {
    if (!self->scan) {
        g_ptr_array_add(self->scans, self->scan = loom_scan_new());
        self->scan->op = g_steal_pointer(&self->next_op);
    }
    return self->scan;
}

static int find_word(char **words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (g_str_equal(words[i], word) && words[i + 1])
            return i;
    return -1;
}

static void read_comment(reader *self, const char *line, char **words) {
    static const char *const ops[][2] = {{"all_reduce", "all_reduce"},
                                         {"all_gather", "all_gather"},
                                         {"reduce_scatter", "reduce_scatter"},
                                         {"alltoall_", "all_to_all"},
                                         {"broadcast", "broadcast"},
                                         {"sendrecv", "sendrecv"},
                                         {" reduce_perf", "reduce"},
                                         {"_perf", "another"},
                                         {NULL}};
    static const char *const gpus[][2] = {{"v100", "v100"},
                                          {"a100-sxm4-40gb", "a100_40gb"},
                                          {"a100", "a100"},
                                          {"h100", "h100"},
                                          {"h200", "h200"},
                                          {"b200", "b200"},
                                          {NULL}};
    if (strstr(line, "test starting")) {
        close_scan(self);
        self->next_op = first_contained(line, ops);
    } else if (find_word(words, "ngpus") >= 0) {
        close_scan(self);
        open_scan(self)->gpus_in_thread =
            CLAMP(g_ascii_strtoll(words[find_word(words, "ngpus") + 1], NULL, 10), 1, 128);
    } else if (find_word(words, "rank") == 1 && find_word(words, "on") >= 0) {
        open_scan(self)->ranks++;
        self->scan->hosts +=
            g_hash_table_add(self->hosts, g_strdup(words[find_word(words, "on") + 1]));
        self->scan->gpu = first_contained(line, gpus);
    } else if (find_word(words, "size") == 1 && find_word(words, "algbw") > 2) {
        self->columns = g_strv_length(words) - 1;
        self->time_column = (guint)find_word(words, "algbw") - 2;
    }
}

static double number_in(const char *word) {
    char *end;
    double value = g_ascii_strtod(word, &end);
    return end != word && !*end && value >= 0 ? value : NAN;
}

/* Some versions leave the operator or the root blank, so columns are counted from the end. */
static bool read_row(reader *self, const loom_setting *place, char **words, GError **error) {
    guint count = g_strv_length(words), time = self->time_column + count - self->columns;
    bool is_whole = count + 2 >= self->columns && count <= self->columns && time < count - 2;
    double size = number_in(words[0]);
    if (!is_whole || size > 0x1p44 ||
        isnan(number_in(words[time]) + number_in(words[time + 1]) + number_in(words[time + 2])))
        return loom_refuse(error, place, "expected a row of %u columns, as its header has",
                           self->columns);
    loom_scan_point point = {(int64_t)size, number_in(words[time]) / 1e6,
                             number_in(words[time + 2]), NULL};
    if (point.size == 0 || point.measured_time == 0)
        return true;
    g_array_append_val(open_scan(self)->points, point);
    self->bus_factor = point.measured_busbw / number_in(words[time + 1]);
    self->reduces = find_word(words, "sum") >= 0;
    return self->scan->ranks > 0 ||
           loom_refuse(error, place,
                       "expected the \"# Rank\" lines before the rows, to tell the GPUs");
}

GPtrArray *loom_read_nccl_log(const char *path, GError **error) {
    g_autofree char *text = loom_read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) scans = loom_scans_new();
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GRegex) label =
        g_regex_new("^(\\[[0-9,]+\\](<stdout>)?:|\\s*[0-9]+:)?\\s*", G_REGEX_RAW, 0, NULL);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) lines = g_strsplit(lower, "\n", 0);
    reader self = {scans, .hosts = hosts};
    for (unsigned i = 0; lines[i]; i++) {
        g_autofree char *line =
            g_strchomp(g_regex_replace_literal(label, lines[i], -1, 0, "", 0, NULL));
        g_auto(GStrv) words = g_regex_split_simple("\\s+", line, G_REGEX_RAW, 0);
        const loom_setting place = {.source = g_intern_string(path), .line = i + 1};
        bool is_row = self.columns && words[0] && !isnan(number_in(words[0]));
        if (*line == '#')
            read_comment(&self, line, words);
        else if (is_row && !read_row(&self, &place, words, error))
            return NULL;
    }
    close_scan(&self);
    if (scans->len > 0)
        return g_steal_pointer(&scans);
    (void)loom_fail(error, LOOM_ERROR_INPUT,
                    "%s: expected the output of nccl-tests, with its header and rows", path);
    return NULL;
}

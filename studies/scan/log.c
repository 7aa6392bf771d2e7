/* This file reads the output of nccl-tests, of any version, with what MPI and NCCL write in
 * between. */
#include "scenario/formats/file.h"
#include "studies/scan/scan.h"

#include <math.h>
#include <string.h>

typedef struct {
    GPtrArray *scans;
    loom_scan *scan;
    GHashTable *hosts;   /* from a name to the last loom_scan_rank on it */
    GHashTable *groups;  /* from a colour to its number */
    const char *next_op; /* the collective that a line has announced for the next test */
    guint columns;       /* in the table's header; 0 until a header has come */
    guint time_column;   /* the index of the out-of-place time */
    bool reduces;        /* the rows name a reduction operator */
} reader;

static const char *first_contained(const char *text, const char *const (*names)[2]) {
    while ((*names)[0] && !strstr(text, (*names)[0]))
        names++;
    return (*names)[1];
}

/* Older versions of nccl-tests do not name their collective, and only an all-reduce can be
 * recognised by its numbers. */
static void close_scan(reader *self) {
    loom_scan *scan = self->scan;
    double ranks = scan ? loom_scan_group_size(scan, 0) : 0;
    if (scan && !scan->op && self->reduces &&
        fabs(scan->bus_factor * ranks / 2 - (ranks - 1)) < 0.02 * ranks)
        scan->op = "all_reduce";
    if (scan && scan->points->len == 0)
        g_ptr_array_remove(self->scans, scan);
    g_hash_table_remove_all(self->hosts);
    g_hash_table_remove_all(self->groups);
    *self = (reader){self->scans, .hosts = self->hosts, .groups = self->groups,
                     .next_op = self->next_op};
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

/* The word after that one, or "". */
static const char *word_after(char **words, const char *word) {
    int index = find_word(words, word);
    return index < 0 ? "" : words[index + 1];
}

/* "# Rank 8 Group 0 Pid 108 on box1 device 0 [0000:10:00] NVIDIA H100 80GB HBM3". Each process may
 * see only its own GPU, as device 0, so a host's GPUs go by the order of its ranks. */
static bool read_rank(reader *self, const loom_setting *place, const char *line, char **words,
                      GError **error) {
    loom_scan *scan = open_scan(self);
    if (g_ascii_strtoll(word_after(words, "rank"), NULL, 10) != scan->ranks)
        return loom_refuse(error, place, "expected the line of rank %d", (int)scan->ranks);
    const char *host = word_after(words, "on"), *colour = word_after(words, "group");
    const loom_scan_rank *before = g_hash_table_lookup(self->hosts, host);
    if (!g_hash_table_contains(self->groups, colour))
        g_hash_table_insert(self->groups, g_strdup(colour), GUINT_TO_POINTER(scan->groups++));
    loom_scan_rank own = {GPOINTER_TO_UINT(g_hash_table_lookup(self->groups, colour)),
                          before ? before->host : (uint32_t)scan->hosts++,
                          before ? before->gpu + 1 : 0};
    g_hash_table_insert(self->hosts, g_strdup(host), g_memdup2(&own, sizeof own));
    scan->ranks = g_array_append_val(scan->layout, own)->len;
    scan->names_groups = *colour;
    const char *bus_end = strstr(line, "] ");
    g_autofree char *capitals = bus_end ? g_ascii_strup(bus_end + 2, -1) : NULL;
    const char *gpu = capitals ? g_intern_string(g_strstrip(capitals)) : NULL;
    if (gpu && !g_ptr_array_find(scan->gpu_names, gpu, NULL))
        g_ptr_array_add(scan->gpu_names, (char *)gpu);
    return true;
}

static bool read_comment(reader *self, const loom_setting *place, const char *line, char **words,
                         GError **error) {
    static const char *const ops[][2] = {{"all_reduce", "all_reduce"},
                                         {"all_gather", "all_gather"},
                                         {"reduce_scatter", "reduce_scatter"},
                                         {"alltoall_", "all_to_all"},
                                         {"broadcast", "broadcast"},
                                         {"sendrecv", "sendrecv"},
                                         {" reduce_perf", "reduce"},
                                         {" gather_perf", "gather"},
                                         {" scatter_perf", "scatter"},
                                         {"_perf", "another"},
                                         {NULL}};
    if (strstr(line, "test starting")) {
        close_scan(self);
        self->next_op = first_contained(line, ops);
    } else if (find_word(words, "ngpus") >= 0) {
        close_scan(self);
        open_scan(self)->gpus_in_thread =
            CLAMP(g_ascii_strtoll(word_after(words, "ngpus"), NULL, 10), 1, 128);
        if (loom_largest_number_in(line, "agg iters: ([0-9]+)") > 1)
            return loom_refuse(error, place,
                               "its collectives were launched several at a time, which is not "
                               "simulated: expected a log without -m");
    } else if (find_word(words, "rank") == 1 && find_word(words, "on") >= 0) {
        return read_rank(self, place, line, words, error);
    } else if (find_word(words, "size") == 1 && find_word(words, "algbw") > 2) {
        self->columns = g_strv_length(words) - 1;
        self->time_column = (guint)find_word(words, "algbw") - 2;
        if (find_word(words, "cputime") >= 0)
            return loom_refuse(error, place,
                               "its times are the host's, not the collective's: expected a log "
                               "without -C 1");
    }
    return true;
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
    if (number_in(words[time + 1]) > self->scan->algbw) {
        self->scan->algbw = number_in(words[time + 1]);
        self->scan->bus_factor = point.measured_busbw / self->scan->algbw;
    }
    self->reduces = find_word(words, "sum") >= 0;
    return self->scan->ranks > 0 ||
           loom_refuse(error, place,
                       "expected the \"# Rank\" lines before the rows, to tell the GPUs");
}

/* Older logs have no Group column, and show a split only in their numbers. */
static bool check_bus_factor(const loom_scan *scan, const char *path, GError **error) {
    static const char *const shared[] = {"all_gather", "reduce_scatter", "all_to_all",
                                         "gather",     "scatter",        NULL};
    double laps = g_str_equal(scan->op, "all_reduce") ? 2 : g_strv_contains(shared, scan->op);
    double expected = laps * (double)(scan->ranks - 1) / (double)scan->ranks;
    double rounding = 0.02 / scan->algbw; /* both bandwidths have two decimals */
    return scan->names_groups || laps == 0 || fabs(scan->bus_factor - expected) <= rounding ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: its busbw is %.3f times its algbw, and %s on its %d ranks gives %.3f; if "
                     "they were split into groups, expected a log with a Group column",
                     path, scan->bus_factor, scan->op, (int)scan->ranks, expected);
}

GPtrArray *loom_read_nccl_log(const char *path, GError **error) {
    g_autofree char *text = loom_read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) scans = loom_scans_new();
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GRegex) label =
        g_regex_new("^(\\[[0-9,]+\\](<stdout>)?:|\\s*[0-9]+:)?\\s*", G_REGEX_RAW, 0, NULL);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) lines = g_strsplit(lower, "\n", 0);
    reader self = {scans, .hosts = hosts, .groups = groups};
    for (unsigned i = 0; lines[i]; i++) {
        g_autofree char *line =
            g_strchomp(g_regex_replace_literal(label, lines[i], -1, 0, "", 0, NULL));
        g_auto(GStrv) words = g_regex_split_simple("\\s+", line, G_REGEX_RAW, 0);
        const loom_setting place = {.source = g_intern_string(path), .line = i + 1};
        bool is_row = self.columns && words[0] && !isnan(number_in(words[0]));
        if (*line == '#' ? !read_comment(&self, &place, line, words, error)
                         : is_row && !read_row(&self, &place, words, error))
            return NULL;
    }
    close_scan(&self);
    if (scans->len > 0)
        return g_steal_pointer(&scans);
    (void)loom_fail(error, LOOM_ERROR_INPUT,
                    "%s: expected the output of nccl-tests, with its header and rows", path);
    return NULL;
}

GPtrArray *loom_scans_in_log(const char *path, const char *op, int64_t least, int64_t most,
                             GPtrArray *warnings, GError **error) {
    g_autoptr(GPtrArray) scans = loom_read_nccl_log(path, error);
    for (guint i = scans ? scans->len : 0; i-- > 0;) {
        loom_scan *scan = scans->pdata[i];
        scan->op = scan->op ? scan->op : g_intern_string(op);
        if (!scan->op) {
            (void)loom_fail(error, LOOM_ERROR_INPUT,
                            "%s does not name its collective: expected --op", path);
            return NULL;
        }
        if (!check_bus_factor(scan, path, error))
            return NULL;
        for (guint j = scan->points->len; j-- > 0;)
            if (loom_scan_point_at(scan, j)->size < least ||
                loom_scan_point_at(scan, j)->size > most)
                g_array_remove_index(scan->points, j);
        if (strcmp(scan->op, "another") == 0)
            g_ptr_array_add(
                warnings,
                g_strdup_printf("%s: test %u is of a kind that is not simulated", path, i + 1));
        if (scan->points->len == 0 || strcmp(scan->op, "another") == 0 ||
            (op && strcmp(op, scan->op) != 0))
            g_ptr_array_remove_index(scans, i);
    }
    if (scans && scans->len == 0)
        (void)loom_fail(error, LOOM_ERROR_INPUT, "%s has no row of that collective and those sizes",
                        path);
    return *error ? NULL : g_steal_pointer(&scans);
}

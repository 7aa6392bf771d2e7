/* Reads what any version of nccl-tests prints, with what the launcher and NCCL write in between. */
#include "studies/scan/log.h"

#include "scenario/formats/printouts.h"

#include <math.h>
#include <string.h>

/* What mpirun, srun, pdsh and kubectl put before each line, or each piece of one; and the column of
 * -S 1. */
#define LABELS                                                                                     \
    "^\\w{3} \\w{3} [ 0-9]{2} [0-9:]{8} [0-9]{4}(?:<stdout>:)?|\\[[^]\\s]{1,256}\\]<stdout>:|"     \
    "^(?:\\[pod/[^]\\s]+\\] )?[0-9-]{10}T\\S+|^\\[(?:[0-9,]+|pod/[^]\\s]+)\\]:?|"                  \
    "^\\s*[0-9]+:(?=\\s|#|$)|^[a-z][\\w.-]*:(?= |$)"
#define TIMESTAMP "\\[?[0-9]{4}-[0-9-]{5} [0-9:.]{8,}\\]?|\\btimestamp\\b"
#define COLOUR "\\e\\[[0-9;]*m"
/* NCCL starts each of its own lines with its host, and then with this. */
#define DEBUG_MARK ":[0-9]{1,10}:[0-9]{1,10} \\[-?[0-9]{1,4}\\] "

enum { MOST_NAME_BYTES = 256 };

typedef struct {
    loom_nccl_log *log;
    guint columns;          /* in the table's header; 0 until a header has come */
    guint time_column;      /* the index of the out-of-place time */
    GString *row;           /* as much of one as has come */
    loom_setting row_place; /* where it began */
} reader;

static GStrv words_of(const char *line) {
    static GRegex *blanks;
    g_autofree char *bare = g_strstrip(g_strdup(line));
    return g_regex_split(loom_pattern(&blanks, "\\s+"), bare, 0);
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

static int64_t count_after(char **words, const char *word) {
    return g_ascii_strtoll(word_after(words, word), NULL, 10);
}

static bool read_comment(reader *self, const loom_setting *place, const char *line,
                         GError **error) {
    g_auto(GStrv) words = words_of(line + 1);
    const char *bus_end = strstr(line, "] ");
    if (strstr(line, "test starting")) {
        self->columns = 0;
        loom_nccl_log_announce(self->log, word_after(words, "starting:"));
    } else if (find_word(words, "ngpus") >= 0) {
        self->columns = 0;
        const loom_nccl_flags flags = {count_after(words, "ngpus"),
                                       loom_largest_number_in(line, "agg iters: ([0-9]+)"),
                                       count_after(words, "graph:")};
        return loom_nccl_log_begin_test(self->log, place, flags, error);
    } else if (find_word(words, "rank") == 0 && find_word(words, "on") >= 0) {
        /* "# Rank 8 Group 0 Pid 108 on box1 device 0 [0000:10:00] NVIDIA H100 80GB HBM3" */
        return loom_nccl_log_add_rank(self->log, place, count_after(words, "rank"),
                                      word_after(words, "on"), word_after(words, "group"),
                                      bus_end ? bus_end + 2 : "", error);
    } else if ((find_word(words, "size") == 0 || find_word(words, "bytes") == 0) &&
               find_word(words, "algbw") > 3) {
        self->columns = g_strv_length(words);
        self->time_column = (guint)find_word(words, "algbw") - 1;
        return find_word(words, "cputime") < 0 || loom_nccl_log_refuse_host_times(place, error);
    } else if (strstr(line, "blocking enabled")) {
        loom_nccl_log_warn(self->log, place, LOOM_NCCL_BLOCKING);
    }
    return true;
}

static double number_in(const char *word) {
    char *end;
    double value = g_ascii_strtod(word, &end);
    return end != word && !*end && value >= 0 ? value : NAN;
}

/* With a size, a count and the name of a type. */
static bool starts_row(char **words) {
    return g_strv_length(words) >= 3 && !isnan(number_in(words[0]) + number_in(words[1])) &&
           g_ascii_isalpha(*words[2]) && !g_str_equal(words[2], "n/a");
}

/* Some versions leave the operator or the root blank. Only a time of over 10,000 us is written as a
 * whole number, so a smaller one is a root. */
static guint time_column_of(const reader *self, char **words) {
    guint column = 3;
    column += column < self->time_column && words[column] && g_ascii_isalpha(*words[column]);
    column += column < self->time_column && words[column] &&
              g_ascii_string_to_signed(words[column], 10, -1, 9999, NULL, NULL);
    return column;
}

static void drop_cut_row(reader *self) {
    if (self->row->len > 0)
        loom_nccl_log_warn(self->log, &self->row_place, "this row is cut short, and is left out");
    g_string_truncate(self->row, 0);
}

/* A row is printed in pieces as its collectives end, so other lines may stand between those. */
static bool add_piece(reader *self, const loom_setting *place, const char *piece, GError **error) {
    g_auto(GStrv) own = words_of(piece);
    if (starts_row(own)) {
        drop_cut_row(self);
        self->row_place = *place;
    } else if (!own[0] || isnan(number_in(own[0]))) {
        return true;
    } else if (self->row->len == 0) {
        loom_nccl_log_warn(self->log, place, "this is no whole row, and is left out");
        return true;
    }
    g_auto(GStrv) words = words_of(g_string_append(g_string_append_c(self->row, ' '), piece)->str);
    guint time = time_column_of(self, words), results = g_strv_length(words) - time;
    if (results < self->columns - self->time_column)
        return true;
    g_string_truncate(self->row, 0);
    if (results > self->columns - self->time_column)
        return loom_refuse(error, &self->row_place,
                           "expected a row of %u columns, as its header has", self->columns);
    const loom_nccl_row row = {number_in(words[0]), number_in(words[time]),
                               number_in(words[time + 1]), number_in(words[time + 2]),
                               time > 3 && g_ascii_isalpha(*words[3]) &&
                                   !g_str_equal(words[3], "none")};
    return loom_nccl_log_add_row(self->log, &self->row_place, row, error);
}

/* Cuts off a line of NCCL's own, which may begin in the middle of another. No blank need come
 * before it, so only the names of the log's hosts tell where. */
static void cut_debugging(const reader *self, char *line) {
    static GRegex *mark;
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (!g_regex_match(loom_pattern(&mark, DEBUG_MARK), line, 0, &match))
        return;
    g_match_info_fetch_pos(match, 0, &end, NULL);
    line[end] = '\0';
    char *word = line + end;
    while (word > line && word > line + end - MOST_NAME_BYTES && !g_ascii_isspace(word[-1]))
        word--;
    char *host = word;
    while (*host && !g_hash_table_contains(self->log->hosts, host))
        host++;
    *(*host ? host : word) = '\0';
}

bool loom_nccl_log_read_text(loom_nccl_log *self, const char *text, const char *path,
                             GError **error) {
    static GRegex *extras;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_autoptr(GString) row = g_string_new(NULL);
    reader own = {self, .row = row};
    loom_setting place = {.source = g_intern_string(path), .line = 1};
    for (char *start = lower, *end; (end = strchr(start, '\n')); start = end + 1, place.line++) {
        *end = '\0';
        g_autofree char *line = g_regex_replace_literal(
            loom_pattern(&extras, COLOUR "|" TIMESTAMP "|" LABELS), start, -1, 0, " ", 0, NULL);
        cut_debugging(&own, line);
        if (*g_strstrip(line) == '#')
            drop_cut_row(&own);
        if (*line == '#' ? !read_comment(&own, &place, line, error)
                         : own.columns && !add_piece(&own, &place, line, error))
            return false;
    }
    drop_cut_row(&own);
    return true;
}

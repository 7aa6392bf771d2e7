/* This file recognises loomsim's outputs by their contents, and signs pictures so that it can. */
#include "analysis/results/output.h"

#include "analysis/results/reader.h"
#include "scenario/formats/inputs.h"

#include <glib/gstdio.h>
#include <string.h>
#include <zlib.h>

#define SIGNATURE "Made by loomsim"

enum { HEAD_BYTES = 1 << 16, TAIL_BYTES = 256, PNG_END_BYTES = 12 };

/* A kind that is text or has a fixed header is known by how it starts and ends. */
static const struct {
    const char *name; /* for messages */
    /* A regular expression for its first bytes; NULL if it is known another way. */
    const char *head;
    const char *tail; /* a regular expression for its last bytes */
} kinds[] = {
    [LOOM_OUTPUT_NOTHING] = {.name = "output"},
    [LOOM_OUTPUT_UNKNOWN] = {.name = "output of this kind"},
    [LOOM_OUTPUT_RESULT] = {.name = "result"},
    [LOOM_OUTPUT_TABLE] = {.name = "exported table"},
    [LOOM_OUTPUT_NS3_FCT] = {"list of completion times", "([0-9a-f]{8} ){2}(\\d+ ){5}\\d+\n", ""},
    [LOOM_OUTPUT_PERFETTO] = {"exported trace",
                              "\\{\"displayTimeUnit\":\"ns\",\"traceEvents\":\\[\n(\\{\"ph\"|\\])",
                              "\n\\]\\}\n$"},
    /* Times in nanoseconds, and a first frame, if any, from one of our Ethernet addresses. */
    [LOOM_OUTPUT_PCAP] = {"exported capture",
                          "(\\x4d\\x3c\\xb2\\xa1|\\xa1\\xb2\\x3c\\x4d).{20}($|.{22}\\x02\\x00)",
                          ""},
    [LOOM_OUTPUT_PAGE] = {"report", "<!DOCTYPE html>", "<footer>" SIGNATURE},
    [LOOM_OUTPUT_PICTURE] = {"picture", "", "(\n% |\n<!-- |\n// |Software\\x00)" SIGNATURE},
    [LOOM_OUTPUT_CHART_DATA] =
        {"chart's data", "(series(,[^,A-Z\n]+|,\"[^\"A-Z\n]+\"){2,}|set,row,fitted,[^\n]+)\n", ""},
    [LOOM_OUTPUT_PRESET] = {"calibration", "# " SIGNATURE " calibrate", ""},
    [LOOM_OUTPUT_STUDY_TABLE] = {"study's table",
                                 "(point(,[^\n]+)?,(seed,status|runs,sound_runs),|"
                                 "trial(,[^\n]+)?,score,feasible,)",
                                 ""}};

/* The first bytes, or the last. */
static GString *read_end(const char *path, bool last) {
    GString *bytes = g_string_set_size(g_string_new(NULL), last ? TAIL_BYTES : HEAD_BYTES);
    FILE *file = g_fopen(path, "rb");
    if (file && last)
        (void)fseek(file, -TAIL_BYTES, SEEK_END); /* a shorter file is read whole */
    g_string_truncate(bytes, file ? fread(bytes->str, 1, bytes->len, file) : 0);
    if (file)
        fclose(file);
    return bytes;
}

static bool matches(const char *pattern, const GString *bytes, GRegexMatchFlags flags) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return g_regex_match_full(regex, bytes->str, (gssize)bytes->len, 0, flags, NULL, NULL);
}

/* An export by release 0.1.0 lacks the columns that were added later. */
static bool is_header_of(const loom_table *table, char **names) {
    for (const loom_column *column = table->columns; column->name; column++) {
        if (g_strcmp0(*names, column->name) == 0)
            names++;
        else if (!column->added_later)
            return false;
    }
    return *names == NULL;
}

static bool is_exported_table(const char *head) {
    g_autofree char *header = g_strndup(head, strcspn(head, "\n"));
    g_auto(GStrv) names = g_strsplit(header, ",", 0);
    for (loom_table_id table = 0; table < LOOM_TABLE_COUNT; table++)
        if (is_header_of(loom_table_of(table), names))
            return true;
    return false;
}

loom_output_kind loom_output_kind_of(const char *path) {
    GStatBuf status;
    if (g_stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return LOOM_OUTPUT_NOTHING;
    if (loom_is_hdf5_file(path)) {
        g_autofree char *summary = loom_peek_at(path, "summary");
        return summary ? LOOM_OUTPUT_RESULT : LOOM_OUTPUT_UNKNOWN;
    }
    g_autoptr(GString) head = read_end(path, false);
    g_autoptr(GString) tail = read_end(path, true);
    for (loom_output_kind kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        if (kinds[kind].head && matches(kinds[kind].head, head, G_REGEX_MATCH_ANCHORED) &&
            matches(kinds[kind].tail, tail, 0))
            return kind;
    return is_exported_table(head->str) ? LOOM_OUTPUT_TABLE : LOOM_OUTPUT_UNKNOWN;
}

bool loom_check_not_input(const char *path, GError **error) {
    return !loom_is_input(path) ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "writing %s would replace an input: expected another name", path);
}

bool loom_check_output(const char *path, loom_output_kind kind, GError **error) {
    loom_output_kind found = loom_output_kind_of(path);
    if (found != LOOM_OUTPUT_NOTHING && found != kind)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "writing %s would replace a file that is no %s of loomsim's: remove it, "
                         "or choose another name",
                         path, kinds[kind].name);
    return loom_check_not_input(path, error);
}

static void append_big_endian(GString *bytes, uLong number) {
    g_string_append_len(bytes, (const char *)&(guint32){GUINT32_TO_BE((guint32)number)}, 4);
}

static GString *png_signature(void) {
    static const char chunk[] = "tEXtSoftware\0" SIGNATURE;
    GString *bytes = g_string_new(NULL);
    append_big_endian(bytes, sizeof chunk - sizeof "tEXt");
    g_string_append_len(bytes, chunk, sizeof chunk - 1);
    append_big_endian(bytes, crc32_z(0, (const Bytef *)chunk, sizeof chunk - 1));
    return bytes;
}

GBytes *loom_sign_picture(GBytes *picture) {
    gsize size;
    const char *data = g_bytes_get_data(picture, &size);
    GString *copy = g_string_new_len(data, (gssize)size);
    /* A PDF's offsets all point before this word, so a comment there moves none. */
    const char *pointer = g_strrstr(copy->str + size - MIN(size, 32), "startxref");
    if (g_str_has_prefix(copy->str, "\x89PNG") && size > PNG_END_BYTES) {
        g_autoptr(GString) chunk = png_signature();
        g_string_insert_len(copy, (gssize)size - PNG_END_BYTES, chunk->str, (gssize)chunk->len);
    } else if (g_str_has_prefix(copy->str, "%PDF") && pointer) {
        g_string_insert(copy, pointer - copy->str, "% " SIGNATURE "\n");
    } else {
        g_string_append(copy,
                        *copy->str == '<' ? "<!-- " SIGNATURE " -->\n" : "// " SIGNATURE "\n");
    }
    return g_string_free_to_bytes(copy);
}

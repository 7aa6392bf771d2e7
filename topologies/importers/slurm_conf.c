/* Reads topology.conf, with the files that it includes. `scontrol show topology` prints the same
 * lines with a few more keys. */
#include "scenario/formats/file.h"
#include "scenario/formats/lines.h"
#include "scenario/formats/printouts.h"
#include "topologies/importers/slurm_parts.h"

#include <string.h>

enum { MOST_FILES = 1000 };

typedef struct {
    loom_slurm_listing *listing;
    GHashTable *files; /* the paths of those that have been included */
} reader;

bool loom_is_slurm_conf(const char *text) {
    return g_regex_match_simple("^[ \\t]*+(include[ \\t]++[^\\s=:]++[ \\t]*+(#|$)|"
                                "((Switch|Block|Ring|Torus)Name|BlockSizes)[ \\t]*+=)",
                                text, G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);
}

static bool is(const char *key, const char *name) {
    return g_ascii_strcasecmp(key, name) == 0;
}

/* Takes its quotes off. Without them it may have a blank only where a line was continued. */
static bool trim(char *value, const loom_setting *place, GError **error) {
    static GRegex *kept;
    if (!strchr(g_strstrip(value), '"') &&
        g_regex_match(loom_pattern(&kept, "[^,] [^,]"), value, 0, NULL))
        return loom_refuse(error, place,
                           "expected KEY=VALUE, with no blank in the value; got \"%.40s\"", value);
    g_strstrip(g_strdelimit(value, "\"", ' '));
    return true;
}

/* scontrol has no BlockSizes, but gives a size with each block, from the smallest up. */
static void note_size(GPtrArray *sizes, const char *size, bool is_aggregate) {
    if (sizes->len == 0 || (is_aggregate && !g_str_equal(size, sizes->pdata[sizes->len - 1])))
        g_ptr_array_add(sizes, g_strdup(size));
}

/* `pairs` has keys and values in turn. An aggregate is made again from its size, so it is no part.
 */
static bool read_pairs(loom_slurm_listing *listing, char **pairs, const loom_setting *place,
                       GError **error) {
    bool is_aggregate = is(pairs[0], "AggregatedBlock"), is_switch = is(pairs[0], "SwitchName");
    loom_slurm_part *part = is_aggregate ? NULL : loom_slurm_add(listing, pairs[1], place, error);
    if (!part && !is_aggregate)
        return false;
    listing->has_blocks |= !is_switch;
    for (char **pair = pairs + 2; *pair; pair += 2) {
        bool are_nodes = is(*pair, "Nodes");
        if (are_nodes || (is_switch && is(*pair, "Switches"))) {
            if (part && !loom_slurm_expand(pair[1], are_nodes ? part->nodes : part->child_names,
                                           place, error))
                return false;
        } else if (!is_switch && is(*pair, "BlockSize")) {
            note_size(listing->sizes, pair[1], is_aggregate);
        } else if (!is(*pair, "LinkSpeed") && !is(*pair, "Level") && !is(*pair, "BlockIndex")) {
            return loom_refuse(error, place, "expected Nodes=%s; got \"%.40s=\"",
                               is_switch ? ", Switches= or LinkSpeed=" : "", *pair);
        }
    }
    return true;
}

static bool read_line(loom_slurm_listing *listing, const loom_lines *lines, GError **error) {
    static GRegex *kept;
    const loom_setting *place = &lines->place;
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < lines->words->len; i++)
        g_string_append_printf(line, " %s", loom_lines_word(lines, i));
    if (strstr(line->str, " scontrol show topo") && !strchr(line->str, '=')) /* after a prompt */
        return true;
    g_string_truncate(line, strcspn(line->str, "#"));
    g_auto(GStrv) pieces =
        g_regex_split(loom_pattern(&kept, " (\\w++) ?="), g_string_append_c(line, ' ')->str, 0);
    char **pairs = pieces + 1;
    const char *first = **pieces ? "" : *pairs;
    for (char **pair = pairs; *pair; pair += 2)
        if (!trim(pair[1], place, error))
            return false;
    if (is(first, "RingName") || is(first, "TorusName"))
        return loom_refuse(error, place,
                           "Slurm's rings and toruses are not read: expected a tree or blocks");
    if (is(first, "BlockSizes") && !pairs[2])
        return loom_slurm_expand(pairs[1], listing->sizes, place, error);
    if (is(first, "SwitchName") || is(first, "BlockName") || is(first, "AggregatedBlock"))
        return read_pairs(listing, pairs, place, error);
    return loom_refuse(
        error, place,
        "expected SwitchName=, BlockName=, Include, or BlockSizes= by itself; got \"%.40s\"",
        loom_lines_word(lines, 0));
}

static bool read_text(reader *self, const char *text, const char *path, GError **error);

/* Slurm takes the name from its own folder, whichever file has the line. */
static bool include(reader *self, const loom_lines *lines, GError **error) {
    if (lines->words->len != 2)
        return loom_refuse(error, &lines->place, "Include: expected the name of one file");
    g_autofree char *top = g_canonicalize_filename(self->listing->file.source, NULL);
    g_autofree char *folder = g_path_get_dirname(top);
    g_autofree char *path = g_canonicalize_filename(loom_lines_word(lines, 1), folder);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return loom_refuse(error, &lines->place, "Include: there is no file %s", path);
    if (g_str_equal(path, top) || !g_hash_table_add(self->files, g_strdup(path)))
        return loom_refuse(error, &lines->place,
                           "Include: %s has been read already: expected each file once", path);
    if (g_hash_table_size(self->files) > MOST_FILES)
        return loom_refuse(error, &lines->place, "Include: expected at most %d files", MOST_FILES);
    g_autofree char *text = loom_read_text(path, error);
    return text && read_text(self, text, path, error);
}

static bool read_text(reader *self, const char *text, const char *path, GError **error) {
    static GRegex *kept; /* blanks and a comment may follow the backslash that continues a line */
    char *joinable = g_regex_replace_literal(loom_pattern(&kept, "\\\\[ \\t]*+(#[^\\n]*+)?\\n"),
                                             text, -1, 0, "\\\n", 0, error);
    g_autoptr(loom_lines) lines = joinable ? loom_lines_new(joinable, path) : NULL;
    for (; lines && lines->words->len > 0; loom_lines_next(lines))
        if (!(loom_lines_has(lines, 0, "Include") ? include(self, lines, error)
                                                  : read_line(self->listing, lines, error)))
            return false;
    return lines != NULL;
}

bool loom_slurm_list_conf(loom_slurm_listing *self, const char *text, GError **error) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return read_text(&(reader){self, files}, text, self->file.source, error);
}

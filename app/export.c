#include "analysis/csv_export.h"
#include "analysis/draft.h"
#include "app/command.h"

#include <glib/gstdio.h>
#include <string.h>

static bool find_table(const char *name, loom_table_id *table, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (*table = 0; *table < LOOM_TABLE_COUNT; ++*table) {
        if (strcmp(name + (*name == '/'), loom_table_of(*table)->name) == 0)
            return true;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", loom_table_of(*table)->name);
    }
    return loom_fail(error, LOOM_ERROR_INPUT, "--table %s: expected one of %s", name, names->str);
}

static bool export_to_file(loom_reader *reader, loom_table_id table, const char *path,
                           GError **error) {
    g_autofree char *draft = loom_draft_begin(path, error);
    if (!draft)
        return false;
    FILE *out = g_fopen(draft, "w");
    bool read = !out || loom_export_csv(reader, table, out, error);
    bool written = out && !ferror(out);
    written &= out && fclose(out) == 0;
    if (read && (written || loom_fail_to_write(error, path)))
        return loom_draft_publish(draft, path, error);
    loom_draft_discard(draft);
    return false;
}

static int run(char **arguments, GError **error) {
    g_autofree char *format = NULL;
    g_autofree char *name = NULL;
    g_autofree char *output = NULL;
    const GOptionEntry options[] = {{"format", 0, 0, G_OPTION_ARG_FILENAME, &format, NULL, NULL},
                                    {"table", 0, 0, G_OPTION_ARG_FILENAME, &name, NULL, NULL},
                                    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, NULL, NULL},
                                    {0}};
    g_auto(GStrv) operands =
        loom_parse_options(&loom_export_command, arguments, options, 1, 1, error);
    loom_table_id table;
    if (!operands || !find_table(name ? name : "flows", &table, error) ||
        !loom_check_output(output, false, error))
        return 0;
    if (format && g_ascii_strcasecmp(format, "csv") != 0)
        return loom_fail(error, LOOM_ERROR_INPUT, "--format %s: expected csv", format);
    g_autoptr(loom_reader) reader = loom_reader_open(operands[0], error);
    if (reader && output)
        export_to_file(reader, table, output, error);
    else if (reader)
        loom_export_csv(reader, table, stdout, error);
    return 0;
}

const loom_command loom_export_command = {
    "export", "Write a table of a result file as CSV",
    "Usage: loomsim export RESULT.h5 [--format csv] [--table NAME] [-o FILE]\n"
    "\n"
    "  --table NAME   flows (the default), operations, steps, ports, nodes, links, jobs,\n"
    "                 series/ports or series/flows\n"
    "  -o FILE        Write there, not to standard output\n",
    run};

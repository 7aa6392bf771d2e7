#include "analysis/csv_export.h"
#include "analysis/draft.h"
#include "analysis/ns3_export.h"
#include "app/command.h"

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

static bool export_ns3(loom_reader *reader, loom_table_id table, FILE *out, GError **error) {
    g_autoptr(loom_ns3_export) export = loom_ns3_export_new(out);
    const loom_record_sink sink = {loom_ns3_export_take, export};
    return loom_reader_rows(reader, LOOM_TABLE_NODES, &sink, error) &&
           loom_reader_rows(reader, table, &sink, error);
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
    bool ns3 = format && g_ascii_strcasecmp(format, "ns3-fct") == 0;
    if (format && !ns3 && g_ascii_strcasecmp(format, "csv") != 0)
        return loom_fail(error, LOOM_ERROR_INPUT, "--format %s: expected csv or ns3-fct", format);
    if (ns3 && table != LOOM_TABLE_FLOWS)
        return loom_fail(error, LOOM_ERROR_INPUT, "--table %s: ns3-fct holds only flows", name);
    g_autoptr(loom_reader) reader = loom_reader_open(operands[0], error);
    g_autoptr(loom_text_draft) draft =
        reader && output ? loom_text_draft_begin(output, error) : NULL;
    if (!*error &&
        (ns3 ? export_ns3 : loom_export_csv)(reader, table, draft ? draft->out : stdout, error) &&
        draft)
        loom_text_draft_publish(draft, error);
    return 0;
}

const loom_command loom_export_command = {
    "export", "Write a table of a result file as text",
    "Usage: loomsim export RESULT.h5 [--format csv|ns3-fct] [--table NAME] [-o FILE]\n"
    "\n"
    "  --format NAME  csv (the default), or ns3-fct: flows in the ns-3 HPCC simulator's columns\n"
    "  --table NAME   flows (the default), operations, steps, ports, nodes, links, jobs,\n"
    "                 series/ports, series/flows or series/cc\n"
    "  -o FILE        Write there, not to standard output\n",
    run};

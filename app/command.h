/* Declares the commands of the loomsim program, and the helpers that they share. */
#pragma once

#include "analysis/results/output.h"
#include "scenario/schema/param.h"

typedef struct {
    const char *name;
    const char *purpose; /* one line, for the list of commands */
    const char *help;    /* its first line is the usage */
    /* Returns the exit status. If it sets the error, that is printed and its code is the status. */
    int (*run)(char **arguments, GError **error);
} loom_command;

extern const loom_command loom_run_command, loom_params_command, loom_export_command,
    loom_validate_command, loom_import_command, loom_sweep_command, loom_tune_command,
    loom_audit_command, loom_report_command, loom_scan_command, loom_topology_command,
    loom_diagnose_command, loom_counters_command, loom_delays_command, loom_forecast_command,
    loom_init_command, loom_calibrate_command;

/* Rows of a table of options. Texts are taken as bytes, whatever the locale. */
/* clang-format off */
#define LOOM_TEXT_FLAG(name, letter, field) {name, letter, 0, G_OPTION_ARG_FILENAME, &(field), NULL, NULL}
#define LOOM_LIST_FLAG(name, field) {name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(field), NULL, NULL}
#define LOOM_BARE_FLAG(name, field) {name, 0, 0, G_OPTION_ARG_NONE, &(field), NULL, NULL}
/* clang-format on */

/* Returns the operands, of which there must be `least` to `most`; or NULL. */
GStrv loom_parse_options(const loom_command *command, char **arguments, const GOptionEntry *options,
                         guint least, guint most, GError **error);

/* Reads a flag's text as the quantity that `param`, named after the flag, describes. Without a text
 * the field is left alone. */
bool loom_read_flag(const loom_param *param, const char *text, void *field, GError **error);

void loom_print_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void loom_print_warnings(const GPtrArray *warnings);

/* Refuses an -o that would replace an input, or a file of another kind. `output` may be NULL. */
bool loom_check_output_flag(const char *output, loom_output_kind kind, GError **error);

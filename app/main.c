/* The program starts here. It runs the command that the first argument names, and turns an error
 * into a message and an exit status. */
#include "analysis/results/draft.h"
#include "app/command.h"
#include "app/man_page.h"
#include "scenario/formats/inputs.h"
#include "scenario/schema/setting.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const loom_command *const commands[] = {
    &loom_init_command,     &loom_run_command,      &loom_sweep_command,     &loom_audit_command,
    &loom_tune_command,     &loom_scan_command,     &loom_calibrate_command, &loom_report_command,
    &loom_diagnose_command, &loom_counters_command, &loom_delays_command,    &loom_forecast_command,
    &loom_params_command,   &loom_export_command,   &loom_import_command,    &loom_topology_command,
    &loom_validate_command};

static void print_usage(FILE *out) {
    fputs("loomsim simulates AI training fabrics, packet by packet.\n\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  loomsim %-9s %s\n", commands[i]->name, commands[i]->purpose);
    fputs("\nFor more, try `loomsim COMMAND --help`.\n", out);
}

static bool asks_for_help(char **arguments) {
    return g_strv_contains((const char *const *)arguments, "--help") ||
           g_strv_contains((const char *const *)arguments, "-h");
}

static int dispatch(char **arguments, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_ptr_array_add(names, (char *)commands[i]->name);
        if (strcmp(arguments[0], commands[i]->name) != 0)
            continue;
        if (!asks_for_help(arguments))
            return commands[i]->run(arguments, error);
        fputs(commands[i]->help, stdout);
        return 0;
    }
    g_autofree char *hint = loom_hint(arguments[0], names);
    if (strcmp(arguments[0], "--version") == 0)
        puts("loomsim " LOOM_VERSION);
    else if (strcmp(arguments[0], "--man") == 0)
        loom_print_man_page(commands, G_N_ELEMENTS(commands));
    else if (strcmp(arguments[0], "help") == 0 || asks_for_help(arguments))
        print_usage(stdout);
    else
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT,
                    "unknown command \"%s\"%s See `loomsim --help`.", arguments[0], hint);
    return 0;
}

/* Reports a lack of memory in the user's terms. GLib would abort, with a message for
 * programmers. */
static void on_fatal_error(const char *domain, GLogLevelFlags level, const char *message,
                           void *data) {
    if (!strstr(message, "failed to allocate")) {
        g_log_default_handler(domain, level, message, data);
        return;
    }
    fputs("loomsim: out of memory\n", stderr);
    _exit(LOOM_ERROR_ENVIRONMENT);
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_usage(stderr);
        return LOOM_ERROR_INPUT;
    }
    g_set_prgname(arguments[0]);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_error, NULL);
    g_log_set_handler(NULL, G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_error, NULL);
    loom_log_inputs_of_process();
    signal(SIGXFSZ, SIG_IGN); /* a size limit then shows as a failed write */
    g_autoptr(GError) error = NULL;
    int status = dispatch(arguments + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !error)
        loom_fail_to_write(&error, "to standard output");
    if (!error)
        return status;
    fprintf(stderr, "loomsim: %s\n", error->message);
    return error->code;
}

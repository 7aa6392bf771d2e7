/* The commands, and what they share. */
#pragma once

#include "sim/error.h"

typedef struct {
    const char *name, *purpose;
    const char *help; /* its first line is the usage */
    /* Returns the exit status. If it sets the error, that is printed and its code is the status. */
    int (*run)(char **arguments, GError **error);
} loom_command;

extern const loom_command loom_run_command, loom_params_command, loom_export_command,
    loom_validate_command;

/* Returns the operands, of which there must be `least` to `most`; or NULL. */
GStrv loom_parse_options(const loom_command *command, char **arguments, const GOptionEntry *options,
                         guint least, guint most, GError **error);

/* Refuses an output that would replace a file of the other kind, such as a scenario. */
bool loom_check_output(const char *output, bool hdf5, GError **error);

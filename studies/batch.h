/* Runs commands as child processes, several at a time. */
#pragma once

#include "sim/error.h"

typedef struct {
    GStrv arguments;
    const char *folder; /* to run in */
    int status;         /* its exit status; 128 + a signal; or -1 if it never ran */
    char *messages;     /* its standard error */
} loom_child;

/* An array of loom_child, which frees what they hold. */
GArray *loom_batch_of_children(void);

/* Once one has failed, no more are started. Returns that one, or NULL. */
const loom_child *loom_run_children(GArray *children, guint at_once);

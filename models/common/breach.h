/* A *breach* is a plug-in's breaking of a rule of its header. The node that sees one notes it, and
 * does nothing of what was asked. The run stops at its next look. */
#pragma once

#include "models/common/fabric_config.h"
#include "sim/node.h"

typedef struct loom_breach {
    loom_time time;
    char *text; /* or NULL */
} loom_breach;

/* `format` completes "the algorithm NAME ...". Only a node's first breach is kept. */
void loom_breach_note(const loom_fabric_config *fabric, const loom_node *node, const char *name,
                      const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Between windows. Fails with the earliest, if there is any. */
bool loom_breaches_check(const loom_fabric_config *fabric, GError **error);

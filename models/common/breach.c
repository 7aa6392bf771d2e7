/* Keeps each node's first breach of a rule, and reports the earliest. */
#include "models/common/breach.h"

void loom_breach_note(const loom_fabric_config *fabric, const loom_node *node, const char *name,
                      const char *format, ...) {
    loom_breach *own = &fabric->breaches[node->id];
    if (own->text)
        return;
    va_list values;
    va_start(values, format);
    g_autofree char *deed = g_strdup_vprintf(format, values);
    va_end(values);
    *own = (loom_breach){node->now,
                         g_strdup_printf("at %s after %s, the algorithm %s %s",
                                         loom_graph_name(fabric->graph, node->id),
                                         loom_show_time((double)node->now).text, name, deed)};
}

bool loom_breaches_check(const loom_fabric_config *fabric, GError **error) {
    const loom_breach *first = NULL;
    for (uint32_t node = 0; node < fabric->graph->vertices->len; node++) {
        const loom_breach *own = &fabric->breaches[node];
        first = own->text && (!first || own->time < first->time) ? own : first;
    }
    return !first || loom_fail(error, LOOM_ERROR_INPUT, "%s", first->text);
}

#include "analysis/layout.h"

#include <string.h>

loom_layout *loom_layout_read(loom_reader *reader, GError **error) {
    g_autoptr(loom_layout) layout = g_new0(loom_layout, 1);
    layout->nodes = loom_reader_table(reader, LOOM_TABLE_NODES, error);
    layout->jobs = layout->nodes ? loom_reader_table(reader, LOOM_TABLE_JOBS, error) : NULL;
    return layout->jobs ? g_steal_pointer(&layout) : NULL;
}

void loom_layout_free(loom_layout *layout) {
    g_clear_pointer(&layout->nodes, g_array_unref);
    g_clear_pointer(&layout->jobs, g_array_unref);
    g_free(layout);
}

const char *loom_node_name(const loom_layout *layout, uint32_t node) {
    return node < layout->nodes->len ? g_array_index(layout->nodes, loom_node_row, node).name : "?";
}

const char *loom_job_name(const loom_layout *layout, uint32_t job) {
    return job < layout->jobs->len ? g_array_index(layout->jobs, loom_job_row, job).name : "?";
}

char *loom_pair_name(const loom_layout *layout, uint32_t from, uint32_t to) {
    return g_strconcat(loom_node_name(layout, from), "->", loom_node_name(layout, to), NULL);
}

bool loom_is_communication(const loom_operation_row *operation) {
    static const char *const others[] = {"compute", "host", "marker", NULL};
    return !g_strv_contains(others, operation->kind);
}

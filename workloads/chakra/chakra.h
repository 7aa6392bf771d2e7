/* The parts of the Chakra reader. */
#pragma once

#include "workloads/traces/trace.h"

/* files.c: each rank's file, in order, from a folder, one rank's file, or the files' prefix. */
GPtrArray *loom_chakra_find_files(const loom_setting *path, GError **error);

/* decode.c: one rank's file. Sizes are left as the file has them. */
typedef struct {
    loom_trace_groups *groups;
    int64_t flop_rate;
    bool used_flop_rate;
    uint64_t untimed_nodes, communication_nodes;
} loom_chakra_reader;

bool loom_chakra_decode(loom_chakra_reader *reader, const char *path, uint32_t rank,
                        loom_task_graph *graph, GError **error);

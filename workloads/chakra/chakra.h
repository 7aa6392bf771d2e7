/* The parts of the Chakra reader. */
#pragma once

#include "workloads/program.h"

/* files.c: each rank's file, in order, from a folder, one rank's file, or the files' prefix. */
GPtrArray *loom_chakra_find_files(const loom_setting *path, GError **error);

/* groups.c: process groups, from their names to their ranks. */
typedef struct {
    loom_job *job;
    GHashTable *defined;   /* name to a GArray of ranks; an empty one means all */
    GHashTable *used;      /* name to its index in the program */
    const char *file;      /* the definitions came from, or NULL */
    uint32_t highest_rank; /* in any definition */
} loom_chakra_groups;

void loom_chakra_groups_init(loom_chakra_groups *groups, loom_job *job);
void loom_chakra_groups_clear(loom_chakra_groups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_chakra_groups, loom_chakra_groups_clear)

bool loom_chakra_groups_read(loom_chakra_groups *groups, const char *path, GError **error);
/* Takes the definitions in the inputs of a process_group:init node, where it can read them. */
void loom_chakra_groups_read_embedded(loom_chakra_groups *groups, const char *inputs);
/* Notes that a rank uses the group, and returns its index. */
uint32_t loom_chakra_groups_use(loom_chakra_groups *groups, const char *name, uint32_t rank);
/* After every rank has been read: settles the members of each group that is used. */
bool loom_chakra_groups_resolve(loom_chakra_groups *groups, GError **error);

/* decode.c: one rank's file. Sizes are left as the file has them. */
typedef struct {
    loom_chakra_groups *groups;
    int64_t flop_rate;
    bool used_flop_rate;
    uint64_t untimed_nodes, communication_nodes;
} loom_chakra_reader;

bool loom_chakra_decode(loom_chakra_reader *reader, const char *path, uint32_t rank,
                        loom_task_graph *graph, GError **error);

/* match.c: checks that the ranks agree on what they do together, and converts the sizes. */
bool loom_chakra_match(loom_job *job, const GPtrArray *files, GError **error);

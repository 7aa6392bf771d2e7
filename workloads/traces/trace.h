/* The readers of recorded traces share these parts. */
#pragma once

#include "scenario/formats/json_file.h"
#include "workloads/job/kind.h"
#include "workloads/tasks/program.h"

/* groups.c: process groups, from their names to their ranks. */
typedef struct {
    loom_job *job;
    GHashTable *defined;   /* name to a GArray of ranks; an empty one means all */
    GHashTable *used;      /* name to its index in the program */
    const char *file;      /* the definitions came from, or NULL */
    uint32_t highest_rank; /* in any definition */
} loom_trace_groups;

void loom_trace_groups_init(loom_trace_groups *groups, loom_job *job);
void loom_trace_groups_clear(loom_trace_groups *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_trace_groups, loom_trace_groups_clear)

bool loom_trace_groups_read(loom_trace_groups *groups, const char *path, GError **error);
/* Returns whether the JSON is a list of distinct ranks. The first definition of a name holds. */
bool loom_trace_groups_define(loom_trace_groups *groups, const char *name, const json_t *list);
/* Takes the definitions in the inputs of a process_group:init node, where it can read them. */
void loom_trace_groups_read_embedded(loom_trace_groups *groups, const char *inputs);
/* Notes that a rank uses the group, and returns its index. */
uint32_t loom_trace_groups_use(loom_trace_groups *groups, const char *name, uint32_t rank);
/* After every rank has been read: settles the members of each group that is used. One that is not
 * defined has the ranks that use it. */
bool loom_trace_groups_resolve(loom_trace_groups *groups, GError **error);
bool loom_trace_group_is_defined(const loom_trace_groups *groups, const char *name);

/* kernels.c: what a kernel's name says of it. */
typedef enum {
    LOOM_KERNEL_COMPUTES,
    LOOM_KERNEL_OF_NCCL, /* or of RCCL */
    LOOM_KERNEL_OUTSIDE_NCCL,
} loom_kernel_kind;

loom_kernel_kind loom_kernel_kind_of(const char *name);

struct loom_kernel_tally {
    int64_t count;
    double time; /* picoseconds, summed */
    loom_time longest;
    char name[LOOM_NAME_BYTES]; /* of the longest */
};

/* Kernels that communicate, and of which too little was recorded to simulate that. */
typedef struct {
    struct loom_kernel_tally nccl;
    struct loom_kernel_tally others; /* of other libraries */
} loom_kept_kernels;

/* Turns a task of compute into communication that lasts as long, and counts it. */
void loom_keep_recorded_time(loom_kept_kernels *kept, loom_kernel_kind kind, loom_task *task);
/* The advice ends the warning of NCCL's kernels. */
void loom_warn_of_kept_kernels(loom_job *job, const loom_kept_kernels *kept, const char *advice);

/* match.c: checks that the ranks agree on what they do together, and converts the sizes. */
bool loom_trace_match(loom_job *job, const GPtrArray *files, GError **error);

/* A trace gives a rank's input, and a gather's whole buffer holds every rank's. This takes its size
 * from the inputs of `counted` ranks to those of `ranks`. Other tasks stay as they are. */
void loom_trace_widen_gather(loom_task *task, uint64_t counted, uint64_t ranks);

/* A send without a receive would otherwise go unnoticed. */
void loom_trace_warn_of_unreceived(loom_job *job);

/* replay.c: runs the recorded ranks' graphs in turn on this many ranks, which may be LOOM_AUTO.
 * The job had `recorded_on` ranks, of which some may have no file. */
bool loom_trace_replay_on(loom_job *job, int64_t recorded_on, int64_t ranks, GError **error);

#define LOOM_REPLAY_RANKS                                                                          \
    LOOM_KEY(ranks), LOOM_RANK_NUMBER("1"),                                                        \
        .fallback = "auto",                                                                        \
        .help = "Ranks to replay a data-parallel trace on. auto: as many as were recorded."

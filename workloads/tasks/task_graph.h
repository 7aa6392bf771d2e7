/* A *task graph* is what one rank does in one step. A *task* is a piece of compute or of
 * communication, and may *need* other tasks to finish first. Tasks of one *stream* run in the
 * order in which they were added, as on a CUDA stream; this is unrelated to the streams of
 * sim/message.h. A graph is written task by task, and then *sealed*.
 *
 * Invariants:
 * - A graph is sealed once, and gains no dependencies after that.
 * - Every dependency joins two of its own tasks, and a graph that runs has no cycle.
 * - The n-th collective of a group is the same one in the graphs of all its ranks.
 * - Once its job runs it never changes, so ranks on any thread may share it. */
#pragma once

#include "topologies/offload.h"
#include "workloads/collectives/schedule.h"

typedef enum {
    LOOM_TASK_COMPUTE, /* on the device */
    LOOM_TASK_HOST,
    LOOM_TASK_MARKER,   /* takes no time */
    LOOM_TASK_TRANSFER, /* communication that lasts as recorded, and sends nothing */
    LOOM_TASK_COMMUNICATION,
} loom_task_kind;

/* Compute with no stream takes the device in the order in which it becomes ready. */
#define LOOM_NO_STREAM INT64_MIN

/* As the peer or the tag of a receive. */
#define LOOM_ANY UINT32_MAX

enum { LOOM_MOST_TASKS = 1 << 24 };

/* What else a task of compute stands for, as task_writer.h has folded it in. */
typedef struct {
    loom_time exchanges; /* the part of its duration that is tensor-parallel communication */
    loom_time on_host;   /* the part in which the device waits for the host */
    /* If it `meets`, it has collectives of its `group`, whose ranks share a host and a graph. A
     * rank then gets at most `lead` ahead of the last to start it. */
    loom_time lead;
    bool meets;
} loom_fold;

typedef struct {
    int64_t id; /* as the user knows it */
    const char *name;
    loom_task_kind kind;
    int64_t stream; /* tasks of a stream run one at a time, in the order in which they were added */
    loom_time duration; /* unless it is simulated communication */
    loom_fold fold;     /* of compute */

    loom_op op;        /* of communication */
    uint64_t bytes;    /* the whole buffer, as in nccl-tests */
    uint32_t group;    /* of a collective: an index into the program's groups, or a role */
    uint32_t sequence; /* how many collectives of that group come before it */
    bool empty;        /* the rank has nothing to send or receive */
    bool sizes_differ; /* other ranks of the collective may give it other `bytes` */
    uint32_t peer;     /* of a send or receive: a place in its group, or LOOM_ANY */
    uint32_t tag;      /* of a send or receive, or LOOM_ANY */

    union {
        const loom_traffic *traffic; /* of an all-to-all, or NULL */
        const GArray *lookups;       /* of a get, whose owners are ranks */
    };
    loom_skew skew;     /* of an all-to-all */
    uint8_t use;        /* a loom_use */
    uint16_t processor; /* that compute with no stream queues for */

    float tail;     /* seconds from its end to its step's end; 0 unless tails.h has set it */
    uint32_t needs; /* the number of tasks that must finish first */
} loom_task;

static inline bool loom_task_is_collective(const loom_task *task) {
    return task->kind == LOOM_TASK_COMMUNICATION && task->op < LOOM_OP_SEND;
}

typedef struct {
    GArray *tasks;        /* of loom_task */
    GStringChunk *names;  /* owns the tasks' names */
    GArray *edges;        /* the dependencies; NULL once it is sealed */
    uint32_t processors;  /* how many its tasks queue for */
    int64_t memory_bytes; /* that its GPU holds, if that is known */
    /* By task: where its successors begin, and those of the task before end. */
    uint32_t *first_successor;
    uint32_t *successors; /* indexes of the tasks that need each task */
} loom_task_graph;

loom_task_graph *loom_task_graph_new(void);
void loom_task_graph_free(loom_task_graph *graph);

/* Copies the task and its name, and returns its index. */
uint32_t loom_task_graph_add(loom_task_graph *graph, loom_task task);
/* Makes the task at index `after` need the one at `before`. */
void loom_task_graph_require(loom_task_graph *graph, uint32_t before, uint32_t after);

/* Orders each stream and numbers the collectives. Returns NULL, or a cycle in words. */
char *loom_task_graph_seal(loom_task_graph *graph);

static inline loom_task *loom_task_at(const loom_task_graph *graph, uint32_t index) {
    return &g_array_index(graph->tasks, loom_task, index);
}

const char *loom_task_kind_name(const loom_task *task);

/* The readers of SimAI's and AICB's workloads share these declarations. */
#pragma once

#include "scenario/formats/lines.h"
#include "workloads/tasks/program.h"
#include "workloads/tasks/task_writer.h"

typedef enum {
    LOOM_SIMAI_TP,
    LOOM_SIMAI_DP,
    LOOM_SIMAI_EP,
    LOOM_SIMAI_DP_EP,
    LOOM_SIMAI_EP_TP,
    LOOM_SIMAI_PP,
    LOOM_SIMAI_EMBEDDING, /* the first stage and the last */
    LOOM_SIMAI_ALL,
    LOOM_SIMAI_ROLES
} loom_simai_role;

typedef struct {
    int64_t tp;           /* the tensor-parallel degree */
    int64_t ep;           /* the expert-parallel degree */
    int64_t pp;           /* pipeline stages */
    int64_t dp;           /* the data-parallel degree; 0 if the file does not say */
    int64_t gpus;         /* 0 if the file does not say */
    bool experts_span_tp; /* an expert group is `ep` ranks in a row, whatever their tensor groups */
    bool experts_fill_dp; /* `ep` is to be `dp`, as the file does not say */
    bool lacks_stages;    /* the pipeline's stages all do the same */
    GPtrArray *graphs;    /* one for each stage, or one for all */
} loom_simai_job;

/* Returns its index. The main stream is 0. */
static inline uint32_t loom_simai_add(loom_task_writer *writer, const char *name, loom_op op,
                                      loom_simai_role role, int64_t bytes, int64_t stream) {
    static const uint8_t uses[] = {LOOM_FOR_TENSOR, LOOM_FOR_DATA,   LOOM_FOR_EXPERT,
                                   LOOM_FOR_DATA,   LOOM_FOR_EXPERT, LOOM_FOR_PIPELINE,
                                   LOOM_FOR_DATA,   LOOM_FOR_OTHER};
    return loom_task_writer_add(writer, (loom_task){.name = name,
                                                    .kind = LOOM_TASK_COMMUNICATION,
                                                    .stream = stream,
                                                    .op = op,
                                                    .bytes = (uint64_t)bytes,
                                                    .group = role,
                                                    .empty = bytes == 0 && op < LOOM_OP_BARRIER,
                                                    .use = uses[role]});
}

/* layers.c */
bool loom_simai_read_layers(loom_simai_job *self, loom_lines *lines, loom_scenario *scenario,
                            GError **error);

/* aicb.c: `text` is cut up. */
bool loom_simai_read_aicb(loom_simai_job *job, char *text, const char *path,
                          loom_scenario *scenario, GError **error);

typedef struct {
    const char *name;
    unsigned line;
    bool computes;
    loom_time duration; /* if it computes */
    loom_op op;         /* if not */
    loom_simai_role role;
    int64_t bytes;
    int neighbour; /* of a send or receive: 1 for the next stage, or -1; else 0 */
} loom_aicb_row;

typedef struct {
    const char *path;
    GPtrArray *stages; /* each an array of loom_aicb_row */
} loom_aicb_tables;

/* stages.c: gives the job its graphs, once it has its degrees. */
bool loom_aicb_write_stages(loom_simai_job *job, const loom_aicb_tables *tables, GError **error);

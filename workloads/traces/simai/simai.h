/* The readers of SimAI's and AICB's workloads share these declarations. All ranks run one graph. */
#pragma once

#include "scenario/formats/lines.h"
#include "workloads/tasks/program.h"
#include "workloads/tasks/task_writer.h"

typedef enum {
    LOOM_SIMAI_TP,
    LOOM_SIMAI_DP,
    LOOM_SIMAI_EP,
    LOOM_SIMAI_DP_EP,
    LOOM_SIMAI_ROLES
} loom_simai_role;

typedef struct {
    int64_t tp;           /* the tensor-parallel degree */
    int64_t ep;           /* the expert-parallel degree */
    int64_t pp;           /* pipeline stages */
    int64_t dp;           /* the data-parallel degree; 0 if the file does not say */
    int64_t gpus;         /* 0 if the file does not say */
    bool experts_span_tp; /* an expert group is `ep` ranks in a row, whatever their tensor groups */
    int64_t group_sizes[LOOM_SIMAI_ROLES]; /* as AICB's rows give them, or 0 */
    loom_task_writer writer;
} loom_simai_job;

/* Returns its index. The main stream is 0. */
static inline uint32_t loom_simai_add(loom_simai_job *self, const char *name, loom_op op,
                                      loom_simai_role role, int64_t bytes, int64_t stream) {
    static const uint8_t uses[] = {LOOM_FOR_TENSOR, LOOM_FOR_DATA, LOOM_FOR_EXPERT, LOOM_FOR_DATA};
    return loom_task_writer_add(&self->writer, (loom_task){.name = name,
                                                           .kind = LOOM_TASK_COMMUNICATION,
                                                           .stream = stream,
                                                           .op = op,
                                                           .bytes = (uint64_t)bytes,
                                                           .group = role,
                                                           .empty = bytes == 0,
                                                           .use = uses[role]});
}

bool loom_simai_read_layers(loom_simai_job *self, loom_lines *lines, loom_scenario *scenario,
                            GError **error);
/* `text` is cut up. */
bool loom_simai_read_aicb(loom_simai_job *self, char *text, const char *path, GError **error);

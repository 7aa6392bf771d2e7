/* Builds scans from what nccl-tests reports, which is the same in its text and in its JSON. */
#pragma once

#include "studies/scan/scan.h"

typedef struct {
    GPtrArray *scans;
    GPtrArray *warnings;
    loom_scan *scan;     /* of the test that is being read, or NULL */
    GHashTable *hosts;   /* from a name to the last loom_scan_rank on it */
    GHashTable *groups;  /* from a colour to its number */
    const char *next_op; /* the collective that has been announced for the next test */
    bool reduces;        /* the rows name a reduction operator */
} loom_nccl_log;

/* The flags that a test was run with. */
typedef struct {
    int64_t gpus_in_thread; /* -g */
    int64_t aggregated;     /* -m */
    int64_t graph_launches; /* -G */
} loom_nccl_flags;

/* A size's results, out of place. */
typedef struct {
    double size;    /* bytes */
    double time_us; /* of one collective */
    double algbw;   /* GB/s */
    double busbw;   /* GB/s */
    bool reduces;
} loom_nccl_row;

#define LOOM_NCCL_BLOCKING                                                                         \
    "with -z its times include the host's wait for each collective, which is not simulated"

/* log.c */
/* The next test is of this program, such as all_reduce_perf. */
void loom_nccl_log_announce(loom_nccl_log *self, const char *program);
bool loom_nccl_log_begin_test(loom_nccl_log *self, const loom_setting *place, loom_nccl_flags flags,
                              GError **error);
/* `colour` and `gpu` are empty where the log lacks them. */
bool loom_nccl_log_add_rank(loom_nccl_log *self, const loom_setting *place, int64_t rank,
                            const char *host, const char *colour, const char *gpu, GError **error);
bool loom_nccl_log_add_row(loom_nccl_log *self, const loom_setting *place, loom_nccl_row row,
                           GError **error);
void loom_nccl_log_warn(loom_nccl_log *self, const loom_setting *place, const char *text);
bool loom_nccl_log_refuse_host_times(const loom_setting *place, GError **error);

/* log_text.c and log_json.c */
bool loom_nccl_log_read_text(loom_nccl_log *self, const char *text, const char *path,
                             GError **error);
bool loom_nccl_log_read_json(loom_nccl_log *self, const char *text, const char *path,
                             GError **error);

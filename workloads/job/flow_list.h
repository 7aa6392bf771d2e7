/* The plan of a job may be a list of flows. A *flow* is one message from a rank to another. It
 * starts at a given time, or when a *trigger* releases it. Other flows activate triggers as they
 * end. */
#pragma once

#include "workloads/job/job.h"

enum { LOOM_MOST_FLOWS = 1 << 26 };

typedef struct {
    int64_t src;            /* a rank */
    int64_t dst;            /* a rank */
    int64_t size;           /* bytes */
    loom_time start;        /* after the step's; LOOM_NEVER if it waits for a trigger */
    uint32_t when_sent;     /* the trigger that its sender activates, counted from 1; or 0 */
    uint32_t when_received; /* the trigger that its receiver activates, counted from 1; or 0 */
    uint32_t
        after_opener;  /* if connections are kept, it uses that of the flow this many before it */
    uint16_t dst_port; /* only labels its row */
    uint8_t dscp;
    bool has_dscp; /* if not, it has the job's */
    bool warm_up;  /* only labels its row */
} loom_flow;

typedef struct {
    GArray *waiting;    /* indexes of flows */
    uint32_t needed;    /* activations that release them all */
    bool one_at_a_time; /* each activation releases the next instead */
    unsigned line;      /* of the file that declares it */
} loom_trigger;

/* Blames `setting` if the flow is impossible. */
bool loom_job_add_flow(loom_job *job, loom_flow flow, const loom_setting *setting, GError **error);

static inline loom_trigger *loom_job_trigger(const loom_job *job, uint32_t number) {
    return &g_array_index(job->plan.triggers, loom_trigger, number - 1);
}

/* Reads how the flows are posted, once all are added, and delays them by their jitter. */
extern const loom_param loom_posting_params[];
bool loom_job_read_posting(loom_job *job, GError **error);

/* The flows that its `activation`-th activation releases. */
static inline const uint32_t *loom_trigger_releases(const loom_trigger *trigger,
                                                    uint32_t activation, guint *count) {
    const uint32_t *waiting = (const uint32_t *)trigger->waiting->data;
    if (!trigger->one_at_a_time) {
        *count = activation == trigger->needed ? trigger->waiting->len : 0;
        return waiting;
    }
    *count = activation <= trigger->waiting->len;
    return *count ? &waiting[activation - 1] : NULL;
}

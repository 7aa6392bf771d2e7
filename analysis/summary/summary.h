/* The summary of a run is worked out from its rows as they stream by. summary.c states the
 * rules. */
#pragma once

#include "analysis/summary/critical_path.h"
#include "analysis/summary/distribution.h"

typedef enum {
    LOOM_COMPLETED,
    LOOM_STOPPED,
    LOOM_STALLED,
    LOOM_FAILED,
    LOOM_INTERRUPTED
} loom_status;

typedef enum { LOOM_AT_PACKET, LOOM_AT_FLOW, LOOM_AT_HYBRID } loom_fidelity;

typedef struct {
    loom_status status;
    loom_time sim_time;
    double wall_seconds;
    loom_fidelity fidelity;    /* at which it ran */
    bool hybrid_could_serve;   /* it was a long run of packets, which hybrid fidelity can do */
    const char *why_no_trains; /* at hybrid fidelity; or NULL */
} loom_outcome;

/* The running sums of one job. */
typedef struct {
    loom_job_row row;
    uint64_t step_rows;     /* seen so far; ranks × steps once it has finished */
    GArray *ranks;          /* each rank's sums */
    loom_time start;        /* when it got its GPUs; LOOM_NEVER while it queues */
    loom_time end;          /* of its latest step */
    int64_t bytes;          /* payload of its completed messages */
    double flow_time;       /* picoseconds, summed over its messages */
    double ideal_flow_time; /* the same sum in an idle fabric */
    GArray *gpus;           /* of uint64_t: each rank's host << 32, plus its GPU */
    bool has_path;
    loom_path_row path; /* the one that ends last, but with the highest working_ps of any rank */
    loom_distribution first_token; /* picoseconds from each request's arrival to its first token */
    loom_distribution token_interval; /* picoseconds for each later token */
    GArray *shards;                   /* of loom_shard_row */
    double time_alone;                /* picoseconds; NAN unless it has been run again by itself */
} loom_job_tally;

/* A job, seen from the rank that computes longest. Times are picoseconds a step, except `time`. */
typedef struct {
    bool finished;
    double time; /* picoseconds for the whole job */
    double step_time;
    double compute;
    double host;                /* the part of `compute` that is on the CPU */
    double exposed_comm;        /* communication that no compute hid */
    double algorithm_bandwidth; /* bytes a second; NAN without collectives */
    double bus_bandwidth;       /* bytes a second; NAN without collectives */
    double goodput;             /* all ranks' payload, in bytes a second */

    double queued;             /* picoseconds that it waited for GPUs */
    double slowdown;           /* its time over its time alone; NAN if that is unknown */
    double sample_rate;        /* samples a second; NAN except for a DLRM */
    double token_rate;         /* tokens a second; NAN except for a model */
    double mfu;                /* model FLOPs utilisation, 0 to 1; NAN except for a model */
    const char *mfu_precision; /* of the peak that MFU is a share of, or NULL */
} loom_job_result;

typedef struct {
    loom_outcome outcome;
    uint64_t digest;
    GArray *nodes;      /* of loom_node_row */
    GArray *ports;      /* of loom_port_row */
    GArray *jobs;       /* of loom_job_tally */
    GArray *cuts;       /* of loom_cut_row */
    GArray *cables;     /* of loom_cable_row */
    GString *nic_model; /* the phrases of all NIC models, joined */
    GPtrArray *implied; /* of text: the settings that others switched on */
    int64_t faults;     /* times that a fault struck */
    loom_fault_row first_faults[4];
    int64_t operations;         /* finished tasks */
    int64_t flows;              /* messages */
    int64_t completed;          /* messages that completed */
    int64_t warm_up;            /* messages that statistics leave out */
    int64_t fallbacks;          /* summed over messages */
    double timeout_wait;        /* picoseconds, summed over queue pairs */
    int64_t sent_packets;       /* of data, by all NICs */
    loom_distribution fct;      /* completion times, in picoseconds */
    loom_distribution slowdown; /* completion times over their ideals */
    loom_offload_row offloads;  /* sums over all switches, but the largest peak_entries */
    loom_port_row total;        /* sums over all ports, but the longest queue and wait for credit */
} loom_summary;

loom_summary *loom_summary_new(void);
void loom_summary_free(loom_summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_summary, loom_summary_free)

void loom_summary_take(loom_summary *summary, loom_table_id table, const void *row);

const char *loom_status_name(loom_status status);
const char *loom_fidelity_name(loom_fidelity fidelity);
loom_job_result loom_job_result_of(const loom_job_tally *job);

/* Where four in five real steps fall. */
typedef struct {
    double low; /* picoseconds; NAN unless the job trains a model */
    double high;
    const char *unmeasured; /* why the range may be too narrow, or NULL */
} loom_step_range;

loom_step_range loom_job_step_range(const loom_job_tally *job);

static inline loom_job_tally *loom_summary_job(const loom_summary *summary, guint index) {
    return &g_array_index(summary->jobs, loom_job_tally, index);
}

/* For a job that finished, and has one. */
static inline loom_critical_path loom_job_path(const loom_job_tally *job) {
    return loom_critical_path_of(&job->row, &job->path.breakdown, job->path.working_ps);
}

/* Past this share, the seed can move a result by more than its digits suggest. */
#define LOOM_ONE_DRAW_SHARE 0.05

/* The share of a job's step, or for a job of flows of their completion times, that went to queues,
 * pauses, rate cuts and losses in the network. NAN if nothing measures it. */
double loom_job_congestion(const loom_job_tally *job);

/* The share of all GPUs' time that jobs held, from the first arrival on. */
double loom_summary_utilisation(const loom_summary *summary);
int64_t loom_summary_gpus(const loom_summary *summary);

static inline bool loom_summary_has_offloads(const loom_summary *summary) {
    return summary->offloads.requests + summary->offloads.all_reduces + summary->offloads.refusals >
           0;
}

/* How the NICs' data packets were simulated. The shares add up to 1. */
typedef struct {
    double packets; /* one by one */
    double trains;
    double fluid;
    double skipped;
    double reused;
} loom_packet_shares;

loom_packet_shares loom_summary_shares(const loom_summary *summary);

/* The cut whose bytes take longest, or NULL. */
const loom_cut_row *loom_summary_narrowest_cut(const loom_summary *summary);

static inline int64_t loom_port_drops(const loom_port_row *port) {
    return port->link_drops + port->buffer_drops + port->headroom_drops + port->watchdog_drops;
}

/* summary_text.c and summary_json.c. `file` is the saved result's name, or NULL. */
char *loom_summary_text(loom_summary *summary, const char *file);
char *loom_summary_json(loom_summary *summary, const char *file);

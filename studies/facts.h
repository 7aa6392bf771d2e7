/* Facts are what a scenario's fabric turns out to be once it is built. They are all that studies
 * see of the models. */
#pragma once

#include "scenario/schema/setting.h"
#include "studies/hops.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum {
    LOOM_LIMITED_BY_PFC_ALPHA,
    LOOM_LIMITED_BY_LOSSY_ALPHA,
    LOOM_LIMITED_BY_EQUAL_SHARE,
    LOOM_LIMITED_BY_QUEUE_SIZE,
    LOOM_LIMITED_BY_CREDITS,
} loom_port_limit;

/* The bytes of headroom that a cable and a rate call for. */
typedef struct {
    int64_t least; /* with less, the jobs' full frames can be dropped */
    int64_t
        worst; /* with this, nothing can; 0 for credits, and for automatic headroom of no chip */
    int64_t advised; /* for a real switch: that, and no less than its vendor's table */
} loom_headroom_needs;

/* Switch ports that are alike, and their queues for the jobs' data. Sizes are bytes. */
typedef struct {
    const char *tier;    /* interned, such as "leaf" */
    const char *example; /* interned: one of the ports, such as "leaf0->host0" */
    guint count;         /* of such ports */
    int64_t rate;        /* bit/s */
    loom_time delay;     /* of the cable, one way */

    bool marks; /* ECN is on */
    bool lossless;
    int64_t kmin;     /* the queue at which marking starts */
    int64_t kmax;     /* the queue from which every packet is marked */
    double pmax;      /* the probability of a mark just below kmax */
    int64_t headroom; /* of the lossless class that has least */
    loom_headroom_needs needs;
    /* The limits are what an ingress may hold before it is paused, or a lossy queue before it
     * drops. */
    int64_t limit_alone;        /* if no other port holds anything */
    int64_t limit_among_all;    /* if every port holds as much */
    loom_port_limit limited_by; /* what sets limit_alone */

    /* The remaining fields describe the whole switch. */
    uint32_t ports;
    int64_t buffer;
    int64_t pool;            /* the shared part of the buffer */
    int64_t set_aside;       /* for headroom and reserves */
    int64_t shared_headroom; /* negative if there is none */
    int64_t cell;
    int64_t partitions;          /* of the pool and of shared headroom */
    int64_t all_needed_headroom; /* if all ports are paused at once */
} loom_port_facts;

enum { LOOM_NO_ROW = -1 };

/* A headroom that a tier is set up with, beside what it has to hold. A row of a table has to hold
 * what its own rate and cable need, and what any port that takes it needs. */
typedef struct {
    const char *tier;
    const loom_setting *setting; /* a value or a table of the scenario; NULL for credits */
    int row;                     /* in the table, or LOOM_NO_ROW */
    int64_t bytes;
    loom_headroom_needs needs;
    int64_t borrowing_rate; /* bit/s of a port that uses this row as none has its own rate; or 0 */
} loom_headroom_facts;

/* What a calibration starts from: the keys of `server`, with "auto" resolved. */
typedef struct {
    int64_t nvlink_rate; /* bit/s */
    int64_t pcie_rate;   /* bit/s; 0 for no limit */
    int64_t ll_rate;     /* bit/s */
    loom_time proxy_delay;
    const char *gpu;      /* its type */
    double share_of_peak; /* that a large matrix product reaches */
    double kernel_speed;
    /* The rest is 0 unless the first job trains a model. */
    double attention_speed;
    double elementwise_speed;
    double expert_speed; /* 0 for a dense one too */
    loom_time layer_floor;
    const char *setup; /* interned, as in server.calibrated_on */
} loom_machine_facts;

typedef struct {
    GArray *headrooms; /* of loom_headroom_facts */
    GArray *ports;     /* of loom_port_facts, tier by tier */
    GArray *leaf_of;   /* of uint32_t: the switch, counted from 0, of each NIC that a GPU uses */
    GPtrArray *tiers;  /* the names of those that it has */
    uint32_t switches; /* how many it has */
    uint32_t ranks;    /* of the first job */
    GArray *gpu_of;    /* of uint32_t: for each in leaf_of, the GPU that sends through it */
    uint32_t gpus_in_host;
    bool has_servers;    /* with several GPUs, or a named one */
    int64_t line_rate;   /* bit/s, of the median host */
    int64_t dscp;        /* of the first job */
    loom_time rtt;       /* the longest, when idle */
    const char *cc;      /* interned: the congestion control */
    const char *variant; /* interned; may be NULL */
    bool heeds_marks;    /* the congestion control reacts to ECN */
    json_t *nic;         /* as in a run's summary, and whether it is `assumed` */
    json_t *wiring;      /* for a page's map; see analysis/report/map/wiring.h */

    loom_machine_facts machine;
    loom_time recorded_step;        /* in the first job's trace, in the mean; 0 if it marks none */
    const char *recorded_gpu;       /* interned: as that trace names it; or NULL */
    int64_t recorded_ranks;         /* of the whole job that it is from; or 0 */
    loom_time recorded_collectives; /* all of that trace's; or 0 */

    /* The rest is filled in only if some configuration was imported. */
    GArray *hops;           /* of loom_hop: node by node, and then any that have no link */
    int64_t longest_packet; /* bytes, as an MTU counts them */
    bool has_switch_ports;  /* some switch's were imported */
    bool has_pfc;           /* some switch does */
    bool nics_give_dscp;    /* some NIC's is set, and is not the job's */
    json_t *mismatches;     /* sentences on files, nodes and ports without a counterpart */
    json_t *assumptions;    /* sentences on what no file says */
} loom_facts;

/* What leaf_of counts. */
static inline const char *loom_facts_ends(const loom_facts *facts) {
    return facts->gpus_in_host > 1 ? "NICs" : "hosts";
}

static inline void loom_facts_free(loom_facts *facts) {
    g_array_unref(facts->headrooms);
    g_array_unref(facts->ports);
    g_array_unref(facts->leaf_of);
    g_array_unref(facts->gpu_of);
    g_ptr_array_unref(facts->tiers);
    json_decref(facts->nic);
    json_decref(facts->wiring);
    g_array_unref(facts->hops);
    json_decref(facts->mismatches);
    json_decref(facts->assumptions);
    g_free(facts);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_facts, loom_facts_free)

static inline const loom_port_facts *loom_facts_port(const loom_facts *facts, guint index) {
    return &g_array_index(facts->ports, loom_port_facts, index);
}

static inline const loom_hop *loom_facts_hop(const loom_facts *facts, guint index) {
    return &g_array_index(facts->hops, loom_hop, index);
}

static inline bool loom_port_has_credits(const loom_port_facts *port) {
    return port->limited_by == LOOM_LIMITED_BY_CREDITS;
}

static inline const loom_headroom_facts *loom_facts_headroom(const loom_facts *facts, guint index) {
    return &g_array_index(facts->headrooms, loom_headroom_facts, index);
}

/* The bandwidth-delay product, in bytes. */
static inline double loom_facts_bdp(const loom_facts *facts, int64_t rate) {
    return (double)rate / 8 * loom_seconds(facts->rtt);
}

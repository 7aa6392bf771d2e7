/* The settings under `switch`. */
#pragma once

#include "models/link/port.h"
#include "models/switch/headroom_table.h"

enum { LOOM_MOST_PARTITIONS = 4 };

typedef enum { LOOM_SHARING_DYNAMIC, LOOM_SHARING_STATIC } loom_sharing;
typedef enum { LOOM_PFC_STANDARD, LOOM_PFC_NS3 } loom_pfc_rules;
typedef enum {
    LOOM_WATCHDOG_OFF,
    LOOM_WATCHDOG_DROP,
    LOOM_WATCHDOG_FORWARD,
    LOOM_WATCHDOG_ALERT
} loom_watchdog_action;
typedef enum { LOOM_MARK_ON_ARRIVAL, LOOM_MARK_ON_DEPARTURE } loom_marking_point;
typedef enum { LOOM_LAST_HOP_AUTO, LOOM_LAST_HOP_MARKS, LOOM_LAST_HOP_SPARED } loom_last_hop_rule;

typedef struct {
    int64_t buffer;          /* bytes, or LOOM_AUTO */
    int64_t pool;            /* bytes, or LOOM_AUTO */
    int64_t shared_headroom; /* bytes; LOOM_AUTO: each port has its own */
    int64_t cell;            /* bytes */
    int64_t partitions;      /* of the pool and of shared headroom */
    int sharing;             /* a loom_sharing */
    loom_latency latency;
    bool pfc_enabled;
    bool has_credits;
    bool trims;
    int64_t credit_buffer; /* bytes for each lane of each port, or LOOM_AUTO */
    int64_t trim_dscp;
    double queue_bdps; /* a lossy queue's limit in bandwidth-delay products; LOOM_AUTO: none */
    int pfc_rules;     /* a loom_pfc_rules */
    loom_setting *class_list;
    int64_t traci_table; /* sums */
    int64_t traci_cache; /* rows */
    int64_t sharp_slots; /* all-reduces */
    loom_classes classes;
    bool lacks_lanes; /* its routes need more than a port has queues for */
    const loom_setting *buffer_setting;
} loom_switch_config;

/* Those that may differ between the ports and classes of one switch. */
typedef struct {
    int64_t reserve;    /* bytes */
    int64_t headroom;   /* bytes, or LOOM_AUTO */
    int64_t xon_offset; /* bytes, or LOOM_AUTO */
    int64_t quanta;     /* of 512 bit times */
    double alpha;       /* of a lossless class's threshold; see buffer.h */
    double lossy_alpha;
    int watchdog; /* a loom_watchdog_action */
    loom_time watchdog_detection;
    loom_time watchdog_restoration;
    bool ecn_enabled;
    int64_t kmin;          /* bytes */
    int64_t kmax;          /* bytes */
    int64_t kmin_per_gbps; /* bytes for each Gb/s of the port */
    int64_t kmax_per_gbps;
    double pmax;      /* the chance of a mark at kmax */
    double kmin_bdps; /* bandwidth-delay products, or LOOM_AUTO */
    double kmax_bdps;
    int last_hop; /* a loom_last_hop_rule */
    int mark_on;  /* a loom_marking_point */
    loom_setting *headroom_rows;
    loom_headroom_table headroom_table; /* those of them that are for the port's rate */
    const loom_setting *headroom_setting;
    loom_time configured_cable; /* as in loom_queue_setup */
    loom_time longest_cable;    /* likewise */
    int64_t own_headroom;       /* likewise */
    loom_setting *vendor_rows;
    loom_headroom_table vendor_table; /* likewise */
} loom_queue_config;

/* What a queue's automatic values follow. */
typedef struct {
    int64_t rate;     /* bit/s */
    int64_t ecn_step; /* as in loom_cc_needs */
    int64_t bdp;      /* bytes */
    int32_t
        is_last_hop; /* its port leads to a host. No flag is a bool, as padding would be hashed */
    int32_t spares_last_hop; /* as in loom_cc_needs */
    /* Of an imported port. */
    loom_time configured_cable; /* which picks its row of headroom; LOOM_AUTO: the link's does */
    loom_time longest_cable; /* that its switch sizes headroom for, without a row; or LOOM_AUTO */
    int64_t own_headroom;    /* bytes, if that row has less */
} loom_queue_setup;

/* Or NULL. */
static inline const loom_headroom_row *loom_queue_headroom_row(const loom_queue_config *config,
                                                               const loom_edge *edge) {
    return loom_headroom_row_for(&config->headroom_table, config->configured_cable == LOOM_AUTO
                                                              ? edge->cable.delay
                                                              : config->configured_cable);
}

extern const loom_param loom_switch_params[], loom_queue_params[], loom_ecn_scale_params[];

/* Both return new memory, or NULL. */
loom_switch_config *loom_switch_config_read(loom_layers layers, uint32_t lanes, GError **error);
loom_queue_config *loom_queue_config_read(loom_layers layers, loom_queue_setup setup,
                                          GError **error);

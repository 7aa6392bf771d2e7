/* These rows describe the fabric, and how its flows and ports fared. A name's ending gives its
 * unit: _ps is picoseconds, _bps is bit/s. No field may move; tables.h says why. */
#pragma once

#include "records/text.h"
#include "sim/clock.h"

#include <glib.h>
#include <stdbool.h>

/* A host or a switch. Hosts come first, so a host's node number is its host number. */
typedef struct {
    uint32_t node;
    uint32_t ports; /* how many it has */
    char name[LOOM_NAME_BYTES];
    char tier[LOOM_WORD_BYTES]; /* a loom_tier_name */
    int64_t buffer_bytes;
    int64_t shared_pool_bytes; /* the part of the buffer that all ports share */
    uint32_t file_id;          /* its id in an ns-3 topology file, or else `node` */
    uint32_t gpus;             /* 0 for a switch */
    uint32_t group;            /* of a dragonfly's switch, from 1; or 0 */
} loom_node_row;

/* A link between its ends a and b. */
typedef struct {
    uint32_t link;
    uint32_t a_node;
    uint32_t a_port;
    uint32_t b_node;
    uint32_t b_port;
    int64_t rate_bps;
    int64_t delay_ps; /* one way */
    double loss;      /* the probability that a packet is lost */
    double ber;       /* the bit error rate */
    double burst;     /* the mean length of a run of losses, in packets */
} loom_link_row;

/* A phrase that names a NIC model which ran, or a setting that another one switched on. */
typedef struct {
    char kind[LOOM_WORD_BYTES]; /* "nic" or "implied" */
    char text[4 * LOOM_NAME_BYTES];
} loom_model_row;

/* What an imported link is called where it is installed. */
typedef struct {
    uint32_t link;
    uint32_t a_node;
    uint32_t a_port;
    uint32_t b_node;
    uint32_t b_port;
    char a_port_name[LOOM_NAME_BYTES];
    char b_port_name[LOOM_NAME_BYTES];
    char label[LOOM_NAME_BYTES]; /* the cable's, such as "A17"; may be empty */
    char type[LOOM_NAME_BYTES];  /* such as "DAC"; may be empty */
} loom_cable_row;

/* "leaf0[swp1]->host1[eth0] (A17, DAC)". All but the nodes may be NULL or empty. */
char *loom_name_link(const char *from, const char *from_port, const char *to, const char *to_port,
                     const char *label, const char *type);

/* The in-network computing that one switch did. */
typedef struct {
    uint32_t node;
    int64_t requests; /* for embedding rows */
    int64_t hits;     /* requests answered from its cache */
    int64_t merges;   /* rows summed in its reduction table */
    int64_t bypasses; /* requests that went past the table */
    int64_t stalls;   /* times that a request waited for room in the table */
    int64_t stall_ps;
    int64_t peak_entries; /* the most that the table held */
    int64_t chunks;       /* of all-reduces that it summed */
    int64_t all_reduces;  /* that it took on, as a tree's root */
    int64_t refusals;     /* all-reduces that fell back to the hosts, as a tree's root */
} loom_offload_row;

/* One message. */
typedef struct {
    uint32_t job;
    uint32_t src; /* a host */
    uint32_t dst; /* a host */
    uint32_t qp;  /* the queue pair, counted within `src` */
    int64_t id;   /* counted within `src` */
    int64_t size_bytes;
    int64_t start_ps;
    int64_t fct_ps;       /* flow completion time; -1 if it did not complete */
    int64_t ideal_fct_ps; /* alone in an idle fabric */
    double slowdown;      /* fct_ps over ideal_fct_ps; -1 if it did not complete */
    uint32_t completed;   /* 0 or 1 */
    uint32_t retransmits; /* packets sent again */
    uint32_t timeouts;
    uint32_t cnps; /* congestion notifications received */
    int64_t timeout_wait_ps;
    uint32_t dst_port; /* a label from an ns-3 flow file or from `poisson`; or 0 */
    uint32_t warm_up;  /* 1 if statistics leave it out */
    /* 0, except in results of release 0.1.0: there it is the part of ideal_fct_ps that a congestion
     * control's header took. */
    int64_t cc_header_ps;
    uint32_t src_gpu;   /* counted within its host */
    uint32_t dst_gpu;   /* counted within its host */
    uint32_t src_nic;   /* counted within its host */
    uint32_t dst_nic;   /* counted within its host */
    uint32_t fallbacks; /* times that SDR's parity was not enough, and data was sent again */
} loom_flow_row;

/* A port's counters at the end of the run. */
typedef struct {
    uint32_t node;
    uint32_t port; /* counted within its node */
    uint32_t link;
    uint32_t peer_node; /* at the link's other end */
    int64_t rate_bps;
    int64_t headroom_bytes; /* of each lossless class */
    int64_t tx_packets;
    int64_t tx_bytes; /* on the wire */
    int64_t tx_data_packets;
    int64_t delivered_bytes; /* payload that a NIC moved into memory */
    int64_t max_queue_bytes;
    int64_t ecn_marks;
    int64_t cnps_sent;
    int64_t pauses_sent;
    int64_t paused_ps;       /* while any class was paused */
    int64_t link_drops;      /* of packets that it sent */
    int64_t buffer_drops;    /* at its queues, or in a NIC's receive buffer */
    int64_t headroom_drops;  /* of packets that it received */
    int64_t watchdog_storms; /* pause storms that the PFC watchdog found */
    int64_t watchdog_drops;
    int64_t parity_bytes;      /* of SDR */
    int64_t resent_bytes;      /* of SDR */
    int64_t wasted_bytes;      /* of SDR: arrived, and not needed */
    int64_t late_packets;      /* of SDR */
    int64_t duplicate_packets; /* of SDR */
    int64_t trimmed_packets;
    int64_t credit_wait_ps;
    int64_t out_of_order_packets;
    int64_t link_downs;
    int64_t down_drops;        /* while the link was down; counted in link_drops too */
    int64_t fec_corrected;     /* of what it sent */
    int64_t fec_uncorrectable; /* of what it sent */
    int64_t slowed_ps;         /* extra sending time while the link ran below its rate */
    int64_t down_ps;
    int64_t isolations;         /* times that all its node's links were down at once */
    int64_t pcie_rate_bps;      /* of a NIC, as built; 0 if unlimited */
    int64_t pauses_caused;      /* by its queues, at a switch */
    int64_t least_marked_bytes; /* the shortest queue at which a switch marked a packet */
    int64_t marks_received;     /* at a NIC */
    int64_t cnps_handled;       /* at a NIC */
    int64_t naks_received;      /* at a NIC */
    int64_t resent_packets;     /* at a NIC */
    int64_t ack_timeouts;       /* at a NIC */
    int64_t timeout_wait_ps;    /* at a NIC; waits that overlap count once */
    int64_t failed_qps;         /* queue pairs that ran out of retries */
    int64_t slow_drain_ps; /* how much longer a NIC took to store data than its link to carry it */
    int64_t adaptive_timeouts;  /* counted in ack_timeouts too */
    int64_t qp_timeout_wait_ps; /* as timeout_wait_ps, but summed over queue pairs */
    int64_t loss_probes;
    int64_t throttled_ps;  /* its link stood idle while the congestion control held data back */
    int64_t train_packets; /* of a NIC's data packets, those that hybrid fidelity sent in trains */
    int64_t fluid_packets; /* those that it sent as fluid, */
    int64_t skipped_packets; /* and those that it skipped */
    int64_t reused_messages; /* of a NIC: they were not simulated, and have no rows */
    int64_t reused_packets;  /* those messages', at hybrid fidelity */
    int64_t link_replays;    /* frames that link-level retry sent again */
} loom_port_row;

/* Of the frames that it sent, those that the far end found damaged, replayed or not. */
static inline int64_t loom_port_crc_errors(const loom_port_row *port) {
    return port->link_drops - port->down_drops + port->link_replays;
}

static inline double loom_port_busy_time(const loom_port_row *port) {
    return (double)port->tx_bytes * (double)LOOM_BYTE_AT_1BPS / (double)MAX(port->rate_bps, 1);
}

/* The busy time, plus the time that a slowed link added. */
static inline double loom_port_sending_time(const loom_port_row *port) {
    return loom_port_busy_time(port) + (double)port->slowed_ps;
}

/* One time that a fault struck one part. */
typedef struct {
    uint32_t fault; /* its place in the scenario's list */
    uint32_t node;
    uint32_t index; /* the port, NIC or GPU within the node */
    char kind[LOOM_WORD_BYTES];
    char place[LOOM_NAME_BYTES]; /* the part's name */
    int64_t start_ps;
    int64_t end_ps;        /* -1 if it never ended */
    double margin_db;      /* of a marginal link */
    double bit_error_rate; /* of a marginal link */
    double frame_loss;     /* of a marginal link: the share of frames that it loses */
} loom_fault_row;

typedef enum {
    LOOM_IN_HOST,
    LOOM_SERIALISING,
    LOOM_PROPAGATING,
    LOOM_SWITCHING,
    LOOM_QUEUEING,
    LOOM_PAUSED,
    LOOM_DELAY_PARTS
} loom_delay_part;

/* Sums over the data packets of one queue pair that left by one port. */
typedef struct {
    uint32_t job;
    uint32_t src; /* the queue pair's host */
    uint32_t dst; /* the queue pair's host */
    uint32_t qp;
    uint32_t node; /* with `port`, where the packets left */
    uint32_t port;
    uint32_t peer_node;
    int64_t packets;
    int64_t first_ps;                  /* when the earliest of them left */
    loom_time parts[LOOM_DELAY_PARTS]; /* by loom_delay_part */
} loom_delay_row;

/* A cut: a set of links that all traffic between two parts of the fabric must cross. */
typedef struct {
    uint32_t cut;
    uint32_t links; /* how many it has */
    char name[LOOM_NAME_BYTES];
    char policy[LOOM_WORD_BYTES]; /* the value of cut.policy */
    int64_t arbiter_node;         /* the host that grants transfers, or -1 */
    int64_t rate_bps;             /* of all its links together */
    int64_t tx_bytes;
    int64_t max_queue_bytes;
    int64_t transfers; /* that the arbiter admitted */
    int64_t granted_bytes;
    int64_t control_bytes;   /* of requests and grants */
    int64_t longest_wait_ps; /* of a transfer, for its grant */
} loom_cut_row;

/* The least time, in picoseconds, in which the cut could have carried its bytes. */
static inline double loom_cut_bound(const loom_cut_row *cut) {
    return (double)cut->tx_bytes * (double)LOOM_BYTE_AT_1BPS / (double)cut->rate_bps;
}

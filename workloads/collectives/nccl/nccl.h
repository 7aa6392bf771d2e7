/* This folder runs collectives as NCCL does.
 *
 * For each collective NCCL makes a *plan* (choice.c): an *algorithm*, such as a ring or a tree;
 * a *protocol*, which trades latency against bytes on the wire; and a number of *channels*,
 * which run side by side (channels.h). Data goes in *slices*. A connection's receiver has a few
 * *slots* for them, and the sender may be a *window* of slices ahead.
 *
 * A ring or a tree is simulated between hosts. The group's ranks on one host act together, as a
 * *host collective* (host_collective.h). All-to-all, send, receive and PAT go from rank to rank
 * (pairs.c). Either way, a *mode* (mode.h) decides whether the network sees slices or streams.
 *
 * Invariants:
 * - Each rank of a group is among the ranks of exactly one of its hosts. Without NVLink, each
 *   rank counts as a host.
 * - Every host makes a collective's plan by itself, and all must arrive at the same. So they plan
 *   for the group's slowest host, as NCCL's ranks agree on their least bandwidth.
 * - A plan has at least one channel, and a window of at least one slice. */
#pragma once

#include "workloads/tasks/communication.h"

/* The ranks that a group has on one host. */
typedef struct {
    uint32_t first; /* its leader's index in the group's `members`; the others follow */
    uint32_t count; /* of ranks */
    uint32_t nic_count;
    uint16_t *nics; /* those that these ranks may use */
} loom_host_ranks;

/* A group's ranks, sorted by host. */
typedef struct loom_group_hosts {
    uint32_t count;           /* of hosts */
    uint32_t most_members;    /* ranks on any one host */
    uint32_t least_nics;      /* on any one host */
    loom_host_ranks *at;      /* by host, in the order in which the group first has them */
    uint32_t *members;        /* ranks, host by host */
    uint32_t *host_at_place;  /* by place in the group: an index into `at` */
    const loom_host *slowest; /* on the network; only what never changes may be read of it */
} loom_group_hosts;

/* host_ranks.c: gives each of the job's groups its hosts. */
void loom_nccl_sort_ranks_by_host(const loom_job *job);
/* Once the job's clients are on their hosts. */
void loom_nccl_find_slowest_hosts(const loom_job *job);
loom_group_hosts *loom_group_hosts_new(const loom_job *job, const GArray *ranks);
void loom_group_hosts_free(loom_group_hosts *hosts);

typedef enum {
    LOOM_RING,
    LOOM_TREE,
    LOOM_NVLS,
    LOOM_NVLS_TREE,
    LOOM_PAT, /* parallel aggregated trees: an all-gather or reduce-scatter in log2(ranks) rounds */
    LOOM_ALGORITHM_COUNT
} loom_nccl_algorithm;
typedef enum { LOOM_LL, LOOM_LL128, LOOM_SIMPLE, LOOM_ANY_PROTOCOL } loom_protocol;

/* How one collective, send or receive runs. Bytes are payload unless they say otherwise. */
typedef struct {
    loom_nccl_algorithm algorithm;
    loom_protocol protocol;
    uint32_t channels;
    uint32_t window;          /* slices that a sender may be ahead */
    uint64_t slice;           /* bytes */
    uint32_t slices_in_chunk; /* of a ring */
    uint64_t moves;           /* hops that each chunk of a ring makes */
    double edge_bytes;        /* that a host sends down one lane, summed over the channels */
    double wire_factor;       /* bytes sent for one of payload */
    double nvlink_factor;     /* likewise over NVLink; only a user's schedule has it */
    double channel_byte_time; /* picoseconds for a byte, at a thread block's best; or 0 */

    loom_time launch;      /* until the kernel sends anything */
    loom_time nvlink_hop;  /* from one GPU of a host to the next */
    loom_time network_hop; /* the software's part in a hop between hosts */
    loom_time latency;     /* of all hops in a row, without the wires */
    uint32_t network_hops; /* how many of those hops are between hosts */
    uint64_t nvlink_bytes; /* that keep each rank's NVLink busy */
    loom_time ideal;       /* alone in the fabric */
} loom_nccl_plan;

/* Gives a lane's message its flags and its connection. A lane has one connection for data, and one
 * for clearances. */
static inline void loom_nccl_address(loom_message *message, const loom_activity *activity,
                                     uint32_t lane, bool clears) {
    const loom_job *job = activity->rank->job;
    message->flags |=
        LOOM_MESSAGE_STEADY_PATH | (clears ? LOOM_MESSAGE_UNRECORDED | LOOM_MESSAGE_CLEARS : 0) |
        (job->plan.program->collectives.pxn && job->settings.nvlink ? LOOM_MESSAGE_RELAYED : 0);
    message->connection = 2 * (activity->group * LOOM_LANES_IN_GROUP + lane) + clears;
}

/* In PAT's round for the peer that is 2^dimension ranks away, a rank sends so many ranks' parts. */
static inline uint32_t loom_pat_parts(uint32_t ranks, uint32_t dimension) {
    return (((ranks - 1) >> dimension) + 1) / 2;
}

/* What the proxy thread takes for each of those parts, by NCCL's tuning model. */
#define LOOM_PAT_PART_TIME (2800 * LOOM_NS)

/* choice.c */
loom_nccl_plan loom_nccl_choose(const loom_activity *activity);
loom_nccl_plan loom_nccl_plan_all_reduce(const loom_job *job, const loom_rank_group *group,
                                         double bytes);
/* Of a collective that has one host's NVLink to itself. */
loom_time loom_nccl_time_in_host(const loom_job *job, uint32_t ranks, loom_op op, double bytes);
/* For what goes from rank to rank, where one peer gets `bytes`. */
loom_nccl_plan loom_nccl_plan_pair(const loom_activity *activity, uint64_t bytes);
/* For a user's schedule, whose hops and rates are a ring's. */
loom_nccl_plan loom_nccl_plan_schedule(const loom_activity *activity, loom_protocol protocol);
/* How long a slice takes over all hops in a row, if each wire between hosts takes `flight`. */
loom_time loom_nccl_chain_time(const loom_nccl_plan *plan, const loom_group_hosts *by_host,
                               const loom_host *host, loom_time flight);

/* What one slice takes to leave a NIC. */
loom_time loom_nccl_slice_time(const loom_nccl_plan *plan, const loom_group_hosts *by_host,
                               const loom_host *host);
/* What a slot stays taken for, beyond the wires' round trip. */
loom_time loom_nccl_round_delay(const loom_nccl_plan *plan, const loom_host *host, double slice);

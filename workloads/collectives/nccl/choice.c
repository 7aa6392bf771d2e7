/* Makes NCCL's plans. NCCL estimates each algorithm and protocol as a latency and a bandwidth,
 * and takes the fastest. The times in the tables are those of its tuning model. Rates here are
 * bytes a picosecond. */
#include "workloads/collectives/nccl/nccl.h"

#include <math.h>
#include <string.h>

#define US ((double)LOOM_US)
#define GBPS 1e-3

static const struct {
    double payload_share; /* of the bytes on the wire */
    double slot_bytes;
    double base[2];        /* microseconds to launch, for a ring and for a tree */
    double nvlink_hop[2];  /* microseconds, for a ring and for a tree */
    double network_hop[2]; /* microseconds, for a ring and for a tree */
} protocols[] = {
    [LOOM_LL] = {0.5, 32 << 10, {6.6, 6.8}, {0.6, 0.6}, {2.7, 5}},
    [LOOM_LL128] = {120. / 128, 576000, {14, 14}, {1.9, 1.25}, {4, 8.5}},
    [LOOM_SIMPLE] = {1, 512 << 10, {8.4, 8.4}, {3.4, 4}, {14, 14}},
};

#define TYPICAL_WIRE (2 * US) /* which NCCL's network hops include */
#define NVLS_LATENCY (25 * US)
#define TREE_EFFICIENCY 0.92
#define NVLS_TREE_EFFICIENCY 0.8
#define LL_LIMIT_ACROSS_HOSTS 0.28    /* of that within one */
#define CHANNEL_FOR_EVERY (14 * GBPS) /* of a NIC's rate, to a peer */
/* Fitted: what a kernel that is not LL takes to set itself up. */
#define SETTING_UP (15 * US)
/* Fitted: the rate of a lone point-to-point channel. */
#define PAIR_CHANNEL (15.2 * GBPS)
/* Fitted: n channels to a peer are n to this power times as fast as one. */
#define PAIR_SCALING 0.75
/* Fitted: so many point-to-point channels fill a GPU's NVLink. */
#define CHANNELS_TO_FILL_NVLINK 17.0
/* Fitted: picoseconds for a byte of a tree's LL slice, all of whose flags the proxy thread reads
 * before it sends. */
#define LL_CHECK_TIME 550.0
/* Fitted: a rank also copies its own part, in this share of the time that sending it would take. */
#define OWN_PART 0.45
#define FULL_HOST 8.0 /* the GPUs for which NVLink's efficiency is given */
#define PAT_LAUNCH (8 * US)
#define PAT_HOP_SHARE (1 / 3.5) /* of a tree's hop over the network */
#define PAT_EFFICIENCY 0.75

enum {
    LEAST_CHANNELS = 4,
    PAIRS_IN_BATCH = 8,
    PAIR_SLICE = 128 << 10,
    SMALL_PAIR = 16 << 10,
    NVLINK_CHANNELS = 32,
    LEAST_NVLINK_PART = 64 << 10,
    MOST_NVLINK_PART = 16 << 20,
    MOST_STEPS = 1 << 23
};

typedef struct {
    const loom_machine *machine;
    const loom_collective_config *config;
    const loom_host *host; /* the group's slowest; NULL within a host */
    const loom_group_hosts *by_host;
    loom_op op;
    double bytes;                 /* the whole buffer */
    double ranks;                 /* in the group */
    double hosts;                 /* that it spans */
    double local;                 /* the most ranks on one host */
    const loom_rank_group *group; /* NULL within a host */
} problem;

static problem problem_for(const loom_job *job, const loom_rank_group *group, loom_op op,
                           double bytes) {
    return (problem){&job->graph->machine,
                     &job->plan.program->collectives,
                     group->hosts->slowest,
                     group->hosts,
                     op == LOOM_OP_BARRIER ? LOOM_OP_ALL_REDUCE : op,
                     bytes,
                     group->ranks->len,
                     group->hosts->count,
                     group->hosts->most_members,
                     group};
}

static problem problem_of(const loom_activity *activity) {
    return problem_for(activity->rank->job, loom_activity_group(activity), activity->task->op,
                       (double)activity->task->bytes);
}

static double nvlink_rate(const problem *own, double efficiency) {
    return (double)own->machine->nvlink_rate / LOOM_BYTE_AT_1BPS * efficiency;
}

static double ll_rate(const problem *own) {
    return (double)own->machine->ll_rate / LOOM_BYTE_AT_1BPS;
}

static uint32_t full_channels(const problem *own) {
    return MIN(MAX(LEAST_CHANNELS, 2 * own->by_host->least_nics), LOOM_MOST_CHANNELS);
}

static loom_time whole(double picoseconds) {
    return (loom_time)MIN(picoseconds, LOOM_HORIZON);
}

static void set_hops(const problem *own, loom_nccl_plan *plan, bool is_tree) {
    loom_protocol protocol = plan->protocol;
    double nvlink_hop = protocols[protocol].nvlink_hop[is_tree] * US;
    if (own->hosts > 1 && !is_tree)
        nvlink_hop = MAX(nvlink_hop, (protocol == LOOM_SIMPLE ? 3 : 1) * US);
    double stretch = own->hosts == 1 && protocol == LOOM_LL ? own->machine->type->ll_latency : 1;
    plan->launch = whole(stretch * protocols[protocol].base[is_tree] * US +
                         (protocol == LOOM_LL ? 0 : SETTING_UP));
    plan->nvlink_hop = whole(stretch * nvlink_hop);
    plan->network_hop =
        whole(protocols[protocol].network_hop[is_tree || own->local == 1] * US - TYPICAL_WIRE) +
        own->machine->proxy_delay;
    plan->wire_factor = 1 / protocols[protocol].payload_share;
}

static void set_channels(const problem *own, loom_nccl_plan *plan) {
    double least =
        plan->algorithm == LOOM_RING && plan->protocol == LOOM_LL ? 4096 * own->ranks : 32 << 10;
    plan->channels = own->config->channels != LOOM_AUTO
                         ? (uint32_t)own->config->channels
                         : (uint32_t)CLAMP(own->bytes / least, 1, full_channels(own));
    if (own->config->channels == LOOM_AUTO && plan->algorithm == LOOM_RING)
        plan->channels = loom_rank_group_channels(own->group, plan->channels);
}

static void set_slice(const problem *own, loom_nccl_plan *plan, double usual,
                      double slots_in_slice) {
    double slice = own->config->slice != LOOM_AUTO ? (double)own->config->slice : usual;
    plan->slice =
        (uint64_t)ceil(MAX(MAX(slice, 1), plan->edge_bytes / plan->channels / MOST_STEPS));
    plan->window = (uint32_t)MAX((double)own->config->slots / slots_in_slice, 1);
}

/* The fewer ranks a host's group has, the more their own parts weigh. */
static double own_part_factor(const problem *own, double laps) {
    if (own->hosts > 1 || own->ranks < 2 || own->ranks >= FULL_HOST)
        return 1;
    return (1 + OWN_PART / laps / (own->ranks - 1)) / (1 + OWN_PART / laps / (FULL_HOST - 1));
}

/* plan_ring, plan_tree, plan_nvls and plan_pat fill in the plan, and return the time for which each
 * rank's NVLink is busy. */

static double plan_ring(const problem *own, loom_nccl_plan *plan) {
    const loom_gpu_type *type = own->machine->type;
    bool is_chain = own->op == LOOM_OP_BROADCAST || own->op == LOOM_OP_REDUCE,
         is_simple = plan->protocol == LOOM_SIMPLE;
    double laps = own->op == LOOM_OP_ALL_REDUCE ? 2 : 1, moves = laps * (own->ranks - 1);
    set_hops(own, plan, false);
    plan->network_hops =
        (uint32_t)(is_chain || own->hosts == 1 ? own->hosts - 1 : ceil(moves / own->local));
    plan->latency = plan->launch + whole((moves - plan->network_hops) * (double)plan->nvlink_hop +
                                         plan->network_hops * (double)plan->network_hop);
    plan->edge_bytes = own->bytes * loom_op_bus_factor(own->op, (uint32_t)own->ranks);
    plan->moves = (uint64_t)moves;
    plan->slices_in_chunk = is_simple && !is_chain ? 2 : 1;
    double slot = protocols[plan->protocol].slot_bytes,
           chunk = own->bytes / plan->channels / (is_chain ? 1 : own->ranks);
    set_slice(own, plan, MIN(slot * plan->slices_in_chunk, chunk / plan->slices_in_chunk),
              plan->slices_in_chunk);

    double rate =
        nvlink_rate(own, own->hosts > 1 ? type->ring_efficiency : type->nvlink_efficiency);
    if (plan->protocol == LOOM_LL) {
        rate = MIN(rate / 2, ll_rate(own) * (own->hosts > 1 ? LL_LIMIT_ACROSS_HOSTS : 1));
        plan->channel_byte_time = 16 / (ll_rate(own) * LL_LIMIT_ACROSS_HOSTS);
    } else if (plan->protocol == LOOM_LL128) {
        rate *= TREE_EFFICIENCY;
        plan->channel_byte_time = 1 / (type->ll128_channel * GBPS);
    }
    return plan->edge_bytes / rate * (is_chain ? 1 : own_part_factor(own, laps));
}

static void plan_tree_network(const problem *own, loom_nccl_plan *plan) {
    double depth = ceil(log2(own->hosts));
    set_hops(own, plan, true);
    plan->network_hops = (uint32_t)(2 * depth);
    plan->edge_bytes = own->bytes / 2;
    /* Smaller slices fill a deep tree sooner. */
    double slot = protocols[plan->protocol].slot_bytes, each = plan->edge_bytes / plan->channels;
    set_slice(own, plan, MIN(CLAMP(each / (8 * depth + 1), 32 << 10, slot), each), 1);
}

static double plan_tree(const problem *own, loom_nccl_plan *plan) {
    const loom_gpu_type *type = own->machine->type;
    plan_tree_network(own, plan);
    plan->latency = plan->launch + whole(2 * (own->local - 1) * (double)plan->nvlink_hop +
                                         plan->network_hops * (double)plan->network_hop);
    double rate = TREE_EFFICIENCY * nvlink_rate(own, type->ring_efficiency),
           channel = type->tree_channel * GBPS;
    if (plan->protocol == LOOM_LL) {
        rate = MIN(rate / 3.8, ll_rate(own) * LL_LIMIT_ACROSS_HOSTS);
        channel /= 3.8;
    }
    /* A lane carries a quarter of its channel's bus bytes. */
    plan->channel_byte_time = own->hosts > 2 || plan->protocol == LOOM_LL ? 4 / channel : 0;
    return 2 * own->bytes / rate;
}

static double plan_nvls(const problem *own, loom_nccl_plan *plan) {
    plan_tree_network(own, plan);
    plan->launch = whole(SETTING_UP);
    plan->nvlink_hop = whole(NVLS_LATENCY / 2 / (own->local - 1));
    plan->latency =
        plan->launch + whole(NVLS_LATENCY + plan->network_hops * (double)plan->network_hop);
    return own->bytes * (1 + 1 / own->local) /
           nvlink_rate(own, own->machine->type->nvls_efficiency);
}

static double plan_pat(const problem *own, loom_nccl_plan *plan) {
    set_hops(own, plan, true);
    plan->launch = whole(PAT_LAUNCH + SETTING_UP);
    plan->network_hop =
        whole(protocols[LOOM_SIMPLE].network_hop[true] * US * PAT_HOP_SHARE - TYPICAL_WIRE) +
        own->machine->proxy_delay;
    plan->network_hops = g_bit_storage((gulong)own->ranks - 1);
    plan->latency = plan->launch + whole(plan->network_hops * (double)plan->network_hop +
                                         (own->ranks - 1) * (double)LOOM_PAT_PART_TIME);
    plan->edge_bytes = own->bytes * loom_op_bus_factor(own->op, (uint32_t)own->ranks);
    set_slice(own, plan, PAIR_SLICE, 1);
    plan->channel_byte_time =
        own->host->byte_time * plan->channels / own->by_host->least_nics / PAT_EFFICIENCY;
    return 0;
}

loom_time loom_nccl_slice_time(const loom_nccl_plan *plan, const loom_group_hosts *by_host,
                               const loom_host *host) {
    double beside = ceil((double)plan->channels / by_host->least_nics);
    return whole((double)plan->slice * plan->wire_factor * host->byte_time * beside);
}

/* A slice is passed on only when it is whole. */
loom_time loom_nccl_chain_time(const loom_nccl_plan *plan, const loom_group_hosts *by_host,
                               const loom_host *host, loom_time flight) {
    return plan->latency +
           whole(plan->network_hops * (double)(flight + loom_nccl_slice_time(plan, by_host, host)));
}

loom_time loom_nccl_round_delay(const loom_nccl_plan *plan, const loom_host *host, double slice) {
    return plan->network_hop + whole(slice * plan->wire_factor * host->byte_time);
}

static double network_time(const problem *own, const loom_nccl_plan *plan) {
    if (plan->algorithm == LOOM_PAT)
        return (double)plan->latency + plan->network_hops * 2 * (double)own->host->flight +
               plan->edge_bytes / plan->channels * plan->channel_byte_time;
    double lanes = plan->algorithm == LOOM_RING ? 1 : own->hosts > 2 ? 4 : 2;
    double beside = ceil((double)plan->channels / own->by_host->least_nics),
           each = plan->edge_bytes / plan->channels;
    double transfer = each * MAX(lanes * beside * plan->wire_factor * own->host->byte_time,
                                 plan->channel_byte_time);
    double chain = (double)loom_nccl_chain_time(plan, own->by_host, own->host, own->host->flight);
    bool overlaps =
        plan->algorithm == LOOM_RING && own->op != LOOM_OP_BROADCAST && own->op != LOOM_OP_REDUCE;
    double first_hop = (double)(plan->launch + plan->network_hop + 2 * own->host->flight);
    return overlaps ? MAX(transfer + first_hop, chain) : transfer + chain;
}

static bool is_possible(const problem *own, loom_nccl_algorithm algorithm, loom_protocol protocol) {
    if (algorithm == LOOM_PAT) /* where hosts forward, only a ring has a cable for every hop */
        return own->group && !own->group->strides && own->local == 1 && own->hosts > 1 &&
               protocol == LOOM_SIMPLE && loom_op_suits_pat(own->op);
    if (algorithm >= LOOM_NVLS &&
        (own->machine->type->nvls_efficiency == 0 || own->local < 2 || protocol != LOOM_SIMPLE ||
         (algorithm == LOOM_NVLS) != (own->hosts == 1)))
        return false;
    return algorithm == LOOM_RING || own->op == LOOM_OP_ALL_REDUCE;
}

/* What the user has ruled out is taken only if nothing else is possible. */
static double handicap(const problem *own, loom_nccl_algorithm algorithm, loom_protocol protocol) {
    static const char *const names[] = {"ring", "tree", "nvls", "nvls", "pat"};
    const char *wanted = loom_algorithm_names[own->config->algorithm];
    bool is_free = strcmp(wanted, "auto") == 0 || strcmp(wanted, "sharp") == 0;
    double factor = is_free || g_str_has_prefix(wanted, names[algorithm]) ? 1 : 1e12;
    if (is_free && algorithm == LOOM_NVLS_TREE && own->hosts > 2)
        factor /= NVLS_TREE_EFFICIENCY;
    int allowed = own->config->protocol;
    bool is_allowed = allowed == LOOM_ANY_PROTOCOL ? protocol != LOOM_LL128 || own->machine->ll128
                                                   : allowed == (int)protocol;
    return is_allowed ? factor : factor * 1e6;
}

/* Returns the time that they add. */
static double add_flag_checks(loom_nccl_plan *plan) {
    if (plan->protocol != LOOM_LL || plan->algorithm != LOOM_TREE)
        return 0;
    loom_time check = whole(LL_CHECK_TIME * (double)plan->slice);
    plan->network_hop += check;
    plan->latency += plan->network_hops * check;
    plan->ideal += plan->network_hops * check;
    return (double)(plan->network_hops * check);
}

static loom_nccl_plan choose(const problem own) {
    static double (*const planners[])(const problem *, loom_nccl_plan *) = {
        plan_ring, plan_tree, plan_nvls, plan_nvls, plan_pat};
    loom_nccl_plan best = {0};
    double least = INFINITY;
    for (loom_nccl_algorithm algorithm = 0; algorithm < LOOM_ALGORITHM_COUNT; algorithm++)
        for (loom_protocol protocol = 0; protocol < LOOM_ANY_PROTOCOL; protocol++) {
            if (!is_possible(&own, algorithm, protocol))
                continue;
            loom_nccl_plan plan = {.algorithm = algorithm, .protocol = protocol};
            set_channels(&own, &plan);
            double busy = planners[algorithm](&own, &plan) * (own.local > 1);
            double time = MAX((double)plan.latency + busy,
                              own.host && own.hosts > 1 ? network_time(&own, &plan) : 0);
            plan.nvlink_bytes =
                (uint64_t)(busy * nvlink_rate(&own, own.machine->type->nvlink_efficiency));
            plan.ideal = whole(time);
            time += add_flag_checks(&plan);
            if (time * handicap(&own, algorithm, protocol) < least) {
                least = time * handicap(&own, algorithm, protocol);
                best = plan;
            }
        }
    return best;
}

loom_nccl_plan loom_nccl_choose(const loom_activity *activity) {
    return choose(problem_of(activity));
}

loom_nccl_plan loom_nccl_plan_all_reduce(const loom_job *job, const loom_rank_group *group,
                                         double bytes) {
    return choose(problem_for(job, group, LOOM_OP_ALL_REDUCE, bytes));
}

loom_nccl_plan loom_nccl_plan_schedule(const loom_activity *activity, loom_protocol protocol) {
    const problem own = problem_of(activity);
    loom_nccl_plan plan = {.algorithm = LOOM_RING, .protocol = protocol, .channels = 1};
    double busy = plan_ring(&own, &plan);
    plan.nvlink_factor =
        busy * nvlink_rate(&own, own.machine->type->nvlink_efficiency) / plan.edge_bytes;
    set_slice(&own, &plan, protocols[protocol].slot_bytes * plan.slices_in_chunk,
              plan.slices_in_chunk);
    return plan;
}

loom_time loom_nccl_time_in_host(const loom_job *job, uint32_t ranks, loom_op op, double bytes) {
    const loom_group_hosts one = {.count = 1, .most_members = ranks, .least_nics = 1};
    return choose((problem){&job->graph->machine, &job->plan.program->collectives, NULL, &one, op,
                            bytes, ranks, 1, ranks, NULL})
        .ideal;
}

/* In a group within one host, a peer starts with its share of the channels, and gets more only as
 * its message outgrows them. Returns how much longer those take than NVLink itself. */
static double wait_for_channels(const problem *own, double bytes) {
    double channels = NVLINK_CHANNELS;
    while (channels > 1 && channels * own->ranks > NVLINK_CHANNELS)
        channels /= 2;
    channels = fmin(channels, fmax(ceil(bytes / LEAST_NVLINK_PART), 1));
    while (channels < NVLINK_CHANNELS && bytes / channels > MOST_NVLINK_PART)
        channels *= 2;
    bool has_one_peer =
        own->op == LOOM_OP_SEND || own->op == LOOM_OP_RECV || own->op == LOOM_OP_SEND_RECV;
    double peers = has_one_peer ? 1 : own->ranks - 1;
    double least = has_one_peer ? 1 : peers * own_part_factor(own, 1);
    /* The receiver copies a slot out only once it is full. */
    double last_slot = fmin(bytes / channels, protocols[LOOM_SIMPLE].slot_bytes);
    return (bytes * (fmax(CHANNELS_TO_FILL_NVLINK / channels, least) - peers) +
            last_slot * CHANNELS_TO_FILL_NVLINK) /
           nvlink_rate(own, own->machine->type->nvlink_efficiency);
}

/* A peer gets enough channels to fill a NIC, halved until all peers fit in one round of the
 * group's. */
loom_nccl_plan loom_nccl_plan_pair(const loom_activity *activity, uint64_t bytes) {
    const problem own = problem_of(activity);
    loom_nccl_plan plan = {.protocol = bytes <= SMALL_PAIR ? LOOM_LL : LOOM_SIMPLE,
                           .channels = 2,
                           .edge_bytes = (double)bytes};
    while (plan.channels * CHANNEL_FOR_EVERY * own.host->byte_time < 1 &&
           plan.channels < LOOM_MOST_CHANNELS)
        plan.channels *= 2;
    while (plan.channels > 1 &&
           plan.channels * ceil(own.ranks / PAIRS_IN_BATCH) > full_channels(&own))
        plan.channels /= 2;
    plan.channels =
        own.config->channels != LOOM_AUTO ? (uint32_t)own.config->channels : plan.channels;
    set_hops(&own, &plan, true);
    if (own.hosts == 1) {
        plan.launch -= plan.protocol == LOOM_LL ? 0 : whole(SETTING_UP);
        plan.nvlink_hop += whole(wait_for_channels(&own, (double)bytes));
    }
    set_slice(&own, &plan, PAIR_SLICE, 1);
    plan.channel_byte_time = pow(plan.channels, 1 - PAIR_SCALING) / PAIR_CHANNEL;
    return plan;
}

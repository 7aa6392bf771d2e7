/* Finds partitions, and ends them. A *survey* looks at all active flows, so it is made only once
 * their trains have cost far more than that. */
#include "models/hybrid/skips/partitions.h"

#define SHORTEST_SURVEY_PERIOD (250 * LOOM_US)

enum { TRAINS_FOR_EACH_FLOW = 32 };

/* Disjoint sets of NICs, by address. One more set is for those that cannot skip. */
typedef struct {
    uint32_t *parents;
    uint32_t *users; /* by link: the address of a NIC that uses it, plus one */
    uint32_t barred;
} nic_sets;

static uint32_t root_of(const nic_sets *sets, uint32_t address) {
    while (sets->parents[address] != address)
        address = sets->parents[address] = sets->parents[sets->parents[address]];
    return address;
}

static void unite(const nic_sets *sets, uint32_t one, uint32_t other) {
    one = root_of(sets, one);
    other = root_of(sets, other);
    sets->parents[MIN(one, other)] = MAX(one, other);
}

static uint32_t address_of(const loom_hybrid *self, const loom_hybrid_flow *flow) {
    return (uint32_t)(flow->sender - self->nics);
}

/* The NIC that the stream ties its own to. */
static uint32_t tie_of(const loom_hybrid *self, const nic_sets *sets, const loom_stream *stream) {
    const loom_relay *relay = stream->rules ? stream->rules->relay : NULL;
    if (!loom_stream_is_worth_measuring(stream) || (relay && relay->unposted > 0))
        return sets->barred;
    return address_of(self, relay ? ((const loom_stream *)relay->members)->flow : stream->flow);
}

static void add_flow(const loom_hybrid *self, const nic_sets *sets, const loom_hybrid_flow *flow) {
    uint32_t address = address_of(self, flow);
    if (flow->sends_packets || flow->is_draining || flow->qp->gate || loom_qp_creeps(flow->qp))
        unite(sets, address, sets->barred);
    for (uint32_t i = 0; i < (uint32_t)flow->hops + flow->back_hops; i++) {
        const loom_hybrid_link *link = flow->path[i];
        uint32_t *user = &sets->users[link - self->links];
        *user = *user ? *user : address + 1;
        /* The replays that bursts of errors draw are known only by drawing them. */
        bool is_barred = link->partition || (link->stalls && loom_link_has_bursts(link->port));
        unite(sets, address, is_barred ? sets->barred : *user - 1);
    }
    const loom_stream *stream;
    TAILQ_FOREACH (stream, &flow->streams, listing)
        unite(sets, address, tie_of(self, sets, stream));
}

static loom_partition *partition_new(loom_time now) {
    loom_partition *partition = g_new(loom_partition, 1);
    *partition = (loom_partition){.nics = g_ptr_array_new(),
                                  .links = g_ptr_array_new(),
                                  .streams = g_ptr_array_new(),
                                  .since = now};
    return partition;
}

static void join(loom_partition *partition, loom_hybrid_nic *nic) {
    nic->partition = partition;
    g_ptr_array_add(partition->nics, nic);
    const loom_hybrid_flow *flow;
    TAILQ_FOREACH (flow, &nic->flows, listing) {
        for (uint32_t i = 0; i < (uint32_t)flow->hops + flow->back_hops; i++) {
            loom_hybrid_link *link = flow->path[i];
            if (link->partition)
                continue;
            link->partition = partition;
            link->place = partition->links->len;
            g_ptr_array_add(partition->links, link);
        }
        loom_stream *stream;
        TAILQ_FOREACH (stream, &flow->streams, listing)
            g_ptr_array_add(partition->streams, stream);
    }
}

void loom_partition_free(loom_partition *partition) {
    for (guint i = 0; i < partition->nics->len; i++)
        ((loom_hybrid_nic *)partition->nics->pdata[i])->partition = NULL;
    for (guint i = 0; i < partition->links->len; i++)
        ((loom_hybrid_link *)partition->links->pdata[i])->partition = NULL;
    g_ptr_array_unref(partition->nics);
    g_ptr_array_unref(partition->links);
    g_ptr_array_unref(partition->streams);
    g_free(partition->gains);
    g_free(partition);
}

void loom_partition_end(loom_hybrid *self, loom_partition *partition, loom_time now) {
    if (partition->is_skipping)
        loom_partition_end_skip(self, partition, now);
    loom_partition_free(partition);
}

static bool is_contended(const loom_partition *partition) {
    bool found = false;
    for (guint i = 0; i < partition->links->len; i++)
        found |= ((const loom_hybrid_link *)partition->links->pdata[i])->is_shared;
    return found;
}

/* A set's root is its highest address. */
static void survey(loom_hybrid *self, loom_time now) {
    uint32_t count = loom_fabric_nic_count(self->fabric);
    g_autofree uint32_t *parents = g_new(uint32_t, count + 1);
    g_autofree uint32_t *users = g_new0(uint32_t, (size_t)(loom_links_end(self) - self->links));
    const nic_sets sets = {parents, users, count};
    for (uint32_t address = 0; address <= count; address++)
        parents[address] = address;
    const loom_hybrid_flow *flow;
    for (uint32_t address = 0; address < count; address++)
        TAILQ_FOREACH (flow, &self->nics[address].flows, listing)
            add_flow(self, &sets, flow);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (uint32_t address = count; address-- > 0;) {
        uint32_t root = root_of(&sets, address);
        if (root == sets.barred || self->nics[address].flow_count == 0)
            continue;
        if (root == address)
            g_ptr_array_add(found, self->nics[root].partition = partition_new(now));
        join(self->nics[root].partition, &self->nics[address]);
    }
    for (guint i = 0; i < found->len; i++)
        if (is_contended(found->pdata[i]))
            loom_partition_begin_windows(self, found->pdata[i], now);
        else
            loom_partition_free(found->pdata[i]);
}

void loom_partitions_survey(loom_hybrid *self, loom_time now) {
    if (self->trains_since_survey <
            TRAINS_FOR_EACH_FLOW * (self->active_flows + loom_fabric_nic_count(self->fabric)) ||
        now < self->surveyed_at + SHORTEST_SURVEY_PERIOD || self->sprays)
        return;
    self->trains_since_survey = 0;
    self->surveyed_at = now;
    survey(self, now);
}

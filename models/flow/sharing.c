/* This solver keeps rates max-min fair without starting afresh at each change.
 *
 * A "flow" crosses a list of links, its "hops". A link's "level" is the rate that it offers a flow,
 * given what other links limit its flows to. A flow's rate is the least level on its path, or its
 * own `most_rate` if that is less. To "visit" a link is to work out its level again, and to queue
 * the other links of each flow whose rate that moves. A change thus spreads only as far as it moves
 * a rate, and its cost does not grow with the fabric.
 *
 * Invariants:
 * - A link lists exactly the flows that cross it, and each hop knows its flow's place in that list.
 *   A flow crosses a link at most once.
 * - A flow's `least` and `bottleneck` agree with its links' levels, so that a visit looks along the
 *   path only of the flows that the link holds back.
 * - A link is waiting in the queue, once, exactly if `is_queued` is set.
 * - After solving, the queue is empty and no flow has `has_changed` set. */
#include "models/flow/sharing.h"

#include "sim/node.h"

#include <assert.h>
#include <math.h>

/* A rate that changes by less than this fraction is left as it is. */
#define TOLERANCE 1e-5
/* A link is not visited until flows that left have freed this fraction of its capacity. */
#define LEAST_FREED 0.002

#define NO_LINK UINT32_MAX

enum { ROUNDS_BEFORE_RELAXING = 64 };

/* A flow on one link. */
typedef struct {
    loom_share *flow;
    loom_share_hop *hop;
} crossing;

typedef struct {
    double level;      /* the rate that it offers a flow */
    double freed;      /* the sum of the rates of flows that have left since its last visit */
    crossing *flows;   /* in no order */
    uint32_t count;    /* entries in `flows` */
    uint32_t capacity; /* entries allocated in `flows`; the link's rate is in `capacities` */
    bool is_queued;
} shared_link;

/* What other links allow the flows that one crossing stands for. */
typedef struct {
    double rate; /* of each */
    double weight;
} limit;

struct loom_sharing_solver {
    shared_link *links;
    const double *capacities; /* by link, the rate that its flows share */
    uint32_t link_count;
    loom_node_list queue; /* the links to visit */
    limit *limits;        /* scratch for a visit, with room for any link's flows */
    uint32_t limit_room;
    GPtrArray *changed; /* of loom_share: the flows whose rates the latest solving moved */
};

loom_sharing_solver *loom_sharing_new(const double *capacities, uint32_t link_count) {
    loom_sharing_solver *self = g_new(loom_sharing_solver, 1);
    *self = (loom_sharing_solver){.links = g_new0(shared_link, link_count),
                                  .capacities = capacities,
                                  .link_count = link_count,
                                  .changed = g_ptr_array_new()};
    return self;
}

void loom_sharing_free(loom_sharing_solver *self) {
    for (uint32_t i = 0; i < self->link_count; i++)
        g_free(self->links[i].flows);
    g_free(self->links);
    g_free(self->queue.ids);
    g_free(self->limits);
    g_ptr_array_unref(self->changed);
    g_free(self);
}

static void enqueue(loom_sharing_solver *self, uint32_t index) {
    if (!self->links[index].is_queued)
        loom_node_list_add(&self->queue, index);
    self->links[index].is_queued = true;
}

void loom_sharing_touch(loom_sharing_solver *self, uint32_t link) {
    enqueue(self, link);
}

static void take_offer(loom_share *flow, const loom_share_hop *hop, double level) {
    double offer = level / hop->pace;
    if (offer < flow->least) {
        flow->least = offer;
        flow->bottleneck = hop->link;
    }
}

static void find_bottleneck(const loom_sharing_solver *self, loom_share *flow, uint32_t but_for) {
    flow->least = flow->most_rate;
    flow->bottleneck = NO_LINK;
    for (const loom_share_hop *hop = flow->hops; hop < flow->hops + flow->hop_count; hop++)
        if (hop->link != but_for)
            take_offer(flow, hop, self->links[hop->link].level);
}

static void make_room(loom_sharing_solver *self, shared_link *link) {
    link->capacity = MAX(4, 2 * link->capacity);
    link->flows = g_renew(crossing, link->flows, link->capacity);
    if (self->limit_room < link->capacity)
        self->limits = g_renew(limit, self->limits, self->limit_room = link->capacity);
}

/* A link with one flow has the same level whatever limits that flow, so it needs no visit. One
 * link must have one all the same, to give the flow its rate. */
void loom_sharing_add(loom_sharing_solver *self, loom_share *flow) {
    assert(!flow->has_changed && flow->hop_count > 0);
    flow->rate = 0;
    enqueue(self, flow->hops->link);
    for (loom_share_hop *hop = flow->hops; hop < flow->hops + flow->hop_count; hop++) {
        shared_link *link = &self->links[hop->link];
        if (link->count == link->capacity)
            make_room(self, link);
        if (link->count == 0)
            link->level = self->capacities[hop->link] / hop->weight;
        else
            enqueue(self, hop->link);
        link->flows[hop->place = link->count++] = (crossing){flow, hop};
    }
    find_bottleneck(self, flow, NO_LINK);
}

void loom_sharing_remove(loom_sharing_solver *self, loom_share *flow) {
    for (const loom_share_hop *hop = flow->hops; hop < flow->hops + flow->hop_count; hop++) {
        shared_link *link = &self->links[hop->link];
        assert(hop->place < link->count && link->flows[hop->place].flow == flow);
        link->flows[hop->place] = link->flows[--link->count];
        link->flows[hop->place].hop->place = hop->place;
        link->freed = link->count ? link->freed + flow->rate * hop->pace * hop->weight : 0;
        if (link->count == 1 || link->freed > LEAST_FREED * self->capacities[hop->link])
            enqueue(self, hop->link);
    }
}

/* Flows that are limited below the level keep their limits, and the others share the rest. If all
 * flows are limited, the level is what the fastest of them could have. */
static double level_for(double capacity, const limit *limits, uint32_t count, double weight) {
    double level = capacity / weight;
    for (uint32_t known = 0;;) {
        double taken = 0, free_weight = weight;
        limit highest = {.rate = 0, .weight = 1};
        uint32_t limited = 0;
        for (uint32_t i = 0; i < count; i++)
            if (limits[i].rate < level) {
                taken += limits[i].rate * limits[i].weight;
                free_weight -= limits[i].weight;
                highest = limits[i].rate > highest.rate ? limits[i] : highest;
                limited++;
            }
        if (limited == count)
            return (capacity - taken) / highest.weight + highest.rate;
        if (limited <= known)
            return level;
        known = limited;
        level = (capacity - taken) / free_weight;
    }
}

static void change_rate(loom_sharing_solver *self, loom_share *flow, uint32_t visited) {
    flow->rate = flow->least;
    if (!flow->has_changed)
        g_ptr_array_add(self->changed, flow);
    flow->has_changed = true;
    for (const loom_share_hop *hop = flow->hops; hop < flow->hops + flow->hop_count; hop++)
        if (hop->link != visited && self->links[hop->link].count > 1)
            enqueue(self, hop->link);
}

static void visit(loom_sharing_solver *self, uint32_t index, double tolerance) {
    shared_link *link = &self->links[index];
    assert(link->is_queued);
    link->is_queued = false;
    link->freed = 0;
    if (link->count == 0)
        return;
    double weight = 0;
    for (uint32_t i = 0; i < link->count; i++) {
        crossing own = link->flows[i];
        if (own.flow->bottleneck == index)
            find_bottleneck(self, own.flow, index);
        self->limits[i] = (limit){own.flow->least * own.hop->pace, own.hop->weight};
        weight += own.hop->weight;
    }
    link->level = level_for(self->capacities[index], self->limits, link->count, weight);
    for (uint32_t i = 0; i < link->count; i++) {
        loom_share *flow = link->flows[i].flow;
        take_offer(flow, link->flows[i].hop, link->level);
        if (fabs(flow->least - flow->rate) > tolerance * flow->least)
            change_rate(self, flow, index);
    }
}

const GPtrArray *loom_sharing_solve(loom_sharing_solver *self) {
    self->changed->len = 0;
    /* Each round visits the links that the round before it queued. The tolerance grows if the
     * rounds go on for long, so that they surely end. */
    double tolerance = TOLERANCE;
    loom_node_list *queue = &self->queue;
    for (guint round = 1; queue->count > 0; round++) {
        uint32_t count = queue->count;
        for (uint32_t i = 0; i < count; i++)
            visit(self, queue->ids[i], tolerance);
        queue->count -= count;
        memmove(queue->ids, queue->ids + count, queue->count * sizeof *queue->ids);
        tolerance *= round % ROUNDS_BEFORE_RELAXING ? 1 : 2;
    }
    for (guint i = 0; i < self->changed->len; i++)
        ((loom_share *)self->changed->pdata[i])->has_changed = false;
    return self->changed;
}

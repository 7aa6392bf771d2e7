/* This file gathers a fabric's nodes into a map's boxes, and its links into bundles. It goes by the
 * wiring alone, so that an imported fabric has its rails and pods too. */
#include "analysis/report/map/map.h"

enum { MOST_SWITCHES_APART = 32, MOST_PAIRS_APART = 512, MOST_BOXES = 16 /* in a tier */ };

/* What one box of leaves holds. */
typedef enum { A_SWITCH, A_RAIL, A_POD } grain;

typedef struct {
    loom_map *map;
    guint nodes;
    guint *pod;        /* by node: its parent in a forest whose roots are pods' first nodes */
    guint *first_host; /* by leaf. The leaves of one group of hosts have the same */
    grain grain;
} gatherer;

static loom_tier tier_of(const gatherer *self, guint node) {
    return loom_wiring_node(self->map->wiring, node)->tier;
}

static guint link_count(const gatherer *self) {
    return self->map->wiring->links->len;
}

static const loom_link_row *link_at(const gatherer *self, guint index) {
    return loom_wiring_link(self->map->wiring, index);
}

static guint count_in(const gatherer *self, loom_tier tier) {
    guint count = 0;
    for (guint node = 0; node < self->nodes; node++)
        count += tier_of(self, node) == tier;
    return count;
}

/* Of a dragonfly; 0 for any other fabric. */
static guint groups_in(const gatherer *self) {
    guint last = self->nodes ? loom_wiring_node(self->map->wiring, self->nodes - 1)->group : 0;
    return last <= count_in(self, LOOM_TIER_LEAF) ? last : 0;
}

static guint pod_of(const gatherer *self, guint node) {
    while (self->pod[node] != node)
        node = self->pod[node] = self->pod[self->pod[node]];
    return node;
}

/* A pod is what hangs together without the tiers above the spines. */
static void find_pods(const gatherer *self) {
    for (guint node = 0; node < self->nodes; node++)
        self->pod[node] = node;
    for (guint i = 0; i < link_count(self); i++) {
        guint a = pod_of(self, link_at(self, i)->a_node),
              b = pod_of(self, link_at(self, i)->b_node);
        if (tier_of(self, link_at(self, i)->b_node) <= LOOM_TIER_SPINE)
            self->pod[MAX(a, b)] = MIN(a, b);
    }
}

/* A leaf is on rail N if it is the Nth of its first host's leaves, by that host's ports. */
static void find_rails(const gatherer *self) {
    loom_map *map = self->map;
    g_autofree guint *last_host = g_new0(guint, self->nodes + 1);
    int leaves = 0;
    for (guint i = 0; i < link_count(self); i++) {
        guint host = link_at(self, i)->a_node, leaf = link_at(self, i)->b_node;
        leaves = i > 0 && link_at(self, i - 1)->a_node == host ? leaves : 0;
        if (tier_of(self, host) != LOOM_TIER_HOST || last_host[leaf] == host + 1)
            continue;
        if (last_host[leaf] == 0) {
            map->rail_of[leaf] = leaves;
            self->first_host[leaf] = host;
        }
        last_host[leaf] = host + 1;
        leaves++;
        map->rails = MAX(map->rails, leaves);
    }
}

static gint64 *pair_of(guint a, guint b) {
    return g_memdup2(&(gint64){(gint64)MIN(a, b) * G_MAXINT + MAX(a, b)}, sizeof(gint64));
}

static GHashTable *joined_switches(const gatherer *self) {
    GHashTable *pairs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < link_count(self); i++)
        if (tier_of(self, link_at(self, i)->a_node) != LOOM_TIER_HOST)
            g_hash_table_add(pairs, pair_of(link_at(self, i)->a_node, link_at(self, i)->b_node));
    return pairs;
}

static grain choose_grain(const gatherer *self, guint pairs) {
    guint widest = 0, pods = 0;
    for (loom_tier tier = LOOM_TIER_LEAF; tier < LOOM_TIER_COUNT; tier++) {
        guint count = count_in(self, tier);
        widest = MAX(widest, count);
    }
    for (guint node = 0; node < self->nodes; node++)
        pods += tier_of(self, node) == LOOM_TIER_HOST && pod_of(self, node) == node;
    if (widest <= MOST_SWITCHES_APART && pairs <= MOST_PAIRS_APART)
        return A_SWITCH;
    return pods * (guint)self->map->rails <= MOST_BOXES ? A_RAIL : A_POD;
}

static void free_box(void *box) {
    g_array_unref(((loom_box *)box)->nodes);
    g_free(((loom_box *)box)->label);
    g_free(box);
}

static loom_box *add_box(GPtrArray *boxes, loom_tier tier) {
    loom_box *box = g_new(loom_box, 1);
    *box = (loom_box){
        .tier = tier, .nodes = g_array_new(FALSE, FALSE, sizeof(guint)), .rail = LOOM_NO_RAIL};
    g_ptr_array_add(boxes, box);
    return box;
}

/* What a node's links say of it, as far as their other ends have boxes yet. */
typedef struct {
    gint64 key; /* nodes of a tier with the same key share a box */
    double sum; /* of those boxes' places */
    guint links;
} leaning;

static leaning *leanings_of(const gatherer *self) {
    leaning *all = g_new0(leaning, self->nodes + 1);
    for (guint i = 0; i < 2 * link_count(self); i++) {
        const loom_link_row *link = link_at(self, i / 2);
        guint box = self->map->box_of[i % 2 ? link->a_node : link->b_node];
        leaning *own = &all[i % 2 ? link->b_node : link->a_node];
        if (box == LOOM_NO_BOX)
            continue;
        own->key |= INT64_C(1) << box % 63;
        own->sum += loom_map_box(self->map, box)->order;
        own->links++;
    }
    return all;
}

/* Leaves go by pod, then by their hosts, and then by rail. */
static leaning leaning_of_leaf(const gatherer *self, guint leaf) {
    gint64 pod = pod_of(self, leaf), rail = MAX(self->map->rail_of[leaf], 0);
    double hosts = self->grain == A_SWITCH ? self->first_host[leaf] : 0;
    return (leaning){.key = pod * G_MAXINT + (self->grain == A_RAIL ? rail : 0),
                     .sum = ((double)pod * self->nodes + hosts) * self->map->rails + (double)rail,
                     .links = 1};
}

static int by_order(const void *a, const void *b) {
    double first = (*(loom_box *const *)a)->order, second = (*(loom_box *const *)b)->order;
    return (first > second + 1e-9) - (first < second - 1e-9);
}

/* A box for each set of nodes that are joined to the same boxes, above the middle of those. */
static GPtrArray *gather_tier(const gatherer *self, loom_tier tier) {
    g_autofree leaning *leanings = leanings_of(self);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    GPtrArray *boxes = g_ptr_array_new_with_free_func(free_box);
    for (guint node = 0; node < self->nodes; node++) {
        leaning *own = &leanings[node];
        if (tier_of(self, node) != tier)
            continue;
        if (tier == LOOM_TIER_LEAF)
            *own = leaning_of_leaf(self, node);
        if (tier != LOOM_TIER_HOST && self->grain == A_SWITCH)
            own->key = node;
        loom_box *box = g_hash_table_lookup(by_key, &own->key);
        if (!box) {
            box = add_box(boxes, tier);
            box->order = own->sum / MAX(own->links, 1);
            g_hash_table_insert(by_key, &own->key, box);
        }
        g_array_append_val(box->nodes, node);
    }
    g_ptr_array_sort(boxes, by_order);
    return boxes;
}

static int by_hosts_and_rail(const void *a, const void *b, void *context) {
    const gatherer *self = context;
    guint first = *(const guint *)a, second = *(const guint *)b;
    if (self->first_host[first] != self->first_host[second])
        return self->first_host[first] < self->first_host[second] ? -1 : 1;
    return self->map->rail_of[first] - self->map->rail_of[second];
}

static void note_rails(gatherer *self, loom_box *box) {
    const loom_map *map = self->map;
    g_array_sort_with_data(box->nodes, by_hosts_and_rail, self);
    box->rail = map->rail_of[loom_box_node(box, 0)];
    box->has_rows_of_rails = box->nodes->len % (guint)map->rails == 0 && map->rails <= MOST_BOXES;
    for (guint i = 0; i < box->nodes->len; i++) {
        int rail = map->rail_of[loom_box_node(box, i)];
        box->rail = rail == box->rail ? rail : LOOM_NO_RAIL;
        box->has_rows_of_rails &= rail == (int)i % map->rails;
    }
    box->rows = box->has_rows_of_rails ? (guint)map->rails : 0;
}

/* If there are too many boxes, neighbours share one. */
static void add_tier(gatherer *self, loom_tier tier) {
    loom_map *map = self->map;
    g_autoptr(GPtrArray) found = gather_tier(self, tier);
    guint most = self->grain == A_SWITCH ? MOST_SWITCHES_APART : MOST_BOXES,
          each = MAX((found->len + most - 1) / most, 1), count = (found->len + each - 1) / each;
    for (guint place = 0; place < count; place++) {
        loom_box *box = add_box(map->boxes, tier);
        box->order = (place + 0.5) / count;
        for (guint i = place * each; i < MIN((place + 1) * each, found->len); i++) {
            const GArray *nodes = ((const loom_box *)found->pdata[i])->nodes;
            g_array_append_vals(box->nodes, nodes->data, nodes->len);
        }
        for (guint i = 0; i < box->nodes->len; i++)
            map->box_of[loom_box_node(box, i)] = map->boxes->len - 1;
        if (tier == LOOM_TIER_LEAF && map->rails > 1)
            note_rails(self, box);
    }
}

/* How many nodes, from the first on and `stride` apart, are each joined to the next. In a torus
 * that is the length of a dimension. */
static guint chain_length(GHashTable *pairs, guint first, guint stride) {
    for (guint length = 1;; length++) {
        g_autofree gint64 *pair = pair_of(first + (length - 1) * stride, first + length * stride);
        if (!g_hash_table_contains(pairs, pair))
            return length;
    }
}

/* A box holds a router, a row or a plane of a torus, or whole groups of a dragonfly; or else
 * routers that follow each other. */
static void add_routers(const gatherer *self, GHashTable *pairs) {
    loom_map *map = self->map;
    guint count = count_in(self, LOOM_TIER_LEAF), first = self->nodes - count, each = 1, row = 1;
    for (guint length = 0; count / each > MOST_BOXES && length != 1; each *= length) {
        length = chain_length(pairs, first, each);
        row = each == 1 ? length : row;
    }
    if (each == count || count / each > MOST_BOXES)
        each = (count + MOST_BOXES - 1) / MOST_BOXES;
    guint groups = groups_in(self);
    if (groups) {
        each = count / groups * ((groups - 1) / MOST_BOXES + 1);
        row = 1;
    }
    for (guint node = first; node < self->nodes; node++) {
        if ((node - first) % each == 0)
            add_box(map->boxes, LOOM_TIER_LEAF)->rows =
                row > 1 && row <= MOST_BOXES && each > row && each % row == 0 ? row : 0;
        map->box_of[node] = map->boxes->len - 1;
        g_array_append_val(loom_map_box(map, map->box_of[node])->nodes, node);
    }
    map->is_ring = true;
}

static void bundle_links(const gatherer *self) {
    loom_map *map = self->map;
    guint boxes = map->boxes->len;
    g_autofree guint *numbers = g_new0(guint, boxes * boxes + 1); /* from 1, by pair of boxes */
    for (guint i = 0; i < link_count(self); i++) {
        guint a = map->box_of[link_at(self, i)->a_node], b = map->box_of[link_at(self, i)->b_node];
        map->bundle_of[i] = LOOM_NO_BOX;
        if (a == b || a == LOOM_NO_BOX || b == LOOM_NO_BOX)
            continue;
        guint *number = &numbers[MIN(a, b) * boxes + MAX(a, b)];
        if (*number == 0)
            *number = g_array_append_vals(map->bundles, &(loom_bundle){.boxes = {a, b}}, 1)->len;
        map->bundle_of[i] = *number - 1;
        g_array_index(map->bundles, loom_bundle, *number - 1).links++;
    }
}

loom_map *loom_map_new(loom_map_wiring *wiring) {
    guint nodes = wiring->nodes->len;
    loom_map *map = g_new(loom_map, 1);
    *map = (loom_map){.wiring = wiring,
                      .boxes = g_ptr_array_new_with_free_func(free_box),
                      .bundles = g_array_new(FALSE, FALSE, sizeof(loom_bundle)),
                      .box_of = g_new(guint, nodes + 1),
                      .bundle_of = g_new(guint, wiring->links->len + 1),
                      .rail_of = g_new(int, nodes + 1),
                      .rails = 1};
    for (guint node = 0; node < nodes; node++) {
        map->box_of[node] = LOOM_NO_BOX;
        map->rail_of[node] = LOOM_NO_RAIL;
    }
    g_autofree guint *pod = g_new0(guint, nodes + 1), *first_host = g_new0(guint, nodes + 1);
    gatherer self = {.map = map, .nodes = nodes, .pod = pod, .first_host = first_host};
    loom_wiring_sort(wiring);
    g_autoptr(GHashTable) pairs = joined_switches(&self);
    guint hosts = count_in(&self, LOOM_TIER_HOST);
    if (groups_in(&self) || (g_hash_table_size(pairs) > 0 &&
                             count_in(&self, LOOM_TIER_LEAF) == hosts && nodes == 2 * hosts)) {
        add_routers(&self, pairs);
    } else {
        find_pods(&self);
        find_rails(&self);
        self.grain = choose_grain(&self, g_hash_table_size(pairs));
        add_tier(&self, LOOM_TIER_LEAF);
        for (loom_tier tier = LOOM_TIER_SPINE; tier < LOOM_TIER_COUNT; tier++)
            add_tier(&self, tier);
        add_tier(&self, LOOM_TIER_HOST);
    }
    bundle_links(&self);
    loom_map_place_boxes(map);
    return map;
}

void loom_map_free(loom_map *self) {
    g_ptr_array_unref(self->boxes);
    g_array_unref(self->bundles);
    g_free(self->box_of);
    g_free(self->bundle_of);
    g_free(self->rail_of);
    g_free(self);
}

/* This file gathers a fabric's wiring, and turns it into JSON and back. There, nodes that follow
 * each other and have the same peers form one group, so a Clos takes little more than its names. */
#include "analysis/report/map/wiring.h"

enum { MOST_LINKS = 1 << 22 }; /* that JSON may stand for */

loom_map_wiring *loom_wiring_new(void) {
    loom_map_wiring *self = g_new(loom_map_wiring, 1);
    *self = (loom_map_wiring){.nodes = g_array_new(FALSE, FALSE, sizeof(loom_wired_node)),
                              .links = g_array_new(FALSE, FALSE, sizeof(loom_link_row))};
    return self;
}

void loom_wiring_free(loom_map_wiring *self) {
    g_array_unref(self->nodes);
    g_array_unref(self->links);
    g_free(self);
}

static void add_node(loom_map_wiring *self, const char *name, const char *tier, uint32_t group) {
    loom_wired_node node = {.tier = LOOM_TIER_HOST, .group = group};
    loom_copy_text(node.name, sizeof node.name, name ? name : "");
    while (node.tier + 1 < LOOM_TIER_COUNT && !g_str_equal(tier, loom_tier_name(node.tier)))
        node.tier++;
    g_array_append_val(self->nodes, node);
}

void loom_wiring_take(void *wiring, loom_table_id table, const void *row) {
    loom_map_wiring *self = wiring;
    const loom_node_row *node = row;
    const loom_link_row *link = row;
    if (table == LOOM_TABLE_NODES)
        add_node(self, node->name, node->tier, node->group);
    else if (table == LOOM_TABLE_LINKS && MAX(link->a_node, link->b_node) < self->nodes->len)
        g_array_append_vals(self->links, link, 1);
}

static int by_port(const void *a, const void *b) {
    const loom_link_row *first = a, *second = b;
    if (first->a_node != second->a_node)
        return first->a_node < second->a_node ? -1 : 1;
    return (first->a_port > second->a_port) - (first->a_port < second->a_port);
}

void loom_wiring_sort(loom_map_wiring *self) {
    g_array_sort(self->links, by_port);
}

/* As ranges of node numbers. It moves `link` past the node's links. */
static json_t *peers_of(const loom_map_wiring *self, guint node, guint *link, guint *last_seen_by) {
    json_t *ranges = json_array(), *range = NULL;
    for (; *link < self->links->len && loom_wiring_link(self, *link)->a_node == node; ++*link) {
        guint peer = loom_wiring_link(self, *link)->b_node;
        if (last_seen_by[peer] == node + 1)
            continue;
        last_seen_by[peer] = node + 1;
        if (range && json_integer_value(json_array_get(range, 1)) + 1 == peer) {
            json_integer_set(json_array_get(range, 1), peer);
        } else {
            range = json_pack("[ii]", (int)peer, (int)peer);
            json_array_append_new(ranges, range);
        }
    }
    return ranges;
}

json_t *loom_wiring_json(loom_map_wiring *self) {
    g_autofree guint *last_seen_by = g_new0(guint, self->nodes->len + 1);
    json_t *groups = json_array(), *group = NULL;
    loom_wiring_sort(self);
    for (guint node = 0, link = 0; node < self->nodes->len; node++) {
        const char *tier = loom_tier_name(loom_wiring_node(self, node)->tier);
        g_autoptr(json_t) peers = peers_of(self, node, &link, last_seen_by);
        json_int_t of_dragonfly = loom_wiring_node(self, node)->group;
        if (!g_str_equal(tier, loom_json_text_at(group, "tier")) ||
            of_dragonfly != json_integer_value(json_object_get(group, "group")) ||
            !json_equal(peers, json_object_get(group, "peers"))) {
            group = json_pack("{ss s[] sO}", "tier", tier, "names", "peers", peers);
            if (of_dragonfly)
                json_object_set_new(group, "group", json_integer(of_dragonfly));
            json_array_append_new(groups, group);
        }
        json_array_append_new(json_object_get(group, "names"),
                              loom_json_text(loom_wiring_node(self, node)->name));
    }
    return groups;
}

static void add_links(loom_map_wiring *self, guint node, const json_t *ranges) {
    loom_link_row link = {.a_node = node};
    for (size_t i = 0; i < json_array_size(ranges) && self->links->len < MOST_LINKS; i++) {
        json_int_t first = json_integer_value(json_array_get(json_array_get(ranges, i), 0)),
                   last = json_integer_value(json_array_get(json_array_get(ranges, i), 1));
        for (json_int_t peer = MAX(first, 0); peer <= last && peer < self->nodes->len; peer++) {
            link.b_node = (uint32_t)peer;
            g_array_append_val(self->links, link);
            link.a_port++;
        }
    }
}

loom_map_wiring *loom_wiring_from_json(const json_t *groups) {
    loom_map_wiring *self = loom_wiring_new();
    size_t index, place;
    const json_t *group, *name;
    json_array_foreach (groups, index, group)
        json_array_foreach (json_object_get(group, "names"), place, name)
            add_node(self, json_string_value(name), loom_json_text_at(group, "tier"),
                     (uint32_t)json_integer_value(json_object_get(group, "group")));
    guint node = 0;
    json_array_foreach (groups, index, group)
        for (size_t i = 0; i < json_array_size(json_object_get(group, "names")); i++)
            add_links(self, node++, json_object_get(group, "peers"));
    return self;
}

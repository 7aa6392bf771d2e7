/* Builds a graph from devices and cables. A switch's tier is its distance from the hosts. */
#include "scenario/schema/names.h"
#include "topologies/importers/cabling.h"

static int end_at(const loom_laid_cable *cable, const loom_device *device) {
    return cable->devices[1] == device;
}

static int by_name(const void *a, const void *b) {
    return loom_compare_names((*(loom_device *const *)a)->name, (*(loom_device *const *)b)->name);
}

static int by_port(const void *left, const void *right, void *device) {
    const loom_laid_cable *a = *(loom_laid_cable *const *)left,
                          *b = *(loom_laid_cable *const *)right;
    const char *first = a->names.ports[end_at(a, device)],
               *second = b->names.ports[end_at(b, device)];
    /* Addresses have no order that hosts share, and a NIC's place decides its rail. */
    bool are_addresses =
        first && second && loom_is_mac_address(first) && loom_is_mac_address(second);
    int order = are_addresses
                    ? by_name(&a->devices[!end_at(a, device)], &b->devices[!end_at(b, device)])
                    : 0;
    return order ? order : loom_compare_names(first ? first : "", second ? second : "");
}

static bool find_tiers(loom_cabling *self, GError **error) {
    for (guint i = 0; i < self->devices->len; i++) {
        loom_device *own = self->devices->pdata[i];
        own->tier = own->is_host ? LOOM_TIER_HOST : LOOM_TIER_CORE;
        g_ptr_array_sort_with_data(own->cables, by_port, own);
    }
    for (loom_tier tier = LOOM_TIER_HOST; tier <= LOOM_TIER_LEAF; tier++)
        for (guint i = 0; i < self->cables->len; i++) {
            const loom_laid_cable *cable = self->cables->pdata[i];
            loom_device *a = cable->devices[0], *b = cable->devices[1];
            self->place.line = cable->line;
            if (a->is_host && b->is_host)
                return loom_refuse(error, &self->place,
                                   "%s and %s are both hosts: expected a switch at one end",
                                   a->name, b->name);
            if (MIN(a->tier, b->tier) == tier && a->tier != b->tier)
                (a->tier > b->tier ? a : b)->tier = tier + 1;
        }
    self->place.line = 0;
    return true;
}

typedef struct {
    GPtrArray *hosts;          /* the names of the graph's hosts */
    GPtrArray *split;          /* devices whose cables each count as a host */
    GPtrArray *short_of_ports; /* devices with too few cables */
    GPtrArray *with_more;      /* devices with too many */
    GPtrArray *idle;           /* devices with none */
} roster;

static void enrol(const loom_cabling *self, loom_device *host, roster *all) {
    guint wanted = self->graph->nics, count = host->cables->len;
    bool is_split = wanted == 1 && count > 1;
    if (count != wanted)
        g_ptr_array_add(count == 0       ? all->idle
                        : is_split       ? all->split
                        : count < wanted ? all->short_of_ports
                                         : all->with_more,
                        host->name);
    for (guint i = 0; i < count; i++) {
        loom_laid_cable *cable = host->cables->pdata[i];
        const char *port = cable->names.ports[end_at(cable, host)];
        cable->is_left_out = count < wanted || (!is_split && i >= wanted);
        if (cable->is_left_out)
            continue;
        if (is_split)
            g_ptr_array_add(all->hosts, port ? g_strconcat(host->name, "/", port, NULL)
                                             : g_strdup_printf("%s/%u", host->name, i));
        else if (i == 0)
            g_ptr_array_add(all->hosts, g_strdup(host->name));
        cable->vertices[end_at(cable, host)] = all->hosts->len - 1;
    }
}

static bool add_hosts(const loom_cabling *self, GError **error) {
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) split = g_ptr_array_new();
    g_autoptr(GPtrArray) short_of_ports = g_ptr_array_new();
    g_autoptr(GPtrArray) with_more = g_ptr_array_new();
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    guint most = 0;
    for (guint i = 0; i < self->devices->len; i++) {
        loom_device *own = self->devices->pdata[i];
        most = own->is_host ? MAX(most, own->cables->len) : most;
        if (own->is_host)
            enrol(self, own, &(roster){hosts, split, short_of_ports, with_more, idle});
    }
    if (hosts->len == 0)
        return most ? loom_refuse(
                          error, &self->place,
                          "no host has the %u cables that `server` needs: expected "
                          "server.nics to be at most %u. A host's adapters count as one host only "
                          "if the file names them so, as in \"gpu01 mlx5_0\" and \"gpu01 mlx5_1\"",
                          self->graph->nics, most)
                    : loom_refuse(error, &self->place, "no host has a cable to a switch");
    g_autofree char *splitting =
        g_strdup_printf("each link of these counts as a host, until server.gpus or server.nics "
                        "says that a host has %u",
                        most);
    if (!loom_setting_find(self->graph->machine.settings, "nics")->source)
        loom_cabling_warn(self, split, splitting);
    loom_cabling_warn(self, short_of_ports,
                      "these hosts have fewer cables than `server` needs, and are left out");
    loom_cabling_warn(self, with_more,
                      "these hosts have more cables than `server` needs, and use their first");
    loom_cabling_warn(self, idle, "these hosts have no cable, and are left out");
    loom_graph_add_tier(self->graph, LOOM_TIER_HOST, hosts->len);
    for (guint i = 0; i < hosts->len; i++)
        loom_graph_rename(self->graph, i, hosts->pdata[i]);
    return true;
}

static void add_switches(const loom_cabling *self, loom_tier tier, GPtrArray *dead_ends) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < self->devices->len; i++) {
        loom_device *own = self->devices->pdata[i];
        if (own->tier == tier && own->cables->len > 0)
            g_ptr_array_add(members, own);
        if (own->tier == tier && own->cables->len <= 1)
            g_ptr_array_add(dead_ends, own->name);
    }
    uint32_t first = loom_graph_add_tier(self->graph, tier, members->len);
    for (guint i = 0; i < members->len; i++) {
        const loom_device *own = members->pdata[i];
        loom_graph_rename(self->graph, first + i, own->name);
        for (guint j = 0; j < own->cables->len; j++) {
            loom_laid_cable *cable = own->cables->pdata[j];
            cable->vertices[end_at(cable, own)] = first + i;
        }
    }
}

/* Hosts' cables come first and in order, and parallel ones stand together. */
static int by_ends(const void *left, const void *right) {
    const loom_laid_cable *a = *(loom_laid_cable *const *)left,
                          *b = *(loom_laid_cable *const *)right;
    if (a->vertices[0] != b->vertices[0])
        return a->vertices[0] < b->vertices[0] ? -1 : 1;
    if (a->devices[0]->is_host || a->vertices[1] == b->vertices[1])
        return by_port(left, right, a->devices[0]);
    return a->vertices[1] < b->vertices[1] ? -1 : 1;
}

static void lay_cables(const loom_cabling *self) {
    loom_graph *graph = self->graph;
    g_autoptr(GPtrArray) laid = g_ptr_array_new();
    bool has_names = false;
    for (guint i = 0; i < self->cables->len; i++) {
        loom_laid_cable *own = self->cables->pdata[i], was = *own;
        for (int end = 0; was.vertices[0] > was.vertices[1] && end < 2; end++) {
            own->devices[end] = was.devices[!end];
            own->vertices[end] = was.vertices[!end];
            own->names.ports[end] = was.names.ports[!end];
        }
        has_names |=
            own->names.ports[0] || own->names.ports[1] || own->names.label || own->names.type;
        if (!own->is_left_out)
            g_ptr_array_add(laid, own);
    }
    g_ptr_array_sort(laid, by_ends);
    graph->link_names = has_names ? g_new(loom_link_names, laid->len) : NULL;
    for (guint i = 0; i < laid->len; i++) {
        const loom_laid_cable *own = laid->pdata[i];
        loom_graph_connect(graph, own->vertices[0], own->vertices[1], own->cable);
        if (has_names)
            graph->link_names[i] = own->names;
    }
}

/* Hosts that share their first port's part should share the others'. If a NIC has several ports
 * they must, as its traffic takes any of them. */
static bool check_reach(const loom_cabling *self, GError **error) {
    const loom_graph *graph = self->graph;
    g_autofree uint32_t *parts = loom_graph_parts(graph, NULL, NULL);
    g_autofree uint32_t *firsts =
        g_new0(uint32_t, graph->vertices->len); /* by part: a host, plus 1 */
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t host = 0; host < graph->host_count; host++) {
        uint32_t *first = &firsts[parts[loom_graph_edge(graph, host, 0)->peer]];
        if (!*first && host > 0)
            g_ptr_array_add(pairs, g_strconcat(loom_graph_name(graph, 0), " and ",
                                               loom_graph_name(graph, host), NULL));
        *first = *first ? *first : host + 1;
        for (uint32_t port = 1; port < graph->nics; port++) {
            if (parts[loom_graph_edge(graph, host, port)->peer] ==
                parts[loom_graph_edge(graph, *first - 1, port)->peer])
                continue;
            g_autofree char *own = loom_graph_port_name(graph, host, port);
            g_autofree char *other = loom_graph_port_name(graph, *first - 1, port);
            if (graph->machine.nic_ports > 1)
                return loom_refuse(error, &self->place,
                                   "%s cannot reach %s, though their hosts' first ports can", own,
                                   other);
            g_ptr_array_add(pairs, g_strconcat(other, " and ", own, NULL));
        }
    }
    loom_cabling_warn(self, pairs, "the fabric is in parts, and these cannot reach each other");
    return true;
}

bool loom_cabling_build(loom_cabling *self, GError **error) {
    g_autoptr(GPtrArray) dead_ends = g_ptr_array_new();
    g_ptr_array_sort(self->devices, by_name);
    if (!find_tiers(self, error) || !add_hosts(self, error))
        return false;
    for (loom_tier tier = LOOM_TIER_LEAF; tier <= LOOM_TIER_CORE; tier++)
        add_switches(self, tier, dead_ends);
    loom_cabling_warn(self, dead_ends, "these count as switches, and have one cable or none");
    lay_cables(self);
    return check_reach(self, error);
}

/* A dragonfly (Kim, Dally, Scott and Abts, ISCA 2008) has *groups* of switches. *Local* links join
 * every two switches of a group, and *global* links every two groups. All switches have hosts. */
#include "topologies/topology.h"

typedef struct {
    int64_t hosts_per_switch;
    int64_t switches_per_group;
    int64_t global_ports; /* of each switch */
    int64_t groups;       /* or LOOM_AUTO */
    int64_t local_rate;   /* bit/s, or LOOM_AUTO */
    loom_time local_delay;
    int64_t global_rate;
    loom_time global_delay;
} dragonfly_config;

#define LOOM_CONFIG dragonfly_config
static const loom_param params[] = {
    {LOOM_KEY(hosts_per_switch), LOOM_RANGE(COUNT, "1", "1024"), .fallback = "2",
     .help = "Hosts on each switch, numbered switch by switch."},
    {LOOM_KEY(switches_per_group), LOOM_RANGE(COUNT, "1", "64"), .fallback = "4",
     .help = "Switches in each group. A local link joins every two."},
    {LOOM_KEY(global_ports), LOOM_RANGE(COUNT, "1", "32"), .fallback = "2",
     .help = "Ports of each switch for links to other groups."},
    {LOOM_KEY(groups), LOOM_RANGE(COUNT, "2", "2049"), .fallback = "auto",
     .help = "Every two get as many global links as the ports allow. auto: the most, with one link "
             "each."},
    {LOOM_KEY(local_rate), LOOM_LINK_RATE, .fallback = "auto",
     .help = "Rate of the local links. auto: that of the hosts' links."},
    {LOOM_KEY(local_delay), LOOM_LINK_DELAY, .fallback = "auto",
     .help = "Their delay. auto: that of the hosts' links."},
    {LOOM_KEY(global_rate), LOOM_LINK_RATE, .fallback = "auto",
     .help = "Rate of the global links. auto: that of the local ones."},
    {LOOM_KEY(global_delay), LOOM_LINK_DELAY, .fallback = "auto",
     .help = "Their delay. auto: that of the local ones."},
    {0}};

/* A group's global links lead to the groups after it in turn, once for each round, and its switches
 * share them out in that order. */
static void join_groups(loom_graph *graph, uint32_t groups, uint32_t rounds, loom_cable cable) {
    uint32_t size = graph->group_size, others = groups - 1;
    for (uint32_t from = 0; from < groups; from++)
        for (uint32_t link = 0; link < rounds * others; link++) {
            uint32_t ahead = link % others, to = from + 1 + ahead,
                     back = link - ahead + others - 1 - ahead;
            if (to < groups)
                loom_graph_connect(
                    graph, graph->host_count + from * size + link * size / (rounds * others),
                    graph->host_count + to * size + back * size / (rounds * others), cable);
        }
}

static bool build(loom_graph *graph, const void *data, const loom_topology_input *input,
                  GError **error) {
    const dragonfly_config *config = data;
    uint32_t size = (uint32_t)config->switches_per_group,
             per_switch = (uint32_t)config->hosts_per_switch;
    uint32_t links = size * (uint32_t)config->global_ports;
    uint32_t groups = config->groups == LOOM_AUTO ? links + 1 : (uint32_t)config->groups;
    if (groups > links + 1)
        return loom_refuse(
            error, loom_setting_find(input->group, "groups"),
            "a group has %u global ports, and needs one for each other group: expected at most %u",
            links, links + 1);
    double ports = (double)per_switch * graph->nics + size + (double)config->global_ports;
    if (!loom_topology_check_size(input, ports, ports * size * groups, error))
        return false;

    graph->group_size = size;
    loom_graph_add_tier(graph, LOOM_TIER_HOST, groups * size * per_switch);
    uint32_t first = loom_graph_add_tier(graph, LOOM_TIER_LEAF, groups * size);
    for (uint32_t host = 0; host < graph->host_count; host++)
        loom_graph_plug_in(graph, host, first + host / per_switch, input->cable);
    loom_cable local = loom_cable_above(input->cable, config->local_rate, config->local_delay);
    for (uint32_t one = 0; one < groups * size; one++)
        for (uint32_t other = one + 1; other % size != 0; other++)
            loom_graph_connect(graph, first + one, first + other, local);
    join_groups(graph, groups, links / (groups - 1),
                loom_cable_above(local, config->global_rate, config->global_delay));
    return true;
}

const loom_topology_ops loom_dragonfly = {{"dragonfly", params, sizeof(dragonfly_config), NULL},
                                          build};

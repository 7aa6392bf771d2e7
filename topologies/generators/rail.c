/* Builds the rail-optimised fabric. In a group of servers, NIC r of each goes to that group's
 * leaf r. A pod's leaves share its spines at full bisection, and cores join the pods. Where
 * the switches' radix is known, it sizes leaves and pods, and links run in parallel to fill them.
 */
#include "topologies/generators/radix.h"
#include "topologies/topology.h"

#include <math.h>

typedef struct {
    int64_t servers;
    int64_t servers_per_leaf; /* or LOOM_AUTO */
    int64_t pod_size;         /* servers */
    int64_t spines;           /* in a pod, or LOOM_AUTO */
    int64_t uplink_rate;      /* bit/s, or LOOM_AUTO */
    double oversubscription;  /* a pod's rate to its servers, over its rate to the cores */
    loom_time uplink_delay;
    loom_time core_delay;
} rail_config;

#define LOOM_CONFIG rail_config
static const loom_param params[] = {
    {LOOM_KEY(servers), LOOM_RANGE(COUNT, "1", "131072"), .fallback = "16", .help = "Hosts."},
    {LOOM_KEY(servers_per_leaf), LOOM_RANGE(COUNT, "1", "1024"), .fallback = "auto",
     .help = "Hosts that share a leaf on each rail. auto: as many as switch.port_count and "
             "switch.capacity allow, or without them 32; a pod if that is fewer."},
    {LOOM_KEY(pod_size), LOOM_RANGE(COUNT, "1", "131072"), .fallback = "auto",
     .help = "Hosts in a pod, which has full bisection. auto: all, up to what a spine has the "
             "ports for, or if that is not known 512."},
    {LOOM_KEY(spines), LOOM_RANGE(COUNT, "0", "1024"), .fallback = "auto",
     .help =
         "Spines in a pod, over which each leaf's uplinks are spread evenly. auto: the fewest that "
         "have the ports, and at least two; or if those are not known, one for each uplink. 0 "
         "leaves the rails apart."},
    {LOOM_KEY(oversubscription), LOOM_RANGE(RATIO, "1", "1000"), .fallback = "1",
     .help = "A pod's bandwidth to its hosts, over that to the other pods."},
    {LOOM_KEY(uplink_rate), LOOM_LINK_RATE, .fallback = "auto",
     .help = "Rate of the links between switches. auto: that of the hosts' links."},
    {LOOM_KEY(uplink_delay), LOOM_LINK_DELAY, .fallback = "auto",
     .help = "Delay between leaves and spines. auto: that of the hosts' links."},
    {LOOM_KEY(core_delay), LOOM_LINK_DELAY, .fallback = "auto",
     .help = "Delay between spines and cores. auto: that of the uplinks."},
    {0}};

enum { USUAL_PER_LEAF = 32, USUAL_POD = 512 };

typedef struct {
    loom_radix leaf;
    loom_radix spine;
    loom_radix core;
} radices;

/* A switch's links to the tier above. */
typedef struct {
    uint32_t switches;
    uint32_t links; /* to each of them */
    loom_cable cable;
} fan;

typedef struct {
    uint32_t per_leaf; /* servers */
    uint32_t per_pod;  /* servers */
    uint32_t pods;
    uint32_t groups; /* of servers, in a pod */
    fan spines;      /* above a leaf: all of its pod's */
    fan cores;       /* above a spine */
} shape;

static uint32_t divide_up(double total, double size) {
    return (uint32_t)MIN(ceil(total / size - 1e-9), UINT32_MAX);
}

static uint32_t uplinks_for(uint32_t servers, loom_cable down, loom_cable up) {
    return divide_up(servers * (double)down.rate, (double)up.rate);
}

static loom_port_use use_of(double links, loom_cable cable) {
    return (loom_port_use){links, links * (double)cable.rate};
}

/* The most that leave a leaf enough ports for full bisection. */
static uint32_t most_per_leaf(loom_radix leaf, loom_cable down, loom_cable up) {
    uint32_t servers = LOOM_MOST_PORTS;
    while (servers > 1 && !loom_radix_holds(loom_radix_less(leaf, use_of(servers, down)),
                                            use_of(uplinks_for(servers, down, up), up)))
        servers--;
    return servers;
}

/* All servers, if a spine has a port for each of their leaves. Or else as many as leave it the
 * ports for the cores. */
static uint32_t most_per_pod(const rail_config *config, loom_radix spine, const shape *own,
                             uint32_t rails) {
    uint32_t groups = divide_up((double)config->servers, own->per_leaf);
    if (loom_radix_holds(spine, use_of((double)groups * rails, own->spines.cable)))
        return (uint32_t)config->servers;
    for (; groups > 1; groups--) {
        double leaves = (double)groups * rails;
        double links = leaves + divide_up(leaves, config->oversubscription);
        if (loom_radix_holds(spine, use_of(links, own->spines.cable)))
            break;
    }
    return groups * own->per_leaf;
}

static void size_pods(const rail_config *config, const radices *radix, loom_cable cable,
                      uint32_t rails, shape *own) {
    int64_t usual = loom_radix_is_known(radix->leaf)
                        ? most_per_leaf(radix->leaf, cable, own->spines.cable)
                        : USUAL_PER_LEAF;
    own->per_leaf = (uint32_t)MIN(
        config->servers, config->servers_per_leaf == LOOM_AUTO ? usual : config->servers_per_leaf);
    usual = loom_radix_is_known(radix->spine) ? most_per_pod(config, radix->spine, own, rails)
                                              : USUAL_POD;
    own->per_pod =
        (uint32_t)MIN(config->servers, config->pod_size == LOOM_AUTO ? usual : config->pod_size);
    own->per_leaf = MIN(own->per_leaf, own->per_pod);
    own->pods = divide_up((double)config->servers, own->per_pod);
    own->groups = divide_up(own->per_pod, own->per_leaf);
}

/* Spreads a switch's uplinks evenly over the fewest switches that have the ports, and no fewer than
 * `least`. `room` is what it has left for them, and each switch above takes `demand` for each link
 * that it gets from it. Where the radix is not known, each link leads to a switch of its own. */
static void spread(fan *own, uint32_t uplinks, uint32_t least, loom_radix room, loom_radix above,
                   double demand) {
    own->switches = loom_radix_is_known(above) ? MIN(least, uplinks) : uplinks;
    for (;; own->switches++) {
        own->links = divide_up(uplinks, own->switches);
        if (own->links == 1 ||
            (loom_radix_holds(room, use_of((double)own->switches * own->links, own->cable)) &&
             loom_radix_holds(above, use_of(ceil(demand * own->links - 1e-9), own->cable))))
            return;
    }
}

static void add_spines(const rail_config *config, const radices *radix, loom_cable cable,
                       uint32_t rails, shape *own) {
    uint32_t uplinks = uplinks_for(own->per_leaf, cable, own->spines.cable);
    double onward = own->pods > 1 ? 1 / config->oversubscription : 0;
    if (config->spines != LOOM_AUTO) {
        own->spines.switches = (uint32_t)config->spines;
        own->spines.links = divide_up(uplinks, MAX(own->spines.switches, 1));
    } else if (own->pods * own->groups * rails > 1) { /* two at least, so that one may fail */
        spread(&own->spines, uplinks, 2, loom_radix_less(radix->leaf, use_of(own->per_leaf, cable)),
               radix->spine, own->groups * rails * (1 + onward));
    }
}

/* A whole number of links seldom gives the oversubscription exactly, so their rate makes it up. */
static void add_cores(const rail_config *config, const radices *radix, loom_cable cable,
                      uint32_t rails, shape *own) {
    const fan *below = &own->spines;
    double wanted =
        own->per_pod * rails * (double)cable.rate / config->oversubscription / below->switches;
    loom_port_use down = use_of((double)own->groups * rails * below->links, below->cable);
    own->cores.cable = loom_cable_above(below->cable, LOOM_AUTO, config->core_delay);
    spread(&own->cores, divide_up(wanted, (double)below->cable.rate), 1,
           loom_radix_less(radix->spine, down), radix->core, own->pods);
    own->cores.cable.rate = MAX(llround(wanted / own->cores.switches / own->cores.links), 1000000);
}

static bool shape_of(const loom_graph *graph, const rail_config *config,
                     const loom_topology_input *input, shape *own, GError **error) {
    radices radix;
    if (!loom_radix_read(input->scenario, LOOM_TIER_LEAF, &radix.leaf, error) ||
        !loom_radix_read(input->scenario, LOOM_TIER_SPINE, &radix.spine, error) ||
        !loom_radix_read(input->scenario, LOOM_TIER_CORE, &radix.core, error))
        return false;
    *own = (shape){.spines.cable =
                       loom_cable_above(input->cable, config->uplink_rate, config->uplink_delay)};
    size_pods(config, &radix, input->cable, graph->nics, own);
    add_spines(config, &radix, input->cable, graph->nics, own);
    if (own->pods > 1 && own->spines.switches > 0)
        add_cores(config, &radix, input->cable, graph->nics, own);
    double pod_leaves = (double)own->groups * graph->nics;
    double spine_ports =
        pod_leaves * own->spines.links + (double)own->cores.switches * own->cores.links;
    double leaf_ports = own->per_leaf + (double)own->spines.switches * own->spines.links;
    return loom_topology_check_size(
        input, MAX(MAX(spine_ports, (double)own->pods * own->cores.links), leaf_ports),
        (double)config->servers * graph->nics + own->pods * spine_ports * own->spines.switches,
        error);
}

static void fan_out(loom_graph *graph, uint32_t from, uint32_t first, const fan *own) {
    for (uint32_t i = 0; i < own->switches * own->links; i++)
        loom_graph_connect(graph, from, first + i / own->links, own->cable);
}

static bool build(loom_graph *graph, const void *data, const loom_topology_input *input,
                  GError **error) {
    const rail_config *config = data;
    shape own;
    if (!shape_of(graph, config, input, &own, error))
        return false;
    loom_setting_find(input->group, "oversubscription")->used = own.pods > 1;
    loom_setting_find(input->group, "core_delay")->used = own.pods > 1;

    uint32_t rails = graph->nics, hosts = (uint32_t)config->servers,
             pod_leaves = own.groups * rails, pod_spines = own.spines.switches;
    uint32_t last = hosts - 1,
             groups = last / own.per_pod * own.groups + last % own.per_pod / own.per_leaf + 1;
    loom_graph_add_tier(graph, LOOM_TIER_HOST, hosts);
    uint32_t leaves = loom_graph_add_tier(graph, LOOM_TIER_LEAF, groups * rails);
    uint32_t spines = loom_graph_add_tier(graph, LOOM_TIER_SPINE, own.pods * pod_spines);
    uint32_t cores = loom_graph_add_tier(graph, LOOM_TIER_CORE, pod_spines * own.cores.switches);
    for (uint32_t host = 0; host < hosts; host++) {
        uint32_t group = host / own.per_pod * own.groups + host % own.per_pod / own.per_leaf;
        for (uint32_t rail = 0; rail < rails; rail++)
            loom_graph_connect(graph, host, leaves + group * rails + rail, input->cable);
    }
    for (uint32_t leaf = 0; leaf < groups * rails; leaf++)
        fan_out(graph, leaves + leaf, spines + leaf / pod_leaves * pod_spines, &own.spines);
    for (uint32_t spine = 0; spine < own.pods * pod_spines; spine++)
        fan_out(graph, spines + spine, cores + spine % pod_spines * own.cores.switches, &own.cores);
    return true;
}

const loom_topology_ops loom_rail = {{"rail", params, sizeof(rail_config), NULL}, build};

/* This file measures how evenly switches spread their load over their uplinks, or over the
 * links of a dragonfly. */
#include "analysis/summary/imbalance.h"

#include "sim/clock.h"

#include <math.h>

/* The links between one switch and the tier above it. */
typedef struct {
    double bytes;
    double rate;    /* bit/s, summed */
    double fullest; /* the highest ratio of a link's bytes to its rate */
    uint32_t links;
    bool has_data; /* they carried data packets, and not only control packets */
} bundle;

static const char *tier_of(const GArray *nodes, uint32_t node) {
    return node < nodes->len ? g_array_index(nodes, loom_node_row, node).tier : "";
}

loom_imbalance loom_imbalance_of(const GArray *nodes, const GArray *ports, const char *tier,
                                 bool rises) {
    g_autofree bundle *bundles = g_new0(bundle, nodes->len);
    bool has_packets = false;
    for (guint i = 0; i < ports->len; i++) {
        const loom_port_row *port = &g_array_index(ports, loom_port_row, i);
        uint32_t lower = rises ? port->node : port->peer_node,
                 upper = rises ? port->peer_node : port->node;
        has_packets |= port->tx_packets > 0;
        if (upper < lower || !g_str_equal(tier_of(nodes, lower), tier) ||
            g_str_equal(tier_of(nodes, upper), tier))
            continue;
        bundle *own = &bundles[lower];
        own->links++;
        own->bytes += (double)port->tx_bytes;
        own->rate += (double)port->rate_bps;
        own->fullest = fmax(own->fullest, (double)port->tx_bytes / (double)port->rate_bps);
        own->has_data |= port->tx_data_packets > 0;
    }
    loom_imbalance all = {.worst = NAN};
    double bytes = 0;
    for (guint node = 0; node < nodes->len; node++) {
        const bundle *own = &bundles[node];
        if (own->links < 2 || own->bytes == 0 || (has_packets && !own->has_data))
            continue;
        double ratio = own->fullest * own->rate / own->bytes;
        all.worst_node = ratio <= all.worst ? all.worst_node : node;
        all.worst = fmax(all.worst, ratio);
        all.mean += ratio * own->bytes;
        bytes += own->bytes;
    }
    all.mean = bytes > 0 ? all.mean / bytes : NAN;
    return all;
}

static uint32_t group_of(const GArray *nodes, uint32_t node) {
    return node < nodes->len ? g_array_index(nodes, loom_node_row, node).group : 0;
}

loom_link_load loom_dragonfly_load(const GArray *nodes, const GArray *ports, bool is_global,
                                   int64_t time) {
    loom_link_load load = {0};
    double capacity = 0;
    for (guint i = 0; i < ports->len; i++) {
        const loom_port_row *port = &g_array_index(ports, loom_port_row, i);
        uint32_t from = group_of(nodes, port->node), to = group_of(nodes, port->peer_node);
        if (!from || !to || (from != to) != is_global)
            continue;
        double own = (double)port->rate_bps * (double)MAX(time, 1) / LOOM_BYTE_AT_1BPS;
        load.ports++;
        load.bytes += port->tx_bytes;
        load.fullest = fmax(load.fullest, (double)port->tx_bytes / own);
        capacity += own;
    }
    load.mean = load.ports ? (double)load.bytes / capacity : 0;
    return load;
}

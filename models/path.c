#include "models/path.h"

#include "models/routing/ecmp.h"

#include <math.h>

loom_path loom_path_between(const loom_blueprint *blueprint, uint32_t src, uint32_t dst,
                            uint16_t udp_source) {
    const loom_packet probe = {.src = src, .dst = dst, .udp_source = udp_source};
    loom_path path = {.count = 0};
    for (uint32_t node = src; node != dst; path.count++) {
        g_assert(path.count < LOOM_MOST_HOPS);
        uint16_t port = node == src ? 0
                                    : loom_ecmp_port(blueprint->routes, node,
                                                     loom_ecmp_seed(blueprint->seed, node), &probe);
        path.hops[path.count].node = node;
        path.hops[path.count].port = port;
        node = loom_graph_edge(blueprint->graph, node, port)->peer;
    }
    return path;
}

/* Store and forward: when `full` packets and then one of `last_bytes` have all taken effect. */
static double crossing_time(const loom_blueprint *blueprint, const loom_path *path, uint64_t full,
                            double full_bytes, double last_bytes) {
    double first_done = 0, slowest = 0, last_done = 0, flights = 0;
    for (uint32_t i = 0; i < path->count; i++) {
        const loom_edge *edge =
            loom_graph_edge(blueprint->graph, path->hops[i].node, path->hops[i].port);
        double per_byte = (double)LOOM_BYTE_AT_1BPS / (double)edge->cable.rate;
        first_done += full_bytes * per_byte;
        slowest = MAX(slowest, full_bytes * per_byte);
        double full_done = full ? first_done + (double)(full - 1) * slowest : 0;
        last_done = MAX(last_done, full_done) + last_bytes * per_byte;
        flights += (double)(edge->cable.delay + blueprint->latencies[edge->peer].packet);
    }
    return last_done + flights;
}

loom_time loom_ideal_time(const loom_blueprint *blueprint, uint32_t src, uint32_t dst,
                          uint16_t udp_source, uint64_t bytes, uint64_t mtu) {
    loom_path out = loom_path_between(blueprint, src, dst, udp_source);
    loom_path back = loom_path_between(blueprint, dst, src, udp_source);
    uint64_t full = loom_packets_in(bytes, mtu) - 1;
    double time = crossing_time(blueprint, &out, full, loom_data_wire_bytes(mtu),
                                loom_data_wire_bytes(bytes - full * mtu)) +
                  crossing_time(blueprint, &back, 0, 0, LOOM_ACK_BYTES);
    return llround(MIN(time, (double)LOOM_HORIZON));
}

/* Why a run did not finish. */
#include "models/fabric.h"
#include "models/path.h"

#include <inttypes.h>

enum { MOST_FLOWS = 8, MOST_WAITS = 16, MOST_PAUSES = 32 };

static const char *name_of(const loom_fabric *fabric, uint32_t node) {
    return loom_graph_name(fabric->blueprint.graph, node);
}

/* The port at the far end's switch that holds most of what `paused` sent it; NULL if none does. */
static const loom_port *blocker_of(const loom_fabric *fabric, const loom_port *paused,
                                   unsigned traffic_class) {
    const loom_switch *next = (const loom_switch *)fabric->nodes[paused->peer];
    const loom_port *blocker = NULL;
    size_t most = 0;
    for (uint32_t i = 0; i < next->port_count; i++) {
        const loom_fifo *fifo = &next->ports[i].queues[traffic_class].packets;
        size_t held = 0;
        for (loom_packet *packet = fifo->head; packet; packet = loom_fifo_after(fifo, packet))
            held += packet->port == paused->peer_port;
        if (held > most) {
            most = held;
            blocker = &next->ports[i];
        }
    }
    return blocker;
}

static void describe_pauses(GString *text, const loom_fabric *fabric, const loom_path *path,
                            unsigned traffic_class) {
    const loom_port *port = NULL;
    for (uint32_t i = path->count; i-- > 0;) {
        const loom_port *hop = loom_fabric_port(fabric, path->hops[i].node, path->hops[i].port);
        port = hop->paused >> traffic_class & 1 ? hop : port;
    }
    g_string_append(text, port ? "\n    pauses: " : "\n    pauses: none on its path");
    for (int length = 0; port && length < MOST_PAUSES; length++) {
        const loom_port_row *totals = &port->detail->totals;
        g_string_append_printf(text, "%s%s->%s", length ? ", behind " : "",
                               name_of(fabric, totals->node), name_of(fabric, port->peer));
        if (!(port->paused >> traffic_class & 1)) {
            g_string_append_printf(text, ", which has %s to send at %s",
                                   loom_show_size((double)port->queues[traffic_class].bytes).text,
                                   loom_show_rate((double)totals->rate_bps).text);
            return;
        }
        g_string_append(text, " is paused");
        port = port->peer < fabric->host_count ? NULL : blocker_of(fabric, port, traffic_class);
    }
}

static char *describe_flow(const loom_fabric *fabric, const loom_nic *nic, loom_qp *qp,
                           loom_time now) {
    uint32_t src = loom_nic_node(nic)->id;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "flow %s->%s (queue pair %u, %s) ", name_of(fabric, src),
                    name_of(fabric, qp->dst), qp->number,
                    loom_show_size((double)qp->oldest->message.bytes).text);
    if (qp->failed)
        g_string_append_printf(text,
                               "failed: retry limit reached, after %u timeouts in a row of %s",
                               qp->retries_used, loom_show_time((double)nic->config->timeout).text);
    else
        g_string_append(text,
                        nic->config->timeout ? "is stuck" : "is stuck, and nic.ack_timeout is 0");

    loom_path path = loom_path_between(&fabric->blueprint, src, qp->dst, qp->udp_source);
    g_string_append(text, "\n    path: ");
    for (uint32_t i = 0; i < path.count; i++)
        g_string_append_printf(text, "%s->", name_of(fabric, path.hops[i].node));
    loom_qp_catch_up(nic, qp, now - 1);
    g_string_append_printf(text,
                           "%s\n    sequence numbers (PSN): %" PRIu64 " acknowledged, %" PRIu64
                           " sent, %" PRIu64 " posted\n    rate: %s",
                           name_of(fabric, qp->dst), qp->window.acked, qp->window.highest,
                           qp->window.posted, loom_show_rate((double)qp->limits.rate).text);
    describe_pauses(text, fabric, &path, qp->traffic_class);
    return g_string_free(text, FALSE);
}

static void list_flows(const loom_fabric *fabric, bool failed, loom_time now, GPtrArray *lines) {
    size_t count = 0;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_nic *nic = &loom_fabric_server(fabric, host)->nic;
        loom_qp *qp;
        TAILQ_FOREACH (qp, &nic->qps, listing)
            if (qp->oldest && qp->failed == failed && ++count <= MOST_FLOWS)
                g_ptr_array_add(lines, describe_flow(fabric, nic, qp, now));
    }
    if (count > MOST_FLOWS)
        g_ptr_array_add(lines, g_strdup_printf("and %zu more such flows", count - MOST_FLOWS));
}

GPtrArray *loom_fabric_explain(const loom_fabric *fabric, loom_time now) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    list_flows(fabric, true, now, lines);
    list_flows(fabric, false, now, lines);
    guint most = lines->len + MOST_WAITS;
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        const loom_server *server = loom_fabric_server(fabric, host);
        for (uint32_t job = 0; job < server->job_count; job++)
            if (server->clients[job] && server->clients[job]->ops->explain)
                server->clients[job]->ops->explain(server->clients[job], lines);
    }
    if (lines->len > most) {
        guint left_out = lines->len - most;
        g_ptr_array_set_size(lines, (gint)most);
        g_ptr_array_add(lines, g_strdup_printf("and %u more waits", left_out));
    }
    return lines;
}

/* Copies a graph into rows of records. */
#include "topologies/rows.h"

loom_node_row loom_graph_node_row(const loom_graph *graph, uint32_t node) {
    loom_node_row row = {.node = node,
                         .ports = loom_graph_ports(graph, node),
                         .gpus = node < graph->host_count ? (uint32_t)graph->machine.gpus : 0,
                         .group = loom_graph_group(graph, node),
                         .file_id = loom_graph_vertex(graph, node)->file_id};
    loom_copy_text(row.name, sizeof row.name, loom_graph_name(graph, node));
    loom_copy_text(row.tier, sizeof row.tier, loom_tier_name(loom_graph_tier(graph, node)));
    return row;
}

static void record_cable(const loom_graph *graph, const loom_link_row *link,
                         const loom_record_sink *sink) {
    const loom_link_names *names = &graph->link_names[link->link];
    loom_cable_row row = {link->link, link->a_node, link->a_port, link->b_node,
                          .b_port = link->b_port};
    const char *const texts[] = {names->ports[0], names->ports[1], names->label, names->type};
    char *const columns[] = {row.a_port_name, row.b_port_name, row.label, row.type};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        loom_copy_text(columns[i], LOOM_NAME_BYTES, texts[i] ? texts[i] : "");
    sink->take(sink->context, LOOM_TABLE_CABLES, &row);
}

void loom_graph_record_links(const loom_graph *graph, const loom_record_sink *sink) {
    g_autofree loom_link_row *links = g_new0(loom_link_row, graph->link_count);
    for (uint32_t node = 0; node < graph->vertices->len; node++)
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            if (node < edge->peer)
                links[edge->link] = (loom_link_row){edge->link,
                                                    node,
                                                    port,
                                                    edge->peer,
                                                    edge->peer_port,
                                                    edge->cable.rate,
                                                    edge->cable.delay,
                                                    edge->cable.loss,
                                                    edge->flaws ? edge->flaws->bit_error_rate : 0,
                                                    edge->flaws ? MAX(edge->flaws->burst, 0) : 0};
        }
    for (uint32_t link = 0; link < graph->link_count; link++)
        sink->take(sink->context, LOOM_TABLE_LINKS, &links[link]);
    for (uint32_t link = 0; graph->link_names && link < graph->link_count; link++)
        record_cable(graph, &links[link], sink);
}

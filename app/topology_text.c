/* Gathers a fabric's facts as JSON, and words them for `loomsim topology`. */
#include "app/topology_text.h"

#include "analysis/json.h"
#include "topologies/bisection.h"

#include <math.h>

#define COUNT(object, key) loom_show_count(llround(loom_json_number_at(object, key))).text
#define RATE(object, key) loom_show_rate(loom_json_number_at(object, key)).text

/* Null if the graph has no such switches. Links within the tier do not count. */
static json_t *describe_tier(const loom_graph *graph, loom_tier tier) {
    double down = 0, up = 0, worst = NAN;
    json_int_t switches = 0, downlinks = 0, uplinks = 0;
    for (uint32_t node = graph->host_count; node < graph->vertices->len; node++) {
        double rates[2] = {0};
        if (loom_graph_tier(graph, node) != tier)
            continue;
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            if (loom_graph_tier(graph, edge->peer) == tier)
                continue;
            bool rises = loom_graph_tier(graph, edge->peer) > tier;
            rates[rises] += (double)edge->cable.rate;
            ++*(rises ? &uplinks : &downlinks);
        }
        switches++;
        down += rates[0];
        up += rates[1];
        worst = rates[1] > 0 ? fmax(worst, rates[0] / rates[1]) : worst;
    }
    if (switches == 0)
        return NULL;
    return json_pack("{ss sI sI sI sf sf so so}", "tier", loom_tier_name(tier), "switches",
                     switches, "downlinks", downlinks, "uplinks", uplinks, "down_bps", down,
                     "up_bps", up, "oversubscription", loom_json_number(down / up),
                     "worst_oversubscription", loom_json_number(worst));
}

/* Null for any other fabric. */
static json_t *describe_dragonfly(const loom_graph *graph) {
    json_int_t links[2] = {0};
    double rates[2] = {0};
    for (uint32_t node = graph->host_count; node < graph->vertices->len; node++)
        for (uint32_t port = 0; port < loom_graph_ports(graph, node); port++) {
            const loom_edge *edge = loom_graph_edge(graph, node, port);
            bool is_global = loom_graph_is_global_link(graph, node, edge);
            links[is_global] += edge->peer > node;
            rates[is_global] += edge->peer > node ? (double)edge->cable.rate : 0;
        }
    return graph->group_size ? json_pack("{si sI sf sI sf}", "groups",
                                         (int)loom_graph_group(graph, graph->vertices->len - 1),
                                         "local_links", links[0], "local_bps", rates[0],
                                         "global_links", links[1], "global_bps", rates[1])
                             : json_null();
}

json_t *loom_topology_facts(const loom_graph *graph, const loom_routes *routes,
                            const GArray *bill) {
    json_t *tiers = json_array(), *lines = json_array();
    double cost = 0, injection = 0;
    json_int_t links = 0;
    for (loom_tier tier = LOOM_TIER_LEAF; tier < LOOM_TIER_COUNT && !graph->is_direct; tier++)
        json_array_append_new(tiers, describe_tier(graph, tier));
    for (guint i = 0; i < bill->len; i++) {
        const loom_bill_line *own = &g_array_index(bill, loom_bill_line, i);
        json_array_append_new(lines, json_pack("{ss so sI sf}", "kind", own->kind, "item",
                                               loom_json_text(own->item), "count",
                                               (json_int_t)own->count, "cost", own->cost));
        cost += own->cost;
        links += g_str_equal(own->kind, "cable") ? own->count / (1 + graph->is_patched) : 0;
    }
    for (uint32_t address = 0; address < loom_graph_addresses(graph); address++)
        injection += (double)loom_graph_uplink(graph, address)->cable.rate;
    uint32_t hosts = graph->host_count, half = hosts / 2;
    double bisection = loom_bisection(graph);
    return json_pack("{sI sI sI sI si si so so sf sf so so sf}", "hosts", (json_int_t)hosts, "gpus",
                     (json_int_t)hosts * graph->machine.gpus, "switches",
                     (json_int_t)(graph->is_direct ? 0 : graph->vertices->len - hosts), "links",
                     links, "aggregation_nodes", (int)graph->aggregation_nodes,
                     "longest_path_links", (int)routes->diameter - 2 * graph->is_direct, "tiers",
                     tiers, "dragonfly", describe_dragonfly(graph), "injection_bps", injection,
                     "bisection_bps", bisection, "bisection_share",
                     loom_json_number(bisection / (injection * half / hosts)), "bill", lines,
                     "cost", cost);
}

static void put_tiers(GString *out, const json_t *tiers) {
    size_t index;
    const json_t *tier;
    if (json_array_size(tiers))
        g_string_append_printf(out, "\n  %-8s%9s  %-28s%-28s%s\n", "tier", "switches", "down", "up",
                               "oversubscription");
    json_array_foreach (tiers, index, tier) {
        double ratio = loom_json_number_at(tier, "oversubscription"),
               worst = loom_json_number_at(tier, "worst_oversubscription");
        g_autofree char *down =
            g_strdup_printf("%s links, %s", COUNT(tier, "downlinks"), RATE(tier, "down_bps"));
        g_autofree char *up =
            g_strdup_printf("%s links, %s", COUNT(tier, "uplinks"), RATE(tier, "up_bps"));
        g_string_append_printf(out, "  %-8s%9s  %-*s", loom_json_text_at(tier, "tier"),
                               COUNT(tier, "switches"), isnan(ratio) ? 0 : 28, down);
        if (!isnan(ratio))
            g_string_append_printf(out, "%-28s%.3g:1", up, ratio);
        if (worst > 1.005 * ratio)
            g_string_append_printf(out, ", at worst %.3g:1", worst);
        g_string_append_c(out, '\n');
    }
}

char *loom_topology_text(const json_t *facts) {
    GString *out = g_string_new(NULL);
    g_string_printf(out, "Fabric: %s hosts, %s GPUs, %s switch%s, %s links\n",
                    COUNT(facts, "hosts"), COUNT(facts, "gpus"), COUNT(facts, "switches"),
                    loom_json_number_at(facts, "switches") == 1 ? "" : "es", COUNT(facts, "links"));
    if (loom_json_number_at(facts, "aggregation_nodes") > 0)
        g_string_append_printf(
            out, "  %s aggregation nodes, and their links, count as parts of their switches\n",
            COUNT(facts, "aggregation_nodes"));
    put_tiers(out, json_object_get(facts, "tiers"));
    const json_t *dragonfly = json_object_get(facts, "dragonfly");
    if (json_is_object(dragonfly))
        g_string_append_printf(
            out, "\n  groups        %s\n  local links   %s, %s\n  global links  %s, %s",
            COUNT(dragonfly, "groups"), COUNT(dragonfly, "local_links"),
            RATE(dragonfly, "local_bps"), COUNT(dragonfly, "global_links"),
            RATE(dragonfly, "global_bps"));
    g_string_append_printf(out, "\n  longest path  %s links\n", COUNT(facts, "longest_path_links"));
    if (!isnan(loom_json_number_at(facts, "bisection_share")))
        g_string_append_printf(
            out, "  bisection     %s each way, %.1f%% of what half of the hosts can send\n",
            RATE(facts, "bisection_bps"), 100 * loom_json_number_at(facts, "bisection_share"));
    g_string_append_printf(out, "\nBill, at the prices under `bill`:\n");
    size_t index;
    const json_t *line;
    json_array_foreach (json_object_get(facts, "bill"), index, line)
        g_string_append_printf(out, "  %9s  %-52s%14s\n", COUNT(line, "count"),
                               loom_json_text_at(line, "item"), COUNT(line, "cost"));
    g_string_append_printf(out, "  %9s  %-52s%14s\n", "", "in all", COUNT(facts, "cost"));
    return g_string_free(out, FALSE);
}

/* Every node of a run. A node touches only its own state; the functions here look at many, and so
 * may be called only between windows. */
#pragma once

#include "models/fabric/configs.h"
#include "models/network_model.h"
#include "models/nic/transport.h"
#include "models/routing/routing.h"
#include "models/server/server.h"
#include "models/switch/switch.h"
#include "models/transport/admission/cut.h"

typedef struct loom_fabric {
    loom_fabric_config config; /* what the nodes see; it points into the rest */
    loom_routing routing;
    loom_node **nodes;   /* as the graph numbers them, with room for the network model's own */
    uint32_t node_count; /* in the graph */
    uint32_t host_count;
    loom_latency *latencies;  /* by node */
    int64_t *pcie_rates;      /* by host */
    loom_nic_plan *nic_plans; /* by host */
    loom_cut_plan *cuts;
    loom_retry_config link_retry;
    loom_configs configs;
    loom_fleet *fleet;                            /* what was imported for each node and port */
    loom_class_use class_uses[LOOM_MOST_CLASSES]; /* if anything was */
    GPtrArray *owned;                             /* blocks of memory that nodes point to */
    int links_down;                               /* at present */
    /* When one is next announced, strikes, mends or moves a route; or LOOM_NEVER. */
    loom_time next_fault;
    /* Its model needs notice of an outage, by as long as the link takes to send these; or 0. */
    int64_t notice_bytes;
    const char
        *obstacle; /* that its model has met on the way, so that only packets will do; or NULL */
    size_t extension_bytes;  /* the largest that a packet can have */
    uint64_t dscp_values;    /* a bit for each that some NIC sends data with */
    loom_time watchdog_time; /* the longest that one takes to break a storm; 0 if none does */
} loom_fabric;

/* What a fabric is built from. All that this points to must outlive it. The scenario's facts say
 * what the jobs will ask of it. */
typedef struct {
    loom_scenario *scenario;
    const loom_graph *graph;
    const loom_routes *routes;
    const GArray *overrides;
    const loom_catalog *catalog;
    const loom_network_model *model;
    uint64_t seed;
    uint64_t dscp_values; /* a bit for each that some job's data has */
    uint32_t job_count;
    bool is_verified;    /* as in loom_fabric_config */
    bool only_inspected; /* as in loom_fabric_config */
} loom_fabric_plan;

/* setup.c */
void loom_fabric_declare(loom_schema *schema, const loom_catalog *catalog);
loom_fabric *loom_fabric_new(const loom_fabric_plan *plan, GError **error);
void loom_fabric_free(loom_fabric *fabric);
/* Gives the transport an id in this run, unless it has one. */
void loom_fabric_add_transport(loom_fabric *fabric, const loom_transport *transport);

/* review.c */
/* Establishes the facts that keys need, warns of settings that do not suit each other, and refuses
 * those that cannot be simulated together. */
bool loom_fabric_review(const loom_fabric *fabric, loom_scenario *scenario, GError **error);

static inline bool loom_fabric_has_packets(const loom_fabric *fabric) {
    return fabric->config.model->has_packets;
}

static inline loom_server *loom_fabric_server(const loom_fabric *fabric, uint32_t host) {
    return (loom_server *)fabric->nodes[host];
}

static inline uint32_t loom_fabric_nic_count(const loom_fabric *fabric) {
    return loom_graph_addresses(fabric->config.graph);
}

static inline loom_nic *loom_fabric_nic(const loom_fabric *fabric, uint32_t address) {
    uint32_t nics = fabric->config.graph->nics;
    return &loom_fabric_server(fabric, address / nics)->nics[address % nics];
}

static inline loom_switch *loom_fabric_switch(const loom_fabric *fabric, uint32_t node) {
    return (loom_switch *)fabric->nodes[node];
}

static inline loom_port *loom_fabric_port(const loom_fabric *fabric, uint32_t node, uint32_t port) {
    return node < fabric->host_count ? &loom_fabric_server(fabric, node)->nics[port].port
                                     : &loom_fabric_switch(fabric, node)->ports[port];
}

/* fabric.c */

/* `recently` is as for the network model's survey. */
loom_fabric_state loom_fabric_survey(const loom_fabric *fabric, loom_time recently);
/* Whether every client is. */
bool loom_fabric_is_finished(const loom_fabric *fabric);
int64_t loom_fabric_delivered_bytes(const loom_fabric *fabric);
/* The distinct settings of its queue pairs, host by host. */
GPtrArray *loom_fabric_qp_configs(const loom_fabric *fabric);

/* packet_model.c */

/* The `open` and `transport_for` of every network model that has real transports. */
void loom_fabric_add_packet_transports(loom_fabric *fabric);
const loom_transport *loom_packet_transport_for(const loom_qp_config *config,
                                                const loom_message *message);

/* The first port on the queue pair's way out, or else on its ACKs' way back, that is paused; or
 * NULL. */
const loom_port *loom_fabric_first_pause(const loom_fabric *fabric, uint32_t src, const loom_qp *qp,
                                         unsigned *traffic_class);
/* Likewise, the first whose link is down, or has `ever` been. */
const loom_port *loom_fabric_first_outage(const loom_fabric *fabric, const loom_qp *qp, bool ever);

/* records.c and nic_description.c */

void loom_fabric_record_layout(const loom_fabric *fabric, const loom_record_sink *sink);
void loom_fabric_describe_nics(const loom_fabric *fabric, const loom_record_sink *sink);
loom_port_row loom_fabric_port_totals(const loom_fabric *fabric, uint32_t node, uint32_t port,
                                      loom_time now);
/* At the end of a run: the ports' totals, and the messages that are left. */
void loom_fabric_record_totals(loom_fabric *fabric, loom_time now);

/* Checks that no byte appeared or vanished. */
bool loom_fabric_check_bytes(const loom_fabric *fabric, int64_t in_flight, GError **error);

/* deadlock.c */

/* The port at the far end's switch that holds most of what `paused` sent it; NULL if none does. */
const loom_port *loom_fabric_blocker(const loom_fabric *fabric, const loom_port *paused,
                                     unsigned traffic_class);
/* Ports that each wait for the next, and the last for the first; or NULL. */
GPtrArray *loom_fabric_find_deadlock(const loom_fabric *fabric, loom_time now,
                                     unsigned *traffic_class);
/* Whether there is one that no other queue of its switches can end by freeing its memory. */
bool loom_fabric_is_locked_for_good(const loom_fabric *fabric, loom_time now);

/* explain.c */

/* Lines that say who waits for what. */
GPtrArray *loom_fabric_explain(const loom_fabric *fabric, loom_time now);
/* Appends those of queue pairs that failed or are stuck. */
void loom_fabric_explain_flows(const loom_fabric *fabric, loom_time now, GPtrArray *lines);
/* Likewise, after those of any deadlock or pause storm. */
void loom_fabric_explain_packets(const loom_fabric *fabric, loom_time now, GPtrArray *lines);

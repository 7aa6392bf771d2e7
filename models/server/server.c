/* Hands a host's events to its NICs, its bus and its clients, and a posted message to a NIC or the
 * bus. */
#include "models/server/server.h"

#include "models/network_model.h"
#include "models/nic/receiver.h"
#include "models/nic/sender.h"
#include "sim/tally.h"

static void on_packet(loom_node *node, const loom_packet *packet) {
    loom_nic_on_packet(&((loom_server *)node)->nics[packet->port], packet);
}

/* A timer's argument tells which NIC it is for, in the way of its kind. */
static loom_nic *nic_for(loom_server *server, loom_timer_id id) {
    uint64_t argument = loom_timer_argument(id);
    switch (loom_timer_kind(id)) {
    case LOOM_TIMER_PAUSE_EXPIRY:
    case LOOM_TIMER_PAUSE_REFRESH:
        return &server->nics[argument / LOOM_MOST_CLASSES];
    case LOOM_TIMER_CNP:
    case LOOM_TIMER_CLOSE:
    case LOOM_TIMER_RECEIVER:
    case LOOM_TIMER_CC_RECEIVER:
        for (uint32_t i = 1; i < server->nic_count; i++)
            if (loom_id_map_get(&server->nics[i].receivers, argument))
                return &server->nics[i];
        return server->nics;
    default:
        return &server->nics[(uint32_t)argument % server->nic_count];
    }
}

static void on_timer(loom_node *node, loom_timer_id id) {
    loom_server *server = (loom_server *)node;
    if (loom_timer_kind(id) == LOOM_TIMER_CLIENT) {
        loom_client *client = server->host.clients[loom_timer_argument(id) >> 32];
        client->ops->woken(client, (uint32_t)id);
    } else if (G_UNLIKELY(loom_timer_kind(id) == LOOM_TIMER_BUS)) {
        loom_bus_on_timer(server->bus);
    } else {
        loom_nic_on_timer(G_LIKELY(server->nic_count == 1) ? server->nics : nic_for(server, id),
                          id);
    }
}

/* Without any, the loops over its NICs can be saved. */
static bool has_packets(const loom_server *server) {
    return server->nics->fabric->model->has_packets;
}

static const char *check(const loom_node *node) {
    const loom_server *server = (const loom_server *)node;
    const char *broken = NULL;
    for (uint32_t i = 0; i < server->nic_count && !broken && has_packets(server); i++)
        broken = server->nics[i].broken;
    return broken;
}

static void prefetch(const loom_node *node, const loom_packet *const *packets, size_t count) {
    const loom_server *server = (const loom_server *)node;
    if (server->nic_count == 1)
        loom_nic_prefetch(server->nics, packets, count);
}

static loom_flow_row *record_local(loom_server *server, const loom_parcel *parcel) {
    loom_flow_row *row = loom_node_record(&server->host.node, LOOM_TABLE_FLOWS);
    *row = loom_flow_row_for(&parcel->message, parcel->id, parcel->posted);
    row->ideal_fct_ps = loom_bus_ideal_time(server->bus, parcel->message.bytes);
    row->qp = UINT32_MAX;
    return row;
}

static loom_nic *ports_of(loom_server *server, const loom_message *message) {
    return &server->nics[message->from.nic * server->machine->nic_ports];
}

static void tally_local(loom_server *server, const loom_message *message) {
    message->tally->bytes += (int64_t)message->bytes;
    loom_tally_note(message->tally, &server->local_bytes, (int64_t)message->bytes);
    loom_tally_note(message->tally, &loom_nic_totals(server->nics)->reused_messages, 1);
}

static void arrived(loom_host *host, const loom_parcel *parcel) {
    loom_server *server = (loom_server *)host;
    loom_message message = parcel->message;
    loom_host_expect_progress(host, host->node.now);
    if (!loom_is_local(&message)) {
        loom_dispatch(ports_of(server, &message), &message, parcel->posted);
        return;
    }
    message.lateness =
        host->node.now - parcel->posted - loom_bus_ideal_time(server->bus, message.bytes);
    if (!(message.flags & LOOM_MESSAGE_UNRECORDED)) {
        loom_flow_row *row = record_local(server, parcel);
        row->completed = 1;
        row->fct_ps = host->node.now - row->start_ps;
        row->ideal_fct_ps = MIN(row->ideal_fct_ps, MAX(row->fct_ps, 1));
        row->slowdown = (double)MAX(row->fct_ps, 1) / (double)row->ideal_fct_ps;
        server->local_bytes += row->size_bytes;
    }
    if (message.tally)
        tally_local(server, &message);
    if (message.to.gpu != message.from.gpu)
        loom_host_deliver(host, &message, false);
    loom_client *sender = loom_sender_of(host, &message);
    sender->ops->acknowledged(sender, &message);
}

static void post(loom_host *host, const loom_message *message) {
    loom_server *server = (loom_server *)host;
    bool is_local = loom_is_local(message);
    loom_time staging = is_local ? 0 : loom_staging_delay(server->machine, message);
    if (!is_local && message->delay + staging == 0) {
        loom_dispatch(ports_of(server, message), message, host->node.now);
        return;
    }
    if (!server->bus)
        server->bus = loom_bus_new(host, server->machine, arrived);
    loom_bus_post(server->bus, message, staging, server->local_messages++);
}

static loom_time paused_time(const loom_host *host) {
    const loom_server *server = (const loom_server *)host;
    loom_time sum = 0;
    for (uint32_t i = 0; i < server->nic_count && has_packets(server); i++)
        sum += loom_port_paused_time(&server->nics[i].port, host->node.now);
    return sum;
}

static void describe_network(loom_host *host, const loom_nic *nic) {
    const loom_qp_config *config = loom_nic_first_qp_config(nic);
    const loom_machine *machine = &nic->fabric->graph->machine;
    host->byte_time = (double)LOOM_BYTE_AT_1BPS / (double)(nic->line_rate * machine->nic_ports) *
                      loom_frame_share(config);
    int gate =
        loom_gate_of(machine, &(loom_message){.from.nic = machine->nic_of[0]}, nic->line_rate);
    if (gate != LOOM_NO_GATE)
        host->byte_time = MAX(host->byte_time, loom_gate_byte_time(machine, gate));
    host->flight = nic->fabric->longest_rtt / 2;
    host->network = nic->fabric->model->traits;
    host->qps = (uint32_t)config->qps;
}

loom_server *loom_server_new(const loom_fabric_config *fabric, uint32_t id, uint32_t job_count,
                             const loom_nic_plan *plan) {
    static const loom_node_ops ops = {on_packet, on_timer, check, prefetch, NULL};
    static const loom_host_ops host_ops = {post, paused_time};
    const loom_graph *graph = fabric->graph;
    loom_server *server = g_malloc0(sizeof *server + graph->nics * sizeof(loom_nic));
    server->machine = &graph->machine;
    server->nic_count = graph->nics;
    server->host.ops = &host_ops;
    server->host.gpus = (uint32_t)graph->machine.gpus;
    server->slot_count = job_count * server->host.gpus;
    server->host.clients = g_new0(loom_client *, server->slot_count);
    loom_node_init(&server->host.node, &ops, id, fabric->seed);
    server->gates = loom_gates_new(&graph->machine);
    for (uint32_t i = 0; i < graph->nics; i++) {
        loom_nic_init(&server->nics[i], &server->host, i, fabric, plan);
        server->nics[i].gates = server->gates;
    }
    describe_network(&server->host, server->nics);
    return server;
}

void loom_server_free(loom_server *server) {
    for (uint32_t slot = 0; slot < server->slot_count; slot++)
        if (server->host.clients[slot])
            server->host.clients[slot]->ops->free(server->host.clients[slot]);
    for (uint32_t i = 0; i < server->nic_count; i++)
        loom_nic_clear(&server->nics[i]);
    g_clear_pointer(&server->bus, loom_bus_free);
    loom_node_clear(&server->host.node);
    loom_id_map_clear(&server->host.part_counts, NULL);
    g_free(server->gates);
    g_free(server->host.slowdowns);
    g_free(server->host.clients);
    g_free(server);
}

void loom_server_admit(loom_server *server, loom_client *client) {
    server->host.clients[loom_slot(&server->host, client->job, client->gpu)] = client;
    client->host = &server->host;
    loom_client_wake_at(client, client->start, LOOM_TOKEN_START);
}

static void record_if_begun(loom_host *host, const loom_parcel *parcel) {
    if (!(parcel->message.flags & LOOM_MESSAGE_UNRECORDED) && parcel->posted <= host->node.now)
        record_local((loom_server *)host, parcel);
}

void loom_server_record_unfinished(loom_server *server) {
    for (uint32_t i = 0; i < server->nic_count; i++)
        loom_sender_record_unfinished(&server->nics[i]);
    if (server->bus)
        loom_bus_visit(server->bus, record_if_begun);
}

#include "models/server.h"

static void on_packet(loom_node *node, const loom_packet *packet) {
    loom_nic_on_packet(&((loom_server *)node)->nic, packet);
}

static void on_timer(loom_node *node, loom_timer_id id) {
    loom_server *server = (loom_server *)node;
    if (loom_timer_kind(id) == LOOM_TIMER_CLIENT) {
        loom_client *client = server->clients[loom_timer_argument(id) >> 32];
        client->ops->woken(client, (uint32_t)id);
    } else {
        loom_nic_on_timer(&server->nic, id);
    }
}

static const char *check(const loom_node *node) {
    return ((const loom_server *)node)->nic.broken;
}

static void prefetch(const loom_node *node, const loom_packet *const *packets, size_t count) {
    loom_nic_prefetch(&((const loom_server *)node)->nic, packets, count);
}

static void post(loom_host *host, const loom_message *message) {
    loom_sender_post(&((loom_server *)host)->nic, message);
}

loom_server *loom_server_new(const loom_blueprint *blueprint, uint32_t id, uint32_t job_count,
                             const loom_nic_plan *nic) {
    static const loom_node_ops ops = {on_packet, on_timer, check, prefetch};
    loom_server *server = g_malloc0(sizeof *server + job_count * sizeof(loom_client *));
    server->job_count = job_count;
    server->host.post = post;
    loom_node_init(&server->host.node, &ops, id, blueprint->seed);
    loom_nic_init(&server->nic, &server->host, server->clients, blueprint, nic);
    return server;
}

void loom_server_free(loom_server *server) {
    for (uint32_t job = 0; job < server->job_count; job++)
        if (server->clients[job])
            server->clients[job]->ops->free(server->clients[job]);
    loom_nic_clear(&server->nic);
    loom_node_clear(&server->host.node);
    g_free(server);
}

void loom_server_admit(loom_server *server, loom_client *client) {
    server->clients[client->job] = client;
    client->host = &server->host;
    loom_client_wake_at(client, client->start, LOOM_TOKEN_START);
}

/* The seam between workloads and the network. A workload is a client of its host: it posts
 * messages, sets timers, and hears what became of both. It knows nothing else of the fabric. */
#pragma once

#include "sim/node.h"

enum { LOOM_MOST_JOBS = 1 << 10, LOOM_MOST_HOSTS = 1 << 22 };

typedef struct {
    uint32_t server;
    uint16_t gpu, nic;
} loom_endpoint;

/* Means nothing to the network, which hands it to the receiver. */
typedef struct {
    uint64_t context, index;
} loom_tag;

/* As a connection: a queue pair for this message alone. */
#define LOOM_OWN_CONNECTION UINT32_MAX

typedef struct loom_message {
    loom_endpoint from, to;
    uint32_t job;
    uint32_t connection; /* messages of one job, connection and receiver share queue pairs */
    uint32_t sender_rank;
    uint8_t dscp;
    bool warm_up; /* these two only label its record */
    uint16_t dst_port;
    uint64_t bytes;
    loom_tag tag;
    void *cookie; /* the sender's own */
} loom_message;

typedef struct loom_client loom_client;

typedef struct {
    void (*woken)(loom_client *client, uint32_t token);
    void (*acknowledged)(loom_client *client, const loom_message *message);
    /* The next three may be NULL. */
    void (*failed)(loom_client *client, const loom_message *message);
    void (*received)(loom_client *client, const loom_message *message);
    /* Appends a line for each thing that an unfinished client waits for. */
    void (*explain)(const loom_client *client, GPtrArray *lines);
    void (*free)(loom_client *client);
} loom_client_ops;

typedef struct loom_host {
    loom_node node;
    void (*post)(struct loom_host *host, const loom_message *message);
    loom_time busy_until; /* the latest progress made, or certain to come: no stall before it */
} loom_host;

/* One job's part on one host. It starts when it is woken with LOOM_TOKEN_START. */
struct loom_client {
    const loom_client_ops *ops;
    loom_host *host;
    uint32_t job;
    loom_time start;
    bool finished;
};

#define LOOM_TOKEN_START UINT32_MAX

/* The timer kind of clients. Its argument is the job, then the token. */
enum { LOOM_TIMER_CLIENT = 0x80 };

static inline loom_timer_id loom_client_timer(const loom_client *client, uint32_t token) {
    return loom_timer_id_of(LOOM_TIMER_CLIENT, (uint64_t)client->job << 32 | token);
}

static inline loom_time loom_client_now(const loom_client *client) {
    return client->host->node.now;
}

static inline void loom_host_expect_progress(loom_host *host, loom_time time) {
    host->busy_until = MAX(host->busy_until, time);
}

static inline void loom_client_wake_at(loom_client *client, loom_time time, uint32_t token) {
    loom_host_expect_progress(client->host, time);
    loom_node_set_timer(&client->host->node, time, loom_client_timer(client, token));
}

/* Wakes the same job's client on another host, by a notice. */
static inline void loom_client_notify(loom_client *client, uint32_t server, uint32_t token) {
    loom_node *node = &client->host->node;
    loom_host_expect_progress(client->host, node->now + node->worker->notice_delay);
    loom_node_notify(node, server, loom_client_timer(client, token));
}

/* The seam between workloads and the network.
 *
 * A *client* is one job's part on one GPU, and a *host* is the server that it runs on. A client
 * posts *messages* and sets timers. It hears that a message was acknowledged or has failed at the
 * sender, and that it was received at the receiver. It knows nothing else of the fabric.
 *
 * Whatever model carries a message, these hold:
 * - Its bytes are delivered once, and before it is acknowledged.
 * - The messages of one queue pair are delivered in the order of their posting.
 * - No callback runs within loom_client_post. */
#pragma once

#include "sim/memory/id_map.h"
#include "sim/node.h"
#include "sim/stream.h"

enum { LOOM_MOST_JOBS = 1 << 10, LOOM_MOST_HOSTS = 1 << 22 };

typedef struct {
    uint32_t server; /* the host's node */
    uint16_t gpu;    /* within the host */
    uint16_t nic;    /* within the host */
} loom_endpoint;

/* Means nothing to the network, which hands it to the receiver. */
typedef struct {
    uint64_t context;
    uint64_t index;
} loom_tag;

/* As a connection: a queue pair for this message alone. */
#define LOOM_OWN_CONNECTION UINT32_MAX

enum {
    LOOM_MESSAGE_UNRECORDED = 1, /* a library's own business: it gets no row, and is no payload */
    LOOM_MESSAGE_BY_NETWORK = 2, /* even within a host */
    LOOM_MESSAGE_RELAYED = 4,    /* the GPU beside its NIC sends it */
    /* Its path follows from its connection, and not from when that was opened. */
    LOOM_MESSAGE_STEADY_PATH = 8,
    LOOM_MESSAGE_CLEARS = 16, /* a clear-to-send, which may have a class of its own */
};

/* What a message waited for, beyond its turn on its own NIC's link. */
typedef struct {
    loom_time recovery;  /* timeouts, and packets that went again */
    loom_time throttled; /* its NIC's link stood idle while the congestion control held data back */
    loom_time queued;    /* its last packet, in the fabric */
    loom_time until;     /* when these were summed */
} loom_holdup;

/* Within a host it goes by NVLink. One from a GPU to itself loads only that GPU's way out, which
 * stands for its share of a collective; if it is empty, it is only a wait. */
typedef struct loom_message {
    loom_endpoint from;
    loom_endpoint to;
    uint32_t job;
    uint32_t connection; /* messages of one job, connection and two ends share queue pairs */
    uint32_t sender_rank;
    uint8_t dscp;
    uint8_t flags;      /* LOOM_MESSAGE_UNRECORDED and the like */
    bool warm_up;       /* only labels its row */
    uint16_t dst_port;  /* only labels its row */
    float priority;     /* for admission: seconds that its job must go on for after it */
    uint32_t operation; /* the same in all of a rank's messages for one collective or send */
    uint64_t bytes;
    loom_time delay;           /* before it sets out */
    loom_stream_limits stream; /* heeded only by a network that takes streams */
    loom_tag tag;
    /* Work for the switches, or NULL. With any, it has its own connection, and no receiver. */
    struct loom_offload *offload;
    struct loom_tally *tally; /* in which the network is to note it, or NULL */
    void *cookie;             /* the sender's own */
    const void *note;         /* for the receiver to read as it arrives */

    /* The network fills in the rest. */
    struct loom_whole *whole; /* of which the NIC has made this a part, or NULL */
    const void *route;        /* the way that it came, if the network follows slices */
    uint8_t port;             /* of both ends' NICs */
    uint8_t tier;             /* the highest that it crosses; 0 for NVLink */
    loom_time flight;         /* of its last byte, alone */
    loom_time last_sent_at;   /* when its last packet first left; or 0 */
    loom_holdup holdup;       /* up to then; whole by the time that a client hears of it */
    loom_time lateness;       /* once it is acknowledged: over what it would have taken alone */
} loom_message;

/* No fault strikes, mends or moves a route between these two times. */
typedef struct {
    loom_time since;
    loom_time until; /* or LOOM_NEVER */
    bool has_losses; /* some link or receiver may lose packets meanwhile */
} loom_calm;

typedef struct loom_host loom_host;

/* What the network behind the seam can do. A workload fits its messages to this, and never asks
 * which model it is. */
typedef struct {
    /* It follows connections, and not their slices, so it is given streams. Its hosts then share a
     * thread, and may act on each other at once, between loom_node_enter and loom_node_leave. */
    bool takes_streams;
    bool follows_slices;                      /* of a stream, by the rules in stream.h */
    bool runs_offloads;                       /* its switches can compute */
    loom_calm (*calm)(const loom_host *host); /* if it has replays */
    const struct loom_replay_ops *replays;    /* how it repeats an exchange (tally.h), or NULL */
    uint32_t transfer_cost; /* unless it is 0, how many transfers one counts as for reuse_above */
} loom_network_traits;

typedef struct loom_client loom_client;

typedef struct {
    void (*woken)(loom_client *client, uint32_t token);
    void (*acknowledged)(loom_client *client, const loom_message *message);
    void (*failed)(loom_client *client, const loom_message *message);   /* may be NULL */
    void (*received)(loom_client *client, const loom_message *message); /* may be NULL */
    /* May be NULL. Appends a line for each thing that an unfinished client waits for. */
    void (*explain)(const loom_client *client, GPtrArray *lines);
    void (*free)(loom_client *client);
} loom_client_ops;

typedef struct {
    void (*post)(loom_host *host, const loom_message *message);
    /* How long its NICs have been paused, summed. */
    loom_time (*paused_time)(const loom_host *host);
} loom_host_ops;

struct loom_host {
    loom_node node;
    const loom_host_ops *ops;
    loom_time busy_until;  /* the latest progress made, or certain to come: no stall before it */
    loom_client **clients; /* by slot; NULL where a job has no part */
    uint32_t gpus;
    loom_id_map part_counts; /* the network's: how many parts have come of each split message */
    double *slowdowns;       /* factors of compute time, by GPU; NULL until a fault slows one */

    /* What a collective library would find out. */
    double byte_time; /* picoseconds that a byte of payload takes on a NIC, or its PCIe */
    loom_time flight; /* one way, over the fabric's longest path */
    uint32_t qps;     /* in a connection */
    loom_network_traits network;
};

static inline uint32_t loom_slot(const loom_host *host, uint32_t job, uint32_t gpu) {
    return job * host->gpus + gpu;
}

/* It starts when it is woken with LOOM_TOKEN_START. */
struct loom_client {
    const loom_client_ops *ops;
    loom_host *host;
    uint32_t job;
    uint32_t gpu; /* within the host */
    loom_time start;
    bool finished;
};

/* A message that was split was held up as its last part was. */
static inline void loom_message_take_holdup(loom_message *whole, const loom_message *part) {
    whole->flight = part->flight;
    whole->last_sent_at = part->last_sent_at;
    whole->holdup = part->holdup;
}

/* Adds the time since its last packet first left, beyond `flights` one-way trips. That is recovery
 * if it has had to wait for a packet that went again. */
static inline void loom_message_end_holdup(loom_message *message, loom_time now, int flights,
                                           bool was_resent) {
    message->holdup.until = now;
    if (!message->last_sent_at)
        return;
    loom_time *part = was_resent ? &message->holdup.recovery : &message->holdup.queued;
    *part += MAX(now - message->last_sent_at - flights * message->flight, 0);
}

static inline void loom_client_post(loom_client *client, const loom_message *message) {
    client->host->ops->post(client->host, message);
}

static inline double loom_client_slowdown(const loom_client *client) {
    return client->host->slowdowns ? client->host->slowdowns[client->gpu] : 1;
}

#define LOOM_TOKEN_START UINT32_MAX

/* The timer kind of clients. Its argument is the slot, then the token. */
enum { LOOM_TIMER_CLIENT = 0x80 };

static inline loom_timer_id loom_client_timer(const loom_client *client, uint32_t gpu,
                                              uint32_t token) {
    return loom_timer_id_of(LOOM_TIMER_CLIENT,
                            (uint64_t)loom_slot(client->host, client->job, gpu) << 32 | token);
}

static inline loom_time loom_client_now(const loom_client *client) {
    return client->host->node.now;
}

static inline void loom_host_expect_progress(loom_host *host, loom_time time) {
    host->busy_until = MAX(host->busy_until, time);
}

static inline void loom_client_wake_at(loom_client *client, loom_time time, uint32_t token) {
    loom_host_expect_progress(client->host, time);
    loom_node_set_timer(&client->host->node, time, loom_client_timer(client, client->gpu, token));
}

/* Wakes the same job's client on another GPU, by a notice. */
static inline void loom_client_notify(loom_client *client, loom_endpoint to, uint32_t token) {
    loom_node *node = &client->host->node;
    loom_host_expect_progress(client->host, node->now + node->worker->notice_delay);
    loom_node_notify(node, to.server, loom_client_timer(client, to.gpu, token));
}

#include "models/nic.h"

enum { ALIGNMENT = 128 };

typedef struct loom_whole {
    loom_message message;
    uint32_t unacknowledged, unreleased;
    uint32_t unreceived; /* the receiver's alone */
} whole;

/* Both ends use the same port, as each may be on a plane of its own. */
static void post_to_idlest(loom_nic *ports, loom_message *message, loom_time posted) {
    int64_t count = ports->blueprint->graph->machine.nic_ports, least = INT64_MAX;
    for (int64_t i = 0; i < (message->offload ? 1 : count); i++) {
        int64_t waiting = ports[i].posted_bytes - ports[i].acknowledged_bytes;
        message->port = waiting < least ? (uint8_t)i : message->port;
        least = MIN(least, waiting);
    }
    loom_sender_post(&ports[message->port], message, posted);
}

static void split(loom_nic *ports, const loom_message *message, uint64_t qps, loom_time posted) {
    uint64_t each = loom_packets_in(message->bytes, qps * ALIGNMENT) * ALIGNMENT;
    uint32_t parts = (uint32_t)loom_packets_in(message->bytes, each);
    loom_message part = *message;
    part.whole = g_memdup2(&(whole){*message, parts, parts, parts}, sizeof(whole));
    for (uint32_t i = 0; i < parts; i++) {
        part.bytes = MIN(each, message->bytes - i * each);
        post_to_idlest(ports, &part, posted);
    }
}

void loom_dispatch(loom_nic *ports, const loom_message *message, loom_time posted) {
    const loom_transport *transport = loom_nic_transport(
        ports, ports->classes->of_dscp[message->dscp],
        loom_graph_address(ports->blueprint->graph, message->to.server, message->to.nic));
    loom_message own = *message;
    if (own.flags & LOOM_MESSAGE_CLEARS && transport->cts_dscp != LOOM_AUTO)
        own.dscp = (uint8_t)transport->cts_dscp;
    if (transport->splits && own.connection != LOOM_OWN_CONNECTION && own.bytes > ALIGNMENT)
        split(ports, &own, (uint64_t)transport->qps, posted);
    else
        post_to_idlest(ports, &own, posted);
}

const loom_message *loom_part_received(const loom_message *part) {
    return --part->whole->unreceived == 0 ? &part->whole->message : NULL;
}

const loom_message *loom_part_acknowledged(const loom_message *part) {
    loom_message *message = &part->whole->message;
    if (--part->whole->unacknowledged > 0)
        return NULL;
    message->tier = part->tier;
    message->lateness = part->lateness;
    message->flight = part->flight;
    return message;
}

void loom_part_release(const loom_message *part) {
    if (part->whole && --part->whole->unreleased == 0)
        g_free(part->whole);
}

/* The receiving end of a queue pair. A NIC learns of one only from its packets, and forgets it when
 * the sender closes. The NIC answers ECN marks and probes here; all else is the transport's. */
#pragma once

#include "models/nic/cc_end.h"
#include "models/nic/dispatch.h"
#include "models/nic/nic.h"

typedef struct loom_receiver {
    const struct loom_transport *transport;
    uint64_t key;          /* loom_qp_key of the sender's address and number */
    const loom_nic *inlet; /* the port that its latest packet came by, which replies take */
    uint16_t udp_source;   /* of its first packet, or under a transport its latest */
    uint8_t ack_class;
    uint8_t packet_flags; /* its transport's id */
    uint8_t echo; /* LOOM_PACKET_MARKED if a packet has been, until the transport clears it */
    bool cnp_pending;
    loom_time next_cnp;                  /* none may be sent before this */
    const loom_qp_config *config;        /* this end's */
    const loom_qp_config *sender_config; /* the two ends agreed on it when they connected */
    void *cc_state;
    loom_end *end;       /* if its congestion control is a transport; or else NULL */
    max_align_t state[]; /* the transport's; the congestion control's follows it */
} loom_receiver;

/* The receiver for a packet from a sender, which may be new. To open one, a packet must be in the
 * class of the queue pair's data, or have an extension that names it. */
loom_receiver *loom_receiver_for(loom_nic *nic, const loom_packet *packet);
void loom_receiver_free(void *receiver);
void loom_receiver_on_data(loom_nic *nic, const loom_packet *packet);
void loom_receiver_on_probe(loom_nic *nic, const loom_packet *probe);
void loom_receiver_on_timer(loom_nic *nic, unsigned kind, uint64_t key);

/* For transports. */

/* Has on_receiver_timer called, if the receiver is still open then. It cannot be cancelled. */
void loom_receiver_wake_at(loom_nic *nic, const loom_receiver *receiver, loom_time time);
/* Stamps a data packet's extension, and shows it to the congestion control. */
void loom_receiver_read_extension(loom_nic *nic, loom_receiver *receiver,
                                  const loom_packet *packet);
/* An on_trimmed that answers with a TRIM_NAK. */
void loom_receiver_nak_trimmed(loom_nic *nic, const loom_packet *header);

/* A packet for the sender. Its PSN and header are left to fill in. */
static inline loom_packet loom_receiver_reply(const loom_nic *nic, const loom_receiver *receiver,
                                              loom_packet_kind kind, int64_t wire_bytes) {
    return (loom_packet){.src = receiver->inlet->address,
                         .dst = (uint32_t)(receiver->key >> 32) + receiver->inlet->address -
                                nic->address,
                         .qp = (uint32_t)receiver->key,
                         .wire_bytes = (uint16_t)wire_bytes,
                         .udp_source = receiver->udp_source,
                         .kind = kind & 15U,
                         .traffic_class = receiver->ack_class & 7U,
                         .flags = receiver->packet_flags};
}

/* Counts payload that has come for the first time, which shows that the run has not stalled. */
static inline void loom_receiver_accept_bytes(loom_nic *nic, int64_t bytes) {
    nic->delivered_bytes += bytes;
    loom_host_expect_progress(nic->host, loom_nic_now(nic));
}

/* Hands a message, or a part of one, to its client. `was_resent` is of the packet that completed
 * it. */
static inline void loom_host_deliver(loom_host *host, const loom_message *part, bool was_resent) {
    loom_client *client = host->clients[loom_slot(host, part->job, part->to.gpu)];
    const loom_message *whole = part->whole ? loom_part_received(host, part) : part;
    if (!whole || !client || !client->ops->received)
        return;
    loom_message own = *whole; /* the other is the sender's */
    loom_message_take_holdup(&own, part);
    loom_message_end_holdup(&own, host->node.now, 1, was_resent);
    client->ops->received(client, &own);
}

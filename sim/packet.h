/* A frame, as a plain value that is copied from hop to hop. The kernel reads only its time, port
 * and kind; the rest is the models'. */
#pragma once

#include "sim/clock.h"

#include <stdbool.h>

typedef enum {
    /* For the next switch to act on. */
    LOOM_PACKET_PFC, /* or a grant of credit, which names no class */
    LOOM_PACKET_OFFLOAD,
    /* From a queue pair's sender to its receiver. */
    LOOM_PACKET_DATA,
    LOOM_PACKET_PROBE, /* empty; it follows the data, and the receiver echoes it */
    /* Replies, from the receiver to the sender. */
    LOOM_PACKET_ACK,
    LOOM_PACKET_NAK,
    LOOM_PACKET_TRIM_NAK, /* of a trimmed packet */
    LOOM_PACKET_ECHO,     /* of a probe */
    LOOM_PACKET_CNP,
    /* To and from whoever admits traffic to the fabric. */
    LOOM_PACKET_REQUEST,
    LOOM_PACKET_GRANT,
    LOOM_PACKET_DONE,
    /* For the transport at the NIC where it arrives. */
    LOOM_PACKET_TRIMMED, /* the header of data that found a queue full */
    LOOM_PACKET_CONTROL, /* its meaning is the transport's own */
    /* The congestion control's own, with its header in an extension. */
    LOOM_PACKET_CC_TO_RECEIVER,
    LOOM_PACKET_CC_TO_SENDER,
} loom_packet_kind;

enum {
    LOOM_PACKET_PADDING = 3, /* mask: bytes added to fill the payload's last word */
    LOOM_PACKET_WANTS_ACK = 4,
    LOOM_PACKET_CUT_AT_LAST_HOP = 4, /* in its place, on a trimmed header and on the NAK of that */
    LOOM_PACKET_MARKED = 8,          /* ECN: congestion experienced */
    LOOM_PACKET_HAS_EXTENSION = 16,
    LOOM_PACKET_TRANSPORT_SHIFT = 5, /* the top three bits are the id of the sender's transport */
    LOOM_PACKET_TRANSPORT = 7 << LOOM_PACKET_TRANSPORT_SHIFT,
};

/* Eight bytes whose meaning depends on the packet's kind and transport. */
typedef union {
    /* On a message's last packet, the message. It is the sender's and lives until acknowledged,
     * so a receiver may read it only from a packet that it accepts. */
    const struct loom_message *ends;
    /* On an ACK or NAK. */
    struct {
        uint32_t answers;        /* the PSN of the packet that drew it */
        uint32_t arrived_before; /* a bit for each of the 32 before that, the nearest lowest */
    };
    loom_time probed_at;              /* on a probe and its echo: when the probe was made */
    uint64_t opaque;                  /* in a form of the sender's own */
    struct loom_extension *extension; /* with LOOM_PACKET_HAS_EXTENSION; it holds the real header */
} loom_header;

typedef struct {
    loom_time time; /* when it takes effect at the node that receives it */
    loom_header header;
    union {
        struct {
            uint32_t src; /* the address of a NIC */
            uint32_t dst; /* the address of a NIC */
            uint32_t qp;  /* the data sender's number for the queue pair */
            uint32_t psn; /* packet sequence number */
        };
        /* In a PFC frame. */
        struct {
            uint32_t named_classes;   /* mask */
            uint32_t stopped_classes; /* mask; a class that is named but not stopped resumes */
            uint32_t quanta;          /* the pause's length; 0: until resumed */
            uint32_t credited_class : 4;
            uint32_t blocks : 28; /* of credit; 0 unless it is a grant */
        };
    };
    uint16_t wire_bytes;
    uint16_t port; /* on which it arrives, or arrived */
    uint16_t udp_source;
    uint8_t kind : 4;
    uint8_t is_resent : 1; /* of data; only so that its lateness can be put down to a loss */
    uint8_t traffic_class : 3;
    uint8_t flags;
} loom_packet;

_Static_assert(sizeof(loom_packet) == 40, "packets are copied at every hop: keep them small");

static inline bool loom_packet_is_for_switch(const loom_packet *packet) {
    return packet->kind <= LOOM_PACKET_OFFLOAD;
}

/* A probe tells nothing unless it takes the way of data, and waits where that does. */
static inline bool loom_packet_goes_as_data(const loom_packet *packet) {
    return packet->kind == LOOM_PACKET_DATA || packet->kind == LOOM_PACKET_PROBE;
}

static inline bool loom_packet_is_reply(const loom_packet *packet) {
    return packet->kind >= LOOM_PACKET_ACK && packet->kind <= LOOM_PACKET_CNP;
}

static inline bool loom_packet_is_of_admission(const loom_packet *packet) {
    return packet->kind >= LOOM_PACKET_REQUEST && packet->kind <= LOOM_PACKET_DONE;
}

static inline unsigned loom_packet_transport(const loom_packet *packet) {
    return packet->flags >> LOOM_PACKET_TRANSPORT_SHIFT;
}

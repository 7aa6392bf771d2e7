/* A frame, as a plain value. */
#pragma once

#include "sim/clock.h"

typedef enum {
    LOOM_PACKET_PFC,
    LOOM_PACKET_DATA,
    LOOM_PACKET_ACK,
    LOOM_PACKET_NAK,
    LOOM_PACKET_CNP,
} loom_packet_kind;

enum {
    LOOM_PACKET_PADDING = 3, /* mask: bytes added to fill the payload's last word */
    LOOM_PACKET_WANTS_ACK = 4,
    LOOM_PACKET_MARKED = 8, /* ECN: congestion experienced */
    LOOM_PACKET_WANTS_CNP = 16,
    LOOM_PACKET_HAS_RIDER = 32,
    LOOM_PACKET_SCHEME_SHIFT = 6, /* the top two bits tell the receiver the reliability scheme */
};

typedef union {
    /* On a message's last packet, the message. It is the sender's and lives until acknowledged,
     * so a receiver may read it only from a packet that it accepts. */
    const struct loom_message *ends;
    uint32_t answers;         /* on an ACK or NAK: the PSN of the packet that drew it */
    struct loom_rider *rider; /* with LOOM_PACKET_HAS_RIDER; it holds one of the others */
} loom_cargo;

typedef struct {
    loom_time time; /* when it takes effect at the node that receives it */
    loom_cargo cargo;
    union {
        struct {
            uint32_t src, dst; /* addresses of NICs */
            uint32_t qp;       /* the data sender's number for the queue pair */
            uint32_t psn;
        };
        struct {
            uint32_t named_classes, stopped_classes; /* masks; named but not stopped: resume */
            uint32_t quanta;                         /* 0: until resumed */
        };
    };
    uint16_t wire_bytes;
    uint16_t port; /* on which it arrives, or arrived */
    uint16_t udp_source;
    uint8_t kind : 4, traffic_class : 4;
    uint8_t flags;
} loom_packet;

_Static_assert(sizeof(loom_packet) == 40, "packets are copied at every hop: keep them small");

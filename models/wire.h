/* RoCEv2 on the wire, in bytes. */
#pragma once

#include "sim/packet.h"

enum {
    LOOM_GAP_BYTES = 8 + 12, /* preamble and gap: they take time, but no buffer */
    /* Ethernet, IPv4, UDP, BTH, ICRC, FCS */
    LOOM_HEADER_BYTES = LOOM_GAP_BYTES + 14 + 20 + 8 + 12 + 4 + 4,
    LOOM_ACK_BYTES = LOOM_HEADER_BYTES + 4,
    LOOM_CNP_BYTES = LOOM_HEADER_BYTES + 16,
    LOOM_PFC_BYTES = LOOM_GAP_BYTES + 64,
    LOOM_QUANTUM_BYTES = 64,
};

static inline uint32_t loom_padding(uint64_t payload) {
    return (uint32_t)(-payload % 4);
}

static inline uint32_t loom_data_wire_bytes(uint64_t payload) {
    return (uint32_t)payload + loom_padding(payload) + LOOM_HEADER_BYTES;
}

static inline uint32_t loom_payload_of(const loom_packet *data) {
    return data->wire_bytes - (uint32_t)LOOM_HEADER_BYTES - (data->flags & LOOM_PACKET_PADDING);
}

static inline int64_t loom_buffer_bytes(const loom_packet *packet) {
    return packet->wire_bytes - LOOM_GAP_BYTES;
}

/* An empty message still takes a packet. */
static inline uint64_t loom_packets_in(uint64_t bytes, uint64_t mtu) {
    return bytes ? (bytes + mtu - 1) / mtu : 1;
}

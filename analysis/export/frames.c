/* This file builds the headers and checksums of a real frame from a captured packet's row. */
#include "analysis/export/frames.h"

#include <string.h>
#include <zlib.h>

enum { ETHERNET = 14, IPV4 = 20, UDP = 8, BTH = 12, ICRC = 4, LEAST_FRAME = 60 };
enum { ROCE_PORT = 4791, FIRST_QP = 0x100, MASK_24 = 0xffffff, MOST_PAYLOAD = 9216 };
enum { ECN_NONE = 0, ECN_CAPABLE = 2, ECN_MARKED = 3 };

/* SEND, not WRITE: the simulated packets have no room for a RETH. */
enum { SEND_FIRST = 0, SEND_MIDDLE = 1, SEND_LAST = 2, SEND_ONLY = 4, ACK = 0x11, CNP = 0x81 };
enum { SYNDROME_ACK = 0x1f, SYNDROME_SEQUENCE_NAK = 0x60, CNP_RESERVED = 16, BECN = 0x40 };

static bool is(const loom_packet_row *packet, const char *kind) {
    return strcmp(packet->kind, kind) == 0;
}

static bool is_our_own(const loom_packet_row *packet) {
    return is(packet, "request") || is(packet, "grant") || is(packet, "done") ||
           is(packet, "offload") || is(packet, "trimmed") || is(packet, "trim_nak") ||
           is(packet, "control");
}

static void put(GByteArray *frame, uint64_t value, int bytes) {
    while (bytes-- > 0)
        g_byte_array_append(frame, &(guint8){(guint8)(value >> 8 * bytes)}, 1);
}

static void put_zeros(GByteArray *frame, guint count) {
    g_byte_array_set_size(frame, frame->len + count);
    memset(frame->data + frame->len - count, 0, count);
}

static void overwrite_16(guint8 *at, uint32_t value) {
    at[0] = (guint8)(value >> 8);
    at[1] = (guint8)value;
}

static uint64_t mac_of(uint32_t node) {
    return UINT64_C(0x020000000000) | node;
}

static uint32_t address_of(uint32_t host) {
    return (10U << 24) + host + 1;
}

static void build_pause(GByteArray *frame, const loom_packet_row *packet) {
    put(frame, UINT64_C(0x0180c2000001), 6);
    put(frame, mac_of(packet->node), 6);
    put(frame, 0x8808, 2); /* MAC control */
    put(frame, 0x0101, 2); /* class-based pause */
    put(frame, packet->named_priorities, 2);
    uint32_t quanta = packet->quanta ? packet->quanta : UINT16_MAX;
    for (unsigned priority = 0; priority < 8; priority++)
        put(frame, packet->paused_priorities >> priority & 1 ? quanta : 0, 2);
    put_zeros(frame, LEAST_FRAME - frame->len);
}

/* Lengths and the checksum are left for later. */
static void put_outer_headers(GByteArray *frame, const loom_packet_row *packet) {
    uint32_t ecn = packet->marked ? ECN_MARKED : ECN_CAPABLE;
    put(frame, mac_of(packet->peer_node), 6);
    put(frame, mac_of(packet->node), 6);
    put(frame, 0x0800, 2);
    put(frame, 0x45, 1);
    put(frame, packet->dscp << 2 | (is(packet, "data") ? ecn : ECN_NONE), 1);
    put(frame, 0x4000, 6); /* length, identification, and "don't fragment" */
    put(frame, 64, 1);
    put(frame, 17, 1); /* UDP */
    put(frame, 0, 2);
    put(frame, address_of(packet->src), 4);
    put(frame, address_of(packet->dst), 4);
    put(frame, packet->udp_source, 2);
    put(frame, ROCE_PORT, 2);
    put(frame, 0, 4);
}

static uint32_t opcode_of(const loom_packet_row *packet, bool starts_message) {
    if (is_our_own(packet))
        return SEND_ONLY;
    if (!is(packet, "data"))
        return is(packet, "cnp") ? CNP : ACK;
    if (starts_message)
        return packet->ends_message ? SEND_ONLY : SEND_FIRST;
    return packet->ends_message ? SEND_LAST : SEND_MIDDLE;
}

static void put_transport(GByteArray *frame, const loom_packet_row *packet, bool starts_message) {
    /* Wireshark tries every payload as RPC over RDMA, and calls a shorter one malformed. */
    enum { LEAST_PAYLOAD = 16 };
    uint32_t payload = is(packet, "data") || is_our_own(packet)
                           ? CLAMP(packet->payload_bytes, LEAST_PAYLOAD, MOST_PAYLOAD)
                           : 0;
    uint32_t padding = -payload & 3;
    bool cnp = is(packet, "cnp");
    /* A simulated ACK names the packet that is expected next; a real one, the last that came. */
    uint32_t psn = cnp ? 0 : packet->psn - is(packet, "ack");
    put(frame, opcode_of(packet, starts_message), 1);
    put(frame, padding << 4, 1);
    put(frame, 0xffff, 2); /* the default partition */
    put(frame, cnp || (packet->marked && !is(packet, "data")) ? BECN : 0, 1);
    put(frame, FIRST_QP + packet->qp % (MASK_24 - FIRST_QP), 3);
    put(frame, packet->wants_ack ? 0x80 : 0, 1);
    put(frame, psn & MASK_24, 3);
    if (is(packet, "ack") || is(packet, "nak"))
        put(frame, (uint32_t)(is(packet, "ack") ? SYNDROME_ACK : SYNDROME_SEQUENCE_NAK) << 24, 4);
    put_zeros(frame, cnp ? CNP_RESERVED : payload + padding);
}

static uint32_t ip_checksum(const guint8 *header) {
    uint32_t sum = 0;
    for (int i = 0; i < IPV4; i += 2)
        sum += (uint32_t)header[i] << 8 | header[i + 1];
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

/* The CRC of all from IP on, after eight bytes of ones, with ones for what switches may change. */
static uint32_t invariant_crc(const guint8 *ip, guint length) {
    static const int variant[] = {1, 8, 10, 11, IPV4 + 6, IPV4 + 7, IPV4 + UDP + 4};
    enum { LEAD = 8, HEADERS = IPV4 + UDP + BTH };
    guint8 masked[LEAD + HEADERS];
    memset(masked, 0xff, LEAD);
    memcpy(masked + LEAD, ip, HEADERS);
    for (size_t i = 0; i < G_N_ELEMENTS(variant); i++)
        masked[LEAD + variant[i]] = 0xff;
    return (uint32_t)crc32(crc32(0, masked, sizeof masked), ip + HEADERS, length - HEADERS);
}

void loom_build_frame(GByteArray *frame, const loom_packet_row *packet, bool starts_message) {
    g_byte_array_set_size(frame, 0);
    if (is(packet, "pfc")) {
        build_pause(frame, packet);
        return;
    }
    put_outer_headers(frame, packet);
    put_transport(frame, packet, starts_message);
    guint8 *ip = frame->data + ETHERNET;
    guint length = frame->len - ETHERNET;
    overwrite_16(ip + 2, length + ICRC);
    overwrite_16(ip + IPV4 + 4, length + ICRC - IPV4);
    overwrite_16(ip + 10, ip_checksum(ip));
    put(frame, GUINT32_SWAP_LE_BE(invariant_crc(ip, length)), ICRC);
}

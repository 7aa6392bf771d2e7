/* A packet's extension: what does not fit in its 40 bytes. That is timestamps and a congestion
 * control's own header, or a transport's. Most packets have none.
 *
 * An extension has one owner, the packet that points to it. A receiver may move it onto the ACK,
 * and whoever consumes or drops a packet must call loom_packet_discard. */
#pragma once

#include "models/common/wire.h"
#include "sim/node.h"

#include <loomsim/plugin.h>
#include <string.h>

/* What switches and the receiver must know of the sender's settings to read an extension. */
typedef struct {
    const loom_cc *cc;
    const void *cc_config;
    uint32_t header_bytes; /* of a data packet on the wire, beyond its payload */
    int64_t ack_bytes;     /* of the ACK that takes the extension back, on the wire */
} loom_extension_format;

typedef struct loom_extension {
    loom_header header;                  /* the packet's, whose place the pointer to this takes */
    const loom_extension_format *format; /* the sender's, which never changes */
    loom_time sent_at;
    loom_time arrived_at;  /* at the receiver's NIC */
    loom_time answered_at; /* when the ACK left that */
    int32_t hops;          /* switches passed on the way out */
    uint8_t home_class;    /* its queue pair's first, which the settings go by */
    max_align_t data[];    /* the congestion control's header, or the transport's */
} loom_extension;

/* So that another block of private state can follow one of this size. */
static inline size_t loom_aligned_size(size_t bytes) {
    return (bytes + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
}

static inline size_t loom_in_whole_cache_lines(size_t bytes) {
    enum { CACHE_LINE = 64 };
    return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* The block that holds an extension with so many bytes of data. */
static inline size_t loom_extension_size(size_t data_bytes) {
    return loom_in_whole_cache_lines(sizeof(loom_extension) + data_bytes);
}

static inline loom_extension *loom_extension_of(const loom_packet *packet) {
    return G_UNLIKELY(packet->flags & LOOM_PACKET_HAS_EXTENSION) ? packet->header.extension : NULL;
}

/* The packet's header, wherever it is. */
static inline loom_header loom_header_of(const loom_packet *packet) {
    const loom_extension *extension = loom_extension_of(packet);
    return extension ? extension->header : packet->header;
}

/* The packet's header must be filled in first. */
static inline void loom_extension_attach(loom_extension *extension, loom_packet *packet) {
    extension->header = packet->header;
    packet->header.extension = extension;
    packet->flags |= LOOM_PACKET_HAS_EXTENSION;
}

/* Attaches a new one, which is stamped with the time. */
static inline loom_extension *
loom_extension_add(loom_node *node, const loom_extension_format *format, loom_packet *packet) {
    loom_extension *extension = loom_pool_take(&node->worker->extensions);
    *extension = (loom_extension){.format = format, .sent_at = node->now};
    memset(extension->data, 0, format->cc->header_size);
    loom_extension_attach(extension, packet);
    return extension;
}

static inline loom_extension *loom_extension_copy(loom_node *node,
                                                  const loom_extension *extension) {
    loom_pool *pool = &node->worker->extensions;
    return memcpy(loom_pool_take(pool), extension, pool->depot->block_bytes);
}

static inline void loom_packet_discard(loom_node *node, const loom_packet *packet) {
    if (loom_extension_of(packet))
        loom_pool_give(&node->worker->extensions, packet->header.extension);
}

/* The bytes of a message that a data packet carries. */
static inline uint32_t loom_payload_of(const loom_wire *wire, const loom_packet *data) {
    const loom_extension *extension = loom_extension_of(data);
    return data->wire_bytes - (data->flags & (uint32_t)LOOM_PACKET_PADDING) -
           (uint32_t)(extension ? extension->format->header_bytes : wire->data_header);
}

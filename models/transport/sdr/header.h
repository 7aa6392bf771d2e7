/* What SDR's packets say. A data packet's `psn` is its chunk. A chunk's last packet has an
 * extension, which names the message: that stands for the receive that was posted for it. A reply
 * is an ACK or NAK whose `psn` is a chunk too. It takes such an extension back, for its timestamp.
 */
#pragma once

#include "models/common/extension.h"

/* What a reply says of the chunk that it names. */
typedef enum {
    LOOM_SDR_HAS,      /* that chunk, and those of the 32 before it that `detail` has a bit for */
    LOOM_SDR_MISSED,   /* that chunk, though later ones have come */
    LOOM_SDR_LACKS,    /* `detail` chunks from there on, or their submessages, which are overdue */
    LOOM_SDR_DECODES,  /* it has enough, and needs only time */
    LOOM_SDR_DONE,     /* with the message */
    LOOM_SDR_RECEIPT,  /* of one packet, for the congestion control */
    LOOM_SDR_CORRUPTED /* a late packet passed for one of a newer message */
} loom_sdr_word;

enum { LOOM_SDR_NUMBER_BITS = 28, LOOM_SDR_NUMBER_MASK = (1 << LOOM_SDR_NUMBER_BITS) - 1 };

typedef struct {
    /* Its slot and generation are the low part of this; the rest is only to check them by. */
    uint32_t message : LOOM_SDR_NUMBER_BITS;
    uint32_t word : 4; /* of a reply: a loom_sdr_word */
    union {
        struct {
            uint16_t packet; /* within its chunk */
            uint8_t copy;    /* of the chunk, from 0 */
        };
        uint32_t detail; /* of a reply */
    };
} loom_sdr_header;

typedef union {
    loom_sdr_header sdr;
    loom_header opaque;
} loom_sdr_header_bytes;

static inline loom_sdr_header loom_sdr_header_of(const loom_packet *packet) {
    return (loom_sdr_header_bytes){.opaque = loom_header_of(packet)}.sdr;
}

static inline loom_header loom_sdr_pack(loom_sdr_header header) {
    return (loom_sdr_header_bytes){.sdr = header}.opaque;
}

/* The message's whole number: the one that is nearest to `near`. */
static inline uint32_t loom_sdr_number(loom_sdr_header header, uint32_t near) {
    enum { SPARE = 32 - LOOM_SDR_NUMBER_BITS };
    return near + (uint32_t)((int32_t)((header.message - near) << SPARE) >> SPARE);
}

/* In an extension, behind the congestion control's header. */
typedef struct {
    const loom_message *message; /* on a chunk's last packet; or else NULL */
    uint64_t serial;             /* for its receipt */
} loom_sdr_tail;

static inline loom_sdr_tail *loom_sdr_tail_of(loom_extension *extension) {
    return (loom_sdr_tail *)((char *)extension->data +
                             loom_aligned_size(extension->format->cc->header_size));
}

/* The data packet's extension if it is the last of its chunk, or else NULL. */
static inline loom_extension *loom_sdr_chunk_end(const loom_packet *data) {
    loom_extension *extension = loom_extension_of(data);
    return extension && loom_sdr_tail_of(extension)->message ? extension : NULL;
}

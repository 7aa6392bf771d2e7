/* Packets are stored in "chunks": aligned blocks of 1 KiB that inboxes and queues borrow while they
 * need them.
 *
 *     | link | packet 0 | packet 1 | ... | packet 24 |
 *     ^ multiple of 1024                             ^ multiple of 1024
 *
 * A "depot" owns all blocks of one size, and is shared by the threads under a lock. A "pool" is one
 * thread's stack of free blocks, and needs no lock. The block freed last is reused first, while it
 * is still in cache. A "fifo" is a queue of packets in a chain of chunks.
 *
 * Invariants:
 * - A chunk's last packet ends on the alignment, so one pointer says both where the next packet
 *   goes and whether there is room for it.
 * - A block may go back to another pool than it came from, but only to one of the same depot.
 * - A fifo's `head` and `tail` are both NULL if it is empty, and it then holds no chunk.
 * - A fifo whose head is dropped is not empty. */
#pragma once

#include "sim/packet.h"

#include <assert.h>
#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

enum { LOOM_CHUNK_BYTES = 1024, LOOM_CHUNK_PACKETS = 25, LOOM_POOL_BLOCKS = 512 };

typedef struct {
    /* In a fifo, the next chunk's first packet. In an inbox, the end of the chunk filled before
     * this one, or NULL. */
    loom_packet *link;
    char unused[16]; /* pads the chunk to LOOM_CHUNK_BYTES */
    loom_packet packets[LOOM_CHUNK_PACKETS];
} loom_chunk;

_Static_assert(sizeof(loom_chunk) == LOOM_CHUNK_BYTES, "packets must end at the alignment");

/* Owns all blocks of one size, such as chunks, and evens them out between the threads' pools. */
typedef struct {
    size_t block_bytes;
    pthread_mutex_t lock; /* guards `slabs` and `spare` */
    GPtrArray *slabs;     /* the mappings that blocks are cut from */
    GPtrArray *spare;     /* free blocks that are in no pool */
} loom_depot;

/* One thread's free blocks. */
typedef struct {
    uint32_t count; /* free blocks in `blocks` */
    loom_depot *depot;
    void *blocks[LOOM_POOL_BLOCKS];
} loom_pool;

void loom_depot_init(loom_depot *depot, size_t block_bytes);
void loom_depot_clear(loom_depot *depot);
void loom_pool_refill(loom_pool *pool);
void loom_pool_spill(loom_pool *pool);

static inline void *loom_pool_take(loom_pool *pool) {
    if (G_UNLIKELY(pool->count == 0))
        loom_pool_refill(pool);
    return pool->blocks[--pool->count];
}

static inline void loom_pool_give(loom_pool *pool, void *block) {
    if (G_UNLIKELY(pool->count == LOOM_POOL_BLOCKS))
        loom_pool_spill(pool);
    pool->blocks[pool->count++] = block;
}

/* GCC drops the call of a function that only prefetches, unless it seems to do more. */
static inline void loom_prefetch(const void *start, size_t bytes) {
    __asm__ volatile("");
    for (size_t offset = 0; offset < bytes; offset += 64)
        __builtin_prefetch((const char *)start + offset);
}

/* Whether a chunk has no room for a packet at `end`. That is true of NULL too. */
static inline bool loom_chunk_ends_at(const loom_packet *end) {
    return (uintptr_t)end % LOOM_CHUNK_BYTES == 0;
}

/* Returns the chunk that holds the packet just before `end`. */
static inline loom_chunk *loom_chunk_before(loom_packet *end) {
    char *last = (char *)end - 1;
    return (loom_chunk *)(last - (uintptr_t)last % LOOM_CHUNK_BYTES);
}

/* A queue of packets. All zero is empty. */
typedef struct {
    loom_packet *head; /* the oldest packet */
    loom_packet *tail; /* just past the newest packet */
} loom_fifo;

static inline bool loom_fifo_is_empty(const loom_fifo *fifo) {
    return fifo->head == NULL;
}

/* Returns the place for the new packet. */
static inline loom_packet *loom_fifo_push(loom_fifo *fifo, loom_pool *pool) {
    assert((fifo->head == NULL) == (fifo->tail == NULL));
    if (loom_chunk_ends_at(fifo->tail)) {
        loom_packet *fresh = ((loom_chunk *)loom_pool_take(pool))->packets;
        *(fifo->tail ? &loom_chunk_before(fifo->tail)->link : &fifo->head) = fresh;
        fifo->tail = fresh;
    }
    return fifo->tail++;
}

/* A long queue falls out of the cache. This fetches the packet eight places behind the head, which
 * may be in the next chunk. */
static inline void loom_fifo_prefetch(loom_packet *head) {
    enum { AHEAD = 8 * sizeof *head, SPAN = LOOM_CHUNK_PACKETS * sizeof *head };
    const loom_chunk *chunk = loom_chunk_before(head);
    uintptr_t offset = (uintptr_t)head + AHEAD - (uintptr_t)chunk->packets;
    uintptr_t base = offset < SPAN ? (uintptr_t)chunk->packets : (uintptr_t)chunk->link - SPAN;
    __builtin_prefetch((const void *)(base + offset)); /* NOLINT(performance-no-int-to-ptr) */
}

static inline void loom_fifo_drop_head(loom_fifo *fifo, loom_pool *pool) {
    assert(!loom_fifo_is_empty(fifo));
    loom_packet *next = ++fifo->head;
    if (next == fifo->tail) {
        *fifo = (loom_fifo){0};
        loom_pool_give(pool, loom_chunk_before(next));
    } else if (loom_chunk_ends_at(next)) {
        fifo->head = loom_chunk_before(next)->link;
        loom_pool_give(pool, loom_chunk_before(next));
    } else {
        loom_fifo_prefetch(next);
    }
}

/* Returns the packet behind this one, or NULL. */
static inline loom_packet *loom_fifo_after(const loom_fifo *fifo, loom_packet *packet) {
    if (++packet == fifo->tail)
        return NULL;
    return loom_chunk_ends_at(packet) ? loom_chunk_before(packet)->link : packet;
}

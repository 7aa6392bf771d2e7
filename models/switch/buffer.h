/* A switch's packet memory. All amounts are bytes of occupancy.
 *
 *     | a reserve for each port and class | the shared pool | headroom for each lossless one |
 *
 * Each port and class has an *account*. A lossless packet is charged to the one that it came in by,
 * and a lossy packet to the one that it leaves by, until it starts to leave. An account fills its
 * reserve, then the pool up to a *threshold*, and then its headroom. Departures empty them in the
 * opposite order.
 *
 * The threshold is alpha × the pool's free bytes + a fixed share. Dynamic sharing has only the
 * former, and static sharing only the latter.
 *
 * A chip may split its pool into *partitions*, each with its own ports. A loom_buffer is one. */
#pragma once

#include "sim/clock.h"

#include <assert.h>
#include <glib.h>
#include <stdbool.h>

typedef struct {
    int64_t pool; /* its size */
    int64_t used; /* of the pool */
    int64_t fixed_share;
    int64_t resume_level; /* no pausing account may resume while more than this is used */
} loom_buffer;

typedef struct {
    loom_buffer *buffer;    /* the partition that it draws on */
    int64_t bytes;          /* held in the reserve and the pool */
    int64_t headroom_bytes; /* held in the headroom */
    int64_t reserve;
    double alpha;
    int64_t headroom;   /* its size */
    int64_t xon_offset; /* how far below its threshold it must fall to resume */
    bool pausing;       /* its ingress has been told to stop */
    bool awaits_trains; /* at hybrid fidelity: it may not resume while they still come in */
} loom_account;

/* What the account would hold of the pool, with `added` more bytes. */
static inline int64_t loom_account_shared(const loom_account *account, int64_t added) {
    return MAX(account->bytes + added - account->reserve, 0);
}

static inline bool loom_buffer_admit(loom_buffer *buffer, loom_account *account, int64_t bytes) {
    int64_t shared = loom_account_shared(account, bytes);
    int64_t taken = shared - loom_account_shared(account, 0), room = buffer->pool - buffer->used;
    if (G_UNLIKELY((double)(shared - buffer->fixed_share) > account->alpha * (double)room ||
                   taken > room))
        return false;
    account->bytes += bytes;
    buffer->used += taken;
    return true;
}

static inline bool loom_account_use_headroom(loom_account *account, int64_t bytes) {
    bool fits = account->headroom_bytes + bytes <= account->headroom;
    account->headroom_bytes += fits ? bytes : 0;
    return fits;
}

static inline void loom_buffer_release(loom_buffer *buffer, loom_account *account, int64_t bytes) {
    assert(bytes <= account->bytes + account->headroom_bytes);
    int64_t from_headroom = MIN(bytes, account->headroom_bytes), rest = bytes - from_headroom;
    buffer->used -= loom_account_shared(account, 0) - loom_account_shared(account, -rest);
    account->headroom_bytes -= from_headroom;
    account->bytes -= rest;
}

/* The most that may be used of the pool for the account to resume; negative if it cannot yet. */
static inline int64_t loom_buffer_resume_level(const loom_buffer *buffer,
                                               const loom_account *account) {
    int64_t shared = loom_account_shared(account, 0);
    int64_t over = shared + account->xon_offset - buffer->fixed_share;
    if (account->headroom_bytes > 0 || account->awaits_trains)
        return -1;
    if (shared == 0 || over <= 0)
        return buffer->pool;
    return account->alpha > 0 ? buffer->pool - (int64_t)((double)over / account->alpha) : -1;
}

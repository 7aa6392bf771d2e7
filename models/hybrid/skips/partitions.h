/* Skips of contended flows, at measured rates.
 *
 * A *partition* is the NICs whose flows can affect each other, as they share links or relays. It
 * lasts until one of its streams ends, or another flow comes to one of its NICs or links
 * (partitions.c). Meanwhile its streams' rates are measured over *windows* of growing length. Once
 * those agree, all its NICs skip together (windows.c). */
#pragma once

#include "models/hybrid/hybrid.h"

enum { LOOM_MARK_COUNTERS = 5 };

struct loom_partition {
    GPtrArray *nics;
    GPtrArray *links;   /* of their flows' paths, out and back */
    GPtrArray *streams; /* all theirs */
    loom_time since;
    loom_time steady_since; /* when the first of the windows that agree began */
    double sawtooth;        /* its level then */
    loom_time window_began;
    loom_time window_ends;                /* LOOM_NEVER during a skip */
    loom_time last_window;                /* the length of the one before, or 0 */
    uint32_t agreements;                  /* windows in a row that matched the one before */
    int64_t under_way;                    /* packets, as the window began */
    int64_t (*gains)[LOOM_MARK_COUNTERS]; /* by link: since `steady_since` */
    bool is_skipping;
};

/* windows.c */
/* Whether the stream has so much left that a skip may pay. */
bool loom_stream_is_worth_measuring(const loom_stream *stream);
void loom_partition_begin_windows(loom_hybrid *self, loom_partition *partition, loom_time now);

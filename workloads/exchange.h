/* One rank's part in a collective, send or receive, while it runs its schedule. */
#pragma once

#include "workloads/program.h"

/* A rank's dealings with the others. Data that comes before it is expected waits here. */
typedef struct {
    loom_client *client;
    const loom_job *job;
    uint32_t rank;
    GHashTable *letters;  /* expected or early, by sender and tag */
    GHashTable *postings; /* how many sends or receives each peer and tag has had */
} loom_mailbox;

void loom_mailbox_init(loom_mailbox *mailbox, loom_client *client, const loom_job *job,
                       uint32_t rank);
void loom_mailbox_clear(loom_mailbox *mailbox);

typedef struct loom_lane loom_lane;

typedef struct {
    loom_mailbox *mailbox;
    const loom_task *task;
    const loom_schedule *schedule;
    const uint32_t *members;
    loom_tag tag;
    uint32_t first_connection;
    int64_t last_peer; /* whose data came last, or -1 */
    uint32_t lane_count, lanes_left;
    loom_lane *lanes;
} loom_exchange;

loom_exchange *loom_exchange_start(loom_mailbox *mailbox, const loom_task *task, uint32_t step);
void loom_exchange_free(loom_exchange *exchange);

/* All has been received, and all that was sent is acknowledged. */
static inline bool loom_exchange_is_done(const loom_exchange *exchange) {
    return exchange->lanes_left == 0;
}

/* Both return the exchange that moved on, or NULL. */
loom_exchange *loom_exchange_acknowledged(const loom_message *message);
loom_exchange *loom_exchange_received(loom_mailbox *mailbox, const loom_message *message);

/* Appends what it waits for: "waits for rank 2, tag 7". */
void loom_exchange_explain(const loom_exchange *exchange, GString *text);

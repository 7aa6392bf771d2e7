/* The order in which a NIC's flows take their turns.
 *
 * An all-to-all posts its messages peer by peer, in much the same order on every NIC. With one
 * packet a turn that does no harm. With a train a turn, all NICs would burst at one receiver and
 * then at the next, and fill queues that packets leave empty. So each receiver's flows are spread
 * evenly over the round, and each NIC begins with another receiver. */
#include "models/hybrid/hybrid.h"

#include <stdlib.h>

typedef struct {
    double key;
    uint32_t place; /* breaks ties, as qsort is not stable */
    loom_hybrid_flow *flow;
} turn;

static int by_key(const void *left, const void *right) {
    const turn *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->place > b->place) - (a->place < b->place);
}

/* `turns` are sorted by receiver. Makes each key a fraction of the round. */
static void spread(turn *turns, uint32_t count) {
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && turns[end].flow->receiver == turns[first].flow->receiver)
            end++;
        for (uint32_t i = first; i < end; i++)
            turns[i].key = (i - first + (double)first / count) / (end - first);
    }
}

void loom_nic_interleave(loom_hybrid *self, loom_hybrid_nic *nic) {
    uint32_t count = 0, addresses = loom_fabric_nic_count(self->fabric);
    if (nic->flow_count < 3 || !nic->first || !nic->first->next_in_turn)
        return;
    nic->newcomers = 0;
    for (const loom_hybrid_flow *flow = nic->first; flow; flow = flow->next_in_turn)
        count++;
    turn *turns = loom_worker_scratch(self->node.worker, count * sizeof *turns);
    loom_hybrid_flow *flow = nic->first;
    for (uint32_t i = 0; i < count; i++, flow = flow->next_in_turn)
        turns[i] = (turn){(double)((flow->receiver - nic + addresses) % addresses), i, flow};
    qsort(turns, count, sizeof *turns, by_key);
    spread(turns, count);
    qsort(turns, count, sizeof *turns, by_key);
    nic->first = NULL;
    nic->turns = 0;
    for (uint32_t i = 0; i < count; i++)
        loom_flow_join_turns(turns[i].flow);
}

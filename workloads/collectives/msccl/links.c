/* Joins each step to those that it waits for, and refuses a schedule that could not finish. */
#include "workloads/collectives/msccl/schedule.h"

#define NO_STEP UINT32_MAX
#define refuse(error, ...) (loom_set_input_error(error, loom_msccl_blame(__VA_ARGS__)), false)

enum { MOST_NAMED = 6 }; /* steps of a circle */

static int by_gpu_id(const void *left, const void *right) {
    const loom_msccl_gpu *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_block_id(const void *left, const void *right, void *unused G_GNUC_UNUSED) {
    const loom_msccl_block *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static bool sort_gpus(const loom_msccl *self, GError **error) {
    g_array_sort(self->gpus, by_gpu_id);
    for (uint32_t id = 0; id < MAX(self->ranks, self->gpus->len); id++) {
        const loom_msccl_gpu *gpu = id < self->gpus->len ? loom_msccl_gpu_at(self, id) : NULL;
        if (!gpu || gpu->id > id)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s:%u: ngpus is %d: expected a gpu %u",
                             self->path, self->line, (int)self->ranks, id);
        if (gpu->id < id)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s:%u: gpu %d: expected it only once",
                             self->path, gpu->line, (int)gpu->id);
    }
    return true;
}

static bool sort_blocks(const loom_msccl *self, const loom_msccl_gpu *gpu, GError **error) {
    if (gpu->block_count)
        g_qsort_with_data(loom_msccl_block_at(self, gpu->first_block), (int)gpu->block_count,
                          sizeof(loom_msccl_block), by_block_id, NULL);
    for (uint32_t id = 0; id < gpu->block_count; id++) {
        loom_msccl_block *block = loom_msccl_block_at(self, gpu->first_block + id);
        if (block->id != id)
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s:%u: gpu %u, tb %d: expected each id from 0 to %u once", self->path,
                             block->line, block->gpu, (int)block->id, gpu->block_count - 1);
        unsigned actions = 0;
        for (uint32_t i = 0; i < block->step_count; i++) {
            loom_msccl_step *step = loom_msccl_step_at(self, block->first_step + i);
            step->block = gpu->first_block + id;
            step->needed = step->sender = NO_STEP;
            actions |= step->actions;
        }
        block->sink = actions & LOOM_MSCCL_SENDS ? block->sink : LOOM_MSCCL_NONE;
        block->source = actions & LOOM_MSCCL_RECEIVES ? block->source : LOOM_MSCCL_NONE;
    }
    return true;
}

static bool find_needed(const loom_msccl *self, uint32_t index, GError **error) {
    loom_msccl_step *step = loom_msccl_step_at(self, index);
    if (step->needed_block == LOOM_MSCCL_NONE)
        return true;
    const loom_msccl_gpu *gpu =
        loom_msccl_gpu_at(self, loom_msccl_block_at(self, step->block)->gpu);
    if (step->needed_block >= gpu->block_count)
        return refuse(error, self, index, "depid is %d: expected a tb of its GPU, from 0 to %u",
                      (int)step->needed_block, gpu->block_count - 1);
    const loom_msccl_block *other =
        loom_msccl_block_at(self, gpu->first_block + (uint32_t)step->needed_block);
    if (step->needed_step < 0 || step->needed_step >= other->step_count)
        return refuse(error, self, index, "deps is %d: expected a step of tb %d, which has %u",
                      (int)step->needed_step, (int)other->id, other->step_count);
    step->needed = other->first_step + (uint32_t)step->needed_step;
    return true;
}

/* The block's first step from `index` on that has the action, or NO_STEP. */
static uint32_t next_with(const loom_msccl *self, const loom_msccl_block *block, uint32_t index,
                          unsigned action) {
    if (!block)
        return NO_STEP;
    for (index = MAX(index, block->first_step); index < block->first_step + block->step_count;
         index++)
        if (loom_msccl_step_at(self, index)->actions & action)
            return index;
    return NO_STEP;
}

/* One end of a connection. */
typedef struct {
    uint64_t connection; /* its sender, receiver and channel */
    bool receives;
    const loom_msccl_block *block;
} block_end;

static int by_connection(const void *left, const void *right) {
    const block_end *a = left, *b = right;
    if (a->connection != b->connection)
        return a->connection > b->connection ? 1 : -1;
    return a->receives - b->receives;
}

static GArray *list_ends(const loom_msccl *self) {
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(block_end));
    for (uint32_t i = 0; i < 2 * self->blocks->len; i++) {
        const loom_msccl_block *block = loom_msccl_block_at(self, i / 2);
        bool receives = i % 2;
        int64_t from = receives ? block->source : block->gpu,
                to = receives ? block->gpu : block->sink;
        block_end end = {(uint64_t)((from * self->ranks + to) * self->channels + block->channel),
                         receives, block};
        if (from != LOOM_MSCCL_NONE && to != LOOM_MSCCL_NONE)
            g_array_append_val(ends, end);
    }
    g_array_sort(ends, by_connection);
    return ends;
}

/* One of the blocks may be NULL. */
static bool pair_off(const loom_msccl *self, const loom_msccl_block *sender,
                     const loom_msccl_block *receiver, GError **error) {
    for (uint32_t send = 0, receive = 0;; send++, receive++) {
        send = next_with(self, sender, send, LOOM_MSCCL_SENDS);
        receive = next_with(self, receiver, receive, LOOM_MSCCL_RECEIVES);
        if (send == NO_STEP && receive == NO_STEP)
            return true;
        if (receive == NO_STEP)
            return refuse(error, self, send,
                          "nothing receives what it sends: expected a receive for it on gpu %d, in "
                          "a tb with recv=\"%u\" and chan=\"%d\"",
                          (int)sender->sink, sender->gpu, (int)sender->channel);
        if (send == NO_STEP)
            return refuse(error, self, receive,
                          "it would wait for ever: expected a send for it on gpu %d, in a tb with "
                          "send=\"%u\" and chan=\"%d\"",
                          (int)receiver->source, receiver->gpu, (int)receiver->channel);
        loom_msccl_step *own = loom_msccl_step_at(self, receive);
        const loom_msccl_step *other = loom_msccl_step_at(self, send);
        own->sender = send;
        if (own->count != other->count) {
            g_autofree char *name = loom_msccl_step_name(self, send);
            return refuse(error, self, receive, "cnt is %d: expected %d, as %s sends on line %u",
                          (int)own->count, (int)other->count, name, other->line);
        }
    }
}

static bool refuse_shared(const loom_msccl *self, const block_end *end, GError **error) {
    unsigned action = end->receives ? LOOM_MSCCL_RECEIVES : LOOM_MSCCL_SENDS;
    return refuse(error, self, next_with(self, end->block, 0, action),
                  "tb %d also %s gpu %d on channel %d: expected one tb for a peer and a channel",
                  (int)end[-1].block->id, end->receives ? "receives from" : "sends to",
                  (int)(end->receives ? end->block->source : end->block->sink),
                  (int)end->block->channel);
}

static bool join_connections(const loom_msccl *self, GError **error) {
    g_autoptr(GArray) list = list_ends(self);
    const block_end *ends = (const block_end *)list->data;
    for (guint i = 1; i < list->len; i++)
        if (by_connection(&ends[i - 1], &ends[i]) == 0)
            return refuse_shared(self, &ends[i], error);
    for (guint i = 0; i < list->len;) {
        const loom_msccl_block *blocks[2] = {0};
        for (uint64_t own = ends[i].connection; i < list->len && ends[i].connection == own; i++)
            blocks[ends[i].receives] = ends[i].block;
        if (!pair_off(self, blocks[0], blocks[1], error))
            return false;
    }
    return list->len > 0 || loom_fail(error, LOOM_ERROR_INPUT, "%s:%u: expected a step that sends",
                                      self->path, self->line);
}

enum { UNSEEN, ON_PATH, ORDERED };

/* A search in depth, from each step to those that it waits for. */
typedef struct {
    uint8_t *states; /* by step */
    uint32_t *path;  /* each of these steps waits for the next */
    uint32_t depth;
} search;

static uint32_t first_unordered(const loom_msccl *self, const search *own, uint32_t index) {
    const loom_msccl_step *step = loom_msccl_step_at(self, index);
    bool is_first = index == loom_msccl_block_at(self, step->block)->first_step;
    const uint32_t awaited[] = {is_first ? NO_STEP : index - 1, step->needed, step->sender};
    for (size_t i = 0; i < G_N_ELEMENTS(awaited); i++)
        if (awaited[i] != NO_STEP && own->states[awaited[i]] != ORDERED)
            return awaited[i];
    return NO_STEP;
}

static bool follows(const loom_msccl *self, uint32_t index, uint32_t before) {
    return index == before + 1 &&
           loom_msccl_step_at(self, index)->block == loom_msccl_step_at(self, before)->block;
}

/* The path has come back to `first`. Of steps in a row of one block, it names only the ends. */
static bool refuse_circle(const loom_msccl *self, const search *own, uint32_t first,
                          GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t at = 0, count = 0;
    while (own->path[at++] != first)
        continue;
    for (; at < own->depth && count <= MOST_NAMED; at++) {
        uint32_t index = own->path[at], next = at + 1 < own->depth ? own->path[at + 1] : first;
        if (follows(self, own->path[at - 1], index) && follows(self, index, next))
            continue;
        g_autofree char *name = loom_msccl_step_name(self, index);
        if (count++ < MOST_NAMED)
            g_string_append_printf(text, "%s (line %u), which waits for ", name,
                                   loom_msccl_step_at(self, index)->line);
        else
            g_string_append(text, "others, which wait for ");
    }
    return refuse(error, self, first,
                  "deadlock: it waits for %sthis step: expected no circle of waits", text->str);
}

static uint32_t *put_in_order(const loom_msccl *self, GError **error) {
    uint32_t count = self->steps->len, ordered = 0;
    g_autofree uint32_t *order = g_new(uint32_t, count), *path = g_new(uint32_t, count);
    g_autofree uint8_t *states = g_new0(uint8_t, count);
    search own = {states, path, 0};
    for (uint32_t root = 0; ordered < count;) {
        uint32_t next = own.depth ? first_unordered(self, &own, path[own.depth - 1]) : root++;
        if (next == NO_STEP) {
            own.states[order[ordered++] = path[--own.depth]] = ORDERED;
        } else if (own.states[next] == UNSEEN) {
            own.states[path[own.depth++] = next] = ON_PATH;
        } else if (own.states[next] == ON_PATH) {
            (void)refuse_circle(self, &own, next, error);
            return NULL;
        }
    }
    return g_steal_pointer(&order);
}

uint32_t *loom_msccl_link(loom_msccl *self, GError **error) {
    bool is_sound = sort_gpus(self, error);
    for (uint32_t i = 0; is_sound && i < self->gpus->len; i++)
        is_sound = sort_blocks(self, loom_msccl_gpu_at(self, i), error);
    for (uint32_t i = 0; is_sound && i < self->steps->len; i++)
        is_sound = find_needed(self, i, error);
    return is_sound && join_connections(self, error) ? put_in_order(self, error) : NULL;
}

/* The hybrid model as a node: it runs the wheel's ticks a *batch* at a time, and each appointment
 * at its own time. Its events are thus up to a batch ahead of the other nodes, while all that hosts
 * hear of comes on time. */
#include "models/hybrid/hybrid.h"

enum { TRAINS_IN_BLOCK = 1024 };

loom_train *loom_train_new(loom_hybrid *self) {
    if (G_UNLIKELY(!self->spare_trains)) {
        loom_train *block = g_new0(loom_train, TRAINS_IN_BLOCK);
        g_ptr_array_add(self->train_blocks, block);
        for (size_t i = 0; i + 1 < TRAINS_IN_BLOCK; i++)
            block[i].next = &block[i + 1];
        self->spare_trains = block;
    }
    loom_train *train = self->spare_trains;
    self->spare_trains = train->next;
    return train;
}

void loom_train_free(loom_hybrid *self, loom_train *train) {
    if (G_UNLIKELY(train->contents))
        g_clear_pointer(&train->contents, g_free);
    train->next = self->spare_trains;
    self->spare_trains = train;
}

static void free_block(void *block) {
    for (size_t i = 0; i < TRAINS_IN_BLOCK; i++)
        g_free(((loom_train *)block)[i].contents);
    g_free(block);
}

GPtrArray *loom_train_blocks_new(void) {
    return g_ptr_array_new_with_free_func(free_block);
}

static void run_event(loom_hybrid *self, loom_wheel_event event) {
    loom_hybrid_flow *flow = event.target;
    switch ((loom_hybrid_event)event.kind) {
    case LOOM_TRAIN_ARRIVES:
        loom_train_arrive(self, event.target);
        break;
    case LOOM_TRAIN_IS_ACKED:
        loom_train_acknowledge(self, event.target, event.time);
        break;
    case LOOM_LINK_IS_FREE:
        loom_link_serve(self, event.target, event.time);
        break;
    case LOOM_NIC_IS_FREE:
        loom_nic_take_turn(self, event.target, event.time);
        break;
    case LOOM_FLOW_WAKES:
        loom_flow_wake(self, flow, event.time);
        break;
    case LOOM_MARK_COMES:
        loom_nic_answer_mark(self, event.target, event.time);
        break;
    case LOOM_FLOW_GETS_CNP:
        if (flow->generation == event.argument)
            loom_flow_take_cnp(self, flow, event.time);
        break;
    }
}

/* The bucket may grow, and move, while its events run. */
static void run_tick(loom_hybrid *self, loom_time now) {
    loom_bucket *bucket = loom_wheel_bucket(&self->wheel, now);
    loom_time end = loom_tick_end(now);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < bucket->count; i++) {
        loom_wheel_event event = bucket->events[i];
        if (G_LIKELY(event.time < end))
            run_event(self, event);
        else
            bucket->events[kept++] = event;
    }
    loom_wheel_keep(&self->wheel, bucket, kept);
}

/* Returns the start of the next tick that has events, or LOOM_NEVER. */
static loom_time run_batch(loom_hybrid *self, loom_time now) {
    loom_time end = ((now >> LOOM_BATCH_BITS) + 1) << LOOM_BATCH_BITS, tick = loom_tick_start(now);
    loom_prefetch_ticks(self, tick, end);
    for (; tick < end; tick = loom_wheel_next(&self->wheel, tick))
        run_tick(self, self->wheel.running = tick);
    self->wheel.running = 0;
    return tick;
}

static void keep_appointment(loom_hybrid *self, loom_timer timer) {
    uint64_t index = timer.id / LOOM_APPOINTMENT_KINDS;
    loom_prefetch_appointments(self);
    switch (timer.id % LOOM_APPOINTMENT_KINDS) {
    case LOOM_STREAM_IS_RECEIVED:
        loom_stream_receive(self, self->streams->pdata[index], timer.time);
        break;
    case LOOM_STREAM_IS_ACKED:
        loom_stream_acknowledge(self, self->streams->pdata[index], timer.time);
        break;
    case LOOM_FLUID_STEPS:
        loom_fluid_step(self, timer.time);
        break;
    case LOOM_SKIP_ENDS:
        if (self->nics[index].skip_due == timer.time)
            loom_nic_end_skip(self, &self->nics[index], timer.time);
        break;
    case LOOM_WINDOW_ENDS:
        if (self->nics[index].partition)
            loom_partition_end_window(self, self->nics[index].partition, timer.time);
        break;
    case LOOM_REPLAY_GOES_ON:
        loom_replays_go_on(&self->replays, (uint32_t)index, timer.time);
        break;
    default:
        loom_flow_wake(self, self->flows->pdata[index], timer.time);
    }
}

static void wake_by(loom_hybrid *self, loom_time time) {
    if (time >= self->timer)
        return;
    self->timer = time;
    loom_node_set_timer(&self->node, time, 0);
    loom_node_leave(&self->node);
}

void loom_hybrid_leave(loom_hybrid *self) {
    wake_by(self, self->node.now);
}

/* It has the highest number, so it runs after all that the other nodes do at an instant. */
static void on_timer(loom_node *node, loom_timer_id id G_GNUC_UNUSED) {
    loom_hybrid *self = (loom_hybrid *)node;
    loom_time now = node->now;
    if (self->timer != now)
        return;
    loom_time next;
    do {
        while (loom_timers_next(&self->appointments) <= now)
            keep_appointment(self, loom_timers_pop(&self->appointments));
        next = run_batch(self, now);
    } while (loom_timers_next(&self->appointments) <= now);
    loom_partitions_survey(self, now);
    self->timer = LOOM_NEVER;
    wake_by(self, MIN(next, loom_timers_next(&self->appointments)));
}

static const char *check(const loom_node *node G_GNUC_UNUSED) {
    return NULL;
}

const loom_node_ops loom_hybrid_node_ops = {.on_timer = on_timer, .check = check};

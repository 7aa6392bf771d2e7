/* Runs the thread blocks of one rank, each as far as it can go.
 *
 * As in MSCCL, a large chunk is cut into pieces, and a block runs all its steps once for each
 * piece. That is a *loop*. In a loop a step moves one or more *slices*, which are messages, and
 * passes each on as it comes. With the plain library there is one loop, and no software delay.
 *
 * A slice's slot is free again once it is acknowledged, whether or not a step has taken it. So
 * slots cannot stall a schedule whose steps wait in no circle.
 *
 * Each block also keeps the time that it would have reached *alone* in the fabric, which its slices
 * carry on to others. The critical path needs that. */
#include "workloads/collectives/msccl/interpreter.h"

#include "workloads/collectives/nccl/nccl.h"

#include <math.h>

/* From the top, the index of a message's tag has flags, the channel and the slice's number. */
#define CLEARS (UINT64_C(1) << 59) /* it says that a receiver has started, and is no data */
enum { CHANNEL_SHIFT = 48, MOST_SLICES = 1 << 23 };

typedef enum { FOR_NOTHING, FOR_STEP, FOR_DATA, FOR_CLEARANCE, FOR_SLOT } wait_kind;

/* A channel's equal share of the rank's NIC, as it would be alone. */
typedef struct {
    bool is_used;
    loom_time free_at;
} nic_share;

typedef struct block_state {
    struct run_state *run;
    const loom_msccl_block *plan;
    uint64_t loop;
    uint32_t step;     /* within the block */
    uint64_t slice;    /* within the step */
    uint64_t sent;     /* slices */
    uint64_t received; /* slices */
    uint32_t unacknowledged;
    bool has_slice;  /* the one that it is at has come */
    bool is_cleared; /* to send */
    wait_kind waits;
    struct block_state *next; /* among those that wait for one step, or are ready */
    loom_time next_free;      /* when it can start on another slice */
    loom_time alone;
} block_state;

typedef struct run_state {
    loom_activity *activity;
    const loom_msccl *schedule;
    const loom_msccl_gpu *gpu;
    const uint32_t *members; /* the group's ranks, by place */
    loom_nccl_plan plan;
    bool is_nccl;
    uint64_t context; /* of its messages' tags */
    uint64_t loops;
    uint64_t unfinished; /* blocks, and messages that are not acknowledged */
    loom_time launched;
    loom_time paused_before; /* the host's paused time when it began */
    loom_time alone;         /* the latest of its blocks and acknowledgements */
    uint32_t sharers;        /* how many channels use the NIC */
    nic_share *shares;       /* by channel */
    block_state **waiters;   /* by step of the GPU: a list */
    block_state *ready;      /* a list */
    GQueue parcels;          /* of its messages that are under way */
    block_state blocks[];
} run_state;

/* A message's cookie and note. It does not change while its receiver may read it, but for `link`.
 */
typedef struct {
    GList link;
    run_state *run;
    block_state *block; /* whose slot it takes, or NULL */
    const loom_path_snapshot *snapshot;
    bool is_local;    /* it goes by NVLink, where it takes what it would alone */
    loom_time behind; /* if so: how much sooner it would have left */
    loom_time alone;  /* if not: when it would arrive */
} parcel;

typedef struct {
    loom_match_key key;
    block_state *listener; /* NULL: the message is here first */
    loom_time alone;       /* when it would have come */
} match_entry;

static const loom_job *job_of(const run_state *run) {
    return run->activity->rank->job;
}

static bool is_local(const run_state *run, int64_t place) {
    const loom_rank *rank = run->activity->rank;
    return rank->job->settings.nvlink &&
           loom_job_host(rank->job, run->members[place]) == rank->client.host->node.id;
}

static loom_tag tag_of(const block_state *self, uint64_t more) {
    return (loom_tag){self->run->context,
                      LOOM_MSCCL_MESSAGE | (uint64_t)self->plan->channel << CHANNEL_SHIFT | more};
}

/* With PXN, data leaves by the NIC that is on its receiver's rail. */
static loom_message message_to(const block_state *self, int64_t place, bool clears) {
    const run_state *run = self->run;
    loom_message message = loom_activity_message(run->activity, run->members[place]);
    uint32_t channel = (uint32_t)self->plan->channel;
    uint32_t lane = channel % LOOM_MOST_CHANNELS * LOOM_MOST_LANES + channel / LOOM_MOST_CHANNELS;
    message.tag = tag_of(self, clears ? CLEARS : self->sent);
    if (run->is_nccl)
        loom_nccl_address(&message, run->activity, lane, clears);
    else
        message.connection = run->activity->group * LOOM_LANES_IN_GROUP + lane;
    if (message.flags & LOOM_MESSAGE_RELAYED && !is_local(run, place))
        message.from.nic = message.to.nic = clears ? message.from.nic : message.to.nic;
    return message;
}

static void post(run_state *run, loom_message *message, parcel contents) {
    parcel *own = g_memdup2(&contents, sizeof contents);
    own->link.data = own;
    own->run = run;
    own->snapshot = run->activity->path.snapshot;
    g_queue_push_tail_link(&run->parcels, &own->link);
    message->note = message->cookie = own;
    run->unfinished++;
    loom_client_post(&run->activity->rank->client, message);
}

/* When a message that arrives now would have, or with one more flight its acknowledgement. */
static loom_time time_alone(const parcel *self, const loom_host *host, int flights) {
    return self->is_local ? host->node.now - self->behind : self->alone + flights * host->flight;
}

static loom_time after(loom_time time, double picoseconds) {
    return MIN(time + (loom_time)MIN(picoseconds, LOOM_HORIZON), LOOM_HORIZON);
}

static void send_slice(block_state *self, uint64_t bytes) {
    run_state *run = self->run;
    const loom_nccl_plan *plan = &run->plan;
    const loom_host *host = run->activity->rank->client.host;
    bool local = is_local(run, self->plan->sink);
    loom_message message = message_to(self, self->plan->sink, false);
    loom_time hop = local ? plan->nvlink_hop : plan->network_hop;
    loom_time leaves = MAX(self->next_free, host->node.now);
    double busy = local ? 0 : (double)bytes * plan->channel_byte_time;
    /* A host may swap two messages whose delays end at the same instant. */
    self->next_free = after(leaves, busy) + (hop > 0);
    message.delay = leaves - host->node.now + hop;
    message.bytes =
        (uint64_t)ceil((double)bytes * (local ? plan->nvlink_factor : plan->wire_factor) - 1e-6);
    loom_time ready = MAX(self->alone, run->launched);
    nic_share *share = &run->shares[self->plan->channel];
    if (!local)
        share->free_at = after(MAX(share->free_at, ready + hop),
                               MAX((double)message.bytes * host->byte_time * run->sharers, busy));
    self->sent++;
    self->unacknowledged++;
    post(run, &message,
         (parcel){.block = self,
                  .is_local = local,
                  .behind = leaves - ready,
                  .alone = share->free_at + host->flight});
}

/* Returns whether the message is here. If not, the block waits for it. */
static bool take(block_state *self, wait_kind kind) {
    bool is_data = kind == FOR_DATA;
    match_entry wanted = {{self->run->members[is_data ? self->plan->source : self->plan->sink],
                           tag_of(self, is_data ? self->received++ : CLEARS)},
                          self,
                          0};
    *(is_data ? &self->has_slice : &self->is_cleared) = true; /* by the time that it goes on */
    g_autofree match_entry *early =
        loom_match_meet(self->run->activity->rank, &wanted, sizeof wanted);
    if (early)
        self->alone = MAX(self->alone, early->alone);
    else
        self->waits = kind;
    return early;
}

static bool may_send(block_state *self) {
    if (!self->is_cleared && !take(self, FOR_CLEARANCE))
        return false;
    self->waits = self->unacknowledged < self->run->plan.window ? FOR_NOTHING : FOR_SLOT;
    return self->waits == FOR_NOTHING;
}

/* Returns whether it has moved all of the step's slices for this loop. */
static bool move_slices(block_state *self, const loom_msccl_step *step) {
    const run_state *run = self->run;
    uint64_t bytes =
        loom_msccl_bytes(run->schedule, run->activity->task->bytes, (uint64_t)step->count);
    uint64_t slices =
        run->plan.slices_in_chunk *
        loom_divide_up(bytes, run->loops * run->plan.slices_in_chunk * run->plan.slice);
    for (; self->slice < slices; self->slice++) {
        if (step->actions & LOOM_MSCCL_RECEIVES && !self->has_slice && !take(self, FOR_DATA))
            return false;
        if (step->actions & LOOM_MSCCL_SENDS) {
            if (!may_send(self))
                return false;
            send_slice(self,
                       loom_part(bytes, run->loops * slices, self->loop * slices + self->slice));
        }
        self->has_slice = false;
    }
    self->slice = 0;
    return true;
}

static void put_in(block_state **list, block_state *block, wait_kind waits) {
    block->waits = waits;
    block->next = *list;
    *list = block;
}

/* Returns whether the step that this one needs has run in this loop. If not, the block waits. */
static bool has_needed(block_state *self, const loom_msccl_step *step) {
    run_state *run = self->run;
    if (step->needed_block == LOOM_MSCCL_NONE)
        return true;
    const block_state *other = &run->blocks[step->needed_block];
    if (other->loop > self->loop || (other->loop == self->loop && other->step > step->needed_step))
        return true;
    put_in(&run->waiters[step->needed - run->gpu->first_step], self, FOR_STEP);
    return false;
}

static void advance(block_state *self) {
    run_state *run = self->run;
    for (; self->loop < run->loops; self->loop++, self->step = 0)
        for (; self->step < self->plan->step_count; self->step++) {
            uint32_t index = self->plan->first_step + self->step;
            const loom_msccl_step *step = loom_msccl_step_at(run->schedule, index);
            bool moves = step->actions & (LOOM_MSCCL_SENDS | LOOM_MSCCL_RECEIVES);
            if (!has_needed(self, step) || (moves && !move_slices(self, step)))
                return;
            for (block_state **list = &run->waiters[index - run->gpu->first_step]; *list;) {
                block_state *waiter = *list;
                *list = waiter->next;
                waiter->alone = MAX(waiter->alone, self->alone);
                put_in(&run->ready, waiter, FOR_NOTHING);
            }
        }
    run->alone = MAX(run->alone, self->alone);
    run->unfinished--;
}

/* Returns whether the rank's part is over. */
static bool advance_ready(run_state *run) {
    while (run->ready) {
        block_state *block = run->ready;
        run->ready = block->next;
        advance(block);
    }
    return run->unfinished == 0;
}

void loom_msccl_abandon(loom_activity *activity) {
    g_autofree run_state *run = g_steal_pointer(&activity->work);
    while (run->parcels.length)
        g_free(g_queue_pop_head_link(&run->parcels)->data);
    g_free(run->shares);
    g_free(run->waiters);
}

static void follow(run_state *run) {
    if (!advance_ready(run))
        return;
    loom_activity *activity = run->activity;
    const loom_host *host = activity->rank->client.host;
    loom_time ideal = MAX(run->alone - activity->path.snapshot->since, 0);
    loom_time paused =
        (host->ops->paused_time(host) - run->paused_before) / job_of(run)->graph->nics;
    loom_msccl_abandon(activity);
    loom_rank_finish(activity, &activity->path, ideal, paused);
}

/* What the block waited for has come, and alone it would have come at that time. */
static void resume(block_state *self, loom_time alone) {
    self->alone = MAX(self->alone, alone);
    put_in(&self->run->ready, self, FOR_NOTHING);
}

void loom_msccl_acknowledged(const loom_message *message) {
    g_autofree parcel *own = message->cookie;
    run_state *run = own->run;
    g_queue_unlink(&run->parcels, &own->link);
    run->unfinished--;
    loom_time alone = time_alone(own, run->activity->rank->client.host, 1);
    run->alone = MAX(run->alone, alone);
    if (own->block) {
        loom_path_acknowledged(&run->activity->path, message);
        own->block->unacknowledged--;
        if (own->block->waits == FOR_SLOT)
            resume(own->block, alone);
    }
    follow(run);
}

void loom_msccl_received(loom_rank *rank, const loom_message *message) {
    const parcel *note = message->note;
    match_entry own = {
        {message->sender_rank, message->tag}, NULL, time_alone(note, rank->client.host, 0)};
    g_autofree match_entry *wanted = loom_match_meet(rank, &own, sizeof own);
    if (!wanted)
        return;
    run_state *run = wanted->listener->run;
    loom_message noted = *message;
    noted.note = note->snapshot;
    loom_path_received(&run->activity->path, &noted);
    if (!(message->tag.index & CLEARS))
        run->activity->last_peer = message->sender_rank;
    resume(wanted->listener, own.alone);
    follow(run);
}

static loom_nccl_plan plan_for(const loom_activity *activity, const loom_msccl *schedule) {
    const loom_program *program = activity->rank->job->plan.program;
    const loom_collective_config *config = &program->collectives;
    if (loom_uses_nccl(program))
        return loom_nccl_plan_schedule(activity, config->protocol == LOOM_ANY_PROTOCOL
                                                     ? (loom_protocol)schedule->protocol
                                                     : (loom_protocol)config->protocol);
    uint64_t bytes = activity->task->bytes;
    return (loom_nccl_plan){.slice = config->slice == LOOM_AUTO
                                         ? bytes
                                         : MAX((uint64_t)config->slice, bytes / MOST_SLICES),
                            .slices_in_chunk = 1,
                            .window = (uint32_t)config->slots,
                            .wire_factor = 1,
                            .nvlink_factor = 1};
}

/* Returns the chunks that it sends through another GPU's NIC. */
static uint64_t open_block(run_state *run, block_state *self, const loom_msccl_block *plan) {
    loom_time now = loom_rank_now(run->activity->rank);
    *self = (block_state){.run = run,
                          .plan = plan,
                          .is_cleared = !run->is_nccl,
                          .next_free = run->launched,
                          .alone = now};
    if (run->is_nccl && plan->source != LOOM_MSCCL_NONE) {
        loom_message clearance = message_to(self, plan->source, true);
        post(run, &clearance,
             (parcel){.is_local = is_local(run, plan->source),
                      .alone = now + run->activity->rank->client.host->flight});
    }
    if (plan->sink == LOOM_MSCCL_NONE || is_local(run, plan->sink))
        return 0;
    run->sharers += !run->shares[plan->channel].is_used;
    run->shares[plan->channel].is_used = true;
    uint16_t nic = loom_job_endpoint(job_of(run), run->activity->rank->number).nic;
    return message_to(self, plan->sink, false).from.nic != nic ? plan->sent_chunks : 0;
}

static void load_nvlink(run_state *run, uint64_t bytes) {
    const loom_rank *rank = run->activity->rank;
    loom_message message = loom_job_message(rank->job, rank->number, rank->number);
    message.flags = LOOM_MESSAGE_UNRECORDED | LOOM_MESSAGE_STEADY_PATH;
    message.tag.index = LOOM_MSCCL_MESSAGE;
    message.bytes = (uint64_t)((double)bytes * run->plan.nvlink_factor);
    message.delay = run->plan.launch;
    post(run, &message, (parcel){.is_local = true});
}

static run_state *new_run(loom_activity *activity, const loom_msccl *schedule) {
    const loom_rank *rank = activity->rank;
    const loom_rank_group *group = loom_activity_group(activity);
    const loom_msccl_gpu *gpu =
        loom_msccl_gpu_at(schedule, loom_rank_group_place(group, rank->number));
    run_state *run = g_malloc(sizeof *run + gpu->block_count * sizeof *run->blocks);
    *run = (run_state){.activity = activity,
                       .schedule = schedule,
                       .gpu = gpu,
                       .members = (const uint32_t *)group->ranks->data,
                       .plan = plan_for(activity, schedule),
                       .is_nccl = loom_uses_nccl(rank->job->plan.program),
                       .context = loom_activity_tag(activity).context,
                       .loops = 1,
                       .unfinished = gpu->block_count,
                       .paused_before = rank->client.host->ops->paused_time(rank->client.host),
                       .shares = g_new0(nic_share, schedule->channels),
                       .waiters = g_new0(block_state *, gpu->step_count)};
    run->launched = loom_rank_now(rank) + run->plan.launch;
    if (run->is_nccl)
        run->loops = loom_divide_up(loom_msccl_bytes(schedule, activity->task->bytes, 1),
                                    run->plan.slice * run->plan.slices_in_chunk);
    return run;
}

bool loom_msccl_start(loom_activity *activity, const loom_msccl *schedule) {
    run_state *run = activity->work = new_run(activity, schedule);
    const loom_msccl_gpu *gpu = run->gpu;
    uint64_t relayed = 0;
    for (uint32_t i = 0; i < gpu->block_count; i++)
        relayed +=
            open_block(run, &run->blocks[i], loom_msccl_block_at(schedule, gpu->first_block + i));
    if (relayed)
        load_nvlink(run, loom_msccl_bytes(schedule, activity->task->bytes, relayed));
    for (uint32_t i = gpu->block_count; i-- > 0;)
        put_in(&run->ready, &run->blocks[i], FOR_NOTHING);
    bool is_over = advance_ready(run);
    if (is_over)
        loom_msccl_abandon(activity);
    return is_over;
}

void loom_msccl_explain(const loom_activity *activity, GString *text) {
    const run_state *run = activity->work;
    for (const block_state *own = run->blocks; own < run->blocks + run->gpu->block_count; own++)
        if (own->waits == FOR_DATA || own->waits == FOR_CLEARANCE) {
            bool is_data = own->waits == FOR_DATA;
            g_string_append_printf(text, "waits for rank %u%s, at tb %d, step %u of its schedule",
                                   run->members[is_data ? own->plan->source : own->plan->sink],
                                   is_data ? "" : " to clear it to send", (int)own->plan->id,
                                   own->step);
            return;
        }
    g_string_append(text, "waits for its data to be acknowledged");
}

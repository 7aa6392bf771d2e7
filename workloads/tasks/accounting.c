/* Adds up where a rank's time goes, and writes the rows of its tasks. */
#include "workloads/tasks/accounting.h"

#include <math.h>

/* Adds the time since the last change to the totals. */
static void catch_up(loom_rank *self) {
    loom_time elapsed = loom_rank_now(self) - self->accounted;
    self->accounted = loom_rank_now(self);
    self->row.device_ps += self->computing ? elapsed : 0;
    self->row.exposed_comm_ps += self->communicating && !self->computing ? elapsed : 0;
    self->row.collective_ps += self->in_collectives ? elapsed : 0;
    self->working_time += self->working ? elapsed : 0;
    self->device_time += self->computing ? elapsed : 0;
    self->computed_until = self->computing && elapsed ? loom_rank_now(self) : self->computed_until;
}

void loom_account_task(loom_rank *self, const loom_task *task, int change) {
    catch_up(self);
    bool communicates = task->kind == LOOM_TASK_COMMUNICATION || task->kind == LOOM_TASK_TRANSFER;
    self->working += !communicates || loom_is_within_pass(task->use) ? change : 0;
    self->computing += task->kind == LOOM_TASK_COMPUTE ? change : 0;
    self->communicating += communicates ? change : 0;
    self->in_collectives += loom_task_is_collective(task) ? change : 0;
}

void loom_account_transfer(loom_activity *activity) {
    loom_rank *self = activity->rank;
    catch_up(self);
    loom_time elapsed = loom_rank_now(self) - activity->start,
              hidden = self->device_time - activity->device_time;
    self->path_breakdown = activity->path.first.breakdown;
    self->path_breakdown.compute += hidden;
    self->path_breakdown.communication[activity->task->use][LOOM_ON_WIRE] += elapsed - hidden;
    self->transfer_time += elapsed;
}

/* Takes back from compute what was folded into it, and any wait for the group's last rank. */
static void account_fold(const loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_fold *fold = &activity->task->fold;
    loom_time waited = loom_rank_now(self) - activity->start - activity->task->duration;
    loom_time on_path = loom_rank_now(self) - activity->path.first.since - fold->exchanges;
    loom_time on_host = MIN(fold->on_host, on_path);
    self->path_breakdown.compute -= fold->exchanges + on_host;
    self->path_breakdown.host += on_host;
    self->path_breakdown.communication[LOOM_FOR_TENSOR][LOOM_ON_WIRE] += fold->exchanges;
    self->row.device_ps -= waited + fold->exchanges + fold->on_host;
    self->row.exposed_comm_ps +=
        waited + fold->exchanges + (self->communicating ? fold->on_host : 0);
    self->transfer_time += fold->exchanges;
}

void loom_account_timed(loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_task *task = activity->task;
    self->path_breakdown = activity->path.first.breakdown;
    *(task->kind == LOOM_TASK_COMPUTE ? &self->path_breakdown.compute
                                      : &self->path_breakdown.host) +=
        loom_rank_now(self) - activity->path.first.since;
    if (task->fold.meets || task->fold.on_host)
        account_fold(activity);
}

/* Algorithms and slots may add flights over the long links. None of those was held up for longer
 * than the worst message. */
static loom_time ideal_across_sites(const loom_activity *activity, const loom_path_tracker *path,
                                    loom_time ideal) {
    const loom_rank *self = activity->rank;
    double elapsed = (double)(loom_rank_now(self) - path->snapshot->since);
    double flights = 1 + elapsed / (double)MAX(self->job->graph->long_link.delay, 1);
    ideal +=
        loom_long_haul_time(self->job, loom_activity_group(activity), self->number, activity->task);
    return (loom_time)fmax((double)ideal, elapsed - flights * (double)path->snapshot->lateness);
}

void loom_account_communication(loom_activity *activity, const loom_path_tracker *path,
                                loom_time ideal, loom_time paused) {
    loom_rank *self = activity->rank;
    catch_up(self);
    loom_time hidden = CLAMP(self->computed_until - path->snapshot->since, 0,
                             self->device_time - activity->device_time);
    if (activity->task->op == LOOM_OP_ALL_TO_ALL &&
        activity->task->traffic) /* all wait for the busiest */
        ideal = MAX(ideal, (loom_time)((double)activity->task->traffic->busiest *
                                       self->client.host->byte_time) +
                               2 * self->client.host->flight);
    if (loom_activity_group(activity)->sites > 1)
        ideal = ideal_across_sites(activity, path, ideal);
    self->path_breakdown =
        loom_path_conclude(path, activity->task->use,
                           (loom_communication_span){loom_rank_now(self), ideal, paused, hidden});
    self->transfer_time +=
        loom_task_is_collective(activity->task) ? loom_rank_now(self) - path->snapshot->since : 0;
}

void loom_record_activity(const loom_activity *activity) {
    loom_rank *self = activity->rank;
    const loom_task *task = activity->task;
    loom_node *node = &self->client.host->node;
    loom_operation_row *row = loom_node_record(node, LOOM_TABLE_OPERATIONS);
    *row = (loom_operation_row){.job = self->row.job,
                                .rank = self->number,
                                .step = self->row.step,
                                .node = node->id,
                                .id = task->id,
                                .released_by = activity->released_by,
                                .last_peer = activity->last_peer,
                                .bytes = (int64_t)task->bytes,
                                .start_ps = activity->start,
                                .end_ps = node->now};
    loom_copy_text(row->name, sizeof row->name, task->name);
    loom_copy_text(row->kind, sizeof row->kind, loom_task_kind_name(task));
    if (!loom_task_is_collective(task))
        return;
    guint ranks = loom_activity_group(activity)->ranks->len;
    self->row.collective_bytes += ranks > 1 ? row->bytes : 0;
    self->row.bus_bytes += (int64_t)((double)task->bytes * loom_op_bus_factor(task->op, ranks));
}

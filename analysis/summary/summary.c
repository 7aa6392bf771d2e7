/* The summary adds up a run's rows as they stream by, so that it needs no result file. A tally is
 * the running sums of one job or one rank. A job's result is worked out from its tally when it is
 * asked for.
 *
 * Every row passes through loom_summary_take exactly once, whether or not it is saved. The digest
 * is a sum over rows, so their order does not change it. A job's own row must come before any row
 * that names the job, and jobs and nodes come in the order of their numbers. */
#include "analysis/summary/summary.h"

#include "sim/random.h"

#include <math.h>

/* Sums over one rank's steps. */
typedef struct {
    loom_time end; /* of its latest step */
    loom_time in_steps;
    loom_time device; /* computing on the GPU */
    loom_time exposed_comm;
    loom_time in_collectives; /* while any collective ran */
    double collective_bytes;
    double bus_bytes;
} rank_tally;

static void clear_job(void *data) {
    loom_job_tally *job = data;
    g_array_unref(job->ranks);
    g_array_unref(job->gpus);
    g_array_unref(job->shards);
    loom_distribution_clear(&job->first_token);
    loom_distribution_clear(&job->token_interval);
}

loom_summary *loom_summary_new(void) {
    loom_summary *summary = g_new0(loom_summary, 1);
    summary->nodes = g_array_new(FALSE, FALSE, sizeof(loom_node_row));
    summary->ports = g_array_new(FALSE, FALSE, sizeof(loom_port_row));
    summary->jobs = g_array_new(FALSE, FALSE, sizeof(loom_job_tally));
    summary->cuts = g_array_new(FALSE, FALSE, sizeof(loom_cut_row));
    summary->cables = g_array_new(FALSE, FALSE, sizeof(loom_cable_row));
    summary->nic_model = g_string_new(NULL);
    summary->implied = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(summary->jobs, clear_job);
    return summary;
}

void loom_summary_free(loom_summary *summary) {
    g_array_unref(summary->nodes);
    g_array_unref(summary->ports);
    g_array_unref(summary->jobs);
    g_array_unref(summary->cuts);
    g_array_unref(summary->cables);
    g_string_free(summary->nic_model, TRUE);
    g_ptr_array_unref(summary->implied);
    loom_distribution_clear(&summary->fct);
    loom_distribution_clear(&summary->slowdown);
    g_free(summary);
}

static void take_step(loom_summary *summary, const loom_step_row *step) {
    loom_job_tally *job = &g_array_index(summary->jobs, loom_job_tally, step->job);
    if (step->rank >= job->ranks->len)
        g_array_set_size(job->ranks, step->rank + 1);
    rank_tally *rank = &g_array_index(job->ranks, rank_tally, step->rank);
    rank->end = step->end_ps;
    rank->in_steps += step->end_ps - step->start_ps;
    rank->device += step->device_ps;
    rank->exposed_comm += step->exposed_comm_ps;
    rank->in_collectives += step->collective_ps;
    rank->collective_bytes += (double)step->collective_bytes;
    rank->bus_bytes += (double)step->bus_bytes;
    job->bytes += step->reused_bytes;
    job->step_rows++;
    job->end = MAX(job->end, step->end_ps);
}

static void take_flow(loom_summary *summary, const loom_flow_row *flow) {
    summary->flows++;
    summary->fallbacks += flow->fallbacks;
    summary->warm_up += flow->warm_up;
    summary->completed += flow->completed;
    if (!flow->completed)
        return;
    loom_job_tally *job = loom_summary_job(summary, flow->job);
    job->bytes += flow->size_bytes;
    if (flow->warm_up)
        return;
    job->flow_time += (double)flow->fct_ps;
    job->ideal_flow_time += (double)flow->ideal_fct_ps;
    loom_distribution_add(&summary->fct, (double)flow->fct_ps);
    loom_distribution_add(&summary->slowdown, flow->slowdown);
}

static void take_port(loom_summary *summary, const loom_port_row *port) {
    loom_port_row *total = &summary->total;
    g_array_append_vals(summary->ports, port, 1);
    total->tx_data_packets += port->tx_data_packets;
    total->delivered_bytes += port->delivered_bytes;
    total->max_queue_bytes = MAX(total->max_queue_bytes, port->max_queue_bytes);
    total->ecn_marks += port->ecn_marks;
    total->cnps_sent += port->cnps_sent;
    total->pauses_sent += port->pauses_sent;
    total->link_drops += port->link_drops;
    total->link_replays += port->link_replays;
    total->buffer_drops += port->buffer_drops;
    total->headroom_drops += port->headroom_drops;
    total->watchdog_storms += port->watchdog_storms;
    total->watchdog_drops += port->watchdog_drops;
    total->parity_bytes += port->parity_bytes;
    total->resent_bytes += port->resent_bytes;
    total->wasted_bytes += port->wasted_bytes;
    total->late_packets += port->late_packets;
    total->duplicate_packets += port->duplicate_packets;
    total->trimmed_packets += port->trimmed_packets;
    total->credit_wait_ps = MAX(total->credit_wait_ps, port->credit_wait_ps);
    total->out_of_order_packets += port->out_of_order_packets;
    total->resent_packets += port->resent_packets;
    total->ack_timeouts += port->ack_timeouts;
    total->adaptive_timeouts += port->adaptive_timeouts;
    total->reused_messages += port->reused_messages;
    total->reused_packets += port->reused_packets;
    total->train_packets += port->train_packets;
    total->fluid_packets += port->fluid_packets;
    total->skipped_packets += port->skipped_packets;
    if (port->node < summary->nodes->len &&
        g_str_equal(g_array_index(summary->nodes, loom_node_row, port->node).tier, "host"))
        summary->sent_packets += port->tx_data_packets;
    total->loss_probes += port->loss_probes;
    total->throttled_ps = MAX(total->throttled_ps, port->throttled_ps);
    summary->timeout_wait += (double)port->qp_timeout_wait_ps;
}

static void take_model(loom_summary *summary, const loom_model_row *row) {
    if (g_str_equal(row->kind, "nic"))
        g_string_append_printf(summary->nic_model, "%s%s", summary->nic_model->len ? "; " : "",
                               row->text);
    else
        g_ptr_array_add(summary->implied, g_strdup(row->text));
}

static void take_fault(loom_summary *summary, const loom_fault_row *row) {
    if (summary->faults++ < (int64_t)G_N_ELEMENTS(summary->first_faults))
        summary->first_faults[summary->faults - 1] = *row;
}

static void take_offloads(loom_offload_row *total, const loom_offload_row *row) {
    total->requests += row->requests;
    total->hits += row->hits;
    total->merges += row->merges;
    total->bypasses += row->bypasses;
    total->stalls += row->stalls;
    total->stall_ps += row->stall_ps;
    total->chunks += row->chunks;
    total->all_reduces += row->all_reduces;
    total->refusals += row->refusals;
    total->peak_entries = MAX(total->peak_entries, row->peak_entries);
}

static void take_path(loom_job_tally *job, const loom_path_row *path) {
    loom_time working = MAX(job->path.working_ps, path->working_ps);
    if (!job->has_path || path->end_ps > job->path.end_ps ||
        (path->end_ps == job->path.end_ps && path->rank < job->path.rank))
        job->path = *path;
    job->path.working_ps = working;
    job->has_path = true;
}

static void take_place(loom_job_tally *job, const loom_place_row *place) {
    g_array_append_vals(job->gpus, &(uint64_t){(uint64_t)place->node << 32 | place->gpu}, 1);
    job->start = place->start_ps;
}

static void take_request(loom_job_tally *job, const loom_request_row *request) {
    loom_distribution_add(&job->first_token,
                          (double)(request->first_token_ps - request->arrival_ps));
    if (request->output_tokens > 1)
        loom_distribution_add(&job->token_interval, loom_time_per_token(request));
}

void loom_summary_take(loom_summary *summary, loom_table_id table, const void *row) {
    summary->digest += loom_row_digest(table, row);
    summary->operations += table == LOOM_TABLE_OPERATIONS;
    if (table == LOOM_TABLE_FLOWS) {
        take_flow(summary, row);
    } else if (table == LOOM_TABLE_STEPS) {
        take_step(summary, row);
    } else if (table == LOOM_TABLE_PORTS) {
        take_port(summary, row);
    } else if (table == LOOM_TABLE_PATHS) {
        take_path(loom_summary_job(summary, ((const loom_path_row *)row)->job), row);
    } else if (table == LOOM_TABLE_PLACES) {
        take_place(loom_summary_job(summary, ((const loom_place_row *)row)->job), row);
    } else if (table == LOOM_TABLE_REQUESTS) {
        take_request(loom_summary_job(summary, ((const loom_request_row *)row)->job), row);
    } else if (table == LOOM_TABLE_OFFLOADS) {
        take_offloads(&summary->offloads, row);
    } else if (table == LOOM_TABLE_SHARDS) {
        g_array_append_vals(loom_summary_job(summary, ((const loom_shard_row *)row)->job)->shards,
                            row, 1);
    } else if (table == LOOM_TABLE_FAULTS) {
        take_fault(summary, row);
    } else if (table == LOOM_TABLE_MODELS) {
        take_model(summary, row);
    } else if (table == LOOM_TABLE_CUTS) {
        g_array_append_vals(summary->cuts, row, 1);
    } else if (table == LOOM_TABLE_CABLES) {
        g_array_append_vals(summary->cables, row, 1);
    } else if (table == LOOM_TABLE_NODES) {
        g_array_append_vals(summary->nodes, row, 1);
    } else if (table == LOOM_TABLE_JOBS) {
        loom_job_tally job = {.row = *(const loom_job_row *)row,
                              .ranks = g_array_new(FALSE, TRUE, sizeof(rank_tally)),
                              .gpus = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                              .shards = g_array_new(FALSE, FALSE, sizeof(loom_shard_row)),
                              .start = LOOM_NEVER,
                              .time_alone = NAN};
        g_array_append_val(summary->jobs, job);
    }
}

const loom_cut_row *loom_summary_narrowest_cut(const loom_summary *summary) {
    const loom_cut_row *narrowest = NULL;
    for (guint i = 0; i < summary->cuts->len; i++) {
        const loom_cut_row *cut = &g_array_index(summary->cuts, loom_cut_row, i);
        narrowest = narrowest && loom_cut_bound(narrowest) >= loom_cut_bound(cut) ? narrowest : cut;
    }
    return narrowest;
}

const char *loom_status_name(loom_status status) {
    static const char *const names[] = {"completed", "stopped", "stalled", "failed", "interrupted"};
    return names[status];
}

static double per_second(double bytes, loom_time time) {
    return bytes > 0 && time > 0 ? bytes / loom_seconds(time) : NAN;
}

static loom_time compute_of(const rank_tally *rank) {
    return rank->in_steps - rank->exposed_comm;
}

/* Returns the rank that computes longest. The others also wait for its compute, which is no fault
 * of the fabric. */
static const rank_tally *busiest_rank(const loom_job_tally *job) {
    const rank_tally *ranks = (const rank_tally *)job->ranks->data, *busiest = ranks;
    for (const rank_tally *rank = ranks; rank < ranks + job->ranks->len; rank++)
        if (compute_of(rank) > compute_of(busiest) ||
            (compute_of(rank) == compute_of(busiest) && rank->end > busiest->end))
            busiest = rank;
    return busiest;
}

loom_job_result loom_job_result_of(const loom_job_tally *job) {
    double queued = job->start == LOOM_NEVER ? NAN : (double)(job->start - job->row.start_ps);
    if (job->step_rows < (uint64_t)job->row.ranks * job->row.steps)
        return (loom_job_result){false, NAN,    NAN, NAN, NAN, NAN, NAN, NAN,
                                 NAN,   queued, NAN, NAN, NAN, NAN, NULL};
    const rank_tally *rank = busiest_rank(job);
    loom_time time = job->end - job->start, compute = compute_of(rank);
    double steps = job->row.steps;
    return (loom_job_result){
        .finished = true,
        .time = (double)time,
        .step_time = (double)time / steps,
        .compute = (double)compute / steps,
        .host = (double)(compute - rank->device) / steps,
        .exposed_comm = (double)(time - compute) / steps,
        .algorithm_bandwidth = per_second(rank->collective_bytes, rank->in_collectives),
        .bus_bandwidth = per_second(rank->bus_bytes, rank->in_collectives),
        .goodput = per_second((double)job->bytes, time),
        .queued = queued,
        .slowdown = (double)time / job->time_alone,
        .sample_rate = per_second(steps * (double)job->row.samples, time),
        .token_rate = per_second(steps * (double)job->row.tokens, time),
        .mfu_precision = *job->row.precision ? job->row.precision : NULL,
        .mfu = job->row.peak_flops > 0
                   ? per_second(steps * job->row.model_flops, time) / job->row.peak_flops
                   : NAN,
    };
}

loom_step_range loom_job_step_range(const loom_job_tally *job) {
    loom_job_result result = loom_job_result_of(job);
    double factor = job->row.range_factor;
    if (!result.finished || factor == 0)
        return (loom_step_range){NAN, NAN, NULL};
    loom_critical_path path = loom_job_path(job);
    bool mostly_communicates =
        job->has_path && path.compute + path.host + path.bubble < result.step_time / 2;
    return (loom_step_range){result.step_time / factor, result.step_time * factor,
                             *job->row.unmeasured  ? job->row.unmeasured
                             : mostly_communicates ? "a step that is mostly communication"
                                                   : NULL};
}

double loom_job_congestion(const loom_job_tally *job) {
    loom_job_result result = loom_job_result_of(job);
    if (!job->has_path)
        return job->row.requests || job->flow_time == 0 ? NAN
                                                        : 1 - job->ideal_flow_time / job->flow_time;
    loom_critical_path path = loom_job_path(job);
    double held = 0;
    for (unsigned tier = 1; tier < LOOM_PATH_TIERS; tier++) /* tier 0 is NVLink */
        held += path.held_up[tier];
    for (loom_use use = 0; use < LOOM_USE_COUNT; use++)
        held += path.communication[use][LOOM_IN_RECOVERY];
    return held / result.step_time;
}

int64_t loom_summary_gpus(const loom_summary *summary) {
    int64_t count = 0;
    for (guint i = 0; i < summary->nodes->len; i++) {
        const loom_node_row *node = &g_array_index(summary->nodes, loom_node_row, i);
        count += g_str_equal(node->tier, "host") ? MAX(node->gpus, 1) : 0;
    }
    return count;
}

static int by_start(const void *a, const void *b) {
    loom_time first = (*(const loom_job_tally *const *)a)->start,
              second = (*(const loom_job_tally *const *)b)->start;
    return (first > second) - (first < second);
}

/* A GPU that jobs share counts once. */
double loom_summary_utilisation(const loom_summary *summary) {
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_autoptr(GHashTable) last_holder = g_hash_table_new(loom_hash_wide_key, g_int64_equal);
    g_autofree loom_time *ends = g_new(loom_time, summary->jobs->len);
    loom_time first = LOOM_NEVER, last = summary->outcome.sim_time;
    double held = 0;
    for (guint i = 0; i < summary->jobs->len; i++) {
        g_ptr_array_add(jobs, loom_summary_job(summary, i));
        first = MIN(first, loom_summary_job(summary, i)->row.start_ps);
    }
    g_ptr_array_sort(jobs, by_start);
    for (guint i = 0; i < jobs->len; i++) {
        const loom_job_tally *job = jobs->pdata[i];
        ends[i] = loom_job_result_of(job).finished ? job->end : last;
        for (guint rank = 0; rank < job->gpus->len; rank++) {
            uint64_t *gpu = &g_array_index(job->gpus, uint64_t, rank);
            const loom_time *before = g_hash_table_lookup(last_holder, gpu);
            loom_time from = MAX(job->start, before ? *before : 0);
            if (ends[i] <= from)
                continue;
            held += (double)(ends[i] - from);
            g_hash_table_insert(last_holder, gpu, &ends[i]);
        }
    }
    return last > first ? held / (double)(last - first) / (double)loom_summary_gpus(summary) : NAN;
}

const char *loom_fidelity_name(loom_fidelity fidelity) {
    static const char *const names[] = {"packet", "flow", "hybrid"};
    return names[fidelity];
}

loom_packet_shares loom_summary_shares(const loom_summary *summary) {
    const loom_port_row *total = &summary->total;
    double all = (double)MAX(summary->sent_packets, 1);
    double others = (double)(total->train_packets + total->fluid_packets + total->skipped_packets +
                             total->reused_packets);
    return (loom_packet_shares){.packets = 1 - others / all,
                                .trains = (double)total->train_packets / all,
                                .fluid = (double)total->fluid_packets / all,
                                .skipped = (double)total->skipped_packets / all,
                                .reused = (double)total->reused_packets / all};
}

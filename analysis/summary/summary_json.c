/* This file writes the summary for scripts. What a run did not measure is null. */
#include "analysis/json.h"
#include "analysis/summary/imbalance.h"

#include <inttypes.h>
#include <math.h>

#define SECOND ((double)LOOM_SECOND)

static json_t *describe_distribution(loom_distribution *values, double unit) {
    static const struct {
        const char *key;
        double fraction;
    } quantiles[] = {{"p50", 0.5}, {"p95", 0.95}, {"p99", 0.99}, {"p999", 0.999}};
    bool any = values->count > 0;
    json_t *object = json_object();
    json_object_set_new(object, "min", loom_json_number(any ? values->min / unit : NAN));
    json_object_set_new(object, "mean",
                        loom_json_number(any ? values->sum / (double)values->count / unit : NAN));
    for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++)
        json_object_set_new(
            object, quantiles[i].key,
            loom_json_number(any ? loom_distribution_quantile(values, quantiles[i].fraction) / unit
                                 : NAN));
    json_object_set_new(object, "max", loom_json_number(any ? values->max / unit : NAN));
    return object;
}

static void put_count(json_t *object, const char *key, int64_t count) {
    json_object_set_new(object, key, json_integer(count));
}

static json_t *describe_memory(const loom_job_row *row) {
    const loom_memory_use *use = &row->memory;
    if (!row->capacity_bytes)
        return json_null();
    json_t *object = json_pack("{sb}", "fits", loom_memory_total(*use) <= row->capacity_bytes);
    put_count(object, "total_bytes", loom_memory_total(*use));
    put_count(object, "capacity_bytes", row->capacity_bytes);
    put_count(object, "weight_bytes", use->weights);
    put_count(object, "gradient_bytes", use->gradients);
    put_count(object, "optimizer_bytes", use->optimizer);
    put_count(object, "activation_bytes", use->activations);
    return object;
}

static json_t *describe_requests(loom_job_tally *job) {
    if (!job->row.requests)
        return json_null();
    json_t *object = json_object();
    put_count(object, "count", job->row.requests);
    put_count(object, "completed", (int64_t)job->first_token.count);
    json_object_set_new(object, "ttft_s", describe_distribution(&job->first_token, SECOND));
    json_object_set_new(object, "tpot_s", describe_distribution(&job->token_interval, SECOND));
    return object;
}

static json_t *describe_job(loom_job_tally *job) {
    loom_job_result result = loom_job_result_of(job);
    json_t *object = json_pack("{ss ss sb}", "name", job->row.name, "kind", job->row.kind,
                               "finished", result.finished);
    put_count(object, "ranks", job->row.ranks);
    put_count(object, "steps", job->row.steps);
    json_object_set_new(object, "time_s", loom_json_number(result.time / SECOND));
    json_object_set_new(object, "step_time_s", loom_json_number(result.step_time / SECOND));
    loom_step_range range = loom_job_step_range(job);
    json_object_set_new(object, "step_time_low_s", loom_json_number(range.low / SECOND));
    json_object_set_new(object, "step_time_high_s", loom_json_number(range.high / SECOND));
    json_object_set_new(object, "unmeasured", loom_json_text(range.unmeasured));
    json_object_set_new(object, "like_measured",
                        isnan(range.low) ? json_null() : json_boolean(!range.unmeasured));
    json_object_set_new(object, "compute_s", loom_json_number(result.compute / SECOND));
    json_object_set_new(object, "host_s", loom_json_number(result.host / SECOND));
    json_object_set_new(object, "exposed_comm_s", loom_json_number(result.exposed_comm / SECOND));
    json_object_set_new(object, "algbw_GBps", loom_json_number(result.algorithm_bandwidth / 1e9));
    json_object_set_new(object, "busbw_GBps", loom_json_number(result.bus_bandwidth / 1e9));
    json_object_set_new(object, "goodput_GBps", loom_json_number(result.goodput / 1e9));
    json_object_set_new(object, "queued_s", loom_json_number(result.queued / SECOND));
    json_object_set_new(object, "sharing_slowdown", loom_json_number(result.slowdown));
    json_object_set_new(
        object, "recorded_s",
        loom_json_number(job->row.recorded_ps ? loom_seconds(job->row.recorded_ps) : NAN));
    json_object_set_new(object, "transfer_s",
                        loom_json_number(result.finished && job->has_path
                                             ? loom_seconds(job->path.transfer_ps) / job->row.steps
                                             : NAN));
    json_object_set_new(object, "tokens_per_s", loom_json_number(result.token_rate));
    json_object_set_new(object, "samples_per_s", loom_json_number(result.sample_rate));
    json_object_set_new(object, "reuse",
                        loom_json_number((double)job->row.lookups / (double)job->row.rows_read));
    json_object_set_new(object, "congestion_share", loom_json_number(loom_job_congestion(job)));
    json_object_set_new(object, "mfu", loom_json_number(result.mfu));
    json_object_set_new(object, "mfu_precision", loom_json_text(result.mfu_precision));
    json_object_set_new(object, "memory", describe_memory(&job->row));
    json_object_set_new(object, "requests", describe_requests(job));
    loom_critical_path path = loom_job_path(job);
    json_object_set_new(object, "critical_path",
                        result.finished && job->has_path ? loom_critical_path_json(&path)
                                                         : json_null());
    return object;
}

static json_t *describe_flows(loom_summary *summary) {
    json_t *object = json_object();
    put_count(object, "count", summary->flows);
    put_count(object, "completed", summary->completed);
    put_count(object, "warm_up", summary->warm_up);
    put_count(object, "reused", summary->total.reused_messages);
    put_count(object, "bytes", summary->total.delivered_bytes);
    json_object_set_new(object, "fct_s", describe_distribution(&summary->fct, SECOND));
    json_object_set_new(object, "slowdown", describe_distribution(&summary->slowdown, 1));
    return object;
}

static json_t *describe_imbalance(const loom_summary *summary) {
    json_t *object = json_object();
    for (const char *const *tier = LOOM_LOWER_TIERS; *tier; tier++) {
        loom_imbalance up = loom_imbalance_of(summary->nodes, summary->ports, *tier, true);
        loom_imbalance down = loom_imbalance_of(summary->nodes, summary->ports, *tier, false);
        json_object_set_new(object, *tier,
                            json_pack("{so so so so}", "up", loom_json_number(up.mean), "worst_up",
                                      loom_json_number(up.worst), "down",
                                      loom_json_number(down.mean), "worst_down",
                                      loom_json_number(down.worst)));
    }
    return object;
}

/* Null for any other fabric. */
static json_t *describe_dragonfly(const loom_summary *summary) {
    json_t *object = json_null();
    for (int is_global = 1; is_global >= 0; is_global--) {
        loom_link_load load = loom_dragonfly_load(summary->nodes, summary->ports, is_global,
                                                  summary->outcome.sim_time);
        object = is_global && load.ports ? json_object() : object;
        json_object_set_new(object, is_global ? "global" : "local",
                            json_pack("{sI sf sf}", "bytes", (json_int_t)load.bytes, "mean_use",
                                      load.mean, "fullest_use", load.fullest));
    }
    return object;
}

static json_t *describe_network(const loom_summary *summary) {
    const loom_port_row *total = &summary->total;
    json_t *object = json_object();
    put_count(object, "data_packet_hops", total->tx_data_packets);
    put_count(object, "drops", loom_port_drops(total));
    put_count(object, "link_drops", total->link_drops);
    put_count(object, "link_replays", total->link_replays);
    put_count(object, "buffer_drops", total->buffer_drops);
    put_count(object, "headroom_drops", total->headroom_drops);
    put_count(object, "watchdog_drops", total->watchdog_drops);
    put_count(object, "retransmits", total->resent_packets);
    put_count(object, "timeouts", total->ack_timeouts);
    put_count(object, "adaptive_timeouts", total->adaptive_timeouts);
    put_count(object, "loss_probes", total->loss_probes);
    json_object_set_new(object, "timeout_wait_s", loom_json_number(summary->timeout_wait / SECOND));
    put_count(object, "ecn_marks", total->ecn_marks);
    put_count(object, "cnps", total->cnps_sent);
    json_object_set_new(object, "longest_rate_cut_s",
                        loom_json_number(loom_seconds(total->throttled_ps)));
    put_count(object, "pfc_pauses", total->pauses_sent);
    put_count(object, "watchdog_storms", total->watchdog_storms);
    put_count(object, "max_queue_bytes", total->max_queue_bytes);
    put_count(object, "parity_bytes", total->parity_bytes);
    put_count(object, "resent_bytes", total->resent_bytes);
    put_count(object, "wasted_bytes", total->wasted_bytes);
    put_count(object, "late_packets", total->late_packets);
    put_count(object, "duplicate_packets", total->duplicate_packets);
    put_count(object, "fallbacks", summary->fallbacks);
    put_count(object, "trimmed_packets", total->trimmed_packets);
    put_count(object, "out_of_order_packets", total->out_of_order_packets);
    json_object_set_new(object, "longest_credit_wait_s",
                        loom_json_number(loom_seconds(total->credit_wait_ps)));
    json_object_set_new(object, "imbalance", describe_imbalance(summary));
    json_object_set_new(object, "dragonfly", describe_dragonfly(summary));
    return object;
}

static json_t *describe_offloads(const loom_summary *summary) {
    const loom_offload_row *total = &summary->offloads;
    if (!loom_summary_has_offloads(summary))
        return json_null();
    json_t *object = json_object();
    put_count(object, "requests", total->requests);
    put_count(object, "hits", total->hits);
    put_count(object, "merges", total->merges);
    put_count(object, "bypasses", total->bypasses);
    put_count(object, "stalls", total->stalls);
    put_count(object, "chunks", total->chunks);
    put_count(object, "all_reduces", total->all_reduces);
    put_count(object, "refusals", total->refusals);
    put_count(object, "peak_entries", total->peak_entries);
    json_object_set_new(object, "stall_s", loom_json_number(loom_seconds(total->stall_ps)));
    return object;
}

static json_t *describe_cut(const loom_summary *summary) {
    const loom_cut_row *cut = loom_summary_narrowest_cut(summary);
    if (!cut)
        return json_null();
    json_t *object = json_pack("{ss}", "name", cut->name);
    put_count(object, "bytes", cut->tx_bytes);
    json_object_set_new(object, "bound_s", loom_json_number(loom_cut_bound(cut) / SECOND));
    json_object_set_new(object, "utilisation",
                        loom_json_number(loom_cut_bound(cut) / (double)summary->outcome.sim_time));
    put_count(object, "max_queue_bytes", cut->max_queue_bytes);
    json_object_set_new(object, "longest_wait_s",
                        loom_json_number(loom_seconds(cut->longest_wait_ps)));
    put_count(object, "control_bytes", cut->control_bytes);
    return object;
}

static json_t *describe_hybrid(const loom_summary *summary) {
    if (summary->outcome.fidelity != LOOM_AT_HYBRID)
        return json_null();
    loom_packet_shares shares = loom_summary_shares(summary);
    return json_pack("{sf sf sf sf sf}", "packets", shares.packets, "trains", shares.trains,
                     "fluid", shares.fluid, "skipped", shares.skipped, "reused", shares.reused);
}

static json_t *describe_nic(const loom_summary *summary) {
    json_t *implied = json_array();
    for (guint i = 0; i < summary->implied->len; i++)
        json_array_append_new(implied, loom_json_text(summary->implied->pdata[i]));
    return json_pack("{so so}", "model", loom_json_text(summary->nic_model->str), "implied",
                     implied);
}

char *loom_summary_json(loom_summary *summary, const char *file) {
    g_autofree char *digest = g_strdup_printf("%016" PRIx64, summary->digest);
    g_autofree char *name = file ? g_utf8_make_valid(file, -1) : NULL;
    json_t *jobs = json_array();
    for (guint i = 0; i < summary->jobs->len; i++)
        json_array_append_new(jobs, describe_job(&g_array_index(summary->jobs, loom_job_tally, i)));
    g_autoptr(json_t) all =
        json_pack("{ss ss sf sf ss? so so so}", "status", loom_status_name(summary->outcome.status),
                  "digest", digest, "sim_time_s", loom_seconds(summary->outcome.sim_time),
                  "wall_time_s", summary->outcome.wall_seconds, "result_file", name, "jobs", jobs,
                  "flows", describe_flows(summary), "network", describe_network(summary));
    json_object_set_new(all, "fidelity",
                        json_string(loom_fidelity_name(summary->outcome.fidelity)));
    json_object_set_new(all, "hybrid", describe_hybrid(summary));
    json_object_set_new(all, "nic", describe_nic(summary));
    json_object_set_new(all, "cluster",
                        json_pack("{sI so}", "gpus", (json_int_t)loom_summary_gpus(summary),
                                  "utilisation",
                                  loom_json_number(loom_summary_utilisation(summary))));
    put_count(all, "faults", summary->faults);
    json_object_set_new(all, "cut", describe_cut(summary));
    json_object_set_new(all, "in_network", describe_offloads(summary));
    return loom_json_dump(all);
}

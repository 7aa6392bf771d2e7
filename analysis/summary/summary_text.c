/* This file writes the summary for people. */
#include "analysis/summary/summary_text.h"

#include <inttypes.h>
#include <math.h>

enum { CALM_PACKETS_FOR_A_MARK = 100, CALM_PACKETS_IN_A_MESSAGE = 16 };

static const struct percentile {
    const char *name;
    double share;
    uint64_t least_count;
} percentiles[] = {{"p50", 0.5, 2}, {"p99", 0.99, 100}, {"p99.9", 0.999, 1000}, {0}};

static void describe_messages(GString *out, loom_summary *summary) {
    loom_distribution *fct = &summary->fct, *slowdown = &summary->slowdown;
    g_string_append_printf(out, "\nMessages: %s of %s completed, %s delivered\n",
                           COUNT(summary->completed), COUNT(summary->flows),
                           SIZE(summary->total.delivered_bytes));
    if (summary->total.reused_messages)
        line(out, "reused", "%s more were not simulated, as their exchanges recur",
             COUNT(summary->total.reused_messages));
    if (summary->warm_up)
        line(out, "warm-up", "%s of them, left out of the times below", COUNT(summary->warm_up));
    if (fct->count == 0)
        return;
    g_autoptr(GString) times = g_string_new(NULL);
    g_autoptr(GString) factors = g_string_new(NULL);
    /* A percentile needs enough messages to differ from the maximum. */
    for (const struct percentile *own = percentiles; own->name && fct->count >= own->least_count;
         own++) {
        g_string_append_printf(times, "%s %s, ", own->name,
                               TIME(loom_distribution_quantile(fct, own->share)));
        g_string_append_printf(factors, "%s %.2fx, ", own->name,
                               loom_distribution_quantile(slowdown, own->share));
    }
    line(out, "completion time", "%smax %s", times->str, TIME(fct->max));
    line(out, "slowdown", "%smax %.2fx", factors->str, slowdown->max);
}

bool loom_is_any_job_congested(const loom_summary *summary) {
    bool any = false;
    for (guint i = 0; i < summary->jobs->len; i++)
        any |= loom_job_congestion(loom_summary_job(summary, i)) > LOOM_ONE_DRAW_SHARE;
    return any;
}

static void describe_traffic(GString *out, loom_summary *summary) {
    bool has_run = false;
    for (guint i = 0; i < summary->jobs->len; i++)
        has_run |= loom_summary_job(summary, i)->step_rows > 0;
    if (has_run && summary->flows == 0 && summary->total.tx_data_packets == 0) {
        g_string_append(out, "\nNetwork: unused\n");
        return;
    }
    describe_messages(out, summary);
    loom_describe_network(out, summary);
}

static void describe_faults(GString *out, const loom_summary *summary) {
    if (summary->faults)
        g_string_append_printf(out, "\nFaults: %s struck\n", COUNT(summary->faults));
    for (int64_t i = 0; i < MIN(summary->faults, (int64_t)G_N_ELEMENTS(summary->first_faults));
         i++) {
        const loom_fault_row *row = &summary->first_faults[i];
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "%s, from %s", row->place, TIME(row->start_ps));
        if (row->end_ps >= 0)
            g_string_append_printf(text, " for %s", TIME(row->end_ps - row->start_ps));
        if (g_str_equal(row->kind, "marginal_link"))
            g_string_append_printf(
                text, ": margin %.2f dB, bit error rate %.2g, %.2g%% of full frames lost",
                row->margin_db, row->bit_error_rate, 100 * row->frame_loss);
        line(out, row->kind, "%s", text->str);
    }
}

/* A sampled packet costs about half as much again as one at fidelity packet. */
#define MOST_PACKETS_WORTH_SAMPLING 0.7

/* Whether hybrid fidelity could skip nearly all of it. Small messages are too short to skip. */
static bool is_calm(const loom_summary *summary) {
    bool is_congested =
        summary->total.ecn_marks * CALM_PACKETS_FOR_A_MARK > summary->sent_packets ||
        loom_is_any_job_congested(summary);
    return !is_congested && summary->sent_packets >= CALM_PACKETS_IN_A_MESSAGE * summary->flows;
}

/* The speed-ups are those that bench/hybrid.py finds, on most jobs of either kind. A run that loses
 * packets gains less, as their flows stay packets. */
static void advise_hybrid(GString *out, const loom_summary *summary) {
    if (summary->outcome.hybrid_could_serve && summary->total.resent_packets == 0)
        g_string_append_printf(out,
                               "On one core, --set fidelity=hybrid should be %s times as fast.\n",
                               is_calm(summary) ? "10 to 300" : "2 to 25");
}

static void explain_sampling(GString *out, const loom_summary *summary) {
    if (!summary->outcome.why_no_trains)
        return;
    g_string_append_printf(out, "Hybrid fidelity sampled packets in place of trains, because %s.\n",
                           summary->outcome.why_no_trains);
    if (loom_summary_shares(summary).packets > MOST_PACKETS_WORTH_SAMPLING)
        g_string_append(out, "Little settled or recurred, so fidelity packet is no slower.\n");
}

char *loom_summary_text(loom_summary *summary, const char *file) {
    static const char *const manners[] = {"", " at flow fidelity", " at hybrid fidelity"};
    GString *out = g_string_new(NULL);
    g_string_printf(out, "Run %s%s: %s simulated in %.2f s, digest %016" PRIx64 "\n",
                    loom_status_name(summary->outcome.status), manners[summary->outcome.fidelity],
                    TIME(summary->outcome.sim_time), summary->outcome.wall_seconds,
                    summary->digest);
    for (guint i = 0; i < summary->jobs->len; i++)
        loom_describe_job(out, loom_summary_job(summary, i));
    if (summary->jobs->len > 1 && !isnan(loom_summary_utilisation(summary)))
        g_string_append_printf(out, "\nCluster: jobs held %.1f%% of its %s GPUs' time\n",
                               100 * loom_summary_utilisation(summary),
                               COUNT(loom_summary_gpus(summary)));
    describe_traffic(out, summary);
    describe_faults(out, summary);

    g_string_append_c(out, '\n');
    advise_hybrid(out, summary);
    explain_sampling(out, summary);
    loom_job_result first = loom_job_result_of(&g_array_index(summary->jobs, loom_job_tally, 0));
    if (summary->jobs->len == 1 && first.finished &&
        loom_has_steps(&loom_summary_job(summary, 0)->row))
        g_string_append_printf(out, "Step time %s. ", TIME(first.step_time));
    if (file)
        g_string_append_printf(out, "Results are in %s\n", file);
    else
        g_string_append(out, "To save the results, add -o FILE.h5\n");
    return g_string_free(out, FALSE);
}

/* The summary for people. */
#include "analysis/summary.h"
#include "scenario/units.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_PLACES = 3 };

#define TIME(picoseconds) loom_show_time((double)(picoseconds)).text
#define SIZE(bytes) loom_show_size((double)(bytes)).text
#define COUNT(count) loom_show_count((int64_t)(count)).text

G_GNUC_PRINTF(3, 4) static void line(GString *out, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(out, "  %-16s", label);
    g_string_append_vprintf(out, format, arguments);
    g_string_append_c(out, '\n');
    va_end(arguments);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void describe_job(GString *out, const loom_job_tally *job) {
    loom_job_result result = loom_job_result_of(job);
    g_string_append_printf(out, "\nJob %s: %s active rank%s, %s step%s\n", job->row.name,
                           COUNT(job->row.ranks), plural(job->row.ranks), COUNT(job->row.steps),
                           plural(job->row.steps));
    if (!result.finished) {
        line(out, "step time", "none: the job did not finish");
        return;
    }
    if (result.compute == 0)
        line(out, "step time", "%s, with no compute", TIME(result.step_time));
    else
        line(out, "step time", "%s = %s compute + %s exposed communication", TIME(result.step_time),
             TIME(result.compute), TIME(result.exposed_comm));
    if (job->row.steps > 1)
        line(out, "all steps", "%s", TIME(result.time));
    if (!isnan(result.bus_bandwidth))
        line(out, "bandwidth", "algorithm %.4g GB/s, bus %.4g GB/s",
             result.algorithm_bandwidth / 1e9, result.bus_bandwidth / 1e9);
    else if (!isnan(result.goodput))
        line(out, "goodput", "%s, all senders together", loom_show_rate(8 * result.goodput).text);
}

static void describe_messages(GString *out, loom_summary *summary) {
    loom_distribution *fct = &summary->fct, *slowdown = &summary->slowdown;
    g_string_append_printf(out, "\nMessages: %s of %s completed, %s delivered\n",
                           COUNT(summary->completed), COUNT(summary->flows),
                           SIZE(summary->total.delivered_bytes));
    if (summary->warm_up)
        line(out, "warm-up", "%s of them, left out of the times below", COUNT(summary->warm_up));
    if (fct->count == 0)
        return;
    line(out, "completion time", "p50 %s, p99 %s, p99.9 %s, max %s",
         TIME(loom_distribution_quantile(fct, 0.5)), TIME(loom_distribution_quantile(fct, 0.99)),
         TIME(loom_distribution_quantile(fct, 0.999)), TIME(fct->max));
    line(out, "slowdown", "p50 %.2fx, p99 %.2fx, p99.9 %.2fx, max %.2fx",
         loom_distribution_quantile(slowdown, 0.5), loom_distribution_quantile(slowdown, 0.99),
         loom_distribution_quantile(slowdown, 0.999), slowdown->max);
}

typedef double port_score(const loom_port_row *port);

static double busy_time(const loom_port_row *port) {
    return (double)port->tx_bytes * (double)LOOM_BYTE_AT_1BPS / (double)port->rate_bps;
}

static double paused_time(const loom_port_row *port) {
    return (double)port->paused_ps;
}

static double queue_length(const loom_port_row *port) {
    return (double)port->max_queue_bytes;
}

static double drop_count(const loom_port_row *port) {
    return (double)(loom_port_drops(port) - port->watchdog_drops);
}

static double storm_count(const loom_port_row *port) {
    return (double)port->watchdog_storms;
}

/* Fills `top` with the ports that score highest, above 0, and returns their number. */
static size_t rank_ports(const loom_summary *summary, port_score *score,
                         const loom_port_row *top[MOST_PLACES]) {
    size_t count = 0;
    for (guint i = 0; i < summary->ports->len; i++) {
        const loom_port_row *port = &g_array_index(summary->ports, loom_port_row, i);
        if (score(port) <= (count < MOST_PLACES ? 0 : score(top[count - 1])))
            continue;
        size_t place = count < MOST_PLACES ? count++ : count - 1;
        for (; place > 0 && score(port) > score(top[place - 1]); place--)
            top[place] = top[place - 1];
        top[place] = port;
    }
    return count;
}

static const char *node_name(const loom_summary *summary, uint32_t node) {
    return g_array_index(summary->nodes, loom_node_row, node).name;
}

#define ENDS(port) node_name(summary, (port)->node), node_name(summary, (port)->peer_node)

static void describe_drops(GString *out, const loom_summary *summary) {
    const loom_port_row *total = &summary->total, *top[MOST_PLACES];
    size_t places = rank_ports(summary, drop_count, top);
    if (places == 0) {
        line(out, "drops", total->watchdog_drops ? "none but the watchdog's" : "none");
        return;
    }
    line(out, "drops", "%s packet%s: %s lost on links, %s at full queues, %s out of PFC headroom",
         COUNT(drop_count(total)), plural((int64_t)drop_count(total)), COUNT(total->link_drops),
         COUNT(total->buffer_drops), COUNT(total->headroom_drops));
    for (size_t i = 0; i < places; i++) {
        if (top[i]->link_drops)
            line(out, "", "%s on the link %s->%s", COUNT(top[i]->link_drops), ENDS(top[i]));
        if (top[i]->buffer_drops &&
            g_str_equal(g_array_index(summary->nodes, loom_node_row, top[i]->node).tier, "host"))
            line(out, "", "%s in the NIC of %s, waiting for PCIe", COUNT(top[i]->buffer_drops),
                 node_name(summary, top[i]->node));
        else if (top[i]->buffer_drops)
            line(out, "", "%s at the queue %s->%s", COUNT(top[i]->buffer_drops), ENDS(top[i]));
        if (top[i]->headroom_drops)
            line(out, "", "%s out of headroom at %s, coming from %s", COUNT(top[i]->headroom_drops),
                 ENDS(top[i]));
    }
}

static void describe_network(GString *out, const loom_summary *summary) {
    const loom_port_row *total = &summary->total, *top[MOST_PLACES];
    g_string_append_printf(out, "\nNetwork: %s data packet-hops\n", COUNT(total->tx_data_packets));
    line(out, "ECN", "%s packets marked, %s CNPs", COUNT(total->ecn_marks),
         COUNT(total->cnps_sent));
    if (rank_ports(summary, paused_time, top))
        line(out, "PFC", "%s pause frames; %s->%s was paused longest, for %s",
             COUNT(total->pauses_sent), ENDS(top[0]), TIME(top[0]->paused_ps));
    else
        line(out, "PFC", "%s pause frames", COUNT(total->pauses_sent));
    if (rank_ports(summary, storm_count, top))
        line(out, "watchdog", "%s storm%s, most at %s->%s; %s packets dropped",
             COUNT(total->watchdog_storms), plural(total->watchdog_storms), ENDS(top[0]),
             COUNT(total->watchdog_drops));
    describe_drops(out, summary);
    line(out, "recovery", "%s packets sent again; %s timeout%s, %s lost to them%s",
         COUNT(summary->retransmits), COUNT(summary->timeouts), plural(summary->timeouts),
         TIME(summary->timeout_wait), summary->timeouts > 1 ? " over all queue pairs" : "");
    if (rank_ports(summary, queue_length, top))
        line(out, "longest queue", "%s at %s->%s", SIZE(top[0]->max_queue_bytes), ENDS(top[0]));
    size_t links = rank_ports(summary, busy_time, top);
    for (size_t i = 0; i < links; i++)
        line(out, i ? "" : "hottest links", "%s->%s, busy %.1f%% of the run", ENDS(top[i]),
             MIN(100, 100 * busy_time(top[i]) / (double)summary->outcome.sim_time));
}

char *loom_summary_text(loom_summary *summary, const char *file) {
    GString *out = g_string_new(NULL);
    g_string_printf(out, "Run %s: %s simulated in %.2f s, digest %016" PRIx64 "\n",
                    loom_status_name(summary->outcome.status), TIME(summary->outcome.sim_time),
                    summary->outcome.wall_seconds, summary->digest);
    for (guint i = 0; i < summary->jobs->len; i++)
        describe_job(out, &g_array_index(summary->jobs, loom_job_tally, i));
    describe_messages(out, summary);
    describe_network(out, summary);

    g_string_append_c(out, '\n');
    loom_job_result first = loom_job_result_of(&g_array_index(summary->jobs, loom_job_tally, 0));
    if (summary->jobs->len == 1 && first.finished)
        g_string_append_printf(out, "Step time %s. ", TIME(first.step_time));
    if (file)
        g_string_append_printf(out, "Results are in %s\n", file);
    else
        g_string_append(out, "To save the results, add -o FILE.h5\n");
    return g_string_free(out, FALSE);
}

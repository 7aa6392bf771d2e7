/* This file makes the checks that come from the battery's results. */
#include "studies/audit/outcome.h"

#include <math.h>
#include <string.h>

#define COUNT(count) loom_show_measure(count, LOOM_COUNTED).text
#define SECONDS(seconds) loom_show_measure(seconds, LOOM_SECONDS).text

/* Evidence from a seed that is further from the mean than this share says so. */
#define LIKE_THE_MEAN 0.1
/* Above this share of a test spent paused, pauses get the blame for it. */
#define HEAVY_PAUSING 0.05

typedef loom_test_outcome outcome;

/* The outcomes of one test. */
typedef struct {
    loom_test_id test;
    GArray *outcomes;   /* by seed */
    GArray *references; /* likewise, on the ideal fabric; or empty */
} series;

static const outcome *outcome_at(const GArray *outcomes, guint seed) {
    return &g_array_index(outcomes, outcome, seed);
}

/* The keys that make senders regain their rate sooner. */
static const char *recovery_keys(const loom_facts *facts) {
    static const struct {
        const char *name; /* of an algorithm or a variant */
        const char *keys; /* the advice */
    } controls[] = {
        {"paper", "raise nic.dcqcn.additive_step, or shorten nic.dcqcn.increase_period"},
        {"connectx",
         "raise nic.dcqcn.rpg_ai_rate and rpg_hai_rate, or shorten nic.dcqcn.rpg_time_reset"},
        {"ns3", "raise nic.dcqcn.rate_ai, or shorten nic.dcqcn.rp_timer"},
        {"swift", "raise nic.swift.ai or nic.swift.base_target"},
        {"hpcc", "raise nic.hpcc.additive_step or nic.hpcc.eta"},
        {"timely", "raise nic.timely.additive_step or nic.timely.t_low"},
        {"nscc", "raise nic.nscc.target or nic.nscc.max_window"},
        {"dctcp", "raise nic.dctcp.additive_step"},
        {"none", "choose a congestion control with nic.cc"}};
    for (size_t i = 0; i < G_N_ELEMENTS(controls); i++)
        if (strcmp(facts->variant ? facts->variant : facts->cc, controls[i].name) == 0)
            return controls[i].keys;
    return "see the congestion control's own keys under nic";
}

static char *advise(const loom_audit *audit, const outcome *own) {
    const loom_facts *facts = audit->facts;
    const loom_port_facts *port = loom_facts_port(facts, 0);
    bool has_credits = loom_port_has_credits(port);
    if (strstr(loom_json_text_at(own->note, "message"), "PFC deadlock"))
        return g_strconcat(
            "the routes let ports wait for each other in a cycle: mend topology.routes",
            has_credits ? "" : ", or set switch.pfc.watchdog.action", NULL);
    if (own->nics_pause)
        return g_strdup(
            "a receiving NIC cannot keep up, and sends pauses: see nic.pcie_rate and nic.freeze");
    if (own->headroom_drops > 0)
        return g_strdup_printf(
            "packets are lost after a pause is sent: raise switch.pfc.%sheadroom",
            audit->findings[LOOM_CHECK_HEADROOM].value >= 1 ? "shared_" : "");
    if (own->drops > 0)
        return g_strdup_printf("queues overflow: set switch.pfc.enabled, raise %s, or recover "
                               "sooner with nic.reliability = selective",
                               loom_audit_room_keys(port));
    if (own->paused <= HEAVY_PAUSING &&
        loom_note_metric(own->note, "timeouts") + loom_note_metric(own->note, "drops") > 0)
        return g_strdup("packets are lost or late: see topology.loss and nic.reliability");
    if (strcmp(facts->cc, "none") == 0)
        return g_strdup(
            "only flow control holds senders back: choose a congestion control with nic.cc");
    if (own->paused > HEAVY_PAUSING)
        return g_strdup_printf(
            "%s before %s does: raise %s%s%s", has_credits ? "credits act" : "PFC acts", facts->cc,
            loom_audit_room_keys(port),
            facts->heeds_marks ? ", or lower switch.ecn.kmin and kmax" : "",
            g_strcmp0(facts->variant, "connectx") == 0 ? ", or nic.dcqcn.min_time_between_cnps"
                                                       : "");
    return g_strdup_printf("senders slow down too much: %s%s",
                           facts->heeds_marks ? "raise switch.ecn.kmin and kmax, " : "",
                           recovery_keys(facts));
}

static void add_incidents(GString *evidence, const outcome *own) {
    static const char *const counts[][2] = {
        {"cnps", "CNPs"}, {"pfc_pauses", "pauses"}, {"drops", "drops"}};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (loom_note_metric(own->note, counts[i][0]) > 0)
            g_string_append_printf(evidence, ", %s %s",
                                   COUNT(loom_note_metric(own->note, counts[i][0])), counts[i][1]);
}

static bool has_completed(const outcome *own) {
    return strcmp(loom_note_status(own->note), "completed") == 0;
}

/* One that is cut short counts with all that it delivered, warm-up included. */
static double throughput_of(const outcome *own, const outcome *ideal) {
    if (has_completed(own))
        return ideal->timed_iteration / own->timed_iteration;
    return loom_note_metric(own->note, "delivered_bytes") /
           loom_note_metric(ideal->note, "delivered_bytes") * ideal->timed_iteration / own->seconds;
}

static double fairness_of(const outcome *own) {
    double sum = 0, squares = 0;
    for (guint i = 0; i < own->rates->len; i++) {
        sum += g_array_index(own->rates, double, i);
        squares += pow(g_array_index(own->rates, double, i), 2);
    }
    return sum > 0 ? sum * sum / (loom_note_metric(own->note, "flows") * squares) : 0;
}

static double value_of(loom_check_id check, const series *all, guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed);
    switch (check) {
    case LOOM_CHECK_VICTIM:
        return own->victim_speed;
    case LOOM_CHECK_FAIRNESS:
        return fairness_of(own);
    case LOOM_CHECK_QUEUE_DELAY:
        return own->queue_delay;
    case LOOM_CHECK_PAUSES:
        return own->paused;
    default:
        return throughput_of(own, outcome_at(all->references, seed));
    }
}

static GArray *values_of(loom_check_id check, const series *all) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint seed = 0; seed < all->outcomes->len; seed++)
        g_array_append_vals(values, &(double){value_of(check, all, seed)}, 1);
    return values;
}

static const char *test_name(loom_test_id test) {
    return loom_audit_checks[LOOM_CHECK_INCAST + test].name;
}

/* Each of these says what happened on one seed. */
typedef void describer(GString *evidence, const loom_audit *audit, const series *all, guint seed);

static void describe_throughput(GString *evidence, const loom_audit *audit, const series *all,
                                guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed),
                  *ideal = outcome_at(all->references, seed);
    loom_test_id test = all->test;
    if (test <= LOOM_TEST_LARGE_INCAST)
        g_string_printf(evidence, "%u senders of", loom_audit_senders(audit, test));
    else
        g_string_printf(evidence, "%u %s in groups of %u with", loom_audit_ranks(audit),
                        audit->facts->gpus_in_host > 1 ? "GPUs" : "hosts",
                        loom_audit_group_size(audit));
    g_string_append_printf(evidence, " %s each %s %s (ideal fabric: %s",
                           loom_show_size((double)audit->config.size[test]).text,
                           has_completed(own) ? "take" : "are not done after",
                           SECONDS(has_completed(own) ? own->timed_iteration : own->seconds),
                           SECONDS(ideal->timed_iteration));
    if (has_completed(own) && audit->config.warm_up > 0)
        g_string_append_printf(evidence, "; the first of %u iterations: %s", own->iterations,
                               SECONDS(own->first_iteration));
    g_string_append_c(evidence, ')');
    double ranks = loom_audit_group_size(audit);
    double bus_bytes = (double)audit->config.size[test] * (ranks - 1) / ranks *
                       (test == LOOM_TEST_ALL_REDUCE ? 2 : 1);
    if (has_completed(own) && test >= LOOM_TEST_ALL_TO_ALL)
        g_string_append_printf(evidence, ", bus bandwidth %.3g GB/s",
                               bus_bytes / own->timed_iteration / 1e9);
    add_incidents(evidence, own);
}

static void describe_victim(GString *evidence, const loom_audit *audit, const series *all,
                            guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed);
    g_string_printf(evidence, "a flow to an idle host, from a sender of an incast of %u, ",
                    loom_audit_senders(audit, LOOM_TEST_VICTIM));
    if (own->victim_speed > 0)
        g_string_append_printf(evidence, "takes %s as long as alone",
                               loom_show_measure(1 / own->victim_speed, LOOM_FACTOR).text);
    else
        g_string_append(evidence, "does not finish");
    add_incidents(evidence, own);
}

static void describe_rates(GString *evidence, const loom_audit *audit G_GNUC_UNUSED,
                           const series *all, guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed);
    guint listed = 0;
    g_string_assign(evidence, "long flows that joined one by one get");
    for (guint i = 0; i < own->rates->len; i++)
        if (g_array_index(own->rates, double, i) > 0)
            g_string_append_printf(evidence, "%s %.3g", listed++ ? "," : "",
                                   g_array_index(own->rates, double, i) / 1e9);
    g_string_append(evidence, listed ? " Gb/s" : " nothing");
    add_incidents(evidence, own);
}

static void describe_queue(GString *evidence, const loom_audit *audit, const series *all,
                           guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed);
    if (own->queue_port)
        g_string_printf(evidence, "the long flows keep %s B queued at %s, or %.3g idle round trips",
                        COUNT(round(own->queue_bytes)), own->queue_port,
                        own->queue_delay / loom_seconds(audit->facts->rtt));
    else
        g_string_assign(evidence, "the long flows keep no queue");
}

static void describe_pauses(GString *evidence, const loom_audit *audit, const series *all,
                            guint seed) {
    const outcome *own = outcome_at(all->outcomes, seed);
    const char *waits =
        loom_port_has_credits(loom_facts_port(audit->facts, 0)) ? "lacks credits" : "is paused";
    if (own->paused > 0)
        g_string_printf(evidence, "%s %s for %s of the %s test", own->paused_port, waits,
                        loom_show_measure(own->paused, LOOM_SHARE).text, test_name(all->test));
    else
        g_string_printf(evidence, "no port %s in the small incast or the collectives", waits);
}

/* Judges the mean, and describes the seed that is nearest to it. A run that stalls or fails is a
 * failure of its test, whatever the others reach. Returns the outcome that was described if the
 * finding calls for advice, or else NULL. */
static const outcome *judge(loom_audit *audit, loom_check_id check, const series *all,
                            describer *describe) {
    g_autoptr(GArray) values = values_of(check, all);
    guint shown = loom_audit_seeds_of(audit, check, values).typical;
    for (guint seed = 0; g_array_index(values, double, shown) == 0 && seed < values->len; seed++)
        shown = g_array_index(values, double, seed) > 0 ? seed : shown; /* it has more to tell */
    bool is_broken = false;
    for (guint seed = 0; check == LOOM_CHECK_INCAST + all->test && seed < values->len && !is_broken;
         seed++) {
        is_broken = !loom_note_is_sound(outcome_at(all->outcomes, seed)->note);
        shown = is_broken ? seed : shown;
    }
    const outcome *own = outcome_at(all->outcomes, shown);
    loom_audit_finding *finding = &audit->findings[check];
    GString *evidence = g_string_new(NULL);
    describe(evidence, audit, all, shown);
    double mean = loom_estimate_of(values).mean;
    if (!is_broken && fabs(g_array_index(values, double, shown) - mean) > LIKE_THE_MEAN * mean)
        g_string_prepend(evidence, "on one seed, ");
    if (loom_note_is_hybrid(own->note))
        g_string_append(evidence, ", at hybrid fidelity");
    if (is_broken) {
        g_string_append_printf(evidence, "; %.200s", loom_json_text_at(own->note, "message"));
        g_array_set_size(values, 1);
        g_array_index(values, double, 0) = value_of(check, all, shown);
    }
    loom_audit_find_mean(audit, check, values, evidence);
    finding->verdict = is_broken ? LOOM_FAIL : finding->verdict;
    finding->run = audit->tests[all->test].runs->pdata[shown];
    audit->tests[all->test].is_undecided |= finding->seeds.is_undecided;
    return finding->verdict == LOOM_PASS ? NULL : own;
}

static void check_speed(loom_audit *audit, const series *all) {
    loom_check_id check = LOOM_CHECK_INCAST + all->test;
    const outcome *own = judge(audit, check, all,
                               check == LOOM_CHECK_VICTIM ? describe_victim : describe_throughput);
    audit->findings[check].advice = own ? advise(audit, own) : NULL;
}

static void check_fairness(loom_audit *audit, const series *all) {
    const outcome *own = judge(audit, LOOM_CHECK_FAIRNESS, all, describe_rates);
    if (own)
        audit->findings[LOOM_CHECK_FAIRNESS].advice =
            own->drops == 0 && own->paused <= HEAVY_PAUSING
                ? g_strconcat("rates converge slowly: ", recovery_keys(audit->facts), NULL)
                : advise(audit, own);
}

static void check_queue_delay(loom_audit *audit, const series *all) {
    const loom_facts *facts = audit->facts;
    if (!judge(audit, LOOM_CHECK_QUEUE_DELAY, all, describe_queue))
        return;
    const char *advice = "senders let the queue grow: see the congestion control's keys under nic";
    if (facts->heeds_marks)
        advice = "marks come too late or too seldom: lower switch.ecn.kmin and kmax, or raise "
                 "switch.ecn.pmax";
    else if (strcmp(facts->cc, "none") == 0)
        advice = "nothing keeps queues short: choose a congestion control with nic.cc";
    audit->findings[LOOM_CHECK_QUEUE_DELAY].advice = g_strdup(advice);
}

static double mean_pauses(const series *all) {
    g_autoptr(GArray) values = values_of(LOOM_CHECK_PAUSES, all);
    return loom_estimate_of(values).mean;
}

/* Hundreds of senders that start at line rate draw pauses from any fabric, so those do not count.
 */
static void check_pauses(loom_audit *audit, const series *tests) {
    loom_test_id worst = LOOM_TEST_INCAST;
    for (loom_test_id test = LOOM_TEST_ALL_TO_ALL; test <= LOOM_TEST_ALL_REDUCE; test++)
        worst = mean_pauses(&tests[test]) > mean_pauses(&tests[worst]) ? test : worst;
    const outcome *own = judge(audit, LOOM_CHECK_PAUSES, &tests[worst], describe_pauses);
    if (own)
        audit->findings[LOOM_CHECK_PAUSES].advice = advise(
            audit, &(outcome){.note = own->note, .paused = 1, .nics_pause = own->nics_pause});
}

/* A drop counts on any seed, and in the warm-up too. */
static void check_drops(loom_audit *audit, const series *tests) {
    const outcome *worst = outcome_at(tests->outcomes, 0);
    loom_test_id worst_test = 0;
    double drops = 0;
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++)
        for (guint seed = 0; seed < tests[test].outcomes->len; seed++) {
            const outcome *own = outcome_at(tests[test].outcomes, seed);
            drops += own->drops;
            worst_test = own->drops > worst->drops ? test : worst_test;
            worst = own->drops > worst->drops ? own : worst;
        }
    char *evidence = drops > 0 ? g_strdup_printf("%s of them in one run of the %s test, most at %s",
                                                 COUNT(worst->drops), test_name(worst_test),
                                                 worst->dropping_port)
                               : g_strdup("no switch or NIC drops a packet in any test");
    if (loom_audit_find(audit, LOOM_CHECK_DROPS, drops, evidence))
        audit->findings[LOOM_CHECK_DROPS].advice = advise(audit, worst);
}

static bool check_admission(loom_audit *audit, loom_store *store, GError **error) {
    g_autoptr(GString) evidence = g_string_new(NULL);
    double least = INFINITY, headroom_drops = 0;
    for (int test = 0; test < LOOM_ADMITTED_COUNT; test++) {
        g_auto(loom_test_outcome) own = {0}, ideal = {0};
        if (!loom_read_outcome(audit, store, audit->admitted[test][0], 0, 0, &own, error) ||
            !loom_read_outcome(audit, store, audit->admitted[test][1], 0, 0, &ideal, error))
            return false;
        double value = throughput_of(&own, &ideal);
        value = loom_note_is_sound(own.note) && !isnan(value) ? value : 0;
        least = fmin(least, value);
        headroom_drops += own.headroom_drops;
        if (test == LOOM_ADMITTED_GATHER)
            g_string_append_printf(evidence, "a gather from %u senders",
                                   loom_audit_senders(audit, LOOM_TEST_LARGE_INCAST));
        g_string_append_printf(evidence, "%s reaches %s in %s, with %s pauses and %s drops",
                               test == LOOM_ADMITTED_GATHER ? "" : "; the all-to-all",
                               loom_show_measure(value, LOOM_SHARE).text,
                               loom_show_measure(own.seconds, LOOM_SECONDS).text,
                               COUNT(loom_note_metric(own.note, "pfc_pauses")), COUNT(own.drops));
    }
    if (loom_audit_find(audit, LOOM_CHECK_ADMISSION, least, g_strdup(evidence->str)))
        audit->findings[LOOM_CHECK_ADMISSION].advice =
            g_strconcat("receivers admit more than the buffers hold: lower workload.channels or "
                        "workload.slots, or raise ",
                        loom_audit_room_keys(loom_facts_port(audit->facts, 0)),
                        headroom_drops > 0 ? ", and switch.pfc.headroom" : NULL, NULL);
    return true;
}

static bool read_outcomes(const loom_audit *audit, loom_store *store, loom_test_id test,
                          const GPtrArray *ids, GArray *outcomes, GError **error) {
    g_array_set_clear_func(outcomes, (GDestroyNotify)loom_clear_outcome);
    g_array_set_size(outcomes, ids->len);
    for (guint seed = 0; seed < ids->len; seed++)
        if (!loom_read_outcome(audit, store, ids->pdata[seed], test, seed,
                               &g_array_index(outcomes, outcome, seed), error))
            return false;
    return true;
}

static bool read_series(const loom_audit *audit, loom_store *store, const series *all,
                        GError **error) {
    const loom_audit_test *own = &audit->tests[all->test];
    if (!read_outcomes(audit, store, all->test, own->runs, all->outcomes, error))
        return false;
    for (guint seed = 0; seed < own->references->len; seed++) {
        const json_t *ideal = loom_store_note(store, own->references->pdata[seed]);
        if (strcmp(loom_note_status(ideal), "completed") != 0)
            return loom_fail(error, LOOM_ERROR_JOB,
                             "the %s test does not complete even on an ideal fabric (%s) %s",
                             test_name(all->test), loom_note_status(ideal),
                             loom_json_text_at(ideal, "message"));
    }
    return read_outcomes(audit, store, all->test, own->references, all->references, error);
}

static bool check_all(loom_audit *audit, loom_store *store, const series *tests, GError **error) {
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++) {
        audit->tests[test].is_undecided = false;
        if (!read_series(audit, store, &tests[test], error))
            return false;
    }
    for (loom_test_id test = 0; test <= LOOM_TEST_VICTIM; test++)
        check_speed(audit, &tests[test]);
    check_fairness(audit, &tests[LOOM_TEST_FAIRNESS]);
    check_queue_delay(audit, &tests[LOOM_TEST_FAIRNESS]);
    if (audit->findings[LOOM_CHECK_HEADROOM].verdict != LOOM_SKIP) {
        check_pauses(audit, tests);
        check_drops(audit, tests);
    }
    return !audit->admitted[0][0] || check_admission(audit, store, error);
}

bool loom_audit_check_runs(loom_audit *audit, loom_store *store, GError **error) {
    series tests[LOOM_TEST_COUNT];
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++)
        tests[test] = (series){.test = test,
                               .outcomes = g_array_new(FALSE, TRUE, sizeof(outcome)),
                               .references = g_array_new(FALSE, TRUE, sizeof(outcome))};
    bool checked = !audit->can_run || check_all(audit, store, tests, error);
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++) {
        g_array_unref(tests[test].outcomes);
        g_array_unref(tests[test].references);
    }
    return checked;
}

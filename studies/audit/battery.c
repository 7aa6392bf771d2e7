/* This file writes the audit's simulations, as scenarios on the user's fabric. Each NIC that a GPU
 * uses counts as a host. Collectives run on whole servers, if there are two; nothing else goes by
 * NVLink.
 *
 * As in nccl-tests, a test repeats on the same queue pairs, and its first *iterations* only warm
 * them up. Each seed takes other hosts for the tests that do not use them all. */
#include "scenario/syntax.h"
#include "studies/audit/audit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FAIR_FLOWS = 4, SAMPLES = 400, VICTIM_WAIT_RTTS = 20 };
/* A test stops at this many times the least that it could take. */
enum { PATIENCE = 100 };
/* A value of hybrid fidelity's that is within this share of a limit may lie on its wrong side. */
#define HYBRID_MARGIN 0.1

typedef struct {
    const loom_audit *audit;
    GArray *hosts; /* one from each leaf in turn, so that neighbours in it are far apart */
    GString *text;
    guint first; /* the place in `hosts` that the test starts from */
    guint steps; /* iterations, with those of the warm-up */
    bool admits; /* use receiver-driven admission, whatever library the scenario has */
} writer;

static guint host_count(const loom_audit *audit) {
    return (guint)MIN(audit->facts->leaf_of->len, audit->config.hosts);
}

static uint32_t leaf_of(const loom_audit *audit, uint32_t host) {
    return g_array_index(audit->facts->leaf_of, uint32_t, host);
}

static int by_turn(const void *a, const void *b, void *turns) {
    guint first = ((guint *)turns)[*(const uint32_t *)a],
          second = ((guint *)turns)[*(const uint32_t *)b];
    return (first > second) - (first < second);
}

static GArray *spread_hosts(const loom_audit *audit) {
    guint all = audit->facts->leaf_of->len;
    g_autofree guint *on_leaf = g_new0(guint, audit->facts->switches);
    g_autofree guint *turns = g_new(guint, all);
    GArray *hosts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t host = 0; host < host_count(audit); host++) {
        turns[host] = on_leaf[leaf_of(audit, host)]++;
        g_array_append_val(hosts, host);
    }
    g_array_sort_with_data(hosts, by_turn, turns);
    return hosts;
}

static uint32_t host_at(const writer *self, guint place) {
    return g_array_index(self->hosts, uint32_t, (self->first + place) % self->hosts->len);
}

/* The last host on this one's leaf, from place `from` on; or else the very last. */
static uint32_t neighbour(const writer *self, uint32_t host, guint from) {
    for (guint place = self->hosts->len; place-- > from;)
        if (leaf_of(self->audit, host_at(self, place)) == leaf_of(self->audit, host))
            return host_at(self, place);
    return host_at(self, self->hosts->len - 1);
}

static guint server_of(const loom_audit *audit, uint32_t host) {
    return g_array_index(audit->facts->gpu_of, uint32_t, host) / audit->facts->gpus_in_host;
}

/* Whole servers, or 0. */
static guint server_count(const loom_audit *audit) {
    guint servers = server_of(audit, host_count(audit) - 1) + 1;
    return audit->facts->has_servers && servers > 1 ? servers : 0;
}

guint loom_audit_ranks(const loom_audit *audit) {
    return server_count(audit) ? server_count(audit) * audit->facts->gpus_in_host
                               : host_count(audit);
}

guint loom_audit_group_size(const loom_audit *audit) {
    guint each = server_count(audit) ? audit->facts->gpus_in_host : 1;
    return MIN(MAX((guint)audit->config.ranks / each, 2) * each, loom_audit_ranks(audit));
}

guint loom_audit_senders(const loom_audit *audit, loom_test_id test) {
    int64_t wanted = audit->config.senders[test == LOOM_TEST_LARGE_INCAST];
    return (guint)MIN(wanted, host_count(audit) - 1 - (test == LOOM_TEST_VICTIM));
}

/* What one iteration sends between hosts, roughly. */
static double bytes_of(const loom_audit *audit, loom_test_id test) {
    double size = (double)audit->config.size[test == LOOM_TEST_VICTIM ? LOOM_TEST_INCAST : test];
    if (test == LOOM_TEST_ALL_TO_ALL)
        return size * loom_audit_ranks(audit);
    if (test == LOOM_TEST_ALL_REDUCE)
        return 2 * size * (server_count(audit) ? server_count(audit) : host_count(audit));
    return test == LOOM_TEST_FAIRNESS ? size : size * loom_audit_senders(audit, test);
}

/* The collectives cost most, and settle soonest: an all-reduce is itself dozens of rounds on the
 * same queue pairs. So they take only some fifths of the iterations. */
static guint share_of(int64_t iterations, loom_test_id test) {
    int64_t fifths = test == LOOM_TEST_ALL_TO_ALL ? 2 : 5;
    return (guint)((iterations * (test == LOOM_TEST_ALL_REDUCE ? 1 : fifths) + 4) / 5);
}

guint loom_audit_warm_up(const loom_audit *audit, loom_test_id test) {
    return share_of(audit->config.warm_up, test);
}

static guint steps_of(const loom_audit *audit, loom_test_id test) {
    const loom_audit_config *config = &audit->config;
    if (test == LOOM_TEST_FAIRNESS)
        return 1;
    double afforded = (double)config->traffic / bytes_of(audit, test) / (double)config->least_seeds;
    guint warm_up = loom_audit_warm_up(audit, test);
    return (guint)CLAMP(afforded, warm_up + 1, warm_up + share_of(config->iterations, test));
}

guint loom_audit_most_seeds(const loom_audit *audit, double bytes) {
    return (guint)MIN(MAX((double)audit->config.traffic / bytes, 2),
                      (double)audit->config.most_seeds);
}

guint loom_audit_next_seeds(const loom_audit *audit, guint count, guint most, bool is_undecided) {
    return MIN(MAX(is_undecided ? 2 * count : count, (guint)audit->config.least_seeds), most);
}

bool loom_audit_want_seeds(loom_audit *audit) {
    bool wants_more = false;
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++) {
        loom_audit_test *own = &audit->tests[test];
        guint steps = steps_of(audit, test) + (test < LOOM_REFERENCE_COUNT);
        guint most = loom_audit_most_seeds(audit, bytes_of(audit, test) * steps);
        guint next = loom_audit_next_seeds(audit, own->wanted, most, own->is_undecided);
        wants_more |= next > own->wanted;
        own->wanted = next;
    }
    return wants_more;
}

static bool clearly_passes(const loom_audit *audit, loom_check_id check) {
    const loom_audit_finding *finding = &audit->findings[check];
    double limit = loom_audit_passing_value(audit, check);
    bool is_near = fabs(finding->value - limit) < HYBRID_MARGIN * limit;
    return finding->verdict <= LOOM_PASS && !finding->seeds.is_undecided && !is_near;
}

static bool rests_on(const loom_audit_finding *finding, const loom_audit_test *test) {
    return g_ptr_array_find(test->runs, finding->run, NULL);
}

bool loom_audit_want_packets(loom_audit *audit) {
    bool wants_any = false;
    for (loom_test_id test = 0; test < LOOM_TEST_COUNT; test++) {
        loom_audit_test *own = &audit->tests[test];
        if (!own->is_hybrid || (clearly_passes(audit, LOOM_CHECK_INCAST + test) &&
                                audit->findings[LOOM_CHECK_DROPS].verdict <= LOOM_PASS &&
                                (clearly_passes(audit, LOOM_CHECK_PAUSES) ||
                                 !rests_on(&audit->findings[LOOM_CHECK_PAUSES], own))))
            continue;
        own->is_hybrid = false;
        own->wanted = 1;
        own->is_undecided = false;
        g_ptr_array_set_size(own->runs, 0);
        g_ptr_array_set_size(own->references, 0);
        wants_any = true;
    }
    return wants_any;
}

static double time_for(const writer *self, double bytes) {
    return bytes * (double)LOOM_BYTE_AT_1BPS / (double)self->audit->facts->line_rate;
}

static void put_time(const writer *self, const char *key, double picoseconds) {
    g_string_append_printf(self->text, "%s = \"%s\"; ", key,
                           loom_write_quantity(MIN(picoseconds, LOOM_DAY), LOOM_UNIT_TIME, 3).text);
}

static void begin_job(const writer *self, const char *name, const char *kind, bool uses_nvlink) {
    g_string_append_printf(self->text, "{ name = \"%s\"; kind = \"%s\"; dscp = %" PRId64 "; ", name,
                           kind, self->audit->facts->dscp);
    g_string_append_printf(self->text, "steps = %u; ", self->steps);
    if (self->steps > 1 && strcmp(kind, "collective") != 0)
        g_string_append(self->text, "keep_connections = true; ");
    if (self->audit->facts->has_servers && !uses_nvlink)
        g_string_append(self->text, "nvlink = false; ");
    if (self->audit->facts->has_servers && strcmp(kind, "flows") == 0)
        g_string_append_printf(self->text, "gpus_per_host = %u; ",
                               self->audit->facts->gpus_in_host);
}

static uint32_t gpu_of(const writer *self, uint32_t host) {
    return g_array_index(self->audit->facts->gpu_of, uint32_t, host);
}

static void put_hosts(const writer *self, guint first, guint count) {
    g_string_append(self->text, self->audit->facts->has_servers ? "gpus = [" : "hosts = [");
    for (guint i = 0; i < count; i++)
        g_string_append_printf(self->text, "%u, ", gpu_of(self, host_at(self, first + i)));
    g_string_append(self->text, "]; ");
}

static void put_flow(const writer *self, uint32_t src, uint32_t dst, int64_t size, double start) {
    g_string_append_printf(self->text, "{ src = %u; dst = %u; size = %" PRId64 "; ",
                           gpu_of(self, src), gpu_of(self, dst), size);
    put_time(self, "start", start);
    g_string_append(self->text, "}, ");
}

/* Each of these writes the jobs, and returns about the least time that they could take. */

static double put_incast(const writer *self, loom_test_id test) {
    guint senders = loom_audit_senders(self->audit, test);
    int64_t size = self->audit->config.size[test == LOOM_TEST_LARGE_INCAST];
    begin_job(self, "incast", "incast", false);
    put_hosts(self, 0, senders + 1);
    g_string_append_printf(self->text, "size = %" PRId64 "; }, ", size);
    return time_for(self, (double)size * senders);
}

/* It stays on its leaf, so that ECMP cannot put it in the incast's way. */
static uint32_t victim_host(const writer *self) {
    return neighbour(self, host_at(self, 1), loom_audit_senders(self->audit, LOOM_TEST_VICTIM) + 1);
}

/* It leaves from one of the incast's senders, so a pause of the incast stops it too. They are one
 * job, so that each iteration has both. */
static double put_victim(const writer *self) {
    guint senders = loom_audit_senders(self->audit, LOOM_TEST_VICTIM);
    int64_t size = self->audit->config.size[LOOM_TEST_INCAST];
    double least = time_for(self, (double)size * senders);
    begin_job(self, "victim", "flows", false);
    g_string_append(self->text, "flows = (");
    for (guint i = 1; i <= senders; i++)
        put_flow(self, host_at(self, i), host_at(self, 0), size, 0);
    put_flow(self, host_at(self, 1), victim_host(self), size,
             MIN(VICTIM_WAIT_RTTS * (double)self->audit->facts->rtt, least / 8));
    g_string_append(self->text, "); }");
    return least;
}

static void end_collective(const writer *self, const char *op, int64_t size) {
    g_autoptr(GString) keys = g_string_new(self->audit->collective_keys);
    if (self->admits) {
        g_autoptr(GRegex) library = g_regex_new("library = \\S+ ", 0, 0, NULL);
        g_autofree char *rest = g_regex_replace_literal(library, keys->str, -1, 0, "", 0, NULL);
        g_string_printf(keys, "library = \"nccl\"; %s", rest);
    }
    g_string_append_printf(self->text, "%sop = \"%s\"; size = %" PRId64 "; }, ", keys->str, op,
                           size);
}

/* One for each rank. Servers stand in the order of their first NICs. */
static GArray *spread_gpus(const writer *self) {
    const loom_audit *audit = self->audit;
    guint each = audit->facts->gpus_in_host, servers = server_count(audit);
    g_autofree bool *is_taken = g_new0(bool, servers + 1);
    GArray *gpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint place = 0; place < self->hosts->len; place++) {
        uint32_t host = host_at(self, place), server = servers ? server_of(audit, host) : 0;
        for (guint i = 0; i < (servers ? each * !is_taken[server] : 1); i++)
            g_array_append_vals(gpus, &(uint32_t){servers ? server * each + i : gpu_of(self, host)},
                                1);
        is_taken[server] = true;
    }
    return gpus;
}

static double put_collectives(const writer *self, loom_test_id test) {
    guint ranks = loom_audit_group_size(self->audit);
    int64_t size = self->audit->config.size[test];
    g_autoptr(GArray) gpus = spread_gpus(self);
    for (guint first = 0; first + 1 < gpus->len; first += ranks) {
        g_autofree char *name = g_strdup_printf("group%u", first / ranks);
        begin_job(self, name, "collective", server_count(self->audit) > 0);
        g_string_append(self->text, "gpus = [");
        for (guint i = first; i < MIN(first + ranks, gpus->len); i++)
            g_string_append_printf(self->text, "%u, ", g_array_index(gpus, uint32_t, i));
        g_string_append(self->text, "]; ");
        end_collective(self, test == LOOM_TEST_ALL_TO_ALL ? "all_to_all" : "all_reduce", size);
    }
    return time_for(self, 2 * (double)size) + ranks * (double)self->audit->facts->rtt;
}

static double put_gather(const writer *self) {
    guint senders = loom_audit_senders(self->audit, LOOM_TEST_LARGE_INCAST);
    int64_t size =
        MIN(self->audit->config.size[LOOM_TEST_LARGE_INCAST] * (senders + 1), INT64_C(1) << 44);
    begin_job(self, "gather", "collective", false);
    put_hosts(self, 0, senders + 1);
    end_collective(self, "gather", size);
    return time_for(self, (double)size);
}

/* Flows that never end join one by one in the first third, the last from the receiver's own leaf.
 */
static double put_long_flows(const writer *self) {
    guint flows = MIN(FAIR_FLOWS, self->hosts->len - 1);
    double whole = MAX(time_for(self, bytes_of(self->audit, LOOM_TEST_FAIRNESS)),
                       100 * (double)self->audit->facts->rtt);
    begin_job(self, "long", "flows", false);
    g_string_append(self->text, "flows = (");
    for (guint i = 1; i <= flows; i++)
        put_flow(self, i < flows ? host_at(self, i) : neighbour(self, host_at(self, 0), flows),
                 host_at(self, 0), INT64_C(1) << 44, (i - 1) * whole / 10);
    g_string_append(self->text, "); }");
    return whole;
}

static void put_test(const writer *self, loom_test_id test) {
    g_string_assign(self->text, "workload = (");
    double least;
    if (test == LOOM_TEST_FAIRNESS)
        least = put_long_flows(self);
    else if (test == LOOM_TEST_VICTIM)
        least = put_victim(self);
    else if (test == LOOM_TEST_LARGE_INCAST && self->admits)
        least = put_gather(self);
    else
        least =
            test <= LOOM_TEST_LARGE_INCAST ? put_incast(self, test) : put_collectives(self, test);
    g_string_append(self->text, "); ");
    put_time(self, "stop_time",
             test == LOOM_TEST_FAIRNESS
                 ? least
                 : PATIENCE * self->steps * (least + (double)self->audit->facts->rtt));
    g_string_append(self->text, "record = { operation_table = false; ");
    if (test == LOOM_TEST_ALL_TO_ALL || test == LOOM_TEST_ALL_REDUCE)
        g_string_append(self->text, "flow_table = false; ");
    if (test == LOOM_TEST_FAIRNESS) {
        g_string_append(self->text, "flows = \"*\"; ");
        put_time(self, "interval", least / SAMPLES);
    }
    g_string_append(self->text, "};");
}

static guint common_divisor(guint a, guint b) {
    while (b > 0) {
        guint rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Each seed moves on past the hosts of a small incast, by a stride that comes to every host. */
static writer writer_for(const loom_audit *audit, guint seed) {
    guint stride = loom_audit_senders(audit, LOOM_TEST_INCAST) + 1, hosts = host_count(audit);
    while (common_divisor(stride, hosts) > 1)
        stride++;
    return (writer){.audit = audit,
                    .hosts = spread_hosts(audit),
                    .text = g_string_new(NULL),
                    .first = seed * stride % hosts,
                    .steps = 1};
}

static void clear_writer(writer *self) {
    g_array_unref(self->hosts);
    g_string_free(self->text, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(writer, clear_writer)

uint32_t loom_audit_victim_gpu(const loom_audit *audit, guint seed) {
    g_auto(writer) self = writer_for(audit, seed);
    return gpu_of(&self, victim_host(&self));
}

/* Takes the fabric, and returns it with the test. */
static loom_setting *with_test(const writer *self, loom_setting *fabric, loom_test_id test,
                               guint seed) {
    put_test(self, test);
    bool is_of_flows =
        test == LOOM_TEST_VICTIM || (test <= LOOM_TEST_LARGE_INCAST && !self->admits);
    if (is_of_flows) /* with several, an iteration would take a queue pair that is still cold */
        loom_setting_remove(fabric, "nic.qps");
    loom_setting_merge(fabric, loom_parse_settings(self->text->str, "audit", ".", NULL));
    if (seed > 0)
        loom_set_seed(fabric, (int64_t)(((uint64_t)loom_seed_of(fabric) + seed) % INT64_MAX));
    return fabric;
}

/* It has no state to warm up, so one iteration stands for all. */
loom_setting *loom_audit_reference(const loom_audit *audit, loom_test_id test, guint seed) {
    g_auto(writer) self = writer_for(audit, seed);
    return with_test(&self, loom_audit_ideal_fabric(audit), test, seed);
}

static loom_setting *test_scenario(const loom_audit *audit, loom_test_id test, guint seed) {
    g_auto(writer) self = writer_for(audit, seed);
    self.steps = steps_of(audit, test);
    return with_test(&self, loom_setting_copy(audit->fabric), test, seed);
}

/* With no congestion control there is nothing to warm up. */
static loom_setting *admitted_scenario(const loom_audit *audit, loom_test_id test, bool is_ideal) {
    static const char admission[] = "nic = { cc = \"none\"; cts_dscp = 48; };";
    g_auto(writer) self = writer_for(audit, 0);
    self.admits = true;
    loom_setting *root =
        is_ideal ? loom_audit_ideal_fabric(audit) : loom_setting_copy(audit->fabric);
    if (!is_ideal)
        loom_setting_merge(root, loom_parse_settings(admission, "audit", ".", NULL));
    return with_test(&self, root, test, 0);
}

/* Takes the scenario. Returns the run's id, which it also adds to `ids`. */
static char *add_run(loom_setting *scenario, loom_store *store, GPtrArray *ids, GError **error) {
    char *id = loom_store_add(store, scenario, error);
    loom_setting_free(scenario);
    if (id)
        g_ptr_array_add(ids, id);
    return id;
}

static loom_setting *at_fidelity_of(const loom_audit_test *test, loom_setting *scenario) {
    if (test->is_hybrid)
        loom_setting_put(scenario, loom_setting_new(LOOM_VALUE, "fidelity", "hybrid"));
    else
        loom_settings_make_exact(scenario);
    return scenario;
}

static bool add_seed(loom_audit *audit, loom_test_id test, loom_store *store, GPtrArray *ids,
                     GError **error) {
    const loom_audit_test *own = &audit->tests[test];
    guint seed = own->runs->len;
    char *id = add_run(at_fidelity_of(own, test_scenario(audit, test, seed)), store, ids, error);
    g_ptr_array_add(own->runs, id);
    if (id && test < LOOM_REFERENCE_COUNT) {
        id = add_run(at_fidelity_of(own, loom_audit_reference(audit, test, seed)), store, ids,
                     error);
        g_ptr_array_add(own->references, id);
    }
    return id != NULL;
}

bool loom_audit_add_runs(loom_audit *audit, loom_store *store, GPtrArray *ids, GError **error) {
    /* The longest go first, so that no core is left with one at the end. */
    static const loom_test_id order[] = {LOOM_TEST_ALL_TO_ALL,   LOOM_TEST_ALL_REDUCE,
                                         LOOM_TEST_LARGE_INCAST, LOOM_TEST_FAIRNESS,
                                         LOOM_TEST_VICTIM,       LOOM_TEST_INCAST};
    for (size_t i = 0; audit->can_run && i < G_N_ELEMENTS(order); i++)
        while (audit->tests[order[i]].runs->len < audit->tests[order[i]].wanted)
            if (!add_seed(audit, order[i], store, ids, error))
                return false;
    return true;
}

bool loom_audit_add_admission(loom_audit *audit, loom_store *store, GPtrArray *ids,
                              GError **error) {
    static const loom_test_id tests[] = {LOOM_TEST_LARGE_INCAST, LOOM_TEST_ALL_TO_ALL};
    if (audit->findings[LOOM_CHECK_HEADROOM].verdict == LOOM_SKIP)
        return true;
    for (int i = 0; i < 2 * LOOM_ADMITTED_COUNT; i++) {
        audit->admitted[i / 2][i % 2] =
            add_run(admitted_scenario(audit, tests[i / 2], i % 2), store, ids, error);
        if (!audit->admitted[i / 2][i % 2])
            return false;
    }
    return true;
}

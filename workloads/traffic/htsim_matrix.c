/* Reads htsim's connection matrix: counts, then flows, and the triggers by which they start each
 * other. In a matrix with the word `msg`, the rows of one id are messages on one connection. */
#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"
#include "workloads/traffic/flow_files.h"

#include <math.h>
#include <string.h>

#define UNLIMITED_SIZE (INT64_C(1) << 44)
#define NUMBER(least) LOOM_RANGE(COUNT, least, "1e9"), .help = ""

typedef struct {
    int64_t nodes;
    int64_t connections;
    int64_t triggers;
    int64_t failures;
} counts;

#define LOOM_CONFIG counts
static const loom_param count_keys[] = {{LOOM_FIELD("Nodes", nodes), NUMBER("1")},
                                        {LOOM_FIELD("Connections", connections), NUMBER("0")},
                                        {LOOM_FIELD("Triggers", triggers), NUMBER("0")},
                                        {LOOM_FIELD("Failures", failures), NUMBER("0")},
                                        {0}};
#undef LOOM_CONFIG

typedef struct {
    int64_t src; /* a rank */
    int64_t dst; /* a rank */
    int64_t id;
    int64_t size;              /* bytes; -1 until it is given */
    int64_t trigger;           /* the id of the one that starts it, or 0 */
    int64_t send_done_trigger; /* an id, or 0 */
    int64_t recv_done_trigger; /* an id, or 0 */
    int64_t prio;              /* or -1 */
    double start;              /* in the file's unit, or -1 */
} connection;

#define LOOM_CONFIG connection
static const loom_param end_keys[] = {{LOOM_KEY(src), NUMBER("0")}, {LOOM_KEY(dst), NUMBER("0")}};
static const loom_param connection_keys[] = {
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .help = ""},
    {LOOM_KEY(start), LOOM_RANGE(RATIO, "0", "2e18"), .help = ""},
    {LOOM_KEY(id), NUMBER("0")},
    {LOOM_KEY(trigger), NUMBER("1")},
    {LOOM_KEY(send_done_trigger), NUMBER("1")},
    {LOOM_KEY(recv_done_trigger), NUMBER("1")},
    {LOOM_KEY(prio), NUMBER("0")},
    {0}};

typedef struct {
    loom_job *job;
    loom_lines *lines;
    loom_time start_unit; /* what a start of 1 means */
    counts promised;      /* by the file's header */
    counts found;         /* so far */
    GHashTable *numbers;  /* a trigger's id in the file, to its number in the job */
    GHashTable *firsts;   /* a connection's id, to 1 + the index of its first flow; NULL unless
                             connections are reused */
    double latest_start;  /* in the file's unit */
    bool has_prio;
} reader;

/* The trigger is made when it is first named. 0 stands for none. */
static uint32_t trigger_number(reader *work, int64_t id) {
    GArray *triggers = work->job->plan.triggers;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(work->numbers, GINT_TO_POINTER(id)));
    if (number || id == 0)
        return number;
    loom_trigger trigger = {.waiting = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .line = work->lines->place.line};
    number = g_array_append_val(triggers, trigger)->len;
    g_hash_table_insert(work->numbers, GINT_TO_POINTER(id), GUINT_TO_POINTER(number));
    return number;
}

static bool read_ends(const reader *work, connection *row, GError **error) {
    g_auto(GStrv) ends = g_strsplit(loom_lines_word(work->lines, 0), "->", 2);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, ends[0]);
    g_ptr_array_add(words, ends[1]);
    const loom_lines pair = {.place = work->lines->place, .words = words};
    return loom_lines_read(&pair, 0, &end_keys[0], row, error) &&
           loom_lines_read(&pair, 1, &end_keys[1], row, error) &&
           (MAX(row->src, row->dst) < work->promised.nodes ||
            loom_refuse(error, &pair.place, "expected hosts below the count of Nodes, %d",
                        (int)work->promised.nodes));
}

static bool read_connection(const reader *work, connection *row, GError **error) {
    const loom_lines *lines = work->lines;
    *row = (connection){.size = -1, .start = -1, .prio = -1};
    if (!read_ends(work, row, error))
        return false;
    for (guint i = 1; i < lines->words->len; i += 2) {
        const loom_param *key = loom_lines_key(lines, i, connection_keys);
        if (loom_lines_has(lines, i, "msg")) { /* its number only labels it, and may be missing */
            i -= !loom_lines_has_number(lines, i + 1);
            continue;
        }
        if (!key)
            return loom_refuse(error, &lines->place,
                               "unknown key \"%s\": expected id, msg, size, start, trigger, "
                               "send_done_trigger, recv_done_trigger or prio",
                               loom_lines_word(lines, i));
        if (!loom_lines_read(lines, i + 1, key, row, error))
            return false;
        if (loom_lines_has(lines, i, "trigger"))
            row->start = -1; /* as in htsim, it replaces a start before it */
    }
    if (row->size < 0 || (row->start < 0) == (row->trigger == 0))
        return loom_refuse(error, &lines->place,
                           "expected a size, and either a start or a trigger");
    if (row->start * (double)work->start_unit > (double)LOOM_HORIZON)
        return loom_refuse(error, &lines->place, "start: expected at most 30 days");
    const loom_setting *stop = loom_setting_find(work->job->scenario->root, "stop_time");
    return row->size > 0 || g_ascii_strcasecmp(stop->text, "never") != 0 ||
           loom_refuse(error, &lines->place,
                       "size 0 means a flow without end: expected a stop_time");
}

/* `index` is the one that the flow will have. */
static bool reuse_connection(const reader *work, int64_t id, uint32_t index, loom_flow *flow,
                             GError **error) {
    uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(work->firsts, GINT_TO_POINTER(id)));
    const GArray *flows = work->job->plan.flows;
    if (!flows || !first) {
        g_hash_table_insert(work->firsts, GINT_TO_POINTER(id), GUINT_TO_POINTER(index + 1));
        return true;
    }
    const loom_flow *opener = &g_array_index(flows, loom_flow, first - 1);
    flow->after_opener = index - (first - 1);
    return (opener->src == flow->src && opener->dst == flow->dst) ||
           loom_refuse(error, &work->lines->place,
                       "connection %d is %d->%d: expected the same hosts for each of its messages",
                       (int)id, (int)opener->src, (int)opener->dst);
}

static bool take_connection(reader *work, GError **error) {
    connection row;
    if (!read_connection(work, &row, error))
        return false;
    work->has_prio |= row.prio >= 0;
    work->latest_start = MAX(work->latest_start, row.start);
    loom_flow flow = {row.src,
                      row.dst,
                      row.size ? row.size : UNLIMITED_SIZE,
                      row.trigger ? LOOM_NEVER : llround(row.start * (double)work->start_unit),
                      .when_sent = trigger_number(work, row.send_done_trigger),
                      .when_received = trigger_number(work, row.recv_done_trigger)};
    uint32_t index = work->job->plan.flows ? work->job->plan.flows->len : 0;
    if (work->firsts && row.id && !reuse_connection(work, row.id, index, &flow, error))
        return false;
    if (row.trigger)
        g_array_append_val(loom_job_trigger(work->job, trigger_number(work, row.trigger))->waiting,
                           index);
    return loom_job_add_flow(work->job, flow, &work->lines->place, error);
}

static bool take_trigger(reader *work, GError **error) {
    static const loom_param id_key = {.name = "id", NUMBER("1")},
                            count_key = {.name = "count", NUMBER("1")};
    const loom_lines *lines = work->lines;
    int64_t id = 0, count = 0;
    guint kinds = 0, i = 1;
    bool barrier = false, multishot = false;
    for (; i < lines->words->len; i++) {
        bool is_id = loom_lines_has(lines, i, "id");
        barrier |= loom_lines_has(lines, i, "barrier");
        multishot |= loom_lines_has(lines, i, "multishot");
        if (loom_lines_has(lines, i, "barrier") || loom_lines_has(lines, i, "multishot") ||
            loom_lines_has(lines, i, "oneshot"))
            kinds++;
        else if (!is_id && !loom_lines_has(lines, i, "count"))
            break;
        else if (!loom_lines_read(lines, ++i, is_id ? &id_key : &count_key, is_id ? &id : &count,
                                  error))
            return false;
    }
    if (i < lines->words->len || !id || kinds != 1 || barrier != (count > 0))
        return loom_refuse(
            error, &lines->place,
            "expected \"trigger id N\", then oneshot, multishot or \"barrier count K\"");
    loom_trigger *trigger = loom_job_trigger(work->job, trigger_number(work, id));
    if (trigger->needed)
        return loom_refuse(error, &lines->place, "trigger %d is defined twice", (int)id);
    *trigger =
        (loom_trigger){trigger->waiting, (uint32_t)MAX(count, 1), multishot, lines->place.line};
    return true;
}

/* Returns whether the row is within its count. */
static bool count_row(const reader *work, int64_t *found, int64_t promised, const char *key) {
    if ((*found)++ == promised)
        loom_warn(work->job->scenario, &work->lines->place,
                  "%s is %s, so this row and later ones like it are left out", key,
                  loom_show_count(promised).text);
    return *found <= promised;
}

static bool take_line(reader *work, GError **error) {
    const loom_lines *lines = work->lines;
    const loom_param *key = loom_lines_key(lines, 0, count_keys);
    if (key && lines->words->len == 2 && work->found.connections == 0)
        return loom_lines_read(lines, 1, key, &work->promised, error);
    if (strstr(loom_lines_word(lines, 0), "->") && work->promised.connections >= 0)
        return !count_row(work, &work->found.connections, work->promised.connections,
                          "Connections") ||
               take_connection(work, error);
    if (loom_lines_has(lines, 0, "trigger"))
        return !count_row(work, &work->found.triggers, work->promised.triggers, "Triggers") ||
               take_trigger(work, error);
    if (loom_lines_has(lines, 0, "failure"))
        return loom_refuse(
            error, &lines->place,
            "failures are not imported: expected none here, and `faults` in the scenario");
    return loom_refuse(
        error, &lines->place,
        "expected \"Nodes N\" and \"Connections N\" first, and then SRC->DST or trigger");
}

static bool check_count(const reader *work, int64_t found, int64_t promised, const char *key,
                        GError **error) {
    return found >= promised ||
           loom_refuse(error, &work->lines->place, "%s is %s, but the file ends after %s", key,
                       loom_show_count(promised).text, loom_show_count(found).text);
}

/* Plays the triggers through, with no regard to time. */
static void count_firings(const loom_job *job, uint32_t *firings) {
    g_autoptr(GArray) started = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < job->plan.flows->len; i++)
        if (g_array_index(job->plan.flows, loom_flow, i).start != LOOM_NEVER)
            g_array_append_val(started, i);
    for (guint i = 0; i < started->len; i++) {
        const loom_flow *flow =
            &g_array_index(job->plan.flows, loom_flow, g_array_index(started, uint32_t, i));
        const uint32_t numbers[] = {flow->when_sent, flow->when_received};
        for (size_t j = 0; j < G_N_ELEMENTS(numbers); j++) {
            guint count = 0;
            const uint32_t *released =
                numbers[j] ? loom_trigger_releases(loom_job_trigger(job, numbers[j]),
                                                   ++firings[numbers[j]], &count)
                           : NULL;
            g_array_append_vals(started, released, count);
        }
    }
}

static bool check_triggers(const reader *work, GError **error) {
    const loom_job *job = work->job;
    g_autofree uint32_t *firings = g_new0(uint32_t, job->plan.triggers->len + 1);
    loom_setting place = work->lines->place;
    for (uint32_t number = 1; number <= job->plan.triggers->len; number++) {
        place.line = loom_job_trigger(job, number)->line;
        if (!loom_job_trigger(job, number)->needed)
            return loom_refuse(error, &place, "this names a trigger that is never defined");
    }
    if (job->plan.flows)
        count_firings(job, firings);
    for (uint32_t number = 1; number <= job->plan.triggers->len; number++) {
        const loom_trigger *trigger = loom_job_trigger(job, number);
        uint32_t needed = trigger->one_at_a_time ? trigger->waiting->len : trigger->needed;
        place.line = trigger->line;
        if (trigger->waiting->len > 0 && firings[number] < needed)
            return loom_refuse(
                error, &place,
                "flows would wait for ever: this trigger needs %u activation%s, and gets %u",
                needed, needed == 1 ? "" : "s", firings[number]);
    }
    return true;
}

static void warn_of_doubts(const reader *work) {
    loom_setting *unit = loom_job_key(work->job, "start_unit");
    loom_setting file = {.source = work->lines->place.source};
    unit->used = work->latest_start > 0;
    if (!unit->source && !work->firsts && unit->used && work->latest_start < 1000)
        loom_warn(work->job->scenario, &file,
                  "every start is within 1 ns; if they are microseconds, set workload.start_unit = "
                  "\"us\"");
    if (work->has_prio)
        loom_warn(work->job->scenario, &file, "prio has no effect: a job's flows share its dscp");
}

static bool has_messages(const loom_lines *lines) {
    return g_regex_match_simple("^[^#\\n]*[ \\t]msg\\s", lines->rest,
                                G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);
}

bool loom_read_htsim_matrix(loom_job *job, loom_lines *lines, loom_time start_unit,
                            GError **error) {
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) firsts = has_messages(lines) ? g_hash_table_new(NULL, NULL) : NULL;
    reader work = {
        job, lines, start_unit, .promised.connections = -1, .numbers = numbers, .firsts = firsts};
    job->plan.keeps_connections = firsts != NULL;
    /* Only uet-htsim reads such a matrix, and it then takes starts for microseconds. */
    loom_setting *unit = loom_job_key(job, "start_unit");
    if (firsts && !unit->source) {
        g_free(unit->text);
        unit->text = g_strdup("us");
        work.start_unit = LOOM_US;
    }
    do {
        if (!take_line(&work, error))
            return false;
    } while (loom_lines_next(lines));
    warn_of_doubts(&work);
    return check_count(&work, work.found.connections, work.promised.connections, "Connections",
                       error) &&
           check_count(&work, work.found.triggers, work.promised.triggers, "Triggers", error) &&
           check_count(&work, 0, work.promised.failures, "Failures", error) &&
           check_triggers(&work, error);
}

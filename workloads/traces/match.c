/* Checks that the ranks of a trace agree on their collectives, sends and receives. */
#include "workloads/traces/trace.h"

#include <inttypes.h>

enum { MOST_WARNINGS = 5 };

/* The n-th collective of a group, over all its members. */
typedef struct {
    const loom_task *first; /* the task of the first rank that has it */
    uint32_t first_rank;
    uint32_t members; /* ranks that have it so far */
    bool sizes_differ;
    bool has_bytes; /* any of them gives it a size */
} meeting;

static meeting *meeting_of(GPtrArray *by_group, const loom_task *task) {
    GArray *meetings = by_group->pdata[task->group];
    if (task->sequence >= meetings->len)
        g_array_set_size(meetings, task->sequence + 1);
    return &g_array_index(meetings, meeting, task->sequence);
}

static bool attend(meeting *entry, const loom_task *task, uint32_t rank, const char *file,
                   GError **error) {
    if (entry->members++ == 0) {
        entry->first = task;
        entry->first_rank = rank;
    }
    entry->has_bytes |= task->bytes > 0;
    const loom_task *first = entry->first;
    entry->sizes_differ |= first->bytes != task->bytes;
    bool may_differ = !loom_schedule_for(task->op, "ring") && task->op != LOOM_OP_BARRIER;
    if (first->op == task->op && (first->bytes == task->bytes || may_differ))
        return true;
    return loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: rank %u, node %" PRId64 " is %s of %" PRIu64
                     " B, but the same collective of its group is %s of %" PRIu64
                     " B on rank %u (node %" PRId64 ")",
                     file, rank, task->id, loom_op_name(task->op), task->bytes,
                     loom_op_name(first->op), first->bytes, entry->first_rank, first->id);
}

static bool refuse_absence(const loom_job *job, const meeting *entry, const GPtrArray *files,
                           GError **error) {
    const loom_rank_group *group = loom_program_group(job->plan.program, entry->first->group);
    for (guint place = 0; place < group->ranks->len; place++) {
        uint32_t rank = g_array_index(group->ranks, uint32_t, place), count = 0;
        const loom_task_graph *graph = loom_program_graph(job->plan.program, rank);
        for (uint32_t i = 0; i < graph->tasks->len; i++)
            count += loom_task_is_collective(loom_task_at(graph, i)) &&
                     loom_task_at(graph, i)->group == entry->first->group;
        if (count <= entry->first->sequence)
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s: rank %u has only %u collectives in group \"%s\", so node %" PRId64
                             " (%s) of rank %u would wait for it for ever; is the file truncated?",
                             (char *)files->pdata[rank], rank, count, group->name, entry->first->id,
                             loom_op_name(entry->first->op), entry->first_rank);
    }
    g_assert_not_reached();
}

void loom_trace_widen_gather(loom_task *task, uint64_t counted, uint64_t ranks) {
    if (loom_task_is_collective(task) &&
        (task->op == LOOM_OP_ALL_GATHER || task->op == LOOM_OP_GATHER))
        task->bytes = MIN(task->bytes / counted, UINT64_MAX / 8 / ranks) * ranks;
}

static bool settle(loom_job *job, loom_task *task, const meeting *entry, const GPtrArray *files,
                   guint *warnings, GError **error) {
    guint ranks = loom_program_group(job->plan.program, task->group)->ranks->len;
    if (entry->members < ranks)
        return refuse_absence(job, entry, files, error);
    loom_trace_widen_gather(task, 1, ranks);
    task->sizes_differ = entry->sizes_differ;
    task->empty = !entry->has_bytes && task->op != LOOM_OP_BARRIER;
    if (task->empty && task == entry->first && ++*warnings <= MOST_WARNINGS)
        g_ptr_array_add(
            job->scenario->warnings,
            g_strdup_printf("%s: rank %u, node %" PRId64
                            " (%.80s): the %s has 0 bytes, and sends nothing%s",
                            (char *)files->pdata[entry->first_rank], entry->first_rank, task->id,
                            task->name, loom_op_name(task->op),
                            *warnings == MOST_WARNINGS ? "; further ones are not listed" : ""));
    return true;
}

/* Sends less receives, for one sender, receiver and tag. */
typedef struct {
    int64_t messages;
    double bytes;
} balance;

static void enter_in_balance(GHashTable *balances, const loom_task *task, uint32_t rank) {
    bool send = task->op == LOOM_OP_SEND;
    g_autofree char *key =
        g_strdup_printf("from rank %u to rank %u with tag %u", send ? rank : task->peer,
                        send ? task->peer : rank, task->tag);
    balance *own = g_hash_table_lookup(balances, key);
    if (!own) {
        own = g_new0(balance, 1);
        g_hash_table_insert(balances, g_steal_pointer(&key), own);
    }
    own->messages += send ? 1 : -1;
    own->bytes += send ? (double)task->bytes : -(double)task->bytes;
}

void loom_trace_warn_of_unreceived(loom_job *job) {
    g_autoptr(GHashTable) balances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        const loom_task_graph *graph = loom_program_graph(job->plan.program, rank);
        for (uint32_t i = 0; i < graph->tasks->len; i++)
            if (loom_task_at(graph, i)->op >= LOOM_OP_SEND)
                enter_in_balance(balances, loom_task_at(graph, i), rank);
    }
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, balances);
    void *key, *value;
    for (guint warnings = 0;
         warnings < MOST_WARNINGS && g_hash_table_iter_next(&entries, &key, &value);) {
        const balance *own = value;
        if (own->messages < 0 || (own->messages == 0 && own->bytes == 0))
            continue;
        loom_warn(job->scenario, loom_job_key(job, "path"), "sends and receives differ %s: %s",
                  (char *)key,
                  own->messages ? "some sends are never received" : "the sends' sizes are used");
        warnings++;
    }
}

bool loom_trace_match(loom_job *job, const GPtrArray *files, GError **error) {
    g_autoptr(GPtrArray) by_group = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (by_group->len < job->plan.program->groups->len)
        g_ptr_array_add(by_group, g_array_new(FALSE, TRUE, sizeof(meeting)));
    guint warnings = 0;
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
            const loom_task_graph *graph = loom_program_graph(job->plan.program, rank);
            for (uint32_t i = 0; i < graph->tasks->len; i++) {
                loom_task *task = loom_task_at(graph, i);
                if (!loom_task_is_collective(task))
                    continue;
                meeting *entry = meeting_of(by_group, task);
                if (pass == 0 ? !attend(entry, task, rank, files->pdata[rank], error)
                              : !settle(job, task, entry, files, &warnings, error))
                    return false;
            }
        }
    loom_trace_warn_of_unreceived(job);
    return true;
}

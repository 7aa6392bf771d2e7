/* Turns AICB's tables into the graphs of a pipeline's stages. Rows run one after another, except
 * that a send runs beside what follows it. */
#include "workloads/traces/simai/simai.h"

enum { MAIN_STREAM, BACKWARD_STREAM, ONWARD_STREAM, EMBEDDING_STREAM };

/* The rows of a role that go to or come from that neighbour; or with none, its collectives. */
static GPtrArray *rows_of(const loom_aicb_tables *tables, int64_t stage, loom_simai_role role,
                          int neighbour, bool sends) {
    GPtrArray *found = g_ptr_array_new();
    const GArray *rows =
        stage >= 0 && stage < tables->stages->len ? tables->stages->pdata[stage] : NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        loom_aicb_row *own = &g_array_index(rows, loom_aicb_row, i);
        if (!own->computes && own->role == role && own->neighbour == neighbour &&
            (own->op == LOOM_OP_SEND) == sends)
            g_ptr_array_add(found, own);
    }
    return found;
}

/* Takes both lists. */
static bool check_pairs(const loom_aicb_tables *tables, GPtrArray *rows, GPtrArray *counterparts,
                        GError **error) {
    g_autoptr(GPtrArray) first = rows;
    g_autoptr(GPtrArray) second = counterparts;
    for (guint i = 0; i < MAX(first->len, second->len); i++) {
        if (i >= MIN(first->len, second->len))
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s:%u: expected a row that answers this one in another stage's table",
                             tables->path,
                             ((loom_aicb_row *)(i < first->len ? first : second)->pdata[i])->line);
        const loom_aicb_row *own = first->pdata[i], *other = second->pdata[i];
        if (own->bytes != other->bytes || (own->op != other->op && !own->neighbour))
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "%s:%u: expected the kind and size of line %u, which it answers",
                             tables->path, other->line, own->line);
    }
    return true;
}

static bool check_stages_agree(const loom_aicb_tables *tables, GError **error) {
    static const loom_simai_role shared[] = {LOOM_SIMAI_PP, LOOM_SIMAI_ALL};
    for (int64_t stage = 0; stage <= tables->stages->len; stage++) {
        for (int way = 0; way < 2; way++)
            if (!check_pairs(tables, rows_of(tables, stage - 1, LOOM_SIMAI_PP, 1, way),
                             rows_of(tables, stage, LOOM_SIMAI_PP, -1, !way), error))
                return false;
        for (size_t i = 0; stage > 0 && stage < tables->stages->len && i < G_N_ELEMENTS(shared);
             i++)
            if (!check_pairs(tables, rows_of(tables, stage - 1, shared[i], 0, false),
                             rows_of(tables, stage, shared[i], 0, false), error))
                return false;
    }
    return true;
}

static void add_message(const loom_simai_job *job, loom_task_writer *writer,
                        const loom_aicb_row *row, loom_op op, int64_t stage, int neighbour) {
    if (stage + neighbour < 0 || stage + neighbour >= job->pp)
        return;
    int64_t stream = op == LOOM_OP_RECV ? MAIN_STREAM
                     : neighbour > 0    ? ONWARD_STREAM
                                        : BACKWARD_STREAM;
    uint32_t index = loom_simai_add(writer, row->name, op, LOOM_SIMAI_PP, row->bytes, stream);
    loom_task_at(writer->graph, index)->peer = (uint32_t)(stage + neighbour);
}

/* If all stages have the same rows, each also plays the other end for its other neighbour. */
static void add_row(const loom_simai_job *job, loom_task_writer *writer, const loom_aicb_row *row,
                    int64_t stage) {
    if (row->computes) {
        loom_task_writer_name(writer, row->name);
        loom_task_writer_compute(writer, (double)row->duration);
    } else if (!row->neighbour) {
        loom_simai_add(writer, row->name, row->op, row->role, row->bytes, MAIN_STREAM);
    } else if (!job->lacks_stages) {
        add_message(job, writer, row, row->op, stage, row->neighbour);
    } else {
        int way = row->op == LOOM_OP_SEND ? row->neighbour : -row->neighbour;
        add_message(job, writer, row, LOOM_OP_SEND, stage, way);
        add_message(job, writer, row, LOOM_OP_RECV, stage, -way);
    }
}

/* The stage takes part in the `guests` collectives, which only another's table lists, at once. */
static void write_stage(loom_simai_job *job, const GArray *rows, int64_t stage,
                        const GPtrArray *guests) {
    loom_task_writer writer = loom_task_writer_begin();
    for (guint i = 0; guests && i < guests->len; i++) {
        const loom_aicb_row *row = guests->pdata[i];
        loom_simai_add(&writer, row->name, row->op, row->role, row->bytes, EMBEDDING_STREAM);
    }
    for (guint i = 0; i < rows->len; i++)
        add_row(job, &writer, &g_array_index(rows, loom_aicb_row, i), stage);
    loom_task_writer_end(&writer);
    g_ptr_array_add(job->graphs, writer.graph);
}

/* AICB writes only the table of its first rank. */
static bool write_one_table(loom_simai_job *job, const loom_aicb_tables *tables, GError **error) {
    const GArray *rows = tables->stages->pdata[0];
    for (guint i = 0; i < rows->len; i++) {
        const loom_aicb_row *own = &g_array_index(rows, loom_aicb_row, i);
        if (own->neighbour < 0 || (own->neighbour > 0 && job->pp == 1))
            return loom_fail(
                error, LOOM_ERROR_INPUT,
                "%s:%u: expected the table of a pipeline's first stage, or a table for each stage",
                tables->path, own->line);
        job->lacks_stages |= own->neighbour > 0;
    }
    int64_t graphs = job->lacks_stages ? job->pp : 1;
    if (graphs * rows->len >= LOOM_MOST_TASKS / 2)
        return loom_fail(error, LOOM_ERROR_INPUT, "%s: too many rows for %d stages", tables->path,
                         (int)graphs);
    for (int64_t stage = 0; stage < graphs; stage++)
        write_stage(job, rows, stage, NULL);
    return true;
}

/* The first and the last stage share the embedding, but AICB lists its rows only for the last. */
bool loom_aicb_write_stages(loom_simai_job *job, const loom_aicb_tables *tables, GError **error) {
    if (tables->stages->len == 1)
        return write_one_table(job, tables, error);
    g_autoptr(GPtrArray) first = rows_of(tables, 0, LOOM_SIMAI_EMBEDDING, 0, false);
    g_autoptr(GPtrArray) last = rows_of(tables, job->pp - 1, LOOM_SIMAI_EMBEDDING, 0, false);
    if (!check_stages_agree(tables, error) ||
        (first->len > 0 &&
         !check_pairs(tables, g_ptr_array_ref(first), g_ptr_array_ref(last), error)))
        return false;
    for (int64_t stage = 0; stage < job->pp; stage++)
        write_stage(job, tables->stages->pdata[stage], stage,
                    stage == 0 && first->len == 0 ? last : NULL);
    return true;
}

/* Reads SimAI's text workload, which has a row for each layer. Forward runs down the rows, and
 * backward up. Only the weight gradients' collectives run beside what follows. */
#include "workloads/job/kind.h"
#include "workloads/traces/simai/simai.h"

enum { FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, PHASES, FIELDS = 12 };

typedef struct {
    int64_t compute; /* nanoseconds */
    int64_t bytes;   /* of its collective */
    loom_op op;
    loom_simai_role role;
    bool communicates;
} phase;

typedef struct {
    const char *name;
    phase phases[PHASES];
    int64_t update; /* nanoseconds after each collective */
} layer;

#define LOOM_CONFIG loom_simai_job
#define DEGREE(key, field) LOOM_FIELD(key, field), LOOM_RANK_NUMBER("1"), .help = ""
static const loom_param header_keys[] = {{DEGREE("model_parallel_NPU_group:", tp)},
                                         {DEGREE("ep:", ep)},
                                         {DEGREE("pp:", pp)},
                                         {DEGREE("all_gpus:", gpus)},
                                         {0}};

static const loom_param nanoseconds = {.name = "time in ns",
                                       LOOM_RANGE(COUNT, "0", "86400000000000")};
static const loom_param size = {.name = "bytes", LOOM_RANGE(COUNT, "0", "17592186044416")};

static bool read_collective(const loom_lines *lines, guint word, phase *own, GError **error) {
    static const char *const kinds[] = {"ALLREDUCE", "ALLGATHER", "REDUCESCATTER", "ALLTOALL",
                                        "BROADCAST"};
    static const char *const suffixes[] = {"", NULL, "_EP", "_DP_EP"};
    for (size_t op = 0; op < G_N_ELEMENTS(kinds); op++)
        for (size_t role = 0; role < G_N_ELEMENTS(suffixes); role++) {
            g_autofree char *name = g_strconcat(kinds[op], suffixes[role], NULL);
            if (!loom_lines_has(lines, word, name))
                continue;
            *own = (phase){own->compute, own->bytes, (loom_op)op,
                           role ? (loom_simai_role)role : own->role, true};
            return true;
        }
    return loom_lines_has(lines, word, "NONE") ||
           loom_refuse(error, &lines->place,
                       "expected NONE, or ALLREDUCE, ALLGATHER, REDUCESCATTER, ALLTOALL or "
                       "BROADCAST with or without _EP or _DP_EP; got \"%s\"",
                       loom_lines_word(lines, word));
}

static bool read_layer(const loom_lines *lines, layer *own, GError **error) {
    *own =
        (layer){.name = loom_lines_word(lines, 0), .phases[WEIGHT_GRADIENT].role = LOOM_SIMAI_DP};
    if (lines->words->len != FIELDS)
        return loom_refuse(error, &lines->place,
                           "expected %d fields: a name, -1, three times a compute time, a "
                           "collective and its bytes, and an update time; got %u",
                           FIELDS, lines->words->len);
    for (guint i = 0; i < PHASES; i++)
        if (!loom_lines_read(lines, 2 + 3 * i, &nanoseconds, &own->phases[i].compute, error) ||
            !loom_lines_read(lines, 4 + 3 * i, &size, &own->phases[i].bytes, error) ||
            !read_collective(lines, 3 + 3 * i, &own->phases[i], error))
            return false;
    return loom_lines_read(lines, FIELDS - 1, &nanoseconds, &own->update, error);
}

static void add_phase(loom_task_writer *writer, const layer *row, int which) {
    const phase *own = &row->phases[which];
    int64_t stream = which == WEIGHT_GRADIENT;
    loom_task_writer_name(writer, row->name);
    loom_task_writer_compute(writer, (double)(own->compute * LOOM_NS));
    if (!own->communicates)
        return;
    loom_simai_add(writer, row->name, own->op, own->role, own->bytes, stream);
    if (row->update)
        loom_task_writer_add(writer, (loom_task){.name = "update",
                                                 .kind = LOOM_TASK_HOST,
                                                 .stream = stream,
                                                 .duration = row->update * LOOM_NS});
}

static bool read_header(loom_simai_job *self, loom_lines *lines, int64_t *rows, GError **error) {
    if (loom_lines_has(lines, 0, "layer_id"))
        return loom_refuse(
            error, &lines->place,
            "this is AICB's table for Vidur, which is not read: expected a SimAI workload");
    if (!g_ascii_isalpha(*loom_lines_word(lines, 0)))
        return loom_refuse(error, &lines->place,
                           "expected a SimAI workload, which begins with a policy such as "
                           "HYBRID_TRANSFORMER_FWD_IN_BCKWD");
    for (guint word = 1; word < lines->words->len; word++) {
        const loom_param *key = loom_lines_key(lines, word, header_keys);
        if (key && !loom_lines_read(lines, word + 1, key, self, error))
            return false;
    }
    /* AICB's inference workloads spread the experts over all GPUs, as vLLM and SGLang do. */
    self->experts_span_tp = self->gpus / self->tp / self->pp % self->ep != 0;
    loom_lines_next(lines);
    return loom_lines_read_row(
        lines,
        (const loom_param[]){{.name = "count of rows", LOOM_RANGE(COUNT, "1", "1000000")}, {0}},
        rows, error);
}

bool loom_simai_read_layers(loom_simai_job *self, loom_lines *lines, loom_scenario *scenario,
                            GError **error) {
    int64_t rows;
    if (!read_header(self, lines, &rows, error))
        return false;
    g_autofree layer *layers = g_new(layer, (size_t)rows);
    for (int64_t i = 0; i < rows; i++) {
        if (!loom_lines_next(lines))
            return loom_refuse(error, &lines->place, "the file ends after %d of its %d rows",
                               (int)i, (int)rows);
        if (!read_layer(lines, &layers[i], error))
            return false;
    }
    if (loom_lines_next(lines))
        loom_warn(scenario, &lines->place,
                  "the file counts %d rows, so those from here on are left out", (int)rows);
    loom_task_writer writer = loom_task_writer_begin();
    for (int64_t i = 0; i < rows; i++)
        add_phase(&writer, &layers[i], FORWARD);
    for (int64_t i = rows; i-- > 0;) {
        add_phase(&writer, &layers[i], INPUT_GRADIENT);
        add_phase(&writer, &layers[i], WEIGHT_GRADIENT);
    }
    loom_task_writer_end(&writer);
    g_ptr_array_add(self->graphs, writer.graph);
    self->lacks_stages = self->pp > 1;
    return true;
}

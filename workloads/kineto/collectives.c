/* Newer traces describe a collective on its kernel, and older ones on the host's annotation. */
#include "workloads/kineto/kineto.h"

#include <string.h>

typedef struct {
    const char *part; /* of a name; the first that is found counts */
    int value;
} meaning;

static const meaning operations[] = {{"reducescatter", LOOM_OP_REDUCE_SCATTER},
                                     {"allreduce", LOOM_OP_ALL_REDUCE},
                                     {"allgather", LOOM_OP_ALL_GATHER},
                                     {"alltoall", LOOM_OP_ALL_TO_ALL},
                                     {"broadcast", LOOM_OP_BROADCAST},
                                     {"barrier", LOOM_OP_BARRIER},
                                     {"reduce", LOOM_OP_REDUCE},
                                     {"gather", LOOM_OP_GATHER},
                                     {"scatter", LOOM_OP_SCATTER},
                                     {"send", LOOM_OP_SEND},
                                     {"recv", LOOM_OP_RECV},
                                     {NULL, -1}};

static const meaning element_bytes[] = {{"float8", 1}, {"float16", 2}, {"half", 2},  {"short", 2},
                                        {"double", 8}, {"long", 8},    {"float", 4}, {"char", 1},
                                        {"byte", 1},   {"bool", 1},    {"int", 4},   {NULL, -1}};

static int look_up(const meaning *table, const json_t *name) {
    g_autoptr(GString) plain = g_string_ascii_down(g_string_new(json_string_value(name)));
    g_string_replace(plain, "_", "", 0);
    while (table->part && !strstr(plain->str, table->part))
        table++;
    return table->value;
}

/* Negative if it was not recorded. */
static double input_bytes(const json_t *kernel, const json_t *annotation) {
    const json_t *count = json_object_get(kernel, "In msg nelems"),
                 *inputs = json_object_get(annotation, "args");
    const json_t *shape = json_array_get(json_object_get(inputs, "Input Dims"), 0);
    int each =
        look_up(element_bytes, count ? json_object_get(kernel, "dtype")
                                     : json_array_get(json_object_get(inputs, "Input type"), 0));
    double elements = count ? json_number_value(count) : 1;
    for (size_t i = 0; !count && i < json_array_size(shape); i++)
        elements *= json_number_value(json_array_get(shape, i));
    return each > 0 && (count || json_is_array(shape)) ? each * elements : -1;
}

/* "[0, 1]", which is cut short with "..." for a large group. */
static json_t *listed_ranks(const json_t *kernel) {
    const char *text = json_string_value(json_object_get(kernel, "Process Group Ranks"));
    return text ? json_loads(text, 0, NULL) : NULL;
}

/* A peer is counted within its group. Negative if it was not recorded. */
static json_int_t peer_of(const loom_recording *self, const loom_device_work *work,
                          const json_t *kernel, int op) {
    const json_t *place = json_object_get(kernel, op == LOOM_OP_SEND ? "Dst Rank" : "Src Rank");
    const json_t *members = work->group ? json_object_get(self->groups, work->group) : NULL;
    if (json_is_integer(place) && json_array_size(members))
        place = json_array_get(members, (size_t)json_integer_value(place));
    return json_is_integer(place) ? json_integer_value(place) : -1;
}

void loom_recording_describe_collective(loom_recording *self, loom_device_work *work,
                                        const json_t *kernel, const json_t *annotation) {
    const json_t *name = json_object_get(kernel, "Collective name");
    const char *group = json_string_value(json_object_get(kernel, "Process Group Name"));
    work->group = group ? g_string_chunk_insert_const(self->names, group) : NULL;
    if (group && !json_object_get(self->groups, group))
        json_object_set_new(self->groups, group, listed_ranks(kernel));
    int op = look_up(operations, name ? name : json_object_get(annotation, "name"));
    double bytes = op == LOOM_OP_BARRIER ? 0 : input_bytes(kernel, annotation);
    json_int_t peer = op >= LOOM_OP_SEND ? peer_of(self, work, kernel, op) : 0;
    if (op < 0 || bytes < 0 || bytes > 0x1p44 || peer < 0 || peer >= LOOM_MOST_HOSTS) {
        self->unknown_collectives++;
        return;
    }
    work->task.kind = LOOM_TASK_COMMUNICATION;
    work->task.op = (loom_op)op;
    work->task.bytes = (uint64_t)bytes;
    work->task.peer = (uint32_t)peer;
    work->task.duration = 0;
}

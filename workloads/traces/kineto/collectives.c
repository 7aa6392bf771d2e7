/* Works out what one call of a process group asks for. PyTorch writes that on its
 * record_param_comms event, and copies it to a kernel that is launched there. Older versions
 * have only the "nccl:" annotation inside that event. */
#include "workloads/traces/kineto/kineto.h"

#include <string.h>

typedef struct {
    const char *part; /* of a name; the first that is found counts */
    int value;
} meaning;

static const meaning operations[] = {{"uniquencclid", -1}, /* a group's setup, by the store */
                                     {"reducescatter", LOOM_OP_REDUCE_SCATTER},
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

static const meaning element_bytes[] = {
    {"complexdouble", 16}, {"complexfloat", 8}, {"complexhalf", 4}, {"float4", 1}, {"float8", 1},
    {"float16", 2},        {"half", 2},         {"short", 2},       {"double", 8}, {"long", 8},
    {"float", 4},          {"char", 1},         {"byte", 1},        {"bool", 1},   {"int8", 1},
    {"int16", 2},          {"int64", 8},        {"int", 4},         {NULL, -1}};

static int look_up(const meaning *table, const char *name) {
    g_autoptr(GString) plain = g_string_ascii_down(g_string_new(name));
    g_string_replace(plain, "_", "", 0);
    g_string_replace(plain, "<", "", 0);
    while (table->part && !strstr(plain->str, table->part))
        table++;
    return table->value;
}

static const loom_request_event nothing = {
    .op = -1, .bytes = -1, .group_size = -1, .destination = -1, .source = -1, .peer_place = -1};

static int64_t integer_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

/* Negative if the type is unknown. */
static double bytes_of(double elements, const json_t *type) {
    int each = look_up(element_bytes, json_string_value(type));
    return each > 0 ? each * elements : -1;
}

/* Where it has no field, it is the last of eight or more inputs. */
static int64_t group_size(const json_t *arguments) {
    const json_t *inputs = json_object_get(arguments, "Concrete Inputs");
    const char *last = json_string_value(json_array_get(inputs, json_array_size(inputs) - 1));
    if (!json_object_get(arguments, "Group size") && last && json_array_size(inputs) >= 8)
        return g_ascii_strtoll(last, NULL, 10);
    return integer_at(arguments, "Group size");
}

loom_request_event loom_read_request_fields(GStringChunk *names, const json_t *arguments) {
    const json_t *name = json_object_get(arguments, "Collective name"),
                 *count = json_object_get(arguments, "In msg nelems");
    const char *group = json_string_value(json_object_get(arguments, "Process Group Name"));
    return (loom_request_event){
        .op = look_up(operations, json_string_value(name)),
        .is_named = name != NULL,
        .has_count = count != NULL,
        .bytes = bytes_of(json_number_value(count), json_object_get(arguments, "dtype")),
        .group_size = group_size(arguments),
        .destination = integer_at(arguments, "Dst Rank"),
        .source = integer_at(arguments, "Src Rank"),
        .peer_place = -1,
        .group = group ? g_string_chunk_insert_const(names, group) : NULL,
        .ranks = loom_list_text(names, json_object_get(arguments, "Process Group Ranks")),
        .splits = loom_list_text(names, json_object_get(arguments, "In split size"))};
}

loom_request_event loom_read_request_title(const char *title, const json_t *arguments) {
    const json_t *shape = json_array_get(json_object_get(arguments, "Input Dims"), 0);
    const char *arrow = strpbrk(title, "<>");
    loom_request_event own = nothing;
    own.op = look_up(operations, title);
    own.is_title = own.is_named = true;
    own.is_coalescing = g_str_equal(title, "nccl:coalesced");
    double elements = 1;
    for (size_t i = 0; i < json_array_size(shape); i++)
        elements *= json_number_value(json_array_get(shape, i));
    if (json_is_array(shape))
        own.bytes = bytes_of(elements, json_array_get(json_object_get(arguments, "Input type"), 0));
    if (arrow)
        own.peer_place = g_ascii_strtoll(arrow + strspn(arrow, "<->"), NULL, 10);
    return own;
}

static const loom_request_event *or_nothing(const loom_request_event *event) {
    return event ? event : &nothing;
}

int loom_request_op(const loom_request_events *request) {
    return or_nothing(or_nothing(request->fields)->is_named ? request->fields : request->annotation)
        ->op;
}

/* Dst Rank and Src Rank are ranks of the job. Versions without them have the peer's place in its
 * group, as in "nccl:send 0->1". Negative if it was not recorded. */
static int64_t peer_of(const loom_recording *self, const loom_request_events *request, int op) {
    const loom_request_event *fields = or_nothing(request->fields);
    int64_t rank = op == LOOM_OP_SEND ? fields->destination : fields->source,
            place = or_nothing(request->annotation)->peer_place;
    if (rank >= 0 || place < 0)
        return rank;
    if (!fields->group)
        return self->world_size == 2 || MAX(fields->group_size, 0) == self->world_size ? place : -1;
    const json_t *member =
        json_array_get(json_object_get(self->groups, fields->group), (size_t)place);
    return json_is_integer(member) ? json_integer_value(member) : -1;
}

/* Each group pairs its own sends with its own receives. Most are named by a count. */
static uint32_t tag_of(const char *group) {
    guint64 number = 0;
    if (group && !g_ascii_string_to_unsigned(group, 10, 0, INT32_MAX, &number, NULL))
        number = g_str_hash(group) & INT32_MAX;
    return (uint32_t)number;
}

bool loom_recording_add_exchange(loom_recording *self, const loom_request_events *request) {
    const loom_request_event *fields = or_nothing(request->fields),
                             *sized = fields->has_count ? fields : or_nothing(request->annotation);
    const char *group = fields->group;
    int op = loom_request_op(request);
    int64_t size = fields->group_size;
    double bytes = op == LOOM_OP_BARRIER ? 0 : sized->bytes;
    bool lacks_members = !group && op < LOOM_OP_SEND && size > 0 && size < self->world_size;
    if (op < 0 || !(bytes >= 0 && bytes <= 0x1p44) || lacks_members)
        return false;
    loom_recorded_exchange own = {
        .op = (loom_op)op, .bytes = (uint64_t)bytes, .group = group, .splits = fields->splits};
    self->ranks_shown = MAX(self->ranks_shown, size);
    if (group)
        loom_recording_note_group(self, group, fields->ranks, size);
    if (op >= LOOM_OP_SEND) {
        int64_t peer = peer_of(self, request, op);
        if (peer < 0 || peer >= LOOM_MOST_HOSTS)
            return false;
        own.peer = (uint32_t)peer;
        own.tag = tag_of(group);
        self->ranks_shown = MAX(self->ranks_shown, peer + 1);
    }
    g_array_append_val(self->exchanges, own);
    return true;
}

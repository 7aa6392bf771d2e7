/* Reads the XML of MSCCL and RCCL: an <algo> of <gpu>, each of <tb>, each of <step>. It checks what
 * an element can tell by itself. Attributes that do not bear on time or data are passed over. */
#include "scenario/formats/file.h"
#include "workloads/collectives/msccl/schedule.h"

#include <string.h>

enum { IN_FILE, IN_ALGO, IN_GPU, IN_BLOCK, IN_LEAF };

typedef struct {
    loom_msccl *schedule;
    unsigned line;
    int depth;      /* IN_GPU or the like */
    GString *place; /* the file, the line and the element, to blame */
} reader;

typedef struct {
    const char **names;
    const char **values;
} attributes;

#define INDEX(least) LOOM_RANGE(COUNT, least, "16777216")
#define INDEX_OR_NONE INDEX("0"), .keyword = "-1"
#define BYTES LOOM_RANGE(COUNT, "0", "9223372036854775807"), .fallback = "0"

typedef struct {
    loom_msccl own;
    int collective;
} algo_row;

#define LOOM_CONFIG algo_row
static const loom_param algo_params[] = {
    {LOOM_FIELD("coll", collective), /* in the order of `ops` */
     LOOM_CHOICES("allreduce", "allgather", "reduce_scatter", "reducescatter", "alltoall",
                  "broadcast", "reduce", "gather", "scatter", "sendrecv", "custom")},
    {LOOM_FIELD("proto", own.protocol), LOOM_CHOICES("LL", "LL128", "Simple")},
    {LOOM_FIELD("ngpus", own.ranks), INDEX("2")},
    {LOOM_FIELD("nchunksperloop", own.chunks), INDEX("1")},
    {LOOM_FIELD("minBytes", own.least_bytes), BYTES},
    {LOOM_FIELD("maxBytes", own.most_bytes), BYTES},
    {LOOM_FIELD("inplace", own.is_in_place), LOOM_RANGE(COUNT, "0", "1"), .fallback = "0"},
    {0}};
#undef LOOM_CONFIG

static const loom_op ops[] = {LOOM_OP_ALL_REDUCE,     LOOM_OP_ALL_GATHER, LOOM_OP_REDUCE_SCATTER,
                              LOOM_OP_REDUCE_SCATTER, LOOM_OP_ALL_TO_ALL, LOOM_OP_BROADCAST,
                              LOOM_OP_REDUCE,         LOOM_OP_GATHER,     LOOM_OP_SCATTER,
                              LOOM_OP_SEND_RECV};

#define LOOM_CONFIG loom_msccl_gpu
static const loom_param gpu_params[] = {
    {LOOM_KEY(id), INDEX("0")},
    {LOOM_FIELD("i_chunks", chunks[LOOM_MSCCL_INPUT]), INDEX("0")},
    {LOOM_FIELD("o_chunks", chunks[LOOM_MSCCL_OUTPUT]), INDEX("0")},
    {LOOM_FIELD("s_chunks", chunks[LOOM_MSCCL_SCRATCH]), INDEX("0")},
    {0}};
#undef LOOM_CONFIG

#define LOOM_CONFIG loom_msccl_block
static const loom_param block_params[] = {
    {LOOM_KEY(id), INDEX("0")},
    {LOOM_FIELD("send", sink), INDEX_OR_NONE},
    {LOOM_FIELD("recv", source), INDEX_OR_NONE},
    {LOOM_FIELD("chan", channel), LOOM_RANGE(COUNT, "0", "255")},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    loom_msccl_step own;
    int64_t number;
    int type;
} step_row;

#define LOOM_CONFIG step_row
static const loom_param step_params[] = {
    {LOOM_FIELD("s", number), INDEX("0")},
    {LOOM_KEY(type), /* in the order of `actions` */
     LOOM_CHOICES("s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "ra", "nop")},
    {LOOM_FIELD("srcbuf", own.source.buffer), LOOM_CHOICES("i", "o", "s")},
    {LOOM_FIELD("srcoff", own.source.offset), INDEX_OR_NONE},
    {LOOM_FIELD("dstbuf", own.destination.buffer), LOOM_CHOICES("i", "o", "s")},
    {LOOM_FIELD("dstoff", own.destination.offset), INDEX_OR_NONE},
    {LOOM_FIELD("cnt", own.count), INDEX("0")},
    {LOOM_FIELD("depid", own.needed_block), INDEX_OR_NONE},
    {LOOM_FIELD("deps", own.needed_step), INDEX_OR_NONE},
    {LOOM_FIELD("hasdep", own.signals), LOOM_RANGE(COUNT, "0", "1")},
    {0}};

static const unsigned actions[] = {LOOM_MSCCL_READS | LOOM_MSCCL_SENDS,
                                   LOOM_MSCCL_RECEIVES | LOOM_MSCCL_WRITES,
                                   LOOM_MSCCL_RECEIVES | LOOM_MSCCL_WRITES | LOOM_MSCCL_SENDS,
                                   LOOM_MSCCL_RECEIVES | LOOM_MSCCL_READS | LOOM_MSCCL_SENDS,
                                   LOOM_MSCCL_RECEIVES | LOOM_MSCCL_READS | LOOM_MSCCL_WRITES,
                                   LOOM_MSCCL_RECEIVES | LOOM_MSCCL_READS | LOOM_MSCCL_WRITES |
                                       LOOM_MSCCL_SENDS,
                                   LOOM_MSCCL_READS | LOOM_MSCCL_WRITES,
                                   LOOM_MSCCL_READS | LOOM_MSCCL_ADDS | LOOM_MSCCL_WRITES,
                                   LOOM_MSCCL_READS | LOOM_MSCCL_ADDS | LOOM_MSCCL_WRITES,
                                   0};

static loom_msccl_gpu *last_gpu(const reader *self) {
    return loom_msccl_gpu_at(self->schedule, self->schedule->gpus->len - 1);
}

static loom_msccl_block *last_block(const reader *self) {
    return loom_msccl_block_at(self->schedule, self->schedule->blocks->len - 1);
}

/* Names as many of the GPU, the block and its next step as `depth` has. */
static const char *place_of(const reader *self, int depth) {
    g_string_printf(self->place, "%s:%u", self->schedule->path, self->line);
    if (depth >= IN_GPU)
        g_string_append_printf(self->place, ": gpu %d", (int)last_gpu(self)->id);
    if (depth >= IN_BLOCK)
        g_string_append_printf(self->place, ", tb %d", (int)last_block(self)->id);
    if (depth >= IN_LEAF)
        g_string_append_printf(self->place, ", step %u", last_block(self)->step_count);
    return self->place->str;
}

#define refuse(self, depth, error, ...)                                                            \
    loom_refuse(error, &(loom_setting){.source = place_of(self, depth)}, __VA_ARGS__)

static bool read_row(const reader *self, int depth, attributes given, const loom_param *params,
                     void *row, GError **error) {
    g_autoptr(loom_setting) group = loom_setting_new(LOOM_GROUP, NULL, NULL);
    for (const loom_param *param = params; param->name; param++) {
        int count = 0;
        for (size_t i = 0; given.names[i]; i++)
            if (g_ascii_strcasecmp(given.names[i], param->name) == 0 && count++ == 0)
                g_strstrip(loom_setting_put(
                               group, loom_setting_new(LOOM_VALUE, param->name, given.values[i]))
                               ->text);
        if (count > 1 || (count == 0 && !param->fallback))
            return refuse(self, depth, error, "expected the attribute %s%s", param->name,
                          count ? " only once" : "");
    }
    group->source = place_of(self, depth);
    return loom_read(group, params, row, error);
}

static bool read_algo(const reader *self, attributes given, GError **error) {
    if (self->schedule->line)
        return refuse(self, IN_FILE, error, "expected only one <algo> in a file");
    algo_row row = {.own = *self->schedule};
    if (!read_row(self, IN_ALGO, given, algo_params, &row, error))
        return false;
    row.own.line = self->line;
    row.own.is_custom = row.collective == G_N_ELEMENTS(ops);
    row.own.op = row.own.is_custom ? LOOM_OP_GET : ops[row.collective]; /* which is no collective */
    *self->schedule = row.own;
    return !row.own.most_bytes || row.own.most_bytes >= row.own.least_bytes ||
           refuse(self, IN_ALGO, error, "maxBytes: expected at least minBytes, or 0 for no limit");
}

static bool read_gpu(const reader *self, attributes given, GError **error) {
    loom_msccl *schedule = self->schedule;
    loom_msccl_gpu gpu = {.line = self->line,
                          .first_block = schedule->blocks->len,
                          .first_step = schedule->steps->len};
    if (!read_row(self, IN_ALGO, given, gpu_params, &gpu, error))
        return false;
    g_array_append_val(schedule->gpus, gpu);
    return gpu.id < schedule->ranks ||
           refuse(self, IN_GPU, error, "expected an id below ngpus, %d", (int)schedule->ranks);
}

static bool check_peer(const reader *self, const char *name, int64_t peer, GError **error) {
    return (peer < self->schedule->ranks && peer != last_gpu(self)->id) ||
           refuse(self, IN_BLOCK, error, "%s is %d: expected another GPU, from 0 to %d, or -1",
                  name, (int)peer, (int)self->schedule->ranks - 1);
}

static bool read_block(const reader *self, attributes given, GError **error) {
    loom_msccl *schedule = self->schedule;
    loom_msccl_block block = {.line = self->line,
                              .gpu = (uint32_t)last_gpu(self)->id,
                              .first_step = schedule->steps->len};
    if (!read_row(self, IN_GPU, given, block_params, &block, error))
        return false;
    g_array_append_val(schedule->blocks, block);
    last_gpu(self)->block_count++;
    schedule->channels = MAX(schedule->channels, (uint32_t)block.channel + 1);
    return check_peer(self, "send", block.sink, error) &&
           check_peer(self, "recv", block.source, error);
}

static bool check_slot(const reader *self, const char *name, loom_msccl_slot slot, int64_t count,
                       GError **error) {
    int64_t chunks = last_gpu(self)->chunks[slot.buffer];
    return (slot.offset >= 0 && slot.offset + count <= chunks) ||
           refuse(self, IN_LEAF, error,
                  "%s is %d and cnt is %d: expected chunks within the GPU's %c_chunks, %d", name,
                  (int)slot.offset, (int)count, "ios"[slot.buffer], (int)chunks);
}

static bool check_step(const reader *self, const loom_msccl_step *step, GError **error) {
    const loom_msccl_block *block = last_block(self);
    if (step->actions & LOOM_MSCCL_SENDS && block->sink == LOOM_MSCCL_NONE)
        return refuse(self, IN_LEAF, error, "it sends: expected a GPU as its tb's send");
    if (step->actions & LOOM_MSCCL_RECEIVES && block->source == LOOM_MSCCL_NONE)
        return refuse(self, IN_LEAF, error, "it receives: expected a GPU as its tb's recv");
    if (step->actions && (step->count < 1 || step->count > self->schedule->chunks))
        return refuse(self, IN_LEAF, error, "cnt is %d: expected 1 to nchunksperloop, %d",
                      (int)step->count, (int)self->schedule->chunks);
    return (!(step->actions & LOOM_MSCCL_READS) ||
            check_slot(self, "srcoff", step->source, step->count, error)) &&
           (!(step->actions & LOOM_MSCCL_WRITES) ||
            check_slot(self, "dstoff", step->destination, step->count, error));
}

static bool read_step(const reader *self, attributes given, GError **error) {
    loom_msccl_block *block = last_block(self);
    step_row row = {.own.line = self->line};
    if (!read_row(self, IN_LEAF, given, step_params, &row, error))
        return false;
    if (row.number != block->step_count)
        return refuse(self, IN_LEAF, error, "s is %d: expected steps numbered in order, from 0",
                      (int)row.number);
    row.own.actions = actions[row.type];
    if (!check_step(self, &row.own, error))
        return false;
    g_array_append_val(self->schedule->steps, row.own);
    block->sent_chunks += row.own.actions & LOOM_MSCCL_SENDS ? (uint64_t)row.own.count : 0;
    block->step_count++;
    last_gpu(self)->step_count++;
    return true;
}

static void open_element(GMarkupParseContext *context G_GNUC_UNUSED, const char *name,
                         const char **names, const char **values, void *data, GError **error) {
    static const struct {
        const char *name;
        bool (*read)(const reader *self, attributes given, GError **error);
    } children[] = {
        {"algo", read_algo}, {"gpu", read_gpu}, {"tb", read_block}, {"step", read_step}};
    reader *self = data;
    if (self->depth == IN_LEAF)
        (void)refuse(self, IN_GPU, error, "expected the element before <%.40s> to end", name);
    else if (self->depth == IN_GPU && g_ascii_strcasecmp(name, "copy") == 0)
        self->depth = IN_LEAF; /* older tools write these, and MSCCL passes over them */
    else if (g_ascii_strcasecmp(name, children[self->depth].name) != 0)
        (void)refuse(self, self->depth, error, "expected <%s>; got <%.40s>",
                     children[self->depth].name, name);
    else if (children[self->depth].read(self, (attributes){names, values}, error))
        self->depth++;
}

static void close_element(GMarkupParseContext *context, const char *name G_GNUC_UNUSED, void *data,
                          GError **error G_GNUC_UNUSED) {
    ((reader *)data)->depth =
        (int)g_slist_length((GSList *)g_markup_parse_context_get_element_stack(context)) - 1;
}

static void take_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, size_t length,
                      void *data, GError **error) {
    const reader *self = data;
    size_t blank = 0;
    while (blank < length && g_ascii_isspace(text[blank]))
        blank++;
    if (blank < length)
        (void)refuse(self, MIN(self->depth, IN_GPU), error,
                     "expected only elements; there is text before this one");
}

static bool is_comment(const char *line) {
    return line[strspn(line, " \t")] == '#' && !strstr(line, "-->");
}

bool loom_msccl_read(loom_msccl *schedule, GError **error) {
    static const GMarkupParser handlers = {open_element, close_element, take_text, NULL, NULL};
    g_autofree char *text = loom_read_text(schedule->path, error);
    if (!text)
        return false;
    g_autoptr(GString) place = g_string_new(NULL);
    g_autoptr(GError) problem = NULL;
    reader self = {.schedule = schedule, .place = place};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&handlers, 0, &self, NULL);
    /* Line by line, as GMarkup's own count is one too high for a tag that ends its line. */
    for (char *line = text, *end; !problem && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        self.line++;
        if (!is_comment(line) && g_markup_parse_context_parse(context, line, -1, &problem))
            g_markup_parse_context_parse(context, "\n", 1, &problem);
    }
    self.line = MAX(self.line, 1);
    if (!problem && g_markup_parse_context_end_parse(context, &problem))
        return schedule->line || refuse(&self, IN_FILE, error, "expected an <algo>");
    if (problem->domain == LOOM_ERROR)
        return loom_fail(error, LOOM_ERROR_INPUT, "%s", problem->message);
    const char *cause = strstr(problem->message, ": "); /* after its own line */
    return refuse(&self, self.depth == IN_BLOCK ? IN_LEAF : MIN(self.depth, IN_GPU), error,
                  "expected well-formed XML: %s", cause ? cause + 2 : problem->message);
}

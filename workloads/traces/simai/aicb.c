/* Reads AICB's CSV into rows, and finds the job's degrees from the sizes of their groups. A file
 * is one table, or has one for each stage of a pipeline, under a title such as "[ pp_stage0: ". */
#include "scenario/formats/csv.h"
#include "workloads/job/kind.h"
#include "workloads/traces/simai/simai.h"

#include <math.h>
#include <string.h>

typedef struct {
    int type;      /* an index into the column's choices */
    int role;      /* an index into the column's choices */
    int way;       /* an index into the column's choices */
    int64_t ranks; /* in its group, or LOOM_AUTO */
    int64_t bytes;
    double time;
} row_config;

#define LOOM_CONFIG row_config
static const loom_param type_column[] = {
    {LOOM_FIELD("comm_type", type),
     LOOM_CHOICES("CommType.all_reduce", "CommType.all_gather", "CommType.all_gather_into_tensor",
                  "CommType.reduce_scatter", "CommType.reduce_scatter_tensor",
                  "CommType.all_to_all", "CommType.broadcast", "CommType.reduce",
                  "CommType.barrier", "CommType.isend", "CommType.irecv", "CommType.computation",
                  "CommType.epoch_end")},
    {0}};
/* By those choices. The last two have no operation. */
static const loom_op ops[] = {
    LOOM_OP_ALL_REDUCE,     LOOM_OP_ALL_GATHER, LOOM_OP_ALL_GATHER, LOOM_OP_REDUCE_SCATTER,
    LOOM_OP_REDUCE_SCATTER, LOOM_OP_ALL_TO_ALL, LOOM_OP_BROADCAST,  LOOM_OP_REDUCE,
    LOOM_OP_BARRIER,        LOOM_OP_SEND,       LOOM_OP_RECV};
enum { COMPUTATION = G_N_ELEMENTS(ops), EPOCH_END };

static const char *const group_names[] = {
    "CommGroup.tp_group",        "CommGroup.dp_group",    "CommGroup.ep_group",
    "CommGroup.ep_dp_group",     "CommGroup.ep_tp_group", "CommGroup.pp_group",
    "CommGroup.embedding_group", "CommGroup.all",         NULL};

static const loom_param exchange_columns[] = {
    {LOOM_FIELD("comm_group", role), .type = LOOM_PARAM_CHOICE, .choices = group_names},
    {LOOM_FIELD("comm_group_size", ranks), LOOM_RANK_NUMBER("1"), .keyword = "None",
     .fallback = "None"},
    {LOOM_FIELD("msg_size", bytes), LOOM_MESSAGE_SIZE("0")},
    {0}};
static const loom_param way_column[] = {
    {LOOM_FIELD("additional", way),
     LOOM_CHOICES("send_prev", "send_next", "recv_prev", "recv_next")},
    {0}};
static const loom_param time_column[] = {{LOOM_FIELD("_elapsed_time", time),
                                          LOOM_RANGE(RATIO, "0", "86400000000000"),
                                          .keyword = "None", .fallback = "None"},
                                         {0}};

typedef struct {
    loom_aicb_tables tables;
    GArray *title_lines; /* of the stages, as unsigned */
    GStringChunk *names;
    int64_t sizes[LOOM_SIMAI_ROLES]; /* of the groups, or 0 */
    bool is_used[LOOM_SIMAI_ROLES];
    int64_t rows;
    int64_t untimed; /* rows of computation */
} reader;

static const char *text_of(const loom_setting *row, const char *column) {
    const loom_setting *cell = loom_setting_find(row, column);
    return cell ? cell->text : "";
}

/* Blanks out the stages' titles, which are no rows of a table, and notes their lines. */
static bool take_titles(reader *self, char *text, GError **error) {
    unsigned line = 1;
    for (; *text; line++) {
        size_t length = strcspn(text, "\n");
        const char *title = text + strspn(text, "\"[ \t");
        if (g_ascii_strncasecmp(title, "pp_stage", strlen("pp_stage")) == 0) {
            if (g_ascii_strtoull(title + strlen("pp_stage"), NULL, 10) != self->title_lines->len)
                return loom_fail(error, LOOM_ERROR_INPUT, "%s:%u: expected the table of pp_stage%u",
                                 self->tables.path, line, self->title_lines->len);
            g_array_append_val(self->title_lines, line);
            memset(text, ' ', length);
        }
        text += length + (text[length] != '\0');
    }
    return true;
}

static void add_table(reader *self) {
    g_ptr_array_add(self->tables.stages, g_array_new(FALSE, FALSE, sizeof(loom_aicb_row)));
}

/* Megatron sends to a neighbour and receives from it in one batch, so the send must not wait. */
static void add_row(reader *self, loom_aicb_row own) {
    GPtrArray *stages = self->tables.stages;
    while (stages->len < self->title_lines->len &&
           g_array_index(self->title_lines, unsigned, stages->len) < own.line)
        add_table(self);
    GArray *rows = stages->pdata[stages->len - 1];
    const loom_aicb_row *last =
        rows->len ? &g_array_index(rows, loom_aicb_row, rows->len - 1) : NULL;
    bool is_batch = last && last->op == LOOM_OP_RECV && own.op == LOOM_OP_SEND &&
                    last->neighbour == own.neighbour;
    g_array_insert_val(rows, rows->len - is_batch, own);
}

/* AICB sleeps for a workload's time in nanoseconds. A log has bandwidths too, and milliseconds. */
static bool read_computation(reader *self, loom_setting *row, loom_aicb_row *own, GError **error) {
    row_config cells;
    if (!loom_read(row, time_column, &cells, error))
        return false;
    double unit = g_ascii_isdigit(*text_of(row, "algbw")) ? 1e6 * LOOM_NS : LOOM_NS;
    own->computes = true;
    own->duration = llround(CLAMP(cells.time * unit, 0, LOOM_DAY));
    self->untimed += cells.time < 0;
    return true;
}

/* A send's or a receive's row gives its group's size as 1, whatever that is. */
static bool read_neighbour(loom_setting *row, loom_aicb_row *own, GError **error) {
    row_config cells;
    if (!loom_read(row, way_column, &cells, error))
        return false;
    own->neighbour = cells.way % 2 ? 1 : -1;
    return (own->role == LOOM_SIMAI_PP && (cells.way < 2) == (own->op == LOOM_OP_SEND)) ||
           loom_refuse(error, row,
                       "expected a pp_group, and send_ for an isend or recv_ for an irecv");
}

static bool read_exchange(reader *self, loom_setting *row, loom_aicb_row *own, GError **error) {
    row_config cells;
    if (!loom_read(row, exchange_columns, &cells, error))
        return false;
    own->role = (loom_simai_role)cells.role;
    own->bytes = own->op == LOOM_OP_BARRIER ? 0 : cells.bytes;
    self->is_used[own->role] = true;
    if (own->op >= LOOM_OP_SEND)
        return read_neighbour(row, own, error);
    int64_t *size = &self->sizes[own->role];
    if (cells.ranks != LOOM_AUTO && *size && *size != cells.ranks)
        return loom_refuse(error, row, "its group has %d ranks, and %d in an earlier row",
                           (int)cells.ranks, (int)*size);
    *size = MAX(*size, cells.ranks);
    return true;
}

static bool take_row(void *context, loom_setting *row, GError **error) {
    reader *self = context;
    row_config cells;
    if (g_ascii_strcasecmp(text_of(row, "comm_type"), "comm_type") == 0)
        return true; /* each stage's table has the header */
    if (!loom_read(row, type_column, &cells, error))
        return false;
    if (cells.type == EPOCH_END)
        return true;
    loom_aicb_row own = {.name = g_string_chunk_insert_const(self->names, text_of(row, "stage")),
                         .line = row->line,
                         .op = cells.type == COMPUTATION ? 0 : ops[cells.type]};
    if (!(cells.type == COMPUTATION ? read_computation : read_exchange)(self, row, &own, error))
        return false;
    add_row(self, own);
    return ++self->rows < LOOM_MOST_TASKS / 2 || loom_refuse(error, row, "too many rows");
}

static bool check_size(const reader *self, loom_simai_role role, double size, const char *reason,
                       GError **error) {
    return !self->sizes[role] || (double)self->sizes[role] == size ||
           loom_fail(error, LOOM_ERROR_INPUT, "%s: %s has %d ranks: expected %.0f, %s",
                     self->tables.path, group_names[role], (int)self->sizes[role], size, reason);
}

static bool check_known(const reader *self, loom_simai_role role, bool is_known, GError **error) {
    return is_known || !self->is_used[role] ||
           loom_fail(error, LOOM_ERROR_INPUT,
                     "%s: expected a comm_group_size in some collective of %s", self->tables.path,
                     group_names[role]);
}

/* The experts' two groups divide the data-parallel one between them. */
static bool find_degrees(const reader *self, loom_simai_job *job, GError **error) {
    const int64_t *sizes = self->sizes;
    int64_t data = sizes[LOOM_SIMAI_DP], copies = sizes[LOOM_SIMAI_DP_EP],
            stages = self->tables.stages->len;
    job->tp = MAX(sizes[LOOM_SIMAI_TP], 1);
    job->pp = stages > 1 ? stages : MAX(sizes[LOOM_SIMAI_PP], 1);
    job->ep = sizes[LOOM_SIMAI_EP]      ? sizes[LOOM_SIMAI_EP]
              : sizes[LOOM_SIMAI_EP_TP] ? MAX(sizes[LOOM_SIMAI_EP_TP] / job->tp, 1)
              : copies                  ? MAX(data / copies, 1)
                                        : 1;
    job->dp = data ? data : job->ep * copies;
    double gpus = (double)job->tp * (double)job->dp * (double)job->pp;
    job->gpus = job->dp ? (int64_t)MIN(gpus, LOOM_MOST_HOSTS + 1) : sizes[LOOM_SIMAI_ALL];
    if (copies && job->ep * copies != job->dp)
        return loom_fail(
            error, LOOM_ERROR_INPUT,
            "%s: ep_group has %d ranks and ep_dp_group %d: expected their product to be "
            "dp_group's %d",
            self->tables.path, (int)job->ep, (int)copies, (int)data);
    return check_known(self, LOOM_SIMAI_TP, sizes[LOOM_SIMAI_TP], error) &&
           check_known(self, LOOM_SIMAI_PP, stages > 1 || sizes[LOOM_SIMAI_PP], error) &&
           check_size(self, LOOM_SIMAI_PP, (double)job->pp, "one for each stage's table", error) &&
           check_size(self, LOOM_SIMAI_EP_TP, (double)(job->tp * job->ep), "which is tp × ep",
                      error) &&
           (!job->dp || check_size(self, LOOM_SIMAI_ALL, gpus, "which is tp × dp × pp", error));
}

static void warn_of_gaps(const reader *self, loom_simai_job *job, loom_scenario *scenario) {
    const int64_t *sizes = self->sizes;
    const loom_setting file = {.source = g_intern_string(self->tables.path), .line = 1};
    job->experts_fill_dp = !sizes[LOOM_SIMAI_EP] && !sizes[LOOM_SIMAI_EP_TP] &&
                           !sizes[LOOM_SIMAI_DP_EP] &&
                           (self->is_used[LOOM_SIMAI_EP] || self->is_used[LOOM_SIMAI_EP_TP] ||
                            self->is_used[LOOM_SIMAI_DP_EP]);
    if (job->experts_fill_dp)
        loom_warn(scenario, &file,
                  "no row gives the size of ep_group, so it is taken to be all of dp_group; "
                  "a comm_group_size in one of its rows sets it");
    if (self->untimed)
        loom_warn(scenario, &file,
                  "computation with no _elapsed_time takes no time: %s of its rows",
                  loom_show_count(self->untimed).text);
}

bool loom_simai_read_aicb(loom_simai_job *job, char *text, const char *path,
                          loom_scenario *scenario, GError **error) {
    static const loom_param columns[] = {{.name = "comm_type"},
                                         {.name = "comm_group"},
                                         {.name = "comm_group_size", LOOM_RANK_NUMBER("1")},
                                         {.name = "msg_size", LOOM_MESSAGE_SIZE("0")},
                                         {.name = "stage"},
                                         {.name = "dst"},
                                         {.name = "src"},
                                         {.name = "additional"},
                                         {.name = "_elapsed_time"},
                                         {.name = "algbw"},
                                         {.name = "busbw"},
                                         {.name = "count"},
                                         {0}};
    g_autoptr(GPtrArray) stages = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) title_lines = g_array_new(FALSE, FALSE, sizeof(unsigned));
    g_autoptr(GStringChunk) names = g_string_chunk_new(1024);
    reader self = {.tables = {path, stages}, .title_lines = title_lines, .names = names};
    add_table(&self);
    if (!take_titles(&self, text, error) ||
        !loom_parse_csv(text, path, columns, NULL, take_row, &self, error))
        return false;
    if (self.rows == 0 || stages->len < title_lines->len)
        return loom_fail(error, LOOM_ERROR_INPUT, "%s: expected rows of collectives%s", path,
                         self.rows ? " under its last title" : "");
    warn_of_gaps(&self, job, scenario);
    return find_degrees(&self, job, error) && loom_aicb_write_stages(job, &self.tables, error);
}

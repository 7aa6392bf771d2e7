/* The `dlrm` kind is a recommendation model. This file declares its keys, reads its tables and
 * builds its job. */
#include "workloads/dlrm/dlrm.h"

#include "workloads/job/kind.h"

enum { MOST_TABLES = 1 << 16, USUAL_BATCH = 65536 };

const char *const loom_sharding_names[] = {"auto", "table", "column", "row", "replicated", NULL};
static const char *const sources[] = {"uniform", "zipf", "production", NULL};

/* Rows and pooling of MLPerf's DLRM-DCNv2, from mlcommons/training. */
static const int64_t mlperf_tables[][2] = {
    {40000000, 3}, {39060, 2},     {17295, 1},      {7424, 2},      {20265, 6},   {3, 1},
    {7122, 1},     {1543, 1},      {63, 1},         {40000000, 7},  {3067956, 3}, {405282, 8},
    {10, 1},       {2209, 6},      {11938, 9},      {155, 5},       {4, 1},       {976, 1},
    {14, 1},       {40000000, 12}, {40000000, 100}, {40000000, 27}, {590152, 10}, {12973, 3},
    {108, 1},      {36, 1}};

#define DIMENSION LOOM_RANGE(COUNT, "1", "8191")
#define SHARDS LOOM_RANGE(COUNT, "1", "8192")
#define LOOM_CONFIG loom_embedding
static const loom_param table_params[] = {
    {LOOM_KEY(rows), LOOM_RANGE(COUNT, "1", "4294967295"), .help = "Rows of the table."},
    {LOOM_KEY(dimension), DIMENSION, .fallback = "", .help = "Its own, in place of the job's."},
    {LOOM_KEY(pooling), LOOM_RANGE(RATIO, "0.001", "100000"), .fallback = "1",
     .help = "Rows that a sample reads and sums, on average."},
    {LOOM_KEY(count), LOOM_RANGE(COUNT, "1", "65536"), .fallback = "1", .help = "Tables like it."},
    {LOOM_KEY(sharding), .type = LOOM_PARAM_CHOICE, .choices = loom_sharding_names, .fallback = "",
     .help = "Its own, in place of the job's."},
    {LOOM_KEY(shards), SHARDS, .fallback = "", .help = "Its own, in place of the job's."},
    {0}};
#undef LOOM_CONFIG

#define LOOM_CONFIG loom_dlrm
#define WIDTHS .type = LOOM_PARAM_NUMBERS, LOOM_RANGE(COUNT, "1", "1000000")
#define POOLED .only_if = "exchange = pooled"
static const loom_param params[] = {
    {LOOM_FIELD("mode", serves), LOOM_CHOICES("training", "inference"), .fallback = "training",
     .help = "A whole step, or its forward pass."},
    {LOOM_KEY(ranks), LOOM_RANK_NUMBER("1"), .fallback = "auto",
     .help = "Ranks that take part. auto: one on every GPU."},
    {LOOM_FIELD("global_batch", batch), LOOM_RANGE(COUNT, "1", "1e8"), .fallback = "auto",
     .help = "Samples in a step. auto: 65,536, or all that a shorter index file has."},
    {LOOM_FIELD("tables", table_list), .type = LOOM_PARAM_GROUPS, .members = table_params,
     .fallback = "", .help = "The embedding tables. Without it, the 26 of MLPerf's DLRM-DCNv2."},
    {LOOM_KEY(dimension), DIMENSION, .fallback = "128", .help = "Elements in a table's row."},
    {LOOM_KEY(exchange), LOOM_CHOICES("pooled", "get", "get_reduce"), .fallback = "pooled",
     .help = "How rows reach their samples: summed by their holders and sent all-to-all; fetched "
             "one by one; or fetched through switches that cache and sum them (TRACI)."},
    {LOOM_KEY(sharding), .type = LOOM_PARAM_CHOICE, .choices = loom_sharding_names,
     .fallback = "auto", POOLED,
     .help =
         "A table is on one rank, cut by columns or rows, or on all. auto: the planner's choice."},
    {LOOM_KEY(shards), SHARDS, .fallback = "auto", POOLED,
     .help =
         "Parts of a table that is said to be cut. auto: by rows one for each rank, by columns 4."},
    {LOOM_KEY(indices), .type = LOOM_PARAM_PATH, .choices = sources, .fallback = "uniform",
     .help = "Which rows are read: any alike, by Zipf's law, as often as in Meta's production "
             "batches, or as a file says that has a line for each sample."},
    {LOOM_KEY(zipf_exponent), LOOM_RANGE(RATIO, "0.01", "10"), .fallback = "1",
     .only_if = "indices = zipf", .help = "Row k is read in proportion to 1 / k to this power."},
    {LOOM_KEY(prefetch), .type = LOOM_PARAM_FLAG, .fallback = "true", POOLED,
     .help = "Whether a step exchanges the next one's indices beside its compute, and not its own "
             "first."},
    {LOOM_KEY(element_bytes), LOOM_RANGE(COUNT, "1", "8"), .fallback = "4",
     .help = "Of a weight, or an element of a table's row."},
    {LOOM_KEY(exchange_bytes), LOOM_RANGE(COUNT, "1", "8"), .fallback = "auto",
     .help = "Of a sum's element or a gradient, as it is sent. auto: 2, as MLPerf's submissions "
             "send; but element_bytes if that is less, or if rows are fetched."},
    {LOOM_KEY(holders), LOOM_CHOICES("gpu", "host", "auto"), .fallback = "auto", POOLED,
     .help = "What holds a shard. A host's GPUs share its rows, add up their sums over NVLink, and "
             "send each along one rail. auto: a host, in a job of several whole ones."},
    {LOOM_KEY(index_bytes), LOOM_RANGE(COUNT, "1", "8"), .fallback = "4", POOLED,
     .help = "Of an index, or the length of a sample's list of them."},
    {LOOM_KEY(dense_features), LOOM_RANGE(COUNT, "1", "1000000"), .fallback = "13",
     .help = "Inputs of the bottom MLP."},
    {LOOM_FIELD("bottom_mlp", bottom), WIDTHS, .fallback = "[512, 256, 128]",
     .help = "Its layers' widths."},
    {LOOM_FIELD("top_mlp", top), WIDTHS, .fallback = "[1024, 1024, 512, 256, 1]",
     .help = "Those of the MLP after the interaction."},
    {LOOM_KEY(cross_layers), LOOM_RANGE(COUNT, "0", "1000"), .fallback = "3",
     .help = "Low-rank cross layers, as the interaction. 0: dot products of all pairs instead."},
    {LOOM_KEY(cross_rank), LOOM_RANGE(COUNT, "1", "1000000"), .fallback = "512",
     .only_if = "cross_layers != 0", .help = "Their rank."},
    {LOOM_KEY(must_fit), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .help =
         "Whether tables that do not fit in memory are refused, so that a sweep leaves them out."},
    {0}};

static void clear_table(void *data) {
    loom_embedding *table = data;
    g_clear_pointer(&table->starts, g_array_unref);
    g_clear_pointer(&table->indices, g_array_unref);
    g_free(table->holders);
}

static void set_used(const loom_setting *group, const char *key, bool used) {
    if (loom_setting_find(group, key))
        loom_setting_find(group, key)->used = used;
}

static bool settle_shards(const loom_dlrm *dlrm, loom_embedding *table, GError **error) {
    int64_t ranks = loom_dlrm_holders(dlrm);
    bool is_cut = table->sharding == LOOM_SHARD_COLUMN || table->sharding == LOOM_SHARD_ROW;
    loom_setting *own = loom_setting_find(table->setting, "shards");
    set_used(table->setting, "shards", is_cut && dlrm->exchange == LOOM_POOLED);
    set_used(table->setting, "sharding", dlrm->exchange == LOOM_POOLED);
    set_used(table->setting, "pooling", dlrm->source != LOOM_FROM_FILE);
    if (dlrm->exchange != LOOM_POOLED) {
        table->sharding = LOOM_SHARD_ROW;
        table->shards = ranks;
        return true;
    }
    if (is_cut && !own)
        set_used(dlrm->job->keys, "shards", true);
    int64_t most = table->sharding == LOOM_SHARD_COLUMN ? MIN(ranks, table->dimension) : ranks;
    if (!is_cut || table->shards == LOOM_AUTO)
        table->shards = !is_cut ? 1 : table->sharding == LOOM_SHARD_ROW ? ranks : MIN(most, 4);
    return table->shards <= most ||
           loom_refuse(error, own ? own : loom_job_key(dlrm->job, "shards"),
                       "expected at most %d, as each shard needs a %s%s", (int)most,
                       dlrm->holder_gpus > 1 ? "host" : "rank",
                       table->sharding == LOOM_SHARD_COLUMN ? " and a column" : "");
}

static bool settle_holders(loom_dlrm *dlrm, GError **error) {
    const loom_job *job = dlrm->job;
    uint32_t gpus = (uint32_t)job->plan.ranks_per_host;
    bool has_hosts = job->settings.nvlink && gpus > 1 && job->plan.ranks > gpus;
    bool by_host = dlrm->holders == LOOM_USUAL_HOLDERS
                       ? dlrm->exchange == LOOM_POOLED && job->plan.ranks % gpus == 0
                       : dlrm->holders == LOOM_HELD_BY_HOSTS;
    dlrm->holder_gpus = by_host && has_hosts ? gpus : 1;
    if (!has_hosts)
        set_used(job->keys, "holders", false);
    return job->plan.ranks % dlrm->holder_gpus == 0 ||
           loom_refuse(error, loom_job_key(job, "holders"),
                       "hosts can hold shards only if each has all its %u ranks", gpus);
}

static bool read_tables(loom_dlrm *dlrm, GError **error) {
    guint count =
        dlrm->table_list ? loom_groups_count(dlrm->table_list) : G_N_ELEMENTS(mlperf_tables);
    set_used(dlrm->job->keys, "shards", false);
    for (guint i = 0; i < count; i++) {
        loom_embedding table = {.dimension = dlrm->dimension,
                                .count = 1,
                                .shards = dlrm->shards,
                                .sharding = dlrm->sharding,
                                .setting =
                                    dlrm->table_list ? loom_groups_at(dlrm->table_list, i) : NULL};
        if (!table.setting) {
            table.rows = mlperf_tables[i][0];
            table.pooling = (double)mlperf_tables[i][1];
        } else if (!loom_read(table.setting, table_params, &table, error)) {
            return false;
        }
        if (!settle_shards(dlrm, &table, error))
            return false;
        for (int64_t copy = 0; copy < table.count && dlrm->tables->len <= MOST_TABLES; copy++)
            g_array_append_val(dlrm->tables, table);
    }
    return (count > 0 && dlrm->tables->len <= MOST_TABLES) ||
           loom_refuse(error, dlrm->table_list, "expected 1 to %d tables", MOST_TABLES);
}

static bool check_size(const loom_dlrm *dlrm, GError **error) {
    const loom_job *job = dlrm->job;
    double all = 0, most = 0;
    for (guint i = 0; i < dlrm->tables->len; i++) {
        all += (double)dlrm->batch * loom_dlrm_table(dlrm, i)->pooling;
        most = MAX(most, (double)dlrm->batch * loom_dlrm_table(dlrm, i)->pooling);
    }
    if (dlrm->batch < job->plan.ranks)
        return loom_refuse(error, loom_job_key(job, "global_batch"),
                           "%d samples are too few: expected at least one for each of %u ranks",
                           (int)dlrm->batch, job->plan.ranks);
    bool are_all_kept = dlrm->exchange != LOOM_POOLED;
    if (are_all_kept)
        all = MAX(all, (double)dlrm->batch * dlrm->tables->len);
    return (are_all_kept ? all : most) <= LOOM_MOST_LOOKUPS ||
           loom_refuse(error, loom_job_key(job, "global_batch"),
                       "too large: expected at most %s look-ups %s",
                       loom_show_count(LOOM_MOST_LOOKUPS).text,
                       are_all_kept ? "in a step that gets its rows" : "of one table");
}

static bool check_fabric(const loom_dlrm *dlrm, GError **error) {
    const loom_job *job = dlrm->job;
    if (job->plan.ranks > LOOM_MOST_DLRM_RANKS)
        return loom_refuse(error, loom_job_key(job, "ranks"),
                           "%u are too many: expected at most %d", job->plan.ranks,
                           LOOM_MOST_DLRM_RANKS);
    if (dlrm->bottom.count == 0 || dlrm->top.count == 0)
        return loom_refuse(error, loom_job_key(job, dlrm->top.count ? "bottom_mlp" : "top_mlp"),
                           "expected at least one layer");
    if (dlrm->exchange == LOOM_POOLED)
        return true;
    if (!job->network.runs_offloads || !loom_graph_is_flawless(job->graph))
        return loom_refuse(error, loom_job_key(job, "exchange"),
                           "rows are got packet by packet, with no recovery: expected fidelity "
                           "packet, and links that lose and reorder nothing");
    for (uint32_t rank = 1; rank < job->plan.ranks; rank++)
        if (!loom_routes_join(job->routes, loom_job_address(job, 0), loom_job_address(job, rank)))
            return loom_refuse(error, loom_job_key(job, "exchange"),
                               "the NIC of rank 0 cannot reach that of rank %u", rank);
    return true;
}

static bool check_memory(const loom_dlrm *dlrm, GError **error) {
    return loom_job_check_memory(dlrm->job, dlrm->must_fit, "the tables do not fit",
                                 "more ranks, or sharding by rows, would help", error);
}

/* What the dense part, and the sums of a rank's own samples, leave of a GPU's memory. */
static double room_for_tables(const loom_dlrm *dlrm) {
    double room = (double)(dlrm->job->plan.row.capacity_bytes -
                           loom_memory_total(loom_dlrm_dense_memory(dlrm)));
    for (guint i = 0; i < dlrm->tables->len; i++)
        room -= (double)dlrm->batch / dlrm->job->plan.ranks *
                (double)(loom_dlrm_table(dlrm, i)->dimension * dlrm->element_bytes);
    return room;
}

static bool build(loom_job *job, const void *config, GError **error) {
    loom_dlrm dlrm = *(const loom_dlrm *)config;
    g_autoptr(GArray) tables = dlrm.tables = g_array_new(FALSE, FALSE, sizeof(loom_embedding));
    g_array_set_clear_func(tables, clear_table);
    dlrm.job = job;
    if (dlrm.exchange_bytes == LOOM_AUTO)
        dlrm.exchange_bytes =
            dlrm.exchange == LOOM_POOLED ? MIN(2, dlrm.element_bytes) : dlrm.element_bytes;
    while (sources[dlrm.source] && !g_str_equal(sources[dlrm.source], dlrm.indices))
        dlrm.source++;
    loom_machine_use(&job->graph->machine, LOOM_COMPUTE_KEYS);
    if (!loom_job_count_ranks(job, dlrm.ranks, error) || !check_fabric(&dlrm, error) ||
        !settle_holders(&dlrm, error) || !read_tables(&dlrm, error))
        return false;
    bool may_shrink = dlrm.batch == LOOM_AUTO;
    dlrm.batch = may_shrink ? USUAL_BATCH : dlrm.batch;
    if ((dlrm.source == LOOM_FROM_FILE && !loom_dlrm_read_indices(&dlrm, may_shrink, error)) ||
        !check_size(&dlrm, error))
        return false;
    job->plan.row =
        (loom_job_row){.samples = dlrm.batch, .capacity_bytes = job->graph->machine.memory};
    loom_program_begin(job);
    loom_dlrm_plan(&dlrm, room_for_tables(&dlrm));
    loom_dlrm_exchange exchange = loom_dlrm_exchange_of(&dlrm);
    loom_dlrm_add_steps(&dlrm, &exchange);
    g_free(exchange.loads);
    if (job->plan.row.rows_read == 0 && dlrm.source != LOOM_UNIFORM)
        loom_warn(job->scenario, loom_job_key(job, "indices"),
                  "has no effect, as no table is sharded by rows");
    return check_memory(&dlrm, error) && loom_program_finish(job, error);
}

const loom_workload_ops loom_dlrm_workload = {
    {"dlrm", params, sizeof(loom_dlrm), loom_collective_params}, build, false};

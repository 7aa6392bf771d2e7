/* Shards the embedding tables. It cuts them until no shard costs much more than a rank's fair
 * share, and deals the shards out, the costliest first, to the least loaded ranks that have
 * room. Cutting adds traffic, so it tries several limits and keeps the plan whose busiest rank
 * is least busy. */
#include "workloads/dlrm/dlrm.h"
#include "workloads/llm/model/roofline.h"

#include <math.h>

enum { LEAST_COLUMNS = 16, OPTIMIZER_BYTES = 4 };

/* One way to cut a table. */
typedef struct {
    uint32_t table;  /* its index */
    uint32_t shards; /* how many */
    loom_sharding sharding;
    double cost;  /* picoseconds of a step, for each shard */
    double bytes; /* of memory, for each shard */
} table_split;

typedef struct {
    uint32_t rank;
    double cost;  /* picoseconds of a step */
    double bytes; /* of memory */
} rank_load;

typedef struct {
    const loom_dlrm *dlrm;
    double room;       /* bytes of a GPU that tables may take */
    double limit;      /* picoseconds that a shard should cost at most */
    bool memory_first; /* the largest shards are dealt first, and not the costliest */
    bool replicates;   /* small tables are copied to every rank */
} strategy;

static table_split cut(const loom_dlrm *dlrm, uint32_t number, loom_sharding sharding,
                       uint32_t shards) {
    const loom_embedding *table = loom_dlrm_table(dlrm, number);
    const loom_job *job = dlrm->job;
    double batch = (double)dlrm->batch, passes = dlrm->serves ? 1 : 2;
    double width = (double)(table->dimension * dlrm->element_bytes) /
                   (sharding == LOOM_SHARD_COLUMN ? shards : 1);
    double share = sharding == LOOM_SHARD_ROW ? 1.0 / shards : 1;
    double lookups = batch * table->pooling * share;
    double sent =
        (lookups + batch * (sharding == LOOM_SHARD_ROW)) * (double)dlrm->index_bytes +
        passes * batch * width * (double)dlrm->exchange_bytes / (double)dlrm->element_bytes;
    /* A replica has dense gradients, and as much state for the optimiser. */
    double training_bytes = sharding == LOOM_SHARD_REPLICATED ? 2 * width : OPTIMIZER_BYTES;
    return (table_split){
        number, shards, sharding,
        loom_memory_time(&job->graph->machine, (2 * passes - 1) * lookups * width) +
            sent * LOOM_BYTE_AT_1BPS /
                (double)loom_graph_line_rate(job->graph, loom_job_host(job, 0)),
        (double)table->rows * share * (width + (passes - 1) * training_bytes) /
            (sharding == LOOM_SHARD_REPLICATED ? 1 : dlrm->holder_gpus)};
}

/* Lower is better: what fits, then what keeps to the limit, then the least work in all. */
static bool is_better(const strategy *own, table_split a, table_split b) {
    if (a.bytes > own->room || b.bytes > own->room)
        return a.bytes < b.bytes;
    if (a.cost > own->limit || b.cost > own->limit)
        return a.cost < 0.9 * b.cost;
    return a.cost * a.shards < b.cost * b.shards;
}

static table_split choose(const strategy *own, uint32_t number) {
    const loom_embedding *table = loom_dlrm_table(own->dlrm, number);
    uint32_t ranks = loom_dlrm_holders(own->dlrm);
    if (table->sharding != LOOM_SHARD_AUTO)
        return cut(own->dlrm, number, (loom_sharding)table->sharding, (uint32_t)table->shards);
    table_split best = cut(own->dlrm, number, LOOM_SHARD_TABLE, 1);
    /* Its gradients are then no more than the sums that a rank would get. */
    if (own->replicates && table->rows * own->dlrm->job->plan.ranks <= own->dlrm->batch)
        return cut(own->dlrm, number, LOOM_SHARD_REPLICATED, 1);
    for (uint32_t shards = 2; shards < 2 * ranks; shards *= 2) {
        table_split by_column = cut(own->dlrm, number, LOOM_SHARD_COLUMN, MIN(shards, ranks));
        table_split by_row = cut(own->dlrm, number, LOOM_SHARD_ROW, MIN(shards, ranks));
        if (table->dimension >= (int64_t)by_column.shards * LEAST_COLUMNS &&
            is_better(own, by_column, best))
            best = by_column;
        best = is_better(own, by_row, best) ? by_row : best;
    }
    return best;
}

static int heaviest_first(const void *left, const void *right, void *context) {
    const table_split *a = left, *b = right;
    if (((const strategy *)context)->memory_first)
        return (a->bytes < b->bytes) - (a->bytes > b->bytes);
    return (a->cost < b->cost) - (a->cost > b->cost);
}

/* Those that have room for another shard come first, by load; then the others, by memory. */
static int freest_first(const void *left, const void *right, void *most_bytes) {
    const rank_load *a = left, *b = right;
    if (MAX(a->bytes, b->bytes) > *(const double *)most_bytes)
        return (a->bytes > b->bytes) - (a->bytes < b->bytes);
    return (a->cost > b->cost) - (a->cost < b->cost);
}

/* Returns the worst rank's load. With `settles`, the tables get the plan. */
static rank_load deal(const strategy *own, bool settles) {
    const loom_dlrm *dlrm = own->dlrm;
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(table_split));
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(rank_load));
    double everywhere = 0;
    for (uint32_t i = 0; i < dlrm->tables->len; i++) {
        table_split chosen = choose(own, i);
        everywhere += chosen.sharding == LOOM_SHARD_REPLICATED ? chosen.bytes : 0;
        chosen.shards *= chosen.sharding != LOOM_SHARD_REPLICATED;
        g_array_append_val(cuts, chosen);
    }
    for (uint32_t rank = 0; rank < loom_dlrm_holders(dlrm); rank++)
        g_array_append_vals(ranks, &(rank_load){rank, 0, everywhere}, 1);
    g_array_sort_with_data(cuts, heaviest_first, (void *)own);
    rank_load worst = {.bytes = everywhere};
    for (guint i = 0; i < cuts->len; i++) {
        const table_split *chosen = &g_array_index(cuts, table_split, i);
        loom_embedding *table = loom_dlrm_table(dlrm, chosen->table);
        g_array_sort_with_data(ranks, freest_first, &(double){own->room - chosen->bytes});
        if (settles) {
            table->sharding = (int)chosen->sharding;
            table->shards = chosen->shards;
            table->holders = g_new(uint32_t, chosen->shards);
        }
        for (uint32_t shard = 0; shard < chosen->shards; shard++) {
            rank_load *holder = &g_array_index(ranks, rank_load, shard);
            holder->cost += chosen->cost;
            holder->bytes += chosen->bytes;
            worst = (rank_load){0, MAX(worst.cost, holder->cost), MAX(worst.bytes, holder->bytes)};
            if (settles)
                table->holders[shard] = holder->rank;
        }
    }
    return worst;
}

void loom_dlrm_plan(const loom_dlrm *dlrm, double room) {
    static const double limits[] = {INFINITY, 4, 2, 1, 0.5, 0.25, 0};
    double fair_share = 0;
    for (uint32_t i = 0; i < dlrm->tables->len; i++)
        fair_share += cut(dlrm, i, LOOM_SHARD_TABLE, 1).cost / loom_dlrm_holders(dlrm);
    strategy best = {0};
    rank_load least = {0};
    /* Small tables are replicated, unless no plan then fits. */
    for (size_t i = 0, plans = 2 * G_N_ELEMENTS(limits); i < (least.bytes > room ? 2 : 1) * plans;
         i++) {
        strategy own = {dlrm, room, limits[i % plans / 2] * fair_share, i % 2, i < plans};
        rank_load worst = deal(&own, false);
        bool is_tight = MAX(worst.bytes, least.bytes) > room;
        if (i == 0 || (is_tight ? worst.bytes < least.bytes : worst.cost < least.cost)) {
            best = own;
            least = worst;
        }
    }
    deal(&best, true);
}

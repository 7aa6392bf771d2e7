/* Works out who sends what to whom, from the tables' shards and the batch's look-ups. */
#include "workloads/dlrm/dlrm.h"

#include <math.h>

typedef struct {
    const loom_dlrm *dlrm;
    loom_dlrm_exchange result;
    uint64_t *indices; /* bytes, by holder and then rank */
    uint64_t *pooled;  /* bytes, by holder and then rank */

    uint32_t number; /* of the table at hand */
    const loom_embedding *table;
    const uint32_t *rows;   /* of its look-ups; NULL if they are spread evenly */
    uint64_t *shard_counts; /* its look-ups, by shard */
} builder;

static uint32_t shard_of(const builder *self, uint32_t row) {
    return (uint32_t)(loom_hash(loom_mix(self->number), row) % (uint64_t)self->table->shards);
}

static int64_t count_distinct(const uint32_t *rows, uint64_t count, int64_t table_rows) {
    g_autofree uint8_t *seen = g_malloc0((size_t)table_rows / 8 + 1);
    int64_t distinct = 0;
    for (uint64_t i = 0; i < count; i++) {
        distinct += !(seen[rows[i] / 8] >> rows[i] % 8 & 1);
        seen[rows[i] / 8] |= (uint8_t)(1U << rows[i] % 8);
    }
    return distinct;
}

static void count_by_shard(const builder *self, uint32_t rank, uint64_t *counts) {
    const loom_embedding *table = self->table;
    uint64_t first = loom_first_lookup(table, loom_first_sample(self->dlrm, rank));
    uint64_t end = loom_first_lookup(table, loom_first_sample(self->dlrm, rank + 1));
    uint64_t shards = (uint64_t)table->shards;
    bool is_by_row = table->sharding == LOOM_SHARD_ROW, is_drawn = is_by_row && self->rows;
    for (uint32_t shard = 0; shard < shards; shard++)
        counts[shard] = is_drawn    ? 0
                        : is_by_row ? loom_part(end - first, shards, (shard + rank) % shards)
                                    : end - first;
    for (uint64_t i = first; is_drawn && i < end; i++)
        counts[shard_of(self, self->rows[i])]++;
}

static void add_pooled(builder *self, uint32_t rank) {
    const loom_dlrm *dlrm = self->dlrm;
    const loom_embedding *table = self->table;
    g_autofree uint64_t *counts = g_new(uint64_t, (size_t)table->shards);
    count_by_shard(self, rank, counts);
    uint64_t samples = loom_samples_of(dlrm, rank);
    bool has_lengths = table->sharding == LOOM_SHARD_ROW ||
                       table->pooling != floor(table->pooling) || table->varies;
    for (uint32_t shard = 0; shard < table->shards; shard++) {
        uint64_t columns = loom_shard_columns(table, shard),
                 width = columns * (uint64_t)dlrm->exchange_bytes;
        uint32_t gpus = dlrm->holder_gpus, first = table->holders[shard] * gpus;
        size_t pair = (size_t)(first + rank % gpus) * dlrm->job->plan.ranks + rank;
        self->indices[pair] +=
            (counts[shard] + has_lengths * samples) * (uint64_t)dlrm->index_bytes;
        self->pooled[pair] += samples * width;
        self->shard_counts[shard] += counts[shard];
        for (loom_dlrm_load *load = &self->result.loads[first];
             load < &self->result.loads[first + gpus]; load++) {
            load->read_bytes +=
                (double)(counts[shard] * columns) * (double)dlrm->element_bytes / gpus;
            load->pooled_bytes += (double)(samples * width);
            load->held_bytes += (double)(samples * width);
        }
    }
}

/* Backward, a row's holder gets the gradient of each sum that read it. */
static void add_gets(builder *self, uint32_t rank) {
    const loom_dlrm *dlrm = self->dlrm;
    loom_dlrm_load *loads = self->result.loads;
    uint16_t width = (uint16_t)(self->table->dimension * dlrm->element_bytes);
    for (uint64_t sample = loom_first_sample(dlrm, rank);
         sample < loom_first_sample(dlrm, rank + 1); sample++) {
        uint32_t bag = (uint32_t)(self->number * (uint64_t)dlrm->batch + sample);
        loads[rank].pooled_bytes += width;
        for (uint64_t i = loom_first_lookup(self->table, sample);
             i < loom_first_lookup(self->table, sample + 1); i++) {
            uint32_t shard = shard_of(self, self->rows[i]), holder = self->table->holders[shard];
            uint64_t row = (uint64_t)self->number << 32 | self->rows[i];
            self->shard_counts[shard]++;
            loads[rank].read_bytes += holder == rank ? width : 0;
            if (holder != rank)
                g_array_append_vals(loads[rank].forward,
                                    &(loom_lookup){row, bag, (uint16_t)holder, width}, 1);
            if (holder != rank &&
                !dlrm->serves) /* the row stands in `input` until they are sorted */
                g_array_append_vals(loads[holder].backward,
                                    &(loom_lookup){row, bag, (uint16_t)rank, width}, 1);
        }
    }
}

/* Rows go in no order of their own, so that hot ones are not all first. */
static int by_row(const void *left, const void *right) {
    uint64_t a = loom_mix(((const loom_lookup *)left)->input),
             b = loom_mix(((const loom_lookup *)right)->input);
    return (a > b) - (a < b);
}

static void sum_by_row(GArray *lookups) {
    g_array_sort(lookups, by_row);
    uint64_t last = 0;
    for (guint i = 0, output = 0; i < lookups->len; i++) {
        loom_lookup *own = &g_array_index(lookups, loom_lookup, i);
        output += own->input != last;
        last = own->input;
        own->input = own->output;
        own->output = output;
    }
}

static void add_replica(builder *self, uint32_t rank) {
    const loom_dlrm *dlrm = self->dlrm;
    double width = (double)(self->table->dimension * dlrm->element_bytes);
    double samples = (double)loom_samples_of(dlrm, rank);
    self->result.loads[rank].read_bytes += samples * self->table->pooling * width;
    self->result.loads[rank].pooled_bytes +=
        samples * (double)(self->table->dimension * dlrm->exchange_bytes);
}

static void list_shards(builder *self, int64_t lookups) {
    const loom_embedding *table = self->table;
    loom_shard_row row = {self->dlrm->job->index, self->number, "", -1, table->rows,
                          table->dimension,       lookups};
    loom_copy_text(row.sharding, sizeof row.sharding, loom_sharding_names[table->sharding]);
    if (table->shards == 0) {
        self->result.replicated_bytes += table->rows * table->dimension * self->dlrm->element_bytes;
        g_array_append_val(self->dlrm->job->plan.shards, row);
    }
    for (uint32_t shard = 0; shard < table->shards; shard++) {
        uint32_t gpus = self->dlrm->holder_gpus;
        row.rank = (int64_t)table->holders[shard] * gpus;
        row.rows = (int64_t)loom_shard_rows(table, shard);
        row.columns = (int64_t)loom_shard_columns(table, shard);
        row.lookups = (int64_t)self->shard_counts[shard];
        g_array_append_val(self->dlrm->job->plan.shards, row);
        for (uint32_t gpu = 0; gpu < gpus; gpu++) {
            int64_t rows = (int64_t)loom_part((uint64_t)row.rows, gpus, gpu);
            self->result.loads[row.rank + gpu].rows += rows;
            self->result.loads[row.rank + gpu].weight_bytes +=
                rows * row.columns * self->dlrm->element_bytes;
        }
    }
}

static void add_table(builder *self, bool draws) {
    const loom_dlrm *dlrm = self->dlrm;
    const loom_embedding *table = self->table = loom_dlrm_table(dlrm, self->number);
    uint64_t lookups = loom_first_lookup(table, (uint64_t)dlrm->batch);
    g_autofree uint32_t *rows = draws ? loom_dlrm_draw_indices(dlrm, self->number) : NULL;
    g_autofree uint64_t *counts = g_new0(uint64_t, (size_t)table->shards);
    self->rows = rows;
    self->shard_counts = counts;
    dlrm->job->plan.row.lookups += (int64_t)lookups;
    dlrm->job->plan.row.rows_read += rows ? count_distinct(rows, lookups, table->rows) : 0;
    for (uint32_t rank = 0; rank < dlrm->job->plan.ranks; rank++) {
        if (table->shards == 0)
            add_replica(self, rank);
        else if (rows && !self->pooled)
            add_gets(self, rank);
        else if (self->pooled)
            add_pooled(self, rank);
    }
    list_shards(self, (int64_t)lookups);
}

/* What a rank has for itself is no traffic. */
static const loom_traffic *traffic_of(const loom_job *job, uint64_t *bytes, bool is_by_receiver) {
    loom_traffic *traffic = g_new(loom_traffic, 1);
    *traffic = (loom_traffic){.bytes = bytes, .is_by_receiver = is_by_receiver};
    g_autofree uint64_t *of_ranks = g_new0(uint64_t, job->plan.ranks);
    for (uint32_t holder = 0; holder < job->plan.ranks; holder++) {
        uint64_t *own = &bytes[(size_t)holder * job->plan.ranks], sum = 0;
        own[holder] = 0;
        for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
            sum += own[rank];
            of_ranks[rank] += own[rank];
            traffic->largest = MAX(traffic->largest, own[rank]);
            traffic->busiest = MAX(traffic->busiest, MAX(sum, of_ranks[rank]));
        }
    }
    g_ptr_array_add(job->plan.program->traffic, traffic);
    return traffic;
}

/* Uniform indices are spread evenly over a table's shards, unless each is to be fetched. */
static bool needs_indices(const loom_dlrm *dlrm) {
    bool is_any_by_row = false;
    for (guint i = 0; i < dlrm->tables->len; i++)
        is_any_by_row |= loom_dlrm_table(dlrm, i)->sharding == LOOM_SHARD_ROW;
    return dlrm->exchange != LOOM_POOLED || dlrm->source == LOOM_FROM_FILE ||
           (is_any_by_row && dlrm->source != LOOM_UNIFORM);
}

static GArray *new_lookups(const loom_job *job) {
    GArray *lookups = g_array_new(FALSE, FALSE, sizeof(loom_lookup));
    g_ptr_array_add(job->plan.program->lookups, lookups);
    return lookups;
}

loom_dlrm_exchange loom_dlrm_exchange_of(const loom_dlrm *dlrm) {
    loom_job *job = dlrm->job;
    builder self = {.dlrm = dlrm, .result.loads = g_new0(loom_dlrm_load, job->plan.ranks)};
    job->plan.shards = g_array_new(FALSE, FALSE, sizeof(loom_shard_row));
    if (dlrm->exchange == LOOM_POOLED) {
        g_ptr_array_add(job->plan.program->traffic,
                        self.indices = g_new0(uint64_t, (size_t)job->plan.ranks * job->plan.ranks));
        g_ptr_array_add(job->plan.program->traffic,
                        self.pooled = g_new0(uint64_t, (size_t)job->plan.ranks * job->plan.ranks));
    }
    for (uint32_t rank = 0; !self.pooled && rank < job->plan.ranks; rank++)
        self.result.loads[rank] =
            (loom_dlrm_load){.forward = new_lookups(job), .backward = new_lookups(job)};
    for (bool draws = needs_indices(dlrm); self.number < dlrm->tables->len; self.number++)
        add_table(&self, draws);
    for (uint32_t rank = 0; !self.pooled && rank < job->plan.ranks; rank++)
        sum_by_row(self.result.loads[rank].backward);
    if (self.pooled) {
        self.result.indices = traffic_of(job, self.indices, true);
        self.result.forward = traffic_of(job, self.pooled, false);
        self.result.backward = traffic_of(job, self.pooled, true);
    }
    return self.result;
}

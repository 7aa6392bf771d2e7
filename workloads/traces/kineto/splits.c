/* Gives each pair of an uneven all-to-all the share that its sender recorded. */
#include "workloads/traces/kineto/kineto.h"

#include <math.h>

typedef struct {
    loom_traffic traffic;
    uint32_t ranks;
    uint64_t bytes[]; /* by sender, and then by receiver */
} matrix;

static void *key_of(const loom_task *task) {
    return GSIZE_TO_POINTER((uint64_t)task->group << 32 | task->sequence);
}

static matrix *matrix_of(GHashTable *matrices, loom_program *program, const loom_task *task) {
    matrix *own = g_hash_table_lookup(matrices, key_of(task));
    if (own)
        return own;
    size_t ranks = loom_program_group(program, task->group)->ranks->len;
    own = g_malloc0(sizeof *own + ranks * ranks * sizeof *own->bytes);
    own->ranks = (uint32_t)ranks;
    own->traffic.bytes = own->bytes;
    g_ptr_array_add(program->traffic, own);
    g_hash_table_insert(matrices, key_of(task), own);
    return own;
}

/* NULL if there are none, or their list was cut short. */
static json_t *read_splits(const char *text) {
    return text ? json_loads(text, 0, NULL) : NULL;
}

/* Splits count a tensor's rows, so they give only the shares. Without them a rank sends evenly. */
static void fill_row(matrix *own, uint32_t from, uint64_t bytes, const char *text) {
    g_autoptr(json_t) splits = read_splits(text);
    double rows = 0;
    for (size_t to = 0; json_array_size(splits) == own->ranks && to < own->ranks; to++)
        rows += fabs(json_number_value(json_array_get(splits, to)));
    for (uint32_t to = 0; to < own->ranks; to++) {
        double share = fabs(json_number_value(json_array_get(splits, to)));
        own->bytes[(size_t)from * own->ranks + to] =
            rows > 0 ? (uint64_t)llround(share / rows * (double)bytes)
                     : loom_part(bytes, own->ranks, to);
    }
}

static void find_peaks(void *key G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED) {
    matrix *own = value;
    for (uint32_t rank = 0; rank < own->ranks; rank++) {
        uint64_t sent = 0, received = 0;
        own->bytes[(size_t)rank * own->ranks + rank] = 0;
        for (uint32_t other = 0; other < own->ranks; other++) {
            uint64_t bytes = loom_traffic_between(&own->traffic, own->ranks, rank, other);
            own->traffic.largest = MAX(own->traffic.largest, bytes);
            sent += bytes;
            received += loom_traffic_between(&own->traffic, own->ranks, other, rank);
        }
        own->traffic.busiest = MAX(own->traffic.busiest, MAX(sent, received));
    }
}

static bool takes_part(const matrix *own, uint32_t place) {
    bool any = false;
    for (uint32_t other = 0; other < own->ranks; other++)
        any |= loom_traffic_between(&own->traffic, own->ranks, place, other) ||
               loom_traffic_between(&own->traffic, own->ranks, other, place);
    return any;
}

static loom_task *task_of(const loom_program *program, const loom_all_to_all *own) {
    return loom_task_at(loom_program_graph(program, own->rank), own->task);
}

static uint32_t place_of(const loom_program *program, const loom_all_to_all *own) {
    return (uint32_t)loom_rank_group_place(
        loom_program_group(program, task_of(program, own)->group), own->rank);
}

void loom_follow_splits(loom_program *program, const GArray *all_to_alls) {
    g_autoptr(GHashTable) matrices = g_hash_table_new(loom_hash_packed_key, NULL);
    const loom_all_to_all *all = (const loom_all_to_all *)all_to_alls->data;
    for (guint i = 0; i < all_to_alls->len; i++) {
        const loom_task *task = task_of(program, &all[i]);
        g_autoptr(json_t) splits = read_splits(all[i].splits);
        if (json_array_size(splits) == loom_program_group(program, task->group)->ranks->len)
            matrix_of(matrices, program, task);
    }
    for (guint i = 0; i < all_to_alls->len; i++) {
        const loom_task *task = task_of(program, &all[i]);
        matrix *own = g_hash_table_lookup(matrices, key_of(task));
        if (own)
            fill_row(own, place_of(program, &all[i]), task->bytes, all[i].splits);
    }
    g_hash_table_foreach(matrices, find_peaks, NULL);
    for (guint i = 0; i < all_to_alls->len; i++) {
        loom_task *task = task_of(program, &all[i]);
        const matrix *own = g_hash_table_lookup(matrices, key_of(task));
        if (!own)
            continue;
        task->traffic = &own->traffic;
        task->empty = !takes_part(own, place_of(program, &all[i]));
    }
}

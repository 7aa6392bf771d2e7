#include "sim/chunk.h"

#include <sys/mman.h>

enum { SLAB_BYTES = 2 << 20, BATCH = LOOM_POOL_BLOCKS / 2 };

void loom_depot_init(loom_depot *depot, size_t block_bytes) {
    depot->block_bytes = block_bytes;
    pthread_mutex_init(&depot->lock, NULL);
    depot->slabs = g_ptr_array_new_with_free_func(g_aligned_free);
    depot->spare = g_ptr_array_new();
}

void loom_depot_clear(loom_depot *depot) {
    g_ptr_array_unref(depot->spare);
    g_ptr_array_unref(depot->slabs);
    pthread_mutex_destroy(&depot->lock);
}

static void add_slab(loom_depot *depot) {
    char *slab = g_aligned_alloc(1, SLAB_BYTES, SLAB_BYTES);
#ifdef MADV_HUGEPAGE
    madvise(slab, SLAB_BYTES, MADV_HUGEPAGE); /* packets are scattered over all slabs */
#endif
    g_ptr_array_add(depot->slabs, slab);
    for (size_t i = 0; i < SLAB_BYTES / depot->block_bytes; i++)
        g_ptr_array_add(depot->spare, slab + i * depot->block_bytes);
}

void loom_pool_refill(loom_pool *pool) {
    loom_depot *depot = pool->depot;
    pthread_mutex_lock(&depot->lock);
    if (depot->spare->len < BATCH)
        add_slab(depot);
    guint left = depot->spare->len - BATCH;
    for (pool->count = 0; pool->count < BATCH; pool->count++)
        pool->blocks[pool->count] = depot->spare->pdata[left + pool->count];
    g_ptr_array_set_size(depot->spare, (gint)left);
    pthread_mutex_unlock(&depot->lock);
}

/* Gives up the half that has lain unused longest. */
void loom_pool_spill(loom_pool *pool) {
    pthread_mutex_lock(&pool->depot->lock);
    for (uint32_t i = 0; i < BATCH; i++) {
        g_ptr_array_add(pool->depot->spare, pool->blocks[i]);
        pool->blocks[i] = pool->blocks[BATCH + i];
    }
    pthread_mutex_unlock(&pool->depot->lock);
    pool->count = BATCH;
}

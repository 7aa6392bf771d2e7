/* In the `permutation` kind, each rank sends one flow and receives one, to and from random
 * others, or those a fixed distance away. */
#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"

typedef struct {
    int64_t ranks; /* or LOOM_AUTO */
    int64_t size;  /* bytes of each flow */
    int64_t shift; /* or LOOM_AUTO */
} permutation_config;

#define LOOM_CONFIG permutation_config
static const loom_param params[] = {
    {LOOM_KEY(ranks), LOOM_RANK_NUMBER("1"), .fallback = "auto",
     .help = "Ranks that take part. auto: one on every GPU."},
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .fallback = "8MiB", .help = "Payload of each flow."},
    {LOOM_KEY(shift), LOOM_RANK_NUMBER("1"), .keyword = "random", .fallback = "random",
     .help = "Each rank sends to the one this many after it. A dragonfly's worst traffic is a "
             "shift by one group."},
    {0}};

/* Returns whether nobody sends to itself, which takes e tries on average. */
static bool shuffle(uint32_t *targets, uint32_t count, loom_random *random) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = loom_reduce(loom_random_next(random), i + 1);
        targets[i] = targets[other];
        targets[other] = i;
    }
    uint32_t i = 0;
    while (i < count && targets[i] != i)
        i++;
    return i == count;
}

static bool build(loom_job *job, const void *data, GError **error) {
    const permutation_config *config = data;
    if (!loom_job_count_ranks(job, config->ranks, error))
        return false;
    if (job->plan.ranks < 2)
        return loom_refuse(error, job->keys, "a permutation needs at least 2 ranks");
    g_autofree uint32_t *targets = g_new0(uint32_t, job->plan.ranks);
    if (config->shift >= job->plan.ranks)
        return loom_refuse(error, loom_job_key(job, "shift"), "expected less than the %u ranks",
                           job->plan.ranks);
    for (uint32_t rank = 0; config->shift != LOOM_AUTO && rank < job->plan.ranks; rank++)
        targets[rank] = (rank + (uint32_t)config->shift) % job->plan.ranks;
    while (config->shift == LOOM_AUTO && !shuffle(targets, job->plan.ranks, &job->traffic))
        continue;
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        if (!loom_job_add_flow(job, (loom_flow){rank, targets[rank], config->size, .start = 0},
                               job->keys, error))
            return false;
    return loom_job_read_posting(job, error);
}

const loom_workload_ops loom_permutation_workload = {
    {"permutation", params, sizeof(permutation_config), loom_posting_params}, build, false};

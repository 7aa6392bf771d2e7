/* Lists the collective algorithms, and gives the operations their names and bus factors. */
#include "workloads/collectives/schedule.h"

#include <string.h>

/* "auto" takes the first that can do the operation. */
static const loom_schedule *const schedules[] = {&loom_ring,        &loom_chain,
                                                 &loom_double_tree, &loom_halving_doubling,
                                                 &loom_direct,      &loom_pairwise};

const char *const loom_algorithm_names[] = {"auto",   "ring",     "tree", "halving_doubling",
                                            "direct", "pairwise", "nvls", "nvlstree",
                                            "sharp",  "pat",      NULL};

const loom_schedule *loom_schedule_for(loom_op op, const char *algorithm) {
    for (size_t i = 0; i < G_N_ELEMENTS(schedules); i++)
        if (schedules[i]->ops >> op & 1 &&
            (strcmp(algorithm, "auto") == 0 || strcmp(algorithm, schedules[i]->name) == 0))
            return schedules[i];
    return NULL;
}

const char *loom_op_name(loom_op op) {
    static const char *const names[] = {"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                        "broadcast",  "reduce",     "sendrecv",       "gather",
                                        "scatter",    "barrier",    "send",           "recv",
                                        "get"};
    return names[op];
}

double loom_op_bus_factor(loom_op op, uint32_t ranks) {
    double others = (double)(ranks - 1) / ranks;
    if (op == LOOM_OP_BROADCAST || op == LOOM_OP_REDUCE || op == LOOM_OP_SEND_RECV)
        return ranks > 1;
    return op == LOOM_OP_ALL_REDUCE ? 2 * others : others;
}

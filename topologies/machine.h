/* A *machine* is what every host is made of, as the settings under `server` say. Rates are
 * bit/s, each way. */
#pragma once

#include "topologies/gpus.h"

enum { LOOM_MOST_GPUS = 128 };

typedef enum { LOOM_SAME_SWITCH, LOOM_SAME_SOCKET, LOOM_OTHER_SOCKET } loom_distance;

/* How fast a training framework runs. Speeds are shares of that of the kernels in the measured
 * tables. */
typedef struct {
    double attention;
    double elementwise;    /* of what only moves memory */
    double experts;        /* of the routed experts' matrix products */
    loom_time layer_floor; /* the least in which a host launches a layer's kernels */
} loom_software_speeds;

typedef struct {
    const loom_gpu_type *type;
    bool is_described; /* by a type of GPU, or by having several */
    int64_t gpus;
    int64_t nics;
    int64_t nic_ports; /* on each NIC */
    int64_t pcie_switches;
    int64_t flops;                 /* FLOP/s of a GPU, at 16 bits */
    int64_t fp8_flops;             /* FLOP/s, or 0 */
    int64_t fp4_flops;             /* FLOP/s, or 0 */
    int64_t memory;                /* bytes of a GPU */
    int64_t memory_rate;           /* bit/s */
    int64_t nvlink_rate;           /* bit/s */
    int64_t ll_rate;               /* bit/s of NCCL's LL protocol within a host, at most */
    int64_t pcie_rate;             /* bit/s; 0 for no limit */
    double compute_efficiency;     /* a share of `flops` */
    double memory_efficiency;      /* a share of `memory_rate` */
    double sustained_clock;        /* a share of the clock at which kernels were timed */
    double speed_spread;           /* the standard deviation of the GPUs' speeds, over their mean */
    double kernel_speed;           /* of all kernels, over what the other fields give */
    double step_uncertainty;       /* or LOOM_AUTO */
    double expert_uncertainty;     /* or LOOM_AUTO */
    loom_software_speeds software; /* LOOM_AUTO where it is left to a job's software */
    const char *const *calibrated_on; /* up to a NULL; or NULL */
    bool ll128;                       /* NCCL may choose that protocol */
    loom_time proxy_delay;            /* that NCCL's proxy thread adds to a hop between hosts */
    bool nics_on_cpu;                 /* and not on the GPUs' PCIe switches */
    bool nic_is_used[LOOM_MOST_GPUS]; /* by NIC */
    int gpudirect;                    /* the longest loom_distance at which it works, or -1 */
    uint16_t nic_of[LOOM_MOST_GPUS];  /* by GPU: the nearest NIC that is in use */
    loom_setting *settings;           /* the group `server` */
} loom_machine;

/* What a large matrix product reaches under steady load. */
static inline double loom_share_of_peak(const loom_machine *machine) {
    return machine->compute_efficiency * machine->sustained_clock * machine->kernel_speed;
}

void loom_machine_declare(loom_schema *schema);
bool loom_machine_read(loom_setting *root, loom_machine *machine, GError **error);

#define LOOM_COMPUTE_KEYS                                                                          \
    "flops memory memory_rate compute_efficiency memory_efficiency sustained_clock kernel_speed"

/* Most of its keys matter only to some jobs, which say so here. `keys` are parted by spaces. */
void loom_machine_use(const loom_machine *machine, const char *keys);

static inline unsigned loom_switch_of_gpu(const loom_machine *machine, unsigned gpu) {
    return (unsigned)(gpu * machine->pcie_switches / machine->gpus);
}

/* The GPU that sits nearest to the NIC. */
static inline unsigned loom_gpu_by_nic(const loom_machine *machine, unsigned nic) {
    return (unsigned)(nic * machine->gpus / machine->nics);
}

loom_distance loom_machine_distance(const loom_machine *machine, unsigned gpu, unsigned nic);

static inline bool loom_is_direct(const loom_machine *machine, unsigned gpu, unsigned nic) {
    return (int)loom_machine_distance(machine, gpu, nic) <= machine->gpudirect;
}

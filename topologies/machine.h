/* A *machine* is what every host is made of, as the settings under `server` say. Rates are
 * bit/s, each way. */
#pragma once

#include "scenario/scenario.h"

enum { LOOM_MOST_GPUS = 128 };

typedef enum { LOOM_SAME_SWITCH, LOOM_SAME_SOCKET, LOOM_OTHER_SOCKET } loom_distance;

/* What is known or fitted of one type of GPU, beyond what a scenario can set. */
typedef struct {
    const char *name;
    double processors;         /* streaming multiprocessors */
    int64_t flops;             /* FLOP/s at 16 bits */
    int64_t fp8_flops;         /* FLOP/s, or 0 */
    int64_t fp4_flops;         /* FLOP/s, or 0 */
    int64_t memory;            /* bytes */
    int64_t memory_rate;       /* bit/s */
    int64_t nvlink_rate;       /* bit/s */
    int64_t pcie_rate;         /* bit/s */
    double compute_efficiency; /* the share of `flops` that a matrix product reaches */
    double nvlink_efficiency;  /* the share of NVLink's rate that a ring in one server reaches */
    double ring_efficiency;    /* the same, for a ring across servers */
    double nvls_efficiency;    /* the same, for NVLS; 0 if it has none */
    double tree_channel;       /* GB/s of one channel of a tree */
    double ll128_channel;      /* GB/s of one channel of an LL128 ring */
    int64_t ll_rate;           /* bit/s of the LL protocol, at most */
    double ll_latency;         /* its latency within a host, over what NCCL estimates */
    loom_time proxy_delay;     /* that NCCL's proxy thread adds to a hop between hosts */
} loom_gpu_type;

typedef struct {
    const loom_gpu_type *type;
    bool is_described; /* by a type of GPU, or by having several */
    int64_t gpus;
    int64_t nics;
    int64_t nic_ports; /* on each NIC */
    int64_t pcie_switches;
    int64_t flops;                    /* FLOP/s of a GPU, at 16 bits */
    int64_t fp8_flops;                /* FLOP/s, or 0 */
    int64_t fp4_flops;                /* FLOP/s, or 0 */
    int64_t memory;                   /* bytes of a GPU */
    int64_t memory_rate;              /* bit/s */
    int64_t nvlink_rate;              /* bit/s */
    int64_t ll_rate;                  /* bit/s of NCCL's LL protocol within a host, at most */
    int64_t pcie_rate;                /* bit/s; 0 for no limit */
    double compute_efficiency;        /* a share of `flops` */
    double memory_efficiency;         /* a share of `memory_rate` */
    loom_time layer_floor;            /* the least in which a host launches a layer's kernels */
    loom_time proxy_delay;            /* that NCCL's proxy thread adds to a hop between hosts */
    bool nics_on_cpu;                 /* and not on the GPUs' PCIe switches */
    bool nic_is_used[LOOM_MOST_GPUS]; /* by NIC */
    int gpudirect;                    /* the longest loom_distance at which it works, or -1 */
    uint16_t nic_of[LOOM_MOST_GPUS];  /* by GPU: the nearest NIC that is in use */
    loom_setting *settings;           /* the group `server` */
} loom_machine;

void loom_machine_declare(loom_schema *schema);
bool loom_machine_read(loom_setting *root, loom_machine *machine, GError **error);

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

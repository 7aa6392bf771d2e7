/* What every host is made of: the settings under `server`. Rates are bit/s, each way. */
#pragma once

#include "scenario/scenario.h"

enum { LOOM_MOST_GPUS = 128 };

typedef enum { LOOM_SAME_SWITCH, LOOM_SAME_SOCKET, LOOM_OTHER_SOCKET } loom_distance;

/* What is known or fitted of one type of GPU, beyond what a scenario can set. */
typedef struct {
    const char *name;
    double processors; /* streaming multiprocessors */
    int64_t flops, fp8_flops, memory, memory_rate, nvlink_rate, pcie_rate;
    double compute_efficiency;
    double nvlink_efficiency, ring_efficiency, nvls_efficiency; /* the second is across servers */
    double tree_channel, ll128_channel, ll_limit;               /* GB/s */
    loom_time proxy_delay;
} loom_gpu_type;

typedef struct {
    const loom_gpu_type *type;
    bool is_described; /* by a type of GPU, or by having several */
    int64_t gpus, nics, nic_ports, pcie_switches;
    int64_t flops, fp8_flops, memory, memory_rate, nvlink_rate;
    int64_t pcie_rate; /* 0: no limit */
    double compute_efficiency, memory_efficiency;
    loom_time layer_floor, proxy_delay;
    bool nics_on_cpu, nic_is_used[LOOM_MOST_GPUS];
    int gpudirect;                   /* the longest loom_distance at which it works, or -1 */
    uint16_t nic_of[LOOM_MOST_GPUS]; /* the nearest NIC that is in use */
    loom_setting *settings;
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

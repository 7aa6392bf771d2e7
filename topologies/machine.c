/* Has the known types of GPU, reads the settings under `server`, and gives each GPU its NIC. */
#include "topologies/machine.h"

#include <string.h>

#define TERA(n) ((int64_t)(n)*1000000000000)
#define GB(n) ((int64_t)(n) << 30)
#define GBPS(n) ((int64_t)(n)*8000000000)

/* Peak figures are NVIDIA's. docs/accuracy.md says which of the others were fitted, and to what. */
#define AMPERE                                                                                     \
    .processors = 108, .flops = TERA(312), .nvlink_rate = GBPS(300), .pcie_rate = GBPS(32),        \
    .compute_efficiency = 0.825, .nvlink_efficiency = 0.775, .ring_efficiency = 0.72,              \
    .tree_channel = 17.8, .ll128_channel = 20, .ll_rate = GBPS(88), .ll_latency = 1.45,            \
    .proxy_delay = 4 * LOOM_US
#define HOPPER                                                                                     \
    .processors = 132, .flops = TERA(989), .fp8_flops = TERA(1979), .pcie_rate = GBPS(64),         \
    .compute_efficiency = 0.65, .nvlink_efficiency = 0.79, .ring_efficiency = 0.72,                \
    .nvls_efficiency = 0.68, .tree_channel = 36, .ll128_channel = 36.7, .ll_rate = GBPS(141),      \
    .ll_latency = 1, .proxy_delay = 1500 * LOOM_NS
#define BLACKWELL                                                                                  \
    .processors = 148, .flops = TERA(2250), .fp8_flops = TERA(4500), .memory_rate = GBPS(8000),    \
    .nvlink_rate = GBPS(900), .compute_efficiency = 0.65, .nvlink_efficiency = 0.735,              \
    .ring_efficiency = 0.72, .nvls_efficiency = 0.52, .tree_channel = 24, .ll128_channel = 40,     \
    .ll_rate = GBPS(282), .ll_latency = 1.55, .proxy_delay = 1500 * LOOM_NS
static const loom_gpu_type types[] = {
    {"v100", .processors = 80, .flops = TERA(125), .memory = GB(32), .memory_rate = GBPS(900),
     .nvlink_rate = GBPS(150), .pcie_rate = GBPS(16), .compute_efficiency = 0.80,
     .nvlink_efficiency = 0.85, .ring_efficiency = 0.80, .tree_channel = 16, .ll128_channel = 20,
     .ll_rate = GBPS(39), .ll_latency = 1, .proxy_delay = 1500 * LOOM_NS},
    {"a100", AMPERE, .memory = GB(80), .memory_rate = GBPS(2039)},
    {"a100_40gb", AMPERE, .memory = GB(40), .memory_rate = GBPS(1555)},
    {"h100", HOPPER, .memory = GB(80), .memory_rate = GBPS(3350), .nvlink_rate = GBPS(450)},
    {"h200", HOPPER, .memory = GB(141), .memory_rate = GBPS(4800), .nvlink_rate = GBPS(450)},
    {"h800", HOPPER, .memory = GB(80), .memory_rate = GBPS(3350), .nvlink_rate = GBPS(200)},
    {"b200", BLACKWELL, .fp4_flops = TERA(9000), .memory = GB(180), .pcie_rate = GBPS(64)},
    {"b300", BLACKWELL, .fp4_flops = TERA(13500), .memory = GB(268), .pcie_rate = GBPS(128)},
};
enum { USUAL_TYPE = 3 };

typedef struct {
    loom_machine machine;
    int gpu;       /* an index into the key's choices */
    int nic_place; /* 0 for a PCIe switch, 1 for a processor */
    int gpudirect; /* an index into the key's choices */
    loom_numbers nics_used;
} server_config;

#define LOOM_CONFIG server_config
#define OF_MACHINE(field) LOOM_FIELD(#field, machine.field)
#define BY_GPU(field, unit, least, most)                                                           \
    OF_MACHINE(field), LOOM_RANGE(unit, least, most), .fallback = "auto"
static const loom_param params[] = {
    {LOOM_KEY(gpu), .type = LOOM_PARAM_CHOICE, .fallback = "auto",
     .choices = (const char *const[]){"v100", "a100", "a100_40gb", "h100", "h200", "h800", "b200",
                                      "b300", "auto", NULL},
     .help = "The type of GPU, which gives the keys below their automatic values. auto: an h100, "
             "where one is needed."},
    {OF_MACHINE(gpus), LOOM_RANGE(COUNT, "1", "128"), .fallback = "1",
     .help = "GPUs in each host, all joined by NVLink."},
    {BY_GPU(nics, COUNT, "1", "128"), .help = "NICs in each host. auto: one for each GPU."},
    {OF_MACHINE(nic_ports), LOOM_RANGE(COUNT, "1", "8"), .fallback = "1",
     .help = "Ports of each NIC, each with a link of topology.rate. A message takes the one that "
             "has least waiting."},
    {LOOM_KEY(nics_used), .type = LOOM_PARAM_NUMBERS, LOOM_RANGE(COUNT, "0", "127"), .fallback = "",
     .help = "The NICs that jobs may use, as with NCCL_IB_HCA. Without it, all."},
    {BY_GPU(pcie_switches, COUNT, "1", "128"),
     .help = "PCIe switches, over which GPUs and NICs are spread evenly; each half of them is on a "
             "socket. auto: one for each NIC, or for each GPU if those are fewer."},
    {LOOM_KEY(nic_place), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"switch", "cpu", NULL}, .fallback = "switch",
     .help = "Whether the NICs hang on the GPUs' PCIe switches, or on the processors."},
    {LOOM_KEY(gpudirect), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"off", "pxb", "phb", "sys", NULL}, .fallback = "pxb",
     .help = "How far apart a GPU and a NIC may be for GPUDirect, as with NCCL_NET_GDR_LEVEL: on "
             "one PCIe switch, on one socket, or anywhere."},
    {BY_GPU(nvlink_rate, RATE, "1Gbps", "1000Tbps"), .help = "Each GPU's NVLink, each way."},
    {BY_GPU(pcie_rate, RATE, "1Gbps", "100Tbps"),
     .help = "Each GPU's PCIe link, and each PCIe switch's uplink."},
    {BY_GPU(proxy_delay, TIME, "0s", "1s"),
     .help = "What NCCL's proxy thread adds to each hop over the network, beyond its protocol's "
             "own time."},
    {BY_GPU(ll_rate, RATE, "1Gbps", "1000Tbps"),
     .help = "The most that NCCL's LL protocol carries within a host, which is less in old "
             "releases. Across hosts it carries 28% of this."},
    {BY_GPU(flops, FLOPS, "1GFLOP/s", "1000PFLOP/s"),
     .help = "A GPU's dense 16-bit peak. Its fp8 and fp4 peaks keep their ratios to this."},
    {BY_GPU(memory, SIZE, "1MB", "100TB"), .help = "A GPU's memory."},
    {BY_GPU(memory_rate, RATE, "1GB/s", "1000TB/s"), .help = "Its peak bandwidth."},
    {BY_GPU(compute_efficiency, RATIO, "0.01", "1"),
     .help = "The share of the peak that a large matrix product reaches."},
    {OF_MACHINE(memory_efficiency), LOOM_RANGE(RATIO, "0.01", "1"), .fallback = "0.76",
     .help = "The share of the memory's bandwidth that kernels reach."},
    {OF_MACHINE(layer_floor), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "3.4ms",
     .help = "The least time in which a host can launch one layer's forward, recomputation and "
             "backward."},
    {0}};

void loom_machine_declare(loom_schema *schema) {
    loom_schema_add(schema, "server", params);
}

static void mark(const loom_machine *machine, const char *keys, bool used) {
    g_auto(GStrv) names = g_strsplit(keys, " ", 0);
    for (char **name = names; *name; name++)
        loom_setting_use(machine->settings, *name, used);
}

void loom_machine_use(const loom_machine *machine, const char *keys) {
    mark(machine, keys, true);
}

loom_distance loom_machine_distance(const loom_machine *machine, unsigned gpu, unsigned nic) {
    int64_t own = loom_switch_of_gpu(machine, gpu),
            other = nic * machine->pcie_switches / machine->nics;
    if (own == other && !machine->nics_on_cpu)
        return LOOM_SAME_SWITCH;
    return 2 * own / machine->pcie_switches == 2 * other / machine->pcie_switches
               ? LOOM_SAME_SOCKET
               : LOOM_OTHER_SOCKET;
}

static int64_t or_else(int64_t setting, int64_t automatic) {
    return setting == LOOM_AUTO ? automatic : setting;
}

static void follow_type(loom_machine *self) {
    const loom_gpu_type *type = self->type;
    self->nics = or_else(self->nics, self->gpus);
    self->pcie_switches = or_else(self->pcie_switches, MIN(self->gpus, self->nics));
    self->nvlink_rate = or_else(self->nvlink_rate, type->nvlink_rate);
    self->pcie_rate = or_else(self->pcie_rate, self->is_described ? type->pcie_rate : 0);
    self->proxy_delay = or_else(self->proxy_delay, type->proxy_delay);
    self->ll_rate = or_else(self->ll_rate, type->ll_rate);
    self->flops = or_else(self->flops, type->flops);
    self->fp8_flops =
        (int64_t)((double)self->flops * (double)type->fp8_flops / (double)type->flops);
    self->fp4_flops =
        (int64_t)((double)self->flops * (double)type->fp4_flops / (double)type->flops);
    self->memory = or_else(self->memory, type->memory);
    self->memory_rate = or_else(self->memory_rate, type->memory_rate);
    if (self->compute_efficiency == LOOM_AUTO)
        self->compute_efficiency = type->compute_efficiency;
}

/* Of the nearest, the one that the fewest GPUs have so far. */
static void choose_nics(loom_machine *self, const bool *used) {
    unsigned takers[LOOM_MOST_GPUS] = {0};
    for (unsigned gpu = 0; gpu < self->gpus; gpu++) {
        uint64_t least = UINT64_MAX;
        for (unsigned i = 0; i < self->nics; i++) {
            unsigned nic = (unsigned)((gpu * self->nics / self->gpus + i) % self->nics);
            bool shares_switch =
                loom_switch_of_gpu(self, gpu) == nic * self->pcie_switches / self->nics;
            uint64_t cost =
                (shares_switch ? 0 : loom_machine_distance(self, gpu, nic)) * LOOM_MOST_GPUS +
                takers[nic];
            if (used[nic] && cost < least) {
                least = cost;
                self->nic_of[gpu] = (uint16_t)nic;
            }
        }
        takers[self->nic_of[gpu]]++;
    }
    memcpy(self->nic_is_used, used, sizeof self->nic_is_used);
}

bool loom_machine_read(loom_setting *root, loom_machine *machine, GError **error) {
    loom_setting *group = loom_setting_group(root, "server");
    server_config config = {0};
    if (!loom_read(group, params, &config, error))
        return false;
    bool is_named = config.gpu < (int)G_N_ELEMENTS(types), used[LOOM_MOST_GPUS] = {0};
    *machine = config.machine;
    machine->settings = group;
    machine->type = &types[is_named ? config.gpu : USUAL_TYPE];
    machine->is_described = is_named || machine->gpus > 1;
    machine->nics_on_cpu = config.nic_place == 1;
    machine->gpudirect = config.gpudirect - 1;
    follow_type(machine);
    if (machine->pcie_switches > machine->gpus)
        return loom_refuse(error, loom_setting_find(group, "pcie_switches"),
                           "expected no more than server.gpus");
    for (size_t i = 0; i < config.nics_used.count; i++) {
        if (config.nics_used.at[i] >= machine->nics)
            return loom_refuse(error, loom_setting_find(group, "nics_used"),
                               "there is no NIC %d: expected 0 to %d", (int)config.nics_used.at[i],
                               (int)machine->nics - 1);
        used[config.nics_used.at[i]] = true;
    }
    for (int64_t nic = 0; config.nics_used.count == 0 && nic < machine->nics; nic++)
        used[nic] = true;
    choose_nics(machine, used);
    mark(machine,
         "flops memory memory_rate compute_efficiency memory_efficiency layer_floor proxy_delay "
         "ll_rate",
         false);
    mark(machine, "nvlink_rate pcie_switches", machine->gpus > 1);
    mark(machine, "nic_place gpudirect", machine->pcie_rate > 0);
    return true;
}

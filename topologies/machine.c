/* Reads the settings under `server`, and gives each GPU its NIC. */
#include "topologies/machine.h"

#include <string.h>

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
#define SPEED(key, field)                                                                          \
    LOOM_FIELD(key, machine.software.field), LOOM_RANGE(RATIO, "0.01", "100"), .fallback = "auto"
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
    {OF_MACHINE(ll128), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether NCCL may choose LL128, as it does where it knows the path to be safe."},
    {BY_GPU(flops, FLOPS, "1GFLOP/s", "1000PFLOP/s"),
     .help = "A GPU's dense 16-bit peak. Its fp8 and fp4 peaks keep their ratios to this."},
    {BY_GPU(memory, SIZE, "1MB", "100TB"), .help = "A GPU's memory."},
    {BY_GPU(memory_rate, RATE, "1GB/s", "1000TB/s"), .help = "Its peak bandwidth."},
    {BY_GPU(compute_efficiency, RATIO, "0.01", "1"),
     .help = "The share of the peak that a large matrix product reaches, when it is timed alone. "
             "Attention keeps its ratio to this."},
    {BY_GPU(memory_efficiency, RATIO, "0.01", "1"),
     .help = "The share of the memory's bandwidth that kernels reach."},
    {BY_GPU(sustained_clock, RATIO, "0.01", "2"),
     .help = "The share of that speed which arithmetic keeps under a model's steady load, as the "
             "GPU's power limits its clock."},
    {OF_MACHINE(speed_spread), LOOM_RANGE(RATIO, "0", "0.2"), .fallback = "0.01",
     .help = "The standard deviation of the GPUs' speeds, over their mean. A model trains at the "
             "pace of the slowest that so many can expect."},
    {OF_MACHINE(kernel_speed), LOOM_RANGE(RATIO, "0.01", "100"), .fallback = "1",
     .help = "Multiplies the speed of all of a model's kernels. `loomsim calibrate` fits it."},
    {SPEED("attention_speed", attention),
     .help = "In training, the speed of flash attention over that in the measured tables. auto, "
             "here and in the next three: as with workload.software."},
    {SPEED("elementwise_speed", elementwise),
     .help = "The same for norms, activations, casts, the loss and the optimiser. It is low where "
             "they are not fused."},
    {SPEED("expert_speed", experts), .help = "The same for all the work of routed experts."},
    {LOOM_FIELD("layer_floor", machine.software.layer_floor), LOOM_RANGE(TIME, "0s", "1s"),
     .fallback = "auto",
     .help = "The least time in which a host can launch one layer's forward, recomputation and "
             "backward."},
    {BY_GPU(step_uncertainty, RATIO, "0", "10"),
     .help = "The 80% range of a dense model's training step is from its time over 1 + this, to "
             "its time times 1 + this. auto: by the errors on published runs."},
    {BY_GPU(expert_uncertainty, RATIO, "0", "10"), .help = "The same for a model with experts."},
    {OF_MACHINE(calibrated_on), .type = LOOM_PARAM_TEXTS, .fallback = "",
     .help =
         "The GPU, software and experts of the steps that `loomsim calibrate` fitted. Any other "
         "training job draws a warning, and gets a wider range."},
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

static double share_or_else(double setting, double automatic) {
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
    self->compute_efficiency = share_or_else(self->compute_efficiency, type->kernels->efficiency);
    self->memory_efficiency =
        share_or_else(self->memory_efficiency, type->kernels->memory_efficiency);
    self->sustained_clock = share_or_else(self->sustained_clock, type->sustained_clock);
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
    bool is_named = config.gpu < LOOM_GPU_TYPES, used[LOOM_MOST_GPUS] = {0};
    *machine = config.machine;
    machine->settings = group;
    machine->type = &loom_gpu_types[is_named ? config.gpu : LOOM_USUAL_GPU];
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
         LOOM_COMPUTE_KEYS
         " speed_spread attention_speed elementwise_speed expert_speed "
         "layer_floor step_uncertainty expert_uncertainty calibrated_on proxy_delay ll_rate ll128",
         false);
    mark(machine, "nvlink_rate pcie_switches", machine->gpus > 1);
    mark(machine, "nic_place gpudirect", machine->pcie_rate > 0);
    return true;
}

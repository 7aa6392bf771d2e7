#include "models/nic_config.h"

#define TIMEOUT_UNIT (4096 * LOOM_NS)

static const loom_cc_ops no_control = {.head = {.name = "none"}};
static const loom_alternative *const controls[] = {&no_control.head, &loom_dcqcn.head, NULL};

#define LOOM_CONFIG loom_nic_config
const loom_param loom_nic_params[] = {
    {LOOM_KEY(mtu), LOOM_RANGE(SIZE, "64", "9216"), .fallback = "4096",
     .help = "Payload bytes in a full packet."},
    {LOOM_FIELD("latency", latency.packet), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "500ns",
     .help = "From a packet's last bit arriving to the NIC acting on it. Sending adds none."},
    {LOOM_FIELD("pfc_response", latency.pfc), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "500ns",
     .help = "From a PFC frame's last bit arriving to the NIC obeying it."},
    {LOOM_KEY(qps), LOOM_RANGE(COUNT, "1", "128"), .fallback = "1",
     .help =
         "Queue pairs in each connection of a collective or trace. Messages take them in turn."},
    {LOOM_KEY(reliability), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"go_back_n", NULL}, .fallback = "go_back_n",
     .help = "How lost packets are recovered."},
    {LOOM_KEY(ack_every), LOOM_RANGE(COUNT, "1", "65536"), .fallback = "16",
     .help = "The sender asks for an ACK after this many packets, and at a message's end."},
    {LOOM_KEY(ack_dscp), LOOM_RANGE(COUNT, "0", "63"), .keyword = "data", .fallback = "48",
     .help = "DSCP of ACKs and NAKs. data: that of the packets that they answer."},
    {LOOM_FIELD("ack_timeout", timeout_exponent), LOOM_RANGE(COUNT, "0", "31"), .fallback = "20",
     .help = "The exponent t of the timeout, 4.096us x 2^t. 0: no timeout."},
    {LOOM_KEY(retry_count), LOOM_RANGE(COUNT, "0", "1000"), .fallback = "7",
     .only_if = "ack_timeout != 0",
     .help = "Timeouts in a row that a queue pair survives. The next one fails its job."},
    {LOOM_FIELD("cc", cc_choice), .type = LOOM_PARAM_CHOICE, .family = controls,
     .family_has_groups = true, .fallback = "dcqcn", .help = "Congestion control."},
    {LOOM_KEY(cnp_interval), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "10us",
     .help = "Least time between two CNPs for one queue pair."},
    {LOOM_KEY(cnp_dscp), LOOM_RANGE(COUNT, "0", "63"), .fallback = "48", .help = "DSCP of CNPs."},
    {0}};

loom_nic_config *loom_nic_config_read(loom_layers layers, GError **error) {
    loom_nic_config common = {0};
    if (!loom_read_layers(layers, loom_nic_params, &common, error))
        return NULL;
    const loom_alternative *control = controls[common.cc_choice];
    common.cc = (const loom_cc_ops *)control;
    common.timeout = common.timeout_exponent ? TIMEOUT_UNIT << common.timeout_exponent : 0;
    g_autofree loom_nic_config *config = g_malloc0(sizeof *config + control->config_size);
    *config = common;
    if (!control->params)
        return g_steal_pointer(&config);

    g_autofree loom_setting **groups = g_new(loom_setting *, layers.count);
    groups[0] = loom_setting_group(layers.groups[0], control->name);
    for (size_t i = 1; i < layers.count; i++)
        groups[i] = loom_setting_find(layers.groups[i], control->name);
    if (!loom_read_layers((loom_layers){groups, layers.count}, control->params, config->cc_config,
                          error))
        return NULL;
    return g_steal_pointer(&config);
}

/* SDR's settings, and its table of operations. */
#include "models/transport/sdr/sdr.h"

#include "models/common/facts.h"

const loom_reliability loom_sdr_rto = {{.name = "sdr_rto"}, &loom_sdr_transport};
const loom_reliability loom_sdr_nack = {{.name = "sdr_nack"}, &loom_sdr_transport};
const loom_reliability loom_sdr_mds = {{.name = "sdr_mds"}, &loom_sdr_transport};
const loom_reliability loom_sdr_xor = {{.name = "sdr_xor"}, &loom_sdr_transport};

#define LOOM_CONFIG loom_sdr_config
static const loom_param params[] = {
    {LOOM_KEY(chunk), LOOM_RANGE(SIZE, "64", "2MiB"), .fallback = "64KiB",
     .help = "What one bit of an SDR receiver's bitmap stands for. It is cut down to whole "
             "packets, and is at least one."},
    {LOOM_KEY(keep_bits), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether the packets of a chunk's copies add up. If not, one copy must come whole."},
    {LOOM_KEY(slots), LOOM_RANGE(COUNT, "1", "65536"), .fallback = "1024",
     .help = "Messages that a queue pair may have under way."},
    {LOOM_KEY(generations), LOOM_RANGE(COUNT, "2", "1024"), .fallback = "4",
     .help = "Uses of a slot that are told apart. A packet that is late by more fails its job."},
    {LOOM_KEY(timeout_rtts), LOOM_RANGE(RATIO, "0.1", "1000"), .fallback = "3",
     .help = "A chunk is sent again after this many RTTs, as measured, without its ACK."},
    {LOOM_KEY(min_timeout), LOOM_RANGE(TIME, "1us", "100s"), .fallback = "1ms",
     .help = "But no sooner than this."},
    {LOOM_KEY(copies), LOOM_RANGE(COUNT, "2", "255"), .fallback = "64",
     .help = "A chunk that is sent this many times in vain fails its job."},
    {0}};
static const loom_param nack_params[] = {
    {LOOM_KEY(nack_delay), LOOM_RANGE(TIME, "1us", "100s"), .fallback = "auto",
     .help = "With sdr_nack, the wait for a chunk that is overdue. With a code too, a NACK is "
             "repeated after an RTT and this. auto: 2% of the RTT, and at least 50us."},
    {0}};
static const loom_param code_params[] = {
    {LOOM_KEY(k), LOOM_RANGE(COUNT, "1", "65536"), .fallback = "32",
     .help = "With sdr_mds or sdr_xor, the data chunks in a submessage."},
    {LOOM_KEY(m), LOOM_RANGE(COUNT, "1", "1024"), .fallback = "8",
     .help = "The parity chunks that follow each."},
    {LOOM_KEY(fallback_rtts), LOOM_RANGE(RATIO, "0", "1000"), .fallback = "1",
     .help = "RTTs past a message's due end at which what cannot be decoded is asked for again."},
    {LOOM_KEY(encode_rate), LOOM_RANGE(RATE, "1Mbps", "100Tbps"), .fallback = "auto",
     .help = "Data that a NIC's host encodes. auto: the line rate."},
    {LOOM_KEY(decode_rate), LOOM_RANGE(RATE, "1Mbps", "100Tbps"), .fallback = "auto",
     .help = "Data that it decodes, of submessages that lost some. auto: the line rate."},
    {0}};

static void declare(loom_schema *schema) {
    loom_schema_add(schema, "nic.sdr", params);
    loom_schema_add(schema, "nic.sdr", nack_params);
    loom_schema_add(schema, "nic.sdr", code_params);
}

static loom_sdr_scheme scheme_of(const loom_reliability *chosen) {
    static const loom_reliability *const by_scheme[] = {&loom_sdr_rto, &loom_sdr_nack,
                                                        &loom_sdr_mds, &loom_sdr_xor};
    loom_sdr_scheme scheme = LOOM_SDR_RTO;
    while (by_scheme[scheme] != chosen)
        scheme++;
    return scheme;
}

/* From the group `sdr` inside each layer. */
static bool read_keys(loom_sdr_config *self, loom_layers layers, GError **error) {
    g_autofree loom_setting **groups = g_new(loom_setting *, layers.count);
    groups[0] = loom_setting_group(layers.groups[0], "sdr");
    for (size_t i = 1; i < layers.count; i++)
        groups[i] = loom_setting_find(layers.groups[i], "sdr");
    const loom_layers own = {groups, layers.count};
    return loom_read_layers(own, params, self, error) &&
           (self->scheme < LOOM_SDR_NACK || loom_read_layers(own, nack_params, self, error)) &&
           (self->scheme < LOOM_SDR_MDS || loom_read_layers(own, code_params, self, error));
}

static bool configure(loom_qp_config *config, const loom_fabric_config *fabric G_GNUC_UNUSED,
                      loom_layers layers, GError **error) {
    loom_sdr_config *self = config->own = g_new(loom_sdr_config, 1);
    *self = (loom_sdr_config){.scheme = scheme_of(config->reliability), .mtu = config->mtu, .k = 1};
    if (!read_keys(self, layers, error) ||
        !loom_read_layers(layers, loom_window_params, config, error))
        return false;
    self->chunk = MAX(self->chunk / self->mtu, 1) * self->mtu;
    config->tolerates_reordering = true;
    return true;
}

static void review(const loom_qp_config *config, loom_scenario *scenario,
                   bool has_packets G_GNUC_UNUSED) {
    loom_scenario_establish(scenario, LOOM_IF_EARLY_TIMEOUTS, true);
    loom_scenario_establish(scenario, LOOM_IF_LATE_DATA, config->may_reorder);
}

static loom_first_pass measure(const loom_qp *qp, const loom_message *message) {
    loom_chunk_layout layout = loom_layout_of(qp->config->own, message->bytes);
    return (loom_first_pass){loom_layout_packets(&layout),
                             message->bytes + loom_parity_bytes(qp->config->own, message->bytes)};
}

const loom_transport loom_sdr_transport = {
    .nic_size = sizeof(loom_sdr_coders),
    .sender_size = sizeof(loom_sdr_sender),
    .receiver_size = sizeof(loom_sdr_receiver),
    .extension_size = sizeof(loom_sdr_tail),
    .has_congestion_control = true,
    .reports_acks = true,
    .declare = declare,
    .configure = configure,
    .review = review,
    .open = loom_sdr_open,
    .close = loom_sdr_close,
    .measure = measure,
    .on_post = loom_sdr_on_post,
    .transmit = loom_sdr_transmit,
    .on_reply = loom_sdr_on_reply,
    .on_deadline = loom_sdr_on_deadline,
    .accept = loom_sdr_accept,
    .release = loom_sdr_release,
    .on_data = loom_sdr_on_data,
    .on_receiver_timer = loom_sdr_on_receiver_timer,
    .on_trimmed = loom_receiver_nak_trimmed,
};

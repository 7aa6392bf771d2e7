/* The reliable connection's settings, and its table of operations. */
#include "models/transport/rc/rc.h"

#include "models/common/facts.h"
#include "models/transport/rc/selective.h"

#define TIMEOUT_UNIT (4096 * LOOM_NS)

enum {
    USUAL_ACK_EVERY = 16,
    LEAST_ADAPTIVE_EXPONENT = 16 /* a ConnectX as shipped takes a lower nic.ack_timeout for this */
};

const loom_reliability loom_go_back_n = {{.name = "go_back_n"}, &loom_rc_transport};
const loom_reliability loom_go_back_0 = {{.name = "go_back_0"}, &loom_rc_transport};
const loom_reliability loom_selective = {
    {"selective", loom_selective_params, sizeof(loom_selective_config), NULL}, &loom_rc_transport};

#define LOOM_CONFIG loom_rc_config
static const loom_param params[] = {
    {LOOM_KEY(ack_every), LOOM_RANGE(COUNT, "1", "65536"), .fallback = "auto",
     .help =
         "The sender asks for an ACK after this many packets, at a message's end, and when its "
         "window fills. auto: 1 if the congestion control or the entropy reads ACKs, or else 16."},
    {LOOM_FIELD("ack_timeout", timeout_exponent), LOOM_RANGE(COUNT, "0", "31"), .fallback = "20",
     .packets = LOOM_NEEDS_PACKETS_OR_OUTAGES,
     .help = "The exponent t of the full timeout, 4.096us x 2^t. 0: no timeout of any kind."},
    {LOOM_KEY(adaptive_retransmission), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .packets = LOOM_NEEDS_PACKETS_OR_OUTAGES, .only_if = "ack_timeout != 0",
     .help = "Whether timeouts are a ConnectX's as shipped: early ones that double, then full ones "
             "of twice the time, with t at least 16. If not, ack_timeout is obeyed as it stands."},
    {LOOM_KEY(adaptive_timeout), LOOM_RANGE(TIME, "4us", "100s"), .fallback = "auto",
     .packets = LOOM_NEEDS_PACKETS_OR_OUTAGES,
     .only_if = "ack_timeout != 0 and adaptive_retransmission = true",
     .help = "The first of those early timeouts. auto: 12 to 94 ms, drawn for each queue pair."},
    {LOOM_KEY(retry_count), LOOM_RANGE(COUNT, "0", "1000"), .fallback = "7",
     .packets = LOOM_NEEDS_PACKETS_OR_OUTAGES, .only_if = "ack_timeout != 0",
     .help = "Full timeouts in a row that a queue pair survives; under adaptive retransmission, "
             "one fewer. The next one fails its job."},
    {LOOM_KEY(nak_interval), LOOM_RANGE(TIME, "0s", "10s"), .keyword = "never", .fallback = "never",
     .only_if = "reliability != selective",
     .help = "A receiver repeats its NAK for a gap once this much time has passed."},
    {0}};

static void declare(loom_schema *schema) {
    loom_schema_add(schema, "nic", params);
}

/* The rules for a ConnectX were measured in unionxic/rdma-fault-characterization. */
static void derive_timeout(loom_rc_config *self) {
    self->timeout = self->timeout_exponent ? TIMEOUT_UNIT << self->timeout_exponent : 0;
    self->adaptive_retransmission &= self->timeout != 0;
    if (!self->adaptive_retransmission)
        return;
    self->timeout = 2 * TIMEOUT_UNIT << MAX(self->timeout_exponent, LEAST_ADAPTIVE_EXPONENT);
    self->retry_count = MAX(self->retry_count - 1, 0);
}

static bool choose_scheme(loom_rc_config *self, loom_qp_config *config, loom_layers layers,
                          GError **error) {
    if (config->reliability != &loom_selective) {
        self->scheme = config->reliability == &loom_go_back_0 ? &loom_go_back_0_scheme
                                                              : &loom_go_back_n_scheme;
        return true;
    }
    g_autofree loom_selective_config *read =
        loom_read_grouped(layers, "selective", &loom_selective.head, error);
    if (!read)
        return false;
    self->selective = *read;
    bool waits = read->gap == LOOM_GAP_AUTO ? config->is_disordered : read->gap == LOOM_GAP_WAITS;
    self->scheme = waits ? &loom_reorder_tolerant_scheme : &loom_selective_scheme;
    config->tolerates_reordering = config->acts_on_trims = waits;
    if (waits && read->gap == LOOM_GAP_AUTO)
        config->implied = "nic.selective.gap = wait, because packets are sprayed or trimmed";
    return true;
}

static bool configure(loom_qp_config *config, const loom_fabric_config *fabric G_GNUC_UNUSED,
                      loom_layers layers, GError **error) {
    loom_rc_config *self = config->own = g_new0(loom_rc_config, 1);
    if (!loom_read_layers(layers, params, self, error) ||
        !loom_read_layers(layers, loom_window_params, config, error) ||
        !choose_scheme(self, config, layers, error))
        return false;
    derive_timeout(self);
    self->ack_every = loom_cc_or(self->ack_every, loom_reads_acks(config) ? 1 : USUAL_ACK_EVERY);
    config->ack_every = self->ack_every;
    config->may_send_trains = !self->scheme->forgets;
    config->has_timeouts = self->timeout != 0;
    g_autofree char *title =
        g_strconcat(self->scheme->title,
                    self->adaptive_retransmission ? ", adaptive retransmission" : "", NULL);
    config->title = g_intern_string(title);
    return true;
}

static void review(const loom_qp_config *config, loom_scenario *scenario, bool has_packets) {
    static const char floors_timeout[] = "a timeout below a ConnectX's least";
    const loom_rc_config *self = config->own;
    bool is_early = self->adaptive_retransmission ||
                    (self->timeout && (config->needs.own_timeout || self->scheme->early_timeout));
    loom_scenario_establish(scenario, LOOM_IF_EARLY_TIMEOUTS, is_early);
    loom_scenario_establish(scenario, LOOM_IF_LATE_DATA, is_early && config->may_reorder);
    loom_scenario_establish(scenario, LOOM_IF_SCHEME_TIMEOUTS,
                            self->timeout && !config->needs.own_timeout);
    loom_scenario_establish(scenario, LOOM_IF_GAPS_WAIT, config->tolerates_reordering);
    loom_scenario_establish(scenario, LOOM_IF_BASE_RTT, self->scheme->open != NULL);
    if (!has_packets || !self->adaptive_retransmission ||
        self->timeout_exponent >= LEAST_ADAPTIVE_EXPONENT ||
        loom_scenario_holds(scenario, floors_timeout))
        return;
    loom_scenario_establish(scenario, floors_timeout, true); /* so as to warn only once */
    loom_warn(scenario, loom_setting_find(scenario->root, "nic.ack_timeout"),
              "a ConnectX as shipped takes a value under %d for %d; set nic.adaptive_timeout for "
              "a shorter first timeout, or nic.adaptive_retransmission = false to have it obeyed",
              LEAST_ADAPTIVE_EXPONENT, LEAST_ADAPTIVE_EXPONENT);
}

static const char *why_stuck(const loom_qp *qp) {
    return qp->config->has_timeouts ? NULL : "is stuck, and nic.ack_timeout is 0";
}

static int64_t livelocked_restarts(const loom_qp *qp, loom_time since) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    return loom_rc_keeps_restarting(self) && self->restarted_at > since ? self->restarts : 0;
}

const loom_transport loom_rc_transport = {
    .sender_size = sizeof(loom_rc_sender),
    .receiver_size = sizeof(loom_rc_receiver),
    .has_congestion_control = true,
    .reports_acks = true,
    .closes_receivers = true,
    .is_sequenced = true,
    .may_use_fast_path = true,
    .declare = declare,
    .configure = configure,
    .review = review,
    .open = loom_rc_open,
    .close = loom_rc_close,
    .transmit = loom_rc_transmit,
    .on_reply = loom_rc_on_reply,
    .on_deadline = loom_rc_on_deadline,
    .take_over = loom_rc_take_over,
    .plan_retry = loom_rc_plan_retry,
    .accept = loom_rc_accept,
    .release = loom_rc_release,
    .on_data = loom_rc_on_data,
    .on_trimmed = loom_receiver_nak_trimmed,
    .why_stuck = why_stuck,
    .livelocked_restarts = livelocked_restarts,
};

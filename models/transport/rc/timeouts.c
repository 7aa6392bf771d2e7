/* The wait for an ACK.
 *
 * The full timeout comes from nic.ack_timeout. It always resends, and only it spends retries. An
 * early timeout is a shorter one, of the congestion control, the recovery scheme or adaptive
 * retransmission, and is at least twice what ACKs have lately taken. Queues can grow a thousandfold
 * before the first ACK tells of it, so an early timeout does not resend at once. It sends a probe
 * behind the data, and doubles the wait. The data is lost only if the probe's echo comes first. */
#include "models/transport/rc/rc.h"
#include "models/transport/rc/selective.h"

/* When a ConnectX-6 first resends, as measured in unionxic/rdma-fault-characterization. */
#define LEAST_ADAPTIVE_TIMEOUT (12 * LOOM_MS)
#define MOST_ADAPTIVE_TIMEOUT (94 * LOOM_MS)

enum { TIMEOUTS_BEFORE_BACKOFF = 3, WAITS_REMEMBERED = 8 };

/* NVIDIA's firmware draws it for each queue pair, so that they do not all resend at once. */
static loom_time draw_adaptive_timeout(const loom_nic *nic, const loom_qp *qp) {
    loom_random random = loom_random_for(nic->fabric->seed, LOOM_RANDOM_TIMEOUT,
                                         loom_qp_key(nic->address, qp->number));
    double range = (double)MOST_ADAPTIVE_TIMEOUT / LEAST_ADAPTIVE_TIMEOUT;
    return llround(LEAST_ADAPTIVE_TIMEOUT * pow(range, loom_random_unit(&random)));
}

static loom_time adaptive_timeout_of(const loom_nic *nic, const loom_qp *qp, loom_time rtt) {
    const loom_rc_config *config = qp->config->own;
    if (!config->adaptive_retransmission)
        return LOOM_NEVER;
    return config->adaptive_timeout == LOOM_AUTO ? MAX(draw_adaptive_timeout(nic, qp), 2 * rtt)
                                                 : config->adaptive_timeout;
}

void loom_rc_open_timeouts(const loom_nic *nic, loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_rc_config *config = self->config;
    self->adaptive_timeout = adaptive_timeout_of(nic, qp, qp->base_rtt);
    self->timeout_length = MIN(self->adaptive_timeout, config->timeout);
    self->has_early_timeout = config->scheme->early_timeout != NULL;
}

static loom_time length_of_timeout(const loom_qp *qp) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_rc_config *config = self->config;
    if (self->retries_used)
        return config->timeout;
    loom_time length = qp->limits.timeout;
    if (length <= 0)
        length = config->scheme->early_timeout
                     ? config->scheme->early_timeout(self->board, &qp->window)
                     : config->timeout;
    length = MAX(MIN(length, self->adaptive_timeout), 2 * self->longest_wait);
    for (int i = TIMEOUTS_BEFORE_BACKOFF; i <= self->timeouts_in_a_row && length < config->timeout;
         i++)
        length *= 2;
    return MIN(length, config->timeout);
}

static loom_time waiting_since(const loom_qp *qp) {
    return qp->deadline - loom_rc_sender_of(qp)->timeout_length;
}

void loom_rc_start_timeout(loom_nic *nic, loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    if (!self->config->timeout)
        return;
    self->has_early_timeout |= qp->limits.timeout > 0;
    if (self->has_early_timeout) {
        self->timeout_length = length_of_timeout(qp);
        self->probes = 0;
        self->is_echoed = false;
    }
    loom_qp_set_deadline(nic, qp, loom_nic_now(nic) + self->timeout_length);
}

void loom_rc_note_progress(loom_nic *nic, loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    if (self->has_early_timeout && qp->deadline != LOOM_NEVER)
        self->longest_wait = MAX(loom_nic_now(nic) - waiting_since(qp),
                                 self->longest_wait - self->longest_wait / WAITS_REMEMBERED);
    /* Ground that is only being regained refills no retries, or a livelock would never end. */
    if (self->set_back && qp->window.acked > self->best_acked) {
        self->set_back = false;
        self->timeouts_in_a_row = self->retries_used = 0;
        self->restarts = 0;
    }
    if (!loom_window_awaits_ack(&qp->window))
        qp->deadline = LOOM_NEVER;
    else
        loom_rc_start_timeout(nic, qp);
}

/* The data is lost, so each expiry that sent a probe was a true timeout. A ConnectX counts all up
 * to the first full one as adaptive. */
static void count_expiries(loom_nic *nic, loom_qp *qp, bool is_full) {
    const loom_rc_sender *self = loom_rc_sender_of(qp);
    uint32_t expiries = MAX((uint32_t)self->probes + is_full, 1U);
    loom_qp_count_timeout(nic, qp, qp->oldest, expiries, loom_nic_now(nic) - waiting_since(qp));
    if (self->config->adaptive_retransmission && self->retries_used == 0)
        loom_nic_totals(nic)->adaptive_timeouts += expiries;
}

static const char *describe_failure(const loom_rc_config *config) {
    g_autofree char *reason =
        g_strdup_printf("retry limit reached, after %d timeouts in a row of %s",
                        (int)config->retry_count + 1, loom_show_time((double)config->timeout).text);
    return g_intern_string(reason);
}

static void time_out(loom_nic *nic, loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    const loom_rc_config *config = self->config;
    loom_time now = loom_nic_now(nic);
    bool is_full = now - waiting_since(qp) == config->timeout;
    count_expiries(nic, qp, is_full);
    if (config->scheme->on_all_overdue && now - qp->paced_from > (now - waiting_since(qp)) / 2)
        config->scheme->on_all_overdue(self->board, &qp->window);
    if (!loom_rc_keeps_restarting(self))
        loom_host_expect_progress(nic->host, now);
    qp->deadline = LOOM_NEVER;
    self->set_back = true;
    self->timeouts_in_a_row++;
    if (is_full && self->retries_used++ == config->retry_count) {
        loom_qp_fail(nic, qp, describe_failure(config));
        return;
    }
    if (qp->entropy)
        loom_entropy_on_timeout(qp->entropy, now);
    loom_pacing_signal(nic, qp, qp->config->cc->on_timeout);
    self->best_acked = MAX(self->best_acked, qp->window.acked);
    loom_rc_recover(qp,
                    config->scheme->on_timeout(self->board, &qp->window, qp->oldest->first_psn));
    loom_pacing_schedule(nic, qp);
}

/* The wait goes on until it is `length` long, but never past the full timeout. */
static void extend(loom_nic *nic, loom_qp *qp, loom_time length) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    loom_time since = waiting_since(qp);
    self->timeout_length = MIN(length, self->config->timeout);
    loom_qp_set_deadline(nic, qp, since + self->timeout_length);
}

void loom_rc_on_deadline(loom_nic *nic, loom_qp *qp) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    qp->features |= LOOM_QP_TRANSPORT;
    self->has_early_timeout = true;
    if (qp->limits.is_held && loom_window_in_flight(&qp->window) == 0) {
        qp->deadline = LOOM_NEVER; /* nothing is overdue: the lost packets wait for credit */
        return;
    }
    if (self->timeout_length == self->config->timeout || self->is_echoed ||
        !qp->config->loss_probes) {
        time_out(nic, qp);
        return;
    }
    loom_probe_send(nic, qp);
    self->probes++;
    extend(nic, qp, 2 * self->timeout_length);
}

void loom_rc_on_echo(loom_nic *nic, loom_qp *qp, loom_time probed_at) {
    loom_rc_sender *self = loom_rc_sender_of(qp);
    loom_time now = loom_nic_now(nic);
    if (qp->deadline == LOOM_NEVER || probed_at <= waiting_since(qp) || self->is_echoed)
        return;
    loom_time reorder_time =
        loom_probe_reorder_time(nic, qp, MAX(now - probed_at, self->longest_wait));
    self->is_echoed = true;
    if (reorder_time)
        extend(nic, qp, now + reorder_time - waiting_since(qp));
    else
        time_out(nic, qp);
}

/* The schedule of the code above, for a sender with much in flight that hears nothing. */
loom_retry loom_rc_plan_retry(const loom_nic *nic, const loom_qp *qp, uint32_t earlier_tries) {
    const loom_rc_config *config = qp->config->own;
    loom_retry retry = {.after = LOOM_NEVER,
                        .is_windowed = config->scheme->open || qp->config->cc->on_ack ||
                                       qp->config->bdp_window != LOOM_WINDOW_NONE};
    if (!config->timeout)
        return retry;
    loom_scheme_path path = {.base_rtt = loom_qp_idle_rtt(nic, qp)};
    loom_time early = adaptive_timeout_of(nic, qp, path.base_rtt);
    if (config->scheme->early_timeout)
        early = MIN(early, loom_selective_for(&config->selective, path).high_timeout);
    for (; early < config->timeout && earlier_tries > 0; earlier_tries--)
        early *= 2;
    bool is_full = early >= config->timeout;
    retry.after = is_full
                      ? (loom_time)fmin((double)config->timeout * (earlier_tries + 1), LOOM_HORIZON)
                      : early;
    retry.failure =
        is_full && earlier_tries == config->retry_count ? describe_failure(config) : NULL;
    return retry;
}

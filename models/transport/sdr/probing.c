/* Sends loss probes for an SDR sender, and works out what their echoes prove. */
#include "models/transport/sdr/probing.h"

/* After this long with no echo the path may be dead, and copies are spent to find that out. */
#define PATIENCE LOOM_SECOND

void loom_probing_send(loom_probing *self, loom_nic *nic, loom_qp *qp) {
    if (!qp->config->loss_probes)
        return;
    self->probed_at = loom_nic_now(nic);
    loom_probe_send(nic, qp);
}

static void settle(loom_probing *self, loom_time now) {
    if (now >= self->settles_at)
        self->passed = self->echoed;
}

void loom_probing_hear(loom_probing *self, const loom_nic *nic, const loom_qp *qp,
                       loom_time sent_at) {
    loom_time now = loom_nic_now(nic);
    settle(self, now);
    if (self->passed < self->echoed || sent_at <= self->echoed)
        return;
    self->echoed = sent_at;
    self->settles_at = now + loom_probe_reorder_time(nic, qp, now - sent_at);
}

loom_time loom_probing_doubt(loom_probing *self, loom_nic *nic, loom_qp *qp, loom_time sent_at,
                             loom_time timeout) {
    loom_time now = loom_nic_now(nic), age = now - sent_at;
    settle(self, now);
    if (!qp->config->loss_probes || sent_at <= self->passed || age >= MAX(PATIENCE, 4 * timeout))
        return 0;
    if (self->passed < self->echoed)
        return self->settles_at;
    loom_time wait = MAX(timeout, age / 2);
    if (self->probed_at < sent_at || now - self->probed_at >= wait)
        loom_probing_send(self, nic, qp);
    return self->probed_at + wait;
}

/* A NIC's fluid flows share its link fairly, each within its own limits. */
#include "models/hybrid/fluid/fluid.h"

/* The share of a flow that could use more: the others keep what they can use. */
static float fair_share(const loom_fluid_port *port) {
    const loom_fluid_rate *end = port->rates + port->count;
    float wanted = 0, others = 0;
    for (const loom_fluid_rate *rate = port->rates; rate < end; rate++) {
        wanted += rate->most_share;
        others += (float)(rate->most_share > 0);
    }
    if (wanted <= 1)
        return 1;
    for (float level = 1 / others;;) {
        float left = 1, before = others;
        others = 0;
        for (const loom_fluid_rate *rate = port->rates; rate < end; rate++) {
            float wants_more = rate->most_share > level;
            left -= rate->most_share * (1 - wants_more);
            others += wants_more;
        }
        if (others >= before || others == 0)
            return level;
        level = left / others;
    }
}

/* Each flow has sent up to its `next` at its old rate, and what lies past `now` is made good. */
void loom_port_share_out(loom_fluid_port *port, loom_time now) {
    float level = fair_share(port), idle = 1;
    unsigned sending = 0;
    for (unsigned i = 0; i < port->count; i++) {
        loom_fluid_rate *rate = &port->rates[i];
        if (rate->most_share == 0)
            continue;
        float share = MIN(rate->most_share, level), gap = port->packet_time / share;
        if (rate->gap > 0 && gap != rate->gap)
            rate->next = now + (loom_time)MIN((float)(rate->next - now) * (gap / rate->gap),
                                              (float)LOOM_HORIZON);
        rate->gap = gap;
        idle -= share;
        sending |= 1U << i;
    }
    port->throttled_time += (loom_time)(port->throttled_share * (float)(now - port->shared_at));
    port->throttled_share = level == 1 && port->throttled & sending ? idle : 0;
    port->shared_at = now;
}

void loom_nic_count_throttling(loom_hybrid_nic *nic) {
    if (nic->fluid.throttled_time <= 0)
        return;
    nic->totals->throttled_ps += nic->fluid.throttled_time;
    nic->fluid.throttled_time = 0;
}

/* A load balancer: for each packet, the emptier of two ways that are drawn at random.
 *
 *     cc -O2 -shared -fPIC -I include examples/plugin/two_choices.c -o
 * examples/plugin/two_choices.so build/loomsim run examples/plugin/two_choices.cfg */
#include <loomsim/plugin.h>

typedef struct {
    int64_t margin;
} settings;

#define LOOM_CONFIG settings
static const loom_cc_param params[] = {{LOOM_CC_KEY(margin, SIZE), "0", "1GiB", "32KiB",
                                        "The second way is taken if it has this much less queued."},
                                       {0}};

static const char *prepare(void *config, loom_lb_needs *needs) {
    (void)config;
    needs->sprays = true;
    return NULL;
}

static int64_t choose(void *at_switch, const void *config, const loom_lb_packet *packet) {
    (void)at_switch;
    int64_t first = loom_lb_any(packet), second = (int64_t)(uint32_t)packet->random % packet->ways;
    int64_t gain =
        packet->look(packet, first).queue_bytes - packet->look(packet, second).queue_bytes;
    return gain > ((const settings *)config)->margin ? second : first;
}

static const loom_lb two_choices = {.name = "two_choices",
                                    .params = params,
                                    .config_size = sizeof(settings),
                                    .prepare = prepare,
                                    .choose = choose};

LOOM_LB_PLUGIN(&two_choices);

/* Universal globally-adaptive load balancing (UGAL), with local information, as in the dragonfly's
 * paper (ISCA 2008). A packet's first switch draws another group, and weighs the minimal path
 * against the one by way of that group. Each weighs the queue at its first port, times its length.
 * In any other fabric, each leaf is a group. */
#include <loomsim/plugin.h>

typedef struct {
    int64_t bias; /* bytes */
    bool valiant;
} ugal_config;

#define LOOM_CONFIG ugal_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(bias, SIZE), "0", "1TiB", "16KiB",
     "The minimal path is kept until its queue times its length exceeds the detour's by this."},
    {LOOM_CC_KEY(valiant, FLAG), NULL, NULL, "false",
     "Whether every packet that leaves its group takes the detour, as in Valiant's routing."},
    {0}};

typedef struct {
    bool is_on_detour;
    int32_t via; /* a leaf of the group that it must reach first */
} ugal_header;

static const char *prepare(void *config, loom_lb_needs *needs) {
    (void)config;
    needs->sprays = true;
    needs->stretch = 2;
    needs->header_wire_bytes = 0;
    return NULL;
}

static int64_t group_of(const loom_lb_packet *packet, int64_t leaf) {
    return leaf / packet->at->group_size;
}

/* Of a group that is neither the source's nor the destination's; or -1. */
static int64_t draw_leaf(const loom_lb_packet *packet) {
    int64_t size = packet->at->group_size, others = packet->at->leaves / size - 2;
    int64_t from = group_of(packet, packet->src_leaf), to = group_of(packet, packet->dst_leaf);
    if (from == to || others < 1)
        return -1;
    int64_t leaf = (int64_t)(packet->random % (uint64_t)(others * size));
    leaf += group_of(packet, leaf) >= LOOM_MIN(from, to) ? size : 0;
    return leaf + (group_of(packet, leaf) >= LOOM_MAX(from, to) ? size : 0);
}

/* The detour ends at whichever switch of the group it reaches first, which is the nearest. */
static int64_t length_by(const loom_lb_packet *packet, int64_t via) {
    int64_t first = via - via % packet->at->group_size, least = -1, entry = via;
    for (int64_t leaf = first; leaf < first + packet->at->group_size; leaf++) {
        int64_t links = packet->distance(packet, packet->at->number, leaf);
        if (links >= 0 && (least < 0 || links < least)) {
            least = links;
            entry = leaf;
        }
    }
    int64_t rest = packet->distance(packet, entry, packet->dst_leaf);
    return least < 0 || rest < 0 ? -1 : least + rest;
}

static bool prefers_detour(const ugal_config *config, const loom_lb_packet *packet, int64_t via) {
    int64_t port = packet->towards(packet, via);
    if (port < 0 || packet->link(packet, port).is_down)
        return false;
    int64_t minimal = packet->look(packet, packet->usual).queue_bytes *
                      packet->distance(packet, packet->at->number, packet->dst_leaf);
    if (minimal <= config->bias && !config->valiant)
        return false;
    int64_t length = length_by(packet, via);
    return length > 0 && (config->valiant ||
                          minimal > packet->look(packet, port).queue_bytes * length + config->bias);
}

static int64_t choose(void *at_switch, const void *config, const loom_lb_packet *packet) {
    ugal_header *header = packet->header;
    (void)at_switch;
    if (packet->is_first_hop) {
        int64_t via = draw_leaf(packet);
        *header = (ugal_header){via >= 0 && prefers_detour(config, packet, via), (int32_t)via};
    }
    if (header->is_on_detour &&
        group_of(packet, packet->at->number) == group_of(packet, header->via))
        header->is_on_detour = false;
    return header->is_on_detour ? packet->towards(packet, header->via) : packet->usual;
}

const loom_lb loom_ugal = {.name = "ugal",
                           .params = params,
                           .config_size = sizeof(ugal_config),
                           .header_size = sizeof(ugal_header),
                           .prepare = prepare,
                           .choose = choose};

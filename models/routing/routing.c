/* Reads the settings under `routing`. */
#include "models/routing/routing.h"

#include "models/common/facts.h"
#include "topologies/faults/faults.h"
#include "topologies/routes/lanes.h"

const loom_lb loom_ecmp = {.name = "ecmp"}, loom_pinned = {.name = "pinned"},
              loom_by_destination = {.name = "destination"};

enum { LANES_AUTO, LANES_ON, LANES_OFF };

typedef struct {
    int base;  /* a loom_fixed_rule */
    int lanes; /* LANES_AUTO, LANES_ON or LANES_OFF */
    const char *const *hash;
} routing_config;

#define LOOM_CONFIG routing_config
static const loom_param params[] = {
    {LOOM_KEY(base), .type = LOOM_PARAM_CHOICE, .fallback = "ecmp", /* in loom_fixed_rule's order */
     .choices = (const char *const[]){"ecmp", "pinned", "destination", NULL},
     .only_if = "kind != ecmp and kind != pinned and kind != destination",
     .help = "The way of what the kind does not steer: control packets, and data for which it has "
             "no rule."},
    {LOOM_KEY(hash), .type = LOOM_PARAM_TEXTS, .fallback = "[\"src\", \"dst\", \"udp_source\"]",
     .help = "The fields that ECMP hashes: any of src, dst, udp_source and qp."},
    {LOOM_KEY(lanes), .type = LOOM_PARAM_CHOICE, .fallback = "auto",
     .choices = (const char *const[]){"auto", "on", "off", NULL}, .needs = LOOM_IF_LOSSLESS,
     .packets = LOOM_NEEDS_PACKETS,
     .help = "Whether lossless classes have as many virtual lanes as rule out a deadlock. auto: "
             "in a torus or a dragonfly, and under detours."},
    {0}};

void loom_routing_declare(loom_schema *schema, const loom_catalog *catalog) {
    loom_schema_add(schema, "routing", catalog->routing_keys);
    loom_schema_add(schema, "routing", params);
}

static bool read_fields(loom_routing *self, const char *const *names, const loom_setting *setting,
                        GError **error) {
    static const struct {
        const char *name;
        uint64_t mask;
    } fields[] = {{"src", UINT64_MAX << LOOM_TUPLE_SRC},
                  {"dst", (UINT64_C(1) << LOOM_TUPLE_SRC) - (1 << LOOM_TUPLE_DST)},
                  {"udp_source", UINT16_MAX},
                  {"qp", 0}};
    for (const char *const *name = names; *name; name++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(fields) && g_ascii_strcasecmp(*name, fields[i].name) != 0)
            i++;
        if (i == G_N_ELEMENTS(fields))
            return loom_refuse(error, setting,
                               "unknown field \"%s\": expected src, dst, udp_source or qp", *name);
        self->tuple_mask |= fields[i].mask;
        self->hashes_qp |= fields[i].mask == 0;
    }
    return *names || loom_refuse(error, setting, "expected at least one field");
}

static bool prepare(loom_routing *self, loom_setting *group, GError **error) {
    enum { MOST_STRETCH = 16 };
    loom_lb_needs *needs = &self->needs;
    *needs = (loom_lb_needs){.forget_after = LOOM_SECOND,
                             .header_wire_bytes = (int64_t)self->balancer->header_size,
                             .stretch = 1};
    const char *fault =
        self->balancer->prepare ? self->balancer->prepare(self->config, needs) : NULL;
    if (!fault && (needs->header_wire_bytes < 0 || needs->header_wire_bytes > LOOM_CC_MOST_HEADER ||
                   needs->stretch > MOST_STRETCH))
        fault = "its prepare hook is out of range: expected header_wire_bytes of 0 to 512, and a "
                "stretch of at most 16";
    const loom_setting *keys = loom_setting_find(group, self->balancer->name);
    return !fault ||
           loom_refuse(error, keys ? keys : loom_setting_find(group, "kind"), "%s", fault);
}

/* Each route of a detour may begin in a new lane. Routes round an outage may be longer than any
 * before it, so there only a loop is too long. */
static void plan_lanes(loom_routing *self, int rule) {
    const loom_graph *graph = self->graph;
    bool takes_detours = loom_routing_takes_detours(self);
    uint32_t trunks =
        takes_detours ? (uint32_t)self->needs.stretch * (MAX(self->routes->diameter, 2) - 2) : 0;
    self->most_trunks =
        loom_first_fault(graph, LOOM_LINK_DOWN, LOOM_FLAP) ? MAX(trunks, LOOM_MOST_HOPS) : trunks;
    bool has_lanes = rule == LANES_AUTO ? graph->is_direct || graph->group_size || takes_detours
                                        : rule == LANES_ON;
    self->lanes =
        has_lanes ? (uint32_t)MAX(self->needs.stretch, 1) * loom_lanes_needed(graph, self->routes)
                  : 1;
}

bool loom_routing_read(loom_routing *self, const loom_catalog *catalog, loom_setting *root,
                       GError **error) {
    loom_setting *group = loom_setting_group(root, "routing");
    routing_config config;
    self->balancer = loom_catalog_read_balancer(catalog, group, &self->config, error);
    if (!self->balancer || !loom_read(group, params, &config, error) ||
        !read_fields(self, config.hash, loom_setting_find(group, "hash"), error))
        return false;
    if (!prepare(self, group, error))
        return false;
    self->rule = loom_routing_is_dynamic(self)            ? config.base
                 : self->balancer == &loom_pinned         ? LOOM_BY_DOWNLINK
                 : self->balancer == &loom_by_destination ? LOOM_BY_DESTINATION
                                                          : LOOM_BY_HASH;
    if (self->rule != LOOM_BY_HASH)
        loom_routing_number_destinations(self);
    loom_setting_find(group, "hash")->used = self->rule != LOOM_BY_DESTINATION;
    plan_lanes(self, config.lanes);
    return true;
}

void loom_routing_clear(loom_routing *self) {
    g_free(self->config);
    g_free(self->numbers);
    g_free(self->strides);
}

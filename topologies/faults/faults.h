/* The scenario's `faults` say what goes wrong, where and when. models/fabric/injector.c makes it
 * happen. */
#pragma once

#include "scenario/schema/schema.h"
#include "topologies/faults/optics.h"
#include "topologies/graph.h"

/* Those up to LOOM_MARGINAL_LINK lose packets. Ranges of kinds are tested, so the order matters. */
typedef enum {
    LOOM_LINK_DOWN,
    LOOM_SWITCH_DOWN,
    LOOM_FLAP,
    LOOM_MARGINAL_LINK,
    LOOM_SLOW_LINK,
    LOOM_SLOW_RECEIVER,
    LOOM_SLOW_GPU,
    LOOM_DRIFT,
} loom_fault_kind;

extern const char *const loom_fault_names[];

/* A link by one of its ports, a switch, a NIC or a GPU. */
typedef struct {
    uint32_t node;
    uint32_t index; /* of the port, NIC or GPU within the node */
} loom_component;

typedef struct loom_fault {
    int kind; /* a loom_fault_kind */
    const char *name;
    const loom_setting *group;   /* its settings */
    const char *const *patterns; /* that name its links or nodes */
    int64_t index; /* the only port, NIC or GPU of each that it strikes; or LOOM_AUTO */
    int64_t pick;  /* how many of the named parts it strikes; LOOM_AUTO for all */
    loom_component *components; /* that it strikes */
    uint32_t count;             /* of components */

    loom_time start;
    loom_time duration;  /* LOOM_AUTO for ever */
    loom_time mtbf;      /* the mean time between failures; LOOM_AUTO unless they are drawn */
    loom_time period;    /* from one flap to the next */
    int64_t times;       /* that a link flaps */
    loom_time detection; /* until the switches beside it know; LOOM_AUTO for never */
    loom_time reroute;   /* from then until all switches have new routes */

    int64_t rate;       /* bit/s of a slow link or receiver */
    double slowdown;    /* multiplies the time of a slow GPU's compute */
    loom_optics optics; /* of a marginal link */
} loom_fault;

void loom_faults_declare(loom_schema *schema);

/* Gives the graph its faults, and adds an override for each drift. */
bool loom_faults_read(loom_setting *root, loom_graph *graph, uint64_t seed, GArray *overrides,
                      GError **error);

static inline bool loom_fault_is_outage(const loom_fault *fault) {
    return fault->kind <= LOOM_FLAP;
}

/* A switch that is out for the whole run, and that no route ever uses. It loses no packet. */
static inline bool loom_fault_is_absence(const loom_fault *fault) {
    return fault->kind == LOOM_SWITCH_DOWN && fault->start == 0 && fault->duration == LOOM_AUTO &&
           fault->mtbf == LOOM_AUTO && fault->detection == 0 && fault->reroute == 0;
}

static inline bool loom_fault_is_of_links(const loom_fault *fault) {
    return fault->kind <= LOOM_SLOW_LINK && fault->kind != LOOM_SWITCH_DOWN;
}

/* Whether any outage can lose packets. */
static inline bool loom_has_outages(const loom_graph *graph) {
    bool any = false;
    for (uint32_t i = 0; i < graph->fault_count; i++)
        any |= loom_fault_is_outage(&graph->faults[i]) && !loom_fault_is_absence(&graph->faults[i]);
    return any;
}

/* The first whose kind is in this range, or NULL. */
const loom_fault *loom_first_fault(const loom_graph *graph, loom_fault_kind from,
                                   loom_fault_kind to);

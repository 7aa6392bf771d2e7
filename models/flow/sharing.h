/* Finds the max-min fair rates of flows over links, and keeps them up to date as flows come and go.
 * Rates are in the unit of the capacities, which for flow fidelity is wire bytes per picosecond. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t link;  /* an index into the capacities */
    uint32_t place; /* the flow's index among that link's flows; the solver sets it */
    /* On this link the flow counts as `weight` flows, each with `pace` times its rate. */
    float weight;
    float pace;
} loom_share_hop;

static inline loom_share_hop loom_plain_hop(uint32_t link) {
    return (loom_share_hop){.link = link, .weight = 1, .pace = 1};
}

typedef struct {
    double rate;         /* the flow's fair rate; the solver sets it */
    double most_rate;    /* the flow's own limit, or INFINITY */
    double least;        /* the solver's: the least of that and of what its links offer */
    uint32_t bottleneck; /* the solver's: the link that offers that, if one does */
    bool has_changed;    /* the solver's mark that it is already listed as changed */
    uint32_t hop_count;
    loom_share_hop *hops;
} loom_share;

typedef struct loom_sharing_solver loom_sharing_solver;

/* `capacities` has a rate for each link, and must outlive it. */
loom_sharing_solver *loom_sharing_new(const double *capacities, uint32_t link_count);
void loom_sharing_free(loom_sharing_solver *self);

/* After any of these, rates are right again only once loom_sharing_solve has run. */
void loom_sharing_add(loom_sharing_solver *self, loom_share *flow);
void loom_sharing_remove(loom_sharing_solver *self, loom_share *flow);
/* The link's capacity has changed. */
void loom_sharing_touch(loom_sharing_solver *self, uint32_t link);

/* Returns the flows whose rates have changed. The array is valid until the next call. */
const GPtrArray *loom_sharing_solve(loom_sharing_solver *self);

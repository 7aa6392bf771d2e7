/* The imbalance says how evenly a tier's switches use the links to the tier above. For one switch
 * it is the load of its fullest such link over their mean load, both as shares of their rates: 1 is
 * even. */
#pragma once

#include "analysis/summary/summary.h"

typedef struct {
    double mean;  /* weighted by bytes; NAN if no switch with several uplinks carried data */
    double worst; /* that of worst_node */
    uint32_t worst_node;
} loom_imbalance;

/* With `rises` it measures what the switches send up, and otherwise what comes down to them. */
loom_imbalance loom_imbalance_of(const GArray *nodes, const GArray *ports, const char *tier,
                                 bool rises);

/* Those that can have a tier above them. */
#define LOOM_LOWER_TIERS ((const char *const[]){"leaf", "spine", "core", NULL})

/* The load on a dragonfly's local links, or on its global ones. Each direction counts by itself. */
typedef struct {
    uint32_t ports; /* 0 if there are none */
    int64_t bytes;  /* on the wire */
    double mean;    /* the share of their capacity that those took */
    double fullest; /* likewise of one */
} loom_link_load;

/* `time` is the run's, in picoseconds. */
loom_link_load loom_dragonfly_load(const GArray *nodes, const GArray *ports, bool is_global,
                                   int64_t time);

/* The topology files of ns-3 HPCC and of SimAI share this layout, after their first lines. */
#pragma once

#include "topologies/importers/file.h"

typedef struct {
    int64_t nodes;
    int64_t switches;
    int64_t links;
} loom_file_counts;

typedef struct {
    bool is_switch;
    bool is_nvswitch;
    loom_tier tier;
    uint32_t ports;      /* how many */
    uint32_t vertex;     /* its node in the graph */
    int64_t nvlink_rate; /* bit/s, summed over a GPU's links to NVSwitches */
} loom_file_node;

typedef struct {
    loom_file_counts count;
    int64_t nvswitches;    /* how many of the switches, from the start of their list */
    int64_t gpus;          /* in a server; 0 if each of the file's hosts is one */
    loom_file_node *nodes; /* by id */
    GArray *links;
    double usual_loss; /* for links whose row gives none */
} loom_wiring;

/* Whether the word is a number too large for any id or count, and so is in bit/s. */
bool loom_is_bare_rate(const char *word);

/* Reads from the line of counts on. The caller has set `count`, `nvswitches` and `gpus`. */
bool loom_wiring_read(loom_wiring *self, loom_lines *lines, const loom_topology_input *input,
                      GError **error);
const loom_file_node *loom_wiring_first_host(const loom_wiring *self);
/* A host that differs from the first in its number of links or its NVLink, or NULL. */
const loom_file_node *loom_wiring_odd_host(const loom_wiring *self);
void loom_wiring_build(loom_wiring *self, loom_graph *graph);
void loom_wiring_clear(loom_wiring *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_wiring, loom_wiring_clear)

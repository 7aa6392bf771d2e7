/* Slurm's topology says which hosts are near each other, as a tree of switches or as blocks. A
 * *part* is one of those switches or blocks. */
#pragma once

#include "topologies/importers/cabling.h"

extern const loom_param loom_slurm_params[];

/* Gives the graph its domains, if the group names a file for that. */
bool loom_slurm_apply(loom_graph *graph, loom_scenario *scenario, loom_setting *group,
                      GError **error);

bool loom_is_slurm_topology(const char *text);
/* The file as a fabric of its own, in which nothing is oversubscribed. */
bool loom_read_slurm_topology(loom_cabling *cabling, const char *text, GError **error);

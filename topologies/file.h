/* The formats that topology.kind = "file" reads. */
#pragma once

#include "scenario/lines.h"
#include "topologies/topology.h"

/* Each starts at the file's first line. */
bool loom_read_ns3_topology(loom_graph *graph, loom_lines *lines, const loom_site *site,
                            GError **error);
bool loom_read_simai_topology(loom_graph *graph, loom_lines *lines, const loom_site *site,
                              GError **error);
bool loom_read_htsim_topology(loom_graph *graph, loom_lines *lines, const loom_site *site,
                              GError **error);

/* These are the readers of the formats that topology.kind = "file" accepts. */
#pragma once

#include "scenario/formats/lines.h"
#include "topologies/importers/cabling.h"

/* Whether the text is in one of these formats, and so is no scenario. */
bool loom_is_topology_text(const char *text);

/* Says whether the file leaves any link's rate, or delay, to the scenario. */
void loom_file_takes_cable(const loom_topology_input *input, bool rate, bool delay);

/* Gives a key of `server` the file's value. The scenario may have another, unless the wiring
 * depends on it. Once all are given, the server must be read again. */
bool loom_file_impose(const loom_topology_input *input, const char *key, const char *value,
                      bool is_wiring, GError **error);
bool loom_file_reread_server(loom_graph *graph, const loom_topology_input *input, GError **error);
/* Refuses a server whose ports are not as many as the file's hosts have links. */
bool loom_file_check_ports(const loom_graph *graph, uint32_t links, GError **error);

/* The readers of ibnetdiscover's output and of cabling lists cut up the text. */
bool loom_is_ibnetdiscover(const char *text);
bool loom_read_ibnetdiscover(loom_cabling *cabling, char *text, GError **error);
bool loom_is_cabling_list(const char *text);
bool loom_read_cabling_list(loom_cabling *cabling, char *text, const char *const *host_names,
                            GError **error);

/* `text` is that of the file, or NULL for a folder. */
bool loom_is_lldp(const char *text);
bool loom_read_lldp(loom_cabling *cabling, const char *text, const char *const *host_names,
                    GError **error);

/* Each starts at the file's first line. */
bool loom_read_ns3_topology(loom_graph *graph, loom_lines *lines, const loom_topology_input *input,
                            GError **error);
bool loom_read_simai_topology(loom_graph *graph, loom_lines *lines,
                              const loom_topology_input *input, GError **error);
bool loom_read_htsim_topology(loom_graph *graph, loom_lines *lines,
                              const loom_topology_input *input, GError **error);

/* A scenario, put together from its sources. Later ones win: defaults, presets, the file, --set. */
#pragma once

#include "scenario/schema/schema.h"

typedef struct {
    const loom_schema *schema;
    loom_setting *root;
    GPtrArray *warnings;      /* of strings */
    GHashTable *facts;        /* the set of those that are established */
    const char *saved_source; /* interned: a result file, whose settings nobody wrote; or NULL */
    char *fct_path;           /* where an ns-3 config file wants its completion times; or NULL */
    loom_setting *ns3_maps;   /* its ECN maps, as overrides; NULL for any other file */
} loom_scenario;

/* Declares `preset`. */
void loom_scenario_declare(loom_schema *schema);

bool loom_assigns_preset(const char *assignment);

/* `text` came from the file at `path`; `assignments` are KEY=VALUE, up to a NULL, or NULL.
 * Its keys are not yet checked, as its plug-ins may add to the schema. */
loom_scenario *loom_scenario_load(const loom_schema *schema, const char *text, const char *path,
                                  const char *const *assignments, GError **error);
/* The schema must outlive the scenario's use. */
bool loom_scenario_check(loom_scenario *scenario, const loom_schema *schema, GError **error);
void loom_scenario_free(loom_scenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_scenario, loom_scenario_free)

#define loom_warn(scenario, setting, ...)                                                          \
    g_ptr_array_add((scenario)->warnings, loom_setting_message(setting, __VA_ARGS__))

/* Records a fact that parameters may need, if it `holds`. The text must be static. */
void loom_scenario_establish(loom_scenario *scenario, const char *fact, bool holds);
bool loom_scenario_holds(const loom_scenario *scenario, const char *fact);

/* Once everything has been built: warns of each setting that nothing read, or that needs a fact
 * which nothing established. */
void loom_scenario_warn_of_unused(loom_scenario *scenario);
/* Likewise, for a network model that has no packets. */
void loom_scenario_warn_of_packet_settings(loom_scenario *scenario, const char *fidelity,
                                           bool has_outages);

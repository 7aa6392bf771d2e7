/* Settings in the forms that real equipment takes. `changes` holds them as a scenario does. */
#pragma once

#include "analysis/json.h"
#include "scenario/setting.h"

/* A JSON Patch for one tier's config_db, on the profiles that `scenario` imported, if it did. What
 * has no place in it is told in `notes`. */
json_t *loom_sonic_patch(const loom_setting *changes, const loom_setting *scenario,
                         const char *tier, GString *notes);

/* A line NAME_P1=VALUE for each, as mlxconfig takes them. */
char *loom_connectx_settings(const loom_setting *changes, GString *notes);

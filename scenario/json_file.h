/* A JSON file, read as any other text that users bring. */
#pragma once

#include "sim/error.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Both refuse anything but an object. */
json_t *loom_parse_json(const char *text, const char *path, GError **error);
json_t *loom_read_json(const char *path, GError **error);

/* Names a run by all that decides its result: its settings, in any order; what the files that they
 * name hold; and the version of loomsim. */
#pragma once

#include "analysis/json.h"
#include "scenario/setting.h"

enum { LOOM_FINGERPRINT_LENGTH = 16 };

/* `inputs` is an object that keeps each file's hash under its path, so that it is read once. */
char *loom_fingerprint(const loom_setting *root, json_t *inputs);

bool loom_is_fingerprint(const char *text);

/* The first of them that no longer has its hash, or NULL. */
const char *loom_changed_input(json_t *inputs);

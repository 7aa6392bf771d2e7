/* Slurm's lists of names, such as "n[01-04,09],m7". */
#pragma once

#include "scenario/setting.h"

/* Adds the names, newly allocated. */
bool loom_expand_hostlist(const char *list, GPtrArray *names, const loom_setting *blamed,
                          GError **error);

/* For messages: "a, b, c and 5 more". */
char *loom_list_some(const GPtrArray *names);

/* As people sort names: n9 before n10. */
int loom_compare_names(const char *a, const char *b);

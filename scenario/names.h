/* Lists of names: sorting, joining, and finding the one that was meant. */
#pragma once

#include <glib.h>

void loom_sort_strings(GPtrArray *strings);

size_t loom_edit_distance(const char *a, const char *b);
/* The nearest of the names by edit distance; NULL if there are none. */
const char *loom_nearest(const char *word, const GPtrArray *names);

/* "a, b, c" */
char *loom_join_names(const GPtrArray *names);

/* These functions sort and join lists of names, and find the name that a user probably meant. */
#pragma once

#include <glib.h>

void loom_sort_strings(GPtrArray *strings);

/* The name that the word is a slip of the fingers for, or the start of; or NULL. */
const char *loom_near_miss(const char *word, const GPtrArray *names);
/* Ends a sentence about an unknown word: with a question if it is a near miss, or else a stop. */
char *loom_hint(const char *word, const GPtrArray *names);

/* "a, b, c" */
char *loom_join_names(const GPtrArray *names);

/* For messages: "a, b, c and 5 more". */
char *loom_list_some(const GPtrArray *names);

/* Returns the largest number that the pattern's first group captures, in any letter case, or -1 if
 * there is none. The result is at most G_MAXINT32. */
gint64 loom_largest_number_in(const char *text, const char *pattern);

/* As people sort names: n9 before n10. */
int loom_compare_names(const char *a, const char *b);

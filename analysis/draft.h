/* An output is written under a temporary name and renamed when it is whole, so that a failure never
 * damages an earlier file or leaves half of a new one. */
#pragma once

#include "sim/error.h"

#include <stdio.h>

/* Checks that `path` can be written, makes an empty file beside it, and returns that one's name. */
char *loom_draft_begin(const char *path, GError **error);

/* Both remove the draft. */
bool loom_draft_publish(const char *draft, const char *path, GError **error);
void loom_draft_discard(const char *draft);

/* A draft that is written as a stream. Freeing it discards it, unless it was published. */
typedef struct {
    FILE *out;
    char *path, *draft;
} loom_text_draft;

loom_text_draft *loom_text_draft_begin(const char *path, GError **error);
bool loom_text_draft_publish(loom_text_draft *text, GError **error);
void loom_text_draft_free(loom_text_draft *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_text_draft, loom_text_draft_free)

/* The same, for a text that is whole already. */
bool loom_write_bytes(const char *path, GBytes *bytes, GError **error);
bool loom_write_text(const char *path, const char *text, GError **error);

/* Sets an environment error for `path` from errno, and returns false. */
bool loom_fail_to_write(GError **error, const char *path);

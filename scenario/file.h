/* The one way in for the files that users bring. Both readers unpack gzip. */
#pragma once

#include "sim/error.h"

GBytes *loom_read_bytes(const char *path, GError **error);

/* Returns UTF-8 with "\n" after every line, from UTF-8, UTF-16 or Windows-1252 with any line ends.
 */
char *loom_read_text(const char *path, GError **error);

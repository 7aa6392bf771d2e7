/* Reads a text file that may be too large to hold, and so has no limit of size. */
#pragma once

#include "sim/error.h"

typedef bool loom_block_handler(void *context, const char *text, size_t size, GError **error);

/* Hands over the text block by block, unpacked if it is gzipped and without a byte-order mark.
 * UTF-16 becomes UTF-8. Other bytes and all line ends stay as they are, and a block may end inside
 * a character. The file is noted as an input. */
bool loom_read_text_blocks(const char *path, loom_block_handler *handle, void *context,
                           GError **error);

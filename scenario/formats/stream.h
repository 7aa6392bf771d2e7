/* Reads a file block by block, unpacked if it is gzipped, and notes it as an input. There is no
 * limit of size. */
#pragma once

#include "sim/error.h"

/* Returns false to end the reading, which has then failed only if `error` is set. */
typedef bool loom_block_handler(void *context, const char *bytes, size_t size, GError **error);

bool loom_read_blocks(const char *path, loom_block_handler *handle, void *context, GError **error);

/* UTF-16 becomes UTF-8, and a byte-order mark is dropped. Other bytes and all line ends stay as
 * they are, and a block may end inside a character. */
bool loom_read_text_blocks(const char *path, loom_block_handler *handle, void *context,
                           GError **error);

/* Takes bytes that are not UTF-8 for Windows-1252. Returns NULL if they are neither. */
char *loom_as_utf8(const char *bytes, size_t size);

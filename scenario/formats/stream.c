/* zlib unpacks a file, and iconv converts it. The encoding goes by a fixed rule, as libraries that
 * guess it take UTF-8 with English comments and one µ for Latin-1. */
#include "scenario/formats/stream.h"

#include "scenario/formats/inputs.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 18 };

bool loom_read_blocks(const char *path, loom_block_handler *handle, void *context, GError **error) {
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    g_autoptr(GError) refusal = NULL;
    loom_note_input(path);
    gzFile file = gzopen(path, "rb");
    uLong checksum = 0;
    int status = file ? Z_OK : Z_ERRNO, count = BLOCK_BYTES;
    bool goes_on = true;
    while (status == Z_OK && goes_on && count == BLOCK_BYTES) {
        count = gzread(file, block, BLOCK_BYTES);
        gzerror(file,
                &status); /* at once, as the next read may forget that the file is cut short */
        if (status == Z_OK) {
            checksum = crc32(checksum, (const Bytef *)block, (uInt)count);
            goes_on = count == 0 || handle(context, block, (size_t)count, &refusal);
        }
    }
    const char *problem =
        status == Z_ERRNO ? g_strerror(errno) : "its gzip data is truncated or damaged";
    gzclose(file);
    if (status != Z_OK)
        return loom_fail(error, LOOM_ERROR_INPUT, "cannot read %s: %s", path, problem);
    if (goes_on)
        loom_note_checksum(path, checksum);
    if (!refusal)
        return true;
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

typedef struct {
    const char *path;
    loom_block_handler *handle;
    void *context;
    bool has_begun;
    const char *utf16; /* its byte order's name; NULL for any other text */
    GString *rest;     /* half a character that the last block ended in */
} decoder;

/* Text in UTF-16 starts with a byte-order mark, or with an ASCII character and so a zero. */
static const char *utf16_order(const char *start) {
    if (memcmp(start, "\xff\xfe", 2) == 0 || (start[0] && !start[1]))
        return "UTF-16LE";
    return memcmp(start, "\xfe\xff", 2) == 0 || (!start[0] && start[1]) ? "UTF-16BE" : NULL;
}

static bool decode(void *context, const char *text, size_t size, GError **error) {
    decoder *self = context;
    if (!self->has_begun && size >= 2)
        self->utf16 = utf16_order(text);
    g_autofree char *utf8 = NULL;
    if (self->utf16) {
        gsize used = 0;
        g_string_append_len(self->rest, text, (gssize)size);
        utf8 = g_convert(self->rest->str, (gssize)self->rest->len, "UTF-8", self->utf16, &used,
                         &size, NULL);
        g_string_erase(self->rest, 0, (gssize)used);
        text = utf8;
    }
    if (!text || memchr(text, '\0', size))
        return loom_fail(error, LOOM_ERROR_INPUT, "%s: expected a text file", self->path);
    size_t mark = !self->has_begun && size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    self->has_begun = true;
    return self->handle(self->context, text + mark, size - mark, error);
}

bool loom_read_text_blocks(const char *path, loom_block_handler *handle, void *context,
                           GError **error) {
    g_autoptr(GString) rest = g_string_new(NULL);
    return loom_read_blocks(path, decode, &(decoder){path, handle, context, .rest = rest}, error) &&
           (rest->len % 2 == 0 ||
            loom_fail(error, LOOM_ERROR_INPUT, "%s: its UTF-16 ends within a character", path));
}

char *loom_as_utf8(const char *bytes, size_t size) {
    return g_utf8_validate_len(bytes, size, NULL)
               ? g_strndup(bytes, size)
               : g_convert(bytes, (gssize)size, "UTF-8", "WINDOWS-1252", NULL, NULL, NULL);
}

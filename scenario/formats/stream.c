/* Reads a text file block by block. zlib unpacks it, and iconv converts it. */
#include "scenario/formats/stream.h"

#include "scenario/formats/inputs.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 18 };

typedef struct {
    const char *path;
    gzFile file;
    GIConv from_utf16; /* NULL if the file is not in that */
    uLong checksum;
    size_t size;             /* of what `block` holds */
    char block[BLOCK_BYTES]; /* starts with any half character that the last one ended in */
} input;

static bool refuse(const input *self, const char *problem, GError **error) {
    return loom_fail(error, LOOM_ERROR_INPUT, "cannot read %s: %s", self->path, problem);
}

/* Returns how many bytes it added, or -1. */
static int fill(input *self, GError **error) {
    char *end = self->block + self->size;
    int count = gzread(self->file, end, (unsigned)(BLOCK_BYTES - self->size)), status;
    gzerror(self->file, &status);
    if (status != Z_OK) {
        refuse(self,
               status == Z_ERRNO ? g_strerror(errno) : "its gzip data is truncated or damaged",
               error);
        return -1;
    }
    self->checksum = crc32(self->checksum, (const Bytef *)end, (uInt)count);
    self->size += (size_t)count;
    return count;
}

/* Text in UTF-16 starts with a byte-order mark, or with an ASCII character and so a zero. */
static GIConv open_utf16(const char *start) {
    if (memcmp(start, "\xff\xfe", 2) == 0 || (start[0] && !start[1]))
        return g_iconv_open("UTF-8", "UTF-16LE");
    if (memcmp(start, "\xfe\xff", 2) == 0 || (!start[0] && start[1]))
        return g_iconv_open("UTF-8", "UTF-16BE");
    return NULL;
}

static bool pass_on(input *self, bool is_first, loom_block_handler *handle, void *context,
                    GError **error) {
    gsize used = self->size, size = self->size;
    g_autofree char *utf8 = self->from_utf16
                                ? g_convert_with_iconv(self->block, (gssize)self->size,
                                                       self->from_utf16, &used, &size, NULL)
                                : NULL;
    const char *text = self->from_utf16 ? utf8 : self->block;
    if (!text || memchr(text, '\0', size))
        return loom_fail(error, LOOM_ERROR_INPUT, "%s: expected a text file", self->path);
    size_t mark = is_first && size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (!handle(context, text + mark, size - mark, error))
        return false;
    self->size -= used;
    memmove(self->block, self->block + used, self->size);
    return true;
}

bool loom_read_text_blocks(const char *path, loom_block_handler *handle, void *context,
                           GError **error) {
    g_autofree input *self = g_new0(input, 1);
    loom_note_input(path);
    self->path = path;
    self->file = gzopen(path, "rb");
    if (!self->file)
        return refuse(self, g_strerror(errno), error);
    int count = fill(self, error);
    self->from_utf16 = count >= 2 ? open_utf16(self->block) : NULL;
    for (bool is_first = true; count > 0; is_first = false)
        count = pass_on(self, is_first, handle, context, error) ? fill(self, error) : -1;
    gzclose(self->file);
    g_clear_pointer(&self->from_utf16, g_iconv_close);
    if (count < 0)
        return false;
    /* The checksum stands for the contents, which are gone. */
    loom_note_contents(path, &self->checksum, sizeof self->checksum);
    return true;
}

#include "scenario/file.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 16, MOST_BYTES = 1 << 30 };

static const char *unpack(gzFile file, GByteArray *bytes) {
    int got;
    do {
        guint before = bytes->len;
        if (before > MOST_BYTES)
            return "it holds more than the limit of 1 GiB";
        got = gzread(file, g_byte_array_set_size(bytes, before + BLOCK_BYTES)->data + before,
                     BLOCK_BYTES);
        g_byte_array_set_size(bytes, before + (guint)MAX(got, 0));
    } while (got > 0);
    int status;
    gzerror(file, &status);
    if (status == Z_OK)
        return NULL;
    return status == Z_ERRNO ? g_strerror(errno) : "its gzip data is truncated or damaged";
}

GBytes *loom_read_bytes(const char *path, GError **error) {
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    gzFile file = gzopen(path, "rb");
    const char *problem = file ? unpack(file, bytes) : g_strerror(errno);
    if (file)
        gzclose(file);
    if (!problem)
        return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "cannot read %s: %s", path, problem);
    return NULL;
}

static const char *encoding_of(const char *data, gsize size) {
    if (size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0))
        return "UTF-16";
    if (size >= 2 && !data[0] != !data[1])
        return data[0] ? "UTF-16LE" : "UTF-16BE";
    return g_utf8_validate_len(data, size, NULL) ? "UTF-8" : "WINDOWS-1252";
}

char *loom_read_text(const char *path, GError **error) {
    g_autoptr(GBytes) bytes = loom_read_bytes(path, error);
    if (!bytes)
        return NULL;
    gsize size, length = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    g_autofree char *utf8 =
        size ? g_convert(data, (gssize)size, "UTF-8", encoding_of(data, size), NULL, &length, NULL)
             : g_strdup("");
    if (!utf8 || strlen(utf8) != length) {
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "%s: expected a text file", path);
        return NULL;
    }
    GString *text = g_string_sized_new(length + 1);
    for (const char *c = utf8 + (g_str_has_prefix(utf8, "\xef\xbb\xbf") ? 3 : 0); *c; c++) {
        if (c[0] == '\xc2' && c[1] == '\xa0') { /* a no-break space, pasted from a web page */
            g_string_append_c(text, ' ');
            c++;
        } else if (c[0] != '\r' || c[1] != '\n') {
            g_string_append_c(text, *c == '\r' ? '\n' : *c);
        }
    }
    if (text->len > 0 && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    return g_string_free(text, FALSE);
}

/* Reads a whole file within a limit of size, and gives all text the same line ends. */
#include "scenario/formats/file.h"

#include "scenario/formats/stream.h"

#include <string.h>

enum { MOST_BYTES = 1 << 30, MOST_LINE_BYTES = 1 << 24 };

typedef struct {
    const char *path;
    GString *bytes;
    uint64_t lines; /* that are still wanted */
} collector;

static bool collect(void *context, const char *bytes, size_t size, GError **error) {
    collector *self = context;
    size_t used = self->lines == UINT64_MAX ? size : 0;
    while (used < size && self->lines > 0)
        self->lines -= bytes[used++] == '\n';
    if (self->bytes->len + used > MOST_BYTES)
        return loom_fail(error, LOOM_ERROR_INPUT,
                         "cannot read %s: it holds more than the limit of 1 GiB", self->path);
    g_string_append_len(self->bytes, bytes, (gssize)used);
    return self->lines > 0;
}

GBytes *loom_read_bytes(const char *path, GError **error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    return loom_read_blocks(path, collect, &(collector){path, bytes, UINT64_MAX}, error)
               ? g_string_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}

/* Refuses a line that is too long, except in JSON, which is often all on one line. */
static bool check_lines(const char *text, const char *path, GError **error) {
    if (text[strspn(text, " \t\n")] == '{')
        return true;
    for (unsigned line = 1; *text; line++) {
        size_t length = strcspn(text, "\n");
        if (length > MOST_LINE_BYTES)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s:%u: the line is past the limit of 16 MiB",
                             path, line);
        text += length + 1;
    }
    return true;
}

char *loom_read_text_head(const char *path, uint64_t lines, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (!loom_read_text_blocks(path, collect, &(collector){path, text, lines}, error))
        return NULL;
    g_autofree char *utf8 = loom_as_utf8(text->str, text->len);
    if (!utf8) {
        (void)loom_fail(error, LOOM_ERROR_INPUT, "%s: expected a text file", path);
        return NULL;
    }
    g_string_truncate(text, 0);
    for (const char *c = utf8; *c; c++) {
        if (c[0] == '\xc2' && c[1] == '\xa0') { /* a no-break space, pasted from a web page */
            g_string_append_c(text, ' ');
            c++;
        } else if (c[0] != '\r' || c[1] != '\n') {
            g_string_append_c(text, *c == '\r' ? '\n' : *c);
        }
    }
    if (text->len > 0 && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    return check_lines(text->str, path, error) ? g_string_free(g_steal_pointer(&text), FALSE)
                                               : NULL;
}

char *loom_read_text(const char *path, GError **error) {
    return loom_read_text_head(path, UINT64_MAX, error);
}

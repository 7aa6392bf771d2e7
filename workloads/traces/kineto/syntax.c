/* Makes strict JSON of a trace. Kineto prints its files without a JSON library, so versions of it
 * leave control characters in names, write inf, nan or N/A for a number, or write no value at all.
 * Such a value becomes null. People add comments, which become nothing. */
#include "workloads/traces/kineto/kineto.h"

#include <string.h>

/* These return the end of what they wrote. */

static char *write_null(loom_syntax_state *self, char *out) {
    self->awaits_value = false;
    return g_stpcpy(out, "null");
}

static char *take_syntax(loom_syntax_state *self, char c, char *out) {
    self->place = LOOM_BETWEEN_VALUES;
    if (c == ' ' || c == '\n' || c == '\t' || c == '\xc2' || c == '\xa0') {
        *out = c == '\n' ? c : ' '; /* the last two make a no-break space */
        return out + 1;
    }
    if (c == '#' || c == '/') {
        self->place = LOOM_IN_COMMENT;
        return out;
    }
    if (self->awaits_value && strchr("iInN", c)) {
        self->place = LOOM_IN_BARE_WORD;
        return write_null(self, out);
    }
    if (self->awaits_value && (c == ',' || c == '}'))
        out = write_null(self, out);
    if (c == '"')
        self->place = LOOM_IN_STRING;
    self->awaits_value = c == ':';
    *out = c;
    return out + 1;
}

static char *take(loom_syntax_state *self, char c, char *out) {
    switch (self->place) {
    case LOOM_IN_STRING:
        if (c == '"' || c == '\\')
            self->place = c == '"' ? LOOM_BETWEEN_VALUES : LOOM_AFTER_BACKSLASH;
        /* A line's end stays, so that a quote that is never closed is reported there. */
        *out = (guchar)c < ' ' && c != '\n' ? ' ' : c;
        return out + 1;
    case LOOM_AFTER_BACKSLASH:
        self->place = LOOM_IN_STRING;
        *out = c;
        return out + 1;
    case LOOM_IN_COMMENT:
        return c == '\n' ? take_syntax(self, c, out) : out;
    case LOOM_IN_BARE_WORD:
        return g_ascii_isalpha(c) || c == '/' ? out : take_syntax(self, c, out);
    default:
        return take_syntax(self, c, out);
    }
}

void loom_mend_syntax(loom_syntax_state *state, const char *text, size_t size, GString *out) {
    loom_syntax_state self = *state;
    char *end = g_string_set_size(out, size * strlen("null,"))->str;
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\n' || self.previous != '\r')
            end = take(&self, text[i] == '\r' ? '\n' : text[i], end);
        self.previous = text[i];
    }
    g_string_truncate(out, (gsize)(end - out->str));
    *state = self;
}

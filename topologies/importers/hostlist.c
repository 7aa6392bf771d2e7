/* Expands Slurm's short lists into the names that they stand for. */
#include "topologies/importers/hostlist.h"

#include <stdint.h>
#include <string.h>

#define DIGITS "0123456789"

enum { MOST_NAMES = 1 << 20, MOST_DIGITS = 15, MOST_NAME = 255 };

typedef struct {
    GPtrArray *names;
    const char *end; /* of the entry */
    GString *name;   /* so far */
} expansion;

static const char *expand(expansion *self, const char *rest);

/* Each of these returns NULL, or what is wrong. */
static const char *expand_ranges(expansion *self, const char *range, const char *close) {
    for (gsize length = self->name->len;; range++) {
        size_t width = strspn(range, DIGITS);
        const char *second = range[width] == '-' ? range + width + 1 : range;
        size_t second_width = strspn(second, DIGITS);
        uint64_t first = g_ascii_strtoull(range, NULL, 10),
                 last = g_ascii_strtoull(second, NULL, 10);
        range = second + second_width;
        if (!width || !second_width || MAX(width, second_width) > MOST_DIGITS || last < first ||
            (*range != ',' && range != close))
            return "expected rising ranges of numbers in [ ], such as n[01-04,09]";
        for (uint64_t number = first; number <= last; number++) {
            g_string_append_printf(g_string_truncate(self->name, length), "%0*" G_GUINT64_FORMAT,
                                   (int)width, number);
            const char *fault = expand(self, close + 1);
            if (fault)
                return fault;
        }
        if (range == close)
            return NULL;
    }
}

static const char *expand(expansion *self, const char *rest) {
    size_t plain = MIN(strcspn(rest, "[],"), (size_t)(self->end - rest));
    g_string_append_len(self->name, rest, (gssize)plain);
    rest += plain;
    if (self->name->len > MOST_NAME || self->names->len == MOST_NAMES)
        return "too large: expected at most 1,048,576 names, of at most 255 bytes";
    if (rest == self->end) {
        g_ptr_array_add(self->names, g_strdup(self->name->str));
        return self->name->len ? NULL : "a name is empty";
    }
    const char *close = *rest == '[' ? strchr(rest, ']') : NULL;
    return close ? expand_ranges(self, rest + 1, close) : "a bracket has no partner";
}

bool loom_expand_hostlist(const char *list, GPtrArray *names, const loom_setting *blamed,
                          GError **error) {
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *entry = list, *end;; entry = end + 1) {
        entry += strspn(entry, " ");
        bool is_inside = false;
        for (end = entry; *end && (is_inside || *end != ','); end++)
            is_inside = *end == '[' || (is_inside && *end != ']');
        const char *fault = expand(&(expansion){names, end, g_string_truncate(name, 0)}, entry);
        if (fault)
            return loom_refuse(error, blamed, "in the list \"%.60s\": %s", list, fault);
        if (!*end)
            return true;
    }
}

/* Finds a recording's rank and process groups, and how large a job they show. */
#include "workloads/traces/kineto/kineto.h"

#include <string.h>

/* PyTorch cuts a list of over 30 ranks short, as "[0, 8, ..., 504]", and may leave out its end.
 * It is restored if what is left goes in even steps. */
static json_t *restore_list(const char *text, const char *dots, int64_t size) {
    g_autofree char *start = g_strdup_printf("%.*s]", (int)(dots - text), text);
    g_autoptr(json_t) ranks = json_loads(start, 0, NULL);
    json_int_t first = json_integer_value(json_array_get(ranks, 0)),
               second = json_integer_value(json_array_get(ranks, 1));
    if (first < 0 || second <= first || second > LOOM_MOST_HOSTS || size < 2 ||
        size > LOOM_MOST_HOSTS)
        return NULL;
    json_int_t stride = second - first;
    const char *last = strpbrk(dots, "0123456789");
    if (last && g_ascii_strtoll(last, NULL, 10) != first + (size - 1) * stride)
        return NULL;
    for (size_t i = 0; i < (size_t)size; i++) {
        json_int_t rank = first + (json_int_t)i * stride;
        if (i == json_array_size(ranks))
            json_array_append_new(ranks, json_integer(rank));
        else if (json_integer_value(json_array_get(ranks, i)) != rank)
            return NULL;
    }
    return g_steal_pointer(&ranks);
}

const char *loom_list_text(GStringChunk *names, const json_t *list) {
    g_autofree char *written = json_is_array(list) ? json_dumps(list, JSON_COMPACT) : NULL;
    const char *text = written ? written : json_string_value(list);
    return text ? g_string_chunk_insert_const(names, text) : NULL;
}

static json_t *read_list(const char *text, int64_t size) {
    if (!text)
        return NULL;
    const char *dots = strstr(text, ", ...");
    return dots ? restore_list(text, dots, size) : json_loads(text, 0, NULL);
}

void loom_recording_note_group(loom_recording *self, const char *name, const char *ranks,
                               int64_t size) {
    if (json_array_size(json_object_get(self->groups, name)))
        return;
    g_autoptr(json_t) list = read_list(ranks, size);
    bool is_everyone = size > 0 ? size == self->world_size : json_is_array(list);
    self->ranks_shown = MAX(self->ranks_shown, size);
    for (size_t i = 0; i < json_array_size(list); i++)
        self->ranks_shown =
            MAX(self->ranks_shown,
                MIN(json_integer_value(json_array_get(list, i)), LOOM_MOST_HOSTS) + 1);
    if (json_array_size(list))
        json_object_set(self->groups, name, list);
    else if (size > 0 || is_everyone)
        json_object_set_new(self->groups, name, is_everyone ? json_array() : json_integer(size));
}

/* -1 if the file's name has none, as "rank3.json" has. */
static int64_t rank_in_name(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return loom_largest_number_in(name, "rank[-_=]?([0-9]+)");
}

static int64_t count_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? (int64_t)CLAMP(json_number_value(value), -1, LOOM_MOST_HOSTS)
                                 : -1;
}

void loom_recording_read_membership(loom_recording *self, const json_t *info) {
    const json_t *groups = json_object_get(info, "pg_config");
    self->rank = count_at(info, "rank") >= 0 ? count_at(info, "rank") : rank_in_name(self->path);
    self->world_size = count_at(info, "world_size");
    self->ranks_shown = MAX(self->world_size, self->rank + 1);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const char *name = json_string_value(json_object_get(group, "pg_name"));
        loom_recording_note_group(self, name ? name : "",
                                  loom_list_text(self->names, json_object_get(group, "ranks")),
                                  count_at(group, "pg_size"));
    }
}

/* Collects Slurm's switches or blocks, and joins them into a hierarchy. */
#include "topologies/importers/slurm_parts.h"

#include "topologies/importers/hostlist.h"

#include <string.h>

enum { MOST_HEIGHT = 16 };

static void free_part(void *data) {
    loom_slurm_part *part = data;
    g_free(part->name);
    g_ptr_array_unref(part->nodes);
    g_ptr_array_unref(part->child_names);
    g_ptr_array_unref(part->parents);
    g_free(part);
}

static loom_slurm_part *add_part(loom_slurm_listing *self, const char *name,
                                 const loom_setting *place) {
    loom_slurm_part *part = g_new(loom_slurm_part, 1);
    *part = (loom_slurm_part){g_strdup(name),
                              place->source,
                              place->line,
                              g_ptr_array_new_with_free_func(g_free),
                              g_ptr_array_new_with_free_func(g_free),
                              g_ptr_array_new(),
                              0};
    g_ptr_array_add(self->parts, part);
    g_hash_table_insert(self->by_name, part->name, part);
    return part;
}

loom_slurm_part *loom_slurm_add(loom_slurm_listing *self, const char *name,
                                const loom_setting *place, GError **error) {
    const loom_slurm_part *old = g_hash_table_lookup(self->by_name, name);
    if (*name && !old)
        return add_part(self, name, place);
    if (!old)
        (void)loom_refuse(error, place, "expected the name of a switch or a block");
    else
        (void)loom_refuse(error, place, "%s is on line %u%s%s already: expected each name once",
                          name, old->line, old->source == place->source ? "" : " of ",
                          old->source == place->source ? "" : old->source);
    return NULL;
}

bool loom_slurm_expand(const char *list, GPtrArray *names, const loom_setting *place,
                       GError **error) {
    g_autoptr(GString) tidy = g_string_new(NULL);
    for (const char *rest = list + strspn(list, ", \n"); *rest; rest += strspn(rest, ", \n")) {
        size_t length = strcspn(rest, ", \n");
        g_string_append_len(g_string_append(tidy, tidy->len ? "," : ""), rest, (gssize)length);
        rest += length;
    }
    return tidy->len == 0 || g_str_equal(tidy->str, "(null)") ||
           loom_expand_hostlist(tidy->str, names, place, error);
}

static bool add_larger_blocks(loom_slurm_listing *self, GError **error) {
    guint first = 0;
    guint64 last_size = 0;
    for (guint i = 0; i <= self->sizes->len && self->has_blocks; i++) {
        guint64 size = 0;
        guint end = self->parts->len;
        if (i < self->sizes->len &&
            (!g_ascii_string_to_unsigned(self->sizes->pdata[i], 10, last_size + 1, G_MAXINT32,
                                         &size, NULL) ||
             (last_size && size % last_size)))
            return loom_refuse(
                error, &self->file,
                "BlockSizes: expected each to be a multiple of the one before; got %s",
                (char *)self->sizes->pdata[i]);
        guint each = i < self->sizes->len ? (guint)(size / MAX(last_size, 1)) : end;
        bool adds = end - first > 1 && (last_size || i == self->sizes->len);
        for (guint child = first; adds && child < end; child++) {
            g_autofree char *name =
                size ? g_strdup_printf("of%u.%u", (guint)size, (child - first) / each)
                     : g_strdup("all.blocks");
            loom_slurm_part *parent = (child - first) % each
                                          ? self->parts->pdata[self->parts->len - 1]
                                          : add_part(self, name, &self->file);
            g_ptr_array_add(parent->child_names,
                            g_strdup(((loom_slurm_part *)self->parts->pdata[child])->name));
        }
        first = adds ? end : first;
        last_size = size;
    }
    return true;
}

static bool raise_parents(const loom_slurm_part *part, GError **error) {
    const loom_setting place = loom_slurm_place(part);
    if (part->height == MOST_HEIGHT)
        return loom_refuse(error, &place, "%s is its own ancestor, or over %d levels up",
                           part->name, MOST_HEIGHT);
    for (guint i = 0; i < part->parents->len; i++) {
        loom_slurm_part *parent = part->parents->pdata[i];
        if (parent->height > part->height)
            continue;
        parent->height = part->height + 1;
        if (!raise_parents(parent, error))
            return false;
    }
    return true;
}

static bool link_parts(const loom_slurm_listing *self, GError **error) {
    for (guint i = 0; i < self->parts->len; i++) {
        loom_slurm_part *part = self->parts->pdata[i];
        const loom_setting place = loom_slurm_place(part);
        for (guint j = 0; j < part->child_names->len; j++) {
            loom_slurm_part *child =
                g_hash_table_lookup(self->by_name, part->child_names->pdata[j]);
            if (!child)
                return loom_refuse(error, &place, "%s lists %s, which has no line of its own",
                                   part->name, (char *)part->child_names->pdata[j]);
            g_ptr_array_add(child->parents, part);
        }
    }
    for (guint i = 0; i < self->parts->len; i++)
        if (!raise_parents(self->parts->pdata[i], error))
            return false;
    return true;
}

static bool check_nodes(const loom_slurm_listing *self, GError **error) {
    for (guint i = 0; i < self->parts->len; i++)
        if (((const loom_slurm_part *)self->parts->pdata[i])->nodes->len > 0)
            return true;
    return loom_refuse(error, &self->file,
                       "no switch or block has nodes: if they join as the cluster runs, expected "
                       "what `scontrol show topology` prints");
}

static int lowest_first(const void *a, const void *b) {
    return (int)(*(loom_slurm_part *const *)a)->height -
           (int)(*(loom_slurm_part *const *)b)->height;
}

GPtrArray *loom_slurm_read(const char *text, const char *path, loom_scenario *scenario,
                           GError **error) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(free_part);
    g_autoptr(GPtrArray) sizes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    loom_slurm_listing self = {scenario, {.source = g_intern_string(path)}, parts, sizes, by_name,
                               false};
    if (!(loom_is_slurm_yaml(text) ? loom_slurm_list_yaml : loom_slurm_list_conf)(&self, text,
                                                                                  error) ||
        !check_nodes(&self, error) || !add_larger_blocks(&self, error) || !link_parts(&self, error))
        return NULL;
    g_ptr_array_sort(parts, lowest_first);
    return g_steal_pointer(&parts);
}

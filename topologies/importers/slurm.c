/* Uses Slurm's parts, either to tell a graph which hosts are near each other, or to build a
 * fabric. */
#include "topologies/importers/slurm.h"

#include "scenario/formats/file.h"
#include "scenario/schema/names.h"
#include "topologies/importers/file.h"
#include "topologies/importers/slurm_parts.h"

#include <string.h>

const loom_param loom_slurm_params[] = {
    {.name = "slurm",
     .type = LOOM_PARAM_PATH,
     .fallback = "",
     .help = "Slurm's topology.conf or topology.yaml, or what `scontrol show topology` prints, for "
             "placement to go by. If no host has a name from it, all "
             "take its names, in order."},
    {0}};

/* A node that several list belongs to the first. `names` gets each once. */
static GHashTable *index_nodes(const GPtrArray *parts, GPtrArray *names) {
    GHashTable *homes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < parts->len; i++) {
        loom_slurm_part *part = parts->pdata[i];
        for (guint j = 0; j < part->nodes->len; j++)
            if (!g_hash_table_contains(homes, part->nodes->pdata[j])) {
                g_hash_table_insert(homes, part->nodes->pdata[j], part);
                g_ptr_array_add(names, part->nodes->pdata[j]);
            }
    }
    return homes;
}

/* A link that counts as a host is named HOST/PORT. */
static const loom_slurm_part *home_of(GHashTable *homes, const char *host) {
    g_autofree char *name = g_strndup(host, strcspn(host, "/"));
    return g_hash_table_lookup(homes, name);
}

static void add_domains(loom_graph *graph, const GPtrArray *parts, GHashTable *homes) {
    g_ptr_array_set_size(graph->domains, 0);
    for (unsigned level = 0; level <= ((loom_slurm_part *)parts->pdata[parts->len - 1])->height;
         level++) {
        g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
        uint32_t *domains = g_new(uint32_t, graph->host_count);
        for (uint32_t host = 0; host < graph->host_count; host++) {
            const loom_slurm_part *part = home_of(homes, loom_graph_name(graph, host));
            while (part && part->height < level && part->parents->len > 0)
                part = part->parents->pdata[0];
            if (!part || !g_hash_table_contains(firsts, part))
                g_hash_table_insert(firsts, (void *)part, GUINT_TO_POINTER(host));
            domains[host] = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, part));
        }
        g_ptr_array_add(graph->domains, domains);
    }
}

bool loom_slurm_apply(loom_graph *graph, loom_scenario *scenario, loom_setting *group,
                      GError **error) {
    const char *path = NULL;
    if (!loom_read(group, loom_slurm_params, &path, error))
        return false;
    g_autofree char *text = path ? loom_read_text(path, error) : NULL;
    g_autoptr(GPtrArray) parts = text ? loom_slurm_read(text, path, scenario, error) : NULL;
    if (!parts)
        return !path;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) strangers = g_ptr_array_new();
    g_autoptr(GHashTable) homes = index_nodes(parts, names);
    for (uint32_t host = 0; host < graph->host_count; host++)
        if (!home_of(homes, loom_graph_name(graph, host)))
            g_ptr_array_add(strangers, (char *)loom_graph_name(graph, host));
    g_autofree char *list = loom_list_some(strangers);
    if (strangers->len == graph->host_count && names->len != graph->host_count)
        return loom_refuse(error, loom_setting_find(group, "slurm"),
                           "none of its %u nodes is named like a host (%s): expected the same "
                           "names, or as many nodes as the %u hosts",
                           names->len, loom_graph_name(graph, 0), graph->host_count);
    if (strangers->len > 0 && strangers->len < graph->host_count)
        loom_warn(scenario, loom_setting_find(group, "slurm"),
                  "it lacks these hosts, so each counts as far from all others: %s", list);
    for (uint32_t host = 0; strangers->len == graph->host_count && host < graph->host_count; host++)
        loom_graph_rename(graph, host, names->pdata[host]);
    add_domains(graph, parts, homes);
    return true;
}

static bool add_hosts(loom_cabling *cabling, const GPtrArray *parts, const GPtrArray *names,
                      GHashTable *homes, GError **error) {
    for (guint i = 0; i < parts->len; i++)
        loom_cabling_device(cabling, ((loom_slurm_part *)parts->pdata[i])->name);
    for (guint i = 0; i < names->len; i++) {
        const loom_slurm_part *home = g_hash_table_lookup(homes, names->pdata[i]);
        cabling->place = loom_slurm_place(home);
        if (g_hash_table_contains(cabling->by_name, names->pdata[i]))
            return loom_refuse(error, &cabling->place,
                               "%s names a node and a switch: expected each name once",
                               (char *)names->pdata[i]);
        loom_laid_cable cable = {{loom_cabling_device(cabling, names->pdata[i]),
                                  loom_cabling_device(cabling, home->name)},
                                 .cable = cabling->input->cable};
        cable.devices[0]->is_host = true;
        for (uint32_t port = 0; port < cabling->graph->nics; port++)
            if (!loom_cabling_add(cabling, cable, error))
                return false;
    }
    return true;
}

/* Its cables so far are those from below. */
static bool add_uplinks(loom_cabling *cabling, const loom_slurm_part *part, GError **error) {
    loom_device *own = loom_cabling_device(cabling, part->name);
    double rate = 0;
    for (guint i = 0; i < own->cables->len; i++)
        rate += (double)((loom_laid_cable *)own->cables->pdata[i])->cable.rate /
                MAX(part->parents->len, 1);
    cabling->place = loom_slurm_place(part);
    for (guint i = 0; i < part->parents->len && rate > 0; i++) {
        loom_laid_cable cable = {
            {own, loom_cabling_device(cabling, ((loom_slurm_part *)part->parents->pdata[i])->name)},
            .cable = cabling->input->cable};
        cable.cable.rate = (int64_t)CLAMP(rate, 1e6, 1e14);
        if (!loom_cabling_add(cabling, cable, error))
            return false;
    }
    return true;
}

bool loom_is_slurm_topology(const char *text) {
    return loom_is_slurm_conf(text) || loom_is_slurm_yaml(text);
}

bool loom_read_slurm_topology(loom_cabling *cabling, const char *text, GError **error) {
    const loom_setting file = cabling->place;
    g_autoptr(GPtrArray) parts =
        loom_slurm_read(text, file.source, cabling->input->scenario, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) homes = parts ? index_nodes(parts, names) : NULL;
    if (!parts || !add_hosts(cabling, parts, names, homes, error))
        return false;
    for (guint i = 0; i < parts->len; i++)
        if (!add_uplinks(cabling, parts->pdata[i], error))
            return false;
    cabling->place = file;
    if (!loom_cabling_build(cabling, error))
        return false;
    loom_file_takes_cable(cabling->input, true, true);
    loom_warn(
        cabling->input->scenario, &file,
        "Slurm's topology has no links, so each switch gets an uplink as fast as all below it; "
        "for placement on your own fabric, name the file in topology.slurm");
    add_domains(cabling->graph, parts, homes);
    return true;
}

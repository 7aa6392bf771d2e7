/* Kinds of workload share these checks while they build a job. */
#include "workloads/job/kind.h"

#include <inttypes.h>

void loom_job_mark_used(const loom_job *job, const loom_key_use *keys) {
    for (; keys->key; keys++)
        if (loom_job_key(job, keys->key))
            loom_job_key(job, keys->key)->used = keys->used;
}

bool loom_job_check_rules(const loom_job *job, const loom_key_rule *rules, GError **error) {
    while (rules->key && !rules->is_wrong)
        rules++;
    return !rules->key ||
           loom_refuse(error, loom_job_key(job, rules->key), "expected %s", rules->expected);
}

bool loom_job_check_rank(const loom_job *job, int64_t rank, const loom_setting *setting,
                         GError **error) {
    uint32_t room = job->plan.room;
    int64_t gpus = job->graph->machine.gpus;
    const char *thing = gpus > 1 ? "GPU" : "host";
    return rank < room ||
           loom_refuse(error, setting, "rank %" PRId64 " has no %s: %s %u %s%s, for ranks 0 to %u",
                       rank, thing,
                       room < job->graph->host_count * gpus ? "the job is placed on"
                                                            : "the fabric has",
                       room, thing, room == 1 ? "" : "s", room - 1);
}

bool loom_job_joins(const loom_job *job, loom_endpoint from, loom_endpoint to) {
    uint32_t src = loom_graph_address(job->graph, from.server, from.nic),
             dst = loom_graph_address(job->graph, to.server, to.nic);
    for (uint32_t port = 0; port < job->graph->machine.nic_ports; port++)
        if (!loom_routes_join(job->routes, src + port, dst + port))
            return false;
    return true;
}

bool loom_job_check_nics(const loom_job *job, loom_endpoint from, loom_endpoint to,
                         const loom_setting *setting, GError **error) {
    const loom_graph *graph = job->graph;
    if ((from.server == to.server && job->settings.nvlink) || loom_job_joins(job, from, to))
        return true;
    g_autofree char *nics = g_strdup_printf(
        ", from NIC %u to NIC %u%s", from.nic, to.nic,
        from.nic == to.nic
            ? ""
            : ". Only NCCL with pxn changes rails, and only for sends and all-to-alls");
    return loom_refuse(error, setting,
                       "%s cannot reach %s: the topology has no path between them%s",
                       loom_graph_name(graph, from.server), loom_graph_name(graph, to.server),
                       graph->machine.nics > 1 ? nics : "");
}

bool loom_job_check_pair(const loom_job *job, uint32_t a, uint32_t b, const loom_setting *setting,
                         GError **error) {
    return loom_job_check_nics(job, loom_job_endpoint(job, a), loom_job_endpoint(job, b), setting,
                               error);
}

bool loom_job_count_ranks(loom_job *job, int64_t ranks, GError **error) {
    job->plan.ranks = ranks == LOOM_AUTO ? job->plan.room : (uint32_t)ranks;
    return loom_job_check_rank(job, job->plan.ranks - 1, loom_job_key(job, "ranks"), error);
}

bool loom_job_check_memory(const loom_job *job, bool must_fit, const char *subject,
                           const char *advice, GError **error) {
    if (loom_memory_total(job->plan.row.memory) <= job->plan.row.capacity_bytes)
        return true;
    g_autofree char *text =
        g_strdup_printf("%s: a GPU needs %s and has %s; %s", subject,
                        loom_show_size((double)loom_memory_total(job->plan.row.memory)).text,
                        loom_show_size((double)job->plan.row.capacity_bytes).text, advice);
    if (must_fit)
        return loom_refuse(error, job->keys, "%s", text);
    loom_warn(job->scenario, job->keys, "%s", text);
    return true;
}

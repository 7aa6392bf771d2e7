/* Sorts each group's ranks by host, and finds the NICs that each host's ranks may use. */
#include "workloads/collectives/nccl/nccl.h"

/* They may use their own NICs, and any others that sit beside their GPUs. */
static void find_nics(const loom_job *job, const uint32_t *members, loom_host_ranks *host) {
    const loom_machine *machine = &job->graph->machine;
    bool is_member[LOOM_MOST_GPUS] = {0}, is_own[LOOM_MOST_GPUS] = {0};
    for (uint32_t i = 0; i < host->count; i++) {
        loom_endpoint own = loom_job_endpoint(job, members[host->first + i]);
        is_member[own.gpu] = is_own[own.nic] = true;
    }
    host->nics = g_new(
        uint16_t, (size_t)MIN(machine->nics,
                              host->count * (1 + machine->nics / machine->gpus) + host->count));
    for (uint16_t nic = 0; nic < machine->nics; nic++)
        if (is_own[nic] || (machine->nic_is_used[nic] && is_member[loom_gpu_by_nic(machine, nic)]))
            host->nics[host->nic_count++] = nic;
}

loom_group_hosts *loom_group_hosts_new(const loom_job *job, const GArray *ranks) {
    g_autoptr(GHashTable) by_host = g_hash_table_new(NULL, NULL);
    loom_group_hosts *self = g_new(loom_group_hosts, 1);
    *self = (loom_group_hosts){.least_nics = UINT32_MAX,
                               .at = g_new0(loom_host_ranks, ranks->len),
                               .members = g_new(uint32_t, ranks->len),
                               .host_at_place = g_new(uint32_t, ranks->len)};
    for (guint place = 0; place < ranks->len; place++) {
        void *key = GUINT_TO_POINTER(job->settings.nvlink
                                         ? loom_job_host(job, g_array_index(ranks, uint32_t, place))
                                         : place);
        if (!g_hash_table_contains(by_host, key))
            g_hash_table_insert(by_host, key, GUINT_TO_POINTER(self->count++));
        self->at[self->host_at_place[place] = GPOINTER_TO_UINT(g_hash_table_lookup(by_host, key))]
            .count++;
    }
    for (uint32_t i = 0, first = 0; i < self->count; i++) {
        self->at[i].first = first;
        first += self->at[i].count;
        self->at[i].count = 0;
    }
    for (guint place = 0; place < ranks->len; place++) {
        loom_host_ranks *host = &self->at[self->host_at_place[place]];
        self->members[host->first + host->count++] = g_array_index(ranks, uint32_t, place);
    }
    for (uint32_t i = 0; i < self->count; i++) {
        find_nics(job, self->members, &self->at[i]);
        self->most_members = MAX(self->most_members, self->at[i].count);
        self->least_nics = MIN(self->least_nics, self->at[i].nic_count);
    }
    return self;
}

void loom_nccl_sort_ranks_by_host(const loom_job *job) {
    for (guint i = 0; i < job->plan.program->groups->len; i++) {
        loom_rank_group *group = loom_program_group(job->plan.program, i);
        group->hosts = loom_group_hosts_new(job, group->ranks);
    }
}

void loom_nccl_find_slowest_hosts(const loom_job *job) {
    for (guint i = 0; i < job->plan.program->groups->len; i++) {
        loom_group_hosts *hosts = loom_program_group(job->plan.program, i)->hosts;
        for (const loom_host_ranks *own = hosts->at; own < hosts->at + hosts->count; own++) {
            const loom_host *host = job->state.clients[hosts->members[own->first]]->host;
            if (!hosts->slowest || host->byte_time > hosts->slowest->byte_time)
                hosts->slowest = host;
        }
    }
}

void loom_group_hosts_free(loom_group_hosts *hosts) {
    for (uint32_t i = 0; i < hosts->count; i++)
        g_free(hosts->at[i].nics);
    g_free(hosts->at);
    g_free(hosts->members);
    g_free(hosts->host_at_place);
    g_free(hosts);
}

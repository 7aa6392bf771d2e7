/* Between steps the senders meet at a barrier: each tells the first, which then starts them all. */
#include "workloads/flow_player.h"

enum { TOKEN_FLOW_DUE, TOKEN_SENDER_DONE };

typedef struct {
    loom_client client;
    const loom_job *job;
    const loom_flow *flows; /* this rank's, by start */
    uint32_t count, posted, acknowledged;
    uint32_t steps_done, senders_done;
    loom_time step_start;
    GArray *sender_hosts;
} flow_player;

static void post_due_flows(flow_player *self) {
    for (; self->posted < self->count; self->posted++) {
        const loom_flow *flow = &self->flows[self->posted];
        if (self->step_start + flow->start > loom_client_now(&self->client)) {
            loom_client_wake_at(&self->client, self->step_start + flow->start, TOKEN_FLOW_DUE);
            return;
        }
        loom_message message =
            loom_job_message(self->job, (uint32_t)flow->src, (uint32_t)flow->dst);
        message.connection = LOOM_OWN_CONNECTION;
        message.bytes = (uint64_t)flow->size;
        self->client.host->post(self->client.host, &message);
    }
}

static void count_sender(flow_player *self) {
    if (++self->senders_done < self->sender_hosts->len)
        return;
    self->senders_done = 0;
    for (guint i = 0; i < self->sender_hosts->len; i++)
        loom_client_notify(&self->client, g_array_index(self->sender_hosts, uint32_t, i),
                           LOOM_TOKEN_START);
}

static void woken(loom_client *client, uint32_t token) {
    flow_player *self = (flow_player *)client;
    if (token == TOKEN_SENDER_DONE) {
        count_sender(self);
        return;
    }
    if (token == LOOM_TOKEN_START) {
        self->step_start = loom_client_now(client);
        self->posted = self->acknowledged = 0;
    }
    post_due_flows(self);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    flow_player *self = (flow_player *)client;
    if (++self->acknowledged < self->count)
        return;
    loom_time now = loom_client_now(client);
    *(loom_step_row *)loom_node_record(&client->host->node, LOOM_TABLE_STEPS) =
        (loom_step_row){.job = client->job,
                        .rank = message->sender_rank,
                        .step = self->steps_done++,
                        .start_ps = self->step_start,
                        .end_ps = now,
                        .exposed_comm_ps = now - self->step_start};
    client->finished = self->steps_done == self->job->steps;
    if (!client->finished)
        loom_client_notify(client, g_array_index(self->sender_hosts, uint32_t, 0),
                           TOKEN_SENDER_DONE);
}

static void destroy(loom_client *client) {
    g_array_unref(((flow_player *)client)->sender_hosts);
    g_free(client);
}

static int compare_flows(const void *left, const void *right) {
    const loom_flow *a = left, *b = right;
    if (a->src != b->src)
        return a->src < b->src ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

uint32_t loom_flow_players_launch(const loom_job *job, loom_placer *place, void *context) {
    static const loom_client_ops ops = {
        .woken = woken, .acknowledged = acknowledged, .free = destroy};
    g_array_sort(job->flows, compare_flows);
    const loom_flow *flows = (const loom_flow *)job->flows->data;
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t first = 0, end = 0; first < job->flows->len; first = end) {
        while (end < job->flows->len && flows[end].src == flows[first].src)
            end++;
        uint32_t host = loom_job_host(job, (uint32_t)flows[first].src);
        g_array_append_val(hosts, host);
        flow_player *self = g_new(flow_player, 1);
        *self = (flow_player){.client = {.ops = &ops, .job = job->index, .start = job->start},
                              .job = job,
                              .flows = &flows[first],
                              .count = end - first,
                              .sender_hosts = g_array_ref(hosts)};
        place(context, host, &self->client);
    }
    return hosts->len;
}

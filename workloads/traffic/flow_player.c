/* A *flow player* is the client that posts one rank's flows. Between steps the senders meet at a
 * barrier: each tells the first sender, which then starts them all. A trigger lives on the host
 * of the first flow that waits for it, and other hosts activate it by a notice. */
#include "workloads/traffic/flow_player.h"

#include "workloads/job/flow_list.h"
#include "workloads/job/launch.h"

/* A token is one of these, and above it a trigger's number or a flow's index. */
enum { TOKEN_FLOW_DUE, TOKEN_SENDER_DONE, TOKEN_ACTIVATE, TOKEN_RELEASE, TOKEN_KINDS };

typedef struct {
    loom_client client;
    const loom_job *job;
    GArray *own;           /* indexes of this rank's flows, by start */
    uint32_t posted;       /* how far it has come in `own`, in this step */
    uint32_t acknowledged; /* flows, in this step */
    uint32_t steps_done;
    uint32_t senders_done; /* that have reached the barrier; the first sender counts them */
    loom_time step_start;
    GHashTable *activations; /* in this step, of each trigger that lives here; or NULL */
    GArray *senders;         /* of loom_endpoint: all the job's */
} flow_player;

static const loom_flow *flow_at(const loom_job *job, uint32_t index) {
    return &g_array_index(job->plan.flows, loom_flow, index);
}

static void post(flow_player *self, uint32_t index) {
    const loom_flow *flow = flow_at(self->job, index);
    loom_message message = loom_job_message(self->job, (uint32_t)flow->src, (uint32_t)flow->dst);
    message.connection =
        self->job->plan.keeps_connections ? index - flow->after_opener : LOOM_OWN_CONNECTION;
    message.bytes = (uint64_t)flow->size;
    message.tag.index = index;
    message.dscp = flow->has_dscp ? flow->dscp : message.dscp;
    message.dst_port = flow->dst_port;
    message.warm_up = flow->warm_up;
    loom_client_post(&self->client, &message);
}

static void post_due_flows(flow_player *self) {
    for (; self->posted < self->own->len; self->posted++) {
        uint32_t index = g_array_index(self->own, uint32_t, self->posted);
        loom_time start = flow_at(self->job, index)->start;
        if (start == LOOM_NEVER)
            return;
        if (self->step_start + start > loom_client_now(&self->client)) {
            loom_client_wake_at(&self->client, self->step_start + start, TOKEN_FLOW_DUE);
            return;
        }
        post(self, index);
    }
}

static void tell_sender_of(flow_player *self, uint32_t flow, uint32_t token) {
    loom_endpoint sender = loom_job_endpoint(self->job, (uint32_t)flow_at(self->job, flow)->src);
    if (sender.server == self->client.host->node.id && sender.gpu == self->client.gpu)
        loom_client_wake_at(&self->client, loom_client_now(&self->client), token);
    else
        loom_client_notify(&self->client, sender, token);
}

static void activate(flow_player *self, uint32_t number) {
    const GArray *waiting = number ? loom_job_trigger(self->job, number)->waiting : NULL;
    if (waiting && waiting->len > 0)
        tell_sender_of(self, g_array_index(waiting, uint32_t, 0),
                       number * TOKEN_KINDS + TOKEN_ACTIVATE);
}

static void count_activation(flow_player *self, uint32_t number) {
    if (!self->activations)
        self->activations = g_hash_table_new(NULL, NULL);
    void *key = GUINT_TO_POINTER(number);
    guint so_far = GPOINTER_TO_UINT(g_hash_table_lookup(self->activations, key)) + 1, count;
    g_hash_table_insert(self->activations, key, GUINT_TO_POINTER(so_far));
    const uint32_t *flows =
        loom_trigger_releases(loom_job_trigger(self->job, number), so_far, &count);
    for (guint i = 0; i < count; i++)
        tell_sender_of(self, flows[i], flows[i] * TOKEN_KINDS + TOKEN_RELEASE);
}

static void count_sender(flow_player *self) {
    if (++self->senders_done < self->senders->len)
        return;
    self->senders_done = 0;
    for (guint i = 0; i < self->senders->len; i++)
        loom_client_notify(&self->client, g_array_index(self->senders, loom_endpoint, i),
                           LOOM_TOKEN_START);
}

static void woken(loom_client *client, uint32_t token) {
    flow_player *self = (flow_player *)client;
    if (token == LOOM_TOKEN_START) {
        self->step_start = loom_client_now(client);
        self->posted = self->acknowledged = 0;
        g_clear_pointer(&self->activations, g_hash_table_unref);
        post_due_flows(self);
    } else if (token == TOKEN_FLOW_DUE) {
        post_due_flows(self);
    } else if (token == TOKEN_SENDER_DONE) {
        count_sender(self);
    } else if (token % TOKEN_KINDS == TOKEN_ACTIVATE) {
        count_activation(self, token / TOKEN_KINDS);
    } else {
        post(self, token / TOKEN_KINDS);
    }
}

static void received(loom_client *client, const loom_message *message) {
    flow_player *self = (flow_player *)client;
    activate(self, flow_at(self->job, (uint32_t)message->tag.index)->when_received);
}

static void acknowledged(loom_client *client, const loom_message *message) {
    flow_player *self = (flow_player *)client;
    activate(self, flow_at(self->job, (uint32_t)message->tag.index)->when_sent);
    if (++self->acknowledged < self->own->len)
        return;
    loom_time now = loom_client_now(client);
    *(loom_step_row *)loom_node_record(&client->host->node, LOOM_TABLE_STEPS) =
        (loom_step_row){.job = client->job,
                        .rank = message->sender_rank,
                        .step = self->steps_done++,
                        .start_ps = self->step_start,
                        .end_ps = now,
                        .exposed_comm_ps = now - self->step_start};
    client->finished = self->steps_done == self->job->settings.steps;
    if (!client->finished)
        loom_client_notify(client, g_array_index(self->senders, loom_endpoint, 0),
                           TOKEN_SENDER_DONE);
}

static void destroy(loom_client *client) {
    flow_player *self = (flow_player *)client;
    g_clear_pointer(&self->activations, g_hash_table_unref);
    g_array_unref(self->senders);
    g_array_unref(self->own);
    g_free(self);
}

static int compare_starts(const void *left, const void *right, void *job) {
    loom_time a = flow_at(job, *(const uint32_t *)left)->start;
    loom_time b = flow_at(job, *(const uint32_t *)right)->start;
    return (a > b) - (a < b);
}

static flow_player *player_of(flow_player **players, int64_t rank, const loom_job *job,
                              GArray *senders) {
    static const loom_client_ops ops = {
        .woken = woken, .acknowledged = acknowledged, .received = received, .free = destroy};
    if (!players[rank]) {
        players[rank] = g_new(flow_player, 1);
        *players[rank] = (flow_player){.client = loom_job_client(job, (uint32_t)rank, &ops),
                                       .job = job,
                                       .own = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                       .senders = g_array_ref(senders)};
    }
    return players[rank];
}

uint32_t loom_flow_senders(const loom_job *job) {
    g_autofree bool *sends = g_new0(bool, job->plan.ranks);
    uint32_t count = 0;
    for (uint32_t i = 0; i < job->plan.flows->len; i++) {
        count += !sends[flow_at(job, i)->src];
        sends[flow_at(job, i)->src] = true;
    }
    return count;
}

void loom_flow_players_make(const loom_job *job) {
    g_autoptr(GArray) senders = g_array_new(FALSE, FALSE, sizeof(loom_endpoint));
    flow_player **players = (flow_player **)job->state.clients;
    for (uint32_t i = 0; i < job->plan.flows->len; i++) {
        const loom_flow *flow = flow_at(job, i);
        g_array_append_val(player_of(players, flow->src, job, senders)->own, i);
        if (flow->when_received)
            player_of(players, flow->dst, job, senders);
    }
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        flow_player *self = players[rank];
        loom_endpoint own = loom_job_endpoint(job, rank);
        if (!self)
            continue;
        g_array_sort_with_data(self->own, compare_starts, (void *)job);
        self->client.finished = self->own->len == 0;
        if (self->own->len > 0)
            g_array_append_val(senders, own);
    }
}

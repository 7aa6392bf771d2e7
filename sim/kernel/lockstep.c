/* Merges the members' events of one window. lockstep.h has the terms. */
#include "sim/kernel/lockstep.h"

#include "sim/kernel/alarms.h"

typedef struct {
    uint32_t next; /* the index of its next packet */
    uint32_t end;  /* past its last */
    bool is_in_lockstep;
    bool is_member;
} node_state;

struct loom_lockstep {
    loom_node *const *nodes;
    node_state *states;      /* by node */
    uint32_t last_free_node; /* an id */
    loom_node_list members;
    /* By node. An entry has the time within the window above the node's id, so that the earliest
     * names its node, and ties go by id. */
    loom_alarms next_events;
    loom_time start; /* of the window */
    loom_time cut;
    loom_packet *packets; /* of all members */
    size_t packet_count;
    size_t packet_capacity;
    const loom_node *running;
    void (*run_free_nodes)(void *kernel, loom_time cut);
    void *kernel;
    loom_time free_nodes_cut; /* up to which they have been made to run */
};

loom_lockstep *loom_lockstep_new(const loom_kernel_config *config,
                                 void (*run_free_nodes)(void *kernel, loom_time cut),
                                 void *kernel) {
    loom_lockstep *self = g_new(loom_lockstep, 1);
    *self = (loom_lockstep){.nodes = config->nodes,
                            .states = g_new0(node_state, config->node_count),
                            .last_free_node = config->free_nodes.end - 1,
                            .next_events = loom_alarms_new(config->node_count),
                            .run_free_nodes = run_free_nodes,
                            .kernel = kernel};
    for (uint32_t id = 0; id < config->node_count; id++)
        self->states[id].is_in_lockstep =
            id < config->free_nodes.first || id >= config->free_nodes.end;
    return self;
}

void loom_lockstep_free(loom_lockstep *self) {
    g_free(self->states);
    g_free(self->members.ids);
    g_free(self->next_events.tree);
    g_free(self->packets);
    g_free(self);
}

bool loom_lockstep_has(const loom_lockstep *self, uint32_t node) {
    return self->states[node].is_in_lockstep;
}

static void note_next_event(loom_lockstep *self, const loom_node *node) {
    const node_state *own = &self->states[node->id];
    loom_time packet = own->next < own->end ? self->packets[own->next].time : LOOM_NEVER;
    loom_time time = MIN(packet, loom_timers_next(&node->timers));
    loom_alarms_set(&self->next_events, node->id,
                    time < self->cut ? (time - self->start) << 32 | node->id : LOOM_NEVER);
}

void loom_lockstep_open(loom_lockstep *self, loom_time start, loom_time cut) {
    self->start = start;
    self->cut = cut;
    self->packet_count = 0;
}

void loom_lockstep_admit(loom_lockstep *self, const loom_node *node,
                         const loom_packet *const *packets, size_t count) {
    node_state *own = &self->states[node->id];
    assert(own->is_in_lockstep && (count == 0 || !own->is_member));
    if (!own->is_member) {
        if (self->packet_count + count > self->packet_capacity)
            self->packets = g_renew(loom_packet, self->packets,
                                    self->packet_capacity = 2 * (self->packet_count + count));
        own->next = (uint32_t)self->packet_count;
        for (size_t i = 0; i < count; i++)
            self->packets[self->packet_count++] = *packets[i];
        own->end = (uint32_t)self->packet_count;
        own->is_member = true;
        loom_node_list_add(&self->members, node->id);
    }
    note_next_event(self, node);
}

uint64_t loom_lockstep_run(loom_lockstep *self) {
    uint64_t events = 0;
    for (loom_time first; (first = loom_alarms_next(&self->next_events)) != LOOM_NEVER; events++) {
        loom_node *node = self->nodes[(uint32_t)first];
        loom_time now = self->start + (first >> 32);
        assert(now >= node->now);
        self->running = node;
        node->now = now;
        if (loom_timers_next(&node->timers) == now) {
            node->ops->on_timer(node, loom_timers_spend(&node->timers).id);
            loom_timers_settle(&node->timers);
        } else {
            node->ops->on_packet(node, &self->packets[self->states[node->id].next++]);
        }
        note_next_event(self, node);
    }
    return events;
}

void loom_lockstep_synchronize(loom_lockstep *self) {
    loom_time cut = self->running->now + (self->running->id > self->last_free_node);
    if (cut > self->free_nodes_cut)
        self->run_free_nodes(self->kernel, self->free_nodes_cut = cut);
}

loom_node *loom_lockstep_dismiss(loom_lockstep *self) {
    if (self->members.count == 0)
        return NULL;
    uint32_t id = self->members.ids[--self->members.count];
    self->states[id].is_member = false;
    return self->nodes[id];
}

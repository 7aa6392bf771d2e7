/* The steps that a packet takes through a switch's buffer. Every path is made of these: the general
 * one and the fast one in switch.c, and the lazy one in lazy_drain.c.
 *
 * `supported` is a constant mask of loom_switch_feature. Each path passes its own, so that the
 * compiler leaves out the code for whatever that path does not support. */
#pragma once

#include "models/switch/ecn.h"

static inline bool loom_switch_has(const loom_switch *self, unsigned supported, unsigned feature) {
    return supported & feature && self->features & feature;
}

static inline bool loom_switch_is_lossless(const loom_switch *self, const loom_packet *packet) {
    return self->lossless >> packet->traffic_class & 1;
}

/* The index of the account that a packet for the port `out` is charged to. */
static inline uint32_t loom_switch_account(const loom_switch *self, const loom_packet *packet,
                                           uint32_t out) {
    return (loom_switch_is_lossless(self, packet) ? packet->port : out) * self->class_count +
           packet->traffic_class;
}

/* Charges the packet to its account, unless that would take the account past its threshold. */
static inline bool loom_switch_admit(loom_switch *self, const loom_packet *packet, uint32_t out,
                                     int64_t occupancy) {
    loom_account *account = &self->accounts[loom_switch_account(self, packet, out)];
    return loom_buffer_admit(account->buffer, account, occupancy);
}

/* overflow.c */
/* For a packet that was not admitted. Returns whether it is kept, in headroom; either way its
 * ingress is paused if its class is lossless. */
bool loom_switch_overflow(loom_switch *self, const loom_packet *packet, uint32_t out);
void loom_switch_drop(loom_switch *self, const loom_packet *packet, int64_t *counter);
/* The account, which is not yet pausing, has overflowed on the way to the port `out`. */
void loom_switch_pause_ingress(loom_switch *self, uint32_t account, uint32_t out);
/* Whether the headroom that ports share, if they do, has room for that much more. */
bool loom_switch_has_shared_headroom(const loom_switch *self, const loom_buffer *buffer,
                                     int64_t bytes);
/* After a release from the account: resumes each ingress that now may be. */
void loom_switch_resume(loom_switch *self, uint32_t account);

/* After a release from the account: whether there is any call for that. */
static inline bool loom_switch_may_resume(const loom_account *account) {
    return account->pausing || account->buffer->used <= account->buffer->resume_level;
}

static inline void loom_switch_release(loom_switch *self, uint32_t index, int64_t occupancy,
                                       unsigned supported) {
    loom_account *account = &self->accounts[index];
    loom_buffer_release(account->buffer, account, occupancy);
    if (supported & LOOM_SWITCH_PAUSING && G_UNLIKELY(loom_switch_may_resume(account)))
        loom_switch_resume(self, index);
}

/* The packet that leaves a port next. */
typedef struct {
    loom_packet *packet; /* still at the head of its queue */
    unsigned lane;       /* the class of that queue */
    uint32_t account;
    int64_t occupancy; /* bytes */
    int64_t behind;    /* bytes that the queue holds without it */
} loom_departure;

/* The port must have something that it may send. */
static inline loom_departure loom_switch_choose(loom_switch *self, loom_port *port) {
    unsigned lane = loom_port_choose(port);
    const loom_queue *queue = &port->queues[lane];
    loom_packet *packet = queue->packets.head;
    int64_t occupancy = loom_occupancy(port, packet);
    return (loom_departure){packet, lane, loom_switch_account(self, packet, port->index), occupancy,
                            queue->bytes - occupancy};
}

static inline bool loom_departure_may_be_marked(const loom_switch *self, const loom_port *port,
                                                const loom_departure *next) {
    return (next->behind > self->markers[port->index].departure_threshold) &
           loom_may_be_marked(next->packet);
}

/* Sends the packet and takes it off its queue. Returns what loom_port_transmit does. */
static inline loom_packet *loom_switch_dequeue(loom_switch *self, loom_port *port,
                                               const loom_departure *next) {
    loom_packet *sent = loom_switch_transmit(self, port, next->packet, next->occupancy);
    loom_port_charge(port, next->packet);
    loom_port_dequeue(port, &self->node, next->lane, next->occupancy);
    return sent;
}

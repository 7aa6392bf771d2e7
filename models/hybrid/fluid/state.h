/* What links, NICs and flows keep for fluid. fluid.h has the terms. */
#pragma once

#include "sim/clock.h"

#include <glib.h>
#include <sys/queue.h>

typedef struct loom_hybrid_flow loom_hybrid_flow;
typedef struct loom_stream loom_stream;

/* A fluid flow, in the list of one of its links. */
typedef struct loom_crossing {
    LIST_ENTRY(loom_crossing) listing;
    loom_hybrid_flow *flow;
} loom_crossing;

enum { LOOM_MOST_FLUID_FLOWS = 16, LOOM_MOST_FLUID_HOPS = 6 };

/* How fast a fluid flow goes. Shares are of the time of its NIC's link. */
typedef struct {
    loom_time next;   /* when its next packet leaves, or LOOM_NEVER */
    float gap;        /* picoseconds from one packet to the next */
    float most_share; /* that it can use; 0 between slices */
    loom_hybrid_flow *flow;
} loom_fluid_rate;

/* A NIC's port, while its flows are fluid. */
typedef struct {
    uint16_t count;        /* of its flows; 0 while they are not fluid */
    uint16_t throttled;    /* a bit for each that its congestion control holds back */
    uint32_t place;        /* among the fluid ports */
    float packet_time;     /* of a full one on its link, with its share of the ACKs */
    float throttled_share; /* idle for that reason, since `shared_at` */
    loom_time shared_at;
    loom_time throttled_time; /* up to then, that the NIC has yet to count */
    loom_fluid_rate rates[LOOM_MOST_FLUID_FLOWS];
} loom_fluid_port;

/* What a fluid flow is pouring. */
typedef struct {
    uint32_t links[LOOM_MOST_FLUID_HOPS - 1]; /* by index: those where a queue may form */
    uint32_t load;                            /* see loom_flow_load */
    uint16_t left;                            /* packets */
    uint16_t poured;                          /* packets that its stream has yet to count */
    uint16_t unreported; /* likewise its links, its NICs and its congestion control */
    uint16_t patience;   /* the most that may stay so when a leg ends */
    uint16_t least; /* packets in a pour, as in a train; more would let a slow flow dodge marks */
    uint16_t link_count;
    float most_share;    /* as its congestion control and its pace allow */
    loom_stream *stream; /* of the unreported packets, and of that pace */
} loom_leg;

/* The steps. */
typedef struct {
    loom_time step; /* 0 if no flow may be fluid */
    loom_time leeway;
    loom_time step_began;
    loom_time step_ends;
    loom_time next_step;            /* `step_ends`, or later while the steps pause */
    loom_time *wakes;               /* by port: none of its flows is due before this */
    GPtrArray *ports;               /* of loom_fluid_port */
    const loom_fluid_port **waking; /* within a step */
    loom_hybrid_flow **due;         /* within a step; it has room for all of their flows */
} loom_fluid;

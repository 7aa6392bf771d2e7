/* The seam by which a workload has the network repeat an exchange without posting its messages.
 *
 * A *tally* is what the network keeps of all the messages that point to it. To *replay* one is to
 * have the network carry that load again, as a whole. A replay has a *clock*, which counts from 0
 * the time that the exchange would have taken alone in the fabric. Other traffic makes that clock
 * run slow. The workload sets *marks* on it, at which it wants to be called.
 *
 * A network model puts a loom_tally at the head of a struct of its own. Only one that takes streams
 * may offer this, as a replay acts on many hosts. */
#pragma once

#include "sim/message.h"

typedef struct {
    int64_t *counter; /* such as a port's bytes; it lasts for the run */
    int64_t amount;
} loom_credit;

typedef struct loom_tally {
    int64_t bytes;        /* of payload, within hosts too */
    GArray *credits;      /* of loom_credit: what each replay adds to the fabric's counters */
    loom_id_map counters; /* from a counter's address to its place in `credits`, plus one */
} loom_tally;

void loom_tally_init(loom_tally *self);
void loom_tally_clear(loom_tally *self);
/* Notes that a message has added this to the counter. */
void loom_tally_note(loom_tally *self, int64_t *counter, int64_t amount);
/* Adds all that was noted to the counters again. */
void loom_tally_credit(const loom_tally *self);

/* How long a tally's messages kept the network busy after a moment. Neither is below 0. */
typedef struct {
    loom_time taken;
    loom_time alone; /* as it would have been without other traffic */
    /* A replay leaves congestion controls as they were. This is how far each simulated round moves
     * them, as a share of the way to where the exchange would take another time. */
    double drift;
    bool is_crowded;   /* that cannot be told, so it may be replayed only with the same traffic */
    bool is_contended; /* some link of theirs could have a queue */
    bool is_lossy;     /* its paths could lose packets, so it must not be replayed */
} loom_tally_times;

typedef struct loom_replay {
    /* The next. None is before the one before it, and the last is no sooner than `alone`. */
    loom_time mark;
    /* Sets `mark` again. Returns whether there is one; if not, the network is done with the replay
     * and its tally. It must enter any host that it acts on. */
    bool (*reached)(struct loom_replay *self, loom_time now);
    bool has_same_company; /* as its tally had, so only more traffic than that slows it */
    bool was_disturbed;    /* by traffic that it could not share the links with */
} loom_replay;

/* `host` is the one that is running. */
typedef struct loom_replay_ops {
    loom_tally *(*open)(const loom_host *host);
    /* Once all its messages are acknowledged. A replay stands for what came after `since`. */
    loom_tally_times (*close)(const loom_host *host, loom_tally *tally, loom_time since);
    /* NULL if replays share links with other traffic. If they cannot, one may start only while this
     * holds, unless it has the same company. */
    bool (*has_idle_links)(const loom_host *host, const loom_tally *tally);
    /* Starts now. No mark is reached within this call. */
    void (*replay)(const loom_host *host, const loom_tally *tally, loom_replay *replay);
    /* May be called after the network is gone. */
    void (*free)(loom_tally *tally);
} loom_replay_ops;

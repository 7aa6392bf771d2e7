/* The default sprayer of Ultra Ethernet's simulator. A path whose ACK came back unmarked is used
 * once more. Other packets go round all the paths, and pass over those that have a *penalty* for
 * congestion or loss. */
#include <loomsim/plugin.h>

enum { MOST_PATHS = 256, MOST_RECYCLED = 16 };
enum { FOR_MARK = 1, FOR_TRIM = 4, MOST_PENALTY = 15 };

typedef struct {
    int64_t paths;
} mixed_config;

#define LOOM_CONFIG mixed_config
static const loom_cc_param params[] = {
    {LOOM_CC_KEY(paths, COUNT), "1", "256", "64", "Paths that each port of a queue pair takes."},
    {0}};

typedef struct {
    uint8_t penalties[MOST_PATHS];
    uint8_t recycled[MOST_RECYCLED]; /* a ring of paths */
    uint64_t put;                    /* paths ever put in that */
    uint64_t taken;
    int64_t turn;  /* within a round of all paths */
    int64_t first; /* the path at which this round began */
} plane;

typedef struct {
    int64_t paths;
    uint64_t random;
    plane planes[LOOM_MOST_NIC_PORTS];
} mixed_state;

static void start(void *state, const void *config, const loom_cc_path *path, loom_time now) {
    mixed_state *self = state;
    (void)now;
    self->paths = ((const mixed_config *)config)->paths;
    self->random = path->seed;
}

static int64_t next_in_round(mixed_state *self, plane *own) {
    if (own->turn == 0)
        own->first = (int64_t)(loom_random_fraction(&self->random) * (double)self->paths);
    int64_t path = (own->first + own->turn) % self->paths;
    own->turn = (own->turn + 1) % self->paths;
    return path;
}

/* Each packet wears down the penalty of only the first path that it passes over. */
static int64_t choose(void *state, int64_t port, loom_time now) {
    mixed_state *self = state;
    plane *own = &self->planes[port];
    (void)now;
    if (own->taken < own->put)
        return own->recycled[own->taken++ % MOST_RECYCLED];
    int64_t path = next_in_round(self, own);
    for (int64_t passed = 0; own->penalties[path] > 0 && passed < self->paths; passed++) {
        own->penalties[path] = (uint8_t)(own->penalties[path] - (passed == 0));
        path = next_in_round(self, own);
    }
    return path;
}

static void on_news(void *state, const loom_path_news *news) {
    static const int penalties[] = {[LOOM_PATH_MARKED] = FOR_MARK,
                                    [LOOM_PATH_TRIMMED] = FOR_TRIM,
                                    [LOOM_PATH_LOST] = MOST_PENALTY,
                                    [LOOM_PATH_ANSWERED] = 0};
    plane *own = &((mixed_state *)state)->planes[news->port];
    uint8_t *penalty = &own->penalties[news->path];
    *penalty = (uint8_t)LOOM_MIN(*penalty + penalties[news->event], MOST_PENALTY);
    if (penalties[news->event] > 0)
        return;
    own->recycled[own->put++ % MOST_RECYCLED] = (uint8_t)news->path;
    own->taken += own->put - own->taken > MOST_RECYCLED;
}

const loom_sprayer loom_mixed = {.name = "mixed",
                                 .params = params,
                                 .config_size = sizeof(mixed_config),
                                 .state_size = sizeof(mixed_state),
                                 .start = start,
                                 .choose = choose,
                                 .on_news = on_news};

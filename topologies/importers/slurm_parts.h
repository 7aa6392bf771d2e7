/* The readers of Slurm's formats list its parts (slurm.h) here, and they are then joined up. */
#pragma once

#include "scenario/scenario.h"

typedef struct loom_slurm_part {
    char *name;
    const char *source; /* interned: the file that lists it */
    unsigned line;      /* of that file */
    GPtrArray *nodes;   /* the names of its hosts */
    GPtrArray *child_names;
    GPtrArray *parents; /* of loom_slurm_part */
    unsigned height;    /* 0 for one with no children */
} loom_slurm_part;

typedef struct {
    loom_scenario *scenario;
    loom_setting file;   /* to blame for what no one line is to blame for */
    GPtrArray *parts;    /* of loom_slurm_part */
    GPtrArray *sizes;    /* the texts of BlockSizes */
    GHashTable *by_name; /* from a name to its part */
    bool has_blocks;
} loom_slurm_listing;

static inline loom_setting loom_slurm_place(const loom_slurm_part *part) {
    return (loom_setting){.source = part->source, .line = part->line};
}

/* Returns NULL if the name is taken. */
loom_slurm_part *loom_slurm_add(loom_slurm_listing *self, const char *name,
                                const loom_setting *place, GError **error);
/* Adds the names of a list. Blanks separate them as commas do, and it may be empty. */
bool loom_slurm_expand(const char *list, GPtrArray *names, const loom_setting *place,
                       GError **error);

/* topology.conf, and what `scontrol show topology` prints. */
bool loom_is_slurm_conf(const char *text);
bool loom_slurm_list_conf(loom_slurm_listing *self, const char *text, GError **error);
/* topology.yaml, and what `scontrol show topoconf` prints. */
bool loom_is_slurm_yaml(const char *text);
bool loom_slurm_list_yaml(loom_slurm_listing *self, const char *text, GError **error);

/* Returns the parts, lowest first. Blocks get a part above them for each of the larger sizes. */
GPtrArray *loom_slurm_read(const char *text, const char *path, loom_scenario *scenario,
                           GError **error);

/* A parameter is declared once, in a row of a table. Parsing, checking, `loomsim params`, the
 * reference page and the saved scenario all come from that row.
 *
 * The row also says when the key applies, so that a setting with no effect draws a warning:
 * - `only_if` is a condition on other keys of the same group.
 * - `needs` is a *fact* about the whole run, such as "a lossless class". The module that can tell
 *   establishes it while the run is built; see loom_scenario_establish.
 * - `packets` says whether the key means anything to a network model that has no packets. */
#pragma once

#include "scenario/schema/setting.h"
#include "scenario/schema/units.h"

/* The comment gives the C type of the field. Pointers live as long as the scenario. */
typedef enum {
    LOOM_PARAM_QUANTITY, /* as its unit says */
    LOOM_PARAM_FLAG,     /* bool */
    LOOM_PARAM_CHOICE,   /* int, the index of the choice */
    LOOM_PARAM_TEXT,     /* const char * */
    LOOM_PARAM_PATH,     /* const char *, absolute */
    LOOM_PARAM_NUMBERS,  /* loom_numbers, each within the range */
    LOOM_PARAM_TEXTS,    /* const char *const *, up to a NULL */
    LOOM_PARAM_PATHS,    /* likewise, absolute */
    LOOM_PARAM_GROUPS,   /* loom_setting *: a list of groups, each to be read with `members` */
} loom_param_type;

typedef struct {
    const int64_t *at;
    size_t count;
} loom_numbers;

/* What a quantity's field holds when the user wrote its keyword. */
#define LOOM_AUTO (-1)

typedef struct loom_param loom_param;

/* The head of every ops table: one member of a family, such as a topology or a workload kind. */
typedef struct {
    const char *name;
    const loom_param *params;        /* its own, or NULL */
    size_t config_size;              /* of the struct that they fill */
    const loom_param *shared_params; /* a table that it has in common with others, or NULL */
} loom_alternative;

typedef enum {
    LOOM_AS_ITS_GROUP, /* see loom_schema_needs_packets */
    LOOM_NEEDS_PACKETS,
    LOOM_NEEDS_PACKETS_OR_OUTAGES,
    LOOM_WITH_OR_WITHOUT_PACKETS
} loom_packet_need;

struct loom_param {
    const char *name; /* may be dotted; NULL ends a table */
    size_t offset;    /* of its field in the struct that is filled */
    loom_param_type type;
    loom_unit unit;
    const char *min;      /* as a user writes it */
    const char *max;      /* as a user writes it */
    const char *fallback; /* as a user writes it. NULL: required. "": the field is left alone. */
    const char *help;
    const char *keyword; /* may stand in place of a quantity; a fallback of "auto" implies it */

    const char *only_if; /* "a = x and b != y", of keys read earlier; or NULL */
    const char *needs;   /* a fact, or NULL */
    loom_packet_need packets;
    bool idle; /* accepted, so that settings can be copied from elsewhere, but never used */
    bool family_has_groups; /* the settings of each of `family` sit under its name */

    const char *const *choices;            /* for a path: names that may stand in its place */
    const loom_alternative *const *family; /* as the choices */
    const loom_param *members;             /* of each of its groups */
};

/* Shorthands for table rows. The file defines LOOM_CONFIG as the struct being filled. */
#define LOOM_FIELD(key, field) .name = (key), .offset = offsetof(LOOM_CONFIG, field)
#define LOOM_KEY(field) LOOM_FIELD(#field, field)
#define LOOM_CHOICES(...)                                                                          \
    .type = LOOM_PARAM_CHOICE, .choices = (const char *const[]) {                                  \
        __VA_ARGS__, NULL                                                                          \
    }
#define LOOM_RANGE(quantity, least, most)                                                          \
    .unit = LOOM_UNIT_##quantity, .min = (least), .max = (most)

/* Groups that give the same settings; later ones win. Defaults are written into the first. */
typedef struct {
    loom_setting *const *groups;
    size_t count;
} loom_layers;

loom_setting *loom_layers_find(loom_layers layers, const char *path);

/* Fills `config`, and marks what it read as used. */
bool loom_read_layers(loom_layers layers, const loom_param *params, void *config, GError **error);
bool loom_read(loom_setting *group, const loom_param *params, void *config, GError **error);

/* Returns the alternative's own settings, newly allocated, or NULL. */
void *loom_read_alternative(loom_layers layers, const loom_alternative *alternative,
                            GError **error);

/* The same, from the group `name` inside each layer. */
void *loom_read_grouped(loom_layers layers, const char *name, const loom_alternative *alternative,
                        GError **error);

/* The entries of a LOOM_PARAM_GROUPS field, which may be NULL, a list, or one group by itself. */
static inline guint loom_groups_count(const loom_setting *groups) {
    if (!groups)
        return 0;
    return groups->form == LOOM_LIST ? groups->children->len : 1;
}

static inline loom_setting *loom_groups_at(loom_setting *groups, guint index) {
    return groups->form == LOOM_LIST ? loom_setting_at(groups, index) : groups;
}

bool loom_parse_quantity_of(const loom_param *param, loom_setting *setting, void *field,
                            GError **error);

/* Whether the setting would be read without error. */
bool loom_param_accepts(const loom_param *param, loom_setting *setting, GError **error);

/* For one "key = value" or "key != value", given the setting of that key or NULL. */
bool loom_condition_holds(const char *condition, const loom_setting *subject);

/* The default as a setting with this name. */
loom_setting *loom_param_default(const loom_param *param, const char *name);

GPtrArray *loom_param_choices(const loom_param *param);
/* For a path that may be a built-in name: which of them, or -1. */
int loom_param_named(const loom_param *param, const char *text);
const char *loom_param_keyword(const loom_param *param);

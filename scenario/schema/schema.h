/* Every key that a scenario may hold, gathered from the parameter tables. */
#pragma once

#include "scenario/schema/param.h"

typedef struct {
    char *key;               /* dotted, without the names of list entries */
    const loom_param *param; /* NULL for a mirror */
    char *when;              /* the choice that it belongs to, such as "nic.cc = dcqcn"; or NULL */
    char *mirror_of;         /* the group whose keys this one takes too */
    const char *help;
    bool may_repeat; /* a mirror, as a list of such groups */
} loom_key;

typedef struct {
    GPtrArray *keys;          /* of loom_key, as declared; alternatives may declare the same one */
    GPtrArray *packet_groups; /* static names; see loom_schema_needs_packets */
} loom_schema;

loom_schema *loom_schema_new(void);
void loom_schema_free(loom_schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_schema, loom_schema_free)

/* Declares a table under a group ("" for the top), with its families and members. */
void loom_schema_add(loom_schema *schema, const char *group, const loom_param *params);
loom_key *loom_schema_mirror(loom_schema *schema, const char *group, const char *of,
                             const char *help);

/* Keys in the group mean nothing without packets, unless their rows say otherwise. */
void loom_schema_needs_packets(loom_schema *schema, const char *group);
/* Whether the setting means nothing to a network model that has no packets. */
bool loom_setting_needs_packets(const loom_schema *schema, const loom_setting *setting,
                                bool has_outages);

/* The first declaration of a key, seen through mirrors; or NULL. */
const loom_key *loom_schema_find(const loom_schema *schema, const char *key);

/* The same for a key as --set takes it, which may name entries of lists; NULL for a group. */
const loom_param *loom_schema_param(const loom_schema *schema, const char *key);

/* Refuses unknown keys and malformed values, whether or not the run would use them. */
bool loom_schema_check(const loom_schema *schema, loom_setting *root, GError **error);

/* The choice that a setting needs in order to apply, if it has not been made; or NULL. */
char *loom_schema_condition(const loom_schema *schema, const loom_setting *setting);

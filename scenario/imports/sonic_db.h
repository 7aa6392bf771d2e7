/* A SONiC switch's configuration, gathered from its files: tables of entries of fields. */
#pragma once

#include "scenario/imports/imports.h"
#include "scenario/json_file.h"

/* The rows of pg_profile_lookup.ini are entries of this table, with the fields of a
 * BUFFER_PROFILE, named "SPEED CABLE". Those of port_config.ini join PORT. */
#define LOOM_SONIC_LOOKUP "PG_PROFILE_LOOKUP"

typedef struct {
    json_t *tables;
    GPtrArray *files;
    GError *error; /* the first that a field drew */
} loom_sonic_db;

typedef struct {
    const char *table, *key; /* the key may be NULL: an entry that is not there */
} loom_sonic_entry;

loom_sonic_db *loom_sonic_db_read(const char *const *paths, GError **error);
void loom_sonic_db_free(loom_sonic_db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loom_sonic_db, loom_sonic_db_free)

#define loom_sonic_foreach(db, name, entry)                                                        \
    for (loom_sonic_entry entry = loom_sonic_next(db, (loom_sonic_entry){name, NULL});             \
         (entry).key; (entry) = loom_sonic_next(db, entry))
loom_sonic_entry loom_sonic_next(const loom_sonic_db *db, loom_sonic_entry entry);

json_t *loom_sonic_fields(const loom_sonic_db *db, loom_sonic_entry entry);
/* The file and line of a field, or without one of the entry, to blame. */
loom_setting loom_sonic_place(const loom_sonic_db *db, loom_sonic_entry entry, const char *field);

/* These give NULL, NAN or no key for a field that is missing. A malformed one also sets the error.
 */
const char *loom_sonic_text(loom_sonic_db *db, loom_sonic_entry entry, const char *field);
double loom_sonic_number(loom_sonic_db *db, loom_sonic_entry entry, const char *field, double least,
                         double most);
loom_sonic_entry loom_sonic_follow(loom_sonic_db *db, loom_sonic_entry entry, const char *field,
                                   const char *table);
void loom_sonic_object(loom_sonic_db *db, loom_sonic_entry entry, const char *field,
                       const char *expected);

/* "3-4" or "3,4" as a mask. */
unsigned loom_sonic_priorities(const char *text);

/* sonic_buffer.c */
void loom_sonic_import_buffer(loom_sonic_db *db, unsigned lossless, const loom_import *into);

/* sonic_notes.c */
void loom_sonic_describe(loom_sonic_db *db, GString *notes);

/* Counts names, in the order that they first came: a JSON object of integers. */
void loom_tally(json_t *counts, const char *name);
/* The first of the commonest; NULL if there are none. */
const char *loom_commonest(json_t *counts);

/* Merges SONiC's JSON and .ini files into one database, and reads its fields with errors that name
 * the file and the line. */
#include "scenario/equipment/sonic/db.h"

#include "scenario/formats/file.h"
#include "scenario/formats/lines.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *path; /* interned */
    char *text;
    GHashTable *mentions; /* each string in it, to a GArray of mention in the text's order */
    json_t *tables;       /* what this file alone holds */
} sonic_file;

/* Jansson keeps no positions, so the line of a field is found by its name. */
typedef struct {
    guint offset; /* in the text */
    guint line;
} mention;

static GHashTable *list_mentions(const char *text) {
    GHashTable *all =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    guint line = 1;
    for (const char *at = text; *at; line += *at++ == '\n') {
        size_t length = *at == '"' ? strcspn(at + 1, "\"\n") : 0;
        if (*at != '"' || at[1 + length] != '"')
            continue;
        g_autofree char *name = g_strndup(at + 1, length);
        GArray *own = g_hash_table_lookup(all, name);
        if (!own)
            g_hash_table_insert(all, g_steal_pointer(&name),
                                own = g_array_new(FALSE, FALSE, sizeof(mention)));
        g_array_append_vals(own, &(mention){(guint)(at - text), line}, 1);
        at += 1 + length;
    }
    return all;
}

static void free_file(void *data) {
    sonic_file *file = data;
    g_free(file->text);
    g_clear_pointer(&file->mentions, g_hash_table_unref);
    json_decref(file->tables);
    g_free(file);
}

/* An .ini file's row keeps its line as a field. */
static json_t *row_of(const loom_lines *lines, const char *const *columns) {
    json_t *row = json_pack("{si}", "line", (int)lines->place.line);
    for (guint i = 0; columns[i] && i < lines->words->len; i++)
        json_object_set_new(row, columns[i], json_string(loom_lines_word(lines, i)));
    return row;
}

/* As in SONiC, a row may leave out its last columns. */
static json_t *read_ports(loom_lines *lines, const char *header, GError **error) {
    g_auto(GStrv) columns = g_regex_split_simple("\\s+", header, 0, 0);
    g_autoptr(json_t) ports = json_object();
    for (; lines->words->len > 0; loom_lines_next(lines)) {
        if (lines->words->len < 2 || lines->words->len > g_strv_length(columns)) {
            (void)loom_refuse(error, &lines->place,
                              "expected a port's name and lanes, and no more than the header's %u "
                              "values; got %u",
                              g_strv_length(columns), lines->words->len);
            return NULL;
        }
        json_object_set_new(ports, loom_lines_word(lines, 0),
                            row_of(lines, (const char *const *)columns));
    }
    return json_pack("{sO}", "PORT", ports);
}

/* A row's threshold is in bytes if its pool is static, and else a small exponent. The pool may be
 * in no file, so the value itself tells. */
static const char *threshold_field(const loom_lines *lines) {
    return g_ascii_strtod(loom_lines_word(lines, 5), NULL) >= 1024 ? "static_th" : "dynamic_th";
}

/* A switch without lossless queues ships a lookup that has its header and no rows. */
static json_t *read_lookup(loom_lines *lines, bool has_header, GError **error) {
    g_autoptr(json_t) rows = json_object();
    for (bool more = lines->words->len > 0 || !has_header; more; more = loom_lines_next(lines)) {
        if (lines->words->len < 6 || lines->words->len > 7 || !loom_lines_has_number(lines, 0)) {
            (void)loom_refuse(error, &lines->place,
                              "expected SONiC's JSON, a port_config.ini with its header, or a row "
                              "of pg_profile_lookup.ini: speed cable size xon xoff threshold");
            return NULL;
        }
        const char *const columns[] = {
            "speed", "cable", "size", "xon", "xoff", threshold_field(lines), "xon_offset", NULL};
        g_autofree char *key =
            g_strconcat(loom_lines_word(lines, 0), " ", loom_lines_word(lines, 1), NULL);
        json_object_set_new(rows, key, row_of(lines, columns));
    }
    return json_pack("{sO}", LOOM_SONIC_LOOKUP, rows);
}

/* The comment that begins with these two columns' names, in lower case; or NULL. */
static char *find_header(const char *text, const char *first, const char *second) {
    g_autofree char *source = g_strdup_printf("^\\h*#+\\h*(%s\\h+%s.*)", first, second);
    g_autoptr(GRegex) pattern = g_regex_new(source, G_REGEX_MULTILINE | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, text, 0, &match))
        return NULL;
    g_autofree char *found = g_match_info_fetch(match, 1);
    return g_ascii_strdown(g_strchomp(found), -1);
}

/* A dump of Redis, as in `show techsupport`, has a key such as PORT|Ethernet0 for each entry. */
static json_t *gather_tables(json_t *all) {
    json_t *tables = json_object(), *entry;
    const char *key;
    json_object_foreach (all, key, entry) {
        g_auto(GStrv) parts = g_strsplit(key, "|", 2);
        if (g_strv_length(parts) < 2) {
            json_object_set(tables, key, entry);
            continue;
        }
        if (!json_object_get(tables, parts[0]))
            json_object_set_new(tables, parts[0], json_object());
        json_t *fields = json_object_get(entry, "value");
        json_object_set(json_object_get(tables, parts[0]), parts[1],
                        json_is_object(fields) ? fields : entry);
    }
    return tables;
}

static const char *unread_format(const char *text) {
    if (g_regex_match_simple("^\\h*\\{[%#]", text, G_REGEX_MULTILINE, 0))
        return "a Jinja template";
    return strstr(text, "<DeviceMiniGraph") ? "a minigraph" : NULL;
}

static json_t *read_tables(const sonic_file *file, GError **error) {
    if (unread_format(file->text)) {
        (void)loom_fail(error, LOOM_ERROR_INPUT,
                        "%s: this is %s, which is not read: expected the JSON that sonic-cfggen "
                        "makes of it",
                        file->path, unread_format(file->text));
        return NULL;
    }
    if (loom_is_json_text(file->text)) {
        g_autoptr(json_t) all = loom_parse_json(file->text, file->path, error);
        return all ? gather_tables(all) : NULL;
    }
    g_autoptr(loom_lines) lines = loom_lines_new(g_strdup(file->text), file->path);
    g_autofree char *of_ports = find_header(file->text, "name", "lanes");
    g_autofree char *of_lookup = find_header(file->text, "speed", "cable");
    return of_ports ? read_ports(lines, of_ports, error)
                    : read_lookup(lines, of_lookup != NULL, error);
}

static bool check_tables(const sonic_file *file, GError **error) {
    static const char *const known[] = {
        "WRED_PROFILE", "QUEUE",        "PORT_QOS_MAP", "BUFFER_POOL", "BUFFER_PROFILE",
        "BUFFER_PG",    "CABLE_LENGTH", "PFC_WD",       "PORT",        LOOM_SONIC_LOOKUP};
    bool any = false;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        json_t *table = json_object_get(file->tables, known[i]), *entry;
        const char *key;
        any |= table != NULL;
        bool well_formed = !table || json_is_object(table);
        json_object_foreach (table, key, entry)
            well_formed &= json_is_object(entry);
        if (!well_formed)
            return loom_fail(error, LOOM_ERROR_INPUT, "%s: %s: expected an object of objects",
                             file->path, known[i]);
    }
    const char *advice =
        json_object_get(file->tables, "asic0")
            ? "; this file has a set for each ASIC, which is not read: take one ASIC's"
        : strstr(file->text, "\"sonic-port:")
            ? "; this is their YANG form, which is not read: take config_db.json"
            : "";
    return any || loom_fail(error, LOOM_ERROR_INPUT,
                            "%s: expected SONiC's tables, such as WRED_PROFILE or BUFFER_POOL%s",
                            file->path, advice);
}

loom_sonic_db *loom_sonic_db_read(const char *const *paths, GError **error) {
    g_autoptr(loom_sonic_db) db = g_new(loom_sonic_db, 1);
    *db = (loom_sonic_db){json_object(), g_ptr_array_new_with_free_func(free_file), NULL};
    for (; *paths; paths++) {
        sonic_file *file = g_new(sonic_file, 1);
        *file = (sonic_file){g_intern_string(*paths), .text = loom_read_text(*paths, error)};
        g_ptr_array_add(db->files, file);
        file->tables = file->text ? read_tables(file, error) : NULL;
        if (!file->tables || !check_tables(file, error))
            return NULL;
        file->mentions = list_mentions(file->text);
        g_autoptr(json_t) copy = json_deep_copy(file->tables);
        json_object_update_recursive(db->tables, copy);
    }
    return g_steal_pointer(&db);
}

void loom_sonic_db_free(loom_sonic_db *db) {
    json_decref(db->tables);
    g_ptr_array_unref(db->files);
    g_clear_error(&db->error);
    g_free(db);
}

loom_sonic_entry loom_sonic_next(const loom_sonic_db *db, loom_sonic_entry entry) {
    json_t *table = json_object_get(db->tables, entry.table);
    void *next = entry.key ? json_object_iter_next(table, json_object_iter_at(table, entry.key))
                           : json_object_iter(table);
    return (loom_sonic_entry){entry.table, json_object_iter_key(next)};
}

static json_t *fields_in(const json_t *tables, loom_sonic_entry entry) {
    return entry.key ? json_object_get(json_object_get(tables, entry.table), entry.key) : NULL;
}

json_t *loom_sonic_fields(const loom_sonic_db *db, loom_sonic_entry entry) {
    return fields_in(db->tables, entry);
}

/* Each name is looked for after the one before it. */
static unsigned line_of(const sonic_file *file, const char *const *names) {
    mention at = {0, 1};
    for (; *names; names++) {
        const GArray *own = g_hash_table_lookup(file->mentions, *names);
        guint from = at.offset;
        for (guint low = 0, high = own ? own->len : 0; low < high;) {
            guint middle = (low + high) / 2;
            if (g_array_index(own, mention, middle).offset < from)
                low = middle + 1;
            else
                at = g_array_index(own, mention, high = middle);
        }
    }
    return at.line;
}

loom_setting loom_sonic_place(const loom_sonic_db *db, loom_sonic_entry entry, const char *field) {
    for (guint i = db->files->len; i-- > 0;) {
        const sonic_file *file = db->files->pdata[i];
        const json_t *fields = fields_in(file->tables, entry);
        const json_t *line = json_object_get(fields, "line");
        if (fields && (!field || json_object_get(fields, field)))
            return (loom_setting){
                .source = file->path,
                .line = line ? (unsigned)json_integer_value(line)
                             : line_of(file,
                                       (const char *const[]){entry.table, entry.key, field, NULL})};
    }
    return field ? loom_sonic_place(db, entry, NULL)
                 : (loom_setting){.source = ((sonic_file *)db->files->pdata[0])->path};
}

void loom_sonic_object(loom_sonic_db *db, loom_sonic_entry entry, const char *field,
                       const char *expected) {
    loom_setting place = loom_sonic_place(db, entry, field);
    g_autofree char *got =
        json_dumps(json_object_get(loom_sonic_fields(db, entry), field), JSON_ENCODE_ANY);
    if (!db->error)
        (void)loom_refuse(&db->error, &place, "%s|%s: %s: expected %s; got %s", entry.table,
                          entry.key, field, expected, got ? got : "none");
}

const char *loom_sonic_text(loom_sonic_db *db, loom_sonic_entry entry, const char *field) {
    const json_t *value = json_object_get(loom_sonic_fields(db, entry), field);
    if (value && !json_is_string(value))
        loom_sonic_object(db, entry, field, "a string");
    return json_string_value(value);
}

double loom_sonic_number(loom_sonic_db *db, loom_sonic_entry entry, const char *field, double least,
                         double most) {
    const json_t *value = json_object_get(loom_sonic_fields(db, entry), field);
    gint64 whole = json_integer_value(value);
    if (!value)
        return NAN;
    g_autofree char *text = g_strdup(json_string_value(value));
    if ((json_is_integer(value) ||
         (text &&
          g_ascii_string_to_signed(g_strstrip(text), 10, G_MININT64, G_MAXINT64, &whole, NULL))) &&
        (double)whole >= least && (double)whole <= most)
        return (double)whole;
    g_autofree char *expected = g_strdup_printf("a whole number from %.0f to %.0f", least, most);
    loom_sonic_object(db, entry, field, expected);
    return NAN;
}

double loom_sonic_bytes(loom_sonic_db *db, loom_sonic_entry entry, const char *field) {
    return loom_sonic_number(db, entry, field, 0, 0x1p40);
}

loom_sonic_entry loom_sonic_follow(loom_sonic_db *db, loom_sonic_entry entry, const char *field,
                                   const char *table) {
    const char *text = loom_sonic_text(db, entry, field);
    if (!text || !*text || strcmp(text, "NULL") == 0)
        return (loom_sonic_entry){table, NULL};
    const char *start = *text == '[' && strchr(text, '|') ? strchr(text, '|') + 1 : text;
    g_autofree char *name = g_strndup(start, start == text ? strlen(text) : strcspn(start, "]"));
    json_t *entries = json_object_get(db->tables, table);
    const char *key = json_object_iter_key(json_object_iter_at(entries, name));
    if (!key) {
        g_autofree char *expected = g_strconcat("an entry of ", table, NULL);
        loom_sonic_object(db, entry, field, expected);
    }
    return (loom_sonic_entry){table, key};
}

unsigned loom_sonic_priorities(const char *text) {
    unsigned mask = 0;
    for (const char *c = text; *c; c++) {
        bool alone = (c == text || !g_ascii_isdigit(c[-1])) && !g_ascii_isdigit(c[1]);
        if (!alone || *c < '0' || *c > '7')
            continue;
        int first = c - text >= 2 && c[-1] == '-' && g_ascii_isdigit(c[-2]) ? c[-2] : *c;
        for (int digit = first; digit <= *c; digit++)
            mask |= 1U << (digit - '0');
    }
    return mask;
}

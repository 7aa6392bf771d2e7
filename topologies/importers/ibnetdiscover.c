/* Reads what ibnetdiscover prints: a record for each switch and adapter, with a line for each
 * cabled port. With -p it prints only a line for each port, which names both ends. Ids tell records
 * apart. Descriptions give names, and are often missing or the same. */
#include "scenario/formats/printouts.h"
#include "topologies/importers/cabling.h"
#include "topologies/importers/file.h"

#include <string.h>

#define RECORD                                                                                     \
    "^[ \\t]*+(Switch|Ca|Hca|Rt)[ \\t]++\\d+[ \\t]++\"([^\"\\n]+)\"(?:[ \\t]*+#[ \\t]*+\"(.*)\")?"
#define PORT                                                                                       \
    "^\\s*+\\[(\\d+)\\][^\"]*+\"([^\"]++)\"\\s*+\\[(\\d+)\\][^\"]*?(?:\"(.*)\"[^\"]*?)?"           \
    "(?:\\s(\\d{1,2})x([A-Z]+\\d*)[^\"]*+)?$"
#define END "(SW|CA|RT)[ \\t]++\\d++[ \\t]++(\\d++)[ \\t]++0x([\\da-f]++)"
#define REPORT "^[ \\t]*+" END
#define CABLED_REPORT                                                                              \
    REPORT "\\s++(\\S+)\\s++(\\S++)\\s++-\\s++" END "\\s++\\(\\s*+'(.*?)'\\s++-\\s++'(.*+)"

typedef struct {
    char *id;
    char *name;
    char *adapter; /* NULL for a switch */
    char *port; /* its number, where -p gives each port of an adapter an id of its own; or NULL */
    bool is_switch;
    bool aggregates; /* it is one of SHARP's aggregation nodes */
    unsigned line;
} record;

typedef struct {
    record *from;
    char *number;
    char *peer_id;
    char *peer_number;
    char *peer_description; /* may be empty */
    int64_t rate;           /* of data; 0 if the line gives none that is known */
    unsigned line;
} port_line;

typedef struct {
    loom_cabling *cabling;
    GPtrArray *records; /* of record */
    GHashTable *by_id;  /* from an id to its record */
    GArray *ports;      /* of port_line */
} dump;

static void free_record(void *data) {
    record *own = data;
    g_free(own->id);
    g_free(own->name);
    g_free(own->adapter);
    g_free(own->port);
    g_free(own);
}

static void clear_port(void *data) {
    port_line *own = data;
    g_free(own->number);
    g_free(own->peer_id);
    g_free(own->peer_number);
    g_free(own->peer_description);
}

/* "MF0;leaf-1:MQM9701/U1" names a switch, and "MF0;core:CS7500/L01/U1" a module of a chassis.
 * "gpu01 mlx5_0" names a host and its adapter. */
static void name_record(record *own, const char *text) {
    static const char *const nobody[] = {"localhost", "localhost.localdomain", "ubuntu", "", NULL};
    static GRegex *kept;
    g_autofree char *description = g_strstrip(g_strdup(text));
    const char *start =
        own->is_switch && g_str_has_prefix(description, "MF0;") ? description + 4 : description;
    size_t length = strcspn(start, own->is_switch ? ":" : " ");
    g_auto(GStrv) module =
        own->is_switch
            ? loom_match(loom_pattern(&kept, "^:[^/]*+(/[LS]\\d+/U\\d)$"), start + length)
            : NULL;
    own->aggregates = !own->is_switch && strstr(description, "Aggregation Node");
    g_free(own->name);
    own->name = g_strdup_printf("%.*s%s", (int)length, start, module ? module[1] : "");
    own->adapter = own->is_switch ? NULL : g_strstrip(g_strdup(start + length));
    if (g_strv_contains(nobody, own->name) || strstr(description, "Mellanox Technologies")) {
        g_free(own->name);
        g_clear_pointer(&own->adapter, g_free);
        own->name = g_strdup(own->id);
    }
}

/* A router counts as a switch. */
static record *add_record(dump *self, const char *type, const char *id, const char *description) {
    record *own = g_new(record, 1);
    *own = (record){
        .id = g_strdup(id), .is_switch = strchr("SsRr", *type), .line = self->cabling->place.line};
    name_record(own, description);
    g_ptr_array_add(self->records, own);
    g_hash_table_insert(self->by_id, own->id, own);
    self->cabling->graph->aggregation_nodes += own->aggregates;
    return own;
}

static int64_t rate_of(const char *lanes, const char *speed) {
    static const struct {
        const char *name;
        int64_t megabits;
    } speeds[] = {{"SDR", 2000},  {"DDR", 4000},  {"QDR", 8000},   {"FDR10", 10000}, {"FDR", 13636},
                  {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000}};
    uint64_t width = g_ascii_strtoull(lanes, NULL, 10);
    for (size_t i = 0; width < 100 && i < G_N_ELEMENTS(speeds); i++)
        if (g_ascii_strcasecmp(speed, speeds[i].name) == 0)
            return (int64_t)width * speeds[i].megabits * 1000000;
    return 0;
}

static void add_port(dump *self, record *from, const char *number, const char *peer_id,
                     const char *peer_number, const char *peer_description, int64_t rate) {
    port_line own = {from,
                     g_strdup(number),
                     g_strdup(peer_id),
                     g_strdup(peer_number),
                     g_strdup(peer_description),
                     rate,
                     self->cabling->place.line};
    g_array_append_val(self->ports, own);
}

static bool read_record(dump *self, char **fields, GError **error) {
    enum { TYPE = 1, ID, DESCRIPTION };
    const record *old = g_hash_table_lookup(self->by_id, fields[ID]);
    if (old)
        return loom_refuse(error, &self->cabling->place,
                           "%s has a record on line %u already: expected one dump", old->id,
                           old->line);
    add_record(self, fields[TYPE], fields[ID], fields[DESCRIPTION]);
    return true;
}

static bool read_port(dump *self, const char *line, GError **error) {
    enum { NUMBER = 1, PEER_ID, PEER_NUMBER, PEER_DESCRIPTION, LANES, SPEED };
    static GRegex *kept;
    g_auto(GStrv) fields = self->records->len ? loom_match(loom_pattern(&kept, PORT), line) : NULL;
    if (!fields)
        return loom_refuse(error, &self->cabling->place,
                           "expected [PORT] \"PEER'S ID\"[PEER'S PORT], below a Switch or a Ca");
    add_port(self, self->records->pdata[self->records->len - 1], fields[NUMBER], fields[PEER_ID],
             fields[PEER_NUMBER], fields[PEER_DESCRIPTION], rate_of(fields[LANES], fields[SPEED]));
    return true;
}

/* `end` is a type, a port's number and a GUID. */
static record *record_at(dump *self, char **end, const char *description) {
    char type = g_ascii_toupper(*end[0]);
    g_autofree char *id = g_strdup_printf("%c-%s", type == 'C' ? 'H' : type, end[2]);
    record *own = g_hash_table_lookup(self->by_id, id);
    if (!own) {
        own = add_record(self, end[0], id, description);
        own->port = type == 'C' ? g_strdup(end[1]) : NULL;
    }
    return own;
}

/* A port with no cable has only its own end, and its description. */
static bool read_report(dump *self, const char *line, GError **error) {
    enum { NEAR = 1, LANES = 4, SPEED, FAR, DESCRIPTION = 9, REST };
    static GRegex *cabled, *uncabled;
    g_auto(GStrv) fields = loom_match(loom_pattern(&cabled, CABLED_REPORT), line);
    char *last_quote = fields ? strrchr(fields[REST], '\'') : NULL;
    if (!last_quote)
        return g_regex_match(loom_pattern(&uncabled, REPORT "\\s++\\S++\\s++\\S++\\s++[^-]"), line,
                             0, NULL) ||
               loom_refuse(error, &self->cabling->place,
                           "expected a port and its speed, and then its description or - PEER ( "
                           "'NAME' - 'PEER'S NAME' )");
    *last_quote = '\0';
    record *from = record_at(self, &fields[NEAR], fields[DESCRIPTION]);
    add_port(self, from, fields[NEAR + 1], record_at(self, &fields[FAR], fields[REST])->id,
             fields[FAR + 1], "", rate_of(fields[LANES], fields[SPEED]));
    return true;
}

static bool read_lines(dump *self, char *text, GError **error) {
    static GRegex *of_record, *of_report;
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        self->cabling->place.line++;
        g_auto(GStrv) fields = loom_match(loom_pattern(&of_record, RECORD), line);
        if ((fields && !read_record(self, fields, error)) ||
            (line[strspn(line, " \t")] == '[' && !read_port(self, line, error)) ||
            (g_regex_match(loom_pattern(&of_report, REPORT), line, 0, NULL) &&
             !read_report(self, line, error)))
            return false;
    }
    return true;
}

/* --node-name-map renames an adapter on its switch's line, and not in its own record. */
static void take_mapped_names(const dump *self) {
    for (guint i = 0; i < self->ports->len; i++) {
        const port_line *own = &g_array_index(self->ports, port_line, i);
        record *peer = g_hash_table_lookup(self->by_id, own->peer_id);
        if (peer && !peer->is_switch && !peer->adapter && !peer->aggregates)
            name_record(peer, own->peer_description);
    }
}

/* Records that would share a name go by their ids. */
static void settle_names(const dump *self) {
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) repeated = g_ptr_array_new_with_free_func(g_free);
    for (guint pass = 0; pass < 2; pass++)
        for (guint i = 0; i < self->records->len; i++) {
            record *own = self->records->pdata[i];
            g_autofree char *key = g_strjoin(" ", own->name, own->adapter, own->port, NULL);
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
            bool is_switch_name = own->adapter && g_hash_table_contains(counts, own->name);
            if (pass == 0) {
                g_hash_table_insert(counts, g_strdup(key), GUINT_TO_POINTER(count + 1));
            } else if (count > 1 || is_switch_name) {
                g_ptr_array_add(repeated, g_strdup_printf("%s (%s)", g_strchomp(key), own->id));
                g_free(own->name);
                own->name = g_strdup(own->id);
            }
        }
    loom_cabling_warn(self->cabling, repeated, "these share a name, and go by their ids");
}

static char *port_name(const record *own, const char *number) {
    if (!own->adapter || !*own->adapter)
        return g_strdup(number);
    return strcmp(number, "1") == 0 ? g_strdup(own->adapter)
                                    : g_strconcat(own->adapter, ":", number, NULL);
}

static bool add_cables(const dump *self, GError **error) {
    loom_cabling *cabling = self->cabling;
    g_autoptr(GPtrArray) dangling = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) loops = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unrated = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < self->ports->len; i++) {
        const port_line *own = &g_array_index(self->ports, port_line, i);
        const record *peer = g_hash_table_lookup(self->by_id, own->peer_id);
        g_autofree char *near = port_name(own->from, own->number);
        if (!peer)
            g_ptr_array_add(dangling,
                            g_strdup_printf("%s[%s] to %s", own->from->name, near, own->peer_id));
        if (peer == own->from)
            g_ptr_array_add(loops, g_strdup_printf("%s[%s]", peer->name, near));
        if (!peer || peer == own->from || peer->aggregates || own->from->aggregates)
            continue;
        g_autofree char *far = port_name(peer, own->peer_number);
        loom_laid_cable cable = {{loom_cabling_device(cabling, own->from->name),
                                  loom_cabling_device(cabling, peer->name)},
                                 {.ports = {near, far}},
                                 .cable = cabling->input->cable};
        if (own->rate)
            cable.cable.rate = own->rate;
        else
            g_ptr_array_add(unrated, g_strdup_printf("%s[%s]", own->from->name, near));
        cabling->place.line = own->line;
        if (!loom_cabling_add(cabling, cable, error))
            return false;
    }
    loom_file_takes_cable(cabling->input, unrated->len > 0, true);
    loom_cabling_warn(cabling, dangling,
                      "these cables lead to nothing that the dump lists, and are left out");
    loom_cabling_warn(cabling, loops,
                      "these ports are cabled to their own device, and are left out");
    loom_cabling_warn(cabling, unrated,
                      "these ports have no rate that is known, and get topology.rate");
    return true;
}

bool loom_is_ibnetdiscover(const char *text) {
    return g_regex_match_simple(RECORD "|" REPORT, text,
                                G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE, 0);
}

bool loom_read_ibnetdiscover(loom_cabling *cabling, char *text, GError **error) {
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(free_record);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) ports = g_array_new(FALSE, FALSE, sizeof(port_line));
    g_array_set_clear_func(ports, clear_port);
    dump self = {cabling, records, by_id, ports};
    if (!read_lines(&self, text, error))
        return false;
    cabling->place.line = 0;
    if (ports->len == 0)
        return loom_refuse(error, &cabling->place,
                           "the dump lists %u device%s%s, and no links: expected one made on a "
                           "port that is up and cabled to the fabric",
                           records->len, records->len == 1 ? ", " : "s",
                           records->len == 1 ? ((record *)records->pdata[0])->name : "");
    take_mapped_names(&self);
    settle_names(&self);
    for (guint i = 0; i < records->len; i++) {
        const record *own = records->pdata[i];
        if (!own->aggregates)
            loom_cabling_device(cabling, own->name)->is_host = !own->is_switch;
    }
    return add_cables(&self, error) && loom_cabling_build(cabling, error);
}

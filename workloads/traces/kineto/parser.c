/* Streams a trace's JSON through YAJL. Only one event is held at a time, as a Jansson value. */
#include "scenario/formats/stream.h"
#include "workloads/traces/kineto/kineto.h"

#include <errno.h>
#include <string.h>
#include <yajl_parse.h>

enum { MOST_DEPTH = 2048, MOST_VALUE_BYTES = 1 << 24 };

typedef struct {
    const char *path;
    loom_event_handler *handle;
    void *context;
    yajl_handle yajl;
    GError *problem; /* why a callback stopped the parser */

    loom_syntax_state syntax;
    GString *block;    /* the text that is being parsed */
    uint64_t line;     /* at the block's start */
    size_t held_bytes; /* that were parsed since nothing was held, counted in whole blocks */

    json_t *members;   /* of the file */
    GPtrArray *open;   /* the lists and objects around this place; NULL for one that is not kept */
    guint event_depth; /* how many of those are around an event, or 0 outside the events */
    GString *key;      /* the latest */
    GString *number;   /* the latest, with a zero at its end */
} parser;

static json_t *innermost(const parser *self) {
    return self->open->len ? self->open->pdata[self->open->len - 1] : NULL;
}

static bool is_at_member(const parser *self, const char *name) {
    return self->open->len == 1 && self->event_depth == 0 && g_str_equal(self->key->str, name);
}

/* Takes the reference. A member that is null counts as missing. */
static int add(parser *self, json_t *value) {
    json_t *parent = innermost(self);
    if (json_is_array(parent))
        json_array_append_new(parent, value ? value : json_null());
    else if (parent && value)
        json_object_set_new_nocheck(parent, self->key->str, value);
    else
        json_decref(value);
    if (!parent)
        self->held_bytes = 0;
    return true;
}

static int on_null(void *self) {
    return add(self, NULL);
}

static int on_boolean(void *self, int value) {
    return add(self, json_boolean(value));
}

/* YAJL's own conversions depend on the locale, and refuse an address that takes all 64 bits. */
static int on_number(void *context, const char *digits, size_t size) {
    parser *self = context;
    const char *text =
        g_string_append_len(g_string_truncate(self->number, 0), digits, (gssize)size)->str;
    char *end;
    errno = 0;
    int64_t whole = g_ascii_strtoll(text, &end, 10);
    return add(self, *end || errno ? json_real(g_ascii_strtod(text, NULL)) : json_integer(whole));
}

/* A name may be in Windows-1252, or hold stray bytes. */
static int on_string(void *self, const unsigned char *bytes, size_t size) {
    g_autofree char *utf8 = loom_as_utf8((const char *)bytes, size);
    return add(self, json_string(utf8 ? utf8 : "?"));
}

static int on_key(void *context, const unsigned char *text, size_t size) {
    enum { MOST_MEMBERS = 1024 };
    parser *self = context;
    g_string_append_len(g_string_truncate(self->key, 0), (const char *)text, (gssize)size);
    if (self->open->len == 1 && json_object_size(self->members) < MOST_MEMBERS)
        json_object_set_new(self->members, self->key->str, json_null());
    return true;
}

static int open_value(parser *self, json_t *value) {
    if (self->open->len == MOST_DEPTH) {
        json_decref(value);
        return loom_fail(&self->problem, LOOM_ERROR_INPUT,
                         "expected JSON that is nested at most %d deep", MOST_DEPTH);
    }
    if (innermost(self))
        add(self, json_incref(value));
    else if (is_at_member(self, "distributedInfo") || is_at_member(self, "deviceProperties"))
        json_object_set(self->members, self->key->str, value);
    else if (self->event_depth == 0 || self->open->len != self->event_depth)
        g_clear_pointer(&value, json_decref);
    g_ptr_array_add(self->open, value);
    return true;
}

static int on_object(void *self) {
    return open_value(self, json_object());
}

/* Chrome's format also allows a bare list of events. */
static int on_list(void *context) {
    parser *self = context;
    if (self->open->len == 0 || is_at_member(self, "traceEvents"))
        self->event_depth = self->open->len + 1;
    return open_value(self, json_array());
}

static int on_end(void *context) {
    parser *self = context;
    g_autoptr(json_t) value = g_ptr_array_steal_index(self->open, self->open->len - 1);
    if (!innermost(self))
        self->held_bytes = 0;
    if (self->open->len < self->event_depth)
        self->event_depth = 0;
    return self->event_depth == 0 || self->open->len != self->event_depth ||
           self->handle(self->context, value, &self->problem);
}

static uint64_t count_lines(const char *text, size_t size) {
    uint64_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

static bool refuse(parser *self, size_t offset, GError **error) {
    uint64_t line = self->line + count_lines(self->block->str, offset);
    unsigned char *words = yajl_get_error(self->yajl, false, NULL, 0);
    (void)loom_fail(error, LOOM_ERROR_INPUT, "%s:%" G_GUINT64_FORMAT ": %s%s", self->path, line,
                    self->problem ? "" : "expected a JSON object: ",
                    self->problem ? self->problem->message : g_strchomp((char *)words));
    yajl_free_error(self->yajl, words);
    return false;
}

/* YAJL scans an unfinished value anew with each block, so a limit on its size keeps time linear. */
static bool parse_block(void *context, const char *text, size_t size, GError **error) {
    parser *self = context;
    loom_mend_syntax(&self->syntax, text, size, self->block);
    if (self->held_bytes > MOST_VALUE_BYTES) {
        (void)loom_fail(&self->problem, LOOM_ERROR_INPUT,
                        "expected an event or a value of at most 16 MiB");
        return refuse(self, 0, error);
    }
    self->held_bytes += size;
    if (yajl_parse(self->yajl, (const unsigned char *)self->block->str, self->block->len) !=
        yajl_status_ok)
        return refuse(self, MIN(yajl_get_bytes_consumed(self->yajl), self->block->len), error);
    self->line += count_lines(self->block->str, self->block->len);
    return true;
}

/* As in every other text, the last line has an end. */
static bool finish(parser *self, GError **error) {
    self->line += self->syntax.previous != '\n' && self->syntax.previous != '\r';
    return yajl_complete_parse(self->yajl) == yajl_status_ok || refuse(self, 0, error);
}

json_t *loom_parse_trace_events(const char *path, loom_event_handler *handle, void *context,
                                GError **error) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_end};
    g_autoptr(json_t) members = json_object();
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    g_autoptr(GString) block = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) number = g_string_new(NULL);
    parser self = {.path = path,
                   .handle = handle,
                   .context = context,
                   .block = block,
                   .line = 1,
                   .members = members,
                   .open = open,
                   .key = key,
                   .number = number};
    self.yajl = yajl_alloc(&callbacks, NULL, &self);
    yajl_config(self.yajl, yajl_dont_validate_strings, 1);
    bool is_read = loom_read_text_blocks(path, parse_block, &self, error) && finish(&self, error);
    yajl_free(self.yajl);
    g_clear_error(&self.problem);
    return is_read ? g_steal_pointer(&members) : NULL;
}

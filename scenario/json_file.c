#include "scenario/json_file.h"

#include "scenario/file.h"

json_t *loom_parse_json(const char *text, const char *path, GError **error) {
    json_error_t problem;
    g_autoptr(json_t) value = json_loads(text, 0, &problem);
    if (json_is_object(value))
        return g_steal_pointer(&value);
    g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "%s:%d: expected a JSON object: %s", path,
                value ? 1 : problem.line, value ? "this is a list" : problem.text);
    return NULL;
}

json_t *loom_read_json(const char *path, GError **error) {
    g_autofree char *text = loom_read_text(path, error);
    return text ? loom_parse_json(text, path, error) : NULL;
}

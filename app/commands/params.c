/* `loomsim params` lists the settings with their defaults and units, as text or as the manual's
 * Markdown. */
#include "app/command.h"
#include "runtime/simulation.h"
#include "scenario/preset.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 94, INDENT = 4 };

static char *describe_values(const loom_key *key) {
    const loom_param *param = key->param;
    if (!param)
        return g_strdup_printf("any key of %s", key->mirror_of);
    if (param->type == LOOM_PARAM_CHOICE) {
        g_autoptr(GPtrArray) choices = loom_param_choices(param);
        return loom_join_names(choices);
    }
    if (param->choices) {
        g_autofree char *names = g_strjoinv(", ", (char **)param->choices);
        return g_strconcat(names, ", or a path", NULL);
    }
    static const char *const others[] = {[LOOM_PARAM_FLAG] = "true, false",
                                         [LOOM_PARAM_TEXT] = "text",
                                         [LOOM_PARAM_PATH] = "path",
                                         [LOOM_PARAM_TEXTS] = "text or a list",
                                         [LOOM_PARAM_PATHS] = "path or a list",
                                         [LOOM_PARAM_GROUPS] = "a group or a list of groups"};
    if (!param->min)
        return g_strdup(others[param->type]);
    const char *keyword = loom_param_keyword(param);
    return g_strdup_printf("%s, %s to %s%s%s",
                           param->type == LOOM_PARAM_NUMBERS ? "list of integers"
                                                             : loom_unit_name(param->unit),
                           param->min, param->max, keyword ? ", or " : "", keyword ? keyword : "");
}

static const char *describe_default(const loom_key *key) {
    if (key->param && !key->param->fallback)
        return "(required)";
    return key->param && *key->param->fallback ? key->param->fallback : "(not set)";
}

/* Its help, and the fact that it needs. */
static char *describe_meaning(const loom_key *key) {
    bool needs = key->param && key->param->needs && !strstr(key->help, "It needs ");
    return needs ? g_strdup_printf("%s It needs %s.", key->help, key->param->needs)
                 : g_strdup(key->help);
}

static void print_wrapped(const char *text) {
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > LINE_WIDTH ? g_strrstr_len(text, LINE_WIDTH + 1, " ") : NULL;
        length = space ? (size_t)(space - text) : length;
        printf("%*s%.*s\n", INDENT, "", (int)length, text);
        text += length + (space != NULL);
    }
}

static void print_text(const loom_key *key) {
    g_autofree char *values = describe_values(key);
    printf("%s = %s\n", key->key, describe_default(key));
    g_autofree char *meaning = describe_meaning(key);
    print_wrapped(meaning);
    printf("%*sValues: %s\n", INDENT, "", values);
    if (key->when)
        printf("%*sWhen: %s\n", INDENT, "", key->when);
}

static void print_table_row(const loom_key *key, GString *section) {
    size_t length = strcspn(key->key, ".");
    bool general = !key->key[length] && (!key->param || !key->param->members);
    g_autofree char *title = general ? g_strdup("General") : g_strndup(key->key, length);
    if (strcmp(section->str, title) != 0)
        printf("\n## %s\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n", title);
    g_string_assign(section, title);
    g_autofree char *values = describe_values(key);
    const char *fallback = describe_default(key),
               *quote =
                   g_str_has_prefix(fallback, "(r") || g_str_has_prefix(fallback, "(n") ? "" : "`";
    g_autofree char *meaning = describe_meaning(key);
    printf("| `%s` | %s%s%s | %s | %s", key->key, quote, fallback, quote, values, meaning);
    if (key->when)
        printf(" With `%s`.", key->when);
    puts(" |");
}

static void print_presets(bool markdown) {
    g_autoptr(GPtrArray) names = loom_preset_names();
    fputs(markdown ? "\n## Built-in presets\n\n" : "\nBuilt-in presets:\n", stdout);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *text = loom_preset_text(names->pdata[i]);
        const char *comment = text + strspn(text, "# ");
        printf(markdown ? "- `%s`: %.*s\n" : "    %s: %.*s\n", (char *)names->pdata[i],
               (int)strcspn(comment, "\n"), comment);
    }
}

/* Prints the keys that start with the text, or else contain it, and returns their number. */
static guint print_keys(const loom_schema *schema, const char *text, bool anywhere, bool markdown) {
    g_autoptr(GString) section = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *key = schema->keys->pdata[i];
        if (anywhere ? !strstr(key->key, text) : !g_str_has_prefix(key->key, text))
            continue;
        if (markdown)
            print_table_row(key, section);
        else
            print_text(key);
        count++;
    }
    return count;
}

static int run(char **arguments, GError **error) {
    gboolean markdown = FALSE;
    g_auto(GStrv) plugins = NULL;
    const GOptionEntry options[] = {
        LOOM_BARE_FLAG("markdown", markdown), LOOM_LIST_FLAG("plugin", plugins), {0}};
    g_auto(GStrv) operands =
        loom_parse_options(&loom_params_command, arguments, options, 0, 1, error);
    if (!operands)
        return 0;
    const char *prefix = operands[0] ? operands[0] : "";
    g_autoptr(loom_catalog) catalog = loom_catalog_new();
    for (char **path = plugins; path && *path; path++)
        if (!loom_catalog_load(catalog, *path, error))
            return 0;
    g_autoptr(loom_schema) schema = loom_full_schema(catalog);
    if (markdown)
        puts("# Parameters\n\nMade from the program's own tables by `loomsim params --markdown`. "
             "[Scenarios](scenarios.md) explains units and syntax.");
    if (!print_keys(schema, prefix, false, markdown) &&
        !print_keys(schema, prefix, true, markdown)) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (guint i = 0; i < schema->keys->len; i++)
            g_ptr_array_add(names, ((loom_key *)schema->keys->pdata[i])->key);
        g_autofree char *hint = loom_hint(prefix, names);
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_INPUT, "no key starts with \"%s\"%s", prefix,
                    hint);
    }
    if (g_str_has_prefix("preset", prefix))
        print_presets(markdown);
    return 0;
}

const loom_command loom_params_command = {
    "params", "List the settings, with their defaults and units",
    "Usage: loomsim params [PREFIX] [--plugin FILE]... [--markdown]\n"
    "\n"
    "Lists the keys that start with PREFIX, such as nic or switch.pfc.\n"
    "\n"
    "  --plugin FILE   Add the keys of a plug-in\n"
    "  --markdown      Print them as the reference page\n",
    run};

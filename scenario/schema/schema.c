/* Gathers the parameters' tables, and checks a scenario's keys against them. */
#include "scenario/schema/schema.h"

#include <string.h>
#include <strings.h>

static void free_key(void *data) {
    loom_key *key = data;
    g_free(key->key);
    g_free(key->when);
    g_free(key->mirror_of);
    g_free(key);
}

loom_schema *loom_schema_new(void) {
    loom_schema *schema = g_new(loom_schema, 1);
    schema->keys = g_ptr_array_new_with_free_func(free_key);
    schema->packet_groups = g_ptr_array_new();
    return schema;
}

void loom_schema_free(loom_schema *schema) {
    g_ptr_array_unref(schema->keys);
    g_ptr_array_unref(schema->packet_groups);
    g_free(schema);
}

static char *join(const char *group, const char *name) {
    return g_strconcat(group, *group ? "." : "", name, NULL);
}

static void declare(loom_schema *schema, loom_key key) {
    g_ptr_array_add(schema->keys, g_memdup2(&key, sizeof key));
}

static char *condition_of(const char *group, const loom_param *param, const char *inherited) {
    if (!param->only_if)
        return g_strdup(inherited);
    g_autofree char *separator = g_strconcat(" and ", group, ".", NULL);
    g_auto(GStrv) conditions = g_strsplit(param->only_if, " and ", 0);
    g_autofree char *qualified = g_strjoinv(separator, conditions);
    return g_strconcat(inherited ? inherited : "", inherited ? " and " : "", group, ".", qualified,
                       NULL);
}

static void add_table(loom_schema *schema, const char *group, const loom_param *params,
                      const char *when) {
    for (const loom_param *param = params; param && param->name; param++) {
        char *key = join(group, param->name);
        declare(schema, (loom_key){.key = key,
                                   .param = param,
                                   .when = condition_of(group, param, when),
                                   .help = param->help});
        add_table(schema, key, param->members, when);
    }
    for (const loom_param *param = params; param && param->name; param++)
        for (const loom_alternative *const *member = param->family; member && *member; member++) {
            g_autofree char *chosen =
                g_strdup_printf("%s%s%s.%s = %s", when ? when : "", when ? " and " : "", group,
                                param->name, (*member)->name);
            g_autofree char *own = join(group, (*member)->name);
            add_table(schema, param->family_has_groups ? own : group, (*member)->params, chosen);
            add_table(schema, group, (*member)->shared_params, chosen);
        }
}

void loom_schema_add(loom_schema *schema, const char *group, const loom_param *params) {
    add_table(schema, group, params, NULL);
}

loom_key *loom_schema_mirror(loom_schema *schema, const char *group, const char *of,
                             const char *help) {
    declare(schema, (loom_key){.key = g_strdup(group), .mirror_of = g_strdup(of), .help = help});
    return schema->keys->pdata[schema->keys->len - 1];
}

/* What follows "group." in the key, or NULL if it is not inside the group. */
static const char *inside(const char *key, const char *group) {
    size_t length = strlen(group);
    if (strncasecmp(key, group, length) != 0 || (length > 0 && key[length] != '.'))
        return NULL;
    return &key[length + (length > 0)];
}

/* The key under which `name` in `group` is declared. */
static char *descend(const loom_schema *schema, const char *group, const char *name) {
    g_autofree char *joined = join(group, name);
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *key = schema->keys->pdata[i];
        if (key->mirror_of && g_ascii_strcasecmp(key->key, joined) == 0)
            return g_strdup(key->mirror_of);
    }
    return join(group, name);
}

static char *declared_key(const loom_schema *schema, const loom_setting *setting) {
    if (!setting->parent)
        return g_strdup("");
    g_autofree char *group = declared_key(schema, setting->parent);
    return setting->name ? descend(schema, group, setting->name) : g_steal_pointer(&group);
}

const loom_key *loom_schema_find(const loom_schema *schema, const char *key) {
    g_auto(GStrv) names = g_strsplit(key, ".", 0);
    g_autofree char *declared = g_strdup("");
    for (char **name = names; *name; name++) {
        g_autofree char *group = declared;
        declared = descend(schema, group, *name);
    }
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *candidate = schema->keys->pdata[i];
        if (g_ascii_strcasecmp(candidate->key, declared) == 0)
            return candidate;
    }
    return NULL;
}

void loom_schema_needs_packets(loom_schema *schema, const char *group) {
    g_ptr_array_add(schema->packet_groups, (char *)group);
}

bool loom_setting_needs_packets(const loom_schema *schema, const loom_setting *setting,
                                bool has_outages) {
    g_autofree char *declared = declared_key(schema, setting);
    const loom_key *key = loom_schema_find(schema, declared);
    if (key && key->param && key->param->packets != LOOM_AS_ITS_GROUP)
        return key->param->packets == LOOM_NEEDS_PACKETS ||
               (key->param->packets == LOOM_NEEDS_PACKETS_OR_OUTAGES && !has_outages);
    bool needs = false;
    for (guint i = 0; i < schema->packet_groups->len; i++)
        needs |= inside(declared, schema->packet_groups->pdata[i]) != NULL;
    return needs;
}

static bool may_repeat(const loom_schema *schema, const char *group, const char *name) {
    g_autofree char *joined = join(group, name);
    bool may = false;
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *key = schema->keys->pdata[i];
        may |= key->may_repeat && g_ascii_strcasecmp(key->key, joined) == 0;
    }
    return may;
}

/* After a list of groups, the next name is either a key or an entry's. */
static const loom_param *param_under(const loom_schema *schema, const char *group, char **names) {
    g_autofree char *key = join(group, *names);
    const loom_key *found = loom_schema_find(schema, key);
    if (!names[1])
        return found ? found->param : NULL;
    const loom_param *param = param_under(schema, key, names + 1);
    bool has_entries =
        names[2] && ((found && found->param && found->param->type == LOOM_PARAM_GROUPS) ||
                     may_repeat(schema, group, *names));
    return !param && has_entries ? param_under(schema, key, names + 2) : param;
}

const loom_param *loom_schema_param(const loom_schema *schema, const char *key) {
    g_auto(GStrv) names = g_strsplit(key, ".", 16);
    return *names ? param_under(schema, "", names) : NULL;
}

static bool refuse_unknown(const loom_schema *schema, const loom_setting *setting,
                           const char *group, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *ending = g_strconcat(".", setting->name, NULL);
    const char *elsewhere = NULL;
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *key = schema->keys->pdata[i];
        const char *rest = inside(key->key, group);
        g_autofree char *name = rest ? g_strndup(rest, strcspn(rest, ".")) : NULL;
        if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
        if (g_str_has_suffix(key->key, ending) && (rest || !elsewhere))
            elsewhere = key->key;
    }
    const char *meant = loom_near_miss(setting->name, names);
    if (meant)
        return loom_refuse(error, setting, "unknown key; did you mean \"%s\"%s%s?", meant,
                           elsewhere ? ", or " : "", elsewhere ? elsewhere : "");
    if (elsewhere)
        return loom_refuse(error, setting, "unknown key; did you mean %s?", elsewhere);
    g_autofree char *some = loom_list_some(names);
    return loom_refuse(error, setting, "unknown key; expected one of %s", some);
}

static bool is_list_of_groups(const loom_setting *setting) {
    bool is_one = setting->form == LOOM_LIST;
    for (guint i = 0; is_one && i < setting->children->len; i++)
        is_one = loom_setting_at(setting, i)->form == LOOM_GROUP;
    return is_one;
}

static bool check_members(const loom_schema *schema, loom_setting *group, const char *key,
                          GError **error);

static bool check(const loom_schema *schema, loom_setting *setting, const char *group,
                  GError **error) {
    if (setting->objection)
        return loom_refuse(error, setting, "%s: %s", setting->text, setting->objection);
    g_autofree char *key = descend(schema, group, setting->name);
    g_autoptr(GError) fault = NULL;
    bool has_members = false, accepted = false;
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *candidate = schema->keys->pdata[i];
        has_members |= inside(candidate->key, key) != NULL;
        if (!accepted && candidate->param && g_ascii_strcasecmp(candidate->key, key) == 0)
            accepted = loom_param_accepts(candidate->param, setting, fault ? NULL : &fault);
    }
    if (!accepted && fault) {
        g_propagate_error(error, g_steal_pointer(&fault));
        return false;
    }
    if (!has_members)
        return accepted || refuse_unknown(schema, setting, group, error);
    if (!accepted && setting->form != LOOM_GROUP &&
        !(is_list_of_groups(setting) && may_repeat(schema, group, setting->name)))
        return loom_refuse(error, setting, "expected a group { ... }; see `loomsim params %s`",
                           key);
    for (guint i = 0; i < loom_groups_count(setting); i++)
        if (!check_members(schema, loom_groups_at(setting, i), key, error))
            return false;
    return true;
}

static bool check_members(const loom_schema *schema, loom_setting *group, const char *key,
                          GError **error) {
    for (guint i = 0; i < group->children->len; i++)
        if (!check(schema, loom_setting_at(group, i), key, error))
            return false;
    return true;
}

bool loom_schema_check(const loom_schema *schema, loom_setting *root, GError **error) {
    return check_members(schema, root, "", error);
}

/* The subject of a condition is looked for in the groups around the setting, nearest first. */
static bool holds_around(const loom_schema *schema, const loom_setting *setting, const char *when) {
    g_auto(GStrv) conditions = g_strsplit(when, " and ", 0);
    bool all = true;
    for (char **condition = conditions; *condition; condition++) {
        g_autofree char *key = g_strndup(*condition, strcspn(*condition, " "));
        const loom_setting *subject = NULL;
        for (const loom_setting *group = setting->parent; group && !subject;
             group = group->parent) {
            g_autofree char *declared = declared_key(schema, group);
            const char *rest = inside(key, declared);
            subject = rest ? loom_setting_find(group, rest) : NULL;
        }
        all &= loom_condition_holds(*condition, subject);
    }
    return all;
}

char *loom_schema_condition(const loom_schema *schema, const loom_setting *setting) {
    g_autofree char *declared = declared_key(schema, setting);
    g_autoptr(GString) conditions = g_string_new(NULL);
    for (guint i = 0; i < schema->keys->len; i++) {
        const loom_key *key = schema->keys->pdata[i];
        if (!key->when || g_ascii_strcasecmp(key->key, declared) != 0)
            continue;
        if (holds_around(schema, setting, key->when))
            return NULL;
        g_string_append_printf(conditions, "%s%s", conditions->len ? " or " : "", key->when);
    }
    return conditions->len ? g_strdup(conditions->str) : NULL;
}

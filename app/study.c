/* Reads the flags that all studies have, and looks after their progress bar and temporary
 * folder. */
#include "app/study.h"

#include "analysis/results/draft.h"
#include "app/interruption.h"
#include "scenario/syntax.h"
#include "sim/kernel/thread_pool.h"
#include "sim/memory/available.h"
#include "studies/fingerprint.h"

#include <glib/gstdio.h>
#include <string.h>

enum { SECONDS_BETWEEN_LINES = 60 };

static void remove_tree(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *inside = g_build_filename(path, name, NULL);
        remove_tree(inside);
    }
    g_remove(path);
}

void loom_study_clear(loom_study *self) {
    loom_progress_erase(&self->progress);
    if (self->scratch)
        remove_tree(self->scratch);
    g_strfreev(self->assignments);
    g_strfreev(self->fleet);
    g_strfreev(self->connectx);
    for (size_t i = 0; i < G_N_ELEMENTS(self->switches); i++)
        g_strfreev(self->switches[i]);
    char *texts[] = {self->output,     self->jobs,    self->memory,
                     self->time_limit, self->program, self->scratch};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

void loom_study_say(void *study, const char *news) {
    loom_progress_erase(&((loom_study *)study)->progress);
    fprintf(stderr, "loomsim: %s\n", news);
}

bool loom_study_show(loom_study *self, double fraction, const char *done, GError **error) {
    int64_t now = g_get_monotonic_time();
    if (loom_progress_is_due(&self->progress))
        loom_progress_draw(&self->progress, fraction, done);
    if (!self->progress.enabled && now >= self->next_line) { /* a log gets a line now and then */
        if (self->next_line)
            loom_study_say(self, done);
        self->next_line = now + SECONDS_BETWEEN_LINES * G_USEC_PER_SEC;
    }
    return !loom_interruption() ||
           loom_fail(error, loom_interruption(), "interrupted%s",
                     self->scratch ? "" : "; the same command goes on from here");
}

static bool show_runs(void *study, guint done, guint all, GError **error) {
    g_autofree char *text = g_strdup_printf("%u of %u runs", done, all);
    return loom_study_show(study, (double)done / all, text, error);
}

static bool add_hybrid(loom_study *self, GError **error) {
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (char **own = self->assignments; own && *own; own++) {
        if (g_str_has_prefix(*own, "fidelity="))
            return loom_fail(error, LOOM_ERROR_INPUT,
                             "--hybrid chooses the fidelity: expected either it or --set %s", *own);
        g_strv_builder_add(all, *own);
    }
    g_strv_builder_add(all, "fidelity=hybrid");
    g_strfreev(self->assignments);
    self->assignments = g_strv_builder_end(all);
    return true;
}

bool loom_study_prepare(loom_study *self, GError **error) {
    static const loom_param jobs = {"--jobs", LOOM_RANGE(COUNT, "1", "1024"), .help = ""};
    static const loom_param memory = {"--memory", LOOM_RANGE(SIZE, "1MB", "1000TiB"), .help = ""};
    static const loom_param limit = {"--time-limit", LOOM_RANGE(TIME, "1ms", "30d"), .help = ""};
    int64_t count = loom_usable_cores();
    self->program = loom_own_program();
    self->progress = loom_progress_start();
    self->launcher = (loom_launcher){.program = self->program,
                                     .memory = loom_available_memory() / 10 * 9,
                                     .time_limit = 3600 * LOOM_SECOND,
                                     .watcher = {show_runs, self}};
    if (!loom_read_flag(&jobs, self->jobs, &count, error) ||
        !loom_read_flag(&memory, self->memory, &self->launcher.memory, error) ||
        !loom_read_flag(&limit, self->time_limit, &self->launcher.time_limit, error) ||
        (self->hybrid && !add_hybrid(self, error)))
        return false;
    self->launcher.jobs = (guint)count;
    return !self->output || (*self->output && *self->output != '-') ||
           loom_fail(error, LOOM_ERROR_INPUT, "-o %s: expected a folder's name", self->output);
}

const char *loom_study_scratch(loom_study *self, GError **error) {
    self->scratch = g_dir_make_tmp("loomsim-XXXXXX", NULL);
    if (!self->scratch)
        loom_fail_to_write(error, g_get_tmp_dir());
    return self->scratch;
}

/* Adds an assignment of `key` to the files that are for `tier`, which is a prefix such as "leaf=",
 * or "" for all switches. */
static void add_import(GStrvBuilder *assignments, const char *key, const char *tier, char **files) {
    g_autoptr(loom_setting) list = loom_setting_new(LOOM_LIST, NULL, NULL);
    for (; files && *files; files++)
        if (*tier ? g_str_has_prefix(*files, tier)
                  : !g_regex_match_simple("^(leaf|spine|core)=", *files, G_REGEX_RAW, 0))
            loom_setting_put(list, loom_setting_new(LOOM_VALUE, NULL, *files + strlen(tier)));
    g_autofree char *value = loom_write_value(list);
    g_autofree char *assignment = g_strconcat(key, "=", value, NULL);
    if (list->children->len > 0)
        g_strv_builder_add(assignments, assignment);
}

void loom_study_add_imports(loom_study *self) {
    static const char *const dialects[] = {"sonic", "nvue", "eos", "junos"};
    static const char *const tiers[][2] = {{"switch.", ""},
                                           {"switch.leaf.", "leaf="},
                                           {"switch.spine.", "spine="},
                                           {"switch.core.", "core="}};
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    add_import(all, "fleet", "", self->fleet);
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(dialects); j++) {
            g_autofree char *key = g_strconcat(tiers[i][0], dialects[j], NULL);
            add_import(all, key, tiers[i][1], self->switches[j]);
        }
    add_import(all, "nic.connectx", "", self->connectx);
    if (self->assignments)
        g_strv_builder_addv(all, (const char **)self->assignments);
    g_strfreev(self->assignments);
    self->assignments = g_strv_builder_end(all);
}

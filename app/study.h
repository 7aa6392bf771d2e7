/* A study is a command that starts many runs, such as a sweep. This is what all studies share. */
#pragma once

#include "app/command.h"
#include "app/progress.h"
#include "studies/batch.h"

typedef struct {
    GStrv assignments; /* each --set KEY=VALUE */
    char *output;      /* the text of -o, or NULL */
    char *jobs;        /* the text of --jobs, or NULL */
    char *memory;      /* the text of --memory, or NULL */
    char *time_limit;  /* the text of --time-limit, or NULL */
    gboolean hybrid;   /* search at hybrid fidelity, and confirm by packets */
    GStrv fleet;       /* folders */
    GStrv switches[4]; /* files of each dialect, each perhaps after a tier such as leaf= */
    GStrv connectx;    /* files */

    loom_launcher launcher; /* filled by loom_study_prepare */
    char *program;          /* the path of this program, which each run starts */
    char *scratch;          /* the temporary folder, or NULL */
    loom_progress progress;
    int64_t next_line; /* when a log next gets a line of progress, in wall-clock microseconds */
} loom_study;

void loom_study_clear(loom_study *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(loom_study, loom_study_clear)

#define LOOM_STUDY_FLAGS(study)                                                                    \
    LOOM_LIST_FLAG("set", (study).assignments), LOOM_TEXT_FLAG("output", 'o', (study).output),     \
        LOOM_TEXT_FLAG("jobs", 'j', (study).jobs), LOOM_TEXT_FLAG("memory", 0, (study).memory),    \
        LOOM_TEXT_FLAG("time-limit", 0, (study).time_limit)

#define LOOM_HYBRID_FLAG(study) LOOM_BARE_FLAG("hybrid", (study).hybrid)

#define LOOM_STUDY_HELP                                                                            \
    "  --set KEY=VALUE    Change a setting\n"                                                      \
    "  --jobs N           Runs at a time (default: the cores)\n"                                   \
    "  --memory SIZE      For those runs together (default: what is free)\n"                       \
    "  --time-limit TIME  Real time after which a run is killed (default: 1h)\n"

#define LOOM_IMPORT_FLAGS(study)                                                                   \
    LOOM_LIST_FLAG("fleet", (study).fleet), LOOM_LIST_FLAG("connectx", (study).connectx),          \
        LOOM_LIST_FLAG("sonic", (study).switches[0]), LOOM_LIST_FLAG("nvue", (study).switches[1]), \
        LOOM_LIST_FLAG("eos", (study).switches[2]), LOOM_LIST_FLAG("junos", (study).switches[3])

#define LOOM_IMPORT_HELP                                                                           \
    "  --fleet DIR        Take each switch's and host's settings from its files in this folder\n"  \
    "  --sonic FILE       Take all switches' settings from SONiC's config_db.json or\n"            \
    "                     pg_profile_lookup.ini; leaf=FILE, spine=FILE or core=FILE for one "      \
    "tier\n"                                                                                       \
    "  --nvue FILE, --eos FILE, --junos FILE\n"                                                    \
    "                     Likewise from Cumulus NVUE, Arista EOS or Junos\n"                       \
    "  --connectx FILE    Take the NICs' settings from what mlxconfig, mlnx_qos or sysfs says\n"

/* Turns those flags into assignments, which come before the study's own. */
void loom_study_add_imports(loom_study *self);

/* Reads the flags into the launcher, whose watcher shows progress and heeds Ctrl-C. */
bool loom_study_prepare(loom_study *self, GError **error);

/* A temporary folder, which clearing the study removes. */
const char *loom_study_scratch(loom_study *self, GError **error);

/* A line on standard error, above the progress bar. */
void loom_study_say(void *study, const char *news);

/* The watcher's work, for a study that measures its progress in its own way. */
bool loom_study_show(loom_study *self, double fraction, const char *done, GError **error);

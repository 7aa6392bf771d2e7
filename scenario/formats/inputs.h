/* A log of the files that have been read or named. No output may take the place of one, and a study
 * learns from them what its runs were made of.
 *
 * The log is not passed around, so that no reader can forget it. The command line has one for the
 * whole process. The library has one for each run, which a thread uses while it works on that run.
 * With neither, nothing is noted. */
#pragma once

#include "scenario/schema/setting.h"

typedef struct loom_input_log loom_input_log;

loom_input_log *loom_input_log_new(void);
void loom_input_log_free(loom_input_log *log);
/* Makes it this thread's, until the next call. It may be NULL. */
void loom_input_log_use(loom_input_log *log);
/* From now on all threads use one log, which lasts as long as the process. */
void loom_log_inputs_of_process(void);

/* Before the file is opened, so that an edit during the reading shows in its stamp. */
void loom_note_input(const char *path);
/* Each value that is an absolute path, as those of a checked or saved scenario are. */
void loom_note_named_inputs(const loom_setting *root);
/* Of what one whole reading of a noted file gave. */
void loom_note_checksum(const char *path, unsigned long checksum);

/* By any of its names. */
bool loom_is_input(const char *path);
/* The path of one that gave different contents at two readings, or NULL. */
const char *loom_unsteady_input(void);

typedef struct {
    const char *path;
    const char *stamp; /* when it was first noted */
} loom_noted_input;

/* Of loom_noted_input. Their texts last as long as the log. */
GArray *loom_noted_inputs(void);

/* A text that changes whenever the file is written or replaced, even if it is then put back as it
 * was. It is empty for what is no regular file. */
char *loom_file_stamp(const char *path);

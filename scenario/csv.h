/* A table saved from a spreadsheet or a script, whose columns are parameters. */
#pragma once

#include "scenario/param.h"

/* `row` is a group with a setting for each cell that is not empty, to be read with loom_read. */
typedef bool loom_csv_handler(void *context, loom_setting *row, GError **error);

/* The first line names the columns, in any order. Cells are parted by commas, semicolons or tabs.
 * Empty lines, and lines that start with #, are skipped. `text`, from loom_read_text, is cut up. */
bool loom_parse_csv(char *text, const char *path, const loom_param *columns,
                    loom_csv_handler *handle, void *context, GError **error);

#pragma once

#include "analysis/reader.h"

#include <stdio.h>

/* Writes a table with a header line. The caller checks `out` for errors. */
bool loom_export_csv(loom_reader *reader, loom_table_id table, FILE *out, GError **error);

/* These functions decide what an output may replace: an earlier output of its own kind, and never
 * an input. A file's kind is told from what it holds, as anyone may name a file flows.csv. */
#pragma once

#include "sim/error.h"

typedef enum {
    LOOM_OUTPUT_NOTHING, /* no file, or an empty one */
    LOOM_OUTPUT_UNKNOWN,
    LOOM_OUTPUT_RESULT,
    LOOM_OUTPUT_TABLE,
    LOOM_OUTPUT_NS3_FCT,
    LOOM_OUTPUT_PERFETTO,
    LOOM_OUTPUT_PCAP,
    LOOM_OUTPUT_PAGE,
    LOOM_OUTPUT_PICTURE,
    LOOM_OUTPUT_CHART_DATA,
    LOOM_OUTPUT_STUDY_TABLE,
    LOOM_OUTPUT_PRESET,
} loom_output_kind;

loom_output_kind loom_output_kind_of(const char *path);

bool loom_check_not_input(const char *path, GError **error);
/* Publishing a draft checks this too. A command asks first, so as not to work in vain. */
bool loom_check_output(const char *path, loom_output_kind kind, GError **error);

/* A copy of a PDF, PNG, SVG or Graphviz source, with a comment by which it is known as ours. */
GBytes *loom_sign_picture(GBytes *picture);

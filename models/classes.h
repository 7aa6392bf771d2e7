/* Traffic classes: which DSCP goes where, which are lossless, and how they share a link. */
#pragma once

#include "scenario/param.h"

enum { LOOM_MOST_CLASSES = 8, LOOM_DSCP_VALUES = 64 };

typedef struct {
    uint8_t count;
    uint8_t lossless, strict; /* masks */
    bool contested;           /* two or more classes share by weight */
    uint8_t of_dscp[LOOM_DSCP_VALUES];
    int64_t quantum[LOOM_MOST_CLASSES]; /* bytes a round */
} loom_classes;

extern const loom_param loom_class_params[];

bool loom_classes_read(loom_setting *list, bool pfc_enabled, loom_classes *classes, GError **error);

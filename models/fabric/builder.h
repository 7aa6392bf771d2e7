/* What is needed only while a fabric is being built. */
#pragma once

#include "models/fabric/fabric.h"

typedef struct {
    const loom_fabric_plan *plan;
    loom_fabric *fabric;
    const loom_switch_config **switches;    /* by node */
    const loom_qp_config *largest;          /* the one with the largest frame */
    int64_t ecn_steps[LOOM_MOST_CLASSES];   /* as in loom_cc_needs */
    bool spare_last_hop[LOOM_MOST_CLASSES]; /* likewise */
    uint64_t chosen_dscp_values; /* a bit for each that some transport may give its data */
} loom_fabric_builder;

/* configure.c */
bool loom_configure_fabric(loom_fabric_builder *work, GError **error);
/* `leaving` is from loom_leaving_class. */
const loom_queue_config *loom_configure_queue(const loom_fabric_builder *work, uint32_t node,
                                              uint32_t port, unsigned traffic_class, int leaving,
                                              GError **error);

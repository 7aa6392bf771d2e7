/* The settings under `switch`. */
#pragma once

#include "models/port.h"

typedef enum { LOOM_SHARING_DYNAMIC, LOOM_SHARING_STATIC } loom_sharing;
typedef enum { LOOM_MARK_ON_ARRIVAL, LOOM_MARK_ON_DEPARTURE } loom_marking_point;

typedef struct {
    int64_t buffer;
    int sharing;
    loom_latency latency;
    bool pfc_enabled;
    loom_setting *class_list;
    loom_classes classes;
    const loom_setting *buffer_setting;
} loom_switch_config;

/* Those that may differ between the ports of one switch. */
typedef struct {
    int64_t reserve, headroom, xon_offset, quanta;
    double alpha, lossy_alpha;
    bool ecn_enabled;
    int64_t kmin, kmax;
    double pmax;
    int mark_on;
    const loom_setting *headroom_setting;
} loom_switch_port_config;

extern const loom_param loom_switch_params[], loom_switch_port_params[];

/* Both return new memory, or NULL. */
loom_switch_config *loom_switch_config_read(loom_layers layers, GError **error);
loom_switch_port_config *loom_switch_port_config_read(loom_layers layers, int64_t rate,
                                                      GError **error);

/* This file recognises the GPUs' names in a log, as CUDA reports them. */
#include "studies/scan/scan.h"

const char *loom_gpu_type_named(const char *name) {
    /* The first that matches counts. A card for PCIe, an NVL pair, a MIG slice and a part cut down
     * for export, such as the H20, have other links than the types of `server.gpu`. */
    static const char *const types[][2] = {{"pcie|\\bnvl\\b|\\bmig\\b", NULL},
                                           {"\\bv100\\b", "v100"},
                                           {"\\ba100\\b.*\\b40gb", "a100_40gb"},
                                           {"\\ba100\\b", "a100"},
                                           {"\\bh100\\b", "h100"},
                                           {"\\bh200\\b", "h200"},
                                           {"\\bh800\\b", "h800"},
                                           {"\\bg?b200\\b", "b200"},
                                           {"\\bg?b300\\b", "b300"}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_regex_match_simple(types[i][0], name, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return types[i][1];
    return NULL;
}

const char *loom_scan_other_gpu(const loom_scan *scan, const char *type) {
    for (guint i = 0; i < scan->gpu_names->len; i++)
        if (g_strcmp0(loom_gpu_type_named(scan->gpu_names->pdata[i]), type) != 0)
            return scan->gpu_names->pdata[i];
    return NULL;
}

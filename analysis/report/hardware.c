/* This file says on a page how far the models behind it have been compared with hardware. It
 * repeats docs/scope.md, and must change when that does. */
#include "analysis/report/page.h"

#include <string.h>

#define ONLY_NS3 " has been compared with the ns-3 simulator, and not with hardware."
#define ONLY_FORMULAS " has been compared with formulas, and not with hardware."

/* By how a NIC model's phrase begins. */
static const char *const controls[][2] = {
    {"ConnectX DCQCN",
     "The model of ConnectX's congestion control has not been compared with "
     "hardware. It follows NVIDIA's documents, with guesses where they are silent."},
    {"the paper's DCQCN", "This DCQCN has met hardware only through its paper's figures, and "
                          "differs from several of them."},
    {"ns-3's DCQCN", "This DCQCN" ONLY_NS3},
    {"HPCC", "HPCC" ONLY_NS3},
    {"TIMELY", "TIMELY" ONLY_NS3},
    {"DCTCP", "DCTCP" ONLY_NS3},
    {"NSCC", "NSCC" ONLY_FORMULAS},
    {"Swift", "Swift has met hardware only through its paper's figures, to which it was fitted."},
    {"the plug-in", "Nothing is known here of how a plug-in compares with hardware."},
};

/* Runs with several models have them in one line, with semicolons between. */
static bool names(const char *lines, const char *model) {
    g_autofree char *pattern = g_strdup_printf("^NIC.*[:;] \\Q%s\\E", model);
    return g_regex_match_simple(pattern, lines, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

char *loom_hardware_standing(const loom_nics *nics) {
    g_autoptr(GString) lines = g_string_new(NULL);
    loom_nics_print(nics, lines);
    GString *text =
        g_string_new(lines->len ? NULL : "These results do not record their NIC model. ");
    for (size_t i = 0; i < G_N_ELEMENTS(controls); i++)
        if (names(lines->str, controls[i][0]))
            g_string_append_printf(text, "%s ", controls[i][1]);
    if (strstr(lines->str, ", sdr_"))
        g_string_append(text, "Software-defined reliability" ONLY_FORMULAS " ");
    if (names(lines->str, "fair shares"))
        g_string_append(text, "Flow fidelity has met hardware only in whole steps and collectives, "
                              "on fabrics that were taken to be free of congestion. ");
    if (!lines->len || g_regex_match_simple("^NIC(?!.*: fair shares)", lines->str,
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        g_string_append(text,
                        "Switches, PFC and ECN have been compared with formulas, ns-3 and "
                        "two papers' figures, and not with a running fabric; InfiniBand, Ultra "
                        "Ethernet, computing in switches and faults with no hardware at all. ");
    g_string_append(text, "No step time under congestion has been compared with hardware, so "
                          "trust a comparison of settings more than a time.");
    return g_string_free(text, FALSE);
}

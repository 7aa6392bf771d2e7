/* The settings of link-level retry. impairments.c replays the frames. */
#include "models/link/retry.h"

#include "models/common/facts.h"

#define ENABLED "enabled = true"
#define LOOM_CONFIG loom_retry_config
const loom_param loom_retry_params[] = {
    {LOOM_KEY(enabled), .type = LOOM_PARAM_FLAG, .fallback = "false", .needs = LOOM_IF_DAMAGE,
     .help = "Whether links send damaged frames again themselves, as with Ultra Ethernet's LLR."},
    {LOOM_KEY(links), .type = LOOM_PARAM_TEXTS, .fallback = "[\"*\"]", .only_if = ENABLED,
     .help = "Those that do, both ways, such as \"leaf*->spine*\"."},
    {LOOM_KEY(response), LOOM_RANGE(TIME, "0s", "1ms"), .fallback = "0s", .only_if = ENABLED,
     .help = "What the two ports add to the cable's round trip before a replay begins."},
    {LOOM_KEY(replays), LOOM_RANGE(COUNT, "1", "255"), .fallback = "255", .only_if = ENABLED,
     .help = "After this many replays of one frame the link gives it up, and the transport sees a "
             "loss."},
    {0}};

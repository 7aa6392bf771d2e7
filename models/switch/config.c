/* Reads the settings of a whole switch, and those of each of its queues. */
#include "models/switch/config.h"

#include "models/common/facts.h"

#define WITH_PFC "pfc.enabled = true and credits.enabled = false"
#define WITH_WATCHDOG WITH_PFC " and pfc.watchdog.action != off"
#define LOOM_CONFIG loom_switch_config
const loom_param loom_switch_params[] = {
    {LOOM_KEY(buffer), LOOM_RANGE(SIZE, "1kB", "1TiB"), .fallback = "auto",
     .help =
         "All packet memory of a switch. auto: 64MiB, or twice its headroom and reserves if "
         "that is more, or at a border two round trips of its long links; with a pool, those and "
         "the pool."},
    {LOOM_KEY(pool), LOOM_RANGE(SIZE, "0", "1TiB"), .fallback = "auto",
     .help = "The part of it that queues share. auto: all that headroom and reserves leave."},
    {LOOM_KEY(sharing), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"dynamic", "static", NULL}, .fallback = "dynamic",
     .help = "How the pool is shared: by dynamic thresholds, or in equal parts for each class of "
             "each port."},
    {LOOM_FIELD("latency", latency.packet), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "600ns",
     .packets = LOOM_WITH_OR_WITHOUT_PACKETS,
     .help = "From a packet's last bit arriving to its joining a queue."},
    {LOOM_FIELD("traci.table", traci_table), LOOM_RANGE(COUNT, "0", "1e8"), .fallback = "8192",
     .needs = LOOM_IF_GET_REDUCE,
     .help = "Sums of 256 B that its reduction table holds for GetReduce. 0: it has none."},
    {LOOM_FIELD("traci.cache", traci_cache), LOOM_RANGE(COUNT, "0", "1e8"), .fallback = "8192",
     .needs = LOOM_IF_GET_REDUCE,
     .help = "Rows of 256 B that its cache holds for GetReduce. 0: it has none."},
    {LOOM_FIELD("sharp.slots", sharp_slots), LOOM_RANGE(COUNT, "0", "1e6"), .fallback = "64",
     .needs = LOOM_IF_SHARP,
     .help = "All-reduces that it can take part in at once. Others fall back to the hosts."},
    {LOOM_FIELD("classes", class_list), .type = LOOM_PARAM_GROUPS, .members = loom_class_params,
     .fallback = "({ name = \"rdma\"; dscp = [26]; }, "
                 "{ name = \"control\"; dscp = [48]; lossless = false; strict = true; })",
     .help = "Traffic classes. A NIC uses those of its switch; all must map DSCP alike."},
    {LOOM_KEY(queue_bdps), LOOM_RANGE(RATIO, "0.01", "1000000"), .keyword = "none",
     .fallback = "none", .needs = LOOM_IF_LOSSY_DATA,
     .help = "A lossy queue is full for data at this many bandwidth-delay products: its port's "
             "rate times the longest idle RTT within a site, or at a border between sites."},
    {LOOM_FIELD("trim.enabled", trims), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .needs = LOOM_IF_LOSSY_DATA,
     .help = "Whether data that finds a lossy queue full is cut to its header, and not dropped."},
    {LOOM_FIELD("trim.dscp", trim_dscp), LOOM_RANGE(COUNT, "0", "63"), .fallback = "48",
     .only_if = "trim.enabled = true", .needs = LOOM_IF_LOSSY_DATA,
     .help = "DSCP of such a header, and of its NAK."},
    {LOOM_FIELD("credits.enabled", has_credits), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .help = "Whether its lossless classes are virtual lanes with credit flow control, in place of "
             "PFC."},
    {LOOM_FIELD("credits.buffer", credit_buffer), LOOM_RANGE(SIZE, "11kB", "8GiB"),
     .fallback = "auto", .only_if = "credits.enabled = true",
     .help = "Memory of each of those at each port. auto: twice what its link holds in a credit's "
             "round trip."},
    {LOOM_KEY(cell), LOOM_RANGE(SIZE, "1", "4KiB"), .fallback = "1",
     .only_if = "credits.enabled = false",
     .help = "A packet takes whole cells of this size, in thresholds, headroom and ECN alike."},
    {LOOM_KEY(partitions), LOOM_RANGE(COUNT, "1", "4"), .fallback = "1",
     .needs = LOOM_IF_SHARED_POOL,
     .help = "Equal parts of the pool and of shared headroom. Each port draws on only one."},
    {LOOM_FIELD("pfc.enabled", pfc_enabled), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .only_if = "credits.enabled = false",
     .help = "Whether the switch sends PFC. If not, every class is lossy."},
    {LOOM_FIELD("pfc.response", latency.pfc), LOOM_RANGE(TIME, "0s", "1s"), .fallback = "500ns",
     .needs = LOOM_IF_LOSSLESS,
     .help = "From the last bit of a PFC frame or a credit arriving to the port obeying it."},
    {LOOM_FIELD("pfc.shared_headroom", shared_headroom), LOOM_RANGE(SIZE, "0", "1TiB"),
     .keyword = "none", .fallback = "none", .only_if = WITH_PFC,
     .help = "Memory from which all ports draw their headroom, each up to its own. none: each "
             "has its own set aside."},
    {LOOM_FIELD("pfc.rules", pfc_rules), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"standard", "ns3", NULL}, .fallback = "standard",
     .only_if = WITH_PFC,
     .help = "ns3: as in the ns-3 HPCC simulator. Automatic headroom is 3 x rate x delay, alpha "
             "doubles for each doubling of a port's rate over the first host's, pauses never "
             "expire, and only its own packets' leaving resumes an ingress."},
    {0}};
#undef LOOM_CONFIG

#define WITH_ECN "ecn.enabled = true"
#define LOOM_CONFIG loom_queue_config
const loom_param loom_queue_params[] = {
    {LOOM_KEY(reserve), LOOM_RANGE(SIZE, "0", "1GiB"), .fallback = "4KiB",
     .needs = LOOM_IF_SHARED_POOL, .help = "Memory that each class of each port has to itself."},
    {LOOM_KEY(lossy_alpha), LOOM_RANGE(RATIO, "0.0001", "1024"), .fallback = "1",
     .only_if = "sharing = dynamic", .needs = LOOM_IF_LOSSY,
     .help = "A lossy queue drops once it holds this times the pool's free bytes."},
    {LOOM_FIELD("pfc.alpha", alpha), LOOM_RANGE(RATIO, "0.0001", "1024"), .fallback = "0.125",
     .only_if = WITH_PFC " and sharing = dynamic",
     .help = "An ingress is paused once it holds this times the pool's free bytes."},
    {LOOM_FIELD("pfc.headroom", headroom), LOOM_RANGE(SIZE, "0", "1TiB"), .fallback = "auto",
     .only_if = WITH_PFC,
     .help = "Memory of each lossless class of each port for what arrives after a pause is sent. "
             "auto: as headroom_table says, or else the worst case."},
    {LOOM_FIELD("pfc.headroom_table", headroom_rows), .type = LOOM_PARAM_GROUPS,
     .members = loom_headroom_params, .fallback = "",
     .only_if = WITH_PFC " and pfc.headroom = auto",
     .help = "Headroom by rate and cable. Of the rows with the nearest rate, a port takes the "
             "shortest cable that is as long as its own, or else the longest."},
    {LOOM_FIELD("pfc.vendor_headroom", vendor_rows), .type = LOOM_PARAM_GROUPS,
     .members = loom_headroom_params, .fallback = "", .only_if = WITH_PFC,
     .help = "The vendor's own table, read likewise. Automatic headroom is never less, nor is what "
             "audit and tune advise."},
    {LOOM_FIELD("pfc.xon_offset", xon_offset), LOOM_RANGE(SIZE, "0", "1GiB"), .fallback = "auto",
     .only_if = WITH_PFC,
     .help = "How far below its threshold an ingress must fall to resume. auto: two full packets."},
    {LOOM_FIELD("pfc.quanta", quanta), LOOM_RANGE(COUNT, "512", "65535"), .fallback = "65535",
     .only_if = WITH_PFC " and pfc.rules = standard",
     .help = "A pause's length, in units of 512 bit times. It is renewed after half of that."},
    {LOOM_FIELD("pfc.watchdog.action", watchdog), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"off", "drop", "forward", "alert", NULL}, .fallback = "off",
     .only_if = WITH_PFC,
     .help = "What a queue in a pause storm does: drop all that it holds and is sent, forward in "
             "spite of the pauses, or only count the storm."},
    {LOOM_FIELD("pfc.watchdog.detection", watchdog_detection), LOOM_RANGE(TIME, "10us", "100s"),
     .fallback = "200ms", .only_if = WITH_WATCHDOG,
     .help = "A queue that holds packets and has been paused this long is in a storm."},
    {LOOM_FIELD("pfc.watchdog.restoration", watchdog_restoration), LOOM_RANGE(TIME, "10us", "100s"),
     .fallback = "200ms", .only_if = WITH_WATCHDOG,
     .help = "The storm is over once no pause has come for this long."},
    {LOOM_FIELD("ecn.enabled", ecn_enabled), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether the switch marks data packets."},
    {LOOM_FIELD("ecn.kmin", kmin), LOOM_RANGE(SIZE, "0", "1TiB"), .fallback = "auto",
     .only_if = WITH_ECN,
     .help = "Queue length above which marking starts. auto: as kmin_per_gbps says, or for dctcp "
             "3kB for each Gb/s."},
    {LOOM_FIELD("ecn.kmax", kmax), LOOM_RANGE(SIZE, "0", "1TiB"), .fallback = "auto",
     .only_if = WITH_ECN,
     .help = "Queue length above which every packet is marked. auto: as kmax_per_gbps says, or for "
             "dctcp kmin."},
    {LOOM_FIELD("ecn.pmax", pmax), LOOM_RANGE(RATIO, "0", "1"), .fallback = "0.2",
     .only_if = WITH_ECN, .needs = LOOM_IF_ECN_RAMP, .help = "Chance of a mark at kmax."},
    {LOOM_FIELD("ecn.mark_on", mark_on), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"arrival", "departure", NULL}, .fallback = "departure",
     .only_if = WITH_ECN,
     .help =
         "Whether a packet is marked by the queue that it finds or the one that it leaves behind."},
    {LOOM_FIELD("ecn.last_hop", last_hop), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"auto", "on", "off", NULL}, .fallback = "auto",
     .only_if = WITH_ECN,
     .help = "Whether ports that lead to hosts mark too. auto: on, except under rccc."},
    {0}};

const loom_param loom_ecn_scale_params[] = {
    {LOOM_FIELD("ecn.kmin_bdps", kmin_bdps), LOOM_RANGE(RATIO, "0", "1000"), .keyword = "none",
     .fallback = "none", .only_if = WITH_ECN " and ecn.kmin = auto",
     .help = "The automatic kmin in bandwidth-delay products, in place of kmin_per_gbps."},
    {LOOM_FIELD("ecn.kmax_bdps", kmax_bdps), LOOM_RANGE(RATIO, "0", "1000"), .keyword = "none",
     .fallback = "none", .only_if = WITH_ECN " and ecn.kmax = auto", .help = "Likewise kmax."},
    {LOOM_FIELD("ecn.kmin_per_gbps", kmin_per_gbps), LOOM_RANGE(SIZE, "0", "10MB"),
     .fallback = "1kB", .only_if = WITH_ECN " and ecn.kmin = auto and ecn.kmin_bdps = none",
     .help = "The automatic kmin, for each Gb/s of the port."},
    {LOOM_FIELD("ecn.kmax_per_gbps", kmax_per_gbps), LOOM_RANGE(SIZE, "0", "10MB"),
     .fallback = "4kB", .only_if = WITH_ECN " and ecn.kmax = auto and ecn.kmax_bdps = none",
     .help = "The automatic kmax, for each Gb/s of the port."},
    {0}};

static int64_t scaled_to(int64_t rate, int64_t bytes_per_gbps) {
    return (int64_t)((__int128_t)rate * bytes_per_gbps / 1000000000);
}

static int64_t automatic_threshold(loom_queue_setup setup, double bdps, int64_t bytes_per_gbps) {
    return bdps == LOOM_AUTO ? scaled_to(setup.rate, bytes_per_gbps)
                             : (int64_t)MIN(bdps * (double)setup.bdp, 0x1p50);
}

static bool settle_classes(loom_switch_config *config, loom_layers layers, uint32_t lanes,
                           GError **error) {
    if (config->has_credits) {
        config->shared_headroom = LOOM_AUTO;
        config->cell = 1;
    }
    if (!loom_classes_read(config->class_list, config->pfc_enabled || config->has_credits,
                           &config->classes, error))
        return false;
    unsigned lossless = config->classes.lossless, all = (1U << config->classes.count) - 1;
    if (config->has_credits && config->trims && lossless != all &&
        lossless >> config->classes.of_dscp[config->trim_dscp] & 1)
        return loom_refuse(
            error, loom_layers_find(layers, "trim.enabled"),
            "a trimmed header has no credit: expected trim.dscp to be of a lossy class");
    config->lacks_lanes = !loom_classes_add_lanes(&config->classes, lanes);
    return true;
}

loom_switch_config *loom_switch_config_read(loom_layers layers, uint32_t lanes, GError **error) {
    g_autofree loom_switch_config *config = g_new0(loom_switch_config, 1);
    if (!loom_read_layers(layers, loom_switch_params, config, error) ||
        !settle_classes(config, layers, lanes, error))
        return NULL;
    config->buffer_setting = loom_layers_find(layers, "buffer");
    return g_steal_pointer(&config);
}

loom_queue_config *loom_queue_config_read(loom_layers layers, loom_queue_setup setup,
                                          GError **error) {
    g_autofree loom_queue_config *config = g_new0(loom_queue_config, 1);
    if (!loom_read_layers(layers, loom_queue_params, config, error) ||
        (!setup.ecn_step && !loom_read_layers(layers, loom_ecn_scale_params, config, error)))
        return NULL;
    if (!loom_headroom_table_read(config->headroom_rows, setup.rate, &config->headroom_table,
                                  error) ||
        !loom_headroom_table_read(config->vendor_rows, setup.rate, &config->vendor_table, error))
        return NULL;
    bool is_spared = config->last_hop == LOOM_LAST_HOP_AUTO
                         ? setup.spares_last_hop
                         : config->last_hop == LOOM_LAST_HOP_SPARED;
    config->ecn_enabled &= !(setup.is_last_hop && is_spared);
    config->configured_cable = setup.configured_cable;
    config->longest_cable = setup.longest_cable;
    config->own_headroom = setup.own_headroom;
    config->headroom_setting = config->headroom_rows && config->headroom == LOOM_AUTO
                                   ? config->headroom_rows
                                   : loom_layers_find(layers, "pfc.headroom");
    const loom_setting *blamed =
        loom_layers_find(layers, config->kmin == LOOM_AUTO ? "ecn.kmax" : "ecn.kmin");
    bool follows_rate = config->kmin == LOOM_AUTO || config->kmax == LOOM_AUTO;
    if (config->kmin == LOOM_AUTO)
        config->kmin = setup.ecn_step
                           ? scaled_to(setup.rate, setup.ecn_step)
                           : automatic_threshold(setup, config->kmin_bdps, config->kmin_per_gbps);
    if (config->kmax == LOOM_AUTO)
        config->kmax = setup.ecn_step
                           ? config->kmin
                           : automatic_threshold(setup, config->kmax_bdps, config->kmax_per_gbps);
    if (config->kmin <= config->kmax)
        return g_steal_pointer(&config);
    (void)loom_refuse(error, blamed, "kmin (%s B) is above kmax (%s B): expected kmin <= kmax%s",
                      loom_show_count(config->kmin).text, loom_show_count(config->kmax).text,
                      follows_rate ? "; the one that is not set follows the port's rate" : "");
    return NULL;
}

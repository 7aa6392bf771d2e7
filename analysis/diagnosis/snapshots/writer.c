/* Writes a run as the snapshots that an operator would have taken at its start and its end: logs of
 * SONiC's and mlx5's tools, with nothing in them that those do not print. */
#include "analysis/diagnosis/snapshots/readings.h"

#include "analysis/prose.h"
#include "analysis/results/draft.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Results do not keep counts by class, so all traffic has RoCE's usual priority and queue. */
enum { ROCE = 3, LANES = 8, MOST_COLUMNS = 16 };

typedef struct {
    const char *name;
    const loom_port_row *own;
    const loom_port_row *far;
    bool is_down;
} shown_port;

typedef struct {
    GString *text;
    const char *device;
    const shown_port *ports;
    guint count;
    double seconds; /* since the run began */
    bool has_pfc;
} session;

static void prompt(const session *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void prompt(const session *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(self->text, "admin@%s:~$ ", self->device);
    g_string_append_vprintf(self->text, format, arguments);
    g_string_append_c(self->text, '\n');
    va_end(arguments);
}

/* As Python's tabulate does. `cells` has a line for each row, with a | after each cell but the
 * last. */
static void tabulate(const session *self, const GString *cells) {
    g_auto(GStrv) lines = g_strsplit(cells->str, "\n", 0);
    int widths[MOST_COLUMNS] = {0};
    for (int pass = 0; pass < 2; pass++)
        for (guint row = 0; *lines[row]; row++) {
            g_auto(GStrv) own = g_strsplit(lines[row], "|", MOST_COLUMNS);
            for (guint i = 0; own[i]; i++)
                if (pass == 0)
                    widths[i] = MAX(widths[i], (int)strlen(own[i]) + (row ? 0 : 2));
                else
                    g_string_append_printf(self->text, "%*s%s", widths[i], own[i],
                                           own[i + 1] ? "  " : "\n");
            for (guint i = 0; pass && row == 0 && own[i]; i++) {
                g_autofree char *rule = g_strnfill((gsize)widths[i], '-');
                g_string_append_printf(self->text, "%s%s", rule, own[i + 1] ? "  " : "\n");
            }
        }
}

static int64_t frame_bytes(const loom_port_row *port) {
    return MAX(port->tx_bytes - LOOM_FRAME_GAP_BYTES * port->tx_packets, 0);
}

/* Of what the port sent: without what its link lost, or else without what it never put on it. */
static int64_t share(const loom_port_row *port, int64_t amount, bool has_arrived) {
    int64_t lost = has_arrived ? port->link_drops : port->down_drops;
    return amount - (int64_t)((double)amount * (double)lost / (double)MAX(port->tx_packets, 1));
}

static int64_t queue_drops(const loom_port_row *port) {
    return port->buffer_drops + port->watchdog_drops;
}

/* Real ports also count the frames that end a pause, which results do not have. */
static int64_t pause_frames(const loom_port_row *sender) {
    return sender->pauses_sent;
}

/* SONiC's rates are of the last few seconds, so here they are the means of the run. */
static void add_traffic(const session *self, GString *cells, const loom_port_row *sender,
                        bool has_arrived) {
    double speed =
               (double)share(sender, frame_bytes(sender), has_arrived) / fmax(self->seconds, 1e-12),
           unit = speed > 1e7   ? 1e6
                  : speed > 1e4 ? 1e3
                                : 1;
    g_string_append_printf(cells, "|%s|%.2f %sB/s|%.2f%%",
                           COUNT(share(sender, sender->tx_packets, has_arrived)), speed / unit,
                           unit > 1e3 ? "M"
                           : unit > 1 ? "K"
                                      : "",
                           800 * speed / (double)MAX(sender->rate_bps, 1));
}

static void show_interfaces(const session *self) {
    g_autoptr(GString) all = g_string_new("IFACE|STATE|RX_OK|RX_BPS|RX_UTIL|RX_ERR|RX_DRP|RX_OVR|"
                                          "TX_OK|TX_BPS|TX_UTIL|TX_ERR|TX_DRP|TX_OVR\n");
    g_autoptr(GString) fec = g_string_new("IFACE|STATE|FEC_CORR|FEC_UNCORR|FEC_SYMBOL_ERR\n");
    g_autoptr(GString) flaps = g_string_new(
        "Interface|Flap Count|Admin|Oper|Link Down TimeStamp(UTC)|Link Up TimeStamp(UTC)\n");
    for (const shown_port *port = self->ports; port < self->ports + self->count; port++) {
        const loom_port_row *own = port->own, *far = port->far;
        const char *state = port->is_down ? "D" : "U";
        g_string_append_printf(all, "%s|%s", port->name, state);
        add_traffic(self, all, far, true);
        g_string_append_printf(all, "|%s|%s|0", COUNT(loom_port_crc_errors(far)),
                               COUNT(own->headroom_drops));
        add_traffic(self, all, own, false);
        g_string_append_printf(all, "|0|%s|0\n", COUNT(queue_drops(own) + own->down_drops));
        g_string_append_printf(fec, "%s|%s|%s|%s|N/A\n", port->name, state,
                               COUNT(far->fec_corrected), COUNT(far->fec_uncorrectable));
        /* Every change of state counts, from the port's first coming up. */
        g_string_append_printf(flaps, "%s|%" PRId64 "|Up|%s|Never|Never\n", port->name,
                               1 + 2 * own->link_downs - port->is_down,
                               port->is_down ? "Down" : "Up");
    }
    prompt(self, "show interfaces counters");
    tabulate(self, all);
    prompt(self, "show interfaces counters fec-stats");
    tabulate(self, fec);
    prompt(self, "show interfaces flap");
    tabulate(self, flaps);
}

static void show_pfc(const session *self) {
    prompt(self, "show pfc counters");
    for (int is_sent = 0; is_sent < 2; is_sent++) {
        g_autoptr(GString) cells = g_string_new(is_sent ? "Port Tx" : "Port Rx");
        g_string_append(cells, "|PFC0|PFC1|PFC2|PFC3|PFC4|PFC5|PFC6|PFC7\n");
        for (const shown_port *port = self->ports; port < self->ports + self->count; port++)
            g_string_append_printf(cells, "%s|0|0|0|%s|0|0|0|0\n", port->name,
                                   COUNT(pause_frames(is_sent ? port->own : port->far)));
        tabulate(self, cells);
        g_string_append(self->text, is_sent ? "" : "\n");
    }
}

static void show_queues(const session *self, bool of_wred) {
    prompt(self, "show queue %scounters", of_wred ? "wred" : "");
    for (const shown_port *port = self->ports; port < self->ports + self->count; port++) {
        const loom_port_row *own = port->own;
        int64_t frame = frame_bytes(own) / MAX(own->tx_packets, 1);
        const int64_t counts[][4] = {{share(own, own->tx_packets, false),
                                      share(own, frame_bytes(own), false), queue_drops(own),
                                      queue_drops(own) * frame},
                                     {0, 0, own->ecn_marks, own->ecn_marks * frame}};
        g_autoptr(GString) cells = g_string_new(
            of_wred ? "Port|TxQ|WredDrp/pkts|WredDrp/bytes|EcnMarked/pkts|EcnMarked/bytes\n"
                    : "Port|TxQ|Counter/pkts|Counter/bytes|Drop/pkts|Drop/bytes\n");
        for (int queue = 0; queue < LOOM_PRIORITIES; queue++) {
            g_string_append_printf(cells, "%s|UC%d", port->name, queue);
            for (int i = 0; i < 4; i++)
                g_string_append_printf(cells, "|%s", COUNT(queue == ROCE ? counts[of_wred][i] : 0));
            g_string_append_c(cells, '\n');
        }
        tabulate(self, cells);
        g_string_append_c(self->text, '\n');
    }
}

typedef struct {
    const char *name;
    int64_t value;
} named_count;

static void show_ethtool(const session *self, const shown_port *port) {
    const loom_port_row *own = port->own, *far = port->far;
    const named_count counts[] = {{"tx_packets_phy", share(own, own->tx_packets, false)},
                                  {"rx_packets_phy", share(far, far->tx_packets, true)},
                                  {"rx_crc_errors_phy", loom_port_crc_errors(far)},
                                  {"tx_bytes_phy", share(own, frame_bytes(own), false)},
                                  {"rx_bytes_phy", share(far, frame_bytes(far), true)},
                                  {"rx_discards_phy", own->buffer_drops + own->headroom_drops},
                                  {"tx_discards_phy", own->down_drops},
                                  {"link_down_events_phy", own->link_downs},
                                  {"rx_corrected_bits_phy", far->fec_corrected},
                                  {"rx_prio3_bytes", share(far, frame_bytes(far), true)},
                                  {"tx_prio3_bytes", share(own, frame_bytes(own), false)},
                                  {"rx_prio3_pause", pause_frames(far)},
                                  {"rx_prio3_pause_duration", own->paused_ps / LOOM_US},
                                  {"tx_prio3_pause", pause_frames(own)},
                                  {"tx_prio3_pause_duration", far->paused_ps / LOOM_US}};
    prompt(self, "ethtool -S %s", port->name);
    g_string_append(self->text, "NIC statistics:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (self->has_pfc || !strstr(counts[i].name, "pause")) /* only with PFC */
            g_string_append_printf(self->text, "     %s: %" PRId64 "\n", counts[i].name,
                                   counts[i].value);
}

static void show_nics(const session *self) {
    prompt(self, "ibdev2netdev");
    for (guint nic = 0; nic < self->count; nic++)
        g_string_append_printf(self->text, "mlx5_%u port 1 ==> %s (%s)\n", nic,
                               self->ports[nic].name, self->ports[nic].is_down ? "Down" : "Up");
    for (guint nic = 0; nic < self->count; nic++)
        show_ethtool(self, &self->ports[nic]);
    prompt(self, "grep . /sys/class/infiniband/*/ports/1/hw_counters/*");
    for (guint nic = 0; nic < self->count; nic++) {
        const loom_port_row *own = self->ports[nic].own;
        const named_count counts[] = {
            {"local_ack_timeout_err", own->ack_timeouts - own->adaptive_timeouts},
            {"np_cnp_sent", own->cnps_sent},
            {"np_ecn_marked_roce_packets", own->marks_received},
            {"out_of_sequence", own->out_of_order_packets},
            {"packet_seq_err", own->naks_received},
            {"req_transport_retries_exceeded", own->failed_qps},
            {"roce_adp_retrans", own->adaptive_timeouts},
            {"rp_cnp_handled", own->cnps_handled}};
        for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
            g_string_append_printf(
                self->text, "/sys/class/infiniband/mlx5_%u/ports/1/hw_counters/%s:%" PRId64 "\n",
                nic, counts[i].name, counts[i].value);
    }
}

static bool write_session(session *self, bool is_host, const char *folder, GError **error) {
    g_autoptr(GString) text = self->text = g_string_new(NULL);
    g_autoptr(GDateTime) start = g_date_time_new_utc(2000, 1, 1, 0, 0, 0);
    g_autoptr(GDateTime) now = g_date_time_add(start, (GTimeSpan)ceil(self->seconds * 1e6));
    g_autofree char *date = g_date_time_format(now, "%FT%T,%f000+00:00"),
                    *name = g_strdelimit(g_strconcat(self->device, ".txt", NULL), "/", '_'),
                    *path = g_build_filename(folder, name, NULL);
    prompt(self, "date -Ins");
    g_string_append_printf(text, "%s\n", date);
    if (is_host) {
        show_nics(self);
    } else {
        show_interfaces(self);
        show_pfc(self);
        show_queues(self, false);
        show_queues(self, true);
    }
    return g_file_set_contents(path, text->str, -1, NULL) || loom_fail_to_write(error, path);
}

/* Ports without names get those of a switch with eight lanes to a port, or of a Linux host. */
static bool write_device(const loom_observations *run, const loom_counted_device *device,
                         const loom_port_row *const *ends, session self, const char *folder,
                         GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree shown_port *ports = g_new(shown_port, device->ports->len);
    static const loom_port_row fresh;
    bool is_end = self.seconds > 0;
    for (guint i = 0; i < device->ports->len; i++) {
        const loom_port_row *own =
            &g_array_index(run->ports, loom_port_row, g_array_index(device->ports, uint32_t, i));
        const char *name = device->names->pdata[i];
        g_ptr_array_add(names, *name             ? g_strdelimit(g_strdup(name), " |", '_')
                               : device->is_host ? g_strdup_printf("eth%u", i)
                                                 : g_strdup_printf("Ethernet%u", LANES * i));

        ports[i] = (shown_port){
            .name = names->pdata[i],
            .own = is_end ? own : &fresh,
            .far = is_end ? ends[2 * (size_t)own->link + (own->node < own->peer_node)] : &fresh,
            .is_down = is_end && own->link_downs && (double)own->down_ps >= run->span};
    }
    self.device = device->name;
    self.ports = ports;
    self.count = device->ports->len;
    return write_session(&self, device->is_host, folder, error);
}

/* A result may count as sent what was still queued when the run ended. */
static void leave_out_unsent(loom_observations *run) {
    for (guint i = 0; i < run->ports->len; i++) {
        loom_port_row *port = &g_array_index(run->ports, loom_port_row, i);
        double sent = run->span / fmax(loom_port_busy_time(port), run->span);
        port->tx_bytes = (int64_t)((double)port->tx_bytes * sent);
        port->tx_packets = (int64_t)((double)port->tx_packets * sent);
    }
}

bool loom_write_snapshots(loom_observations *run, const char *folder, GError **error) {
    g_autofree const loom_port_row **ends = loom_link_ends(run, error);
    if (!ends)
        return false;
    if (g_file_test(folder, G_FILE_TEST_EXISTS))
        return loom_fail(error, LOOM_ERROR_INPUT, "%s exists: expected the name of a new folder",
                         folder);
    g_autoptr(loom_device_list) all = loom_device_list_new(run);
    leave_out_unsent(run);
    bool has_pfc = false;
    for (guint i = 0; i < run->ports->len; i++)
        has_pfc |= g_array_index(run->ports, loom_port_row, i).headroom_bytes > 0;
    for (int is_end = 0; is_end < 2; is_end++) {
        session moment = {.seconds = is_end * run->span / LOOM_SECOND, .has_pfc = has_pfc};
        g_autofree char *inner = g_build_filename(folder, is_end ? "after" : "before", NULL);
        if (g_mkdir_with_parents(inner, 0777) != 0)
            return loom_fail_to_write(error, inner);
        for (guint i = 0; i < all->devices->len; i++)
            if (!write_device(run, all->devices->pdata[i], ends, moment, inner, error))
                return false;
    }
    return true;
}

/* Reads the ns-3 HPCC simulator's flow file: a count, then a row for each flow. ConWeave's rows
 * have no port. */
#include "scenario/ns3_config.h"
#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"
#include "workloads/traffic/flow_files.h"

#include <math.h>
#include <string.h>

typedef struct {
    int64_t src;      /* a node's id in the topology file */
    int64_t dst;      /* a node's id in the topology file */
    int64_t priority; /* from 0 to 7 */
    int64_t dst_port;
    int64_t size; /* bytes */
    double start; /* seconds */
} flow_row;

#define LOOM_CONFIG flow_row
static const loom_param columns[] = {
    {LOOM_KEY(src), LOOM_RANK_NUMBER("0"), .help = ""},
    {LOOM_KEY(dst), LOOM_RANK_NUMBER("0"), .help = ""},
    {LOOM_KEY(priority), LOOM_RANGE(COUNT, "0", "7"), .help = ""},
    {LOOM_KEY(dst_port), LOOM_RANGE(COUNT, "0", "65535"), .help = ""},
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .help = ""},
    {LOOM_KEY(start), LOOM_RANGE(RATIO, "0", "2592000"), .help = "It is in seconds."},
    {0}};

typedef struct {
    loom_job *job;
    bool follows_priority; /* a row's priority gives its DSCP, as the job sets none */
    bool lacks_ports;
} reader;

/* The hosts' ids rise with their numbers. */
static bool find_host(const loom_graph *graph, const loom_lines *lines, int64_t *id,
                      GError **error) {
    uint32_t low = 0, high = graph->host_count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (loom_graph_vertex(graph, middle)->file_id < *id)
            low = middle + 1;
        else
            high = middle;
    }
    if (loom_graph_vertex(graph, low)->file_id != *id)
        return loom_refuse(error, &lines->place, "node %d is no host of the topology", (int)*id);
    *id = low;
    return true;
}

/* The simulator of DCQCN's authors has as many columns, but ends with a start and a stop. */
static bool ends_with_two_times(const loom_lines *lines) {
    const char *fifth = loom_lines_word(lines, 4);
    return lines->words->len == 6 && strchr(fifth, '.') &&
           g_ascii_strtod(fifth, NULL) < g_ascii_strtod(loom_lines_word(lines, 5), NULL);
}

static bool take_flow(void *context, const loom_lines *lines, GError **error) {
    reader *work = context;
    const loom_param without_port[] = {columns[0], columns[1], columns[2],
                                       columns[4], columns[5], {0}};
    if (!work->job->plan.flows) /* the first row decides */
        work->lacks_ports = lines->words->len == G_N_ELEMENTS(without_port) - 1;
    if (ends_with_two_times(lines))
        return loom_refuse(
            error, &lines->place,
            "flows with a count of packets, a start and a stop, as for ns3-rdma, are "
            "not read: expected src, dst, priority, dst_port, size and start");
    flow_row row = {0};
    if (!loom_lines_read_row(lines, work->lacks_ports ? without_port : columns, &row, error) ||
        !find_host(work->job->graph, lines, &row.src, error) ||
        !find_host(work->job->graph, lines, &row.dst, error))
        return false;
    loom_flow flow = {row.src,
                      row.dst,
                      row.size,
                      llround(row.start * (double)LOOM_SECOND),
                      .dst_port = (uint16_t)row.dst_port,
                      .has_dscp = work->follows_priority,
                      .dscp = (uint8_t)loom_ns3_dscp(row.priority)};
    return loom_job_add_flow(work->job, flow, &lines->place, error);
}

/* traffic_gen.py writes its true count over an estimate. If that was a digit longer, its last digit
 * stays behind. */
static int64_t mend_count(const loom_job *job, const loom_lines *lines, int64_t count) {
    g_autoptr(loom_lines) rest = loom_lines_new(g_strdup(lines->rest), "");
    int64_t rows = 0;
    for (; loom_lines_has_number(rest, 0) && rows <= count / 10; loom_lines_next(rest))
        rows++;
    if (rows == 0 || rows != count / 10)
        return count;
    loom_warn(job->scenario, &lines->place,
              "there are %s rows, so the count's last digit is taken for one that traffic_gen.py "
              "left behind",
              loom_show_count(rows).text);
    return rows;
}

bool loom_read_ns3_flows(loom_job *job, loom_lines *lines, GError **error) {
    static const loom_param header[] = {
        {.name = "flows", LOOM_RANGE(COUNT, "0", "1e9"), .help = ""}, {0}};
    loom_setting *dscp = loom_job_key(job, "dscp");
    reader work = {job, .follows_priority = !dscp->source};
    dscp->used = !work.follows_priority || job->plan.flows;
    int64_t count;
    return loom_lines_read_row(lines, header, &count, error) &&
           loom_lines_take_rows(lines, mend_count(job, lines, count), lines->place.line,
                                job->scenario, take_flow, &work, error);
}

/* The `flows` kind runs flows that the user lists, in the scenario or in a file. */
#include "scenario/formats/csv.h"
#include "scenario/formats/file.h"
#include "workloads/job/flow_list.h"
#include "workloads/job/kind.h"
#include "workloads/traffic/flow_files.h"

#include <string.h>

#define LOOM_CONFIG loom_flow
static const loom_param flow_params[] = {
    {LOOM_KEY(src), LOOM_RANK_NUMBER("0"), .help = "The sending rank."},
    {LOOM_KEY(dst), LOOM_RANK_NUMBER("0"), .help = "The receiving rank."},
    {LOOM_KEY(size), LOOM_MESSAGE_SIZE("0"), .help = "Payload to send."},
    {LOOM_KEY(start), LOOM_RANGE(TIME, "0s", "30d"), .fallback = "0s",
     .help = "When it is posted, from the start of the step."},
    {0}};
#undef LOOM_CONFIG

typedef struct {
    loom_setting *flows;
    const char *path;
    int start_unit; /* an index into the key's choices */
} flows_config;

#define LOOM_CONFIG flows_config
static const loom_param params[] = {
    {LOOM_KEY(flows), .type = LOOM_PARAM_GROUPS, .members = flow_params, .fallback = "",
     .help = "The flows. Each has a queue pair of its own."},
    {LOOM_KEY(path), .type = LOOM_PARAM_PATH, .fallback = "",
     .help = "A CSV file with the columns src, dst, size and, if wanted, start; a flow file of the "
             "ns-3 HPCC simulator; or a connection matrix of htsim."},
    {LOOM_KEY(start_unit), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"ps", "ns", "us", NULL}, .fallback = "ps",
     .help = "The unit of an htsim matrix's start times, which its versions disagree on. It "
             "defaults to us in a matrix with msg."},
    {0}};

static bool add_flow(void *job, loom_setting *entry, GError **error) {
    loom_flow flow = {0};
    return loom_read(entry, flow_params, &flow, error) &&
           loom_job_add_flow(job, flow, entry, error);
}

static bool is_lone_number(const loom_lines *lines) {
    const char *word = loom_lines_word(lines, 0);
    return lines->words->len == 1 && !word[strspn(word, "0123456789")];
}

/* The first lines tell the format. */
static bool read_file(loom_job *job, const flows_config *config, GError **error) {
    static const loom_time units[] = {1, LOOM_NS, LOOM_US};
    g_autofree char *text = loom_read_text(config->path, error);
    if (!text)
        return false;
    g_autoptr(loom_lines) lines = loom_lines_new(g_strdup(text), config->path);
    if (loom_lines_has(lines, 0, "Nodes") || loom_lines_has(lines, 0, "Connections"))
        return loom_read_htsim_matrix(job, lines, units[config->start_unit], error);
    if (loom_lines_has_number(lines, 0) && !strpbrk(loom_lines_word(lines, 0), ",;") &&
        (is_lone_number(lines) || !loom_csv_has_header(text, flow_params)))
        return loom_read_ns3_flows(job, lines, error);
    return loom_parse_csv(text, config->path, flow_params, job->scenario->warnings, add_flow, job,
                          error);
}

static bool build(loom_job *job, const void *data, GError **error) {
    const flows_config *config = data;
    for (guint i = 0; i < loom_groups_count(config->flows); i++)
        if (!add_flow(job, loom_groups_at(config->flows, i), error))
            return false;
    loom_job_key(job, "start_unit")->used = false;
    if (config->path && !read_file(job, config, error))
        return false;
    if (!job->plan.flows)
        return loom_refuse(error, job->keys,
                           "expected at least one flow, under flows or in the file at path");
    return loom_job_read_posting(job, error);
}

const loom_workload_ops loom_flows_workload = {
    {"flows", params, sizeof(flows_config), loom_posting_params}, build, true};

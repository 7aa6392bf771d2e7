/* Builds a job's program. Finishing it chooses the library, checks that ranks can reach each
 * other, and notes which settings have an effect. */
#include "workloads/tasks/program.h"

#include "sim/tally.h"
#include "workloads/collectives/hierarchy.h"
#include "workloads/collectives/msccl/msccl.h"
#include "workloads/collectives/nccl/nccl.h"
#include "workloads/job/kind.h"
#include "workloads/tasks/reach.h"
#include "workloads/tasks/reuse.h"

#define LOOM_CONFIG loom_job_settings
#define OF_COLLECTIVES(field) LOOM_FIELD(#field, collectives.field)
const loom_param loom_collective_params[] = {
    {OF_COLLECTIVES(library), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"auto", "plain", "nccl", NULL}, .fallback = "auto",
     .help = "plain: textbook algorithms, in rank order and with no software delay. auto: nccl for "
             "a model, or if `server` names a GPU or has several, unless the algorithm is one that "
             "NCCL lacks."},
    {OF_COLLECTIVES(algorithm), .type = LOOM_PARAM_CHOICE, .choices = loom_algorithm_names,
     .fallback = "auto",
     .help = "For collectives that it can do, as with NCCL_ALGO. auto: NCCL's choice; or if plain, "
             "direct for all-to-all and ring for the others. sharp: all-reduce in the switches."},
    {OF_COLLECTIVES(msccl), .type = LOOM_PARAM_PATHS, .fallback = "",
     .help = "Schedules in MSCCL's XML. The first that has a collective's operation, number of "
             "ranks and size is its algorithm."},
    {OF_COLLECTIVES(protocol), .type = LOOM_PARAM_CHOICE,
     .choices = (const char *const[]){"ll", "ll128", "simple", "auto", NULL}, .fallback = "auto",
     .help = "As with NCCL_PROTO. auto: NCCL's choice, or a schedule's own."},
    {OF_COLLECTIVES(channels), LOOM_RANGE(COUNT, "1", "64"), .fallback = "auto",
     .help = "Parts in which a collective runs side by side, each on its own connections. auto: "
             "NCCL's choice, or if plain 1; where hosts forward, enough for a ring on each cable."},
    {OF_COLLECTIVES(slice), LOOM_RANGE(SIZE, "1KiB", "16TiB"), .fallback = "auto",
     .help = "Largest message of a pipeline. auto: the protocol's; or if plain a ring's whole "
             "chunk, and 128KiB to 512KiB in a tree, broadcast or reduce."},
    {OF_COLLECTIVES(slots), LOOM_RANGE(COUNT, "1", "1048576"), .fallback = "8",
     .help = "A connection's buffer: with NCCL, the slices that its receiver clears to send; if "
             "plain, the messages that may be unacknowledged."},
    {OF_COLLECTIVES(pxn), .type = LOOM_PARAM_FLAG, .fallback = "true",
     .help = "Whether NCCL relays over NVLink to the GPU on the receiver's rail."},
    {OF_COLLECTIVES(hierarchical), .type = LOOM_PARAM_FLAG, .fallback = "false",
     .help = "Whether a collective across sites reduces inside each, exchanges between them, and "
             "gathers inside."},
    {OF_COLLECTIVES(reuse_above), LOOM_RANGE(COUNT, "0", "1000000000000"), .keyword = "never",
     .fallback = "100000",
     .help = "At flow and hybrid fidelity, a job whose collectives and sends come to more "
             "transfers between two ranks than this reuses those that recur, in place of "
             "simulating each. Where hybrid fidelity has no trains, a transfer counts as 100."},
    {LOOM_KEY(compute_speed), LOOM_RANGE(RATIO, "0.001", "1000"), .fallback = "1",
     .help = "Compute tasks run this many times as fast, as on another GPU."},
    {LOOM_KEY(compute_jitter), LOOM_RANGE(RATIO, "0", "1"), .fallback = "0",
     .help =
         "Each compute task's time varies at random, by this standard deviation over its mean."},
    {LOOM_KEY(stragglers), .type = LOOM_PARAM_NUMBERS, LOOM_RANK_NUMBER("0"), .fallback = "",
     .help = "Ranks whose compute is slow."},
    {LOOM_KEY(straggler_slowdown), LOOM_RANGE(RATIO, "1", "1000"), .fallback = "1.5",
     .help = "It takes this many times as long."},
    {0}};

void loom_program_begin(loom_job *job) {
    job->plan.program = g_new0(loom_program, 1);
    job->plan.program->graphs =
        g_ptr_array_new_with_free_func((GDestroyNotify)loom_task_graph_free);
    job->plan.program->groups =
        g_ptr_array_new_with_free_func((GDestroyNotify)loom_rank_group_free);
    job->plan.program->traffic = g_ptr_array_new_with_free_func(g_free);
    job->plan.program->lookups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    GArray *all =
        loom_program_group(job->plan.program, loom_program_add_group(job->plan.program, "all"))
            ->ranks;
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        g_array_append_val(all, rank);
}

void loom_program_free(loom_program *program) {
    g_ptr_array_unref(program->graphs);
    g_ptr_array_unref(program->groups);
    g_ptr_array_unref(program->traffic);
    g_ptr_array_unref(program->lookups);
    g_clear_pointer(&program->schedules, g_ptr_array_unref);
    g_clear_pointer(&program->reuse, loom_reuse_free);
    g_free(program->addresses);
    g_free(program->graph_of);
    g_free(program->group_of);
    g_free(program);
}

uint32_t loom_program_add_group(loom_program *program, const char *name) {
    g_ptr_array_add(program->groups, loom_rank_group_new(name));
    return program->groups->len - 1;
}

void loom_program_share_graphs(loom_job *job, uint32_t roles) {
    job->plan.program->roles = roles;
    job->plan.program->graph_of = g_new0(uint32_t, job->plan.ranks);
    job->plan.program->group_of = g_new0(uint32_t, (size_t)job->plan.ranks * roles);
}

void loom_program_split(loom_job *job, uint32_t role, const char *name, loom_colouring *colour,
                        const void *context) {
    loom_program *program = job->plan.program;
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++) {
        void *key = GUINT_TO_POINTER(colour(context, rank));
        uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(groups, key));
        if (index == 0)
            g_hash_table_insert(groups, key,
                                GUINT_TO_POINTER(index = loom_program_add_group(program, name)));
        g_array_append_val(loom_program_group(program, index)->ranks, rank);
        program->group_of[(size_t)rank * program->roles + role] = index;
    }
}

static const loom_schedule *chosen_schedule(const loom_program *program, loom_op op) {
    return loom_schedule_for(op, loom_algorithm_names[program->collectives.algorithm]);
}

const loom_schedule *loom_program_schedule(const loom_program *program, loom_op op) {
    const loom_schedule *chosen = chosen_schedule(program, op);
    return chosen ? chosen : loom_schedule_for(op, "auto");
}

/* What a survey of all the tasks has found. */
typedef struct {
    bool scheduled;      /* a user's schedule serves some task; the next seven are of the others */
    bool any;            /* some task is a collective */
    bool chosen;         /* the user's algorithm can do one of them */
    bool pipelined;      /* some schedule sends slices */
    bool reduces;        /* some task is an all-reduce */
    bool gathers;        /* some task is an all-gather or a reduce-scatter */
    bool point_to_point; /* some data goes straight from rank to rank */
    bool computes;       /* some compute takes time */
    bool takes_time;     /* anything does */
    bool has_phases;     /* some collective could run hierarchically */
    double transfers;    /* from rank to rank in a step, of exchanges that could be reused */
    double crowd_transfers; /* likewise of those that could be only in a crowd */
    bool has_strays;        /* some communication could be neither */
} usage;

static void survey_algorithm(const loom_program *program, const loom_task *task, usage *use) {
    bool is_collective = loom_task_is_collective(task);
    use->any |= is_collective;
    use->chosen |= is_collective && chosen_schedule(program, task->op) != NULL;
    use->pipelined |= loom_program_schedule(program, task->op)->pipelined;
    use->has_phases |= is_collective && !loom_op_goes_in_pairs(task->op);
    use->reduces |= task->op == LOOM_OP_ALL_REDUCE;
    use->gathers |= loom_op_suits_pat(task->op);
    use->point_to_point |= loom_op_goes_in_pairs(task->op);
}

static void survey_task(loom_job *job, uint32_t rank, const loom_task *task, double copies,
                        usage *use) {
    const GArray *members =
        loom_program_group(job->plan.program, loom_task_group(job->plan.program, rank, task))
            ->ranks;
    bool is_collective = loom_task_is_collective(task);
    job->plan.step_bytes +=
        copies * (double)task->bytes *
        (is_collective ? loom_op_bus_factor(task->op, members->len) : task->op == LOOM_OP_SEND);
    use->takes_time |=
        !task->empty &&
        (is_collective ? members->len > 1 : job->plan.program->roles || task->peer != rank);
    loom_msccl *schedule = loom_msccl_for(job->plan.program, members->len, task);
    if (schedule) {
        schedule->is_used = use->scheduled = use->has_strays = true;
        return;
    }
    survey_algorithm(job->plan.program, task, use);
    if (!job->network.replays || task->op == LOOM_OP_RECV)
        return;
    if (loom_reuse_covers(job, task->op))
        use->transfers += copies * (task->op == LOOM_OP_ALL_TO_ALL ? members->len - 1 : 1);
    else if (loom_reuse_covers_in_crowd(job, task->op))
        use->crowd_transfers += copies * (members->len - 1);
    else
        use->has_strays = true;
}

static void survey_rank(loom_job *job, uint32_t rank, double copies, usage *use) {
    const loom_task_graph *graph = loom_program_graph(job->plan.program, rank);
    for (uint32_t i = 0; i < graph->tasks->len; i++) {
        const loom_task *task = loom_task_at(graph, i);
        use->takes_time |= task->duration > 0;
        use->computes |= task->duration > 0 && task->kind == LOOM_TASK_COMPUTE;
        if (task->kind == LOOM_TASK_COMMUNICATION && task->op != LOOM_OP_GET)
            survey_task(job, rank, task, copies, use);
    }
}

/* Ranks that share a graph are surveyed once. */
static void survey(loom_job *job, usage *use) {
    const loom_program *program = job->plan.program;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        if (g_hash_table_add(seen, loom_program_graph(program, rank)))
            survey_rank(job, rank, (double)job->plan.ranks / program->graphs->len, use);
}

static bool choose_library(loom_job *job, GError **error) {
    loom_collective_config *config = &job->plan.program->collectives;
    const loom_setting *algorithm = loom_job_key(job, "algorithm");
    bool is_nvls = g_str_has_prefix(algorithm->text, "nvls");
    bool needs_nccl = is_nvls || g_str_equal(algorithm->text, "pat");
    bool is_foreign = g_strv_contains((const char *const[]){"halving_doubling", "pairwise", NULL},
                                      algorithm->text);
    if (config->library == LOOM_LIBRARY_AUTO)
        config->library = !is_foreign && (job->graph->machine.is_described || job->plan.wants_nccl)
                              ? LOOM_LIBRARY_NCCL
                              : LOOM_LIBRARY_PLAIN;
    if (loom_uses_nccl(job->plan.program) ? is_foreign : needs_nccl)
        return loom_refuse(error, algorithm, "%s needs library = \"%s\"", algorithm->text,
                           needs_nccl ? "nccl" : "plain");
    if (job->plan.program->matches_at_receiver)
        config->library = LOOM_LIBRARY_PLAIN;
    return !is_nvls ||
           (job->graph->machine.type->nvls_efficiency > 0 && job->plan.ranks_per_host > 1 &&
            job->settings.nvlink) ||
           loom_refuse(error, algorithm,
                       "%s needs several GPUs of a host, an h100 or later, on NVLink",
                       algorithm->text);
}

static void mark_used(const loom_job *job, usage use) {
    if (job->plan.program->matches_at_receiver)
        use = (usage){.computes = use.computes};
    bool is_nccl = loom_uses_nccl(job->plan.program);
    bool leaves_host = loom_rank_group_leaves_host(job, NULL);
    bool is_sliced =
        use.scheduled || (is_nccl ? leaves_host && (use.any || use.point_to_point) : use.pipelined);
    bool has_protocol = is_nccl && (use.pipelined || use.scheduled);
    const char *algorithm = loom_algorithm_names[job->plan.program->collectives.algorithm];
    const loom_key_use keys[] = {
        {"library", use.scheduled || use.any || use.point_to_point},
        {"algorithm", use.chosen || (use.reduces && loom_only_reduces(algorithm)) ||
                          (use.gathers && leaves_host && g_str_equal(algorithm, "pat"))},
        {"protocol", has_protocol},
        {"channels",
         is_nccl ? leaves_host && (!use.scheduled || use.any || use.point_to_point) : use.any},
        {"slice", is_sliced},
        {"slots", is_sliced},
        {"pxn", is_nccl && leaves_host && job->graph->machine.gpus > 1},
        {"hierarchical", use.has_phases && loom_job_has_hierarchy(job)},
        {"reuse_above", use.transfers > 0},
        {"compute_speed", use.computes},
        {"compute_jitter", use.computes},
        {"stragglers", use.computes},
        {"straggler_slowdown", use.computes && job->settings.stragglers.count},
        {0}};
    loom_job_mark_used(job, keys);
    if (has_protocol)
        loom_machine_use(&job->graph->machine, "ll_rate");
    if (is_nccl && use.pipelined && !loom_setting_is_given(loom_job_key(job, "protocol")))
        loom_machine_use(&job->graph->machine, "ll128");
    if (is_nccl && leaves_host)
        loom_machine_use(&job->graph->machine, "proxy_delay");
}

static bool is_offered_by_fabric(const loom_job *job) {
    loom_setting *key = loom_setting_find(job->scenario->root, "nic.sharp.by_default");
    if (!key || job->plan.program->collectives.algorithm != 0)
        return false;
    key->used = true;
    return g_str_equal(key->text, "true");
}

static void offer_sharp(loom_job *job) {
    bool is_asked_for =
        g_str_equal(loom_algorithm_names[job->plan.program->collectives.algorithm], "sharp");
    if (!is_asked_for && !is_offered_by_fabric(job))
        return;
    const char *obstacle = NULL;
    if (!job->network.runs_offloads)
        obstacle = "flow fidelity has no packets";
    else if (!loom_graph_is_flawless(job->graph))
        obstacle = "it has no recovery from what the links do to packets";
    else if (!loom_job_suits_sharp(job))
        obstacle = "it needs several hosts, with as many ranks each";
    else if (!job->settings.nvlink && job->plan.ranks_per_host > job->graph->machine.nics)
        obstacle = "without NVLink it needs a NIC for each rank";
    job->plan.program->has_sharp = !obstacle;
    if (obstacle && (is_asked_for || !job->network.runs_offloads))
        loom_warn(job->scenario, loom_job_key(job, "algorithm"),
                  "the hosts reduce in place of sharp, as %s", obstacle);
}

bool loom_program_configure(loom_job *job, GError **error) {
    if (job->plan.program->collectives.library != LOOM_LIBRARY_AUTO)
        return true;
    if (!loom_read(job->keys, loom_collective_params, &job->settings, error))
        return false;
    job->plan.program->collectives = job->settings.collectives;
    return choose_library(job, error) && loom_msccl_load_all(job, error);
}

bool loom_program_finish(loom_job *job, GError **error) {
    usage use = {0};
    if (!loom_program_configure(job, error))
        return false;
    survey(job, &use);
    loom_msccl_warn_of_unused(job);
    if (!loom_program_check_paths(job, error))
        return false;
    if (!use.takes_time && job->settings.steps > 1)
        return loom_refuse(error, loom_job_key(job, "steps"), "the job takes no time: expected 1");
    for (size_t i = 0; i < job->settings.stragglers.count; i++)
        if (job->settings.stragglers.at[i] >= job->plan.ranks)
            return loom_refuse(error, loom_job_key(job, "stragglers"),
                               "there is no rank %d: expected 0 to %u",
                               (int)job->settings.stragglers.at[i], job->plan.ranks - 1);
    if (job->plan.program->groups->len > LOOM_MOST_GROUPS)
        return loom_refuse(error, job->keys, "too large: expected at most %d groups of ranks",
                           LOOM_MOST_GROUPS);
    bool has_crowd = job->network.replays && job->network.replays->has_idle_links &&
                     job->is_alone && !use.has_strays &&
                     !job->plan.program->collectives.hierarchical;
    use.transfers += has_crowd ? use.crowd_transfers : 0;
    mark_used(job, use);
    int64_t most = job->plan.program->collectives.reuse_above;
    double cost = use.transfers * (double)job->settings.steps * MAX(job->network.transfer_cost, 1);
    if (most != LOOM_AUTO && cost > (double)most)
        job->plan.program->reuse = loom_reuse_new(has_crowd);
    if (use.reduces)
        offer_sharp(job);
    return true;
}

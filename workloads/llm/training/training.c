/* Builds a training job. The ranks of a stage share one task graph, or two if their experts'
 * loads differ. */
#include "topologies/faults/faults.h"
#include "workloads/collectives/msccl/msccl.h"
#include "workloads/job/kind.h"
#include "workloads/llm/training/stage.h"

static bool check_size(const loom_job *job, const loom_parallel_plan *plan, GError **error) {
    enum { MOST_IN_LAYER = 48, MOST_IN_ALL = 4 * LOOM_MOST_TASKS };
    const loom_llm *llm = plan->llm;
    double most = 0, all = 0;
    for (int64_t stage = 0; stage < llm->pp; stage++) {
        double parts = 2;
        for (int64_t i = 0; i < loom_plan_chunks_on_stage(plan); i++)
            parts += (double)plan->chunk_layers[loom_plan_chunk(plan, stage, i)];
        double tasks = parts * (double)plan->micro_batches * (MOST_IN_LAYER + 6 * (double)llm->cp);
        most = MAX(most, tasks);
        all += tasks;
    }
    return (most < LOOM_MOST_TASKS && all < MOST_IN_ALL) ||
           loom_refuse(error, loom_job_key(job, "global_batch"),
                       "%s micro-batches are too many tasks for one step: expected a smaller "
                       "batch, or a larger micro_batch or dp",
                       loom_show_count(plan->micro_batches).text);
}

/* A group keeps off NVLink if its ranks have the same place, each in a host of its own. */
static bool uses_nvlink(const loom_job *job, const loom_llm *llm, loom_role role) {
    const loom_program *program = job->plan.program;
    for (uint32_t rank = 0; loom_role_size(llm, role) > 1 && rank < job->plan.ranks; rank++) {
        uint32_t group = program->group_of[(size_t)rank * program->roles + role];
        uint32_t first = g_array_index(loom_program_group(program, group)->ranks, uint32_t, 0);
        if ((rank - first) % job->plan.ranks_per_host != 0)
            return true;
    }
    return false;
}

static bool ranks_compute_alike(const loom_job *job) {
    return job->settings.compute_speed == 1 && job->settings.compute_jitter == 0 &&
           job->settings.stragglers.count == 0 &&
           !loom_first_fault(job->graph, LOOM_SLOW_GPU, LOOM_SLOW_GPU);
}

/* Where rounds may be replayed, a known time may stand for a tensor-parallel collective.
 * For that each group must lie within a host, and nothing that runs beside the passes may use its
 * ranks' NVLinks. */
static loom_folding folding_for(const loom_job *job, const loom_parallel_plan *plan) {
    const loom_llm *llm = plan->llm;
    if (!job->network.replays || !loom_uses_nccl(job->plan.program) || !job->settings.nvlink ||
        job->settings.gpus.at || llm->tp == 1 || plan->tp_stride != 1 ||
        job->plan.ranks_per_host % llm->tp != 0 || !ranks_compute_alike(job) ||
        uses_nvlink(job, llm, LOOM_ROLE_PIPELINE) || llm->ep_overlap ||
        (llm->schedule == LOOM_DUALPIPE && llm->ep > 1))
        return LOOM_FOLDS_NOTHING;
    /* The time of a user's schedule is known only by simulating it. */
    if (loom_msccl_has_ranks(job->plan.program, llm->tp))
        return LOOM_FOLDS_NOTHING;
    /* The group's ranks must have one graph. */
    if (llm->expert_skew > 1 && loom_llm_expert_span(llm) > 1)
        return LOOM_FOLDS_NOTHING;
    bool shards_do =
        uses_nvlink(job, llm, LOOM_ROLE_SHARD) || uses_nvlink(job, llm, LOOM_ROLE_EXPERT_DATA);
    if (shards_do && llm->zero == 3)
        return LOOM_FOLDS_NOTHING;
    return shards_do || uses_nvlink(job, llm, LOOM_ROLE_REPLICA) ? LOOM_FOLDS_UNTIL_REDUCING
                                                                 : LOOM_FOLDS_ALL;
}

static void add_graph(loom_job *job, const loom_parallel_plan *plan, loom_folding folding,
                      int64_t number, double load) {
    const loom_llm *llm = plan->llm;
    const loom_roofline roofline = {&job->graph->machine, llm,
                                    (double)llm->micro_batch * (double)llm->sequence /
                                        (double)llm->cp};
    loom_stage stage = {
        .writer = loom_task_writer_begin(),
        .plan = plan,
        .llm = llm,
        .machine = roofline.machine,
        .job = job,
        .folding = folding,
        .number = number,
        .load = load,
        .tokens = roofline.tokens,
        .activation_bytes = 2 * roofline.tokens * (double)llm->hidden,
        .costs = loom_training_costs(&roofline, load),
        .dense_mlp = loom_training_costs(
                         &(loom_roofline){roofline.machine, &plan->dense, roofline.tokens}, 1)
                         .mlp,
        .last_reduction = LOOM_NO_TASK};
    g_autoptr(GArray) passes = loom_schedule_passes(plan, number);
    loom_stage_step(&stage, passes);
    loom_task_writer_end(&stage.writer);
    g_ptr_array_add(job->plan.program->graphs, stage.writer.graph);
    loom_memory_use memory = loom_stage_memory(plan, number, passes, load);
    stage.writer.graph->memory_bytes = loom_memory_total(memory);
    if (loom_memory_total(memory) > loom_memory_total(job->plan.row.memory))
        job->plan.row.memory = memory;
}

static bool check_memory(loom_job *job, const loom_llm *llm, GError **error) {
    const char *advice =
        2 * job->plan.row.memory.activations > loom_memory_total(job->plan.row.memory)
            ? "recomputation, a smaller micro_batch, or more tp or cp would help most"
            : "a higher zero, or more tp or pp would help most";
    return loom_job_check_memory(job, llm->must_fit, "the plan does not fit", advice, error);
}

static bool build(loom_job *job, const loom_parallel_plan *plan, GError **error) {
    const loom_llm *llm = plan->llm;
    uint32_t kinds = llm->expert_skew > 1 ? 2 : 1;
    const loom_machine *machine = &job->graph->machine;
    double peak = loom_peak_flops(machine, llm->precision);
    job->plan.row = (loom_job_row){.stages = (uint32_t)llm->pp,
                                   .tokens = llm->global_batch * llm->sequence,
                                   .model_flops = loom_llm_step_flops(llm),
                                   .peak_flops = peak * job->plan.ranks,
                                   .capacity_bytes = machine->memory};
    g_strlcpy(job->plan.row.precision, loom_precision_names[llm->precision],
              sizeof job->plan.row.precision);
    loom_plan_state_range(job, llm);
    loom_program_begin(job);
    if (!loom_program_configure(job, error))
        return false;
    job->plan.row.peak_flops *= job->settings.compute_speed;
    loom_plan_split_ranks(job, plan);
    loom_folding folding = folding_for(job, plan);
    for (int64_t stage = 0; stage < llm->pp; stage++) {
        add_graph(job, plan, folding, stage, llm->expert_skew);
        if (kinds > 1)
            add_graph(job, plan, folding, stage,
                      loom_skew_of_rest(llm->expert_skew, (uint32_t)llm->ep));
    }
    for (uint32_t rank = 0; rank < job->plan.ranks; rank++)
        job->plan.program->graph_of[rank] =
            loom_plan_stage(plan, rank) * kinds + (kinds > 1 && !loom_plan_is_busiest(plan, rank));
    return check_memory(job, llm, error) && loom_program_finish(job, error);
}

bool loom_llm_build_training(loom_job *job, loom_llm *llm, GError **error) {
    loom_parallel_plan plan;
    bool is_built = loom_plan_make(job, llm, &plan, error) && check_size(job, &plan, error) &&
                    build(job, &plan, error);
    g_free(plan.chunk_layers);
    return is_built;
}

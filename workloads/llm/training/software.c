/* What each training framework usually does, and how fast its kernels run. */
#include "workloads/job/kind.h"
#include "workloads/llm/training/plan.h"

#include <gsl/gsl_cdf.h>

const char *const loom_software_names[] = {"typical",    "megatron", "nemo", "fsdp",
                                           "torchtitan", "nanotron", NULL};

/* From each one's source, or its recipes. The fields are those of loom_llm. */
static const struct {
    int64_t zero;
    int64_t gradient_bits;
    loom_tp_overlap tp_overlap;
    bool pp_overlap;
    bool dp_overlap;
    bool gather_overlap;
    loom_software_habits habits;
} usual[] = {
    /* typical */
    {0, 16, LOOM_BACKWARD_OVERLAP, .dp_overlap = true},
    /* megatron */
    {0, 16, LOOM_BACKWARD_OVERLAP, .habits = {.fuses_gradients = true}},
    /* nemo */
    {1, 16, LOOM_FULL_OVERLAP, .pp_overlap = true, .dp_overlap = true, .gather_overlap = true,
     .habits = {.fuses_gradients = true, .prefers_deepep = true}},
    /* fsdp */
    {3, 16, LOOM_EXPOSED, .dp_overlap = true},
    /* torchtitan */
    {3, 32, LOOM_EXPOSED, .dp_overlap = true, .habits = {.selective_share = 0.5}},
    /* nanotron */
    {0, 32, LOOM_BACKWARD_OVERLAP, .dp_overlap = true,
     .habits = {.balances_stages = true, .never_scatters = true}},
};

/* validation/fit/steps.py fits these to published runs. */
static const loom_software_speeds speeds[] = {
    {0.64, 0.87, 0.76, 3080 * LOOM_US}, /* typical */
    {1.04, 1.19, 0.80, 3220 * LOOM_US}, /* megatron */
    {1.10, 1.14, 0.70, 2800 * LOOM_US}, /* nemo */
    {0.44, 0.72, 0.78, 3090 * LOOM_US}, /* fsdp */
    {0.52, 0.80, 0.77, 3080 * LOOM_US}, /* torchtitan */
    {0.43, 0.65, 0.77, 3250 * LOOM_US}, /* nanotron */
};
/* Before Hopper, all have much the same kernel for attention as the tables do. */
#define EARLY_ATTENTION_SPEED 0.94

static double or_else(double setting, double automatic) {
    return setting == LOOM_AUTO ? automatic : setting;
}

static void settle_speeds(const loom_machine *machine, loom_llm *llm) {
    const loom_software_speeds *given = &machine->software, *own = &speeds[llm->software];
    llm->speeds = (loom_software_speeds){
        or_else(given->attention, machine->fp8_flops ? own->attention : EARLY_ATTENTION_SPEED),
        or_else(given->elementwise, own->elementwise), or_else(given->experts, own->experts),
        given->layer_floor == LOOM_AUTO ? own->layer_floor : given->layer_floor};
}

static void settle_plan(loom_llm *llm) {
    int own = llm->software;
    llm->habits = usual[own].habits;
    bool keeps_gradients = llm->schedule != LOOM_1F1B || llm->ep_overlap;
    if (llm->zero == LOOM_AUTO)
        llm->zero = keeps_gradients ? MIN(usual[own].zero, 1) : usual[own].zero;
    if (llm->gradient_bits == LOOM_AUTO)
        llm->gradient_bits = usual[own].gradient_bits;
    if (llm->tp_overlap == LOOM_USUAL_OVERLAP)
        llm->tp_overlap = (int)usual[own].tp_overlap;
    loom_decide(&llm->pp_overlap, usual[own].pp_overlap);
    loom_decide(&llm->dp_overlap,
                usual[own].dp_overlap && !(llm->habits.never_scatters && llm->zero == 1));
    loom_decide(&llm->gather_overlap, usual[own].gather_overlap);
    /* PyTorch's pipelines keep a stage's weights whole for all its micro-batches. */
    loom_decide(&llm->reshard, usual[own].zero != 3 || llm->pp == 1);
}

void loom_software_settle(loom_job *job, loom_llm *llm) {
    const loom_machine *machine = &job->graph->machine;
    settle_plan(llm);
    settle_speeds(machine, llm);
    job->plan.speeds = llm->speeds;
    job->plan.speeds.experts *= llm->experts > 0;
    /* This is Blom's estimate of the largest of so many normal draws. */
    double ranks = job->plan.ranks;
    llm->pace =
        1 / (1 + machine->speed_spread * gsl_cdf_ugaussian_Pinv((ranks - 0.375) / (ranks + 0.25)));
}

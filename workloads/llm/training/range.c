/* Says how far a predicted step may be from a real one. docs/accuracy.md has the method. */
#include "workloads/job/kind.h"
#include "workloads/llm/training/plan.h"

/* Four in five published runs were within a factor of 1.16 of their prediction when their
 * organisation was left out of the fit, and of 1.4 with experts. The first is rounded up, as the
 * model's form was chosen with them all in view. */
#define DENSE_UNCERTAINTY 0.2
#define EXPERT_UNCERTAINTY 0.4

/* The extremes of the measured runs. */
enum { MOST_GPUS = 16384, LEAST_SEQUENCE = 512, MOST_SEQUENCE = 262144, LEAST_HIDDEN = 768 };

static const char *unmeasured(const loom_job *job, const loom_llm *llm) {
    const loom_machine *machine = &job->graph->machine;
    const struct {
        const char *what;
        bool holds;
    } limits[] = {
        {"the V100", g_str_equal(machine->type->name, "v100")},
        {"over 16,384 GPUs", job->plan.ranks > MOST_GPUS},
        {"sequences over 262,144 tokens", llm->sequence > MOST_SEQUENCE},
        {"sequences under 512 tokens", llm->sequence < LEAST_SEQUENCE},
        {"a hidden size under 768", llm->hidden < LEAST_HIDDEN},
        {"a schedule other than 1f1b", llm->schedule != LOOM_1F1B},
        {"experts in fp4", llm->experts && llm->precision == LOOM_FP4},
        {"experts before the H100", llm->experts && !machine->fp8_flops},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (limits[i].holds)
            return limits[i].what;
    return "";
}

void loom_plan_state_range(loom_job *job, const loom_llm *llm) {
    loom_job_row *row = &job->plan.row;
    const loom_machine *machine = &job->graph->machine;
    double given = llm->experts ? machine->expert_uncertainty : machine->step_uncertainty;
    double usual = llm->experts ? EXPERT_UNCERTAINTY : DENSE_UNCERTAINTY;
    row->range_factor = 1 + (given == LOOM_AUTO ? usual : given);
    g_strlcpy(row->unmeasured, unmeasured(job, llm), sizeof row->unmeasured);
}

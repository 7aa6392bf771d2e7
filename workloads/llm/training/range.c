/* Says how far a predicted step may be from a real one. docs/accuracy.md has the method. */
#include "workloads/job/kind.h"
#include "workloads/llm/training/plan.h"

/* Four in five published runs were within a factor of 1.16 of their prediction when their
 * organisation was left out of the fit, and of 1.4 with experts. The first is rounded up, as the
 * model's form was chosen with them all in view. */
#define DENSE_UNCERTAINTY 0.2
#define EXPERT_UNCERTAINTY 0.4
/* The same after a calibration on another model with experts. */
#define OTHER_EXPERTS_UNCERTAINTY 0.8

/* The extremes of the measured runs. */
enum { MOST_GPUS = 16384, LEAST_SEQUENCE = 512, MOST_SEQUENCE = 262144, LEAST_HIDDEN = 768 };

static const char *unmeasured(const loom_job *job, const loom_llm *llm) {
    const loom_machine *machine = &job->graph->machine;
    const struct {
        const char *what;
        bool holds;
    } limits[] = {
        {"kernels beyond the GPU's peak", loom_share_of_peak(machine) > 1},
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

/* A calibration holds only for jobs that agree in this. */
static const char *setup_of(const loom_job *job, const loom_llm *llm) {
    g_autoptr(GString) text = g_string_new(job->graph->machine.type->name);
    g_string_append_printf(text, " with %s", loom_software_names[llm->software]);
    if (llm->experts)
        g_string_append_printf(text, " and %d experts of %d x %d", (int)llm->experts,
                               (int)llm->hidden, (int)llm->ffn);
    return g_intern_string(text->str);
}

void loom_plan_state_range(loom_job *job, const loom_llm *llm) {
    loom_job_row *row = &job->plan.row;
    const loom_machine *machine = &job->graph->machine;
    double given = llm->experts ? machine->expert_uncertainty : machine->step_uncertainty;
    double usual = llm->experts ? EXPERT_UNCERTAINTY : DENSE_UNCERTAINTY;
    double uncertainty = given == LOOM_AUTO ? usual : given;
    job->plan.setup = setup_of(job, llm);
    loom_machine_use(machine, "calibrated_on");
    if (machine->calibrated_on && machine->calibrated_on[0] &&
        !g_strv_contains(machine->calibrated_on, job->plan.setup)) {
        loom_warn(job->scenario, loom_setting_find(machine->settings, "calibrated_on"),
                  "this job is %s, for which the calibration may be worse than none",
                  job->plan.setup);
        uncertainty = MAX(uncertainty, llm->experts ? OTHER_EXPERTS_UNCERTAINTY : usual);
    }
    row->range_factor = 1 + uncertainty;
    g_strlcpy(row->unmeasured, unmeasured(job, llm), sizeof row->unmeasured);
}

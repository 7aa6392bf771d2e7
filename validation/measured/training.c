/* These cases score published training runs as a stranger's cluster would: with constants that were
 * fitted without them, or after a calibration on one of them. */
#include "validation/measured/measured.h"

#include <math.h>

#define RANGE_SHARE 0.8

static void apply_fold(loom_measurement *sample) {
    for (const loom_fold_constants *own = loom_folds; own->set; own++)
        if (g_str_equal(own->set, sample->set) && g_str_equal(own->software, sample->software) &&
            g_str_equal(own->gpu, sample->gpu))
            sample->preset = g_strdup_printf(
                "server = { sustained_clock = %g; attention_speed = %g; elementwise_speed = %g; "
                "expert_speed = %g; layer_floor = \"%gms\"; };",
                own->clock, own->attention, own->elementwise, own->experts, own->layer_floor_ms);
}

static bool gather_left_out(GArray *samples, const char *data, GError **error) {
    enum { COSTLY_IN_SET = 12 };
    if (!loom_gather_training_runs(samples, data, error))
        return false;
    loom_samples_thin_out(samples, COSTLY_IN_SET);
    for (guint i = 0; i < samples->len; i++)
        if (!loom_sample_at(samples, i)->left_out)
            apply_fold(loom_sample_at(samples, i));
    return true;
}

/* The scored samples of one kind, each weighed so that every set counts the same. */
typedef struct {
    const loom_measurement *sample;
    double weight;
    double factor; /* by which it is off, either way */
} weighed_sample;

static int by_factor(const void *a, const void *b) {
    double first = ((const weighed_sample *)a)->factor,
           second = ((const weighed_sample *)b)->factor;
    return (first > second) - (first < second);
}

static GArray *weigh(const GArray *samples, const char *prefix) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(weighed_sample));
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    for (guint i = sets->len; i-- > 0;)
        if (!g_str_has_prefix(sets->pdata[i], prefix))
            g_ptr_array_remove_index(sets, i);
    for (guint set = 0; set < sets->len; set++) {
        g_autoptr(GPtrArray) members = loom_samples_in(samples, sets->pdata[set]);
        for (guint i = 0; i < members->len; i++) {
            const loom_measurement *own = members->pdata[i];
            g_array_append_vals(all,
                                &(weighed_sample){own, 1.0 / sets->len / members->len,
                                                  exp(fabs(log(own->simulated / own->measured)))},
                                1);
        }
    }
    g_array_sort(all, by_factor);
    return all;
}

/* The factor within which four in five of the other sets' rows are. */
static double factor_without(const GArray *all, const char *set) {
    const weighed_sample *rows = (const weighed_sample *)all->data;
    double whole = 0, sum = 0;
    for (guint i = 0; i < all->len; i++)
        whole += rows[i].sample->set == set ? 0 : rows[i].weight;
    for (guint i = 0; whole > 0 && i < all->len; i++)
        if (rows[i].sample->set != set && (sum += rows[i].weight) >= RANGE_SHARE * whole)
            return rows[i].factor;
    return NAN;
}

typedef struct {
    double error; /* its mean size */
    double bias;
    double in_range;        /* the share of rows within their 80% range */
    double in_others_range; /* the same, if that came from the other sets alone */
    double width;           /* of the widest range, upwards */
    double factor;          /* within which four in five are */
} kind_score;

static kind_score score_kind(const GArray *samples, const char *prefix) {
    g_autoptr(GArray) all = weigh(samples, prefix);
    if (all->len == 0)
        return (kind_score){NAN, NAN, NAN, NAN, NAN, NAN};
    kind_score score = {.factor = factor_without(all, NULL)};
    for (guint i = 0; i < all->len; i++) {
        const weighed_sample *row = &g_array_index(all, weighed_sample, i);
        const loom_measurement *own = row->sample;
        double others = factor_without(all, own->set);
        score.error += row->weight * fabs(own->simulated / own->measured - 1);
        score.bias += row->weight * (own->simulated / own->measured - 1);
        score.in_range += row->weight * (own->measured >= own->low && own->measured <= own->high);
        score.in_others_range += isnan(others) ? NAN : row->weight * (row->factor <= others);
        score.width = fmax(score.width, own->high / own->simulated - 1);
    }
    return score;
}

/* How much slower than the best measured plan of a sweep is the plan that is simulated fastest. */
static void add_rankings(const GArray *samples, GArray *headlines) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    double sum = 0, worst = NAN, sweeps = 0;
    for (guint i = 0; i < samples->len; i++) {
        const loom_measurement *first = loom_sample_at(samples, i), *chosen = first;
        if (first->left_out || !first->sweep || !g_hash_table_add(seen, (char *)first->sweep))
            continue;
        double best = first->measured;
        guint plans = 1;
        for (guint j = i + 1; j < samples->len; j++) {
            const loom_measurement *own = loom_sample_at(samples, j);
            if (own->left_out || own->sweep != first->sweep)
                continue;
            plans++;
            best = fmin(best, own->measured);
            chosen = own->simulated < chosen->simulated ? own : chosen;
        }
        if (plans == 1)
            continue;
        sweeps++;
        sum += chosen->measured / best - 1;
        worst = fmax(worst, chosen->measured / best - 1);
    }
    loom_headlines_add(headlines, "The plan ranked first, behind the best: mean", sum / sweeps, NAN,
                       0.1);
    loom_headlines_add(headlines, "The same, in the worst sweep", worst, NAN, 0.1);
}

static void conclude_left_out(const GArray *samples, GArray *headlines) {
    kind_score dense = score_kind(samples, "dense"), experts = score_kind(samples, "experts");
    loom_headlines_add(headlines, "Dense: mean error", dense.error, NAN, 0.15);
    loom_headlines_add(headlines, "Dense: bias", dense.bias, -0.05, 0.05);
    loom_headlines_add(headlines, "Dense: four in five rows are within", dense.factor - 1, NAN,
                       NAN);
    loom_headlines_add(headlines, "Dense: the 80% range reaches up by", dense.width, NAN, 0.25);
    loom_headlines_add(headlines, "Dense: rows in that range", dense.in_range, 0.7, 0.9);
    loom_headlines_add(headlines, "Dense: rows in a range from the other sets",
                       dense.in_others_range, 0.7, 0.9);
    loom_headlines_add(headlines, "Experts: mean error", experts.error, NAN, 0.2);
    loom_headlines_add(headlines, "Experts: bias", experts.bias, NAN, NAN);
    loom_headlines_add(headlines, "Experts: four in five rows are within", experts.factor - 1, NAN,
                       NAN);
    loom_headlines_add(headlines, "Experts: rows in the 80% range", experts.in_range, 0.7, 0.9);
    loom_headlines_add(headlines, "Experts: rows in a range from the other sets",
                       experts.in_others_range, 0.7, 0.9);
    add_rankings(samples, headlines);
}

const loom_measured_case loom_training_case = {
    .name = "training",
    .title = "Step times on A100 to GB300, with each set left out of the fit",
    .source = "runs published by NVIDIA, Meta, Trainy, MosaicML and Hugging Face",
    .quantity = "Step time (s)",
    .pace = LOOM_SLOW,
    .gather = gather_left_out,
    .conclude = conclude_left_out,
    .targets = (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0}}};

static bool gather_by_cluster(GArray *samples, const char *data, GError **error) {
    if (!loom_gather_training_runs(samples, data, error))
        return false;
    for (guint i = 0; i < samples->len; i++) {
        loom_measurement *own = loom_sample_at(samples, i);
        own->set = own->cluster;
        if (!own->left_out && own->is_costly)
            own->left_out = "too long to simulate";
    }
    return true;
}

/* Each cluster is calibrated on its middle row, which is then not scored. */
static bool calibrate_clusters(GArray *samples, const char *data G_GNUC_UNUSED,
                               const loom_store *store, const loom_launcher *launcher,
                               GError **error) {
    g_autoptr(GPtrArray) sets = loom_sample_sets(samples);
    for (guint i = 0; i < sets->len; i++) {
        g_autoptr(GPtrArray) members = loom_samples_in(samples, sets->pdata[i]);
        loom_measurement *middle = members->pdata[members->len / 2];
        g_autofree char *time = g_strdup_printf("--step-time=%gs", middle->measured);
        g_autoptr(GError) refusal = NULL;
        g_autofree char *preset =
            members->len > 1
                ? loom_calibrated_preset(middle->scenario, (const char *const[]){time, NULL}, store,
                                         launcher, &refusal)
                : NULL;
        if (refusal && refusal->code != LOOM_ERROR_INPUT) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
        for (guint j = 0; j < members->len; j++) {
            loom_measurement *own = members->pdata[j];
            own->preset = g_strdup(preset);
            own->left_out = refusal ? "its cluster's calibration was refused" : NULL;
        }
        middle->left_out =
            members->len > 1 ? "it was calibrated on" : "its cluster has no other run";
    }
    return true;
}

static void conclude_calibrated(const GArray *samples, GArray *headlines) {
    kind_score dense = score_kind(samples, "dense"), experts = score_kind(samples, "experts");
    loom_headlines_add(headlines, "Dense: mean error", dense.error, NAN, 0.06);
    loom_headlines_add(headlines, "Dense: four in five rows are within", dense.factor - 1, NAN,
                       NAN);
    loom_headlines_add(headlines, "Dense: rows in the 80% range", dense.in_range, 0.7, 0.9);
    loom_headlines_add(headlines, "Experts: mean error", experts.error, NAN, 0.06);
    loom_headlines_add(headlines, "Experts: four in five rows are within", experts.factor - 1, NAN,
                       NAN);
    loom_headlines_add(headlines, "Experts: rows in the 80% range", experts.in_range, 0.7, 0.9);
}

const loom_measured_case loom_calibrated_case = {
    .name = "calibrated",
    .title = "Step times after a calibration on one run of the same cluster and software",
    .source = "runs published by NVIDIA, Meta, Trainy, MosaicML and Hugging Face",
    .quantity = "Step time (s)",
    .pace = LOOM_SLOW,
    .gather = gather_by_cluster,
    .calibrate = calibrate_clusters,
    .conclude = conclude_calibrated,
    .targets = (const loom_target[]){{"*", LOOM_MEAN_ERROR, 0}}};

/* Chooses the constants that observations determine, and fits them by the method of Gauss and
 * Newton. A *point* has a number for each constant: how many of its plausible changes it has made.
 * Errors are logarithms, of a simulated time over the measured one. */
#include "studies/calibrate/calibrate.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_linalg.h>
#include <math.h>

#define NOISE 0.03        /* by which measurements of one thing differ */
#define LEAST_EFFECT 0.06 /* of a plausible change, for it to be determined */
#define LEAST_GAIN 0.002  /* in the mean error, for a step or a constant to be worth it */
#define DAMPING 1e-4      /* keeps a constant still where it has no effect */
#define LATER_PROBE 0.3   /* of a plausible change, for the slopes after the first */
enum { MOST_CONSTANTS = 8, MOST_STEPS = 8, MOST_HALVINGS = 3 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_vector, gsl_vector_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)

typedef struct {
    double at[MOST_CONSTANTS];
} fit_point;

typedef struct {
    loom_fit *fit;
    const loom_setting *preset;
    loom_store *store;
    const loom_launcher *launcher;
    guint count; /* of observations */
} fitter;

char *loom_constant_text(const loom_constant *constant, double value) {
    return g_strdup_printf("%.4g%s", value, constant->unit);
}

static double value_at(const loom_constant *constant, double changes) {
    return constant->start * CLAMP(pow(constant->change, changes), constant->least, constant->most);
}

static void place_constants(const loom_fit *fit, fit_point point, loom_setting *root) {
    for (guint i = 0; i < fit->constants->len; i++) {
        const loom_constant *own = loom_constant_at(fit, i);
        g_autofree char *text = loom_constant_text(own, value_at(own, point.at[i]));
        if (point.at[i] != 0)
            loom_setting_place(root, own->key, loom_setting_new(LOOM_VALUE, NULL, text))->bare =
                !*own->unit;
    }
}

/* Runs all the points together. Returns a row of errors for each. */
static gsl_matrix *simulate(const fitter *self, const fit_point *points, guint count,
                            GError **error) {
    g_autoptr(GPtrArray) ids = loom_strings_new();
    for (guint i = 0; i < count * self->count; i++) {
        g_autoptr(loom_setting) root =
            loom_setting_copy(loom_observation_at(self->fit, i % self->count)->root);
        loom_setting_merge(root, loom_setting_copy(self->preset));
        place_constants(self->fit, points[i / self->count], root);
        char *id = loom_store_add(self->store, root, error);
        if (!id)
            return NULL;
        g_ptr_array_add(ids, id);
    }
    g_autoptr(GPtrArray) wanted = loom_store_review(self->store, ids, self->launcher->time_limit);
    if (!loom_store_run(self->store, wanted, self->launcher, error))
        return NULL;
    g_autoptr(gsl_matrix) errors = gsl_matrix_alloc(count, self->count);
    for (guint i = 0; i < count * self->count; i++) {
        const loom_observation *own = loom_observation_at(self->fit, i % self->count);
        const json_t *note = loom_store_note(self->store, ids->pdata[i]);
        double time = loom_note_metric(note, own->metric);
        if (!g_str_equal(loom_note_status(note), "completed") || !(time > 0)) {
            (void)loom_fail(error, LOOM_ERROR_JOB, "%s: its run is %s, and gives no time: %s",
                            own->label, loom_note_status(note), loom_json_text_at(note, "message"));
            return NULL;
        }
        errors->data[i] = log(time / own->measured);
    }
    return g_steal_pointer(&errors);
}

static bool errors_at(const fitter *self, fit_point point, gsl_vector *errors, GError **error) {
    g_autoptr(gsl_matrix) row = simulate(self, &point, 1, error);
    return row && gsl_matrix_get_row(errors, row, 0) == GSL_SUCCESS;
}

static double mean_size(const gsl_vector *errors) {
    return gsl_blas_dasum(errors) / (double)errors->size;
}

/* Returns a row for each constant: what a plausible change does to each error. */
static gsl_matrix *slopes_at(const fitter *self, fit_point point, const gsl_vector *errors,
                             double probe, GError **error) {
    guint count = self->fit->constants->len;
    fit_point probes[MOST_CONSTANTS];
    for (guint i = 0; i < count; i++) {
        probes[i] = point;
        probes[i].at[i] += loom_constant_at(self->fit, i)->left_why ? 0 : probe;
    }
    gsl_matrix *slopes = simulate(self, probes, count, error);
    for (guint i = 0; slopes && i < count; i++) {
        gsl_vector_view row = gsl_matrix_row(slopes, i);
        gsl_vector_sub(&row.vector, errors);
        gsl_vector_scale(&row.vector, 1 / probe);
    }
    return slopes;
}

static double length_of_row(gsl_matrix *matrix, guint index) {
    gsl_vector_view row = gsl_matrix_row(matrix, index);
    return gsl_blas_dnrm2(&row.vector);
}

/* Takes the constant with the largest effect, and from the others' effects what that one could
 * also do. Beyond the first, each needs two observations, so that errors remain to be seen. */
static void choose(const fitter *self, gsl_matrix *slopes) {
    guint count = self->fit->constants->len;
    g_autoptr(gsl_matrix) left = gsl_matrix_alloc(count, self->count);
    gsl_matrix_memcpy(left, slopes);
    for (guint i = 0; i < count; i++)
        loom_constant_at(self->fit, i)->left_why =
            length_of_row(left, i) < LEAST_EFFECT
                ? "the measurements hardly depend on it"
                : "the measurements cannot tell it from the others";
    for (guint chosen = 0; chosen < MAX(self->count / 2, 1); chosen++) {
        guint best = 0;
        for (guint i = 1; i < count; i++)
            best = length_of_row(left, i) > length_of_row(left, best) ? i : best;
        double length = length_of_row(left, best);
        if (length < LEAST_EFFECT)
            break;
        loom_constant_at(self->fit, best)->left_why = NULL;
        gsl_vector_view taken = gsl_matrix_row(left, best);
        for (guint i = 1; i <= count; i++) { /* itself last */
            gsl_vector_view row = gsl_matrix_row(left, (best + i) % count);
            double common;
            gsl_blas_ddot(&row.vector, &taken.vector, &common);
            gsl_blas_daxpy(-common / (length * length), &taken.vector, &row.vector);
        }
    }
    for (guint i = 0; i < count; i++) {
        gsl_vector_view row = gsl_matrix_row(slopes, i);
        gsl_vector_scale(&row.vector, !loom_constant_at(self->fit, i)->left_why);
    }
}

/* Large errors weigh less, so that the mean size of the errors is least, and not their square. */
static fit_point best_move(gsl_matrix *slopes, const gsl_vector *errors) {
    size_t count = slopes->size1;
    g_autoptr(gsl_matrix) normal = gsl_matrix_alloc(count, count);
    gsl_matrix_set_identity(normal);
    gsl_matrix_scale(normal, DAMPING);
    fit_point move = {0};
    gsl_vector_view solution = gsl_vector_view_array(move.at, count);
    for (size_t i = 0; i < errors->size; i++) {
        gsl_vector_view slope = gsl_matrix_column(slopes, i);
        double own = gsl_vector_get(errors, i), weight = 1 / fmax(fabs(own), NOISE);
        gsl_blas_dger(weight, &slope.vector, &slope.vector, normal);
        gsl_blas_daxpy(-weight * own, &slope.vector, &solution.vector);
    }
    gsl_linalg_cholesky_decomp1(normal);
    gsl_linalg_cholesky_svx(normal, &solution.vector);
    return move;
}

static fit_point moved(const loom_fit *fit, fit_point point, fit_point move, double share) {
    for (guint i = 0; i < fit->constants->len; i++) {
        const loom_constant *own = loom_constant_at(fit, i);
        point.at[i] =
            log(value_at(own, point.at[i] + share * move.at[i]) / own->start) / log(own->change);
    }
    return point;
}

/* Makes as much of the best move as lessens the errors, if any does. */
static bool descend(const fitter *self, gsl_matrix *slopes, fit_point *point, gsl_vector *errors,
                    GError **error) {
    fit_point move = best_move(slopes, errors);
    g_autoptr(gsl_vector) tried = gsl_vector_alloc(self->count);
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        fit_point next = moved(self->fit, *point, move, ldexp(1, -halvings));
        if (!errors_at(self, next, tried, error))
            return false;
        if (mean_size(tried) < mean_size(errors)) {
            *point = next;
            gsl_vector_memcpy(errors, tried);
            break;
        }
    }
    return true;
}

static bool search(const fitter *self, fit_point *point, gsl_vector *errors, GError **error) {
    double last = INFINITY;
    for (int step = 0; step < MOST_STEPS && mean_size(errors) < last - LEAST_GAIN / 2; step++) {
        last = mean_size(errors);
        if (step > 0 && last < LEAST_GAIN)
            break;
        g_autoptr(gsl_matrix) slopes =
            slopes_at(self, *point, errors, step ? LATER_PROBE : 1, error);
        if (slopes && step == 0)
            choose(self, slopes);
        if (!slopes || !descend(self, slopes, point, errors, error))
            return false;
    }
    return true;
}

static bool drop_needless(const fitter *self, fit_point *point, gsl_vector *errors,
                          GError **error) {
    g_autoptr(gsl_vector) tried = gsl_vector_alloc(self->count);
    for (guint i = 0; i < self->fit->constants->len; i++) {
        fit_point without = *point;
        without.at[i] = 0;
        if (loom_constant_at(self->fit, i)->left_why)
            continue;
        if (!errors_at(self, without, tried, error))
            return false;
        if (mean_size(tried) > mean_size(errors) + LEAST_GAIN)
            continue;
        loom_constant_at(self->fit, i)->left_why = LOOM_FITS_ALREADY;
        *point = without;
        gsl_vector_memcpy(errors, tried);
    }
    return true;
}

bool loom_fit_run(loom_fit *self, loom_setting *preset, loom_store *store,
                  const loom_launcher *launcher, GError **error) {
    const fitter own = {self, preset, store, launcher, self->observations->len};
    g_autoptr(gsl_vector) errors = gsl_vector_alloc(own.count);
    fit_point point = {0};
    for (guint i = 0; i < self->constants->len; i++)
        loom_constant_at(self, i)->left_why = NULL;
    if (!errors_at(&own, point, errors, error))
        return false;
    for (guint i = 0; i < own.count; i++) {
        loom_observation *seen = loom_observation_at(self, i);
        if (isnan(seen->before))
            seen->before = seen->measured * exp(gsl_vector_get(errors, i));
    }
    if ((self->constants->len > 0 && !search(&own, &point, errors, error)) ||
        !drop_needless(&own, &point, errors, error))
        return false;
    for (guint i = 0; i < own.count; i++)
        loom_observation_at(self, i)->after =
            loom_observation_at(self, i)->measured * exp(gsl_vector_get(errors, i));
    for (guint i = 0; i < self->constants->len; i++)
        loom_constant_at(self, i)->value = value_at(loom_constant_at(self, i), point.at[i]);
    place_constants(self, point, preset);
    return true;
}

double loom_fit_error(const loom_fit *self, bool after) {
    double sum = 0;
    for (guint i = 0; i < self->observations->len; i++) {
        const loom_observation *own = loom_observation_at(self, i);
        sum += fabs((after ? own->after : own->before) / own->measured - 1);
    }
    return sum / self->observations->len;
}

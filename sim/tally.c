/* Keeps a tally's credits, one for each counter. */
#include "sim/tally.h"

void loom_tally_init(loom_tally *self) {
    *self = (loom_tally){.credits = g_array_new(FALSE, FALSE, sizeof(loom_credit))};
}

void loom_tally_clear(loom_tally *self) {
    g_array_unref(self->credits);
    loom_id_map_clear(&self->counters, NULL);
}

void loom_tally_note(loom_tally *self, int64_t *counter, int64_t amount) {
    guint place = GPOINTER_TO_UINT(loom_id_map_get(&self->counters, (uintptr_t)counter));
    if (place == 0) {
        place = g_array_append_vals(self->credits, &(loom_credit){.counter = counter}, 1)->len;
        loom_id_map_set(&self->counters, (uintptr_t)counter, GUINT_TO_POINTER(place));
    }
    g_array_index(self->credits, loom_credit, place - 1).amount += amount;
}

void loom_tally_credit(const loom_tally *self) {
    const loom_credit *credits = (const loom_credit *)self->credits->data;
    for (guint i = 0; i < self->credits->len; i++)
        *credits[i].counter += credits[i].amount;
}

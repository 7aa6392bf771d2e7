/* Finds the requests that each NCCL kernel carries out. Most are launched within their request. A
 * batch, as of batch_isend_irecv, is launched after all of its requests, and names none of them. */
#include "workloads/traces/kineto/kineto.h"

/* A thread of the host, since it last launched an NCCL kernel. */
typedef struct {
    int64_t id;
    GArray *requests;     /* of loom_request_events */
    bool is_coalescing;   /* "nccl:coalesced" came after them */
    int64_t served_until; /* the end of the request within which that launch was */
} thread;

static void free_thread(void *own) {
    g_array_unref(((thread *)own)->requests);
    g_free(own);
}

static thread *thread_of(GHashTable *threads, int64_t id) {
    thread *own = g_hash_table_lookup(threads, &id);
    if (!own) {
        own = g_new(thread, 1);
        *own = (thread){id, g_array_new(FALSE, FALSE, sizeof(loom_request_events)), false, -1};
        g_hash_table_add(threads, own);
    }
    return own;
}

static loom_request_events *last_request(const thread *own) {
    guint count = own->requests->len;
    return count ? &g_array_index(own->requests, loom_request_events, count - 1) : NULL;
}

static void take_annotation(thread *own, const loom_annotation *next) {
    const loom_request_event *event = &next->event;
    loom_request_events *last = last_request(own), request = {.end = next->time.end};
    if (event->is_title)
        request.annotation = event;
    else
        request.fields = event;
    if (event->is_named && event->op < 0) {
        own->is_coalescing |= event->is_coalescing;
        return;
    }
    own->is_coalescing &= !event->is_named;
    if (event->is_title && last && !last->annotation && next->time.start < last->end)
        last->annotation = event;
    else
        g_array_append_val(own->requests, request);
}

/* A request of a group of one launches nothing, so one that has no kernel need not be a part. */
static bool add_batch(loom_recording *self, const thread *own) {
    const loom_request_events *all = (const loom_request_events *)own->requests->data;
    bool has_pairs = false, has_any = false;
    for (guint i = 0; i < own->requests->len; i++)
        has_pairs |= loom_request_op(&all[i]) >= LOOM_OP_SEND;
    for (guint i = 0; (has_pairs || own->is_coalescing) && i < own->requests->len; i++) {
        if (loom_request_op(&all[i]) < (has_pairs ? LOOM_OP_SEND : 0))
            continue;
        if (!loom_recording_add_exchange(self, &all[i]))
            return false;
        has_any = true;
    }
    return has_any;
}

/* Returns whether all that the kernel does is known. */
static bool add_exchanges(loom_recording *self, const loom_device_work *work, thread *own) {
    const loom_request_events *last = last_request(own);
    if (!last && work->launched < own->served_until)
        return true; /* NCCL split the request over several kernels, and the first stands for all */
    bool is_within = last && work->launched <= last->end && !own->is_coalescing;
    loom_request_events request = is_within ? *last : (loom_request_events){.end = -1};
    if (work->fields->op >= 0)
        request.fields = work->fields;
    if (loom_request_op(&request) < 0)
        return add_batch(self, own);
    bool is_known = loom_recording_add_exchange(self, &request);
    own->served_until = is_known ? request.end : -1;
    return is_known;
}

void loom_recording_find_exchanges(loom_recording *self, const GArray *annotations) {
    g_autoptr(GHashTable) threads =
        g_hash_table_new_full(loom_hash_wide_key, g_int64_equal, free_thread, NULL);
    g_autoptr(GPtrArray) order = loom_recording_launches(self, (loom_interval){0, INT64_MAX});
    const loom_annotation *all = (const loom_annotation *)annotations->data;
    for (guint i = 0, next = 0; i < order->len; i++) {
        loom_device_work *work = order->pdata[i];
        if (work->kind == LOOM_KERNEL_OF_NCCL) {
            for (; next < annotations->len && all[next].time.start <= work->launched; next++)
                take_annotation(thread_of(threads, all[next].thread), &all[next]);
            thread *own = thread_of(threads, work->thread);
            work->first_exchange = self->exchanges->len;
            work->is_simulated = add_exchanges(self, work, own);
            work->exchanges = self->exchanges->len - work->first_exchange;
            g_array_set_size(own->requests, 0);
            own->is_coalescing = false;
        }
        g_clear_pointer(&work->fields, g_free);
    }
}

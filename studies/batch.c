#include "studies/batch.h"

#include <sys/wait.h>

enum { SIGNAL_EXIT_BASE = 128 };

static void clear_child(void *data) {
    loom_child *child = data;
    g_strfreev(child->arguments);
    g_free(child->messages);
}

GArray *loom_batch_of_children(void) {
    GArray *children = g_array_new(FALSE, TRUE, sizeof(loom_child));
    g_array_set_clear_func(children, clear_child);
    return children;
}

static void run_child(void *data, void *first_failure) {
    loom_child *child = data;
    g_autoptr(GError) problem = NULL;
    int status;
    child->status = -1;
    if (g_atomic_pointer_get((void **)first_failure))
        return;
    if (g_spawn_sync(child->folder, child->arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL,
                     NULL, &child->messages, &status, &problem))
        child->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_EXIT_BASE + WTERMSIG(status);
    else
        child->messages = g_strdup(problem->message);
    if (child->status != 0)
        g_atomic_pointer_compare_and_exchange((void **)first_failure, NULL, child);
}

const loom_child *loom_run_children(GArray *children, guint at_once) {
    void *first_failure = NULL;
    GThreadPool *pool = g_thread_pool_new(run_child, &first_failure, (gint)at_once, TRUE, NULL);
    for (guint i = 0; i < children->len; i++)
        g_thread_pool_push(pool, &g_array_index(children, loom_child, i), NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    return first_failure;
}

#include "analysis/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool loom_fail_to_write(GError **error, const char *path) {
    const char *reason = g_strerror(errno ? errno : EIO);
    return loom_fail(error, LOOM_ERROR_ENVIRONMENT, "cannot write %s: %s", path, reason);
}

/* A symbolic link stays one: the file that it points to is replaced. */
static char *target_of(const char *path) {
    char *real = realpath(path, NULL);
    return real ? real : g_strdup(path);
}

char *loom_draft_begin(const char *path, GError **error) {
    g_autofree char *target = target_of(path);
    GStatBuf status;
    bool exists = g_stat(target, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        g_set_error(error, LOOM_ERROR, LOOM_ERROR_ENVIRONMENT, "cannot write %s: %s", path,
                    S_ISDIR(status.st_mode) ? g_strerror(EISDIR) : "it is not a regular file");
        return NULL;
    }
    g_autofree char *draft = g_strconcat(target, ".part-XXXXXX", NULL);
    errno = ENOENT;
    int file = !*path || (exists && g_access(target, W_OK) != 0)
                   ? -1
                   : g_mkstemp_full(draft, O_RDWR, 0666);
    if (file < 0) {
        loom_fail_to_write(error, path);
        return NULL;
    }
    close(file);
    return g_steal_pointer(&draft);
}

bool loom_draft_publish(const char *draft, const char *path, GError **error) {
    g_autofree char *target = target_of(path);
    int file = g_open(draft, O_RDWR, 0);
    bool published = (file >= 0 && fsync(file) == 0 && g_rename(draft, target) == 0) ||
                     loom_fail_to_write(error, path);
    if (file >= 0)
        close(file);
    if (!published)
        loom_draft_discard(draft);
    return published;
}

void loom_draft_discard(const char *draft) {
    g_unlink(draft);
}

loom_text_draft *loom_text_draft_begin(const char *path, GError **error) {
    g_autoptr(loom_text_draft) text = g_new(loom_text_draft, 1);
    *text = (loom_text_draft){.path = g_strdup(path), .draft = loom_draft_begin(path, error)};
    if (!text->draft)
        return NULL;
    text->out = g_fopen(text->draft, "w");
    return text->out || loom_fail_to_write(error, path) ? g_steal_pointer(&text) : NULL;
}

bool loom_text_draft_publish(loom_text_draft *text, GError **error) {
    bool written = !ferror(text->out);
    written &= fclose(g_steal_pointer(&text->out)) == 0;
    if (!written)
        return loom_fail_to_write(error, text->path);
    g_autofree char *draft = g_steal_pointer(&text->draft);
    return loom_draft_publish(draft, text->path, error);
}

void loom_text_draft_free(loom_text_draft *text) {
    if (text->out)
        fclose(text->out);
    if (text->draft)
        loom_draft_discard(text->draft);
    g_free(text->draft);
    g_free(text->path);
    g_free(text);
}

bool loom_write_bytes(const char *path, GBytes *bytes, GError **error) {
    g_autoptr(loom_text_draft) draft = loom_text_draft_begin(path, error);
    if (draft && g_bytes_get_size(bytes))
        fwrite(g_bytes_get_data(bytes, NULL), 1, g_bytes_get_size(bytes), draft->out);
    return draft && loom_text_draft_publish(draft, error);
}

bool loom_write_text(const char *path, const char *text, GError **error) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    return loom_write_bytes(path, bytes, error);
}

#include "analysis/gnuplot.h"

#include "analysis/draft.h"

#include <gio/gio.h>
#include <string.h>

enum { PIXELS_PER_INCH = 96 };

bool loom_gnuplot_is_there(GError **error) {
    g_autofree char *program = g_find_program_in_path("gnuplot");
    return program || loom_fail(error, LOOM_ERROR_ENVIRONMENT,
                                "figures need gnuplot: install gnuplot-nox (Debian) or gnuplot");
}

/* Backticks would run a command. Every byte is escaped, as a digit after an escape would join it.
 */
void loom_gnuplot_quote(GString *script, const char *text) {
    g_string_append_c(script, '"');
    for (const guchar *c = (const guchar *)text; *c; c++)
        if (*c >= ' ')
            g_string_append_printf(script, "\\%03o", *c);
    g_string_append_c(script, '"');
}

bool loom_gnuplot_draw(const char *script, const char *path, int width, int height,
                       GError **error) {
    g_autoptr(GString) all = g_string_new("set encoding utf8\n");
    if (g_str_has_suffix(path, ".pdf"))
        g_string_append_printf(
            all, "set terminal pdfcairo noenhanced font 'sans,13' size %d./%d,%d./%d\n", width,
            PIXELS_PER_INCH, height, PIXELS_PER_INCH);
    else
        g_string_append_printf(
            all, "set terminal svg noenhanced font 'sans-serif,12' background 'white' size %d,%d\n",
            width, height);
    g_string_append(all, script);

    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) input = g_bytes_new_static(all->str, all->len);
    g_autoptr(GBytes) picture = NULL;
    g_autoptr(GBytes) messages = NULL;
    g_autoptr(GSubprocess) gnuplot =
        g_subprocess_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                             G_SUBPROCESS_FLAGS_STDERR_PIPE,
                         &problem, "gnuplot", "--default-settings", NULL);
    if (!gnuplot || !g_subprocess_communicate(gnuplot, input, NULL, &picture, &messages, &problem))
        return loom_fail(error, LOOM_ERROR_ENVIRONMENT, "gnuplot cannot draw %s: %s", path,
                         problem->message);
    gsize size;
    const char *data = g_bytes_get_data(messages, &size);
    if (!g_subprocess_get_successful(gnuplot))
        return loom_fail(error, LOOM_ERROR_ENVIRONMENT, "gnuplot cannot draw %s: %.*s", path,
                         (int)size, size ? data : "");
    g_autoptr(loom_text_draft) draft = loom_text_draft_begin(path, error);
    data = g_bytes_get_data(picture, &size);
    if (draft && size)
        fwrite(data, 1, size, draft->out);
    return draft && loom_text_draft_publish(draft, error);
}

/* Sorts, joins and compares names, mostly for messages to the user. */
#include "scenario/schema/names.h"

#include <stdbool.h>
#include <string.h>

#define DIGITS "0123456789"

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void loom_sort_strings(GPtrArray *strings) {
    g_ptr_array_sort(strings, compare_strings);
}

/* The slips that lead from one to the other: a letter added, dropped or changed, or two swapped.
 * Gives up with `most` + 1. */
static unsigned slips_between(const char *a, const char *b, unsigned most) {
    while (*a && g_ascii_tolower(*a) == g_ascii_tolower(*b)) {
        a++;
        b++;
    }
    if (!*a && !*b)
        return 0;
    unsigned least = most;
    bool is_swap = *a && *b && g_ascii_tolower(a[0]) == g_ascii_tolower(b[1]) &&
                   g_ascii_tolower(a[1]) == g_ascii_tolower(b[0]);
    const struct {
        bool applies;
        size_t in_a; /* letters that it takes */
        size_t in_b;
    } slips[] = {{*a, 1, 0}, {*b, 0, 1}, {*a && *b, 1, 1}, {is_swap, 2, 2}};
    for (size_t i = 0; most > 0 && i < G_N_ELEMENTS(slips); i++) {
        unsigned rest =
            slips[i].applies ? slips_between(a + slips[i].in_a, b + slips[i].in_b, most - 1) : most;
        least = MIN(least, rest);
    }
    return least + 1;
}

/* The length of the word of a key such as ENABLE_PFC in which it first differs from another. */
static size_t own_part(const char *key, const char *other) {
    const char *start = key;
    for (; *key && g_ascii_tolower(*key) == g_ascii_tolower(*other); key++, other++)
        start = strchr("_.-", *key) ? key + 1 : start;
    return strcspn(start, "_.-");
}

/* An h20 is another thing than an h200, and no slip for it. */
static bool differ_only_in_digits(const char *a, const char *b) {
    bool has_digits = strpbrk(a, DIGITS) && strpbrk(b, DIGITS),
         differ = g_ascii_strcasecmp(a, b) != 0;
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (!*a || g_ascii_tolower(*a) != g_ascii_tolower(*b))
            return !*a && !*b && has_digits && differ;
    }
}

const char *loom_near_miss(const char *word, const GPtrArray *names) {
    enum { LEAST_FOR_TWO_SLIPS = 6, LEAST_ABBREVIATION = 4 };
    const char *nearest = NULL;
    unsigned least = G_MAXUINT;
    size_t length = strlen(word);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        unsigned most =
            MAX(own_part(word, name), own_part(name, word)) >= LEAST_FOR_TWO_SLIPS ? 2 : length > 1;
        unsigned slips = slips_between(word, name, most);
        bool abbreviates =
            length >= LEAST_ABBREVIATION && g_ascii_strncasecmp(word, name, length) == 0;
        if ((slips <= most || abbreviates) && slips < least && !differ_only_in_digits(word, name)) {
            least = slips;
            nearest = name;
        }
    }
    return nearest;
}

char *loom_hint(const char *word, const GPtrArray *names) {
    const char *meant = loom_near_miss(word, names);
    return meant ? g_strdup_printf("; did you mean \"%s\"?", meant) : g_strdup(".");
}

char *loom_join_names(const GPtrArray *names) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    return g_string_free(text, FALSE);
}

int loom_compare_names(const char *a, const char *b) {
    while (*a && *b) {
        size_t first = strspn(a, DIGITS), second = strspn(b, DIGITS);
        if (first && second && first != second)
            return first < second ? -1 : 1;
        size_t length = first && second ? first : 1;
        if (strncmp(a, b, length) != 0)
            break;
        a += length;
        b += length;
    }
    return strcmp(a, b);
}

gint64 loom_largest_number_in(const char *text, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    gint64 largest = -1;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        largest = MAX(largest, g_ascii_strtoll(digits, NULL, 10));
    }
    return MIN(largest, G_MAXINT32);
}

char *loom_list_some(const GPtrArray *names) {
    enum { MOST_LISTED = 8 };
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, MOST_LISTED); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > MOST_LISTED)
        g_string_append_printf(text, " and %u more", names->len - MOST_LISTED);
    return g_string_free(text, FALSE);
}

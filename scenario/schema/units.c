/* Parses quantities with units, such as "400Gbps", and writes them back for people to read. */
#include "scenario/schema/units.h"

#include <glib.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *symbol;
    double scale; /* what one of it is in the base unit, such as picoseconds */
} multiple;

static const multiple times[] = {{"ps", 1},      {"ns", 1e3},    {"us", 1e6},     {"µs", 1e6},
                                 {"μs", 1e6},    {"Μs", 1e6},    {"ms", 1e9},     {"s", 1e12},
                                 {"min", 60e12}, {"h", 3600e12}, {"d", 86400e12}, {0}};
static const multiple lengths[] = {{"m", LOOM_PS_PER_METRE},
                                   {"km", 1e3 * LOOM_PS_PER_METRE},
                                   {"cm", 0.01 * LOOM_PS_PER_METRE},
                                   {"ft", 0.3048 * LOOM_PS_PER_METRE},
                                   {0}};
static const multiple prefixes[] = {
    {"ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"k", 1e3},
    {"M", 1e6},     {"G", 1e9},     {"T", 1e12},    {"P", 1e15},    {0}};
static const multiple rates[] = {{"bps", 1}, {"b/s", 1}, {0}};
static const multiple flops[] = {{"flops", 1}, {"flop/s", 1}, {0}};

/* These return 0 for a symbol that they do not know. */

static double look_up(const multiple *table, const char *symbol,
                      int (*compare)(const char *, const char *)) {
    while (table->symbol && compare(table->symbol, symbol) != 0)
        table++;
    return table->scale;
}

static double take_prefix(const char **symbol) {
    for (const multiple *prefix = prefixes; prefix->symbol; prefix++)
        if (g_ascii_strncasecmp(*symbol, prefix->symbol, strlen(prefix->symbol)) == 0) {
            *symbol += strlen(prefix->symbol);
            return prefix->scale;
        }
    return 1;
}

/* Only the b's own case tells bits from bytes. In capitals throughout it tells nothing, so "BPS"
 * and "B/S" are refused. */
static double bits_in(const char *symbol) {
    if (g_ascii_strcasecmp(symbol, "bit/s") == 0 || g_ascii_strcasecmp(symbol, "bE") == 0)
        return 1;
    return g_str_equal(symbol, "BPS") || g_str_equal(symbol, "B/S")
               ? 0
               : look_up(rates, symbol, g_ascii_strcasecmp) * (*symbol == 'B' ? 8 : 1);
}

static double scale_of(const char *symbol, loom_unit unit) {
    if (unit == LOOM_UNIT_TIME || unit == LOOM_UNIT_DELAY) {
        double scale = look_up(times, symbol, g_ascii_strcasecmp);
        return scale > 0 || unit == LOOM_UNIT_TIME ? scale
                                                   : look_up(lengths, symbol, g_ascii_strcasecmp);
    }
    if (!*symbol)
        return unit == LOOM_UNIT_RATE || unit == LOOM_UNIT_FLOPS ? 0 : 1;
    if (unit == LOOM_UNIT_RATIO)
        return strcmp(symbol, "%") == 0 ? 0.01 : 0;
    double prefix = take_prefix(&symbol);
    /* "1G" is no size: some mean 2^30 by it. */
    if (unit == LOOM_UNIT_SIZE)
        return strcmp(symbol, "B") == 0 ? prefix : 0;
    if (unit == LOOM_UNIT_RATE)
        return *symbol ? prefix * bits_in(symbol) : prefix;
    if (unit == LOOM_UNIT_FLOPS)
        return *symbol ? prefix * look_up(flops, symbol, g_ascii_strcasecmp) : prefix;
    return 0;
}

bool loom_parse_quantity(const char *text, loom_unit unit, loom_quantity *value) {
    g_autofree char *clean = g_strstrip(g_strdup(text));
    char *symbol;
    double number = g_ascii_strtod(clean, &symbol);
    size_t length = (size_t)(symbol - clean);
    if (length == 0 || strspn(clean, "0123456789+-.eE") < length)
        return false;
    double scale = scale_of(g_strchug(symbol), unit), scaled = number * scale;
    if (scale == 0)
        return false;
    if (unit == LOOM_UNIT_RATIO) {
        value->ratio = scaled;
    } else if (scale == 1 && strspn(clean, "0123456789") == length) {
        value->whole = g_ascii_strtoll(clean, NULL, 10); /* a seed needs all its digits */
    } else if (fabs(scaled) >= 0x1p63) {
        value->whole = INT64_MAX;
    } else {
        value->whole = llround(scaled);
        return scale > 1 || scaled == floor(scaled);
    }
    return true;
}

static const struct {
    const char *name;
    const char *expectation; /* completes "expected ..." in an error */
} units[] = {
    [LOOM_UNIT_COUNT] = {"integer", "a whole number"},
    [LOOM_UNIT_SIZE] = {"size", "a size in bytes, such as 4096, \"400kB\" or \"64MiB\""},
    [LOOM_UNIT_RATE] = {"rate", "a rate with its unit, such as \"400Gbps\" or \"50GB/s\""},
    [LOOM_UNIT_TIME] = {"time", "a time with its unit, such as \"600ns\" or \"1.5us\""},
    [LOOM_UNIT_DELAY] = {"time or length",
                         "a time or a cable length with its unit, such as \"1us\" or \"40m\""},
    [LOOM_UNIT_FLOPS] = {"FLOP rate", "a FLOP rate with its unit, such as \"400TFLOP/s\""},
    [LOOM_UNIT_RATIO] = {"number", "a number, such as 0.05 or \"5%\""},
};

const char *loom_unit_name(loom_unit unit) {
    return units[unit].name;
}

const char *loom_unit_expectation(loom_unit unit) {
    return units[unit].expectation;
}

/* Four significant digits of the largest multiple that fits. */
static loom_shown show(double value, double step, const char *const *symbols) {
    for (; symbols[1] && fabs(value) >= step; symbols++)
        value /= step;
    loom_shown shown;
    g_ascii_formatd(shown.text, sizeof shown.text, value < 1e4 ? "%.4g" : "%.0f", value);
    g_strlcat(shown.text, *symbols, sizeof shown.text);
    return shown;
}

loom_shown loom_show_time(double picoseconds) {
    static const char *const symbols[] = {" ps", " ns", " us", " ms", " s", NULL};
    return show(picoseconds, 1000, picoseconds == 0 ? &symbols[4] : symbols);
}

loom_shown loom_show_size(double bytes) {
    return show(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

loom_shown loom_show_rate(double bits_per_second) {
    return show(bits_per_second, 1000,
                (const char *const[]){" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s", NULL});
}

loom_shown loom_show_count(int64_t count) {
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" G_GINT64_FORMAT, (gint64)count);
    loom_shown shown = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0 && digits[from - 1] != '-')
            shown.text[to++] = ',';
        shown.text[to++] = digits[from];
    }
    return shown;
}

loom_shown loom_show_exactly(double value) {
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    loom_shown shown;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_ascii_formatd(shown.text, sizeof shown.text, formats[i], value);
        if (g_ascii_strtod(shown.text, NULL) == value)
            break;
    }
    return shown;
}

static loom_shown write_multiple(double value, double step, const char *const *symbols) {
    for (; symbols[1] && value >= step && (step == 1000 || fmod(value, step) == 0); symbols++)
        value /= step;
    loom_shown shown;
    g_ascii_formatd(shown.text, sizeof shown.text, "%.12g", value);
    g_strlcat(shown.text, *symbols, sizeof shown.text);
    return shown;
}

loom_shown loom_write_quantity(double value, loom_unit unit, int digits) {
    static const char *const binary[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    static const char *const symbols[][6] = {
        [LOOM_UNIT_SIZE] = {"B", "kB", "MB", "GB", "TB"},
        [LOOM_UNIT_RATE] = {"bps", "kbps", "Mbps", "Gbps", "Tbps"},
        [LOOM_UNIT_TIME] = {"ps", "ns", "us", "ms", "s"},
        [LOOM_UNIT_DELAY] = {"ps", "ns", "us", "ms", "s"},
        [LOOM_UNIT_FLOPS] = {"FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"},
        [LOOM_UNIT_RATIO] = {""}};
    double whole = round(value), last_digit = pow(10, floor(log10(MAX(value, 1e-30))) + 1 - digits);
    if (unit == LOOM_UNIT_COUNT)
        return loom_show_exactly(whole);
    if (unit == LOOM_UNIT_SIZE && fmod(whole, 1024) == 0 && fmod(whole, 1000) != 0)
        return write_multiple(whole, 1024, binary);
    double rounded = round(value / last_digit) * last_digit;
    return write_multiple(unit == LOOM_UNIT_RATIO ? rounded : round(rounded), 1000, symbols[unit]);
}

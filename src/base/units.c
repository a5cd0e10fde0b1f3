#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

static const struct {
    char letter;
    int64_t seconds;
} time_units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

int integer_parse(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err)
{
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || isspace((unsigned char)*text))
        return error_set(err, ERROR_INVALID, "'%.80s' is not a whole number", text);
    if (errno || number < min || number > max)
        return error_set(err, ERROR_INVALID, "%.80s is not from %" PRId64 " to %" PRId64, text, min,
                         max);
    *value = number;
    return 0;
}

/* Reads digits with an optional fraction at *cursor, and moves past them. A number that would
 * overflow is clamped to a value above every caller's limit. */
static bool read_milli(const char **cursor, int64_t *milli)
{
    const int64_t huge = INT64_C(1) << 50;
    const char *c = *cursor;
    int64_t whole = 0, fraction = 0;
    bool any = false;
    for (; isdigit((unsigned char)*c); c++, any = true)
        whole = MIN(whole * 10 + (*c - '0'), huge);
    if (*c == '.') {
        c++;
        for (int64_t worth = 100; worth && isdigit((unsigned char)*c); c++, worth /= 10) {
            fraction += (*c - '0') * worth;
            any = true;
        }
    }
    *cursor = c;
    *milli = whole * 1000 + fraction;
    return any && !isdigit((unsigned char)*c);
}

int milli_parse(const char *text, int64_t max, int64_t *milli, struct error *err)
{
    const char *cursor = text;
    int64_t value = 0;
    if (!read_milli(&cursor, &value) || *cursor)
        return error_set(err, ERROR_INVALID, "'%.80s' is not a number such as 4 or 2.5", text);
    if (value == 0 || value > max * 1000)
        return error_set(err, ERROR_INVALID, "%.80s must be above 0 and at most %" PRId64, text,
                         max);
    *milli = value;
    return 0;
}

int size_parse(const char *text, struct size *size, struct error *err)
{
    static const char letters[] = "kmgt";
    static const char *const tails[] = {"", "b", "i", "ib"};
    const char *cursor = text;
    int64_t milli = 0;
    if (!read_milli(&cursor, &milli))
        return error_set(err, ERROR_INVALID, "'%.80s' is not a size such as 24G or 512M", text);
    if (milli == 0)
        return error_set(err, ERROR_INVALID, "a size must be above 0");
    cursor += *cursor == ' ';
    if (!*cursor)
        return error_set(err, ERROR_INVALID, "%.40s needs a unit: %.40sG or %.40sM", text, text,
                         text);
    const char *letter = strchr(letters, tolower((unsigned char)*cursor));
    if (!letter || string_index(tails, ARRAY_LEN(tails), cursor + 1) < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' has an unknown unit; use K, M, G or T", text);

    int shift = 10 * (int)(letter - letters);
    if (milli > (SIZE_MAX_MIB * 1024 * 1000) >> shift)
        return error_set(err, ERROR_INVALID, "%.80s is too big", text);
    const int64_t milli_kib_per_mib = 1024 * 1000;
    *size = (struct size){((milli << shift) + milli_kib_per_mib - 1) / milli_kib_per_mib,
                          .in_gib = shift >= 20};
    return 0;
}

/* Duration readers return the seconds, over DURATION_MAX_S if there are too many, or -1. */
static int64_t read_clock_duration(const char *cursor)
{
    const char *separators = strchr(cursor, '-') ? "-::" : "::";
    size_t unit = ARRAY_LEN(time_units) - 1 - strlen(separators);
    int64_t total = 0;
    for (;; separators++, cursor++, unit++) {
        int64_t milli = 0;
        if (!read_milli(&cursor, &milli) || milli % 1000 || *cursor != *separators)
            return -1;
        total += MIN(milli / 1000, DURATION_MAX_S + 1) * time_units[unit].seconds;
        if (!*cursor)
            return total;
    }
}

static int64_t read_unit_duration(const char *cursor)
{
    int64_t total_ms = 0;
    size_t unit = 0;
    do {
        int64_t milli = 0;
        if (!read_milli(&cursor, &milli))
            return -1;
        int letter = tolower((unsigned char)*cursor++);
        while (unit < ARRAY_LEN(time_units) && time_units[unit].letter != letter)
            unit++;
        if (unit == ARRAY_LEN(time_units))
            return -1;
        total_ms += MIN(milli, (DURATION_MAX_S + 1) * 1000) * time_units[unit++].seconds;
    } while (*cursor);
    return (total_ms + 999) / 1000;
}

int duration_parse(const char *text, int64_t *seconds, struct error *err)
{
    int64_t total = strchr(text, ':') ? read_clock_duration(text) : read_unit_duration(text);
    if (total < 0)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not a duration such as 90s, 2h30m or 02:30:00", text);
    if (total > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID, "%.80s is longer than 100 years", text);
    *seconds = total;
    return 0;
}

static struct label time_label(int64_t seconds, size_t most_units)
{
    struct label label = {"0s"};
    size_t length = 0, used = 0;
    for (size_t i = 0; i < ARRAY_LEN(time_units) && used < most_units; i++) {
        int64_t count = seconds / time_units[i].seconds;
        seconds %= time_units[i].seconds;
        if (count > 0)
            length += (size_t)snprintf(label.text + length, sizeof label.text - length,
                                       "%" PRId64 "%c", count, time_units[i].letter);
        used += length > 0;
    }
    return label;
}

struct label duration_label(int64_t seconds)
{
    return time_label(seconds, ARRAY_LEN(time_units));
}

struct label age_label(int64_t seconds)
{
    return time_label(seconds, 2);
}

struct label milli_label(int64_t milli)
{
    struct label label;
    int length = snprintf(label.text, sizeof label.text, "%" PRId64 ".%03d", milli / 1000,
                          (int)(milli % 1000));
    while (label.text[length - 1] == '0')
        length--;
    label.text[length - (label.text[length - 1] == '.')] = '\0';
    return label;
}

int64_t go_duration_ms(const char *text)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"\u00b5s", 1e-3}, {"\u03bcs", 1e-3},
                 {"ms", 1},    {"s", 1e3},   {"m", 6e4},        {"h", 3.6e6}};
    const char *cursor = text + (*text == '+');
    if (string_equal(cursor, "0"))
        return 0;
    double total_ms = 0;
    do {
        char *end = NULL;
        double count = strtod(cursor, &end);
        size_t unit = 0;
        while (unit < ARRAY_LEN(units) && !string_starts(end, units[unit].name))
            unit++;
        if (end == cursor || end != cursor + strspn(cursor, "0123456789.") ||
            unit == ARRAY_LEN(units))
            return UNKNOWN;
        total_ms += count * units[unit].ms;
        cursor = end + strlen(units[unit].name);
    } while (*cursor);
    return (int64_t)MIN(total_ms, (double)DURATION_MAX_S * 1000);
}

struct label integer_label(int64_t number)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64, number);
    return label;
}

#include "pbs/notation.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

#define DIGITS "0123456789"

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

/* mktime would turn 30 February into a day in March. */
static time_t exact_time(struct tm fields)
{
    struct tm normal = fields;
    normal.tm_isdst = -1;
    time_t when = mktime(&normal);
    return normal.tm_mday == fields.tm_mday && normal.tm_mon == fields.tm_mon ? when : -1;
}

/* The first time after `now` that has the `pairs` fields that were given. */
static time_t next_time(struct tm fields, size_t pairs, time_t now)
{
    /* Enough steps to reach a 29 February. */
    for (int step = 0; step <= 8; step++) {
        time_t when = exact_time(fields);
        if (when > now || pairs > 4)
            return when;
        if (pairs == 2) {
            fields.tm_mday++;
            fields.tm_isdst = -1;
            return mktime(&fields);
        }
        fields.tm_mon = (fields.tm_mon + (pairs == 3)) % 12;
        fields.tm_year += pairs == 4 || fields.tm_mon == 0;
    }
    return -1;
}

int pbs_date_parse(const char *text, time_t now, time_t *when, struct error *err)
{
    size_t length = strspn(text, DIGITS), pairs = length / 2;
    const char *end = text + length;
    bool has_seconds = *end == '.' && strlen(end) == 3 && batch_is_number(end + 1);
    time_t found = -1;
    struct tm fields;
    if (length % 2 == 0 && pairs >= 2 && pairs <= 6 && (!*end || has_seconds) &&
        localtime_r(&now, &fields)) {
        fields.tm_sec = has_seconds ? two_digits(end + 1) : 0;
        fields.tm_min = two_digits(end - 2);
        fields.tm_hour = two_digits(end - 4);
        if (pairs > 2)
            fields.tm_mday = two_digits(end - 6);
        if (pairs > 3)
            fields.tm_mon = two_digits(end - 8) - 1;
        if (pairs > 4)
            fields.tm_year =
                (pairs > 5 ? two_digits(text) : 20) * 100 + two_digits(end - 10) - 1900;
        if (fields.tm_sec < 60 && fields.tm_min < 60 && fields.tm_hour < 24 && fields.tm_mon >= 0 &&
            fields.tm_mon < 12)
            found = next_time(fields, pairs, now);
    }
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not a date as [[[[CC]YY]MM]DD]hhmm[.SS]",
                         text);
    *when = found;
    return 0;
}

int pbs_boolean_parse(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"false", "true", "f", "t", "n", "y", "no", "yes", "0", "1"};
    int found = string_index(words, ARRAY_LEN(words), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not true or false", text);
    *value = found % 2;
    return 0;
}

int pbs_id_parse(const char *text, const char *server, struct job_id *id, struct error *err)
{
    /* A host may be named 4090. */
    const char *dot = strchr(text, '.');
    if (!(server && dot && string_equal(dot + 1, server)) && job_id_parse(text, id, NULL) == 0)
        return 0;
    AUTO_FREE char *copy = xstrdup(text);
    char *at_server = copy, *suffix = strsep(&at_server, "@"), *index = strsep(&suffix, ".");
    const char *number = strsep(&index, "[");
    char *close = index ? strchr(index, ']') : NULL;
    if (close)
        *close = '\0';
    AUTO_FREE char *ours =
        xasprintf("%s%s%s", number, close && *index ? "." : "", close ? index : "");
    struct job_id found;
    if ((index && (!close || close[1])) || job_id_parse(ours, &found, NULL) < 0)
        return error_set(err, ERROR_INVALID, "illegally formed job identifier: %.80s", text);
    if (server && ((suffix && !batch_same_host(suffix, server)) ||
                   (at_server && !batch_same_host(at_server, server))))
        return error_set(err, ERROR_NOT_FOUND, "%.80s is another server's job; this one is %s",
                         text, server);
    *id = found;
    return 0;
}

int pbs_range_parse(const char *text, const char *server, struct pbs_range *range,
                    struct error *err)
{
    const char *open = strchr(text, '['), *close = open ? strchr(open, ']') : NULL;
    AUTO_FREE char *inside = close ? xstrndup(open + 1, (size_t)(close - open - 1)) : NULL;
    if (!inside || !strpbrk(inside, "-,"))
        return pbs_id_parse(text, server, &range->id, err);
    AUTO_FREE char *whole = xasprintf("%.*s%s", (int)(open + 1 - text), text, close);
    range->indexes = array_parse(inside, &range->count, err);
    return range->indexes ? pbs_id_parse(whole, server, &range->id, err) : -1;
}

static int compare_indexes(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

bool pbs_range_has(const struct pbs_range *range, int index)
{
    return !range->count ||
           bsearch(&index, range->indexes, range->count, sizeof index, compare_indexes);
}

void pbs_range_clear(struct pbs_range *range)
{
    free(range->indexes);
}

char *pbs_id_text(struct job_id id, bool whole_array, const char *server)
{
    if (id.index == NO_INDEX || whole_array)
        return xasprintf("%" PRId64 "%s.%s", id.number, whole_array ? "[]" : "", server);
    return xasprintf("%" PRId64 "[%d].%s", id.number, id.index, server);
}

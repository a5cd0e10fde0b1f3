#include "base/when.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

#define WEEK_DAYS 7
#define DAY_S ((time_t)86400)

struct moment {
    time_t time;
    int readings; /* other than 1 if a change of the clocks repeats it, or skips it */
};

/* Reads HH:MM, with optional seconds and their fraction. Returns what follows, or NULL. */
static const char *read_clock(const char *text, struct tm *parts)
{
    const char *rest = strptime(text, "%H:%M", parts);
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", parts);
    return rest && *rest == '.' ? rest + 1 + strspn(rest + 1, "0123456789") : rest;
}

/* When the clocks change, a local time may come twice, or not at all. Returns how many times it
 * comes, and sets *time to the first; or if there is none, to the moment after the change. */
static int find_local_time(struct tm parts, time_t *time)
{
    struct tm wanted = parts, guess = parts;
    timegm(&wanted);
    guess.tm_isdst = -1;
    time_t near = *time = mktime(&guess), found = 0;
    int count = 0;
    /* Try the offsets from UTC that hold a day before and a day after. */
    for (time_t probe = near - DAY_S; probe <= near + DAY_S; probe += 2 * DAY_S) {
        struct tm shown;
        long offset_s = localtime_r(&probe, &shown)->tm_gmtoff;
        time_t candidate = timegm(&wanted) - offset_s;
        if (localtime_r(&candidate, &shown)->tm_gmtoff != offset_s || (count && candidate == found))
            continue;
        found = count++ ? MIN(found, candidate) : candidate;
    }
    *time = count ? found : *time;
    return count;
}

/* `rest` is what follows the date, which `parts` has. */
static bool read_dated(const char *rest, struct tm parts, struct moment *moment)
{
    bool has_clock = *rest;
    if (*rest && (!strchr("Tt ", *rest) || !(rest = read_clock(rest + 1, &parts))))
        return false;
    bool has_zone = *rest;
    if (has_zone && strcasecmp(rest, "z") != 0 && (!(rest = strptime(rest, "%z", &parts)) || *rest))
        return false;
    struct tm settled = parts;
    moment->time = timegm(&settled) - parts.tm_gmtoff;
    int readings = has_zone ? 1 : find_local_time(parts, &moment->time);
    moment->readings = has_clock ? readings : 1; /* every day has a first moment */
    return settled.tm_mday == parts.tm_mday;     /* there is no 30 February */
}

static bool read_undated(const char *text, time_t now, enum when_direction direction,
                         struct moment *moment)
{
    struct tm wanted = {.tm_wday = UNKNOWN};
    const char *rest = isalpha((unsigned char)*text) ? strptime(text, "%a ", &wanted) : text;
    if (!rest || ((*rest || rest == text) && (!(rest = read_clock(rest, &wanted)) || *rest)))
        return false;
    for (int days = 0; days <= WEEK_DAYS; days++) {
        struct tm parts;
        localtime_r(&now, &parts);
        parts.tm_mday += days * direction;
        parts.tm_hour = wanted.tm_hour;
        parts.tm_min = wanted.tm_min;
        parts.tm_sec = wanted.tm_sec;
        timegm(&parts); /* sets the day of the week */
        int readings = find_local_time(parts, &moment->time);
        moment->readings = strchr(text, ':') ? readings : 1;
        if ((wanted.tm_wday == UNKNOWN || parts.tm_wday == wanted.tm_wday) &&
            (moment->time - now) * direction >= 0)
            return true;
    }
    return false;
}

static bool read_relative(const char *text, enum when_direction direction, int64_t *offset_s)
{
    bool has_sign = *text == '+' || *text == '-';
    if ((!has_sign && strchr(text, ':')) || duration_parse(text + has_sign, offset_s, NULL) < 0)
        return strcasecmp(text, "now") == 0;
    *offset_s *= !has_sign ? direction : *text == '+' ? 1 : -1;
    return true;
}

int when_parse(const char *text, int64_t now_ms, enum when_direction direction, int64_t *time_ms,
               struct error *err)
{
    int64_t offset_s = 0;
    if (read_relative(text, direction, &offset_s)) {
        *time_ms = now_ms + offset_s * 1000;
        return 0;
    }
    struct tm date = {.tm_isdst = -1};
    bool year_first = strspn(text, "0123456789") == strlen("2027");
    const char *rest = year_first ? strptime(text, "%Y-%m-%d", &date) : NULL;
    struct moment moment = {0};
    if (rest ? read_dated(rest, date, &moment)
             : read_undated(text, now_ms / 1000, direction, &moment)) {
        if (moment.readings != 1)
            return error_set(err, ERROR_INVALID,
                             "'%.80s' %s, since the clocks change then; add an offset, as in "
                             "2027-01-08T14:00+01:00",
                             text, moment.readings ? "could be read two ways" : "does not exist");
        *time_ms = moment.time * 1000;
        return 0;
    }
    if (!year_first && strchr(text, '/'))
        return error_set(err, ERROR_INVALID,
                         "'%.80s' could be read two ways; write the date as 2027-01-08", text);
    return error_set(err, ERROR_INVALID,
                     "'%.80s' is not a time such as 14:00, fri 14:00, 2027-01-08 14:00 or %s", text,
                     direction == WHEN_FUTURE ? "+2h" : "-2h");
}

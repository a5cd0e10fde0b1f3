#include "slurm/notation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "job/signal.h"

#define DIGITS "0123456789"

int slurm_time_parse(const char *text, int64_t *seconds, struct error *err)
{
    static const char *const unlimited[] = {"-1", "infinite", "unlimited"};
    static const int64_t units_s[] = {3600, 60, 1};
    if (string_index(unlimited, ARRAY_LEN(unlimited), text) >= 0) {
        *seconds = 0;
        return 0;
    }
    const char *dash = strchr(text, '-'), *clock = dash ? dash + 1 : text;
    AUTO_FREE char *days = dash ? xstrndup(text, (size_t)(dash - text)) : xstrdup("0");
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, dash && !*clock ? "0" : clock, ':');
    int64_t total = 0;
    bool good = fields.count <= ARRAY_LEN(units_s) && batch_is_number(days) &&
                integer_parse(days, 0, DURATION_MAX_S, &total, NULL) == 0;
    total *= 86400;
    /* With no days, one or two fields begin at the minutes. */
    size_t first = !dash && fields.count < ARRAY_LEN(units_s);
    for (size_t i = 0; good && i < fields.count; i++) {
        int64_t number = 0;
        good = batch_is_number(fields.items[i]) &&
               integer_parse(fields.items[i], 0, DURATION_MAX_S, &number, NULL) == 0;
        total += number * units_s[first + i];
    }
    if (!good || total > DURATION_MAX_S)
        return error_set(
            err, ERROR_INVALID,
            "'%.80s' is not a time such as 90, 12:00:00 or 2-00:00:00, of up to 100 years", text);
    *seconds = (total + 59) / 60 * 60;
    return 0;
}

struct label slurm_time_label(int64_t seconds)
{
    struct label label = batch_time_label(seconds);
    if (seconds >= 86400)
        snprintf(label.text, sizeof label.text, "%" PRId64 "-%.8s", seconds / 86400,
                 batch_time_label(seconds % 86400).text);
    return label;
}

struct label slurm_brief_time_label(int64_t seconds)
{
    struct label full = slurm_time_label(seconds), brief;
    size_t skipped = seconds >= 3600 ? 0 : strlen("00:");
    STRING_COPY(brief.text, full.text + skipped + (full.text[skipped] == '0'));
    return brief;
}

int slurm_size_parse(const char *text, int64_t *mib, struct error *err)
{
    size_t digits = strspn(text, DIGITS);
    const char *unit = text + digits;
    bool good =
        digits &&
        (!*unit || (strchr("KMGTkmgt", *unit) && (!unit[1] || strcasecmp(unit + 1, "b") == 0)));
    AUTO_FREE char *with_unit = xasprintf("%s%s", text, *unit ? "" : "m");
    if (good && batch_size_parse(with_unit, mib, NULL) == 0)
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not a whole number of MiB, or of K, M, G or T",
                     text);
}

struct label slurm_size_label(int64_t mib)
{
    const char *unit = "MGT";
    for (; mib && mib % 1024 == 0 && unit[1]; unit++)
        mib /= 1024;
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64 "%.*s", mib, mib != 0, unit);
    return label;
}

/* `text` is what follows "now". */
static time_t from_now(const char *text, time_t now)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};
    size_t digits = *text && strchr("+-", *text) ? strspn(text + 1, DIGITS) : 0;
    if (!digits || digits > 9)
        return *text ? -1 : now;
    const char *unit = text + 1 + digits;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        int64_t offset = strtoll(text, NULL, 10) * units[i].seconds;
        if (strncasecmp(units[i].name, unit, strlen(unit)) == 0)
            return llabs(offset) > DURATION_MAX_S ? -1 : MAX(now + offset, 0);
    }
    return -1;
}

static time_t from_format(const char *text, const char *format, time_t now, bool is_future)
{
    struct tm fields;
    localtime_r(&now, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    const char *end = strptime(text, format, &fields);
    fields.tm_isdst = -1;
    struct tm normal = fields;
    time_t when = end && !*end ? mktime(&normal) : -1;
    /* mktime would turn 30 February into a day in March. */
    if (when < 0 || normal.tm_mday != fields.tm_mday)
        return -1;
    if (!is_future || when >= now || strpbrk(format, "yY"))
        return when;
    fields.tm_year += strchr(format, 'd') != NULL;
    fields.tm_mday += !strchr(format, 'd');
    return mktime(&fields);
}

int slurm_moment_parse(const char *text, time_t now, bool is_future, time_t *when,
                       struct error *err)
{
    static const char *const formats[] = {
        "%H:%M",          "%H:%M:%S",          "%I:%M%p", "%I:%M %p", "%m/%d",    "%m/%d/%y",
        "%m/%d/%y-%H:%M", "%m/%d/%y-%H:%M:%S", "%m.%d",   "%m.%d.%y", "%Y-%m-%d", "%Y-%m-%dT%H",
        "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"};
    static const char *const names[] = {"midnight", "elevenses", "noon", "fika", "teatime"};
    static const char *const times[] = {"0:00", "11:00", "12:00", "15:00", "16:00"};
    int named = string_index(names, ARRAY_LEN(names), text);
    time_t found = -1;
    if (strncasecmp(text, "now", strlen("now")) == 0)
        found = from_now(text + strlen("now"), now);
    else if (strcasecmp(text, "today") == 0 || strcasecmp(text, "tomorrow") == 0)
        found = from_format("0:00", "%H:%M", now + 1, strcasecmp(text, "tomorrow") == 0);
    else if (batch_is_number(text) && (strlen(text) == 4 || strlen(text) == 6))
        found = from_format(text, text[4] ? "%m%d%y" : "%m%d", now, is_future);
    for (size_t i = 0; found < 0 && i < ARRAY_LEN(formats); i++)
        found = from_format(named < 0 ? text : times[named], formats[i], now, is_future);
    if (found < 0)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not a time such as 16:00, now+2hours or 2027-01-08T14:00",
                         text);
    *when = found;
    return 0;
}

struct label slurm_moment_label(int64_t time_ms)
{
    struct label label = {""};
    struct tm fields;
    if (localtime_r(&(time_t){time_ms / 1000}, &fields))
        strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S", &fields);
    return label;
}

/* Scripts take a port from the last digits, so those differ between members and between arrays. */
int64_t slurm_id_number(struct job_id id)
{
    if (id.index == NO_INDEX)
        return id.number;
    return ((int64_t)id.index + 1) * SLURM_MEMBER_NUMBERS +
           (id.number + id.index) % SLURM_MEMBER_NUMBERS;
}

struct label slurm_id_label(struct job_id id)
{
    struct label label = job_id_label(id);
    if (id.index != NO_INDEX)
        *strchr(label.text, '.') = '_';
    return label;
}

int slurm_id_parse(const char *text, struct job_id *id, struct error *err)
{
    AUTO_FREE char *number = xstrdup(text);
    char *member = number;
    strsep(&member, "_");
    int64_t whole = 0, index = NO_INDEX;
    int64_t most =
        member ? SLURM_MEMBER_NUMBERS - 1 : ((int64_t)INT32_MAX + 2) * SLURM_MEMBER_NUMBERS - 1;
    if (!batch_is_number(number) || integer_parse(number, 1, most, &whole, NULL) < 0 ||
        (member && !string_equal(member, "*") &&
         (!batch_is_number(member) || integer_parse(member, 0, INT32_MAX, &index, NULL) < 0)))
        return error_set(err, ERROR_INVALID, "Invalid job id %.80s", text);
    if (whole >= SLURM_MEMBER_NUMBERS) {
        index = whole / SLURM_MEMBER_NUMBERS - 1;
        whole = (whole - index) % SLURM_MEMBER_NUMBERS;
    }
    *id = (struct job_id){whole, (int)index};
    return 0;
}

static int add_id(struct slurm_ids *ids, char *text, struct error *err)
{
    char *step_text = text, *members = strstr(strsep(&step_text, "."), "_[");
    int64_t step = !step_text ? SLURM_WHOLE_JOB : SLURM_BATCH_STEP;
    if (step_text && !string_equal(step_text, "batch") &&
        integer_parse(step_text, 0, SIGNAL_TARGET_MAX / 2, &step, NULL) < 0)
        return error_set(err, ERROR_INVALID, "Invalid job id %.80s.%.80s", text, step_text);
    if (members && members[strlen(members) - 1] != ']')
        members = NULL;
    if (members) {
        members[strcspn(members, "%]")] = '\0';
        *members = '\0';
    }
    struct job_id id;
    size_t count = 1;
    AUTO_FREE int *indexes = NULL;
    if (slurm_id_parse(text, &id, err) < 0 ||
        (members && !(indexes = array_parse(members + 2, &count, err))))
        return -1;
    if (ids->count + count > SLURM_IDS_MOST)
        return error_set(err, ERROR_INVALID, "more than %d job ids", SLURM_IDS_MOST);
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(ids->items, ids->count) =
            (struct slurm_id){{id.number, indexes ? indexes[i] : id.index}, (int)step};
    return 0;
}

int slurm_ids_parse(struct slurm_ids *ids, const char *text, struct error *err)
{
    for (text += strspn(text, ", "); *text; text += strspn(text, ", ")) {
        size_t length = strcspn(text, ", [");
        if (text[length] == '[')
            length += strcspn(text + length, "]");
        length += strcspn(text + length, ", ");
        AUTO_FREE char *item = xstrndup(text, length);
        if (add_id(ids, item, err) < 0)
            return -1;
        text += length;
    }
    return 0;
}

void slurm_ids_clear(struct slurm_ids *ids)
{
    free(ids->items);
}

void slurm_add_ranges(struct text *text, const int *indexes, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && indexes[last + 1] - 1 == indexes[last])
            last++;
        text_addf(text, "%s%d", first ? "," : "", indexes[first]);
        if (last > first)
            text_addf(text, "-%d", indexes[last]);
    }
}

void slurm_add_repeats(struct text *text, const int64_t *numbers, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] == numbers[first])
            last++;
        text_addf(text, "%s%" PRId64, first ? "," : "", numbers[first]);
        if (last > first)
            text_addf(text, "(x%zu)", last - first + 1);
    }
}

int slurm_id_check_whole(struct slurm_id id, struct error *err)
{
    return id.step == SLURM_WHOLE_JOB
               ? 0
               : error_set(err, ERROR_INVALID, "a step was named, where only a whole job will do");
}

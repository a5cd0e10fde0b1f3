/* qselect: the ids of the jobs whose attributes meet every condition. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "pbs/commands.h"
#include "pbs/selection.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

struct condition {
    int letter;
    char *key;      /* the resource of -l, or the letter of -t's time */
    char *value;    /* as it was given */
    int64_t number; /* what that comes to, if `numeric` */
    bool numeric;
    int outcomes; /* of the comparison that meet the condition */
};

struct conditions {
    struct condition *items;
    size_t count;
};

static void conditions_clear(struct conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++) {
        free(conditions->items[i].key);
        free(conditions->items[i].value);
    }
    free(conditions->items);
}

/* Reads [KEY][.OP.]VALUE. The key of -l ends at the operator or '=', and that of -t is a letter. */
static void split(struct condition *condition, const char *text)
{
    static const char *const operators[] = {
        [LESS] = ".lt.",         [EQUAL] = ".eq.",          [GREATER] = ".gt.",
        [LESS | EQUAL] = ".le.", [LESS | GREATER] = ".ne.", [EQUAL | GREATER] = ".ge."};
    int letter = condition->letter;
    size_t length = letter == 'l' ? strcspn(text, ".=") : letter == 't' && *text;
    condition->key = xstrndup(text, length);
    text += length;
    AUTO_FREE char *first = xstrndup(text, strlen(".eq."));
    int found = strchr("alpt", letter) ? string_index(operators, ARRAY_LEN(operators), first) : -1;
    condition->outcomes = found < 0 ? EQUAL : found;
    condition->value = xstrdup(text + (found > 0 ? strlen(first) : letter == 'l' && *text == '='));
}

static int read_amount(const char *resource, const char *text, int64_t *number)
{
    struct error err;
    if (strstr(resource, "walltime") || strstr(resource, "cput"))
        return batch_time_parse(text, number, &err);
    if (strstr(resource, "mem"))
        return batch_size_parse(text, number, &err);
    return integer_parse(text, 0, INT32_MAX, number, &err);
}

/* Unlike qsub's, a date with no year is in this one. */
static int read_date(const char *text, int64_t *seconds, struct error *err)
{
    time_t now = time(NULL), when = 0;
    struct tm today;
    if (strcspn(text, ".") < strlen("MMDDhhmm") || !localtime_r(&now, &today))
        return error_set(err, ERROR_INVALID, "'%.80s' is not a date as [[CC]YY]MMDDhhmm[.SS]",
                         text);
    AUTO_FREE char *whole = strcspn(text, ".") == strlen("MMDDhhmm")
                                ? xasprintf("%d%s", today.tm_year + 1900, text)
                                : xstrdup(text);
    if (pbs_date_parse(whole, now, &when, err) < 0)
        return -1;
    *seconds = when;
    return 0;
}

static int check_letters(const char *text, const char *letters, struct error *err)
{
    if (*text && !text[strspn(text, letters)])
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not among the letters %s", text, letters);
}

static int read_condition(struct condition *condition, const char *text, struct error *err)
{
    split(condition, text);
    const char *value = condition->value;
    condition->numeric = strchr("apt", condition->letter);
    switch (condition->letter) {
    case 'a':
        return read_date(value, &condition->number, err);
    case 'c':
        return error_set(err, ERROR_REFUSED, "jobs are not checkpointed");
    case 'h':
        return check_letters(value, "nuops", err);
    case 'l':
        condition->numeric = read_amount(condition->key, value, &condition->number) == 0;
        if (*condition->key && *value && *value != '.' &&
            (condition->numeric || condition->outcomes == EQUAL ||
             condition->outcomes == (LESS | GREATER)))
            return 0;
        return error_set(err, ERROR_INVALID, "'%.80s' is not a comparison such as ncpus.gt.4",
                         text);
    case 'p':
        return integer_parse(value + (*value == '+'), INT32_MIN, INT32_MAX, &condition->number,
                             err);
    case 'r':
        return check_letters(value, "yn", err);
    case 's':
        return check_letters(value, "BCEFHMQRSTUWX", err);
    case 't':
        return check_letters(condition->key, "acqst", err) < 0
                   ? -1
                   : read_date(value, &condition->number, err);
    default:
        return 0;
    }
}

static int add_conditions(struct conditions *conditions, int letter, const char *text,
                          struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        struct condition *condition = ARRAY_PUSH(conditions->items, conditions->count);
        *condition = (struct condition){.letter = letter};
        if (read_condition(condition, strsep(&rest, letter == 'l' ? "," : ""), err) < 0)
            return -1;
    }
    return 0;
}

static bool meets_number(const struct condition *condition, int64_t number)
{
    return condition->outcomes & (number < condition->number   ? LESS
                                  : number > condition->number ? GREATER
                                                               : EQUAL);
}

static bool meets_text(const struct condition *condition, const json_t *object, const char *key)
{
    bool same =
        json_object_get(object, key) && string_equal(cell_of(object, key).text, condition->value);
    return condition->outcomes & (same ? EQUAL : LESS);
}

static bool meets_time(const struct condition *condition, const json_t *job)
{
    int which = condition->letter == 'a' ? 'a' : *condition->key;
    int64_t seconds = which == 's' ? pbs_record_start_s(job)
                      : which == 't'
                          ? pbs_record_estimate_s(job)
                          : pbs_attribute_time_s(job, which == 'a' ? "Execution_Time" : "ctime");
    return seconds != UNKNOWN && meets_number(condition, seconds);
}

static bool meets(const struct condition *condition, const json_t *job)
{
    const json_t *resources = json_object_get(job, "Resource_List");
    int64_t amount = 0;
    switch (condition->letter) {
    case 'A':
        return meets_text(condition, job, "Account_Name");
    case 'h':
        return !condition->value[strspn(condition->value, json_get_string(job, "Hold_Types", ""))];
    case 'l':
        if (!condition->numeric)
            return meets_text(condition, resources, condition->key);
        return read_amount(condition->key, cell_of(resources, condition->key).text, &amount) == 0 &&
               meets_number(condition, amount);
    case 'N':
        return meets_text(condition, job, "Job_Name");
    case 'p':
        return meets_number(condition, json_get_integer(job, "Priority", 0));
    case 'P':
        return meets_text(condition, job, "project");
    case 'r':
        return (*condition->value == 'y') == (*json_get_string(job, "Rerunable", "") == 'T');
    case 's':
        return pbs_record_is_in(job, condition->value);
    case 'u':
        return pbs_record_is_owned(job, condition->value);
    default:
        return meets_time(condition, job);
    }
}

int pbs_qselect(struct batch_client *client, int argc, char **argv)
{
    AUTO(conditions_clear) struct conditions conditions = {0};
    bool given[128] = {0};
    const char *destination = "", *id;
    struct error err;
    for (int letter; (letter = getopt(argc, argv, "a:A:c:h:HJl:N:p:P:q:r:s:t:Tu:x")) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        given[letter] = true;
        destination = letter == 'q' ? optarg : destination;
        if (!strchr("HJqTx", letter) && add_conditions(&conditions, letter, optarg, &err) < 0) {
            log_notice("-%c: %s", letter, err.text);
            return BATCH_MISUSED;
        }
    }
    if (optind < argc)
        return BATCH_MISUSED;
    struct pbs_job_format format = {client, !given['T'], given['T'], .estimates = true};
    AUTO_JSON json_t *records =
        pbs_records_at(&format, destination, given['x'] || given['H'], &err);
    if (!records)
        return pbs_complain_of_job(client, destination, &err);
    json_t *job;
    json_object_foreach (records, id, job) {
        bool chosen = (!given['H'] || pbs_record_is_in(job, PBS_ENDED_STATES)) &&
                      (!given['J'] || pbs_record_is_of_array(id, given['T']));
        for (size_t i = 0; chosen && i < conditions.count; i++)
            chosen = meets(&conditions.items[i], job);
        if (chosen)
            print_line("%s", id);
    }
    return 0;
}

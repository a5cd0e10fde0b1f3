#include "slurm/plan.h"

#include <inttypes.h>
#include <limits.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/signal_name.h"
#include "batch/mail.h"
#include "batch/signals.h"
#include "slurm/binding.h"
#include "slurm/notation.h"
#include "slurm/partition.h"

#define DEFAULT_NICE 100
#define DEFAULT_LEAD_S 60
#define LEAD_MOST_S 65535

/* The state of applying one option to the plan. */
struct reading {
    struct batch_plan *plan;
    struct slurm_extras *extras;
    const struct batch_context *context;
    int line;
    struct batch_diagnostics *diags;
};

typedef int option_reader(const struct reading *reading, const char *value, struct error *err);

/* The cap may stand anywhere, and the list may be in brackets. */
static int read_array(const struct reading *reading, const char *value, struct error *err)
{
    AUTO_TEXT struct text list = {0};
    for (const char *c = value; *c; c++) {
        size_t digits = *c == '%' ? strspn(c + 1, "0123456789") : 0;
        AUTO_FREE char *cap = *c == '%' ? xstrndup(c + 1, digits) : NULL;
        if (cap && integer_parse(cap, 0, INT32_MAX, &reading->plan->max_running, err) < 0)
            return -1;
        if (!cap && *c != '[' && *c != ']')
            text_add_bytes(&list, c, 1);
        c += digits;
    }
    reading->plan->max_running = MIN(reading->plan->max_running, ARRAY_MAX_MEMBERS);
    size_t count = 0;
    AUTO_FREE int *indexes = array_parse(text_get(&list), &count, err);
    reading->plan->array = indexes ? text_take(&list) : NULL;
    return indexes ? 0 : -1;
}

static const char *const words[] = {"after", "afterok", "afternotok", "afterany", "aftercorr"};
static const char *const kinds[] = {"start", "ok", "failed", "any", "ok"};

const char *slurm_dependency_word(const char *kind)
{
    return words[MAX(string_index(kinds, ARRAY_LEN(kinds), kind), 0)];
}

static int read_dependency(struct batch_plan *plan, const char *text, int line,
                           struct batch_diagnostics *diags, struct error *err)
{

    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, text, ':');
    /* A bare id means afterany. */
    bool is_bare = fields.count == 1 && strchr("123456789", *text) && *text;
    int found = string_index(words, ARRAY_LEN(words), is_bare ? "afterany" : fields.items[0]);
    if (found < 0 || (fields.count == 1 && !is_bare))
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not singleton, or after, afterok, afternotok, afterany or "
                         "aftercorr with job ids",
                         text);
    if (string_equal(words[found], "aftercorr"))
        batch_warn(
            diags, line,
            "aftercorr is taken as afterok: each member waits for the whole array to succeed");
    for (size_t i = !is_bare; i < fields.count; i++) {
        struct job_id id;
        if (strchr(fields.items[i], '+'))
            return error_set(err, ERROR_REFUSED, "a delay, as in '%.80s', is not supported",
                             fields.items[i]);
        if (slurm_id_parse(fields.items[i], &id, err) < 0)
            return -1;
        batch_plan_add_dependency(plan, kinds[found], id);
    }
    return 0;
}

int slurm_dependencies_read(struct batch_plan *plan, const char *list, int line, bool *singleton,
                            struct batch_diagnostics *diags, struct error *err)
{
    if (strchr(list, '?'))
        return error_set(err, ERROR_REFUSED,
                         "a job waits for all of its dependencies, so '?' is not supported");
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, list, ',');
    for (size_t i = 0; *list && !string_equal(list, "0") && i < items.count; i++) {
        if (strcasecmp(items.items[i], "singleton") == 0)
            *singleton = true;
        else if (read_dependency(plan, items.items[i], line, diags, err) < 0)
            return -1;
    }
    return 0;
}

/* Stored dependencies and times are not read again. Their jobs may be long gone, and "16:00" would
 * now mean another day. */
static int read_dependencies(const struct reading *reading, const char *value, struct error *err)
{
    return reading->line == BATCH_STORED
               ? 0
               : slurm_dependencies_read(reading->plan, value, reading->line,
                                         &reading->extras->singleton, reading->diags, err);
}

static int read_begin(const struct reading *reading, const char *value, struct error *err)
{
    time_t when = 0;
    if (reading->line == BATCH_STORED)
        return 0;
    if (slurm_moment_parse(value, reading->context->now, true, &when, err) < 0)
        return -1;
    reading->plan->not_before_s = when > reading->context->now ? when : UNKNOWN;
    return 0;
}

static int read_least_time(const struct reading *reading, const char *value, struct error *err)
{
    (void)reading;
    return slurm_time_parse(value, &(int64_t){0}, err);
}

static int read_nice(const struct reading *reading, const char *value, struct error *err)
{
    int64_t nice = DEFAULT_NICE;
    if (*value && integer_parse(value + (*value == '+'), -INT32_MAX, INT32_MAX, &nice, err) < 0)
        return -1;
    reading->plan->priority = -MAX(MIN(nice, JOB_PRIORITY_MAX), -JOB_PRIORITY_MAX);
    return 0;
}

static int read_priority(const struct reading *reading, const char *value, struct error *err)
{
    return integer_parse(value, 0, JOB_PRIORITY_MAX, &reading->plan->priority, err);
}

static int read_reservation(const struct reading *reading, const char *value, struct error *err)
{
    if (!*value || integer_parse(value, 1, INT64_MAX, &reading->extras->reservation, NULL) == 0)
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not an id that 'gpulot reservations' lists",
                     value);
}

static int read_signal(const struct reading *reading, const char *value, struct error *err)
{
    struct time_warning warning = {.signal.target = BATCH_TO_STEPS, .lead_s = DEFAULT_LEAD_S};
    size_t flags = strspn(value, "BRbr");
    flags = value[flags] == ':' ? flags : 0;
    if (flags && strcspn(value, "Bb") < flags)
        warning.signal.target = BATCH_TO_SCRIPT;
    AUTO_FREE char *name = xstrdup(value + flags + (flags > 0));
    char *lead = name;
    strsep(&lead, "@");
    if (signal_parse(name, &warning.signal.number, err) < 0 ||
        (lead && integer_parse(lead, 0, LEAD_MOST_S, &warning.lead_s, err) < 0))
        return -1;
    /* The signal must come before TERM does. */
    warning.lead_s = MAX(warning.lead_s, 1);
    reading->extras->warning = warning;
    return 0;
}

int slurm_mail_events(const char *list)
{
    static const char *const names[] = {
        "BEGIN",         "END",           "FAIL",         "TIME_LIMIT",     "ARRAY_TASKS",
        "ALL",           "NONE",          "REQUEUE",      "INVALID_DEPEND", "STAGE_OUT",
        "TIME_LIMIT_50", "TIME_LIMIT_80", "TIME_LIMIT_90"};
    static const int events[] = {SLURM_MAIL_BEGIN,
                                 SLURM_MAIL_END,
                                 SLURM_MAIL_FAIL,
                                 SLURM_MAIL_TIME_LIMIT,
                                 SLURM_MAIL_EACH_MEMBER,
                                 SLURM_MAIL_BEGIN | SLURM_MAIL_END | SLURM_MAIL_FAIL,
                                 0};
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, list, ',');
    int all = 0;
    bool any_known = false;
    for (size_t i = 0; i < items.count; i++) {
        int found = string_index(names, ARRAY_LEN(names), items.items[i]);
        any_known = any_known || found >= 0;
        all |= found >= 0 && (size_t)found < ARRAY_LEN(events) ? events[found] : SLURM_MAIL_UNSENT;
    }
    return any_known ? all : -1;
}

static int read_mail_events(const struct reading *reading, const char *value, struct error *err)
{
    int events = slurm_mail_events(value);
    if (events < 0)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not a list of BEGIN, END, FAIL, ALL and the like", value);
    if (events && !reading->context->config->mail_command.count)
        batch_warn(reading->diags, reading->line, "--mail-type: " BATCH_NO_MAIL);
    else if (events & SLURM_MAIL_UNSENT)
        batch_warn(reading->diags, reading->line,
                   "--mail-type: mail is sent only for BEGIN, END, FAIL and TIME_LIMIT");
    return 0;
}

static int read_addresses(const struct reading *reading, const char *value, struct error *err)
{
    if (!reading->context->config->mail_command.count || batch_mail_check(value, err) == 0)
        return 0;
    /* Templates have placeholders here, which do no harm while no mail is asked for. */
    const char *events = batch_option_value(&reading->plan->options, "mail-type");
    return events && slurm_mail_events(events) > 0 ? -1 : 0;
}

static int read_name(const struct reading *reading, const char *value, struct error *err)
{
    if (strchr(value, '$') && reading->line > 0)
        batch_warn(reading->diags, reading->line,
                   "--job-name: a variable in a directive is not expanded");
    return strlen(value) <= JOB_NAME_MAX_BYTES
               ? 0
               : error_set(err, ERROR_INVALID, "a name has at most %d bytes", JOB_NAME_MAX_BYTES);
}

static int read_path(const struct reading *reading, const char *value, struct error *err)
{
    if ((strchr(value, '$') || *value == '~') && reading->line > 0)
        batch_warn(reading->diags, reading->line,
                   "'%.80s' is taken as it stands, as in Slurm: no variable or ~ is expanded",
                   value);
    if (strlen(value) >= PATH_MAX)
        return error_set(err, ERROR_INVALID, "the path is longer than %d bytes", PATH_MAX - 1);
    return *value ? 0 : error_set(err, ERROR_INVALID, "the path is empty");
}

int slurm_open_mode_check(const char *value, struct error *err)
{
    return *value && strchr("aAtT", *value)
               ? 0
               : error_set(err, ERROR_INVALID, "'%.80s' is not append or truncate", value);
}

static int read_open_mode(const struct reading *reading, const char *value, struct error *err)
{
    (void)reading;
    return slurm_open_mode_check(value, err);
}

static int read_distribution(const struct reading *reading, const char *value, struct error *err)
{
    (void)reading;
    return slurm_distribution_parse(value, &(int64_t){0}, err);
}

static int read_binding(const struct reading *reading, const char *value, struct error *err)
{
    if (strstr(value, "closest"))
        batch_warn(reading->diags, reading->line,
                   "--gpu-bind=closest: tasks are not bound to CPUs, so each sees all of the "
                   "step's cards");
    return slurm_binding_parse(value, &(struct slurm_binding){0}, err);
}

static const struct {
    const char *name;
    option_reader *read;
} readers[] = {
    {"array", read_array},
    {"begin", read_begin},
    {"chdir", read_path},
    {"dependency", read_dependencies},
    {"distribution", read_distribution},
    {"error", read_path},
    {"gpu-bind", read_binding},
    {"input", read_path},
    {"job-name", read_name},
    {"mail-type", read_mail_events},
    {"mail-user", read_addresses},
    {"nice", read_nice},
    {"open-mode", read_open_mode},
    {"output", read_path},
    {"priority", read_priority},
    {"reservation", read_reservation},
    {"signal", read_signal},
    {"time-min", read_least_time},
};

/* Slurm takes a lead that is longer than the job, and the daemon does not. */
static void shorten_lead(const struct batch_plan *plan, struct time_warning *warning,
                         struct batch_diagnostics *diags)
{
    int64_t limit_s = plan->resources.walltime_s;
    if (!warning->signal.number || !limit_s || warning->lead_s < limit_s)
        return;
    warning->lead_s = limit_s / 2;
    batch_warn(diags, batch_option_find(&plan->options, "signal")->line,
               "--signal would come before the job's start, so it comes %" PRId64
               " s before the time limit",
               warning->lead_s);
}

int slurm_plan_make(struct batch_plan *plan, struct slurm_extras *extras,
                    const struct batch_options *options, enum slurm_command command,
                    const struct batch_context *context, struct batch_diagnostics *diags)
{
    *plan = BATCH_PLAN_INIT;
    *extras = (struct slurm_extras){0};
    plan->held = batch_option_find(options, "hold");
    plan->interactive = batch_option_find(options, "interactive");
    plan->rerunnable = !batch_option_find(options, "no-requeue");
    const char *account = batch_option_value(options, "account");
    plan->account = account && *account ? xstrdup(account) : NULL;
    slurm_options_judge(options, command, diags);
    bool malformed = slurm_plan_resources(plan, options, context->config, diags) < 0;

    size_t errors = diags->error_count;
    for (size_t place = 0; place < options->count; place++) {
        const struct batch_option *option = &options->items[place];
        struct error err;
        for (size_t i = 0; i < ARRAY_LEN(readers); i++) {
            if (string_equal(readers[i].name, option->name) &&
                readers[i].read(&(struct reading){plan, extras, context, option->line, diags},
                                option->value, &err) < 0)
                slurm_option_refuse(option, &err, diags);
        }
    }
    shorten_lead(plan, &extras->warning, diags);
    return malformed || diags->error_count > errors ? -1 : 0;
}

void slurm_extras_write(const struct slurm_extras *extras, json_t *body)
{
    const struct time_warning *warning = &extras->warning;
    json_object_update_new(body,
                           json_pack("{si sb sb}", "api", API_VERSION_STEERING, "ranks_own_tasks",
                                     true, "singleton", extras->singleton));
    if (warning->signal.number)
        json_object_update_new(body,
                               json_pack("{si si sI}", "warning_signal", warning->signal.number,
                                         "warning_target", warning->signal.target, "warning_lead_s",
                                         (json_int_t)warning->lead_s));
    if (extras->reservation)
        json_object_set_new(body, "reservation", json_integer(extras->reservation));
}

#include "pbs/plan.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/mail.h"
#include "pbs/directives.h"
#include "pbs/notation.h"
#include "pbs/paths.h"

#define NAME_MAX_BYTES 256
#define GRACE_MOST_S 86400

/* The state of applying one option to the plan. */
struct step {
    struct batch_plan *plan;
    const struct batch_context *context;
    const struct batch_option *option;
    struct batch_diagnostics *diags;
};

typedef int option_reader(const struct step *step, const char *value, struct error *err);

static int read_name(const struct step *step, const char *value, struct error *err)
{
    if (!*value || strlen(value) > NAME_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "a name has 1 to %d bytes", NAME_MAX_BYTES);
    for (const char *c = value; *c; c++) {
        if (isspace((unsigned char)*c) || iscntrl((unsigned char)*c))
            return error_set(err, ERROR_INVALID, "'%.80s' has a blank or a control character",
                             value);
    }
    if (strchr(value, '$'))
        batch_warn(step->diags, step->option->line, "-N: a variable in a name is not expanded");
    return 0;
}

static int read_array(const struct step *step, const char *value, struct error *err)
{
    struct batch_plan *plan = step->plan;
    if (plan->array)
        return error_set(err, ERROR_INVALID, "-t and -J both make an array; give one");
    const char *cap = strchr(value, '%');
    size_t length = strcspn(value, "%"), count = 0;
    size_t brackets = length > 1 && *value == '[' && value[length - 1] == ']';
    plan->array = xstrndup(value + brackets, length - 2 * brackets);
    AUTO_FREE int *indexes = array_parse(plan->array, &count, err);
    if (!indexes)
        return -1;
    if (cap && batch_option_find(&plan->options, "W.max_run_subjobs"))
        batch_warn(step->diags, step->option->line, "%.40s is replaced by -W max_run_subjobs", cap);
    else if (cap)
        return integer_parse(cap + 1, 1, ARRAY_MAX_MEMBERS, &plan->max_running, err);
    return 0;
}

static int read_max_running(const struct step *step, const char *value, struct error *err)
{
    const struct batch_options *options = &step->plan->options;
    if (batch_option_find(options, "t") || batch_option_find(options, "J"))
        return integer_parse(value, 1, ARRAY_MAX_MEMBERS, &step->plan->max_running, err);
    batch_warn(step->diags, step->option->line, "-W max_run_subjobs does nothing without -J");
    return 0;
}

static int read_block(const struct step *step, const char *value, struct error *err)
{
    (void)step;
    bool blocks = false;
    return pbs_boolean_parse(value, &blocks, err);
}

static int read_sandbox(const struct step *step, const char *value, struct error *err)
{
    (void)err;
    if (strcasecmp(value, "private") == 0)
        batch_warn(step->diags, step->option->line,
                   "-W sandbox: $PBS_JOBDIR is the job's scratch folder; nothing is staged out, so "
                   "copy from there what you want to keep");
    else if (strcasecmp(value, "home") != 0)
        batch_warn(step->diags, step->option->line,
                   "-W sandbox: '%.80s' is not HOME or PRIVATE, and is ignored", value);
    return 0;
}

static int read_project(const struct step *step, const char *value, struct error *err)
{
    (void)value;
    (void)err;
    if (step->context->config->dialect != PBS_PRO)
        batch_warn(step->diags, step->option->line,
                   "-P is kept as PBS Pro's project label; it is not Torque's proxy user");
    return 0;
}

static int read_dependency(const struct step *step, const char *text, struct error *err)
{
    static const char *const kinds[] = {"start", "ok", "failed", "any"};
    static const char *const words[] = {
        "after",           "afterok",      "afternotok",      "afterany",
        "afterstartarray", "afterokarray", "afternotokarray", "afteranyarray",
    };
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, text, ':');
    int found = string_index(words, ARRAY_LEN(words), fields.items[0]);
    if (found < 0)
        return error_set(err, ERROR_REFUSED,
                         "'%.80s' is not supported; submit the later job second, with after, "
                         "afterok, afternotok or afterany",
                         fields.items[0]);
    if (fields.count == 1)
        return error_set(err, ERROR_INVALID, "%s names no job", words[found]);
    for (size_t i = 1; i < fields.count; i++) {
        struct job_id id;
        if (strstr(fields.items[i], "]["))
            return error_set(err, ERROR_REFUSED,
                             "a count of members, as in '%.80s', is not supported; name the "
                             "members, or the whole array",
                             fields.items[i]);
        if (pbs_id_parse(fields.items[i], step->context->server, &id, err) < 0)
            return -1;
        batch_plan_add_dependency(step->plan, kinds[found % 4], id);
    }
    return 0;
}

static int read_dependencies(const struct step *step, const char *value, struct error *err)
{
    /* Stored dependencies are not read again, since the jobs that they name may be long gone. */
    if (step->option->line == BATCH_STORED)
        return 0;
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, value, ',');

    for (size_t i = 0; i < items.count; i++) {
        if (read_dependency(step, items.items[i], err) < 0)
            return -1;
    }
    return 0;
}

/* A stored time such as "1400" is not read again, since it would now mean another day. */
static int read_start(const struct step *step, const char *value, struct error *err)
{
    time_t when = 0;
    if (step->option->line == BATCH_STORED)
        return 0;
    if (pbs_date_parse(value, step->context->now, &when, err) < 0)
        return -1;
    step->plan->not_before_s = when;
    return 0;
}

static int read_priority(const struct step *step, const char *value, struct error *err)
{
    return integer_parse(value + (*value == '+'), -1024, 1023, &step->plan->priority, err);
}

static int read_grace(const struct step *step, const char *value, struct error *err)
{
    return integer_parse(value, 0, GRACE_MOST_S, &step->plan->grace_s, err);
}

static int read_rerunnable(const struct step *step, const char *value, struct error *err)
{
    static const char *const words[] = {"n", "y"};
    int found = string_index(words, ARRAY_LEN(words), value);
    step->plan->rerunnable = found > 0;
    return found < 0 ? error_set(err, ERROR_INVALID, "'%.80s' is not y or n", value) : 0;
}

static int read_umask(const struct step *step, const char *value, struct error *err)
{
    if (value[strspn(value, "01234567")] || strlen(value) > 4 || strtol(value, NULL, 8) > 0777)
        return error_set(err, ERROR_INVALID, "'%.80s' is not an octal mask such as 022", value);
    step->plan->umask = strtol(value, NULL, 8);
    return 0;
}

static int read_mail_events(const struct step *step, const char *value, struct error *err)
{
    if (!*value || value[strspn(value, "abefjnp,")])
        return error_set(err, ERROR_INVALID, "'%.80s' is not n, or letters of abefj", value);
    if (strpbrk(value, "abef") && !step->context->config->mail_command.count)
        batch_warn(step->diags, step->option->line, "-m: " BATCH_NO_MAIL);
    return 0;
}

static int read_addresses(const struct step *step, const char *value, struct error *err)
{
    if (step->context->config->mail_command.count)
        return batch_mail_check(value, err);
    if (batch_mail_check(value, err) < 0)
        batch_warn(step->diags, step->option->line, "-M: %s", err->text);
    if (!batch_option_find(&step->plan->options, "m"))
        batch_warn(step->diags, step->option->line, "-M: " BATCH_NO_MAIL);
    return 0;
}

static int read_arguments(const struct step *step, const char *value, struct error *err)
{
    (void)step;
    AUTO_STRINGS struct strings words = {0};
    return batch_words_split(value, &words, NULL)
               ? 0
               : error_set(err, ERROR_INVALID, "a quote is not closed");
}

static int read_user(const struct step *step, const char *value, struct error *err)
{
    const char *user = step->context->user;
    AUTO_FREE char *name = xstrndup(value, strcspn(value, "@"));
    if (!user)
        batch_warn(step->diags, step->option->line, "-u: only %.80s can submit this job", name);
    if (user && !string_equal(name, user))
        return error_set(err, ERROR_REFUSED, "a job runs as the user who submits it, here %s",
                         user);
    return 0;
}

static int read_checkpoint(const struct step *step, const char *value, struct error *err)
{
    (void)err;
    if (!string_equal(value, "n") && !string_equal(value, "none"))
        batch_warn(step->diags, step->option->line, "-c is ignored: jobs are not checkpointed");
    return 0;
}

static int read_path(const struct step *step, const char *value, struct error *err)
{
    if (strchr(value, '$'))
        batch_warn(step->diags, step->option->line, "-%s: a variable here is not expanded",
                   step->option->name);
    return *value ? 0 : error_set(err, ERROR_INVALID, "the path is empty");
}

/* An option has a reader, a warning or a refusal. Other letters are read where they are used. */
static const struct {
    const char *name;
    option_reader *read;
    const char *warning, *refusal;
} rules[] = {
    {"a", .read = read_start},
    {"b", .warning = "is ignored: qsub waits for the daemon by itself"},
    {"c", .read = read_checkpoint},
    {"d", .read = read_path},
    {"D", .refusal = "a job cannot be given another root folder"},
    {"f", .warning = "is ignored: a job ends when one of its hosts fails"},
    {"F", .read = read_arguments},
    {"i", .warning = "is ignored: all of an array's members are queued at once"},
    {"J", .read = read_array},
    {"K", .read = read_grace},
    {"L", .refusal = "NUMA-style requests are not supported; use -l nodes= or -l procs="},
    {"m", .read = read_mail_events},
    {"M", .read = read_addresses},
    {"N", .read = read_name},
    {"p", .read = read_priority},
    {"P", .read = read_project},
    {"r", .read = read_rerunnable},
    {"R", .warning = "is ignored: output files are never removed"},
    {"S", .read = read_path},
    {"t", .read = read_array},
    {"T", .warning = "is ignored: a job cannot choose its prologue or epilogue"},
    {"u", .read = read_user},
    {"w", .read = read_path},
    {"W.block", .read = read_block},
    {"W.depend", .read = read_dependencies},
    {"W.group_list", .warning = "is ignored: a job has the groups of the user who submits it"},
    {"W.max_run_subjobs", .read = read_max_running},
    {"W.sandbox", .read = read_sandbox},
    {"W.stagein", .refusal = "files are not staged; copy them in the script"},
    {"W.stageout", .refusal = "files are not staged; copy them in the script"},
    {"W.umask", .read = read_umask},
};

static void read_option(const struct step *step)
{
    const struct batch_option *option = step->option;
    AUTO_FREE char *label = option->name[1] ? xasprintf("-%c %s", *option->name, option->name + 2)
                                            : xasprintf("-%s", option->name);
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        struct error err;
        if (!string_equal(rules[i].name, option->name))
            continue;
        if (rules[i].warning)
            batch_warn(step->diags, option->line, "%s %s", label, rules[i].warning);
        else if (rules[i].refusal || rules[i].read(step, option->value, &err) < 0)
            batch_refuse(step->diags, option->line, "%s: %s", label,
                         rules[i].refusal ? rules[i].refusal : err.text);
        return;
    }
    if (*option->name == 'W')
        batch_warn(step->diags, option->line, "%s is not known here, and is ignored", label);
}

static void check_interactive(const struct batch_options *options, struct batch_diagnostics *diags)
{
    static const char *const batch_only[] = {"t", "J", "o", "e", "j", "k", "F"};
    static const char *const interactive_only[] = {"x", "X"};
    bool interactive = batch_option_find(options, "I");
    for (size_t i = 0; i < ARRAY_LEN(batch_only); i++) {
        const struct batch_option *option = batch_option_find(options, batch_only[i]);
        if (option && interactive && strchr("tJ", *option->name))
            batch_refuse(diags, option->line, "an interactive job cannot be an array");
        else if (option && interactive)
            batch_warn(diags, option->line, "-%s does nothing with -I", option->name);
    }
    for (size_t i = 0; i < ARRAY_LEN(interactive_only); i++) {
        const struct batch_option *option = batch_option_find(options, interactive_only[i]);
        if (option && !interactive)
            batch_warn(diags, option->line, "-%s does nothing without -I", option->name);
    }
}

void pbs_plan_make(struct batch_plan *plan, const struct batch_options *options,
                   const struct batch_context *context, struct batch_diagnostics *diags)
{
    *plan = BATCH_PLAN_INIT;
    plan->held = batch_option_find(options, "h");
    plan->interactive = batch_option_find(options, "I");
    /* PBS Pro has projects of its own. Torque has only accounts. */
    plan->account =
        xstrdup(batch_option_value(options, batch_option_find(options, "P") ? "P" : "A"));
    pbs_plan_resources(plan, options, context, diags);
    for (size_t i = 0; i < options->count; i++)
        read_option(&(struct step){plan, context, &options->items[i], diags});
    pbs_paths_check(options, context->host_name, diags);
    check_interactive(options, diags);
    const struct batch_option *prefix = batch_option_find(options, "C");
    if (prefix && prefix->line > 0)
        batch_warn(diags, prefix->line, "-C does nothing inside a script");
}

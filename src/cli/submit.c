/* submit: a job that runs in the background. */
#include "base/alloc.h"
#include "base/log.h"
#include "cli/job_options.h"
#include "cli/preflight.h"
#include "cli/sweep.h"
#include "cli/verbs.h"
#include "job/grid.h"
#include "request/flags.h"

static const struct flag_rule array_options[] = {
    {"array", "RANGE", "members named ID.N, such as 1-100, 0,2,5 or 1-99:2"},
    {"each", "FILE", "a member for each line, run by sh; - is standard input"},
    {"grid", "NAME=A,B,...", "a member for each combination; replaces {NAME}"},
    {0},
};

static int check_usage(const struct arguments *arguments, struct error *err)
{
    const char *array = option_value(arguments, "array");
    bool each = option_given(arguments, "each"), grid = option_given(arguments, "grid");
    if (each && (array || arguments->operand_count))
        return error_set(err, ERROR_INVALID, "--each takes its commands from the file, and no %s",
                         array ? "--array" : "command besides");
    if (grid && (each || array))
        return error_set(err, ERROR_INVALID, "--grid makes an array of its own, and takes no %s",
                         array ? "--array" : "--each");
    if (!each && !arguments->operand_count && !option_given(arguments, "dry-run"))
        return error_set(err, ERROR_INVALID, "the command is missing");
    if (!each && !array && !grid && option_given(arguments, "max-running"))
        return error_set(err, ERROR_INVALID, "--max-running goes with --array, --each or --grid");
    if (option_given(arguments, "retry-on") && !option_given(arguments, "retries"))
        return error_set(err, ERROR_INVALID, "--retry-on goes with --retries N");
    if (array && strchr(array, '%'))
        return error_set(err, ERROR_INVALID, "--array takes no %%N; give --max-running N");
    size_t count = 0;
    AUTO_FREE int *members = array ? array_parse(array, &count, err) : NULL;
    return array && !members ? error_wrap(err, "--array") : 0;
}

static void warn_if_unused(const char *name, char *const *argv)
{
    AUTO_FREE char *placeholder = xasprintf("{%s}", name);
    while (*argv && !strstr(*argv, placeholder))
        argv++;
    if (!*argv)
        log_notice("warning: the command has no %s, so it is the same for each value of %s",
                   placeholder, name);
}

static int add_members(json_t *body, const struct arguments *arguments, struct error *err)
{
    AUTO_GRID struct grid grid = {0};
    for (const struct flag *flag = arguments->options;
         flag < arguments->options + arguments->option_count; flag++) {
        if (string_equal(flag->name, "grid") && grid_add(&grid, flag->value, err) < 0)
            return error_wrap(err, "--grid");
    }
    for (size_t i = 0; i < grid.count; i++)
        warn_if_unused(grid.parameters[i].name, arguments->operands);
    if (json_object_set_new(body, "grid", grid_to_json(&grid)) == 0)
        body_needs_steering(body);
    if (option_given(arguments, "array"))
        json_object_set_new(body, "array", json_from_bytes(option_value(arguments, "array")));
    return 0;
}

static int submit(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, request = {.body = job_body("submit", arguments, err)};
    if (!request.body || check_usage(arguments, err) < 0 ||
        add_members(request.body, arguments, err) < 0 ||
        job_body_add_command(request.body, arguments, arguments->operands, err) < 0)
        return VERB_MISUSED;
    const char *sweep = option_value(arguments, "each");
    if ((sweep && json_object_set_new(request.body, "lines", sweep_read(sweep, err)) < 0) ||
        job_body_add_caller(session, &request, err) < 0)
        return -1;
    preflight_submission(arguments->operands, request.body);
    if (session_exchange(session, &request, &reply, err) < 0)
        return -1;
    print_submission(reply.body, arguments);
    return 0;
}

const struct verb verb_submit = {
    .name = "submit",
    .synopsis = "[REQUEST] -- COMMAND...",
    .summary = "queue a command, and print its job id",
    .examples = "  gpulot submit --gpus 4 --time 12h -- python train.py\n"
                "  gpulot submit --grid lr=0.1,0.01 --grid seed=1,2 -- ./fit {lr} {seed}\n"
                "  gpulot submit --array 1-10 -- sh -c './fit --seed $GPULOT_ARRAY_INDEX'\n"
                "  gpulot submit --each sweep.txt --max-running 4\n",
    .syntax = {{array_options, background_options, job_options, new_job_options},
               .request_flags = request_flag_at,
               .command = true,
               .max_operands = SIZE_MAX},
    .perform = submit,
};

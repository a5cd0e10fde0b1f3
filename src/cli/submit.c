/* submit and retry: jobs that run in the background. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/job_options.h"
#include "cli/jobs.h"
#include "cli/sweep.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"
#include "launch/caller.h"

static const struct flag_rule submit_options[] = {
    {"array", "RANGE", "members named ID.N, such as 1-100, 0,2,5 or 1-99:2"},
    {"each", "FILE", "a member for each line, run by sh; - is standard input"},
    {"max-running", "N", "at most this many members at once"},
    {"output", "FILE", "append its output there, not to the job's log"},
    {"error", "FILE", "append its standard error there"},
    {"requeue", NULL, "run it again after a reboot or a hardware failure"},
    {0},
};

static const struct flag_rule retry_options[] = {
    {"failed", NULL, "only those that failed, timed out or were lost"},
    {"max-running", "N", "at most this many members at once"},
    {"requeue", NULL, "run it again after a reboot or a hardware failure"},
    {0},
};

static int add_background_options(json_t *body, const struct arguments *arguments,
                                  struct error *err)
{
    static const char *const files[] = {"output", "error"};
    int64_t max_running = 0;
    if (option_integer(arguments, "max-running", 1, ARRAY_MAX_MEMBERS, &max_running, err) < 0)
        return -1;
    if (max_running)
        json_object_set_new(body, "max_running", json_integer(max_running));
    if (option_given(arguments, "requeue"))
        json_object_set_new(body, "requeue", json_true());
    if (option_given(arguments, "array"))
        json_object_set_new(body, "array", json_from_bytes(option_value(arguments, "array")));
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        const char *given = option_value(arguments, files[i]);
        AUTO_FREE char *path = given && *given != '/' ? path_absolute(given) : xstrdup(given);
        if (path)
            json_object_set_new(body, files[i], json_from_bytes(path));
    }
    return 0;
}

static int check_submit_usage(const struct arguments *arguments, struct error *err)
{
    const char *array = option_value(arguments, "array");
    bool each = option_given(arguments, "each");
    if (each && (array || arguments->operand_count))
        return error_set(err, ERROR_INVALID, "--each takes its commands from the file, and no %s",
                         array ? "--array" : "command besides");
    if (!each && !arguments->operand_count && !option_given(arguments, "dry-run"))
        return error_set(err, ERROR_INVALID, "the command is missing");
    if (!each && !array && option_given(arguments, "max-running"))
        return error_set(err, ERROR_INVALID, "--max-running goes with --array or --each");
    if (array && strchr(array, '%'))
        return error_set(err, ERROR_INVALID, "--array takes no %%N; give --max-running N");
    size_t count = 0;
    AUTO_FREE int *members = array ? array_parse(array, &count, err) : NULL;
    return array && !members ? error_wrap(err, "--array") : 0;
}

static void print_outcome(const json_t *reply, const struct arguments *arguments)
{
    if (option_given(arguments, "dry-run"))
        print_dry_run(reply, arguments);
    else if (option_given(arguments, "json"))
        print_json(reply);
    else
        print_line("%s", cell_of(reply, "id").text);
}

static int submit(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, request = {.body = job_body("submit", arguments, err)};
    if (!request.body || check_submit_usage(arguments, err) < 0 ||
        add_background_options(request.body, arguments, err) < 0 ||
        job_body_add_command(request.body, arguments, arguments->operands, err) < 0)
        return VERB_MISUSED;
    const char *sweep = option_value(arguments, "each");
    if ((sweep && json_object_set_new(request.body, "lines", sweep_read(sweep, err)) < 0) ||
        job_body_add_caller(session, &request, err) < 0)
        return -1;
    if (session_exchange(session, &request, &reply, err) < 0)
        return -1;
    print_outcome(reply.body, arguments);
    return 0;
}

static void note_failure(json_t *job, void *context)
{
    struct strings *ids = context;
    const char *id = json_get_string(job, "id", "");
    AUTO_FREE char *number = xstrndup(id, strcspn(id, "."));
    if (job_state_failed(job_state_from_name(json_get_string(job, "state", ""))) &&
        !json_get_bool(job, "foreground") &&
        !(ids->count && string_equal(ids->items[ids->count - 1], number)))
        strings_add(ids, number);
}

/* Adds the numbers of the caller's submissions that have a failure not yet retried. */
static int find_failures(struct session *session, struct strings *ids, struct error *err)
{
    if (session_each_job(session, json_pack("{sb sb}", "unsuccessful", 1, "mine", 1), note_failure,
                         ids, err) < 0)
        return -1;
    if (!ids->count)
        log_notice("no failed job is left to retry");
    return 0;
}

static json_t *retry_body(const struct arguments *arguments, const char *id, struct error *err)
{
    AUTO_JSON json_t *body = job_body("retry", arguments, err);
    if (!body || add_background_options(body, arguments, err) < 0)
        return NULL;
    json_t *flags = json_array();
    for (const struct flag *flag = arguments->request;
         flag < arguments->request + arguments->request_count; flag++)
        json_array_append_new(flags, json_pack("[so]", flag->name, json_from_bytes(flag->value)));
    json_object_update_new(body, json_pack("{so so sb}", "id", json_from_bytes(id), "flags", flags,
                                           "failed", option_given(arguments, "failed")));
    return TAKE(body);
}

static int retry(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_STRINGS struct strings ids = {0};
    for (size_t i = 0; i < arguments->operand_count; i++)
        strings_add(&ids, arguments->operands[i]);
    if (!ids.count && !option_given(arguments, "failed")) {
        error_set(err, ERROR_INVALID, "name a job, or give --failed");
        return VERB_MISUSED;
    }
    if (!ids.count && find_failures(session, &ids, err) < 0)
        return -1;
    int status = 0;
    for (size_t i = 0; i < ids.count; i++) {
        json_t *body = retry_body(arguments, ids.items[i], err);
        if (!body)
            return VERB_MISUSED;
        AUTO_JSON json_t *reply = session_ask(session, body, err);
        if (!reply) {
            log_notice("%s", err->text);
            status = 1;
        } else if (json_object_size(reply)) {
            print_outcome(reply, arguments);
        }
    }
    return status;
}

const struct verb verb_submit = {
    .name = "submit",
    .synopsis = "[REQUEST] -- COMMAND...",
    .summary = "queue a command, and print its job id",
    .examples = "  gpulot submit --gpus 4 --time 12h -- python train.py\n"
                "  gpulot submit --array 1-10 -- sh -c './fit --seed $GPULOT_ARRAY_INDEX'\n"
                "  gpulot submit --each sweep.txt --max-running 4\n",
    .syntax = {{submit_options, job_options},
               .request_flags = request_flag_at,
               .command = true,
               .max_operands = SIZE_MAX},
    .perform = submit,
};

const struct verb verb_retry = {
    .name = "retry",
    .synopsis = "[--failed] [REQUEST] [ID...]",
    .summary = "submit ended jobs again, with any flags changed; print the new ids",
    .details =
        "With --failed it takes each job once only, and with no ID all such jobs of yours.\n",
    .examples = "  gpulot retry 12 --vram 80G\n"
                "  gpulot retry --failed\n",
    .syntax = {{retry_options, job_options},
               .request_flags = request_flag_at,
               .max_operands = SIZE_MAX},
    .perform = retry,
};

/* update, requeue and signal. */
#include "base/alloc.h"
#include "base/signal_name.h"
#include "cli/job_options.h"
#include "cli/select.h"
#include "job/id.h"
#include "launch/caller.h"
#include "request/flags.h"

static int add_time(json_t *body, const char *value, struct error *err)
{
    bool adds = *value == '+';
    int64_t seconds = 0;
    if (duration_parse(value + adds, &seconds, err) < 0)
        return error_wrap(err, "--time");
    if (!seconds)
        return error_set(err, ERROR_INVALID, "--time: it must be at least 1s");
    json_object_del(body, adds ? "time_s" : "more_time_s");
    return json_object_set_new(body, adds ? "more_time_s" : "time_s", json_integer(seconds));
}

static int add_request_flags(json_t *body, const struct arguments *arguments, struct error *err)
{
    json_t *flags = json_array();
    json_object_set_new(body, "flags", flags);
    for (const struct flag *flag = arguments->request;
         flag < arguments->request + arguments->request_count; flag++) {
        if (!string_equal(flag->name, "time"))
            json_array_append_new(flags,
                                  json_pack("[so]", flag->name, json_from_bytes(flag->value)));
        else if (add_time(body, flag->value, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns false unless it is a flag of the job's own, as against its request. */
static bool drop_option(json_t *body, const char *name)
{
    static const char *const defaults[][2] = {
        {"after", "{\"after\": []}"},
        {"begin", "{\"not_before_ms\": 0}"},
        {"grace", "{\"grace_s\": null}"},
        {"notify", "{\"notify\": null}"},
        {"preemptible", "{\"preemptible\": false}"},
        {"project", "{\"project\": null}"},
        {"reservation", "{\"reservation\": 0}"},
        {"requeue", "{\"requeue\": false}"},
        {"retries", "{\"retries\": 0}"},
        {"signal", "{\"warning_signal\": 0, \"warning_lead_s\": 0}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++) {
        if (string_equal(defaults[i][0], name))
            return json_object_update_new(body, json_loads(defaults[i][1], 0, NULL)) == 0;
    }
    return false;
}

static int add_dropped(json_t *body, const struct arguments *arguments, struct error *err)
{
    AUTO_STRINGS struct strings names = {0}, of_request = {0};
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (string_equal(arguments->options[i].name, "without"))
            strings_split(&names, arguments->options[i].value, ',');
    }
    AUTO_REQUEST struct request *trial = request_new();
    for (size_t i = 0; i < names.count; i++) {
        if (drop_option(body, names.items[i]))
            continue;
        if (request_drop_flag(trial, names.items[i], err) < 0)
            return -1;
        strings_add(&of_request, names.items[i]);
    }
    return json_object_set_new(body, "without", json_from_strings(&of_request));
}

static int update(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *body = caller_steering_request("update");
    if (!arguments->option_count && !arguments->request_count) {
        error_set(err, ERROR_INVALID, "no flag says what to change");
        return VERB_MISUSED;
    }
    if (add_dropped(body, arguments, err) < 0 || job_body_add_options(body, arguments, err) < 0 ||
        add_request_flags(body, arguments, err) < 0)
        return VERB_MISUSED;
    return ask_for_each_id(session, TAKE(body), arguments->operands, err);
}

/* What is no id goes last, for the daemon to refuse. */
static int compare_ids(const void *a, const void *b)
{
    struct job_id first = job_id_whole(INT64_MAX), second = first;
    IGNORE(job_id_parse(*(char *const *)a, &first, NULL));
    IGNORE(job_id_parse(*(char *const *)b, &second, NULL));
    return job_id_compare(first, second);
}

static int requeue(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *body = caller_steering_request("requeue");
    if (selectors_add(body, arguments, err) < 0)
        return VERB_MISUSED;
    if (!arguments->operand_count && !arguments->option_count) {
        error_set(err, ERROR_INVALID, "name some jobs, or give --failed");
        return VERB_MISUSED;
    }
    json_object_set_new(body, "failed", json_boolean(option_given(arguments, "failed")));
    /* A job must be waiting again before those that follow it are. */
    qsort(arguments->operands, arguments->operand_count, sizeof *arguments->operands, compare_ids);
    return ask_for_each_id(session, TAKE(body), arguments->operands, err);
}

static int send_signal(struct session *session, const struct arguments *arguments,
                       struct error *err)
{
    int signal = 0;
    if (signal_parse(arguments->operands[0], &signal, err) < 0)
        return VERB_MISUSED;
    return ask_for_each_id(session, json_pack("{ss si}", "op", "signal", "signal", signal),
                           arguments->operands + 1, err);
}

static const struct flag_rule update_options[] = {
    {"without", "FLAG,...", "take those flags away, such as model or begin"},
    {0},
};

static const struct flag_rule requeue_options[] = {
    {"failed", NULL, "only those that failed, timed out or were lost"},
    {0},
};

const struct verb verb_update = {
    .name = "update",
    .synopsis = "ID... FLAG...",
    .summary = "change jobs that wait or run",
    .details = "A job that runs takes only --name, --priority, --preemptible and --time.\n"
               "--time +4h adds to the limit.\n",
    .examples = "  gpulot update 12 --time +4h\n"
                "  gpulot update 13 --gpus 2 --without model\n",
    .syntax = {{update_options, background_options, job_options},
               .request_flags = request_flag_at,
               .min_operands = 1,
               SIZE_MAX,
               "a job id"},
    .perform = update,
};

const struct verb verb_requeue = {
    .name = "requeue",
    .synopsis = "[--failed] [SELECTOR...] [ID...]",
    .summary = "queue jobs again under the same ids, stopping any that run",
    .details = SELECTOR_DETAILS
    "Without an ID or --state, jobs that are done or cancelled are left alone.\n",
    .examples = "  gpulot requeue 12\n"
                "  gpulot requeue --failed 14\n",
    .syntax = {{requeue_options, selector_options}, .max_operands = SIZE_MAX},
    .perform = requeue,
};

const struct verb verb_signal = {
    .name = "signal",
    .synopsis = "NAME ID...",
    .summary = "send a signal to all of a running job's processes",
    .examples = "  gpulot signal USR1 12\n",
    .syntax = {.min_operands = 2, SIZE_MAX, "a signal's name or a job id"},
    .perform = send_signal,
};

/* show and why. */
#include <stdio.h>
#include <time.h>

#include "api/job_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/output.h"
#include "cli/job_options.h"
#include "cli/jobs.h"
#include "cli/reserve.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"

static struct label local_time(int64_t time_ms)
{
    struct label label;
    time_t seconds = time_ms / 1000;
    strftime(label.text, sizeof label.text, "%F %T %Z", localtime_r(&seconds, &(struct tm){0}));
    return label;
}

static void print_field(const char *title, const char *value)
{
    if (!string_equal(value, "-") && *value)
        print_line("%-11s%s", title, value);
}

static void print_overruns(const json_t *job)
{
    const json_t *gpus = json_object_get(job, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (json_get_integer(gpu, "overrun_mib", 0) > 0)
            print_line("%-11s%s MiB over its share of GPU %s, at its peak", "Overrun",
                       cell_of(gpu, "overrun_mib").text, cell_of(gpu, "index").text);
    }
}

static void print_members(const json_t *job)
{
    AUTO_TEXT struct text members = {0};
    const char *state;
    json_t *count;
    json_object_foreach (json_object_get(job, "members"), state, count) {
        text_separate(&members, ", ");
        text_addf(&members, "%lld %s", json_integer_value(count), state);
    }
    print_field("Members", text_get(&members));
}

static void print_list(const char *title, const json_t *job, const char *key, const char *separator)
{
    AUTO_STRINGS struct strings items = {0};
    json_to_strings(json_object_get(job, key), &items);
    AUTO_FREE char *list = strings_join(&items, separator);
    print_field(title, list);
}

/* As the flags that asked for it. */
static void print_options(const json_t *job)
{
    AUTO_TEXT struct text flags = {0};
    const json_t *after = json_object_get(job, "after");
    for (size_t i = 0; i < json_array_size(after); i++) {
        const char *kind = json_get_string(json_array_get(after, i), "kind", "");
        bool is_plain = string_equal(kind, "ok");
        text_addf(&flags, " --after%s%s %s", is_plain ? "" : "-", is_plain ? "" : kind,
                  cell_of(json_array_get(after, i), "id").text);
    }
    text_add(&flags, json_get_bool(job, "preemptible") ? " --preemptible" : "");
    if (json_get_string(job, "reservation", NULL))
        text_addf(&flags, " --reservation %s", cell_of(job, "reservation").text);
    if (json_get_integer(job, "retries", 0))
        text_addf(&flags, " --retries %s --retry-on %s", cell_of(job, "retries").text,
                  cell_of(job, "retry_on").text);
    if (json_get_string(job, "warning", NULL))
        text_addf(&flags, " --signal %s", cell_of(job, "warning").text);
    if (json_get_integer(job, "grace_s", UNKNOWN) != UNKNOWN)
        text_addf(&flags, " --grace %s", duration_label(json_get_integer(job, "grace_s", 0)).text);
    if (json_get_integer(job, "max_running", 0))
        text_addf(&flags, " --max-running %s", cell_of(job, "max_running").text);
    print_field("Options", flags.length ? flags.data + 1 : "");
}

static void print_attempts(const json_t *job)
{
    const json_t *attempts = json_object_get(job, "attempts");
    bool has_several = json_get_integer(job, "attempt", 1) > 1 || json_array_size(attempts) > 1;
    for (size_t i = 0; has_several && i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        int64_t started_ms = time_of(attempt, "started_at"),
                ended_ms = time_of(attempt, "ended_at");
        bool has_reason = json_get_string(attempt, "reason", NULL);
        AUTO_FREE char *title = xasprintf("Attempt %s", cell_of(attempt, "attempt").text);
        print_line(
            "%-10s %s, %s, %s%s%s", title, local_time(started_ms).text,
            age_label(MAX((ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) - started_ms, 0) /
                      1000)
                .text,
            cell_of(attempt, "state").text, has_reason ? ": " : "",
            has_reason ? cell_of(attempt, "reason").text : "");
    }
}

static void print_estimates(const json_t *job)
{
    static const char *const estimates[][2] = {{"start", "expected_start"},
                                               {"end", "expected_end"}};
    for (size_t i = 0; i < ARRAY_LEN(estimates); i++) {
        int64_t time_ms = time_of(job, estimates[i][1]);
        if (time_ms != UNKNOWN && time_ms != time_of(job, "deadline"))
            print_line("Estimated %s: %s, in about %s.", estimates[i][0], local_time(time_ms).text,
                       time_until_label(time_ms).text);
    }
}

static void print_job(const json_t *job)
{
    static const char *const plain[][2] = {{"Id", "id"},
                                           {"Name", "name"},
                                           {"User", "user"},
                                           {"State", "state"},
                                           {"Reason", "reason"},
                                           {"Exit code", "exit_code"},
                                           {"Retried as", "retried_as"},
                                           {"Held by", "held_by"},
                                           {"Pid", "pid"},
                                           {"Priority", "priority"},
                                           {"Project", "project"},
                                           {"Request", "request"},
                                           {"Directory", "directory"},
                                           {"Log", "log"},
                                           {"Notify", "notify"}};
    static const char *const times[][2] = {{"Submitted", "submitted_at"},
                                           {"Begin", "begin_at"},
                                           {"Started", "started_at"},
                                           {"Deadline", "deadline"},
                                           {"Ended", "ended_at"}};
    for (size_t i = 0; i < ARRAY_LEN(plain); i++)
        print_field(plain[i][0], cell_of(job, plain[i][1]).text);

    AUTO_STRINGS struct strings argv = {0};
    AUTO_TEXT struct text command = {0};
    json_to_strings(json_object_get(job, "command"), &argv);
    for (size_t i = 0; i < argv.count; i++) {
        text_separate(&command, " ");
        text_add_shell_word(&command, argv.items[i]);
    }
    print_field("Command", text_get(&command));
    AUTO_TEXT struct text parameters = {0};
    if (!json_get_string(job, "line", NULL))
        job_add_parameters(job, &parameters);
    print_field("Parameters", text_get(&parameters));
    print_list("Grid", job, "grid", " ");
    print_options(job);
    print_list("Preempted", job, "preempted", ", ");
    print_members(job);
    AUTO_FREE char *cards = job_describe_cards(job, true);
    if (job_is_clusters(job))
        print_list("Hosts", job, "hosts", ", ");
    print_field("GPUs", cards);
    print_field("Enforce", cell_of(job, "share_enforce").text);
    if (json_is_integer(json_object_get(job, "peak_memory_mib")))
        print_line("%-11s%s MiB", "Peak", cell_of(job, "peak_memory_mib").text);
    print_overruns(job);
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        if (time_of(job, times[i][1]) != UNKNOWN)
            print_field(times[i][0], local_time(time_of(job, times[i][1])).text);
    }
    print_estimates(job);
    print_attempts(job);
}

static json_t *about(const char *op, const struct arguments *arguments)
{
    return json_pack("{ss so}", "op", op, "id", json_from_bytes(arguments->operands[0]));
}

static int show_environment(struct session *session, const struct arguments *arguments,
                            struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, request = {.body = about("environment", arguments)};
    if (session_exchange(session, &request, &reply, err) < 0)
        return -1;
    AUTO_FREE char **entries = environment_vector(&reply.attachment);
    AUTO_JSON json_t *report = json_pack("{s[]}", "environment");
    for (char **entry = entries; *entry; entry++) {
        json_array_append_new(json_object_get(report, "environment"), json_from_bytes(*entry));
        if (!option_given(arguments, "json"))
            print_line("%s", *entry);
    }
    if (option_given(arguments, "json"))
        print_json(report);
    return 0;
}

static int show(struct session *session, const struct arguments *arguments, struct error *err)
{
    if (option_given(arguments, "env"))
        return show_environment(session, arguments, err);
    AUTO_JSON json_t *job = session_ask(session, about("show", arguments), err);
    if (!job)
        return -1;
    (option_given(arguments, "json") ? print_json : print_job)(job);
    return 0;
}

/* The command ends the advice, and has a line of its own so that it can be copied. */
static void print_advice(const json_t *job)
{
    struct cell advice = cell_of(job, "advice");
    const char *command = json_get_string(job, "advice_command", NULL);
    char *start = command ? strstr(advice.text, command) : NULL;
    if (start)
        *start = '\0';
    print_line("Sooner: %s", string_trim(advice.text));
    if (start)
        print_line("  %s", command);
}

static void print_why(const json_t *job)
{
    AUTO_FREE char *reason = reason_above_verdicts(job);
    const char *state = json_get_string(job, "state", "");
    if (string_starts(reason, state))
        print_line("Job %s is %s", cell_of(job, "id").text, reason);
    else
        print_line("Job %s is %s%s%s", cell_of(job, "id").text, state, *reason ? ": " : "", reason);
    print_members(job);
    print_list("Preempted", job, "preempted", ", ");
    print_verdicts(json_object_get(job, "cards"));
    const json_t *reservations = json_object_get(job, "reservations");
    for (size_t i = 0; i < json_array_size(reservations); i++)
        reservation_print(json_array_get(reservations, i));
    int64_t ahead = json_get_integer(job, "jobs_ahead", UNKNOWN),
            start_ms = time_of(job, "earliest_start");
    if (ahead > 0)
        print_line("%lld job%s ahead of it.", (long long)ahead, ahead == 1 ? " is" : "s are");
    if (start_ms != UNKNOWN)
        print_line("Earliest start, if jobs run to their time limits: %s, in %s.",
                   local_time(start_ms).text,
                   age_label((start_ms - clock_wall_ms() + 999) / 1000).text);
    else if (ahead != UNKNOWN)
        print_line("No start time is known: time limits do not settle it.");
    print_estimates(job);
    if (json_get_string(job, "advice", NULL))
        print_advice(job);
}

static int why(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *job = session_ask(session, about("why", arguments), err);
    if (!job)
        return -1;
    (option_given(arguments, "json") ? print_json : print_why)(job);
    return 0;
}

static const struct flag_rule show_options[] = {
    {"env", NULL, "print its environment"},
    {0},
};

const struct verb verb_show = {
    .name = "show",
    .synopsis = "[--env] [--json] ID",
    .summary = "describe a job or an array, or with --env its environment",
    .examples = "  gpulot show 12\n"
                "  gpulot show --json 12.3 | jq .exit_code\n",
    .syntax = {{show_options, json_option}, .min_operands = 1, 1, "a job id"},
    .perform = show,
};

const struct verb verb_why = {
    .name = "why",
    .synopsis = "[--json] ID",
    .summary = "say what a job waits for, and how to start it sooner",
    .examples = "  gpulot why 12\n",
    .syntax = {{json_option}, .min_operands = 1, 1, "a job id"},
    .perform = why,
};

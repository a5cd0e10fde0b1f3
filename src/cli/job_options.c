#include "cli/job_options.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/output.h"
#include "base/signal_name.h"
#include "base/when.h"
#include "job/id.h"
#include "job/retry.h"
#include "launch/caller.h"
#include "request/request_json.h"

#define PRIORITY_MOST 1000000
#define WARNING_LEAD_USUAL_S 60

const struct flag_rule job_options[] = {
    {"name", "TEXT", "by default the program's"},
    {"priority", "N", "higher goes first; default 0"},
    {"after", "ID,...", "wait for those jobs to succeed"},
    {"after-failed", "ID,...", "wait for those jobs to end any other way"},
    {"after-any", "ID,...", "wait for those jobs to end"},
    {"begin", "WHEN", "not before then, such as 22:00, fri 14:00 or +2h"},
    {"project", "NAME", "charge it there; by default your only project"},
    {"reservation", "ID", "run it on that reservation's cards"},
    {"preemptible", NULL, "use idle cards, and stop when others need them"},
    {"signal", "NAME@DURATION", "sent this long before the time limit"},
    {"grace", "DURATION", "from TERM to KILL"},
    {0},
};

const struct flag_rule background_options[] = {
    {"hold", NULL, "keep it waiting until 'gpulot release'"},
    {"max-running", "N", "at most this many members at once"},
    {"output", "FILE", "append its output there; takes {id}, {index}, {name}"},
    {"error", "FILE", "append its standard error there"},
    {"retries", "N", "up to this many more attempts"},
    {"retry-on", "failed|timeout|lost,...", "which ends are retried; default failed,lost"},
    {"requeue", NULL, "run it again after a reboot or a hardware failure"},
    {"notify", "CMD", "run by sh when it, or its whole array, has ended"},
    {0},
};

const struct flag_rule new_job_options[] = {
    {"no-wait", NULL, "fail at once if there is no room"},
    {"dry-run", NULL, "only print the choice and its reasons"},
    {"json", NULL, "print that choice, or a queued job's id, as JSON"},
    {0},
};

static void add_dependencies(json_t *body, const struct arguments *arguments)
{
    AUTO_JSON json_t *after = json_array();
    for (const struct flag *flag = arguments->options;
         flag < arguments->options + arguments->option_count; flag++) {
        if (!string_starts(flag->name, "after"))
            continue;
        const char *dash = strchr(flag->name, '-');
        AUTO_STRINGS struct strings ids = {0};
        strings_split(&ids, flag->value, ',');
        for (size_t i = 0; i < ids.count; i++)
            json_array_append_new(
                after, json_pack("[so]", dash ? dash + 1 : "ok", json_from_bytes(ids.items[i])));
    }
    if (json_array_size(after))
        json_object_set(body, "after", after);
}

static int add_warning(json_t *body, const char *value, struct error *err)
{
    AUTO_FREE char *name = xstrndup(value, strcspn(value, "@"));
    const char *lead = strchr(value, '@');
    int signal = 0;
    int64_t lead_s = WARNING_LEAD_USUAL_S;
    if (signal_parse(name, &signal, err) < 0 ||
        (lead && duration_parse(lead + 1, &lead_s, err) < 0))
        return error_wrap(err, "--signal");
    return json_object_update_new(
        body, json_pack("{si sI}", "warning_signal", signal, "warning_lead_s", (json_int_t)lead_s));
}

static int add_times(json_t *body, const struct arguments *arguments, struct error *err)
{
    const char *begin = option_value(arguments, "begin"), *grace = option_value(arguments, "grace");
    int64_t begin_ms = 0, grace_s = 0;
    if (begin && when_parse(begin, clock_wall_ms(), WHEN_FUTURE, &begin_ms, err) < 0)
        return error_wrap(err, "--begin");
    if (grace && duration_parse(grace, &grace_s, err) < 0)
        return error_wrap(err, "--grace");
    if (begin)
        json_object_set_new(body, "not_before_ms", json_integer(MAX(begin_ms, 0)));
    if (grace)
        json_object_set_new(body, "grace_s", json_integer(grace_s));
    return option_given(arguments, "signal")
               ? add_warning(body, option_value(arguments, "signal"), err)
               : 0;
}

static int add_numbers(json_t *body, const struct arguments *arguments, struct error *err)
{
    static const struct {
        const char *flag, *key;
        int64_t least, most;
    } numbers[] = {
        {"priority", "priority", -PRIORITY_MOST, PRIORITY_MOST},
        {"max-running", "max_running", 1, ARRAY_MAX_MEMBERS},
        {"retries", "retries", 0, RETRIES_MAX},
        {"reservation", "reservation", 1, INT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        int64_t number = 0;
        if (option_integer(arguments, numbers[i].flag, numbers[i].least, numbers[i].most, &number,
                           err) < 0)
            return -1;
        if (option_given(arguments, numbers[i].flag))
            json_object_set_new(body, numbers[i].key, json_integer(number));
    }
    return 0;
}

static void add_files(json_t *body, const struct arguments *arguments)
{
    static const char *const files[] = {"output", "error"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        const char *given = option_value(arguments, files[i]);
        AUTO_FREE char *path = given && *given != '/' ? path_absolute(given) : xstrdup(given);
        if (path)
            json_object_set_new(body, files[i], json_from_bytes(path));
        if (given && strchr(given, '{'))
            json_object_set_new(body, "paths_expand", json_true());
    }
}

int job_body_add_options(json_t *body, const struct arguments *arguments, struct error *err)
{
    static const char *const switches[][2] = {{"no-wait", "no_wait"},
                                              {"dry-run", "dry_run"},
                                              {"hold", "held"},
                                              {"requeue", "requeue"},
                                              {"preemptible", "preemptible"}};
    static const char *const texts[][2] = {
        {"name", "name"}, {"notify", "notify"}, {"retry-on", "retry_on"}, {"project", "project"}};
    static const char *const newer_keys[] = {"preemptible", "notify",         "retries",
                                             "retry_on",    "warning_signal", "paths_expand",
                                             "project",     "reservation"};
    const char *retry_on = option_value(arguments, "retry-on");
    if (retry_on && retry_on_parse(retry_on, &(unsigned){0}, err) < 0)
        return error_wrap(err, "--retry-on");
    if (add_numbers(body, arguments, err) < 0 || add_times(body, arguments, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(switches); i++) {
        if (option_given(arguments, switches[i][0]))
            json_object_set_new(body, switches[i][1], json_true());
    }
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (option_given(arguments, texts[i][0]))
            json_object_set_new(body, texts[i][1],
                                json_from_bytes(option_value(arguments, texts[i][0])));
    }
    add_files(body, arguments);
    add_dependencies(body, arguments);
    for (size_t i = 0; i < ARRAY_LEN(newer_keys); i++) {
        if (json_object_get(body, newer_keys[i]))
            body_needs_steering(body);
    }
    return 0;
}

json_t *job_body(const char *op, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *body = caller_request(op);
    return job_body_add_options(body, arguments, err) < 0 ? NULL : TAKE(body);
}

int job_body_add_command(json_t *body, const struct arguments *arguments, char *const *argv,
                         struct error *err)
{
    AUTO_REQUEST struct request *request = request_new();
    if (request_apply_flags(request, arguments->request, arguments->request_count, err) < 0)
        return -1;
    json_object_set_new(body, "request", request_to_json(request));
    json_t *words = json_array();
    for (size_t i = 0; argv[i]; i++)
        json_array_append_new(words, json_from_bytes(argv[i]));
    json_object_set_new(body, "argv", words);
    if (!json_object_get(body, "name")) {
        const char *program = argv[0] ? argv[0] : option_value(arguments, "each");
        char name[64];
        STRING_COPY(name, program && !string_equal(program, "-") ? basename(program) : "sweep");
        json_object_set_new(body, "name", json_from_bytes(name));
    }
    return 0;
}

static void cut(char *start, size_t length)
{
    memmove(start, start + length, strlen(start + length) + 1);
}

char *reason_above_verdicts(const json_t *reply)
{
    char *reason =
        xstrdup(json_get_string(reply, "reason", NULL) ? cell_of(reply, "reason").text : "");
    const json_t *cards = json_object_get(reply, "cards");
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        AUTO_FREE char *clause =
            xasprintf("; %s: %s", cell_of(card, "label").text, cell_of(card, "reason").text);
        char *found = strstr(reason, clause);
        size_t length = strlen(clause);
        if (!found || (found[length] && found[length] != ';'))
            continue;
        int rest = 0;
        sscanf(found + length, "; and %*[0-9] more%n", &rest);
        cut(found, length + (size_t)rest);
    }
    return reason;
}

void print_verdicts(const json_t *cards)
{
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        print_line("  %s: %s", cell_of(card, "label").text, cell_of(card, "reason").text);
    }
}

static bool has_several_hosts(const json_t *cards)
{
    const json_t *first = json_object_get(json_array_get(cards, 0), "host");
    for (size_t i = 1; i < json_array_size(cards); i++) {
        if (!json_equal(json_object_get(json_array_get(cards, i), "host"), first))
            return true;
    }
    return false;
}

void print_dry_run(const json_t *reply, const struct arguments *arguments)
{
    if (option_given(arguments, "json")) {
        print_json(reply);
        return;
    }
    const json_t *gpus = json_object_get(reply, "gpus");
    bool with_hosts = has_several_hosts(json_object_get(reply, "cards"));
    AUTO_FREE char *reason = reason_above_verdicts(reply);
    print_line("%s: %s",
               json_get_bool(reply, "starts_now") ? "It would start now" : "It would wait", reason);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        bool shared = json_is_integer(json_object_get(gpu, "share_mib"));
        print_line("  %s%sGPU %s  %s%s%s%s", with_hosts ? cell_of(gpu, "host").text : "",
                   with_hosts ? " " : "", cell_of(gpu, "index").text, cell_of(gpu, "uuid").text,
                   shared ? "  " : "", shared ? cell_of(gpu, "share_mib").text : "",
                   shared ? " MiB" : "");
    }
    if (json_array_size(json_object_get(reply, "cards")))
        print_line("Cards:");
    print_verdicts(json_object_get(reply, "cards"));
}

int job_body_add_caller(const struct session *session, struct message *request, struct error *err)
{
    AUTO_PROCESS_ATTRS struct process_attrs attrs = {0};
    if (caller_capture(&attrs, err) < 0)
        return -1;
    instance_environment(&session->instance, &request->attachment);
    return json_object_set_new(request->body, "caller", process_attrs_to_json(&attrs));
}

void print_submission(const json_t *reply, const struct arguments *arguments)
{
    if (option_given(arguments, "dry-run"))
        print_dry_run(reply, arguments);
    else if (option_given(arguments, "json"))
        print_json(reply);
    else
        print_line("%s", cell_of(reply, "id").text);
}

#include "cli/job_options.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/output.h"
#include "launch/caller.h"
#include "request/request_json.h"

#define PRIORITY_MOST 1000000

const struct flag_rule job_options[] = {
    {"name", "TEXT", "by default the program's"},
    {"priority", "N", "higher goes first; default 0"},
    {"after", "ID,...", "wait for those jobs to succeed"},
    {"after-failed", "ID,...", "wait for those jobs to end any other way"},
    {"after-any", "ID,...", "wait for those jobs to end"},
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

json_t *job_body(const char *op, const struct arguments *arguments, struct error *err)
{
    int64_t priority = 0;
    if (option_integer(arguments, "priority", -PRIORITY_MOST, PRIORITY_MOST, &priority, err) < 0)
        return NULL;
    json_t *body = caller_request(op);
    if (option_given(arguments, "priority"))
        json_object_set_new(body, "priority", json_integer(priority));
    if (option_given(arguments, "name"))
        json_object_set_new(body, "name", json_from_bytes(option_value(arguments, "name")));
    if (option_given(arguments, "no-wait"))
        json_object_set_new(body, "no_wait", json_true());
    if (option_given(arguments, "dry-run"))
        json_object_set_new(body, "dry_run", json_true());
    add_dependencies(body, arguments);
    return body;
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

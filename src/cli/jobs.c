/* jobs, show and why. */
#include "cli/jobs.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/output.h"
#include "cli/job_options.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"

#define NAME_WIDTH 32
#define ROWS_AT_ONCE 2000

const struct flag_rule json_option[] = {
    {"json", NULL, "report as JSON"},
    {0},
};

static bool is_clusters(const json_t *job)
{
    struct job_id id;
    return job_id_parse(json_get_string(job, "id", ""), &id, NULL) == 0 &&
           id.number >= CLUSTER_FIRST_NUMBER;
}

/* "0,1", or "2 (10240 MiB)"; in a cluster, "a:0,1 b:0". With `in_full`, by UUID as well. */
static char *describe_cards(const json_t *job, bool in_full)
{
    struct text text = {0};
    const json_t *gpus = json_object_get(job, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        const json_t *last_host = json_object_get(json_array_get(gpus, i - 1), "host");
        bool new_host = is_clusters(job) && !json_equal(json_object_get(gpu, "host"), last_host);
        text_separate(&text, in_full ? ", " : new_host ? " " : ",");
        if (new_host)
            text_addf(&text, "%s:", cell_of(gpu, "host").text);
        text_add(&text, cell_of(gpu, "index").text);
        if (in_full)
            text_addf(&text, " %s", cell_of(gpu, "uuid").text);
        if (json_is_integer(json_object_get(gpu, "share_mib")))
            text_addf(&text, " (%s MiB)", cell_of(gpu, "share_mib").text);
    }
    text_add(&text, text.length ? "" : "-");
    return text_take(&text);
}

static struct label time_run(const json_t *job)
{
    int64_t started_ms = time_of(job, "started_at"), ended_ms = time_of(job, "ended_at");
    if (started_ms == UNKNOWN)
        return (struct label){"-"};
    return age_label(((ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) - started_ms) / 1000);
}

struct listing {
    struct table table;
    bool with_users;
    size_t count;
};

static struct listing listing_begin(bool with_users)
{
    static const char *const heading[] = {"ID", "STATE", "GPUS", "TIME", "NAME", "USER", "REASON"};
    struct listing listing = {.table.columns = ARRAY_LEN(heading) - !with_users,
                              .with_users = with_users};
    for (size_t i = 0; i < ARRAY_LEN(heading); i++) {
        if (with_users || !string_equal(heading[i], "USER"))
            table_add(&listing.table, "%s", heading[i]);
    }
    return listing;
}

static void list_job(json_t *job, void *context)
{
    struct listing *listing = context;
    struct table *table = &listing->table;
    AUTO_FREE char *cards = describe_cards(job, false);
    char name[NAME_WIDTH + 1];
    STRING_COPY(name, cell_of(job, "name").text);
    table_add(table, "%s", cell_of(job, "id").text);
    table_add(table, "%s", cell_of(job, "state").text);
    table_add(table, "%s", cards);
    table_add(table, "%s", time_run(job).text);
    table_add(table, "%s", name);
    if (listing->with_users)
        table_add(table, "%s", cell_of(job, "user").text);
    table_add(table, "%s", json_get_string(job, "reason", NULL) ? cell_of(job, "reason").text : "");
    if (++listing->count % ROWS_AT_ONCE == 0)
        table_print_part(table);
}

void jobs_print(const json_t *jobs, bool with_users)
{
    struct listing listing = listing_begin(with_users);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        list_job(json_array_get(jobs, i), &listing);
    table_print(&listing.table);
}

static void list_job_as_json(json_t *job, void *count)
{
    print_json_item("jobs", (*(size_t *)count)++, job);
}

static int jobs(struct session *session, const struct arguments *arguments, struct error *err)
{
    json_t *filter = json_pack("{sb sb}", "all", option_given(arguments, "all"), "mine",
                               option_given(arguments, "mine"));
    if (option_given(arguments, "json")) {
        size_t count = 0;
        if (session_each_job(session, filter, list_job_as_json, &count, err) < 0)
            return -1;
        print_json_items_end("jobs", count);
        return 0;
    }
    struct listing listing = listing_begin(session->instance.system);
    int result = session_each_job(session, filter, list_job, &listing, err);
    if (result < 0)
        strings_clear(&listing.table.cells);
    table_print(&listing.table);
    return result;
}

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

static void print_job(const json_t *job)
{
    static const char *const plain[][2] = {{"Id", "id"},
                                           {"Name", "name"},
                                           {"User", "user"},
                                           {"State", "state"},
                                           {"Reason", "reason"},
                                           {"Exit code", "exit_code"},
                                           {"Retried as", "retried_as"},
                                           {"Priority", "priority"},
                                           {"Request", "request"},
                                           {"Directory", "directory"},
                                           {"Log", "log"}};
    static const char *const times[][2] = {
        {"Submitted", "submitted_at"}, {"Started", "started_at"}, {"Ended", "ended_at"}};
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
    print_members(job);
    AUTO_FREE char *cards = describe_cards(job, true);
    AUTO_STRINGS struct strings hosts = {0};
    json_to_strings(json_object_get(job, "hosts"), &hosts);
    AUTO_FREE char *host_list = strings_join(&hosts, ", ");
    print_field("Hosts", is_clusters(job) ? host_list : "");
    print_field("GPUs", cards);
    print_field("Enforce", cell_of(job, "share_enforce").text);
    if (json_is_integer(json_object_get(job, "peak_memory_mib")))
        print_line("%-11s%s MiB", "Peak", cell_of(job, "peak_memory_mib").text);
    print_overruns(job);
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        if (time_of(job, times[i][1]) != UNKNOWN)
            print_field(times[i][0], local_time(time_of(job, times[i][1])).text);
    }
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

static void print_why(const json_t *job)
{
    AUTO_FREE char *reason = reason_above_verdicts(job);
    const char *state = json_get_string(job, "state", "");
    if (string_starts(reason, state))
        print_line("Job %s is %s", cell_of(job, "id").text, reason);
    else
        print_line("Job %s is %s%s%s", cell_of(job, "id").text, state, *reason ? ": " : "", reason);
    print_members(job);
    print_verdicts(json_object_get(job, "cards"));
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
    if (json_get_string(job, "advice", NULL))
        print_line("Sooner: %s.", cell_of(job, "advice").text);
}

static int why(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *job = session_ask(session, about("why", arguments), err);
    if (!job)
        return -1;
    (option_given(arguments, "json") ? print_json : print_why)(job);
    return 0;
}

static const struct flag_rule jobs_options[] = {
    {"all", NULL, "ended jobs too; also -a"},
    {"mine", NULL, "only your own"},
    {0},
};
static const struct flag_rule show_options[] = {
    {"env", NULL, "print its environment"},
    {0},
};

const struct verb verb_jobs = {
    .name = "jobs",
    .synopsis = "[--all] [--mine] [--json]",
    .summary = "list the jobs that have not ended, or with --all every job",
    .examples = "  gpulot jobs --all --mine\n",
    .syntax = {.options = {jobs_options, json_option}},
    .perform = jobs,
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
    .summary = "say what a job waits for, card by card, and how to start it sooner",
    .examples = "  gpulot why 12\n",
    .syntax = {{json_option}, .min_operands = 1, 1, "a job id"},
    .perform = why,
};

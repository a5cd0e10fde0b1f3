/* status, gpus and labels. */
#include <unistd.h>

#include "api/job_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/jobs.h"
#include "cli/reserve.h"
#include "cli/verbs.h"
#include "inventory/labels.h"
#include "job/state.h"

/* The title, two blank lines, the jobs' heading, the count of the rest, and the shell's prompt. */
#define OTHER_LINES 6U
#define ROWS_LEAST 4
#define ROWS_MOST 40

/* Reports any problem with the driver. A host with no driver is not an error. */
static int driver_status(const json_t *host)
{
    const json_t *driver = json_object_get(host, "driver");
    const char *state = json_get_string(driver, "state", "");
    if (string_equal(state, "ok"))
        return 0;
    log_notice("%s", cell_of(driver, "problem").text);
    return !string_equal(state, "absent");
}

static void add_memory(struct table *table, const json_t *unit, bool with_use)
{
    bool used = with_use && json_is_integer(json_object_get(unit, "memory_used_mib"));
    if (!json_is_integer(json_object_get(unit, "memory_mib")))
        table_add(table, "%s", json_get_bool(unit, "unified_memory") ? "unified" : "unknown");
    else
        table_add(table, "%s%s%s MiB", used ? cell_of(unit, "memory_used_mib").text : "",
                  used ? " / " : "", cell_of(unit, "memory_mib").text);
}

static bool is_healthy(const json_t *gpu)
{
    return string_equal(json_get_string(gpu, "health", ""), "healthy");
}

/* Describes an unhealthy card: "lost for 2h3m, under job 12: REASON". */
static void add_health(struct text *text, const json_t *gpu)
{
    text_add(text, cell_of(gpu, "health").text);
    int64_t since_ms = time_of(gpu, "health_since");
    if (since_ms != UNKNOWN)
        text_addf(text, " for %s", age_label(MAX(clock_wall_ms() - since_ms, 0) / 1000).text);
    AUTO_STRINGS struct strings ids = {0};
    json_to_strings(json_object_get(gpu, "failed_jobs"), &ids);
    AUTO_FREE char *jobs = strings_join(&ids, ", ");
    if (ids.count)
        text_addf(text, ", under job%s %s", plural((int64_t)ids.count), jobs);
    text_addf(text, ": %s", cell_of(gpu, "health_reason").text);
}

static void print_cards(const json_t *gpus)
{
    static const char *const heading[] = {"GPU",    "NAME",  "MEMORY", "MODE",
                                          "HEALTH", "MINOR", "BUS",    "UUID"};
    struct table table = {.columns = ARRAY_LEN(heading)};
    table_add_all(&table, heading);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        static const char *const last_keys[] = {"compute_mode", "health", "minor", "pci_bus_id",
                                                "uuid"};
        const json_t *gpu = json_array_get(gpus, i), *slices = json_object_get(gpu, "mig");
        table_add(&table, "%s", cell_of(gpu, "index").text);
        table_add(&table, "%s", cell_of(gpu, "name").text);
        add_memory(&table, gpu, false);
        for (size_t k = 0; k < ARRAY_LEN(last_keys); k++)
            table_add(&table, "%s", cell_of(gpu, last_keys[k]).text);
        for (size_t j = 0; j < json_array_size(slices); j++) {
            const json_t *slice = json_array_get(slices, j);
            table_add(&table, "%s", "");
            table_add(&table, "  MIG %s", cell_of(slice, "profile").text);
            add_memory(&table, slice, false);
            for (size_t k = 0; k < ARRAY_LEN(last_keys); k++)
                table_add(&table, "%s",
                          k + 1 < ARRAY_LEN(last_keys) ? "" : cell_of(slice, "uuid").text);
        }
    }
    table.whole = true; /* a UUID that is cut short cannot be copied */
    table_print(&table);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (is_healthy(gpu))
            continue;
        AUTO_TEXT struct text health = {0};
        add_health(&health, gpu);
        print_line("GPU %s is %s", cell_of(gpu, "index").text, text_get(&health));
    }
}

static int gpus(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *host = session_ask(session, json_pack("{ss}", "op", "gpus"), err);
    if (!host)
        return -1;
    if (option_given(arguments, "json"))
        print_json(host);
    else if (json_array_size(json_object_get(host, "gpus")))
        print_cards(json_object_get(host, "gpus"));
    else
        print_line("No GPUs.");
    return driver_status(host);
}

static void add_holder(struct text *use, const json_t *job)
{
    text_separate(use, "; ");
    text_addf(use, "job %s", cell_of(job, "id").text);
    if (json_is_integer(json_object_get(job, "share_mib")))
        text_addf(use, " (%s MiB)", cell_of(job, "share_mib").text);
    text_addf(use, " of %s%s%s", cell_of(job, "user").text, *time_left_label(job).text ? ", " : "",
              time_left_label(job).text);
}

/* On a terminal, a card with many shares must not push the others out of view. */
static void add_holders(struct text *use, const json_t *gpu, const json_t *unit)
{
    AUTO_TEXT struct text each = {0};
    AUTO_STRINGS struct strings users = {0};
    size_t count = 0;
    const json_t *holders = json_object_get(gpu, "jobs");
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *job = json_array_get(holders, i);
        if (!json_equal(json_object_get(job, "uuid"), json_object_get(unit, "uuid")))
            continue;
        add_holder(&each, job);
        count++;
        if (!strings_contain(&users, cell_of(job, "user").text))
            strings_add(&users, cell_of(job, "user").text);
    }
    AUTO_FREE char *names =
        users.count > 2 ? xasprintf("%zu users", users.count) : strings_join(&users, " and ");
    if (count)
        text_separate(use, ", ");
    if (count > 1 && isatty(STDOUT_FILENO))
        text_addf(use, "%zu jobs of %s", count, names);
    else
        text_add(use, text_get(&each));
}

/* Adds the cell that says who uses `unit`, which is `gpu` or one of its slices. */
static void add_use(struct table *table, const json_t *gpu, const json_t *unit)
{
    AUTO_TEXT struct text use = {0};
    bool has_own_fault =
        json_get_string(unit, "health_reason", NULL) &&
        !json_equal(json_object_get(unit, "health_reason"), json_object_get(gpu, "health_reason"));
    if (unit == gpu ? !is_healthy(gpu) : has_own_fault)
        add_health(&use, unit);
    add_holders(&use, gpu, unit);
    if (json_get_string(gpu, "claim", NULL))
        text_addf(&use, "%s%s", use.length ? "; " : "", cell_of(gpu, "claim").text);
    else if (json_get_string(unit, "outsiders", NULL))
        text_addf(&use, "%soutside gpulot: %s", use.length ? "; " : "",
                  cell_of(unit, "outsiders").text);
    bool is_split = string_equal(json_get_string(unit, "mig_mode", ""), "enabled");
    const char *mode = json_get_string(unit, "compute_mode", "default");
    if (json_get_string(unit, "reservation", NULL))
        text_addf(&use, "%sin reservation %s", use.length ? "; " : "",
                  cell_of(unit, "reservation").text);
    if (json_get_string(unit, "reserved_for", NULL) && !use.length)
        text_addf(&use, "reserved for job %s", cell_of(unit, "reserved_for").text);
    text_add(&use, use.length ? "" : is_split ? "split by MIG" : "free");
    if (!string_equal(mode, "default"))
        text_addf(&use, " (mode %s)", mode);
    table_add(table, "%s", text_get(&use));
}

/* Returns the number of lines. */
static size_t print_use(const json_t *gpus)
{
    static const char *const heading[] = {"GPU", "NAME", "MEMORY", "USE"};
    struct table table = {.columns = ARRAY_LEN(heading), .whole = true};
    table_add_all(&table, heading);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i), *slices = json_object_get(gpu, "mig");
        table_add(&table, "%s", cell_of(gpu, "index").text);
        table_add(&table, "%s", cell_of(gpu, "name").text);
        add_memory(&table, gpu, true);
        add_use(&table, gpu, gpu);
        for (size_t j = 0; j < json_array_size(slices); j++) {
            const json_t *slice = json_array_get(slices, j);
            table_add(&table, "%s", "");
            table_add(&table, "  MIG %s", cell_of(slice, "profile").text);
            add_memory(&table, slice, true);
            add_use(&table, gpu, slice);
        }
    }
    size_t lines = table_count_lines(&table);
    table_print(&table);
    return lines;
}

/* Adds to `shown` as many rows as there is room for. The cards say who runs, so waiting jobs get at
 * least half. Returns how many jobs, of those that have not ended, the rows stand for. */
static int64_t choose_rows(const json_t *rows, size_t room, json_t *shown)
{
    size_t count = json_array_size(rows), active = 0;
    while (active < count && job_state_active(job_state_from_name(
                                 json_get_string(json_array_get(rows, active), "state", ""))))
        active++;
    size_t most_active = room - MIN(count - active, room - room / 2);
    int64_t jobs = 0;
    for (size_t i = 0; i < count && json_array_size(shown) < room; i++) {
        if (i < active && i >= most_active)
            continue;
        json_t *row = json_array_get(rows, i), *members = json_object_get(row, "members");
        json_array_append(shown, row);
        jobs += !members;
        for (enum job_state state = 0; !job_state_ended(state); state++)
            jobs += json_get_integer(members, job_state_name(state), 0);
    }
    return jobs;
}

/* A line for each card that is in use and also kept for a waiting job would say it over and over.
 */
static size_t print_top_job(const json_t *gpus)
{
    AUTO_TEXT struct text indexes = {0};
    const json_t *last = NULL;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (!json_get_string(gpu, "reserved_for", NULL) ||
            !json_array_size(json_object_get(gpu, "jobs")))
            continue;
        text_separate(&indexes, ",");
        text_add(&indexes, cell_of(last = gpu, "index").text);
    }
    if (last)
        print_line("Reserved next for job %s: GPU %s", cell_of(last, "reserved_for").text,
                   indexes.data);
    return last != NULL;
}

static size_t print_reservations(const json_t *host)
{
    const json_t *first = json_object_get(host, "reservations");
    int64_t unlisted =
        json_get_integer(host, "reservation_count", 0) - (int64_t)json_array_size(first);
    for (size_t i = 0; i < json_array_size(first); i++)
        reservation_print(json_array_get(first, i));
    if (unlisted > 0)
        print_line("and %lld more; 'gpulot reservations' lists them all", (long long)unlisted);
    return json_array_size(first) + (unlisted > 0);
}

static void print_status(const json_t *host, bool with_users)
{
    const json_t *cards = json_object_get(host, "gpus"), *jobs = json_object_get(host, "jobs");
    int64_t count = (int64_t)json_array_size(cards);
    int64_t running = json_get_integer(host, "running", 0),
            waiting = json_get_integer(host, "waiting", 0);
    const json_t *cluster = json_object_get(host, "cluster");
    AUTO_TEXT struct text others = {0};
    if (cluster)
        text_addf(&others, " of the cluster's %s", cell_of(cluster, "gpus").text);
    print_line("%s: %lld %sGPU%s%s, %lld job%s running, %lld waiting", cell_of(host, "host").text,
               (long long)count, json_get_bool(host, "simulated") ? "simulated " : "",
               plural(count), text_get(&others), (long long)running, plural(running),
               (long long)waiting);
    int64_t silent =
        json_get_integer(cluster, "hosts", 0) - json_get_integer(cluster, "hosts_heard", 0);
    if (silent)
        print_line("%lld of its hosts %s silent; 'gpulot nodes' lists them.", (long long)silent,
                   silent == 1 ? "is" : "are");
    size_t lines = OTHER_LINES + (silent > 0) + json_get_bool(host, "simulated");
    if (count) {
        print_line("%s", "");
        lines += print_use(cards);
        lines += print_top_job(cards);
    }
    lines += print_reservations(host);
    const json_t *drift = json_object_get(host, "drift");
    for (size_t i = 0; i < json_array_size(drift); i++)
        print_line("Drift: %s", cell_of(json_array_get(drift, i), "message").text);
    lines += json_array_size(drift);
    size_t rows = terminal_size().rows;
    AUTO_JSON json_t *shown = json_array();
    int64_t unlisted =
        running + waiting -
        choose_rows(jobs, rows > lines + ROWS_LEAST ? rows - lines : ROWS_LEAST, shown);
    if (json_array_size(shown)) {
        print_line("%s", "");
        jobs_print(shown, with_users);
    }
    if (unlisted > 0)
        print_line("and %lld more; 'gpulot jobs' lists them all", (long long)unlisted);
}

static int status(struct session *session, const struct arguments *arguments, struct error *err)
{
    bool for_terminal = isatty(STDOUT_FILENO) && !option_given(arguments, "json");
    size_t rows = for_terminal ? MIN(terminal_size().rows, ROWS_MOST) : 0;
    AUTO_JSON json_t *host =
        session_ask(session, json_pack("{ss sI}", "op", "status", "rows", (json_int_t)rows), err);
    if (!host)
        return -1;
    if (option_given(arguments, "json"))
        print_json(host);
    else
        print_status(host, session->instance.system);
    driver_status(host);
    return 0;
}

static int labels(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *name = option_value(arguments, "mig-strategy");
    enum mig_strategy strategy;
    if (name && mig_strategy_parse(name, &strategy, err) < 0)
        return VERB_MISUSED;
    AUTO_JSON json_t *reply =
        session_ask(session, json_pack("{ss ss*}", "op", "labels", "mig_strategy", name), err);
    if (!reply)
        return -1;
    AUTO_JSON json_t *report = json_pack("{s{}}", "labels");
    AUTO_STRINGS struct strings lines = {0};
    json_to_strings(json_object_get(reply, "lines"), &lines);
    for (size_t i = 0; i < lines.count; i++) {
        if (!option_given(arguments, "json"))
            print_line("%s", lines.items[i]);
        char *value = lines.items[i];
        const char *key = strsep(&value, "=");
        json_object_set_new(json_object_get(report, "labels"), key, json_from_bytes(value));
    }
    if (option_given(arguments, "json"))
        print_json(report);
    return 0;
}

static const struct flag_rule labels_options[] = {
    {"mig-strategy", "none|single|mixed", "how MIG slices are labelled; default none"},
    {0},
};

const struct verb verb_status = {
    .name = "status",
    .synopsis = "[--json]",
    .summary = "show the cards, who holds them, and what waits (the default)",
    .examples = "  gpulot\n"
                "  gpulot status --json\n",
    .syntax = {.options = {json_option}},
    .perform = status,
};

const struct verb verb_gpus = {
    .name = "gpus",
    .synopsis = "[--json]",
    .summary = "list the cards",
    .examples = "  gpulot gpus\n"
                "  gpulot gpus --json | jq -r '.gpus[].uuid'\n",
    .syntax = {.options = {json_option}},
    .perform = gpus,
};

const struct verb verb_labels = {
    .name = "labels",
    .synopsis = "[--mig-strategy none|single|mixed] [--json]",
    .summary = "print this host's Kubernetes labels",
    .examples = "  gpulot labels --mig-strategy mixed\n",
    .syntax = {.options = {labels_options, json_option}},
    .perform = labels,
};

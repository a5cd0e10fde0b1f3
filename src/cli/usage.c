/* usage: what jobs have held and used, added up. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/output.h"
#include "base/when.h"
#include "cli/csv.h"
#include "cli/job_options.h"
#include "cli/verbs.h"

#define HOUR_S 3600.0
#define NAMES_MOST 4

/* The columns that name a row. The first key identifies the row. */
struct grouping {
    const char *word, *heading;
    const char *keys[NAMES_MOST + 1];
};

static const struct grouping groupings[] = {
    {"user", "USER", {"user"}},
    {"job", "ID", {"id", "name", "user", "state"}},
    {"model", "MODEL", {"model"}},
    {"project", "PROJECT", {"project"}},
};

struct total {
    json_t *first; /* the first holding, which names the row */
    struct label last_job;
    int64_t jobs, attempts, last_attempt;
    double held_gpu_s, measured_gpu_s, busy_gpu_s;
    int64_t peak_mib, asked_mib; /* of the holding with the highest peak */
};

struct totals {
    const struct grouping *grouping;
    struct map by_name;
    struct total **items;
    size_t count;
};

static void totals_clear(struct totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        json_decref(totals->items[i]->first);
    map_clear(&totals->by_name, free);
    free(totals->items);
}

static double seconds_of(const json_t *holding, const char *key)
{
    return json_number_value(json_object_get(holding, key));
}

static void totals_add(struct totals *totals, json_t *holding)
{
    const char *name = json_get_string(holding, totals->grouping->keys[0], "");
    struct total *total = map_get(&totals->by_name, name);
    if (!total) {
        total = *ARRAY_PUSH(totals->items, totals->count) = xcalloc(1, sizeof *total);
        *total = (struct total){json_incref(holding), .peak_mib = UNKNOWN, .asked_mib = UNKNOWN};
        map_put(&totals->by_name, name, total);
    }
    /* A job's holdings are adjacent in the reply. */
    const char *id = json_get_string(holding, "id", "");
    int64_t attempt = json_get_integer(holding, "attempt", 1);
    total->jobs += !string_equal(total->last_job.text, id);
    total->attempts += !string_equal(total->last_job.text, id) || attempt != total->last_attempt;
    total->last_attempt = attempt;
    STRING_COPY(total->last_job.text, id);
    total->held_gpu_s += seconds_of(holding, "held_gpu_s");
    total->measured_gpu_s += seconds_of(holding, "measured_gpu_s");
    total->busy_gpu_s += seconds_of(holding, "busy_gpu_s");
    int64_t peak_mib = json_get_integer(holding, "peak_mib", UNKNOWN);
    int64_t asked_mib = json_get_integer(holding, "asked_mib", UNKNOWN);
    if (peak_mib > total->peak_mib ||
        (peak_mib == total->peak_mib && asked_mib > total->asked_mib)) {
        total->peak_mib = peak_mib;
        total->asked_mib = asked_mib;
    }
}

/* Takes ownership of `request`. */
static int fetch(struct session *session, json_t *request, struct totals *totals, struct error *err)
{
    AUTO_JSON json_t *body = request;
    for (;;) {
        AUTO_JSON json_t *page = session_ask(session, json_incref(body), err);
        if (!page)
            return -1;
        const json_t *holdings = json_object_get(page, "holdings");
        for (size_t i = 0; i < json_array_size(holdings); i++)
            totals_add(totals, json_array_get(holdings, i));
        if (json_object_set(body, "from", json_object_get(page, "next")) < 0)
            return 0;
    }
}

static int compare_held(const void *a, const void *b)
{
    double first = (*(struct total *const *)a)->held_gpu_s;
    double second = (*(struct total *const *)b)->held_gpu_s;
    return (first < second) - (first > second);
}

/* The keys are in the order of the CSV's columns. */
static json_t *total_to_json(const struct grouping *grouping, const struct total *total)
{
    json_t *row = json_object();
    for (const char *const *key = grouping->keys; *key; key++) {
        json_t *name = json_object_get(total->first, *key);
        json_object_set(row, *key, name ? name : json_null());
    }
    bool measured = total->measured_gpu_s > 0;
    int64_t percent =
        measured ? (int64_t)(100 * total->busy_gpu_s / total->measured_gpu_s + 0.5) : UNKNOWN;
    json_object_update_new(
        row,
        json_pack("{sI sf sf so so so so sI}", "jobs", (json_int_t)total->jobs, "held_gpu_hours",
                  total->held_gpu_s / HOUR_S, "measured_gpu_hours", total->measured_gpu_s / HOUR_S,
                  "busy_gpu_hours", measured ? json_real(total->busy_gpu_s / HOUR_S) : json_null(),
                  "busy_percent", json_known(percent), "peak_memory_mib",
                  json_known(total->peak_mib), "asked_memory_mib", json_known(total->asked_mib),
                  "attempts", (json_int_t)total->attempts));
    return row;
}

static void print_csv_line(json_t *row, bool heading)
{
    AUTO_TEXT struct text line = {0};
    const char *key, *separator = "";
    json_t *value;
    json_object_foreach (row, key, value) {
        /* Programs count on the number of columns. */
        if (string_equal(key, "attempts"))
            continue;
        AUTO_FREE char *bytes = json_to_bytes(value);
        text_add(&line, separator);
        separator = ",";
        if (heading || bytes)
            csv_add_text(&line, heading ? key : bytes);
        else if (json_is_real(value))
            text_addf(&line, "%.6f", json_real_value(value));
        else if (json_is_integer(value))
            text_addf(&line, "%lld", json_integer_value(value));
    }
    puts(text_get(&line));
}

static void print_csv(const struct grouping *grouping, const json_t *rows)
{
    AUTO_JSON json_t *blank = total_to_json(grouping, &(struct total){0});
    print_csv_line(blank, true);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_csv_line(json_array_get(rows, i), false);
}

static void add_figure(struct table *table, const json_t *row, const char *key, const char *unit)
{
    const json_t *value = json_object_get(row, key);
    if (json_is_real(value))
        table_add(table, "%.2f%s", json_real_value(value), unit);
    else
        table_add(table, "%s%s", cell_of(row, key).text, json_is_null(value) ? "" : unit);
}

static void print_table(const struct grouping *grouping, const json_t *rows)
{
    static const char *const figures[][3] = {
        {"HELD", "held_gpu_hours", " h"},      {"BUSY", "busy_gpu_hours", " h"},
        {"LOAD", "busy_percent", "%"},         {"PEAK", "peak_memory_mib", " MiB"},
        {"ASKED", "asked_memory_mib", " MiB"}, {"ATTEMPTS", "attempts", ""},
    };
    bool any_repeated = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        any_repeated =
            any_repeated || json_get_integer(row, "attempts", 0) > json_get_integer(row, "jobs", 0);
    }
    size_t figure_count = ARRAY_LEN(figures) - !any_repeated;
    bool by_job = grouping->keys[1] != NULL;
    struct table table = {.columns = figure_count + (by_job ? 3 : 2)};
    table_add(&table, "%s", grouping->heading);
    if (by_job)
        table_add(&table, "NAME");
    table_add(&table, "%s", by_job ? "USER" : "JOBS");
    for (size_t i = 0; i < figure_count; i++)
        table_add(&table, "%s", figures[i][0]);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        table_add(&table, "%s", cell_of(row, grouping->keys[0]).text);
        if (by_job)
            table_add(&table, "%s", cell_of(row, "name").text);
        table_add(&table, "%s", cell_of(row, by_job ? "user" : "jobs").text);
        for (size_t j = 0; j < figure_count; j++)
            add_figure(&table, row, figures[j][1], figures[j][2]);
    }
    table_print(&table);
}

/* Adds the moment as `key`, if the flag is given. A plain duration counts back from now. */
static int add_moment(json_t *body, const struct arguments *arguments, const char *flag,
                      const char *key, struct error *err)
{
    const char *text = option_value(arguments, flag);
    int64_t now_ms = clock_wall_ms(), period_s = 0, time_ms = 0;
    if (!text)
        return 0;
    if (duration_parse(text, &period_s, NULL) == 0)
        time_ms = now_ms - period_s * 1000;
    else if (when_parse(text, now_ms, WHEN_PAST, &time_ms, err) < 0)
        return error_wrap(err, "--%s", flag);
    return json_object_set_new(body, key, json_integer(time_ms));
}

static int read_options(const struct arguments *arguments, const struct grouping **grouping,
                        json_t *body, struct error *err)
{
    const char *by = option_value(arguments, "by");
    if (option_given(arguments, "json") && option_given(arguments, "csv"))
        return error_set(err, ERROR_INVALID, "give --json or --csv, not both");
    if (add_moment(body, arguments, "since", "since_ms", err) < 0 ||
        add_moment(body, arguments, "until", "until_ms", err) < 0)
        return -1;
    if (json_get_integer(body, "until_ms", INT64_MAX) <=
        json_get_integer(body, "since_ms", INT64_MIN))
        return error_set(err, ERROR_INVALID, "--until is not after --since");
    bool by_project = by && string_equal(by, "project");
    json_object_set_new(body, "projects", json_boolean(by_project));
    if (by_project || option_given(arguments, "until"))
        body_needs_steering(body);
    for (*grouping = groupings; *grouping < groupings + ARRAY_LEN(groupings); (*grouping)++) {
        if (!by || string_equal(by, (*grouping)->word))
            return 0;
    }
    return error_set(err, ERROR_INVALID, "--by: '%.80s' is not user, job, model or project", by);
}

static int usage(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO(totals_clear) struct totals totals = {.grouping = groupings};
    AUTO_JSON json_t *body =
        json_pack("{ss sb}", "op", "usage", "mine", option_given(arguments, "mine"));
    if (read_options(arguments, &totals.grouping, body, err) < 0)
        return VERB_MISUSED;
    if (fetch(session, TAKE(body), &totals, err) < 0)
        return -1;
    if (totals.count && !totals.grouping->keys[1])
        qsort(totals.items, totals.count, sizeof *totals.items, compare_held);
    AUTO_JSON json_t *report = json_pack("{ss s[]}", "by", totals.grouping->word, "usage");
    json_t *rows = json_object_get(report, "usage");
    for (size_t i = 0; i < totals.count; i++)
        json_array_append_new(rows, total_to_json(totals.grouping, totals.items[i]));
    if (option_given(arguments, "json"))
        print_json(report);
    else
        (option_given(arguments, "csv") ? print_csv : print_table)(totals.grouping, rows);
    return 0;
}

static const struct flag_rule usage_options[] = {
    {"by", "user|job|model|project", "what each row adds up"},
    {"since", "WHEN", "from then, such as 7d, mon or 2027-01-01"},
    {"until", "WHEN", "up to then; a date means the start of that day"},
    {"mine", NULL, "only your own jobs"},
    {"csv", NULL, "report as CSV"},
    {0},
};

const struct verb verb_usage = {
    .name = "usage",
    .synopsis = "[--by WHAT] [--since WHEN] [--until WHEN] [--mine] [--csv | --json]",
    .summary = "add up GPU-hours held and busy, and memory used and asked for",
    .details = "HELD counts a share as its part of a card. BUSY is the time that was sampled,\n"
               "weighted by the card's load. PEAK is the most memory that one job had on one\n"
               "card, and ASKED is what that job was given there. '-' was never measured.\n",
    .examples = "  gpulot usage --since 7d\n"
                "  gpulot usage --by project --since 2027-01-01 --until 2027-02-01\n"
                "  gpulot usage --by job --mine --csv\n",
    .syntax = {.options = {usage_options, json_option}},
    .perform = usage,
};

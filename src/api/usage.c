#include "api/usage.h"

#include "api/csv.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/units.h"
#include "base/when.h"

#define HOUR_S 3600.0

static const struct usage_grouping groupings[] = {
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
    const struct usage_grouping *grouping;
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
static json_t *total_to_json(const struct usage_grouping *grouping, const struct total *total)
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

static void add_csv_line(json_t *row, bool heading, struct text *csv)
{
    const char *key, *separator = "";
    json_t *value;
    json_object_foreach (row, key, value) {
        /* Programs count on the number of columns. */
        if (string_equal(key, "attempts"))
            continue;
        AUTO_FREE char *bytes = json_to_bytes(value);
        text_add(csv, separator);
        separator = ",";
        if (heading || bytes)
            text_add_csv_cell(csv, heading ? key : bytes);
        else if (json_is_real(value))
            text_addf(csv, "%.6f", json_real_value(value));
        else if (json_is_integer(value))
            text_addf(csv, "%lld", json_integer_value(value));
    }
    text_add(csv, "\n");
}

void usage_add_csv(const struct usage_query *query, const json_t *report, struct text *csv)
{
    const json_t *rows = json_object_get(report, "usage");
    AUTO_JSON json_t *blank = total_to_json(query->grouping, &(struct total){0});
    add_csv_line(blank, true, csv);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_csv_line(json_array_get(rows, i), false, csv);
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

int usage_query_read(struct usage_query *query, const struct arguments *arguments,
                     struct error *err)
{
    const char *by = option_value(arguments, "by");
    json_t *body = query->request =
        json_pack("{ss sb}", "op", "usage", "mine", option_given(arguments, "mine"));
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
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++) {
        query->grouping = &groupings[i];
        if (!by || string_equal(by, groupings[i].word))
            return 0;
    }
    return error_set(err, ERROR_INVALID, "--by: '%.80s' is not user, job, model or project", by);
}

void usage_query_clear(struct usage_query *query)
{
    json_decref(query->request);
}

json_t *usage_fetch(struct session *session, const struct usage_query *query, struct error *err)
{
    AUTO(totals_clear) struct totals totals = {.grouping = query->grouping};
    if (fetch(session, json_copy(query->request), &totals, err) < 0)
        return NULL;
    if (totals.count && !totals.grouping->keys[1])
        qsort(totals.items, totals.count, sizeof *totals.items, compare_held);
    json_t *rows = json_array();
    for (size_t i = 0; i < totals.count; i++)
        json_array_append_new(rows, total_to_json(totals.grouping, totals.items[i]));
    return json_pack("{ss so}", "by", totals.grouping->word, "usage", rows);
}

const struct flag_rule usage_options[] = {
    {"by", "user|job|model|project", "what each row adds up"},
    {"since", "WHEN", "from then, such as 7d, mon or 2027-01-01"},
    {"until", "WHEN", "up to then; a date means the start of that day"},
    {"mine", NULL, "only your own jobs"},
    {"csv", NULL, "report as CSV"},
    {0},
};

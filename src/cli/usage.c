/* usage: what jobs have held and used, added up. */
#include <stdio.h>

#include "api/usage.h"
#include "base/output.h"
#include "cli/verbs.h"

static void add_figure(struct table *table, const json_t *row, const char *key, const char *unit)
{
    const json_t *value = json_object_get(row, key);
    if (json_is_real(value))
        table_add(table, "%.2f%s", json_real_value(value), unit);
    else
        table_add(table, "%s%s", cell_of(row, key).text, json_is_null(value) ? "" : unit);
}

static void print_table(const struct usage_grouping *grouping, const json_t *rows)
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

static int usage(struct session *session, const struct arguments *arguments, struct error *err)
{
    if (option_given(arguments, "json") && option_given(arguments, "csv")) {
        error_set(err, ERROR_INVALID, "give --json or --csv, not both");
        return VERB_MISUSED;
    }
    AUTO(usage_query_clear) struct usage_query query = {0};
    if (usage_query_read(&query, arguments, err) < 0)
        return VERB_MISUSED;
    AUTO_JSON json_t *report = usage_fetch(session, &query, err);
    if (!report)
        return -1;
    if (option_given(arguments, "json")) {
        print_json(report);
    } else if (option_given(arguments, "csv")) {
        AUTO_TEXT struct text csv = {0};
        usage_add_csv(&query, report, &csv);
        fputs(text_get(&csv), stdout);
    } else {
        print_table(query.grouping, json_object_get(report, "usage"));
    }
    return 0;
}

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

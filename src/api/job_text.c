#include "api/job_text.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"

void job_add_parameters(const json_t *job, struct text *text)
{
    if (json_get_string(job, "line", NULL))
        text_add(text, cell_of(job, "line").text);
    json_t *parameters = json_object_get(job, "parameters"), *value;
    const char *name, *separator = "";
    json_object_foreach (parameters, name, value) {
        AUTO_FREE char *bytes = json_to_bytes(value);
        text_addf(text, "%s%s=%s", separator, name, bytes ? bytes : "");
        separator = " ";
    }
}

struct label time_until_label(int64_t time_ms)
{
    return age_label(MAX(time_ms - clock_wall_ms() + 999, 0) / 1000);
}

struct label estimate_label(const json_t *job)
{
    struct label label = {""};
    int64_t start_ms = time_of(job, "expected_start"), end_ms = time_of(job, "expected_end");
    if (start_ms != UNKNOWN)
        snprintf(label.text, sizeof label.text, "estimated start in %.15s",
                 time_until_label(start_ms).text);
    else if (end_ms != UNKNOWN && end_ms != time_of(job, "deadline"))
        snprintf(label.text, sizeof label.text, "estimated end in %.15s",
                 time_until_label(end_ms).text);
    return label;
}

struct label time_left_label(const json_t *object)
{
    struct label label = {""};
    int64_t deadline_ms = time_of(object, "deadline");
    if (deadline_ms != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%.30s left", time_until_label(deadline_ms).text);
    return label;
}

/* What has gone wrong comes early, since a narrow screen cuts the end off. */
static void add_progress(const json_t *array, struct text *text)
{
    static const char *const states[] = {"failed",   "timeout",   "lost",   "running",
                                         "clearing", "cancelled", "queued", "held"};
    json_t *members = json_object_get(array, "members"), *count;
    const char *state;
    json_int_t total = 0;
    json_object_foreach (members, state, count)
        total += json_integer_value(count);
    text_addf(text, "%lld/%lld done", (long long)json_get_integer(members, "done", 0), total);
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        int64_t number = json_get_integer(members, states[i], 0);
        if (number && number != total)
            text_addf(text, ", %lld %s", (long long)number, states[i]);
    }
}

static void add_clause(struct text *detail, const char *clause)
{
    if (*clause)
        text_addf(detail, "%s%s", detail->length ? "; " : "", clause);
}

void job_add_detail(const json_t *job, struct text *text)
{
    AUTO_TEXT struct text detail = {0};
    const char *state = json_get_string(job, "state", ""), *reason = "reason";
    if (job_is_array(job)) {
        add_progress(job, &detail);
        reason =
            string_equal(state, "queued") || string_equal(state, "held") ? "member_reason" : reason;
    }
    job_add_parameters(job, &detail);
    add_clause(&detail, time_left_label(job).text);
    add_clause(&detail, estimate_label(job).text);
    if (json_get_bool(job, "preemptible") && string_equal(state, "running"))
        add_clause(&detail, "preemptible");
    if (json_get_integer(job, "attempt", 1) > 1)
        text_addf(&detail, "%sattempt %s", detail.length ? "; " : "", cell_of(job, "attempt").text);
    if (json_get_string(job, reason, NULL))
        add_clause(&detail, cell_of(job, reason).text);
    text_add(text, text_get(&detail));
}

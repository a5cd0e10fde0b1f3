/* events: each change of a job, a card or a host. */
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/when.h"
#include "cli/verbs.h"

#define POLL_MS 200

static void add_subject(const json_t *event, struct text *line)
{
    static const char *const deeds[][2] = {
        {"job_submit", "was submitted"},  {"job_start", "started"},
        {"job_stop", "is being stopped"}, {"job_requeue", "is queued again"},
        {"job_hold", "is held"},          {"job_release", "is released"},
        {"job_update", "was changed"},
    };
    const char *kind = json_get_string(event, "event", "");
    if (string_equal(kind, "health_change")) {
        text_addf(line, "GPU %s of %s is %s", cell_of(event, "index").text,
                  cell_of(event, "host").text, cell_of(event, "health").text);
        return;
    }
    if (!json_object_get(event, "id")) {
        text_addf(line, "host %s is %s", cell_of(event, "host").text, cell_of(event, "state").text);
        return;
    }
    text_addf(line, "job %s (%s) of %s ", cell_of(event, "id").text, cell_of(event, "name").text,
              cell_of(event, "user").text);
    size_t i = 0;
    while (i < ARRAY_LEN(deeds) && !string_equal(deeds[i][0], kind))
        i++;
    if (i < ARRAY_LEN(deeds))
        text_add(line, deeds[i][1]);
    else
        text_addf(line, "%s %s", string_equal(kind, "job_end") ? "ended as" : "is",
                  cell_of(event, "state").text);
    if (string_equal(kind, "job_start"))
        text_addf(line, " attempt %s on %s", cell_of(event, "attempt").text,
                  cell_of(event, "host").text);
}

static void print_event(const json_t *event)
{
    char moment[32];
    time_t seconds = time_of(event, "time") / 1000;
    strftime(moment, sizeof moment, "%F %T", localtime_r(&seconds, &(struct tm){0}));
    AUTO_TEXT struct text line = {0};
    add_subject(event, &line);
    if (json_get_string(event, "reason", NULL))
        text_addf(&line, ": %s", cell_of(event, "reason").text);
    print_line("%s  %s", moment, line.data);
}

static void print_page(const json_t *events, bool as_json)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        if (!as_json) {
            print_event(json_array_get(events, i));
            continue;
        }
        json_dumpf(json_array_get(events, i), stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    }
}

static int events(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *since = option_value(arguments, "since");
    bool follows = option_given(arguments, "follow");
    int64_t since_ms = 0, after = 0;
    if (since && when_parse(since, clock_wall_ms(), WHEN_PAST, &since_ms, err) < 0) {
        error_wrap(err, "--since");
        return VERB_MISUSED;
    }
    for (bool told = false;;) {
        AUTO_JSON json_t *page =
            session_ask(session,
                        json_pack("{ss sI sI}", "op", "events", "after", (json_int_t)after,
                                  "since_ms", (json_int_t)since_ms),
                        err);
        if (!page && (!follows || err->kind != ERROR_BUSY))
            return -1;
        if (!page && !told)
            log_notice("%s; still waiting", err->text);
        told = !page;
        print_page(json_object_get(page, "events"), option_given(arguments, "json"));
        after = json_get_integer(page, "after", after);
        bool more = json_get_bool(page, "more");
        if (fflush(stdout) != 0 || (!more && !follows))
            return 0;
        if (!more)
            clock_sleep_ms(POLL_MS);
    }
}

static const struct flag_rule events_options[] = {
    {"follow", NULL, "go on with new ones as they come; also -f"},
    {"since", "WHEN", "only from then, such as 09:00, 2h or now"},
    {"json", NULL, "print an object on each line"},
    {0},
};

const struct verb verb_events = {
    .name = "events",
    .synopsis = "[-f] [--since WHEN] [--json]",
    .summary = "print each change of a job, a card or a host",
    .examples = "  gpulot events --since 09:00\n"
                "  gpulot events -f --since now --json\n",
    .syntax.options = {events_options},
    .perform = events,
};

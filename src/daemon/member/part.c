/* A part's reports, and the head's letters about it. */
#include "daemon/member/part.h"

#include "base/alloc.h"
#include "daemon/desk/recover.h"
#include "daemon/member/arrival.h"
#include "daemon/member/relay.h"
#include "daemon/operations.h"

#define TOPIC "part"

void part_free(struct part *part)
{
    if (!part)
        return;
    json_decref(part->report);
    json_decref(part->signals);
    message_clear(&part->order);
    free(part);
}

char *part_name(const struct part *part)
{
    return json_get_bytes(part->report, "job_name");
}

bool part_spans(const struct part *part, const char *host)
{
    AUTO_STRINGS struct strings hosts = {0};
    json_to_strings(json_object_get(part->report, "hosts"), &hosts);
    return strings_contain(&hosts, host);
}

void part_remember(struct daemon *d, json_t *report)
{
    const char *token = json_get_string(report, "token", "");
    json_decref(map_remove(&d->member->reports, token));
    map_put(&d->member->reports, token, report);
}

void part_tell(struct daemon *d, json_t *report)
{
    member_post(d, TO_HEAD, json_pack("{ss sO}", "kind", "report", "part", report), NULL);
}

static int forget(struct daemon *d, const char *token, struct error *err)
{
    if (store_put_note(d->store, TOPIC, token, NULL, err) < 0)
        return -1;
    json_decref(map_remove(&d->member->reports, token));
    return 0;
}

void parts_forget_all(struct daemon *d)
{
    size_t count = d->member->reports.count;
    AUTO_FREE void **reports = map_values(&d->member->reports);
    for (size_t i = 0; i < count; i++)
        IGNORE(forget(d, json_get_string(reports[i], "token", ""), NULL));
}

int part_store(struct daemon *d, const struct run *run, const struct progress_row *progress,
               struct error *err)
{
    const struct part *part = run->job->submission->part;
    bool began = run->record.command.pid || run->earlier_boot;
    /* The last daemon died before the launch. The head will send the order again. */
    if (progress->state == JOB_QUEUED && !began && !part->order.body && !run->launched_here) {
        d->member->hello_due = true;
        return forget(d, run->token, err);
    }
    AUTO_JSON json_t *report = json_copy(part->report);
    json_object_update_new(
        report,
        json_pack("{ss so so so so so so? sb sb}", "state", job_state_name(progress->state),
                  "reason", json_nonempty(*part->obstacle ? part->obstacle : progress->reason),
                  "started_ms", json_known(progress->started_ms), "ended_ms",
                  json_known(progress->ended_ms), "exit_code", json_known(progress->exit_code),
                  "signal", json_known(progress->signal), "run",
                  progress->run ? json_loads(progress->run, 0, NULL) : NULL, "began", began,
                  "ready", part->ready));
    AUTO_FREE char *text = json_compact(report);
    if (store_put_note(d->store, TOPIC, run->token, text, err) < 0)
        return -1;
    /* That it has been given its cards is no news. */
    if (run->job->run)
        part_tell(d, report);
    part_remember(d, TAKE(report));
    return 0;
}

void part_ended(const struct job *job)
{
    if (job->submission->call)
        relay_finish(job->submission->call);
}

struct job *part_job_new(struct daemon *d, json_t *report, struct error *err)
{
    struct job_id id;
    struct submission_row row = {.owner = (unsigned)json_get_integer(report, "uid", UNKNOWN),
                                 .request = json_get_string(report, "request", "")};
    if (id_from_json(json_object_get(report, "id"), &id, err) < 0)
        return NULL;
    struct submission *submission =
        submission_recover(d, id, &row, json_object_get(report, "terms"), err);
    if (!submission)
        return NULL;
    submission->part = xcalloc(1, sizeof *submission->part);
    submission->part->report = json_incref(report);
    return submission_add_job(d, submission, id.index, JOB_QUEUED);
}

static int resume(struct daemon *d, json_t *report, struct error *err)
{
    AUTO_FREE char *run = json_compact(json_object_get(report, "run"));
    AUTO_FREE char *reason = json_get_bytes(report, "reason");
    struct progress_row progress =
        progress_of(job_state_from_name(json_get_string(report, "state", "")), reason);
    progress.started_ms = json_get_integer(report, "started_ms", 0);
    progress.run = run;
    if (progress.state != JOB_RUNNING && progress.state != JOB_CLEARING)
        return 0;
    struct job *job = part_job_new(d, report, err);
    if (!job)
        return -1;
    job->state = progress.state;
    return run_recover(d, job, &progress, err);
}

static void take_note(const char *token, const char *value, void *reports)
{
    json_t *report = json_loads(value, 0, NULL);
    json_object_set_new(reports, token, report ? report : json_null());
}

int parts_recover(struct daemon *d, struct error *err)
{
    AUTO_JSON json_t *reports = json_object();
    if (store_each_note(d->store, TOPIC, take_note, reports, err) < 0)
        return -1;
    const char *token;
    json_t *report;
    json_object_foreach (reports, token, report) {
        if (!json_is_object(report))
            return error_set(err, ERROR_INVALID, "the stored part %s is damaged", token);
        part_remember(d, json_incref(report));
        if (resume(d, report, err) < 0)
            return -1;
    }
    return 0;
}

static void go(struct daemon *d, struct run *run, const json_t *letter)
{
    struct part *part = run->job->submission->part;
    if (part->go || run->phase != RUN_STARTING)
        return;
    part->go = true;
    json_object_set(part->order.body, "rendezvous", json_object_get(letter, "rendezvous"));
    /* Its time limit does not count the wait for the other hosts. */
    run->since_ticks = ticks_now();
    IGNORE(run_store_again(d, run, NULL));
}

/* One that cannot be forgotten now is reported again at the next hello. */
static void forget_ended(struct daemon *d, const json_t *tokens)
{
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const char *token = json_string_value(json_array_get(tokens, i));
        if (token && !run_of_tokens(d, token))
            IGNORE(forget(d, token, NULL));
    }
}

void part_take_letter(struct daemon *d, struct message *letter)
{
    const json_t *body = letter->body;
    const char *token = json_get_string(body, "token", "");
    struct run *run = run_of_tokens(d, token);
    AUTO_FREE char *reason = json_get_bytes(body, "reason");
    if (letter_is(body, "order") && !map_get(&d->member->reports, token)) {
        part_arrive(d, letter);
    } else if (letter_is(body, "forget")) {
        forget_ended(d, json_object_get(body, "tokens"));
    } else if (letter_is(body, "go") && run) {
        go(d, run, body);
    } else if (letter_is(body, "stop") && run && json_get_bool(body, "unbegun") &&
               run->phase == RUN_STARTING) {
        run->phase = RUN_RESTORING;
    } else if (letter_is(body, "stop") && run) {
        run_cancel(d, run, reason ? reason : "cancelled");
    } else if (letter_is(body, "signal") && run) {
        struct part *part = run->job->submission->part;
        json_decref(part->signals);
        part->signals = json_incref(json_object_get(body, "signals"));
        d->ground->refresh(d);
        parts_deliver_signals(d);
    }
}

/* Returns false if the job has no process yet. */
static bool deliver_signals(struct daemon *d, struct run *run, struct part *part)
{
    for (size_t i = 0; i < json_array_size(part->signals); i++) {
        json_t *pair = json_array_get(part->signals, i), *place = json_array_get(pair, 0);
        if (json_integer_value(place) <= json_get_integer(part->report, "signalled", 0))
            continue;
        if (!run_signal(d, run, (int)json_integer_value(json_array_get(pair, 1))))
            return false;
        json_object_set(part->report, "signalled", place);
        IGNORE(run_store_again(d, run, NULL));
    }
    return true;
}

void parts_deliver_signals(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        struct part *part = run->job->submission->part;
        if (part && deliver_signals(d, run, part))
            json_decref(TAKE(part->signals));
    }
}

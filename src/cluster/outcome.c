#include "cluster/outcome.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/hosts.h"
#include "daemon/desk/scene.h"
#include "launch/command.h"
#include "place/explain.h"
#include "request/request_json.h"

void outcome_note_use(struct run *run, const char *host, const json_t *part_run)
{
    const struct grant *grant = &run->job->ticket.grant;
    AUTO_FOOTPRINT struct footprint there = {0};
    footprint_from_json(&there, json_object_get(part_run, "footprint"));
    for (size_t i = 0, place = 0; i < grant->gpu_count && place < there.count; i++) {
        if (string_equal(grant->tasks[grant->gpus[i].task].host, host))
            *footprint_open(&run->footprint, i) = there.cards[place++];
    }
    IGNORE(
        share_level_parse(json_get_string(part_run, "share_level", ""), &run->share_level, NULL));
}

static enum job_state state_of(const json_t *report)
{
    enum job_state state = job_state_from_name(json_get_string(report, "state", ""));
    return state == JOB_QUEUED || (job_state_ended(state) && state != JOB_STATE_COUNT) ? state
                                                                                       : JOB_LOST;
}

struct amendment {
    struct daemon *daemon;
    struct submission *submission;
    struct request *request;
};

static int amend(const struct job_row *row, void *context, struct error *err)
{
    struct amendment *amendment = context;
    AUTO_JSON json_t *json = request_to_json(amendment->request);
    AUTO_JSON json_t *terms = json_loads(row->submission.terms, 0, NULL);
    AUTO_FREE char *text = json_compact(json);
    struct submission_row changed = row->submission;
    changed.request = text;
    if (store_amend(amendment->daemon->store, row->id.number, &changed, err) < 0)
        return -1;
    submission_amend(amendment->daemon, amendment->submission, &changed, terms,
                     TAKE(amendment->request));
    return 0;
}

/* The refusal becomes part of the request, so that no member is sent there again, and `why` says
 * so.
 */
static void bar_host(struct head *head, struct job *job, const char *host, const char *reason)
{
    if (request_refusal(job_request(job), host))
        return;
    struct amendment amendment = {&head->daemon, job->submission, request_copy(job_request(job))};
    strings_addf(&amendment.request->refusals, "%s: %s", host, reason);
    struct job_filter filter = job_filter_id(job->ticket.id);
    IGNORE(store_each(head->daemon.store, &filter, amend, &amendment, &head->failure));
    request_free(amendment.request);
}

char *outcome_note_end(struct head *head, struct run *run, const char *host, json_t *report)
{
    struct job *job = run->job;
    enum job_state state = state_of(report);
    bool began = json_get_bool(report, "began");
    bool is_first = string_equal(host, job->ticket.grant.tasks[0].host);
    bool several = json_object_size(json_object_get(run->span, "parts")) > 1;
    AUTO_FREE char *reason = json_get_bytes(report, "reason");
    if (began)
        json_object_set_new(run->span, "began", json_true());
    int64_t ended_ms = json_get_integer(report, "ended_ms", clock_wall_ms());
    json_object_set_new(run->span, "ended_ms",
                        json_integer(MAX(ended_ms, json_get_integer(run->span, "ended_ms", 0))));
    if (json_get_bool(report, "refused"))
        bar_host(head, job, host, reason ? reason : "");
    else if (state == JOB_QUEUED && !began && !run->stop_reason)
        hosts_note_balk(head, host, reason ? reason : "it could not be started");

    bool decides = state != JOB_DONE || (is_first && job->submission->tagged);
    if (json_get_bool(run->span, "decided") || (!decides && !is_first))
        return NULL;
    int64_t status = json_get_integer(report, "exit_code", 0);
    bool never_ran = status >= EXIT_REFUSED && status <= EXIT_NOT_FOUND;
    char *words = (several || never_ran) && reason && !json_object_get(run->span, "cancelled")
                      ? xasprintf("on %s: %s", host, reason)
                      : xstrdup(reason);
    json_t *end =
        json_pack("{ss so sO? sO? sb}", "state", job_state_name(state), "reason",
                  json_from_bytes(words), "exit_code", json_object_get(report, "exit_code"),
                  "signal", json_object_get(report, "signal"), "began", began);
    json_object_update_new(run->span, json_pack("{so sb}", "end", end, "decided", decides));
    run->hardware_failure = json_get_bool(json_object_get(report, "run"), "hardware_failure");
    run->overran = json_get_bool(json_object_get(report, "run"), "overran");
    if (decides)
        return words ? words : xasprintf("it has ended on %s", host);
    free(words);
    return NULL;
}

static enum job_state judge(const struct run *run, struct text *reason)
{
    const json_t *end = json_object_get(run->span, "end");
    enum job_state state = state_of(end);
    bool cancelled = state == JOB_QUEUED && json_object_get(run->span, "cancelled");
    AUTO_FREE char *words =
        cancelled ? json_get_bytes(run->span, "cancelled") : json_get_bytes(end, "reason");
    text_add(reason, words ? words : "");
    if (cancelled)
        return JOB_CANCELLED;
    /* One host gave it back when it had begun on another. */
    bool ran = json_get_bool(run->span, "began") && !run->job->submission->requeue;
    return state == JOB_QUEUED && ran ? JOB_LOST : state;
}

static void store_end(struct head *head, const struct run *run, enum job_state state,
                      const char *reason)
{
    const struct queue_entry *ticket = &run->job->ticket;
    const json_t *end = json_object_get(run->span, "end");
    struct progress_row progress = progress_of(state, job_state_ended(state) ? reason : NULL);
    AUTO_FREE char *run_text = NULL;
    if (job_state_ended(state) && json_get_bool(run->span, "began")) {
        run_text = run_to_text(&head->daemon, run, &ticket->grant);
        progress.run = run_text;
        progress.started_ms = ticket->started_ms;
        progress.exit_code = (int)json_get_integer(end, "exit_code", UNKNOWN);
        progress.signal = (int)json_get_integer(end, "signal", UNKNOWN);
        int64_t ended_ms = json_get_integer(run->span, "ended_ms", progress.ended_ms);
        progress.ended_ms = MAX(ticket->started_ms, MIN(ended_ms, progress.ended_ms));
    }
    IGNORE(store_update(head->daemon.store, &ticket->id, 1, &progress, &head->failure));
}

/* Refusals may have left it no host. */
static void fail_if_hopeless(struct head *head, int64_t number)
{
    struct daemon *d = &head->daemon;
    size_t count = 0, waiting = 0;
    AUTO_FREE struct job **jobs = jobs_find(d, (struct job_id){number, NO_INDEX}, &count);
    AUTO_SCENE struct scene scene = {0};
    AUTO_TEXT struct text reason = {0};
    scene_open_bare(&scene, d, NULL);
    if (!count || place_could_ever(scene.turn.pool, job_request(jobs[0]), &reason))
        return;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&reason), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    for (size_t i = 0; i < count; i++) {
        if (job_is_waiting(jobs[i]))
            jobs[waiting++] = jobs[i];
    }
    IGNORE(jobs_move(d, jobs, waiting, JOB_FAILED, line, &head->failure));
}

static void refuse_to_wait(struct job *job, struct text *reason)
{
    struct error err;
    error_set(&err, ERROR_BUSY, "no room: %s", text_get(reason));
    text_clear(reason);
    text_add(reason, err.text);
    struct call *call = TAKE(job->submission->call);
    AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
    if (!call)
        return;
    call_push(call, &failure);
    call->foreground = NULL;
}

void outcome_finish(struct head *head, struct run *run)
{
    struct daemon *d = &head->daemon;
    struct job *job = run->job;
    AUTO_TEXT struct text reason = {0};
    enum job_state state = judge(run, &reason);
    if (state == JOB_QUEUED && json_get_bool(run->span, "no_wait") &&
        !json_get_bool(run->span, "began")) {
        refuse_to_wait(job, &reason);
        state = JOB_CANCELLED;
    }
    const char *words = reason.length ? reason.data : NULL;
    store_end(head, run, state, words);
    bool began = json_get_bool(run->span, "began");
    bool refused = state == JOB_QUEUED && job_request(job)->refusals.count;
    int64_t number = job->ticket.id.number;
    queue_finish(d->queue, &job->ticket, clock_wall_ms());
    head->standings_due = true;
    TAILQ_REMOVE(&d->runs, run, link);
    run_free(TAKE(job->run));
    job_moved(d, job, state, began ? NULL : words);
    if (refused)
        fail_if_hopeless(head, number);
}

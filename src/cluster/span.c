#include "cluster/span.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/hosts.h"
#include "cluster/order.h"
#include "cluster/outcome.h"

#define SIGNALS_KEPT 32

static json_t *parts_of(const struct run *run)
{
    return json_object_get(run->span, "parts");
}

/* NULL if it has none there, or that one has ended. */
static json_t *live_part(const struct run *run, const char *host)
{
    json_t *part = json_object_get(parts_of(run), host);
    return json_get_bool(part, "ended") ? NULL : part;
}

static bool all_parts_are(const struct run *run, const char *key)
{
    const char *host;
    json_t *part;
    json_object_foreach (parts_of(run), host, part) {
        if (!json_get_bool(part, key))
            return false;
    }
    return true;
}

static void save(struct daemon *d, const struct run *run, const struct grant *grant)
{
    AUTO_JSON json_t *json = run_to_json(d, run, grant);
    json_object_set(json, "span", run->span);
    AUTO_FREE char *text = json_compact(json);
    struct progress_row progress =
        progress_of(run->stop_reason ? JOB_CLEARING : JOB_RUNNING, run->stop_reason);
    progress.started_ms = run->job->ticket.started_ms;
    progress.run = text;
    IGNORE(store_update(d->store, &run->job->ticket.id, 1, &progress, &head_of(d)->failure));
}

static json_t *about(const char *kind, const char *token)
{
    return json_pack("{ss ss}", "kind", kind, "token", token);
}

/* Takes over `letter`. A host that has yet to say hello is told then. */
static void tell_parts(struct daemon *d, const struct run *run, json_t *letter)
{
    AUTO_JSON json_t *owned = letter;
    const char *name;
    json_t *part;
    json_object_foreach (parts_of(run), name, part) {
        const struct host_entry *host = hosts_find(head_of(d), name);
        if (!json_get_bool(part, "ended") && host && host->greeted)
            head_post(d, name, json_incref(owned), NULL);
    }
}

static json_t *signal_letter(const struct run *run)
{
    json_t *letter = about("signal", run->token);
    json_object_set(letter, "signals", json_object_get(run->span, "signals"));
    return letter;
}

static json_t *go_letter(const struct run *run)
{
    json_t *letter = about("go", run->token);
    json_object_set(letter, "rendezvous", json_object_get(run->span, "rendezvous"));
    return letter;
}

static json_t *stop_letter(const char *token, const char *reason)
{
    json_t *letter = about("stop", token);
    json_object_set_new(letter, "reason", json_from_bytes(reason));
    return letter;
}

static json_t *stop_letter_of(const struct run *run)
{
    json_t *letter = stop_letter(run->token, run->stop_reason);
    json_object_set_new(letter, "unbegun", json_boolean(!json_get_bool(run->span, "going")));
    return letter;
}

bool span_start(struct queue_entry *ticket, const struct grant *grant, void *context)
{
    struct daemon *d = context;
    struct job *job = (struct job *)ticket;
    struct run *run = job->run = run_new(job);
    json_t *parts = json_object();
    for (size_t i = 0; i < grant->task_count; i++)
        json_object_set_new(parts, grant->tasks[i].host, json_object());
    run->span = json_pack("{sb so}", "going", json_object_size(parts) == 1, "parts", parts);
    if (job->submission->impatient)
        json_object_set_new(run->span, "no_wait", json_true());
    job->submission->impatient = false;
    job->state = JOB_RUNNING;
    ticket->started_ms = clock_wall_ms();
    TAILQ_INSERT_TAIL(&d->runs, run, link);
    save(d, run, grant);
    head_of(d)->orders_due = true;
    return true;
}

int span_resume(struct daemon *d, struct run *run, const json_t *json, struct error *err)
{
    (void)d;
    run->span = json_incref(json_object_get(json, "span"));
    if (json_object_size(parts_of(run)))
        return 0;
    return error_set(err, ERROR_INVALID, "the stored run of %s is damaged", run->job->ticket.name);
}

void spans_send_orders(struct head *head)
{
    if (!head->orders_due)
        return;
    head->orders_due = false;
    struct run *run;
    TAILQ_FOREACH (run, &head->daemon.runs, link) {
        if (run->phase != RUN_STARTING)
            continue;
        run->phase = RUN_WATCHING;
        order_send(head, run, NULL);
        if (run->stop_reason)
            tell_parts(&head->daemon, run, stop_letter_of(run));
    }
}

static void stop(struct daemon *d, struct run *run, const char *reason)
{
    if (run->stop_reason)
        return;
    run->stop_reason = xstrdup(reason);
    run->job->state = JOB_CLEARING;
    tell_parts(d, run, stop_letter_of(run));
    d->changes++;
}

void span_cancel(struct daemon *d, struct run *run, const char *reason)
{
    /* It may be on its way back to the queue already, and must not get there. */
    json_object_set_new(run->span, "cancelled", json_from_bytes(reason));
    stop(d, run, reason);
    save(d, run, &run->job->ticket.grant);
}

bool span_signal(struct daemon *d, struct run *run, int signal)
{
    if (!json_get_bool(run->span, "going"))
        return false;
    if (!json_object_get(run->span, "signals"))
        json_object_set_new(run->span, "signals", json_array());
    json_t *signals = json_object_get(run->span, "signals");
    const json_t *last = json_array_get(signals, json_array_size(signals) - 1);
    json_int_t number = json_integer_value(json_array_get(last, 0)) + 1;
    json_array_append_new(signals, json_pack("[Ii]", number, signal));
    if (json_array_size(signals) > SIGNALS_KEPT)
        json_array_remove(signals, 0);
    tell_parts(d, run, signal_letter(run));
    save(d, run, &run->job->ticket.grant);
    return true;
}

/* It may free `run`. */
static void end_part(struct head *head, struct run *run, const char *host, json_t *report)
{
    struct daemon *d = &head->daemon;
    json_object_set_new(live_part(run, host), "ended", json_true());
    AUTO_FREE char *decision = outcome_note_end(head, run, host, report);
    if (all_parts_are(run, "ended")) {
        outcome_finish(head, run);
        return;
    }
    if (decision)
        stop(d, run, decision);
    save(d, run, &run->job->ticket.grant);
}

static void note_progress(struct head *head, struct run *run, const char *host, json_t *report)
{
    json_object_set(run->span, "rendezvous", json_object_get(report, "rendezvous"));
    if (json_get_bool(report, "ready"))
        json_object_set_new(live_part(run, host), "ready", json_true());
    if (!json_get_bool(run->span, "going") && !run->stop_reason && all_parts_are(run, "ready")) {
        json_object_set_new(run->span, "going", json_true());
        tell_parts(&head->daemon, run, go_letter(run));
    }
    save(&head->daemon, run, &run->job->ticket.grant);
}

void span_take_report(struct head *head, const char *host, json_t *report)
{
    struct daemon *d = &head->daemon;
    const char *token = json_get_string(report, "token", "");
    enum job_state state = job_state_from_name(json_get_string(report, "state", ""));
    bool over = state != JOB_RUNNING && state != JOB_CLEARING;
    struct run *run = run_of_tokens(d, token);
    if (over && !json_object_get(head->to_forget, host))
        json_object_set_new(head->to_forget, host, json_array());
    if (over)
        json_array_append_new(json_object_get(head->to_forget, host), json_string(token));
    if (!run || !live_part(run, host)) {
        if (state == JOB_RUNNING)
            head_post(d, host, stop_letter(token, "the cluster has given it up"), NULL);
        return;
    }
    outcome_note_use(run, host, json_object_get(report, "run"));
    if (over)
        end_part(head, run, host, report);
    else
        note_progress(head, run, host, report);
}

/* Ends a part in the host's stead. */
static void end_unheard(struct head *head, struct run *run, const char *host, enum job_state state,
                        const char *reason, bool began)
{
    AUTO_JSON json_t *report = json_pack("{ss so sb}", "state", job_state_name(state), "reason",
                                         json_from_bytes(reason), "began", began);
    end_part(head, run, host, report);
}

void spans_reconcile(struct head *head, const char *host, const json_t *reports)
{
    struct daemon *d = &head->daemon;
    AUTO_JSON json_t *known = json_object();
    for (size_t i = 0; i < json_array_size(reports); i++) {
        json_t *report = json_array_get(reports, i);
        json_object_set_new(known, json_get_string(report, "token", ""), json_true());
        span_take_report(head, host, report);
    }
    for (struct run *run = TAILQ_FIRST(&d->runs), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        bool has_it = json_object_get(known, run->token);
        if (!live_part(run, host) || run->phase == RUN_STARTING)
            continue;
        if (!has_it && !run->stop_reason) {
            json_object_del(live_part(run, host), "ready");
            order_send(head, run, host);
        }
        if (json_object_get(run->span, "signals"))
            head_post(d, host, signal_letter(run), NULL);
        if (run->stop_reason && has_it) {
            head_post(d, host, stop_letter_of(run), NULL);
        } else if (run->stop_reason) {
            end_unheard(head, run, host, JOB_CANCELLED, run->stop_reason, false);
        } else if (has_it && json_get_bool(run->span, "going")) {
            head_post(d, host, go_letter(run), NULL);
        }
    }
}

/* One of its hosts that has stopped beating with its part not ended, or NULL. */
static const struct host_entry *stalled_on(const struct head *head, const struct run *run)
{
    const char *name;
    json_t *part;
    json_object_foreach (parts_of(run), name, part) {
        const struct host_entry *host = hosts_find(head, name);
        if (!json_get_bool(part, "ended") && host && !host->beating)
            return host;
    }
    return NULL;
}

void spans_abandon_stalled(struct head *head)
{
    for (struct run *run = TAILQ_FIRST(&head->daemon.runs), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        const struct host_entry *host =
            json_get_bool(run->span, "going") ? NULL : stalled_on(head, run);
        if (!host)
            continue;
        head_post(&head->daemon, host->name, stop_letter(run->token, "it fell silent"), NULL);
        end_unheard(head, run, host->name, JOB_QUEUED, "it fell silent", false);
    }
}

size_t spans_count_on(const struct head *head, const char *host)
{
    size_t count = 0;
    const struct run *run;
    TAILQ_FOREACH (run, &head->daemon.runs, link)
        count += live_part(run, host) != NULL;
    return count;
}

void spans_lose_host(struct head *head, const char *host, const char *reason)
{
    for (struct run *run = TAILQ_FIRST(&head->daemon.runs), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        bool began = json_get_bool(run->span, "going");
        if (live_part(run, host))
            end_unheard(head, run, host,
                        began && !run->job->submission->requeue ? JOB_LOST : JOB_QUEUED, reason,
                        began);
    }
}

#include "cluster/head.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/hosts.h"
#include "cluster/mail.h"
#include "cluster/people.h"
#include "cluster/settings.h"
#include "cluster/span.h"
#include "daemon/desk/backlog.h"
#include "daemon/desk/control.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/hook.h"
#include "daemon/desk/recover.h"
#include "daemon/desk/schedule.h"
#include "daemon/desk/standing.h"
#include "daemon/letter.h"
#include "daemon/users.h"
#include "postgres/schema.h"

/* The server drops a head that falls silent, and so frees the lock. A census keeps it talking. */
#define PATIENCE "SET idle_session_timeout = '3s'; SET idle_in_transaction_session_timeout = '3s'"
#define CENSUS_MS 1400
/* For so long a `gpulot run` has to find us again, once its host has. */
#define ALONE_MS 10000

void head_post(struct daemon *d, const char *host, json_t *letter, const struct text *attachment)
{
    AUTO_JSON json_t *owned = letter;
    AUTO_TEXT struct text sealed = {0};
    letter_seal(owned, attachment, &sealed);
    IGNORE(mail_send(d->store, host, &sealed, &head_of(d)->failure));
}

static void take_call(struct head *head, struct message *letter)
{
    struct error err;
    const json_t *body = letter->body;
    if (people_check(head, body, &err) == 0) {
        server_take_letter(head->daemon.server, letter);
        return;
    }
    head_post(&head->daemon, json_get_string(body, "from", ""),
              json_pack("{ss sO? so}", "kind", "reply", "ticket", json_object_get(body, "ticket"),
                        "body", error_to_json(&err)),
              NULL);
}

static void take_pause(struct daemon *d, const json_t *letter)
{
    const struct call *call = server_far_call(d->server, json_get_string(letter, "ticket", ""));
    if (!call || !call->foreground)
        return;
    struct job *job = call->foreground->jobs;
    job->submission->suspended = json_get_bool(letter, "suspended");
    if (job_is_waiting(job))
        job_moved(d, job, job->state, NULL);
}

static void on_letter(const struct text *sealed, void *context)
{
    struct head *head = context;
    AUTO_MESSAGE struct message letter = {0};
    letter_open(sealed, &letter);
    const json_t *body = letter.body;
    const char *from = json_get_string(body, "from", "");
    const struct host_entry *host = hosts_find(head, from);
    int64_t line = json_get_integer(body, "line", 0);
    if (json_get_integer(body, "epoch", 0) != head->epoch || !*from || (host && line < host->line))
        return;
    if (letter_is(body, "hello") && hosts_greet(head, from, line, json_object_get(body, "offer"))) {
        json_decref(TAKE(head->backlog));
        server_forget_host(head->daemon.server, from);
        spans_reconcile(head, from, json_object_get(body, "parts"));
        head_post(&head->daemon, from, json_pack("{ss}", "kind", "welcome"), NULL);
    } else if (letter_is(body, "offer")) {
        hosts_take_offer(head, from, json_object_get(body, "offer"));
    } else if (letter_is(body, "report")) {
        span_take_report(head, from, json_object_get(body, "part"));
    } else if (letter_is(body, "call")) {
        take_call(head, &letter);
    } else if (letter_is(body, "hangup")) {
        server_take_letter(head->daemon.server, &letter);
    } else if (letter_is(body, "pause")) {
        take_pause(&head->daemon, body);
    } else if (letter_is(body, "bye")) {
        hosts_take_farewell(head, from);
        server_forget_host(head->daemon.server, from);
    }
}

/* A `gpulot run` is on its job's first host. */
static void look_at_clients(struct head *head)
{
    struct daemon *d = &head->daemon;
    int64_t now_ms = clock_steady_ms();
    for (struct submission *s = TAILQ_FIRST(&d->foreground), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        const struct host_entry *host =
            hosts_find(head, job_request(s->jobs)->groups->hosts.items[0]);
        bool alone = !s->call && job_is_waiting(s->jobs) && host && !host_silence(host);
        if (!alone || !s->alone_since_ms)
            s->alone_since_ms = alone ? now_ms : 0;
        if (alone ? now_ms - s->alone_since_ms > ALONE_MS : !host && job_is_waiting(s->jobs))
            control_client_gone(d, s);
    }
}

static void catch_up(struct head *head)
{
    struct daemon *d = &head->daemon;
    const char *host;
    json_t *tokens;
    json_object_foreach (head->to_forget, host, tokens)
        head_post(d, host, json_pack("{ss sO}", "kind", "forget", "tokens", tokens), NULL);
    json_object_clear(head->to_forget);
    for (size_t i = 0; head->standings_due && i < d->queue->account_count; i++)
        standing_save(d, d->queue->accounts[i]);
    head->standings_due = false;
}

static void send_backlog(struct head *head)
{
    struct daemon *d = &head->daemon;
    if (d->config->monitoring.metrics_port == UNKNOWN)
        return;
    AUTO_JSON json_t *backlog = backlog_to_json(d);
    if (json_equal(backlog, head->backlog))
        return;
    head_post(d, d->instance.host.name, json_pack("{ss sO}", "kind", "backlog", "backlog", backlog),
              NULL);
    json_decref(head->backlog);
    head->backlog = TAKE(backlog);
}

static void forget_nothing(struct job_id id, void *context)
{
    (void)id, (void)context; /* each host prunes its own logs */
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct head *head = context;
    struct daemon *d = &head->daemon;
    head_settings_refresh(head);
    server_tick(d->server);
    defer_tick(d);
    hosts_tick(head);
    if (clock_steady_ms() >= head->census_at_ms) {
        head->census_at_ms = clock_steady_ms() + CENSUS_MS;
        IGNORE(hosts_take_census(head, &head->failure));
        spans_abandon_stalled(head);
        send_backlog(head);
    }
    look_at_clients(head);
    catch_up(head);
    d->paused = false;
    if (schedule_has_work(d))
        d->turn_due = d->deep_turn_due = true;
    daemon_prune(d, forget_nothing);
}

/* A step follows every event, and reads the mail. */
static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static int step(struct head *head, struct error *err)
{
    struct daemon *d = &head->daemon;
    int notified = postgres_notified(d->store, err);
    if (notified < 0 || (notified && mail_take(d->store, TO_HEAD, 0, on_letter, head, err) < 0))
        return -1;
    /* There are no cards here to be read before a turn. */
    d->turn_due = d->turn_due || d->reading_wanted;
    server_answer(d->server);
    depend_settle(d);
    if (d->turn_due || d->reading_wanted)
        schedule_take_turns(d);
    d->reading_wanted = false;
    spans_send_orders(head);
    if (head->failure.kind)
        return error_set(err, head->failure.kind, "%s", head->failure.text);
    if (store_sync(d->store, err) < 0)
        return -1;
    hooks_step(d);
    return 0;
}

static int serve(struct head *head, struct error *err)
{
    struct daemon *d = &head->daemon;
    while (!d->stopping) {
        int64_t changes = d->changes;
        if (step(head, err) < 0)
            return -1;
        bool more = changes != d->changes || server_has_work(d->server) ||
                    postgres_has_notification(d->store);
        if (event_base_loop(d->events, EVLOOP_ONCE | (more ? EVLOOP_NONBLOCK : 0)) < 0)
            return error_set(err, ERROR_SYSTEM, "the event loop failed");
    }
    return 0;
}

static int announce(struct head *head, struct error *err)
{
    AUTO_STRINGS struct strings hosts = {0};
    struct store *store = head->daemon.store;
    if (presence_list(store, &hosts, err) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count; i++) {
        if (mail_send(store, hosts.items[i], &(struct text){0}, err) < 0)
            return -1;
    }
    return store_sync(store, err);
}

/* Returns the epoch, 0 if another host leads, or -1. */
static int64_t take_over(struct head *head, struct error *err)
{
    struct daemon *d = &head->daemon;
    d->boot = xstrdup("");
    d->store = mail_connect(&d->instance, "head", err);
    if (!d->store || postgres_script(d->store, PATIENCE, err) < 0)
        return -1;
    int leads = postgres_try_lock(d->store, err);
    if (leads <= 0)
        return leads;
    /* Before the epoch rises, since from then on there may be mail for us. */
    if (mail_listen(d->store, TO_HEAD, err) < 0 ||
        (head->epoch = postgres_lead(d->store, d->instance.host.name, err)) < 0)
        return -1;
    if (announce(head, err) < 0 || head_settings_recover(head, err) < 0 ||
        people_recover(head, err) < 0 || hosts_recover(head, err) < 0 ||
        standing_recover(d, err) < 0 || recover(d, err) < 0)
        return -1;
    head->readable =
        event_new(d->events, postgres_fd(d->store), EV_READ | EV_PERSIST, on_readable, NULL);
    event_add(head->readable, NULL);
    log_notice("scheduling the cluster, as epoch %" PRId64, head->epoch);
    return head->epoch;
}

int head_run(struct instance *instance, struct error *err)
{
    struct head head = {.to_forget = json_object()};
    /* With an event loop, it can only be the settings that failed. */
    bool made =
        daemon_init(&head.daemon, &cluster_ground, instance, on_tick, err) == 0 || head.daemon.tick;
    int64_t epoch = made ? take_over(&head, err) : -1;
    int result = epoch > 0 ? serve(&head, err) : (int)epoch;
    if (head.readable)
        event_free(head.readable);
    daemon_clear(&head.daemon);
    json_decref(head.backlog);
    json_decref(head.to_forget);
    hosts_free(&head);
    people_free(&head);
    return result;
}

#include "api/session.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

/* A request that is followed by this many deaths, each soon after the last, may be their cause. */
#define DEATHS_MOST 50
#define DEATHS_APART_MS 5000
/* For so long a short request is sent again to a daemon with too many clients. */
#define CROWDED_WAIT_MS 20000

int session_open_quietly(struct session *session, struct error *err)
{
    *session = (struct session){.socket = -1, .quiet = true};
    return instance_find(&session->instance, INSTANCE_AS_CONFIGURED, err);
}

int session_open(struct session *session, struct error *err)
{
    if (session_open_quietly(session, err) < 0)
        return -1;
    session->quiet = false;
    if (session->instance.host.machine_file)
        log_notice("simulating %s", session->instance.host.machine_file);
    return 0;
}

void session_close(struct session *session)
{
    fd_close(&session->socket);
    instance_clear(&session->instance);
}

int session_send(struct session *session, struct message *request, struct error *err)
{
    if (session->socket < 0 && (session->socket = client_reach(&session->instance, err)) < 0)
        return -1;
    /* If the daemon has hung up, receiving finds its reason, or tries again. */
    return client_send(session->socket, request, err) < 0 && err->kind != ERROR_CLOSED ? -1 : 0;
}

static void show_notices(json_t *body)
{
    const json_t *notices = json_object_get(body, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++) {
        AUTO_FREE char *notice = json_to_bytes(json_array_get(notices, i));
        log_notice("%s", notice);
    }
    json_object_del(body, "notices");
}

/* These wait for jobs, so they can wait for the daemon too. */
static bool is_patient(const json_t *request)
{
    const char *op = json_get_string(request, "op", "");
    return string_equal(op, "wait") || string_equal(op, "serve") ||
           (string_equal(op, "run") && !json_get_bool(request, "no_wait") &&
            !json_get_bool(request, "dry_run"));
}

static void say_still_waiting(const struct session *session, const struct error *err, bool *said)
{
    if (!*said && !session->quiet)
        log_notice("still waiting: %s", err->text);
    *said = true;
}

static int await_reply(struct session *session, const json_t *request, struct error *err)
{
    for (bool said = false; client_await(session->socket, err) < 0;) {
        if (is_patient(request)) {
            say_still_waiting(session, err, &said);
            continue;
        }
        fd_close(&session->socket);
        if (request_makes_job(request))
            error_wrap(err, "the job may yet be accepted, and 'gpulot jobs' will tell");
        return -1;
    }
    return 0;
}

static int send_again(struct session *session, struct message *request, struct error *err)
{
    fd_close(&session->socket);
    json_object_set_new(request->body, "resent", json_true());
    /* The request may have been performed, so it is worth waiting for the system's daemon. */
    while (session_send(session, request, err) < 0) {
        if (err->kind != ERROR_CLOSED)
            return -1;
        log_notice("%s; still waiting", err->text);
    }
    return 0;
}

/* Returns -1. */
static int point_to_private_jobs(const struct session *session, struct error *err)
{
    AUTO_FREE char *home =
        err->kind == ERROR_NOT_FOUND ? instance_hidden_home(&session->instance) : NULL;
    AUTO_FREE char *problem = xstrdup(err->text);
    if (home)
        error_set(
            err, err->kind,
            "%s; for your jobs from before this host had a system-wide gpulotd, set GPULOT_HOME=%s",
            problem, home);
    return -1;
}

int session_receive(struct session *session, struct message *request, struct message *reply,
                    struct error *err)
{
    int64_t first_ms = clock_steady_ms();
    bool said = false;
    for (int deaths = 0; deaths < DEATHS_MOST;) {
        int64_t began_ms = clock_steady_ms();
        message_clear(reply);
        if (await_reply(session, request->body, err) < 0)
            return -1;
        int result = client_receive(session->socket, reply, err);
        if (result < 0 && err->kind == ERROR_CLOSED) {
            deaths = clock_steady_ms() - began_ms > DEATHS_APART_MS ? 0 : deaths + 1;
        } else if (result < 0 &&
                   (is_patient(request->body) || began_ms - first_ms < CROWDED_WAIT_MS) &&
                   client_pause_if_told(reply)) {
            say_still_waiting(session, err, &said);
        } else {
            if (!session->quiet)
                show_notices(reply->body);
            return result < 0 ? point_to_private_jobs(session, err) : 0;
        }
        if (send_again(session, request, err) < 0)
            return -1;
    }
    return error_set(err, ERROR_SYSTEM, "gpulotd keeps going away; see %s/gpulotd.log",
                     session->instance.state_folder);
}

int session_exchange(struct session *session, struct message *request, struct message *reply,
                     struct error *err)
{
    return session_send(session, request, err) < 0 ? -1
                                                   : session_receive(session, request, reply, err);
}

json_t *session_ask(struct session *session, json_t *body, struct error *err)
{
    AUTO_MESSAGE struct message request = {.body = body}, reply = {0};
    return session_exchange(session, &request, &reply, err) < 0 ? NULL : TAKE(reply.body);
}

int session_each_job(struct session *session, json_t *filter,
                     void (*visit)(json_t *job, void *context), void *context, struct error *err)
{
    AUTO_JSON json_t *body = filter;
    json_object_set_new(body, "op", json_string("jobs"));
    for (;;) {
        AUTO_JSON json_t *page = session_ask(session, json_incref(body), err);
        if (!page)
            return -1;
        const json_t *jobs = json_object_get(page, "jobs");
        for (size_t i = 0; i < json_array_size(jobs); i++)
            visit(json_array_get(jobs, i), context);
        if (json_object_set(body, "from", json_object_get(page, "next")) < 0)
            return 0;
    }
}

static void append_job(json_t *job, void *jobs)
{
    json_array_append(jobs, job);
}

json_t *session_jobs(struct session *session, json_t *filter, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    return session_each_job(session, filter, append_job, jobs, err) < 0 ? NULL : TAKE(jobs);
}

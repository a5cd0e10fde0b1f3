#include "api/session.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

/* A request that is followed by this many deaths, each soon after the last, may be their cause. */
#define DEATHS_MOST 50
#define DEATHS_APART_MS 5000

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

int session_receive(struct session *session, struct message *request, struct message *reply,
                    struct error *err)
{
    for (int deaths = 0; deaths < DEATHS_MOST;) {
        int64_t began_ms = clock_steady_ms();
        message_clear(reply);
        int result = client_receive(session->socket, reply, err);
        if (result == 0 || err->kind != ERROR_CLOSED) {
            if (!session->quiet)
                show_notices(reply->body);
            return result;
        }
        deaths = clock_steady_ms() - began_ms > DEATHS_APART_MS ? 0 : deaths + 1;
        fd_close(&session->socket);
        json_object_set_new(request->body, "resent", json_true());
        /* One who was waiting anyway can wait for the system's daemon to come back. */
        while (session_send(session, request, err) < 0) {
            if (err->kind != ERROR_CLOSED)
                return -1;
            log_notice("%s; still waiting", err->text);
        }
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

json_t *session_jobs(struct session *session, json_t *filter, struct error *err)
{
    AUTO_JSON json_t *body = filter, *jobs = json_array();
    json_object_set_new(body, "op", json_string("jobs"));
    for (;;) {
        AUTO_JSON json_t *page = session_ask(session, json_incref(body), err);
        if (!page)
            return NULL;
        json_array_extend(jobs, json_object_get(page, "jobs"));
        if (json_object_set(body, "from", json_object_get(page, "next")) < 0)
            return TAKE(jobs);
    }
}

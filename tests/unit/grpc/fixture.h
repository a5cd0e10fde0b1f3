/* fixture.h - a server with a few methods, and calls to it, all on one event loop. */
#pragma once
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "echo.pb-c.h"
#include "grpc/client.h"
#include "grpc/server.h"
#include "unit.h"

struct fixture {
    struct event_base *base;
    struct grpc_server *server;
    char folder[32], socket_path[48];
    struct grpc_call *held; /* the latest call of /echo/Hold */
    int holds, cancels;
    struct grpc_status cancelled;
};

/* What a client saw. */
struct outcome {
    struct grpc_client_call *call;
    bool done;
    struct grpc_status status;
    int updates;
    int64_t number;
    uint64_t body_hash;
};

/* Turns the loop until `condition` holds, and fails after a minute. */
#define RUN_UNTIL(fixture, condition)                                    \
    for (int64_t limit_ = clock_steady_ms() + 60000; !(condition);) {    \
        if (clock_steady_ms() > limit_)                                  \
            fail_msg("timed out waiting for %s", #condition);            \
        event_base_loop((fixture)->base, EVLOOP_ONCE | EVLOOP_NONBLOCK); \
    }

static inline void serve_same(struct grpc_call *call, const void *request, void *context)
{
    (void)context;
    grpc_call_reply(call, request);
}

static inline void serve_refuse(struct grpc_call *call, const void *request, void *context)
{
    (void)request, (void)context;
    grpc_call_fail(call, &(struct error){ERROR_NOT_FOUND, "no card at 100%\n\xc3\xa9"});
}

static inline void note_cancel(const struct grpc_status *why, void *context)
{
    struct fixture *fixture = context;
    fixture->held = NULL;
    fixture->cancels++;
    fixture->cancelled = *why;
}

static inline void serve_hold(struct grpc_call *call, const void *request, void *context)
{
    (void)request;
    struct fixture *fixture = context;
    fixture->held = call;
    fixture->holds++;
    grpc_call_on_cancel(call, note_cancel, fixture);
}

static const struct grpc_method echo_methods[] = {
    {"/echo/Same", &echo__note__descriptor, serve_same},
    {"/echo/Refuse", NULL, serve_refuse},
    {"/echo/Hold", NULL, serve_hold},
    {0},
};

static inline int fixture_set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    STRING_COPY(fixture->folder, "/tmp/gpulot-grpc-XXXXXX");
    assert_non_null(mkdtemp(fixture->folder));
    snprintf(fixture->socket_path, sizeof fixture->socket_path, "%s/socket", fixture->folder);
    fixture->base = event_base_new();
    fixture->server =
        grpc_server_new(fixture->base, fixture->socket_path, echo_methods, fixture, NULL);
    return fixture->server ? 0 : -1;
}

static inline int fixture_tear_down(void **state)
{
    AUTO_FREE struct fixture *fixture = *state;
    grpc_server_free(fixture->server);
    event_base_free(fixture->base);
    return rmdir(fixture->folder);
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

static inline void note_update(const void *message, void *context)
{
    const Echo__Note *note = message;
    struct outcome *outcome = context;
    outcome->updates++;
    outcome->number = note->number;
    outcome->body_hash = bytes_hash(note->body.data, note->body.len);
}

static inline void note_done(const struct grpc_status *status, const void *reply, void *context)
{
    struct outcome *outcome = context;
    assert_false(outcome->done);
    outcome->done = true;
    outcome->status = *status;
    if (reply)
        note_update(reply, outcome);
}

static inline void start_call(struct fixture *fixture, struct grpc_plan plan,
                              struct outcome *outcome)
{
    plan.socket_path = plan.socket_path ? plan.socket_path : fixture->socket_path;
    plan.reply = &echo__note__descriptor;
    plan.on_done = note_done;
    plan.context = outcome;
    *outcome = (struct outcome){0};
    outcome->call = grpc_client_start(fixture->base, &plan);
}

static inline struct outcome make_call(struct fixture *fixture, struct grpc_plan plan)
{
    struct outcome outcome;
    start_call(fixture, plan, &outcome);
    assert_false(outcome.done);
    RUN_UNTIL(fixture, outcome.done);
    return outcome;
}

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "rpc/connection.h"

#define USER_STEP_REQUESTS 16
#define USER_STEP_MS 10

struct rpc_server *rpc_server_new(struct rpc_service service)
{
    struct rpc_server *server = xcalloc(1, sizeof *server);
    *server =
        (struct rpc_server){service, .fd = -1, .spare_fd = -1, .accepted_ms = clock_steady_ms()};
    TAILQ_INIT(&server->all);
    TAILQ_INIT(&server->asking);
    TAILQ_INIT(&server->flushing);
    return server;
}

void rpc_server_free(struct rpc_server *server)
{
    if (!server)
        return;
    socket_close(server);
    while (!TAILQ_EMPTY(&server->all))
        connection_close(TAILQ_FIRST(&server->all), RPC_SHUTDOWN);
    map_clear(&server->quotas, free);
    map_clear(&server->remote, NULL);
    free(server);
}

struct connection *connection_new(struct rpc_server *server, int fd, uid_t uid)
{
    char key[16];
    snprintf(key, sizeof key, "%u", uid);
    if (!map_get(&server->quotas, key))
        map_put(&server->quotas, key, xcalloc(1, sizeof(struct user_quota)));
    struct connection *c = xcalloc(1, sizeof *c);
    c->rpc.caller.uid = uid;
    c->server = server;
    c->quota = map_get(&server->quotas, key);
    c->fd = fd;
    c->quota->connections++;
    server->count++;
    TAILQ_INSERT_TAIL(&server->all, c, all_link);
    return c;
}

void connection_hold_bytes(struct connection *c, size_t bytes)
{
    c->quota->bytes += bytes - c->bytes;
    c->bytes = bytes;
}

void connection_want_flush(struct connection *c)
{
    if (!c->unflushed)
        TAILQ_INSERT_TAIL(&c->server->flushing, c, flushing_link);
    c->unflushed = true;
}

static void end_request(struct connection *c)
{
    if (c->asking)
        TAILQ_REMOVE(&c->server->asking, c, asking_link);
    c->asking = c->asleep = c->rpc.identified = false;
    message_clear(&c->rpc.request);
    message_clear(&c->rpc.reply);
    c->rpc.cursor = 0;
    c->rpc.began_ms = c->rpc.after_scan = 0;
    connection_hold_bytes(c, 0);
}

void connection_close(struct connection *c, enum rpc_close how)
{
    struct rpc_server *server = c->server;
    for (struct rpc_watch *watch; (watch = LIST_FIRST(&c->watches));) {
        rpc_detach(watch);
        watch->on_close(watch, how);
    }
    end_request(c);
    if (c->unflushed)
        TAILQ_REMOVE(&server->flushing, c, flushing_link);
    TAILQ_REMOVE(&server->all, c, all_link);
    server->count--;
    c->quota->connections--;
    if (rpc_is_remote(&c->rpc)) {
        map_remove(&server->remote, c->rpc.forwarding.id);
    } else {
        event_free(c->readable);
        event_free(c->writable);
        close(c->fd);
    }
    caller_clear(&c->rpc.caller);
    forwarding_clear(&c->rpc.forwarding);
    frame_clear(&c->in);
    frame_clear(&c->out);
    free(c);
}

int connection_take_request(struct connection *c, struct message *request, struct error *err)
{
    const struct rpc_service *service = &c->server->service;
    struct rpc *rpc = &c->rpc;
    if (c->asking || c->out.bytes.length)
        return error_set(err, ERROR_INVALID, "a request came before the last was answered");
    rpc->request = *request;
    *request = (struct message){0};
    rpc->reply.body = json_object();
    rpc->arrived_ms = clock_steady_ms();
    int64_t version = json_get_integer(rpc->request.body, "api", 0);
    if (version < 1 || version > API_VERSION)
        return rpc_unknown(rpc, err);
    if (service->accept && service->accept(service->context, rpc, err) < 0)
        return -1;
    c->asking = true;
    c->tried_at_wake = UNKNOWN;
    c->stalls_at_ms = 0;
    TAILQ_INSERT_TAIL(&c->server->asking, c, asking_link);
    return 0;
}

struct rpc *rpc_server_find_remote(const struct rpc_server *server, const char *id)
{
    return map_get(&server->remote, id);
}

static void close_remote(struct rpc_server *server, const char *id, enum rpc_close how)
{
    const struct rpc *rpc = rpc_server_find_remote(server, id);
    if (rpc)
        connection_close(connection_of(rpc), how);
}

void rpc_server_hang_up_remote(struct rpc_server *server, const char *id)
{
    close_remote(server, id, RPC_HUNG_UP);
}

void rpc_server_take_remote(struct rpc_server *server, struct caller *caller,
                            struct forwarding *forwarding, struct message *request)
{
    if (!*forwarding->id)
        return;
    close_remote(server, forwarding->id, RPC_ABANDONED);
    struct connection *c = connection_new(server, -1, caller->uid);
    c->rpc.caller = *caller;
    c->rpc.forwarding = *forwarding;
    *caller = (struct caller){0};
    *forwarding = (struct forwarding){0};
    map_put(&server->remote, c->rpc.forwarding.id, &c->rpc);
    struct error err;
    if (connection_take_request(c, request, &err) < 0) {
        rpc_push_error(&c->rpc, &err);
        connection_close(c, RPC_HUNG_UP);
    }
}

void rpc_server_abandon_host(struct rpc_server *server, const char *host)
{
    for (struct connection *c = TAILQ_FIRST(&server->all), *next; c; c = next) {
        next = TAILQ_NEXT(c, all_link);
        if (rpc_is_remote(&c->rpc) && string_equal(c->rpc.caller.host, host))
            connection_close(c, RPC_ABANDONED);
    }
}

static bool is_remote_and_done(const struct connection *c)
{
    return rpc_is_remote(&c->rpc) && !c->asking && LIST_EMPTY(&c->watches);
}

static int answer(struct connection *c)
{
    const struct rpc_service *service = &c->server->service;
    struct rpc *rpc = &c->rpc;
    struct error err;
    c->tried_at_wake = c->server->wakes;
    int result = service->handle(service->context, rpc, &err);
    c->asleep = result == RPC_ASLEEP;
    if (result == RPC_AGAIN || result == RPC_ASLEEP || result == RPC_RETRY)
        return result;
    if (result < 0)
        json_object_update_new(rpc->reply.body, error_to_json(&err));
    if (result != RPC_PUSHED)
        rpc_push(rpc, &rpc->reply);
    end_request(c);
    return result;
}

void rpc_server_wake(struct rpc_server *server)
{
    server->wakes++;
}

void rpc_server_answer(struct rpc_server *server)
{
    const struct rpc_service *service = &server->service;
    server->step++;
    server->has_work = false;
    server->answered_at_wake = server->wakes;
    for (struct connection *c = TAILQ_FIRST(&server->asking), *next; c; c = next) {
        next = TAILQ_NEXT(c, asking_link);
        if (c->asleep || c->tried_at_wake == server->wakes ||
            (service->is_ready && !service->is_ready(service->context, &c->rpc)))
            continue;
        /* Calling a handler again costs next to nothing, and is not counted. */
        struct user_quota *quota = c->quota;
        bool is_new = c->tried_at_wake == UNKNOWN;
        if (quota->step != server->step)
            *quota = (struct user_quota){quota->connections, quota->bytes, .step = server->step};
        if (is_new &&
            (quota->step_requests++ >= USER_STEP_REQUESTS || quota->step_ms >= USER_STEP_MS)) {
            server->has_work = true;
            continue;
        }
        int64_t began_ms = clock_steady_ms();
        int result = answer(c);
        quota->step_ms += is_new ? clock_steady_ms() - began_ms : 0;
        if (is_remote_and_done(c))
            connection_close(c, RPC_HUNG_UP);
        else if (result == RPC_RETRY)
            socket_turn_away(c);
    }
}

bool rpc_server_has_work(const struct rpc_server *server)
{
    return server->has_work || server->wakes != server->answered_at_wake;
}

void rpc_server_tick(struct rpc_server *server)
{
    int64_t now_ms = clock_steady_ms();
    for (struct connection *c = TAILQ_FIRST(&server->all), *next; c; c = next) {
        next = TAILQ_NEXT(c, all_link);
        if (is_remote_and_done(c) || (c->stalls_at_ms && now_ms > c->stalls_at_ms))
            connection_close(c, RPC_HUNG_UP);
    }
    if (server->count)
        server->accepted_ms = now_ms;
    socket_tick(server);
}

int64_t rpc_server_busy_ms(const struct rpc_server *server)
{
    return server->accepted_ms;
}

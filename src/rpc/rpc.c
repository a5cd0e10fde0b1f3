#include "base/alloc.h"
#include "rpc/connection.h"

void caller_clear(struct caller *caller)
{
    credential_clear(&caller->credential);
    json_decref(TAKE(caller->groups));
}

void forwarding_clear(struct forwarding *forwarding)
{
    strings_clear(&forwarding->mask);
    strings_clear(&forwarding->mask_notices);
    json_decref(TAKE(forwarding->referral));
}

int rpc_job_id(const struct rpc *rpc, struct job_id *id, struct error *err)
{
    return job_id_from_json(json_object_get(rpc->request.body, "id"), id, err);
}

int rpc_unknown(const struct rpc *rpc, struct error *err)
{
    return error_set(err, ERROR_INVALID,
                     "gpulotd " GPULOT_VERSION
                     " does not know the request '%.40s' of version %lld; "
                     "after an upgrade, run 'gpulot daemon stop'",
                     rpc_op(rpc), (long long)json_get_integer(rpc->request.body, "api", 0));
}

void rpc_notice(struct rpc *rpc, const char *format, ...)
{
    AUTO_TEXT struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&line, format, arguments);
    va_end(arguments);
    if (!json_object_get(rpc->reply.body, "notices"))
        json_object_set_new(rpc->reply.body, "notices", json_array());
    json_array_append_new(json_object_get(rpc->reply.body, "notices"),
                          json_from_bytes(text_get(&line)));
}

void rpc_push(struct rpc *rpc, struct message *message)
{
    struct connection *c = connection_of(rpc);
    const struct rpc_service *service = &c->server->service;
    if (rpc_is_remote(rpc)) {
        service->reply_remote(service->context, rpc, message);
        return;
    }
    struct error err;
    if (frame_pack(&c->out, message, &err) < 0) {
        AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
        IGNORE(frame_pack(&c->out, &failure, NULL));
    }
    connection_want_flush(c);
}

void rpc_push_error(struct rpc *rpc, const struct error *failure)
{
    AUTO_MESSAGE struct message message = {.body = error_to_json(failure)};
    rpc_push(rpc, &message);
}

bool rpc_may_linger(const struct rpc *rpc)
{
    return socket_may_linger(connection_of(rpc));
}

bool rpc_is_backed_up(const struct rpc *rpc)
{
    return connection_of(rpc)->out.sent > 0;
}

void rpc_wake(struct rpc *rpc)
{
    struct connection *c = connection_of(rpc);
    c->asleep = false;
    rpc_server_wake(c->server);
}

void rpc_attach(struct rpc *rpc, struct rpc_watch *watch, rpc_close_fn *on_close)
{
    rpc_detach(watch);
    *watch = (struct rpc_watch){rpc, on_close, {0}};
    LIST_INSERT_HEAD(&connection_of(rpc)->watches, watch, link);
}

void rpc_detach(struct rpc_watch *watch)
{
    if (TAKE(watch->rpc))
        LIST_REMOVE(watch, link);
}

struct rpc_watch *rpc_find_watch(const struct rpc *rpc, rpc_close_fn *on_close)
{
    struct rpc_watch *watch;
    LIST_FOREACH (watch, &connection_of(rpc)->watches, link) {
        if (watch->on_close == on_close)
            break;
    }
    return watch;
}

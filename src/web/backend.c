#include "web/backend.h"

#include <signal.h>

struct worker_pool *backend_pool_new(const struct backend *backend, size_t children,
                                     int64_t timeout_ms)
{
    struct worker_pool *pool = worker_pool_new(backend->base, timeout_ms);
    worker_pool_limit(pool, children);
    return pool;
}

int backend_connect(const struct backend *backend, struct session *session, struct error *err)
{
    /* The parent's handlers write to a descriptor that the worker has closed. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    const struct instance *instance = backend->instance;
    *session = (struct session){*instance, .quiet = true};
    session->socket = (instance->system ? client_connect : client_reach)(instance, err);
    if (session->socket >= 0)
        return 0;
    error_wrap(err, "gpulotd cannot be reached");
    err->kind = ERROR_BUSY;
    return -1;
}

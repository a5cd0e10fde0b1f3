/* backend.h - how the server asks the daemon without waiting for it.
 *
 * Each question is put by a worker: a child process, which uses the same blocking code as `gpulot`.
 * So a daemon that hangs, or a log on a file system that does, holds up only its own pool, and the
 * memory for a large report goes with the child. */
#pragma once
#include "api/session.h"
#include "worker/worker.h"

struct backend {
    struct event_base *base;
    const struct instance *instance;
    bool is_public;
    /* Rises whenever the server learns that something has changed. */
    int64_t generation;
};

struct worker_pool *backend_pool_new(const struct backend *backend, size_t children,
                                     int64_t timeout_ms);

/* For a worker, first of all. Like any command it starts a private daemon, but it does not wait for
 * the system's: that is ERROR_BUSY. The session lasts until the worker exits. */
MUST_USE int backend_connect(const struct backend *backend, struct session *session,
                             struct error *err);

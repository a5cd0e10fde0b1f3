/* worker.h - makes a call that may block in a child process, so that the event loop goes on. */
#pragma once
#include <event2/event.h>

#include "base/error.h"
#include "base/text.h"

/* Runs in the child, which has none of the parent's descriptors. Returns 0 or -1. */
typedef int worker_fn(const void *input, struct text *output, struct error *err);
/* Runs in the parent's loop, once. `failure` is NULL on success, and ERROR_BUSY after a timeout. */
typedef void worker_done_fn(const struct text *output, const struct error *failure, void *context);

struct worker_pool *worker_pool_new(struct event_base *events, int64_t timeout_ms);
/* Lets only so many children run at once, in place of 32. */
void worker_pool_limit(struct worker_pool *pool, size_t children);
/* Kills the children, and calls no `done`. */
void worker_pool_free(struct worker_pool *pool);

/* Only so many children run at once; other workers wait in order, and that counts towards their
 * timeout. `input` is borrowed until `done` is called, which is never from inside this call. */
struct worker *worker_start(struct worker_pool *pool, worker_fn *work, const void *input,
                            worker_done_fn *done, void *context);
/* The same, for a path that a user chose. One user gets only a few of the children, so that their
 * hung file system holds up nobody else. */
struct worker *worker_start_for_user(struct worker_pool *pool, uid_t user, worker_fn *work,
                                     const void *input, worker_done_fn *done, void *context);

/* Gives up a worker whose `done` has not been called. Accepts NULL. */
void worker_cancel(struct worker *worker);

/* How long the oldest child has been running, or 0 if there is none. */
int64_t worker_pool_lag_ms(const struct worker_pool *pool);

/* loop.h - a server's event loop, with its tick and the signals that stop it.
 *
 * Events only take note of what happened. After each round of them the server takes one step. */
#pragma once
#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

#define TICK_MS 500

struct loop {
    struct event_base *events;
    struct event *tick, *signals[2];
    void (*on_tick)(void *context);
    void *context;
    bool stopping;
};

/* On failure call loop_close all the same. */
MUST_USE int loop_open(struct loop *loop, void (*on_tick)(void *context), void *context,
                       struct error *err);
void loop_close(struct loop *loop);

/* Runs one round of events. It waits for the first unless the server is `busy`. */
MUST_USE int loop_run_once(struct loop *loop, bool busy, struct error *err);

/* A callback for an event that only has to cause a step. */
void loop_wake(evutil_socket_t fd, short what, void *context);

#include "rpc/loop.h"

#include <signal.h>

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const struct loop *loop = context;
    loop->on_tick(loop->context);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)signal, (void)what;
    ((struct loop *)context)->stopping = true;
}

int loop_open(struct loop *loop, void (*on_tick)(void *context), void *context, struct error *err)
{
    static const int stop_signals[ARRAY_LEN(loop->signals)] = {SIGTERM, SIGINT};
    *loop = (struct loop){event_base_new(), .on_tick = on_tick, .context = context};
    if (!loop->events)
        return error_set(err, ERROR_SYSTEM, "cannot make an event loop");
    loop->tick = event_new(loop->events, -1, EV_PERSIST, on_timer, loop);
    evtimer_add(loop->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++) {
        loop->signals[i] = evsignal_new(loop->events, stop_signals[i], on_signal, loop);
        evsignal_add(loop->signals[i], NULL);
    }
    return 0;
}

void loop_close(struct loop *loop)
{
    if (!loop->events)
        return;
    event_free(loop->tick);
    for (size_t i = 0; i < ARRAY_LEN(loop->signals); i++)
        event_free(loop->signals[i]);
    event_base_free(loop->events);
}

int loop_run_once(struct loop *loop, bool busy, struct error *err)
{
    if (!loop->stopping &&
        event_base_loop(loop->events, EVLOOP_ONCE | (busy ? EVLOOP_NONBLOCK : 0)) < 0)
        return error_set(err, ERROR_SYSTEM, "the event loop failed");
    return 0;
}

void loop_wake(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

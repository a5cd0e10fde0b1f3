/* timer.h - libevent's timers, in milliseconds. */
#pragma once
#include <event2/event.h>
#include <stdint.h>

/* Replaces whatever time was set before. */
static inline void timer_set(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = {delay_ms / 1000, delay_ms % 1000 * 1000};
    evtimer_add(timer, &delay);
}

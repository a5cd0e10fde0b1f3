/* reaper.h - kills children without waiting, since a child stuck in a driver ignores even SIGKILL.
 * Each is reaped by its pid, so the program's other children are not affected. */
#pragma once
#include <event2/event.h>
#include <stdbool.h>
#include <sys/types.h>

struct reaper;

struct reaper *reaper_new(struct event_base *base);

/* Waits briefly for the remaining children, then abandons them. */
void reaper_free(struct reaper *reaper);

/* Kills a child that has not been reaped, and reaps it when it has gone. */
void reaper_kill(struct reaper *reaper, pid_t pid);

/* Whether `pid` was killed and is still there. */
bool reaper_awaits(const struct reaper *reaper, pid_t pid);

/* Whether every child that was killed has gone. */
bool reaper_is_idle(struct reaper *reaper);

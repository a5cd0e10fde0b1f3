#include "probe/reaper.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/timer.h"

#define FIRST_PAUSE_MS 2
#define LONGEST_PAUSE_MS 1000
#define LAST_WAIT_MS 200

struct reaper {
    struct event *timer;
    int64_t pause_ms;
    pid_t *pids;
    size_t count;
};

static void reap(struct reaper *reaper)
{
    size_t kept = 0;
    for (size_t i = 0; i < reaper->count; i++) {
        if (waitpid(reaper->pids[i], NULL, WNOHANG) == 0)
            reaper->pids[kept++] = reaper->pids[i];
    }
    reaper->count = kept;
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct reaper *reaper = context;
    reap(reaper);
    reaper->pause_ms = MIN(reaper->pause_ms * 2, LONGEST_PAUSE_MS);
    if (reaper->count)
        timer_set(reaper->timer, reaper->pause_ms);
}

struct reaper *reaper_new(struct event_base *base)
{
    struct reaper *reaper = xcalloc(1, sizeof *reaper);
    reaper->timer = evtimer_new(base, on_timer, reaper);
    return reaper;
}

void reaper_free(struct reaper *reaper)
{
    if (!reaper)
        return;
    for (int waited_ms = 0; reaper->count && waited_ms < LAST_WAIT_MS; waited_ms++) {
        clock_sleep_ms(1);
        reap(reaper);
    }
    event_free(reaper->timer);
    free(reaper->pids);
    free(reaper);
}

void reaper_kill(struct reaper *reaper, pid_t pid)
{
    /* Until it is reaped the pid cannot pass to another process. */
    if (waitpid(pid, NULL, WNOHANG) != 0)
        return;
    kill(pid, SIGKILL);
    *ARRAY_PUSH(reaper->pids, reaper->count) = pid;
    reaper->pause_ms = FIRST_PAUSE_MS;
    timer_set(reaper->timer, reaper->pause_ms);
}

bool reaper_awaits(const struct reaper *reaper, pid_t pid)
{
    for (size_t i = 0; i < reaper->count; i++) {
        if (reaper->pids[i] == pid)
            return true;
    }
    return false;
}

bool reaper_is_idle(struct reaper *reaper)
{
    reap(reaper);
    return reaper->count == 0;
}

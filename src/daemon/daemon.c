#include "daemon/daemon.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/hook.h"
#include "daemon/host/run.h"
#include "daemon/server.h"
#include "daemon/users.h"

#define PRUNE_EVERY_MS (600 * 1000)
#define PRUNE_BATCH 2000

int64_t daemon_want_reading(struct daemon *d)
{
    d->reading_wanted = true;
    return d->readings_begun + 1;
}

void daemon_pause(struct daemon *d, const char *problem)
{
    if (!d->start_problem || !string_equal(d->start_problem, problem))
        log_notice("cannot start jobs: %s", problem);
    char *copy = xstrdup(problem);
    free(d->start_problem);
    d->start_problem = copy;
    d->paused = true;
}

void daemon_prune(struct daemon *d, void (*forget)(struct job_id id, void *d))
{
    if (d->just_ended_count || clock_steady_ms() < d->prune_at_ms)
        return;
    struct error err;
    int64_t removed = store_prune(d->store, clock_wall_ms() - d->config->history_keep_s * 1000,
                                  d->config->history_max_jobs, PRUNE_BATCH, forget, d, &err);
    if (removed < 0)
        log_notice("cannot prune the history: %s", err.text);
    /* Often enough that a short setting is seen to work, and that a busy host stays near its cap.
     */
    int64_t period_ms = MIN(d->config->history_keep_s * 1000, d->config->history_max_jobs * 10);
    if (removed < PRUNE_BATCH)
        d->prune_at_ms = clock_steady_ms() + MIN(period_ms, PRUNE_EVERY_MS);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)signal, (void)what;
    ((struct daemon *)context)->stopping = true;
}

static void on_user_db_change(void *context)
{
    ((struct daemon *)context)->changes++;
}

int daemon_init(struct daemon *d, const struct ground *ground, struct instance *instance,
                event_callback_fn on_tick, struct error *err)
{
    static const int stop_signals[ARRAY_LEN(d->signals)] = {SIGTERM, SIGINT};
    *d = (struct daemon){.ground = ground, .instance = *instance, .busy_at_ms = clock_steady_ms()};
    *instance = (struct instance){0};
    TAILQ_INIT(&d->foreground);
    TAILQ_INIT(&d->runs);
    d->queue = queue_new(1);
    d->mix = workload_new();
    d->hooks = hooks_new();
    d->server = server_new(d);
    d->events = event_base_new();
    if (!d->events)
        return error_set(err, ERROR_SYSTEM, "cannot make an event loop");
    d->user_db = user_db_new(d->events, on_user_db_change, d);
    d->tick = event_new(d->events, -1, EV_PERSIST, on_tick, d);
    evtimer_add(d->tick, &(struct timeval){.tv_usec = TICK_MS * 1000L});
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++) {
        d->signals[i] = evsignal_new(d->events, stop_signals[i], on_signal, d);
        evsignal_add(d->signals[i], NULL);
    }
    return settings_load(d, err);
}

void daemon_clear(struct daemon *d)
{
    server_close(d->server);
    hooks_free(d->hooks);
    runs_free(d);
    jobs_free(d);
    depend_free(d);
    queue_free(d->queue);
    workload_free(d->mix);
    settings_free(d);
    user_db_free(d->user_db);
    store_close(d->store);
    struct event *events[] = {d->tick, d->signals[0], d->signals[1]};
    for (size_t i = 0; i < ARRAY_LEN(events); i++) {
        if (events[i])
            event_free(events[i]);
    }
    if (d->events)
        event_base_free(d->events);
    free(d->start_problem);
    free(d->boot);
    instance_clear(&d->instance);
}

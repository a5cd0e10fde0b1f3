#include "hook/hook.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/site_command.h"
#include "manager/events.h"
#include "rpc/loop.h"

#define HEALTH_NAMESPACE "hook_health"
#define WAITING_JOBS_MOST 100000
#define WAITING_CHANGES_MOST 1000

struct notice {
    int64_t seq;    /* of a job's stored event, which is read only when its turn comes */
    json_t *change; /* or NULL */
    STAILQ_ENTRY(notice) link;
};

struct hook {
    struct event_base *events;
    struct manager *manager;
    const char *host;

    STAILQ_HEAD(, notice) waiting;
    size_t job_count, change_count;
    struct map told; /* each card's health as last told, unless that was healthy */
    struct hook_counts counts;
    bool overflowed;

    struct site_command command;
    struct event *exited;
};

/* The caller owns the `change` of the result. */
static struct notice take_notice(struct hook *hook)
{
    AUTO_FREE struct notice *first = STAILQ_FIRST(&hook->waiting);
    STAILQ_REMOVE_HEAD(&hook->waiting, link);
    (*(first->change ? &hook->change_count : &hook->job_count))--;
    hook->overflowed = hook->overflowed && !STAILQ_EMPTY(&hook->waiting);
    return *first;
}

static void drop_notices(struct hook *hook)
{
    while (!STAILQ_EMPTY(&hook->waiting))
        json_decref(take_notice(hook).change);
}

static void stop_watching(struct hook *hook)
{
    if (hook->exited) {
        int pidfd = event_get_fd(hook->exited);
        event_free(TAKE(hook->exited));
        close(pidfd);
    }
}

void hook_free(struct hook *hook)
{
    if (!hook)
        return;
    if (!STAILQ_EMPTY(&hook->waiting))
        log_notice("the hook was not run for the last %zu of its events",
                   hook->job_count + hook->change_count);
    drop_notices(hook);
    stop_watching(hook);
    map_clear(&hook->told, free);
    free(hook);
}

static void recover_health(const char *card, const char *health, void *context)
{
    struct hook *hook = context;
    map_put(&hook->told, card, xstrdup(health));
}

int hook_recover(struct hook *hook, struct error *err)
{
    return store_kv_each(hook->manager->store, HEALTH_NAMESPACE, recover_health, hook, err);
}

static void add_notice(struct hook *hook, struct notice notice)
{
    size_t *count = notice.change ? &hook->change_count : &hook->job_count;
    if (*count < (notice.change ? WAITING_CHANGES_MOST : WAITING_JOBS_MOST)) {
        struct notice *copy = xmemdup(&notice, sizeof notice);
        STAILQ_INSERT_TAIL(&hook->waiting, copy, link);
        (*count)++;
        return;
    }
    if (!hook->overflowed)
        log_notice("the hook is %zu events behind, so newer ones are being dropped", *count);
    hook->overflowed = true;
    hook->counts.dropped++;
    json_decref(notice.change);
}

static void on_job_event(void *context, enum job_event_kind kind, const struct job *job)
{
    struct hook *hook = context;
    if (kind == JOB_CHANGED_STATE && job_state_ended(job->state) &&
        hook->manager->config->monitoring.hook.count)
        add_notice(hook, (struct notice){.seq = hook->manager->emitted_event});
}

struct hook *hook_new(struct event_base *events, struct manager *manager, const char *host)
{
    struct hook *hook = xcalloc(1, sizeof *hook);
    *hook = (struct hook){events, manager, .host = host};
    STAILQ_INIT(&hook->waiting);
    manager_listen(manager, on_job_event, hook);
    return hook;
}

/* If this is lost, the next daemon only tells it again. */
static void remember_health(struct hook *hook, const char *key, const char *health)
{
    free(map_remove(&hook->told, key));
    if (health)
        map_put(&hook->told, key, xstrdup(health));
    IGNORE(store_kv_put(hook->manager->store, HEALTH_NAMESPACE, key, health, NULL));
}

static void notice_health(struct hook *hook, const struct gpu *gpu)
{
    /* A card that has never been identified goes by its index until it is. */
    char index[16];
    snprintf(index, sizeof index, "%d", gpu->index);
    const char *key = map_get(&hook->told, gpu->uuid) ? gpu->uuid : index;
    const char *told = map_get(&hook->told, key), *health = health_name(gpu->health);
    const char *previous = told ? told : health_name(HEALTH_HEALTHY);
    if (string_equal(previous, health))
        return;
    json_t *change = event_of_health(gpu, previous);
    add_notice(hook, (struct notice){.change = change});
    remember_health(hook, key, NULL);
    if (gpu->health != HEALTH_HEALTHY)
        remember_health(hook, *gpu->uuid ? gpu->uuid : index, health);
}

static json_t *take_event(struct hook *hook, struct error *err)
{
    struct notice notice = take_notice(hook);
    json_t *event =
        notice.change ? notice.change : events_load_for_hook(hook->manager, notice.seq, err);
    if (event && !json_get_string(event, "host", NULL))
        json_object_set_new(event, "host", json_from_bytes(hook->host));
    return event;
}

static int make_input(const json_t *event, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("gpulot-hook", MFD_CLOEXEC);
    if (fd < 0 || json_dumpfd(event, fd, JSON_ENSURE_ASCII) < 0 || write(fd, "\n", 1) != 1 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, errno, "cannot write its input");
    return fd_take(&fd);
}

/* Users' text reaches the command only as the values of variables, and as JSON. */
static int spawn(struct hook *hook, json_t *event, struct error *err)
{
    const struct monitoring_config *config = &hook->manager->config->monitoring;
    AUTO_STRINGS struct strings changes = {0};
    event_add_variables(event, &changes);
    AUTO_CLOSE int input = make_input(event, err);
    return input < 0 ? -1
                     : site_command_start(&hook->command, &config->hook, &changes, input,
                                          STDERR_FILENO, config->hook_timeout_s, err);
}

static void start_next(struct hook *hook)
{
    struct error err;
    AUTO_JSON json_t *event = take_event(hook, &err);
    hook->counts.run++;
    if (!event || spawn(hook, event, &err) < 0) {
        log_notice("cannot run the hook: %s", err.text);
        hook->counts.failed++;
    } else if (hook->command.pidfd >= 0) {
        /* Without one, its end is found at the next tick. */
        hook->exited = event_new(hook->events, hook->command.pidfd, EV_READ, loop_wake, NULL);
        event_add(hook->exited, NULL);
    }
}

static void follow_command(struct hook *hook)
{
    struct error failure;
    if (!site_command_poll(&hook->command, &failure))
        return;
    if (failure.kind)
        log_notice("the hook %s", failure.text);
    hook->counts.failed += failure.kind != ERROR_NONE;
    stop_watching(hook);
}

void hook_step(struct hook *hook, const struct node *inventory)
{
    if (hook->command.pid)
        follow_command(hook);
    if (!hook->manager->config->monitoring.hook.count) {
        drop_notices(hook);
        return;
    }
    for (size_t i = 0; inventory && i < inventory->gpu_count; i++)
        notice_health(hook, &inventory->gpus[i]);
    if (!hook->command.pid && !STAILQ_EMPTY(&hook->waiting))
        start_next(hook);
}

bool hook_has_work(const struct hook *hook)
{
    return hook->command.pid || !STAILQ_EMPTY(&hook->waiting);
}

struct hook_counts hook_counts(const struct hook *hook)
{
    return hook->counts;
}

#include "daemon/desk/hook.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/users.h"
#include "request/grant_json.h"

#define HEALTH_TOPIC "hook_health"
#define WAITING_JOBS_MOST 100000
#define WAITING_CHANGES_MOST 1000

struct notice {
    struct job_id id; /* a job is described only when its turn comes */
    json_t *change;   /* or NULL */
    STAILQ_ENTRY(notice) link;
};

struct hooks {
    STAILQ_HEAD(, notice) waiting;
    size_t job_count, change_count;
    struct map told; /* each card's health as last told, unless that was healthy */
    struct hook_counts counts;
    bool overflowed;

    pid_t pid; /* of the command that runs, or 0 */
    struct event *exited;
    int64_t deadline_ms;
    bool killed;
};

struct hooks *hooks_new(void)
{
    struct hooks *hooks = xcalloc(1, sizeof *hooks);
    STAILQ_INIT(&hooks->waiting);
    return hooks;
}

/* The caller owns the `change` of the result. */
static struct notice take_notice(struct hooks *hooks)
{
    AUTO_FREE struct notice *first = STAILQ_FIRST(&hooks->waiting);
    STAILQ_REMOVE_HEAD(&hooks->waiting, link);
    (*(first->change ? &hooks->change_count : &hooks->job_count))--;
    hooks->overflowed = hooks->overflowed && !STAILQ_EMPTY(&hooks->waiting);
    return *first;
}

static void drop_notices(struct hooks *hooks)
{
    while (!STAILQ_EMPTY(&hooks->waiting))
        json_decref(take_notice(hooks).change);
}

static void stop_watching(struct hooks *hooks)
{
    if (hooks->exited) {
        int pidfd = event_get_fd(hooks->exited);
        event_free(TAKE(hooks->exited));
        close(pidfd);
    }
    hooks->pid = 0;
}

void hooks_free(struct hooks *hooks)
{
    if (!hooks)
        return;
    if (!STAILQ_EMPTY(&hooks->waiting))
        log_notice("the hook was not run for the last %zu of its events",
                   hooks->job_count + hooks->change_count);
    drop_notices(hooks);
    stop_watching(hooks);
    map_clear(&hooks->told, free);
    free(hooks);
}

static void recover_health(const char *card, const char *health, void *context)
{
    struct hooks *hooks = context;
    map_put(&hooks->told, card, xstrdup(health));
}

int hooks_recover(struct daemon *d, struct error *err)
{
    return store_each_note(d->store, HEALTH_TOPIC, recover_health, d->hooks, err);
}

static void add_notice(struct hooks *hooks, struct notice notice)
{
    size_t *count = notice.change ? &hooks->change_count : &hooks->job_count;
    if (*count < (notice.change ? WAITING_CHANGES_MOST : WAITING_JOBS_MOST)) {
        struct notice *copy = xmemdup(&notice, sizeof notice);
        STAILQ_INSERT_TAIL(&hooks->waiting, copy, link);
        (*count)++;
        return;
    }
    if (!hooks->overflowed)
        log_notice("the hook is %zu events behind, so newer ones are being dropped", *count);
    hooks->overflowed = true;
    hooks->counts.dropped++;
    json_decref(notice.change);
}

void hooks_note_end(struct daemon *d, struct job_id id)
{
    if (d->config->monitoring.hook.count)
        add_notice(d->hooks, (struct notice){.id = id});
}

/* If this is lost, the next daemon only tells it again. */
static void remember_health(struct daemon *d, const char *key, const char *health)
{
    free(map_remove(&d->hooks->told, key));
    if (health)
        map_put(&d->hooks->told, key, xstrdup(health));
    IGNORE(store_put_note(d->store, HEALTH_TOPIC, key, health, NULL));
}

static void notice_health(struct daemon *d, const struct gpu *gpu)
{
    /* A card that has never been identified goes by its index until it is. */
    char index[16];
    snprintf(index, sizeof index, "%d", gpu->index);
    const char *key = map_get(&d->hooks->told, gpu->uuid) ? gpu->uuid : index;
    const char *told = map_get(&d->hooks->told, key), *health = health_name(gpu->health);
    const char *previous = told ? told : health_name(HEALTH_HEALTHY);
    if (string_equal(previous, health))
        return;
    json_t *change = json_pack("{ss so so so ss ss so}", "event", "health_change", "uuid",
                               json_nonempty(gpu->uuid), "index", json_known(gpu->index), "model",
                               json_nonempty(gpu->name), "health", health, "previous_health",
                               previous, "reason", json_nonempty(gpu->health_reason));
    add_notice(d->hooks, (struct notice){.change = change});
    remember_health(d, key, NULL);
    if (gpu->health != HEALTH_HEALTHY)
        remember_health(d, *gpu->uuid ? gpu->uuid : index, health);
}

struct description {
    struct daemon *daemon;
    json_t *event;
};

static int describe_job(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct description *description = context;
    const struct progress_row *progress = &row->progress;
    AUTO_JSON json_t *run = progress->run ? json_loads(progress->run, 0, NULL) : NULL;
    AUTO_GRANT struct grant grant = {0};
    IGNORE(grant_from_json(json_object_get(run, "grant"), &grant, NULL));
    AUTO_TEXT struct text uuids = {0};
    for (size_t i = 0; i < grant.gpu_count; i++) {
        text_separate(&uuids, ",");
        text_add(&uuids, grant.gpus[i].uuid);
    }
    const struct user *owner = user_get(description->daemon, row->submission.owner);
    description->event = json_pack(
        "{ss ss so so ss so so so}", "event", "job_end", "id", job_id_label(row->id).text, "name",
        json_from_bytes(row->submission.name), "user", json_from_bytes(owner->name.text), "state",
        job_state_name(progress->state), "exit_code", json_known(progress->exit_code), "reason",
        json_nonempty(progress->reason), "gpus", json_nonempty(uuids.data));
    if (grant.task_count)
        json_object_set_new(description->event, "host", json_from_bytes(grant.tasks[0].host));
    return 0;
}

static json_t *take_event(struct daemon *d, struct error *err)
{
    struct notice notice = take_notice(d->hooks);
    struct description description = {d, notice.change};
    struct job_filter filter = job_filter_id(notice.id);
    if (!notice.change && store_each(d->store, &filter, describe_job, &description, err) < 0)
        return NULL;
    if (!description.event)
        error_set(err, ERROR_NOT_FOUND, "job %s is no longer in the history",
                  job_id_label(notice.id).text);
    if (!json_object_get(description.event, "host"))
        json_object_set_new(description.event, "host", json_from_bytes(d->instance.host.name));
    return description.event;
}

/* Users' text reaches the command only as the values of variables, and as JSON. */
static void make_environment(json_t *event, struct text *environment)
{
    AUTO_STRINGS struct strings changes = {0};
    const char *key;
    json_t *value;
    json_object_foreach (event, key, value) {
        AUTO_FREE char *bytes = json_is_integer(value)
                                    ? xasprintf("%lld", json_integer_value(value))
                                    : json_to_bytes(value);
        AUTO_FREE char *name = xasprintf("GPULOT_HOOK_%s", key);
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        strings_addf(&changes, "%s=%s", name, bytes ? bytes : "");
    }
    environment_capture(environment);
    environment_change(environment, &changes);
}

static int make_input(const json_t *event, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("gpulot-hook", MFD_CLOEXEC);
    if (fd < 0 || json_dumpfd(event, fd, JSON_ENSURE_ASCII) < 0 || write(fd, "\n", 1) != 1 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, errno, "cannot write its input");
    return fd_take(&fd);
}

/* posix_spawn waits for the exec, and the instance's program may lie on a file server that has
 * gone. So a shell is started, and does the waiting. */
static int spawn(const struct strings *command, json_t *event, pid_t *pid, struct error *err)
{
    AUTO_CLOSE int input = make_input(event, err);
    if (input < 0)
        return -1;
    AUTO_STRINGS struct strings argv = {0};
    strings_split(&argv, "/bin/sh,-c,exec \"$@\",gpulot-hook", ',');
    strings_add_all(&argv, command);
    AUTO_TEXT struct text environment = {0};
    make_environment(event, &environment);
    AUTO_FREE char **variables = environment_vector(&environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    int errnum = posix_spawn(pid, argv.items[0], &actions, &attributes, argv.items, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum ? error_errno(err, errnum, "%s", argv.items[0]) : 0;
}

/* A step follows every event, and does the rest. */
static void on_exited(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static void start_next(struct daemon *d)
{
    struct hooks *hooks = d->hooks;
    const struct monitoring_config *config = &d->config->monitoring;
    struct error err;
    AUTO_JSON json_t *event = take_event(d, &err);
    pid_t pid = 0;
    hooks->counts.run++;
    if (!event || spawn(&config->hook, event, &pid, &err) < 0) {
        log_notice("cannot run the hook: %s", err.text);
        hooks->counts.failed++;
        return;
    }
    hooks->pid = pid;
    hooks->killed = false;
    hooks->deadline_ms = clock_steady_ms() + config->hook_timeout_s * 1000;
    /* Without pidfds its end is found at the next tick. */
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd >= 0) {
        hooks->exited = event_new(d->events, pidfd, EV_READ, on_exited, NULL);
        event_add(hooks->exited, NULL);
    }
}

static void follow_command(struct hooks *hooks)
{
    int status = 0;
    if (waitpid(hooks->pid, &status, WNOHANG) == 0) {
        /* It has not been reaped, so the number is still its group's. */
        if (!hooks->killed && clock_steady_ms() >= hooks->deadline_ms)
            hooks->killed = kill(-hooks->pid, SIGKILL) == 0;
        return;
    }
    if (status && hooks->killed)
        log_notice("the hook ran past its timeout, and was killed");
    else if (WIFSIGNALED(status))
        log_notice("the hook was killed by signal %d", WTERMSIG(status));
    else if (status)
        log_notice("the hook exited with status %d", WEXITSTATUS(status));
    hooks->counts.failed += status != 0;
    stop_watching(hooks);
}

void hooks_step(struct daemon *d)
{
    struct hooks *hooks = d->hooks;
    if (hooks->pid)
        follow_command(hooks);
    if (!d->config->monitoring.hook.count) {
        drop_notices(hooks);
        return;
    }
    for (size_t i = 0; d->node && i < d->node->gpu_count; i++)
        notice_health(d, &d->node->gpus[i]);
    if (!hooks->pid && !STAILQ_EMPTY(&hooks->waiting))
        start_next(d);
}

bool hooks_have_work(const struct hooks *hooks)
{
    return hooks->pid || !STAILQ_EMPTY(&hooks->waiting);
}

struct hook_counts hooks_counts(const struct hooks *hooks)
{
    return hooks->counts;
}

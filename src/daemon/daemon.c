#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/hook.h"
#include "daemon/desk/recover.h"
#include "daemon/desk/schedule.h"
#include "daemon/host/care.h"
#include "daemon/host/drift.h"
#include "daemon/host/exporter.h"
#include "daemon/host/modes.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/run.h"
#include "daemon/host/sampler.h"
#include "daemon/host/start.h"
#include "daemon/server.h"
#include "daemon/users.h"

#define TICK_MS 500
#define LOOK_AGAIN_MS 20
#define LOCK_WAIT_MS 5000
#define PRUNE_EVERY_MS (600 * 1000)
#define PRUNE_BATCH 2000
#define IDENTITY_TOPIC "identity"

static struct timeval after_ms(int64_t ms)
{
    return (struct timeval){ms / 1000, ms % 1000 * 1000};
}

int64_t daemon_want_reading(struct daemon *d)
{
    if (d->reading_just_begun)
        return d->readings_begun;
    d->reading_wanted = true;
    return d->readings_begun + 1;
}

static void begin_reading(struct daemon *d)
{
    if (!d->reading_wanted || d->readings_begun != d->readings_done)
        return;
    d->reading_wanted = false;
    d->readings_begun++;
    probe_read(d->probe);
}

void daemon_read_now(struct daemon *d)
{
    int64_t wanted = daemon_want_reading(d);
    begin_reading(d);
    d->reading_just_begun = d->readings_begun == wanted;
}

void daemon_look_again(struct daemon *d)
{
    struct timeval soon = after_ms(LOOK_AGAIN_MS);
    if (!evtimer_pending(d->alarm, NULL))
        evtimer_add(d->alarm, &soon);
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

char *daemon_log_path(const struct daemon *d, struct job_id id)
{
    return xasprintf("%s/logs/%s.log", d->site.state_folder, job_id_label(id).text);
}

static void on_reading(struct node *node, void *context)
{
    struct daemon *d = context;
    if (node && node->driver_state != DRIVER_OK &&
        (!d->node || d->node->driver_state != node->driver_state))
        log_notice("%s", node->driver_problem);
    if (node || d->as_read) {
        node_free(d->node);
        d->node = node ? node : TAKE(d->as_read);
        node_free(TAKE(d->as_read));
        care_review(d);
    }
    d->readings_done++;
    d->turn_due = true;
    d->changes++;
}

static void forget_log(struct job_id id, void *context)
{
    AUTO_FREE char *path = daemon_log_path(context, id);
    unlink(path);
}

static void prune(struct daemon *d)
{
    if (clock_steady_ms() < d->prune_at_ms)
        return;
    struct error err;
    int64_t removed = store_prune(d->store, clock_wall_ms() - d->config->history_keep_s * 1000,
                                  d->config->history_max_jobs, PRUNE_BATCH, forget_log, d, &err);
    if (removed < 0)
        log_notice("cannot prune the history: %s", err.text);
    /* Often enough that a short setting is seen to work, and that a busy host stays near its cap.
     */
    int64_t period_ms = MIN(d->config->history_keep_s * 1000, d->config->history_max_jobs * 10);
    if (removed < PRUNE_BATCH)
        d->prune_at_ms = clock_steady_ms() + MIN(period_ms, PRUNE_EVERY_MS);
}

static bool state_was_removed(const struct daemon *d)
{
    struct stat status;
    return fstat(d->lock_fd, &status) == 0 && status.st_nlink == 0;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct daemon *d = context;
    int64_t now_ms = clock_steady_ms();
    settings_refresh(d);
    server_tick(d->server);
    exporter_tick(d->exporter);
    sampler_tick(d);
    defer_tick(d);
    runs_suspect_all(d);
    runs_mend_claims(d);
    care_tick(d);
    if (!d->paused)
        free(TAKE(d->start_problem));
    d->paused = false;
    d->sync_due = true;
    /* Outsiders leave, cards recover and other managers let go without telling us. */
    if (schedule_has_work(d) || modes_pending(d->modes)) {
        d->deep_turn_due = true;
        daemon_want_reading(d);
    }
    if (!d->just_ended_count)
        prune(d);
    if (d->submissions.count || server_connection_count(d->server) || exporter_url(d->exporter) ||
        hooks_have_work(d->hooks))
        d->busy_at_ms = now_ms;
    if (!d->site.system && now_ms - d->busy_at_ms >= d->config->idle_exit_s * 1000)
        d->stopping = true;
}

static void on_alarm(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    runs_suspect_all(context);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)signal, (void)what;
    ((struct daemon *)context)->stopping = true;
}

static int step(struct daemon *d, struct error *err)
{
    if (state_was_removed(d))
        return error_set(err, ERROR_NOT_FOUND, "%s has been removed", d->site.state_folder);
    sampler_step(d);
    runs_follow(d);
    server_answer(d->server);
    d->reading_just_begun = false;
    depend_settle(d);
    if (d->turn_due)
        schedule_take_turns(d);
    begin_reading(d);
    /* After a failed sync nothing that we believe about the disk can be trusted. Nothing has been
     * acknowledged or launched, and the next daemon starts from what is really there. */
    if (d->sync_due && store_sync(d->store, err) < 0)
        return -1;
    d->sync_due = false;
    server_flush(d->server);
    modes_advance(d);
    start_ready_jobs(d);
    server_flush(d->server);
    begin_reading(d);
    hooks_step(d);
    return 0;
}

int daemon_serve(struct daemon *d, struct error *err)
{
    while (!d->stopping) {
        int64_t changes = d->changes;
        if (step(d, err) < 0)
            return -1;
        bool more = changes != d->changes || server_has_work(d->server);
        if (!d->stopping &&
            event_base_loop(d->events, EVLOOP_ONCE | (more ? EVLOOP_NONBLOCK : 0)) < 0)
            return error_set(err, ERROR_SYSTEM, "the event loop failed");
    }
    sampler_save(d);
    return store_sync(d->store, err);
}

static int make_folders(const struct daemon *d, struct error *err)
{
    /* Under `sudo -E`, root would otherwise run what another user had queued. */
    struct stat status;
    if (geteuid() == 0 && stat(d->site.state_folder, &status) == 0 && status.st_uid != 0)
        return error_set(err, ERROR_DENIED,
                         "%s is another user's; give root a GPULOT_HOME of its own",
                         d->site.state_folder);
    /* Users must be able to see that the system's exists, and to reach their own logs in it. */
    mode_t mode = d->site.system ? 0711 : 0700, umask_before = umask(022);
    AUTO_FREE char *logs = xasprintf("%s/logs", d->site.state_folder);
    AUTO_FREE char *runs = xasprintf("%s/runs", d->site.state_folder);
    int result = folder_make(logs, mode, err) < 0 ? -1 : folder_make(runs, 0700, err);
    umask(umask_before);
    return result;
}

static int take_lock(struct daemon *d, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/gpulotd.lock", d->site.state_folder);
    d->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (d->lock_fd < 0)
        return error_errno(err, errno, "%s", path);
    /* The last daemon may be on its way out. */
    for (int64_t end_ms = clock_steady_ms() + LOCK_WAIT_MS;
         flock(d->lock_fd, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, errno, "cannot lock %s", path);
        if (server_is_running(&d->site))
            return error_set(err, ERROR_BUSY, "a gpulotd is already serving %s",
                             d->site.state_folder);
        if (clock_steady_ms() > end_ms)
            return error_set(err, ERROR_BUSY,
                             "%s is in use by a gpulotd that cannot be reached from here; in a "
                             "container, set GPULOT_HOME to a folder of its own",
                             d->site.state_folder);
        clock_sleep_ms(10);
    }
    return 0;
}

static void read_identity(const char *key, const char *value, void *context)
{
    (void)key;
    text_add(context, value);
}

/* Our name in claims belongs to the store and not to its path: if the store is removed, the jobs
 * that it knew of must look like another manager's to the next daemon. */
static int open_claims(struct daemon *d, struct error *err)
{
    AUTO_TEXT struct text identity = {0};
    if (store_each_note(d->store, IDENTITY_TOPIC, read_identity, &identity, err) < 0)
        return -1;
    if (!identity.length) {
        text_addf(&identity, "%" PRId64 " %d", clock_wall_ms(), getpid());
        if (store_put_note(d->store, IDENTITY_TOPIC, "", text_get(&identity), err) < 0)
            return -1;
    }
    text_add(&identity, d->site.state_folder);
    d->claims = claims_open(&d->site.host, MANAGER_DAEMON, text_get(&identity), err);
    return d->claims ? 0 : -1;
}

static int open_state(struct daemon *d, struct error *err)
{
    if (make_folders(d, err) < 0 || take_lock(d, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/store.db", d->site.state_folder);
    d->store = store_open(path, err);
    return d->store ? open_claims(d, err) : -1;
}

static int open_events(struct daemon *d, struct error *err)
{
    static const int stop_signals[ARRAY_LEN(d->signals)] = {SIGTERM, SIGINT};
    d->events = event_base_new();
    if (!d->events)
        return error_set(err, ERROR_SYSTEM, "cannot make an event loop");
    struct timeval period = after_ms(TICK_MS);
    d->tick = event_new(d->events, -1, EV_PERSIST, on_tick, d);
    evtimer_add(d->tick, &period);
    d->alarm = evtimer_new(d->events, on_alarm, d);
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++) {
        d->signals[i] = evsignal_new(d->events, stop_signals[i], on_signal, d);
        evsignal_add(d->signals[i], NULL);
    }
    return 0;
}

int daemon_open(struct daemon *d, struct site *site, struct error *err)
{
    *d = (struct daemon){
        .site = *site, .boot = boot_id(), .lock_fd = -1, .busy_at_ms = clock_steady_ms()};
    *site = (struct site){0};
    TAILQ_INIT(&d->foreground);
    TAILQ_INIT(&d->runs);
    d->queue = queue_new(1);
    d->mix = mix_new();
    d->outsiders = outsiders_new();
    d->modes = modes_new();
    d->sampler = sampler_new();
    d->drift = drift_new();
    d->hooks = hooks_new();
    if (settings_load(d, err) < 0 || open_state(d, err) < 0 || open_events(d, err) < 0)
        return -1;
    if (d->site.system && !(d->cgroups = cgroups_open(d->site.key, err)))
        log_notice("jobs will not be confined to their cards: %s", err->text);
    d->probe =
        probe_new(d->events, &d->site.host, d->config->probe_deadline_s * 1000, on_reading, d);
    probe_include_amd(d->probe, d->config->sysfs_root, d->config->device_folder);
    daemon_want_reading(d);
    if (care_open(d, err) < 0 || recover(d, err) < 0 || hooks_recover(d, err) < 0)
        return -1;
    d->exporter = exporter_new(d);
    d->server = server_open(d, err);
    return d->server ? 0 : -1;
}

void daemon_close(struct daemon *d)
{
    server_close(d->server);
    exporter_free(d->exporter);
    hooks_free(d->hooks);
    drift_free(d->drift);
    sampler_free(d->sampler);
    launcher_stop(&d->launcher);
    probe_free(d->probe);
    runs_free(d);
    jobs_free(d);
    depend_free(d);
    modes_free(d->modes);
    care_close(d);
    outsiders_free(d->outsiders);
    queue_free(d->queue);
    mix_free(d->mix);
    node_free(d->node);
    node_free(d->as_read);
    settings_free(d);
    cgroups_close(d->cgroups);
    claims_free(d->claims);
    store_close(d->store);
    struct event *events[] = {d->tick, d->alarm, d->signals[0], d->signals[1]};
    for (size_t i = 0; i < ARRAY_LEN(events); i++) {
        if (events[i])
            event_free(events[i]);
    }
    if (d->events)
        event_base_free(d->events);
    free(d->start_problem);
    free(d->logout_warning);
    free(d->boot);
    fd_close(&d->lock_fd);
    site_clear(&d->site);
}

#include "daemon/host/loop.h"

#include <dirent.h>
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
#include "daemon/desk/control.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/hook.h"
#include "daemon/desk/recover.h"
#include "daemon/desk/schedule.h"
#include "daemon/desk/standing.h"
#include "daemon/host/care.h"
#include "daemon/host/drift.h"
#include "daemon/host/exporter.h"
#include "daemon/host/ground.h"
#include "daemon/host/modes.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/run.h"
#include "daemon/host/sampler.h"
#include "daemon/host/start.h"
#include "daemon/member/member.h"
#include "daemon/member/part.h"
#include "daemon/server.h"
#include "daemon/users.h"

#define LOOK_AGAIN_MS 20
#define LOCK_WAIT_MS 5000
#define IDENTITY_TOPIC "identity"

static void begin_reading(struct daemon *d)
{
    if (!d->reading_wanted || d->readings_begun != d->readings_done)
        return;
    d->reading_wanted = false;
    d->readings_begun++;
    probe_read(d->probe);
}

void daemon_look_again(struct daemon *d)
{
    struct timeval soon = {.tv_usec = LOOK_AGAIN_MS * 1000L};
    if (!evtimer_pending(d->alarm, NULL))
        evtimer_add(d->alarm, &soon);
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
        settings_label_node(d);
        care_review(d);
    }
    d->readings_done++;
    d->turn_due = true;
    d->changes++;
}

static void forget_log(struct job_id id, void *context)
{
    AUTO_FREE char *path = host_log_path(context, id, NULL);
    unlink(path);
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
    daemon_prune(d, forget_log);
    member_tick(d);
    if (d->submissions.count || server_connection_count(d->server) || exporter_url(d->exporter) ||
        hooks_have_work(d->hooks) || d->member->cluster_id)
        d->busy_at_ms = now_ms;
    if (!d->instance.system && now_ms - d->busy_at_ms >= d->config->idle_exit_s * 1000)
        d->stopping = true;
}

static void on_alarm(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    runs_suspect_all(context);
}

static void look_at_clients(struct daemon *d)
{
    for (struct submission *s = TAILQ_FIRST(&d->foreground), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        if (!s->call && job_is_waiting(&s->jobs[0]) && !process_alive(s->client)) {
            control_client_gone(d, s);
        } else if (s->suspended && !process_stopped(s->client)) {
            s->suspended = false;
            job_requeue(d, &s->jobs[0]);
        }
    }
}

static int step(struct daemon *d, struct error *err)
{
    if (state_was_removed(d))
        return error_set(err, ERROR_NOT_FOUND, "%s has been removed", d->instance.state_folder);
    sampler_step(d);
    runs_follow(d);
    member_read_letters(d);
    server_answer(d->server);
    depend_settle(d);
    if (d->turn_due && d->deep_turn_due)
        look_at_clients(d);
    if (d->turn_due)
        schedule_take_turns(d);
    begin_reading(d);
    /* After a failed sync nothing that we believe about the disk can be trusted. Nothing has been
     * acknowledged or begun, and the next daemon starts from what is really there. */
    if (d->sync_due && store_sync(d->store, err) < 0)
        return -1;
    d->sync_due = false;
    server_flush(d->server);
    modes_advance(d);
    start_ready_jobs(d);
    server_flush(d->server);
    member_flush(d);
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
    if (geteuid() == 0 && stat(d->instance.state_folder, &status) == 0 && status.st_uid != 0)
        return error_set(err, ERROR_DENIED,
                         "%s is another user's; give root a GPULOT_HOME of its own",
                         d->instance.state_folder);
    /* Users must be able to see that the system's exists, and to reach their own logs in it. */
    mode_t mode = d->instance.system ? 0711 : 0700, umask_before = umask(022);
    AUTO_FREE char *logs = xasprintf("%s/logs", d->instance.state_folder);
    AUTO_FREE char *runs = xasprintf("%s/runs", d->instance.state_folder);
    int result = folder_make(logs, mode, err) < 0 ? -1 : folder_make(runs, 0700, err);
    umask(umask_before);
    return result;
}

static int take_lock(struct daemon *d, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/gpulotd.lock", d->instance.state_folder);
    d->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (d->lock_fd < 0)
        return error_errno(err, errno, "%s", path);
    /* The last daemon may be on its way out. */
    for (int64_t end_ms = clock_steady_ms() + LOCK_WAIT_MS;
         flock(d->lock_fd, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, errno, "cannot lock %s", path);
        if (server_is_running(&d->instance))
            return error_set(err, ERROR_BUSY, "a gpulotd is already serving %s",
                             d->instance.state_folder);
        if (clock_steady_ms() > end_ms)
            return error_set(err, ERROR_BUSY,
                             "%s is in use by a gpulotd that cannot be reached from here; in a "
                             "container, set GPULOT_HOME to a folder of its own",
                             d->instance.state_folder);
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
    d->identity = xstrdup(text_get(&identity));
    text_add(&identity, d->instance.state_folder);
    d->claims = claims_open(&d->instance.host, MANAGER_DAEMON, text_get(&identity), err);
    return d->claims ? 0 : -1;
}

static int open_state(struct daemon *d, struct error *err)
{
    if (make_folders(d, err) < 0 || take_lock(d, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/store.db", d->instance.state_folder);
    d->store = store_open(path, err);
    return d->store ? open_claims(d, err) : -1;
}

/* A daemon that dies between storing a job's end and removing its record leaves one. */
static void remove_stray_records(const struct daemon *d)
{
    AUTO_FREE char *path = xasprintf("%s/runs", d->instance.state_folder);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!run_of_tokens(d, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
}

static int take_up_jobs(struct daemon *d, struct error *err)
{
    /* Parts come first, since a job of the host's own may run inside one. */
    if (standing_recover(d, err) < 0 || care_open(d, err) < 0 || modes_recover(d, err) < 0 ||
        member_open(d, err) < 0 || parts_recover(d, err) < 0 || recover(d, err) < 0 ||
        hooks_recover(d, err) < 0)
        return -1;
    remove_stray_records(d);
    return 0;
}

int daemon_open(struct daemon *d, struct instance *instance, struct error *err)
{
    int result = daemon_init(d, &host_ground, instance, on_tick, err);
    d->boot = boot_id();
    d->lock_fd = -1;
    d->outsiders = outsiders_new();
    d->modes = modes_new();
    d->sampler = sampler_new();
    d->drift = drift_new();
    if (result < 0 || open_state(d, err) < 0)
        return -1;
    d->alarm = evtimer_new(d->events, on_alarm, d);
    if (d->instance.system && !(d->cgroups = cgroups_open(d->instance.key, err)))
        log_notice("jobs will not be confined to their cards: %s", err->text);
    d->probe =
        probe_new(d->events, &d->instance.host, d->config->probe_deadline_s * 1000, on_reading, d);
    probe_include_amd(d->probe, d->config->sysfs_root, d->config->device_folder);
    daemon_want_reading(d);
    if (take_up_jobs(d, err) < 0)
        return -1;
    d->exporter = exporter_new(d);
    return server_listen(d->server, err);
}

void daemon_close(struct daemon *d)
{
    server_close(TAKE(d->server));
    member_close(d);
    exporter_free(d->exporter);
    drift_free(d->drift);
    sampler_free(d->sampler);
    launcher_stop(&d->launcher);
    probe_free(d->probe);
    modes_free(d->modes);
    care_close(d);
    outsiders_free(d->outsiders);
    node_free(d->node);
    node_free(d->as_read);
    cgroups_close(d->cgroups);
    claims_free(d->claims);
    if (d->alarm)
        event_free(d->alarm);
    free(d->logout_warning);
    free(d->identity);
    daemon_clear(d);
    fd_close(&d->lock_fd);
}

#include "plugin/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "health/fault_log.h"

#define DRAIN_FILE "%s/drain.json"
#define LOCK_FILE "%s/driver.lock"
#define LOOK_EVERY_MS 250
#define RELEASE_WAIT_MS 10000
#define RELEASE_POLL_MS 20

struct drain_watch {
    struct health_store *health;
    struct probe *probe;
    void (*on_change)(void *context);
    void *context;
    struct event *timer;
    int lock;
};

/* NULL if the node is not drained. A file that cannot be read is a drain with no reason. */
static json_t *read_drain(const char *folder)
{
    AUTO_FREE char *path = xasprintf(DRAIN_FILE, folder);
    json_t *drain = json_load_file(path, 0, NULL);
    return drain || access(path, F_OK) < 0 ? drain : json_object();
}

/* Returns whether anything has changed. */
static bool look(struct drain_watch *watch)
{
    AUTO_JSON json_t *drain = read_drain(health_store_folder(watch->health));
    AUTO_FREE char *given = json_get_bytes(drain, "reason");
    bool released = json_get_bool(drain, "release");
    /* A command holds the lock for a moment at most. */
    if (!released && flock(watch->lock, LOCK_EX) < 0)
        return false;
    probe_set_released(watch->probe, released);
    if (probe_has_let_go(watch->probe))
        flock(watch->lock, LOCK_UN);
    return health_store_set_drain(watch->health,
                                  !drain            ? ""
                                  : given && *given ? given
                                                    : "no reason given",
                                  released);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct drain_watch *watch = context;
    if (look(watch))
        watch->on_change(watch->context);
}

struct drain_watch *drain_watch_new(struct event_base *base, struct health_store *health,
                                    struct probe *probe, void (*on_change)(void *context),
                                    void *context, struct error *err)
{
    AUTO_FREE char *path = xasprintf(LOCK_FILE, health_store_folder(health));
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0) {
        error_errno(err, errno, "%s", path);
        return NULL;
    }
    struct drain_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct drain_watch){
        health, probe, on_change, context, event_new(base, -1, EV_PERSIST, on_timer, watch), lock};
    event_add(watch->timer, &(struct timeval){.tv_usec = LOOK_EVERY_MS * 1000L});
    look(watch);
    return watch;
}

void drain_watch_free(struct drain_watch *watch)
{
    if (!watch)
        return;
    event_free(watch->timer);
    fd_close(&watch->lock);
    free(watch);
}

static int await_release(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf(LOCK_FILE, folder);
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (lock < 0)
        return error_errno(err, errno, "%s", path);
    int64_t give_up_ms = clock_steady_ms() + RELEASE_WAIT_MS;
    while (flock(lock, LOCK_SH | LOCK_NB) < 0) {
        if (clock_steady_ms() > give_up_ms)
            return error_set(err, ERROR_BUSY,
                             "it is drained, but the plugin has not let go of the driver");
        clock_sleep_ms(RELEASE_POLL_MS);
    }
    return 0;
}

int plugin_drain(const char *folder, const char *reason, bool release, struct error *err)
{
    AUTO_FREE char *lock = xasprintf(LOCK_FILE, folder);
    if (access(lock, F_OK) < 0 && errno == ENOENT)
        return error_set(err, ERROR_NOT_FOUND,
                         "no plugin of this release has run with its state in %s; give its "
                         "--state-dir or state_dir=, or restart it",
                         folder);
    const struct passwd *user = getpwuid(geteuid());
    AUTO_FREE char *words = drain_reason(reason, user ? user->pw_name : "an administrator", err);
    if (!words)
        return -1;
    AUTO_JSON json_t *before = read_drain(folder);
    AUTO_JSON json_t *drain = json_pack("{so sb}", "reason", json_from_bytes(words), "release",
                                        release || json_get_bool(before, "release"));
    AUTO_FREE char *path = xasprintf(DRAIN_FILE, folder), *text = json_compact(drain);
    if (file_replace(path, text, err) < 0)
        return -1;
    return release ? await_release(folder, err) : 0;
}

int plugin_resume(const char *folder, const char *uuid, struct error *err)
{
    if (uuid)
        return health_store_resume(folder, uuid, err);
    AUTO_FREE char *path = xasprintf(DRAIN_FILE, folder);
    if (unlink(path) == 0)
        return 0;
    return errno == ENOENT
               ? error_set(
                     err, ERROR_NOT_FOUND,
                     "this node is not drained, as stored in %s; to put a card back, give its UUID",
                     folder)
               : error_errno(err, errno, "%s", path);
}

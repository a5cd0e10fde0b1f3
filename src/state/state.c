#include "state/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "store/loss.h"
#include "store/sqlite_file.h"

#define LOCK_WAIT_MS 5000
#define IDENTITY_NAMESPACE "identity"

static int make_folders(const struct instance *instance, struct error *err)
{
    /* Under `sudo -E`, root would otherwise run what another user had queued. */
    struct stat status;
    if (geteuid() == 0 && stat(instance->state_folder, &status) == 0 && status.st_uid != 0)
        return error_set(err, ERROR_DENIED,
                         "%s is another user's; give root a GPULOT_HOME of its own",
                         instance->state_folder);

    /* Users must be able to see that the system's exists, and to reach their own logs in it. */
    mode_t mode = instance->system ? 0711 : 0700, umask_before = umask(022);
    AUTO_FREE char *logs = xasprintf("%s/logs", instance->state_folder);
    AUTO_FREE char *statuses = xasprintf("%s/" STATUS_FOLDER, instance->state_folder);
    int result = folder_make(logs, mode, err) < 0 ? -1 : folder_make(statuses, 0700, err);
    umask(umask_before);
    return result;
}

static char *lock_path(const struct instance *instance)
{
    return xasprintf("%s/gpulotd.lock", instance->state_folder);
}

int state_lock_if_free(const struct instance *instance)
{
    AUTO_FREE char *path = lock_path(instance);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? fd_take(&fd) : -1;
}

static int take_lock(struct state *state, const struct instance *instance, struct error *err)
{
    AUTO_FREE char *path = lock_path(instance);
    fd_close(&state->lock_fd);
    state->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (state->lock_fd < 0)
        return error_errno(err, errno, "%s", path);

    /* The last daemon may be on its way out. */
    int64_t end_ms = clock_steady_ms() + LOCK_WAIT_MS;
    while (flock(state->lock_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, errno, "cannot lock %s", path);
        AUTO_CLOSE int other = client_connect(instance, NULL);
        state->is_served = other >= 0;
        if (state->is_served)
            return error_set(err, ERROR_BUSY, "a gpulotd is already serving %s",
                             instance->state_folder);
        if (clock_steady_ms() > end_ms)
            return error_set(err, ERROR_BUSY,
                             "%s is in use by a gpulotd that cannot be reached from here; in a "
                             "container, set GPULOT_HOME to a folder of its own",
                             instance->state_folder);
        clock_sleep_ms(10);
    }
    return 0;
}

/* Our name in claims belongs to the store and not to its path: if the store is lost or restored,
 * the jobs that it does not know of must look like another manager's to the next daemon. */
static int open_claims(struct state *state, const struct instance *instance, struct error *err)
{
    AUTO_TEXT struct text identity = {0};
    if (store_kv_get(state->store, IDENTITY_NAMESPACE, "", &identity, err) < 0)
        return -1;
    if (!identity.length) {
        text_addf(&identity, "%" PRId64 " %d", clock_wall_ms(), getpid());
        if (store_kv_put(state->store, IDENTITY_NAMESPACE, "", text_get(&identity), err) < 0)
            return -1;
    }
    state->identity = xstrdup(text_get(&identity));
    text_add(&identity, instance->state_folder);
    if ((state->verdict.age &&
         store_kv_put(state->store, IDENTITY_NAMESPACE, "claims", state->stamp.lineage, err) < 0) ||
        store_kv_get(state->store, IDENTITY_NAMESPACE, "claims", &identity, err) < 0)
        return -1;
    state->claims = claims_open(&instance->host, MANAGER_DAEMON, text_get(&identity), err);
    return state->claims ? 0 : -1;
}

static struct label identify_instance(int folder_fd)
{
    struct stat status = {0};
    fstat(folder_fd, &status);
    AUTO_FREE char *boot = boot_id();
    AUTO_FREE char *facts =
        xasprintf("%s %jx %jx", boot, (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    struct label id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, bytes_hash(facts, strlen(facts)));
    return id;
}

int state_open(struct state *state, const struct instance *instance, struct error *err)
{
    *state = STATE_INIT;
    state->instance = instance;
    if (make_folders(instance, err) < 0 || take_lock(state, instance, err) < 0 ||
        instance_make_socket_folder(instance, err) < 0)
        return -1;
    state->folder_fd = open(instance->state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    state->instance_id = identify_instance(state->folder_fd);
    if (!instance->system)
        flock(state->folder_fd, LOCK_SH | LOCK_NB); /* systemd-tmpfiles skips such a folder */
    AUTO_FREE char *path = store_path(instance);
    state->store = store_open(path, err);
    if (!state->store || stamp_judge(instance, state->store, &state->verdict, err) < 0)
        return -1;
    state->stamp = state->verdict.stamp;
    if (state->verdict.age || !*state->stamp.lineage)
        random_name(state->stamp.lineage);
    return open_claims(state, instance, err);
}

static int note_loss(struct state *state, int64_t held, struct error *err)
{
    const struct store_verdict *verdict = &state->verdict;
    AUTO_TEXT struct text words = {0};
    stamp_explain(state->instance, verdict, &words);
    if (held)
        text_addf(&words, "; %" PRId64 " waiting job%s may have run since, and %s held", held,
                  plural(held), held == 1 ? "is" : "are");
    text_addf(&words, "; new jobs are numbered from %" PRId64, verdict->last_number + 1);
    log_notice("%s", words.data);
    struct store_loss loss = {clock_wall_ms(), .jobs_missing = true};
    STRING_COPY(loss.text, words.data);
    return store_skip_numbers(state->store, verdict->last_number, err) < 0
               ? -1
               : store_loss_write(state->store, &loss, err);
}

int state_accept_store(struct state *state, int64_t held, struct error *err)
{
    bool is_new = !string_equal(state->stamp.lineage, state->verdict.stamp.lineage);
    if ((state->verdict.age && note_loss(state, held, err) < 0) ||
        (is_new && stamp_advance(&state->stamp, state->store, err) < 0))
        return -1;
    /* A full disk must not keep the daemon from starting. */
    IGNORE(stamp_note_file(state->instance, state->store, NULL));
    store_want_sync(state->store);
    if (state_sync(state, err) < 0)
        return -1;
    stamp_copy_to_file(&state->stamp, state->instance);
    return 0;
}

static int rewrite_store_if_removed(struct state *state, struct error *err)
{
    if (!store_files_changed(state->store))
        return 0;
    if (state_check_folder(state, err) < 0 || store_rewrite_files(state->store, err) < 0)
        return -1;
    log_notice("the store's files were removed or replaced while in use, and have been written "
               "again; nothing is lost");
    return stamp_note_file(state->instance, state->store, err);
}

int state_sync(struct state *state, struct error *err)
{
    struct store *store = state->store;
    if (!store_wants_sync(store) || !store_is_unsynced(store))
        return store_sync_if_wanted(store, err);
    if (rewrite_store_if_removed(state, err) < 0)
        return -1;
    /* On a full disk the stamp stays as it is, and so do its copies. */
    IGNORE(stamp_advance(&state->stamp, store, NULL));
    if (store_sync_if_wanted(store, err) < 0)
        return -1;
    stamp_copy_to_note(&state->stamp, state->instance);
    return 0;
}

static bool is_removed(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

int state_check_folder(const struct state *state, struct error *err)
{
    struct stat ours, there;
    if (fstat(state->folder_fd, &ours) == 0 &&
        (stat(state->instance->state_folder, &there) == 0 ? there.st_ino == ours.st_ino
                                                          : errno != ENOENT))
        return 0;
    return error_set(err, ERROR_NOT_FOUND, "%s has been removed", state->instance->state_folder);
}

int state_tick(struct state *state, struct error *err)
{
    if (state_check_folder(state, err) < 0)
        return -1;
    bool incomplete = is_removed(state->lock_fd) || store_files_changed(state->store) ||
                      faccessat(state->folder_fd, "logs", F_OK, 0) < 0 ||
                      faccessat(state->folder_fd, STATUS_FOLDER, F_OK, 0) < 0;
    /* Someone may be in the middle of removing the whole folder, so this waits a tick. */
    bool due = incomplete && state->was_incomplete;
    state->was_incomplete = incomplete && !due;
    if (due &&
        (make_folders(state->instance, err) < 0 || rewrite_store_if_removed(state, err) < 0 ||
         (is_removed(state->lock_fd) && take_lock(state, state->instance, err) < 0)))
        return -1;
    if (due || (!incomplete && state->filed_syncs != state->stamp.syncs))
        stamp_copy_to_file(&state->stamp, state->instance);
    state->filed_syncs = state->stamp.syncs;
    return 0;
}

void state_close(struct state *state)
{
    claims_free(state->claims);
    free(state->identity);
    store_close(state->store);
    fd_close(&state->folder_fd);
    fd_close(&state->lock_fd);
}

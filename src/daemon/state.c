#include "daemon/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "claim/claim.h"
#include "node/node_job.h"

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

static int take_lock(struct state *state, const struct instance *instance, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/gpulotd.lock", instance->state_folder);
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

/* Our name in claims belongs to the store and not to its path: if the store is removed, the jobs
 * that it knew of must look like another manager's to the next daemon. */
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
    state->claims = claims_open(&instance->host, MANAGER_DAEMON, text_get(&identity), err);
    return state->claims ? 0 : -1;
}

static int read_lineage(struct state *state, struct error *err)
{
    AUTO_TEXT struct text lineage = {0};
    if (store_kv_get(state->store, IDENTITY_NAMESPACE, "lineage", &lineage, err) < 0)
        return -1;
    STRING_COPY(state->lineage, text_get(&lineage));
    if (lineage.length)
        return 0;
    random_name(state->lineage);
    return store_kv_put(state->store, IDENTITY_NAMESPACE, "lineage", state->lineage, err);
}

int state_open(struct state *state, const struct instance *instance, struct error *err)
{
    *state = (struct state){.lock_fd = -1};
    if (make_folders(instance, err) < 0 || take_lock(state, instance, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/store.db", instance->state_folder);
    state->store = store_open(path, err);
    if (!state->store || read_lineage(state, err) < 0)
        return -1;
    return open_claims(state, instance, err);
}

void state_close(struct state *state)
{
    claims_free(state->claims);
    free(state->identity);
    store_close(state->store);
    fd_close(&state->lock_fd);
}

bool state_was_removed(const struct state *state)
{
    struct stat status;
    return fstat(state->lock_fd, &status) == 0 && status.st_nlink == 0;
}

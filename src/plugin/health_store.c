#include "plugin/health_store.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "config/config.h"
#include "health/fault_log.h"

#define FAULT_LOG_FILE "%s/health.json"
#define FAULT_LOG_MAX_BYTES (4 << 20)

struct health_store {
    char *folder, *boot;
    const char *program;
    bool writable;
    struct config *config;
    struct fault_log log;
};

static char *request_path(const char *folder, const char *uuid)
{
    return xasprintf("%s/resume-%016" PRIx64, folder, bytes_hash(uuid, strlen(uuid)));
}

static int load_fault_log(const char *folder, const char *boot, struct fault_log *log,
                          struct error *err)
{
    AUTO_FREE char *path = xasprintf(FAULT_LOG_FILE, folder);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, FAULT_LOG_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    AUTO_JSON json_t *json = json_loadb(text_get(&contents), contents.length, 0, NULL);
    if (fault_log_from_json(log, json, boot, err) < 0)
        return error_wrap(err, "%s (removing it puts every card back in service)", path);
    return 0;
}

struct health_store *health_store_open(const char *folder, const char *program, bool writable,
                                       struct error *err)
{
    struct health_store *store = xcalloc(1, sizeof *store);
    *store = (struct health_store){xstrdup(folder), boot_id(), program, writable,
                                   .config = config_read_for_plugin(err)};
    if (store->config && load_fault_log(folder, store->boot, &store->log, err) == 0)
        return store;
    health_store_free(store);
    return NULL;
}

void health_store_free(struct health_store *store)
{
    if (!store)
        return;
    fault_log_clear(&store->log);
    config_free(store->config);
    free(store->boot);
    free(store->folder);
    free(store);
}

const char *health_store_folder(const struct health_store *store)
{
    return store->folder;
}

bool health_store_set_drain(struct health_store *store, const char *reason, bool released)
{
    struct fault_log *log = &store->log;
    bool changed = strncmp(log->node_drain, reason, sizeof log->node_drain - 1) != 0 ||
                   log->released != released;
    STRING_COPY(log->node_drain, reason);
    log->released = released;
    log->unsaved = log->unsaved || changed;
    return changed;
}

/* Remove a request before storing its effect, so that a crash cannot leave it to clear a later
 * fault. For the same reason, remove a request for a card that has already recovered. */
static void take_requests(struct health_store *store)
{
    for (size_t i = 0; i < store->log.count; i++) {
        const char *uuid = store->log.entries[i].uuid;
        AUTO_FREE char *path = request_path(store->folder, uuid);
        if ((store->writable ? unlink(path) : access(path, F_OK)) == 0)
            fault_log_resume(&store->log, uuid);
    }
}

void health_store_review(struct health_store *store, struct node *node)
{
    struct fault_log_rules rules = {store->program, store->config->ignored_xids,
                                    store->config->ignored_xid_count,
                                    !store->config->require_fabric};
    take_requests(store);
    fault_log_review(&store->log, &rules, node, clock_wall_ms());
    if (!store->writable || !store->log.unsaved)
        return;
    AUTO_FREE char *path = xasprintf(FAULT_LOG_FILE, store->folder);
    AUTO_JSON json_t *json = fault_log_to_json(&store->log, store->boot);
    AUTO_FREE char *text = json_compact(json);
    store->log.unsaved = file_replace(path, text, NULL) < 0;
}

int health_store_resume(const char *folder, const char *uuid, struct error *err)
{
    AUTO_FREE char *boot = boot_id();
    AUTO_FAULT_LOG struct fault_log log = {0};
    if (load_fault_log(folder, boot, &log, err) < 0)
        return -1;
    if (!fault_log_quarantines(&log, uuid))
        return error_set(err, ERROR_NOT_FOUND,
                         "no Xid or memory error keeps '%.100s' out of service, as stored in %s",
                         uuid, folder);
    AUTO_FREE char *path = request_path(folder, uuid);
    return file_replace(path, uuid, err);
}

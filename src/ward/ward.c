#include "ward/ward.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "config/config.h"
#include "health/fault_log.h"

#define FAULT_LOG_FILE "%s/health.json"
#define FAULT_LOG_MAX_BYTES (4 << 20)

struct ward {
    char *folder, *boot;
    const char *program;
    bool keeps;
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

struct ward *ward_open(const char *folder, const char *program, bool keeps, struct error *err)
{
    struct ward *ward = xcalloc(1, sizeof *ward);
    *ward = (struct ward){xstrdup(folder), boot_id(), program, keeps,
                          .config = config_read_for_plugin(err)};
    if (ward->config && load_fault_log(folder, ward->boot, &ward->log, err) == 0)
        return ward;
    ward_free(ward);
    return NULL;
}

void ward_free(struct ward *ward)
{
    if (!ward)
        return;
    fault_log_clear(&ward->log);
    config_free(ward->config);
    free(ward->boot);
    free(ward->folder);
    free(ward);
}

/* A request goes before its effect is stored, so that a crash can never leave one behind to excuse
 * a later fault. For the same reason one for a card that has recovered meanwhile goes too. */
static void take_requests(struct ward *ward)
{
    for (size_t i = 0; i < ward->log.count; i++) {
        const char *uuid = ward->log.entries[i].uuid;
        AUTO_FREE char *path = request_path(ward->folder, uuid);
        if ((ward->keeps ? unlink(path) : access(path, F_OK)) == 0)
            fault_log_resume(&ward->log, uuid);
    }
}

void ward_review(struct ward *ward, struct node *node)
{
    struct fault_log_rules rules = {ward->program, ward->config->ignored_xids,
                                    ward->config->ignored_xid_count};
    take_requests(ward);
    fault_log_review(&ward->log, &rules, node, clock_wall_ms());
    if (!ward->keeps || !ward->log.unsaved)
        return;
    AUTO_FREE char *path = xasprintf(FAULT_LOG_FILE, ward->folder);
    AUTO_JSON json_t *json = fault_log_to_json(&ward->log, ward->boot);
    AUTO_FREE char *text = json_compact(json);
    ward->log.unsaved = file_replace(path, text, NULL) < 0;
}

int ward_resume(const char *folder, const char *uuid, struct error *err)
{
    AUTO_FREE char *boot = boot_id();
    AUTO_FAULT_LOG struct fault_log log = {0};
    if (load_fault_log(folder, boot, &log, err) < 0)
        return -1;
    if (!fault_log_quarantines(fault_log_find(&log, uuid)))
        return error_set(err, ERROR_NOT_FOUND,
                         "no Xid or memory error keeps '%.100s' out of service, as stored in %s",
                         uuid, folder);
    AUTO_FREE char *path = request_path(folder, uuid);
    return file_replace(path, uuid, err);
}

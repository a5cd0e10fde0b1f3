#include "ward/ward.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "config/config.h"
#include "health/ledger.h"

#define LEDGER_FILE "%s/health.json"
#define LEDGER_MAX_BYTES (4 << 20)

struct ward {
    char *folder, *boot;
    const char *program;
    bool keeps;
    struct config *config;
    struct ledger ledger;
};

static char *request_path(const char *folder, const char *uuid)
{
    return xasprintf("%s/resume-%016" PRIx64, folder, bytes_hash(uuid, strlen(uuid)));
}

static int load_ledger(const char *folder, const char *boot, struct ledger *ledger,
                       struct error *err)
{
    AUTO_FREE char *path = xasprintf(LEDGER_FILE, folder);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, LEDGER_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    AUTO_JSON json_t *json = json_loadb(text_get(&contents), contents.length, 0, NULL);
    if (ledger_from_json(ledger, json, boot, err) < 0)
        return error_wrap(err, "%s (removing it puts every card back in service)", path);
    return 0;
}

struct ward *ward_open(const char *folder, const char *program, bool keeps, struct error *err)
{
    struct ward *ward = xcalloc(1, sizeof *ward);
    *ward = (struct ward){xstrdup(folder), boot_id(), program, keeps,
                          .config = config_read_for_plugin(err)};
    if (ward->config && load_ledger(folder, ward->boot, &ward->ledger, err) == 0)
        return ward;
    ward_free(ward);
    return NULL;
}

void ward_free(struct ward *ward)
{
    if (!ward)
        return;
    ledger_clear(&ward->ledger);
    config_free(ward->config);
    free(ward->boot);
    free(ward->folder);
    free(ward);
}

/* A request goes before its effect is stored, so that a crash can never leave one behind to excuse
 * a later fault. For the same reason one for a card that has recovered meanwhile goes too. */
static void take_requests(struct ward *ward)
{
    for (size_t i = 0; i < ward->ledger.count; i++) {
        const char *uuid = ward->ledger.entries[i].uuid;
        AUTO_FREE char *path = request_path(ward->folder, uuid);
        if ((ward->keeps ? unlink(path) : access(path, F_OK)) == 0)
            ledger_resume(&ward->ledger, uuid);
    }
}

void ward_review(struct ward *ward, struct node *node)
{
    struct ledger_rules rules = {ward->program, ward->config->ignored_xids,
                                 ward->config->ignored_xid_count};
    take_requests(ward);
    ledger_review(&ward->ledger, &rules, node, clock_wall_ms());
    if (!ward->keeps || !ward->ledger.unsaved)
        return;
    AUTO_FREE char *path = xasprintf(LEDGER_FILE, ward->folder);
    AUTO_JSON json_t *json = ledger_to_json(&ward->ledger, ward->boot);
    AUTO_FREE char *text = json_compact(json);
    ward->ledger.unsaved = file_replace(path, text, NULL) < 0;
}

int ward_resume(const char *folder, const char *uuid, struct error *err)
{
    AUTO_FREE char *boot = boot_id();
    AUTO_LEDGER struct ledger ledger = {0};
    if (load_ledger(folder, boot, &ledger, err) < 0)
        return -1;
    if (!ledger_quarantines(ledger_find(&ledger, uuid)))
        return error_set(err, ERROR_NOT_FOUND,
                         "no Xid or memory error keeps '%.100s' out of service, as stored in %s",
                         uuid, folder);
    AUTO_FREE char *path = request_path(folder, uuid);
    return file_replace(path, uuid, err);
}

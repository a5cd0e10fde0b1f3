#include "cluster/settings.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/text_file.h"
#include "config/yaml.h"
#include "daemon/users.h"

#define TOPIC "settings"

static void take_note(const char *key, const char *value, void *text)
{
    (void)key;
    text_add(text, value);
}

static void store_if_good(struct head *head)
{
    struct daemon *d = &head->daemon;
    struct error err;
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(d->instance.config_file, YAML_MAX_BYTES, &contents, &err) < 0 &&
        err.kind != ERROR_NOT_FOUND)
        return;
    struct config *config = config_parse(text_get(&contents), &err);
    if (config)
        IGNORE(store_put_note(d->store, TOPIC, "", text_get(&contents), &head->failure));
    config_free(config);
}

int head_settings_recover(struct head *head, struct error *err)
{
    struct daemon *d = &head->daemon;
    if (d->config) {
        store_if_good(head);
        return 0;
    }
    log_notice("%s cannot be read; scheduling by the last settings that could",
               d->instance.config_file);
    AUTO_TEXT struct text stored = {0};
    if (store_each_note(d->store, TOPIC, take_note, &stored, err) < 0)
        return -1;
    struct config *config = config_parse(text_get(&stored), err);
    if (!config)
        return -1;
    settings_adopt(d, config);
    return 0;
}

void head_settings_refresh(struct head *head)
{
    struct daemon *d = &head->daemon;
    if (settings_refresh(d))
        store_if_good(head);
    /* A broken file here must not stop new work everywhere. Each host checks its own. */
    free(TAKE(d->config_problem));
}

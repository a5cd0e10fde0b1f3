#include "cluster/controller/settings.h"

#include "base/log.h"
#include "base/text_file.h"

#define NAMESPACE "settings"

static void store_if_good(struct controller *c)
{
    struct error err;
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(c->instance->config_file, YAML_MAX_BYTES, &contents, &err) < 0 &&
        err.kind != ERROR_NOT_FOUND)
        return;
    struct config *config = config_parse(text_get(&contents), &err);
    if (config)
        IGNORE(store_kv_put(c->store, NAMESPACE, "", text_get(&contents), NULL));
    config_free(config);
}

int settings_open(struct controller *c, struct error *err)
{
    if (config_reload_open(&c->settings, c->instance->config_file, err) == 0) {
        store_if_good(c);
        return 0;
    }
    log_notice("%s cannot be read; scheduling by the last settings that could",
               c->instance->config_file);
    AUTO_TEXT struct text stored = {0};
    if (store_kv_get(c->store, NAMESPACE, "", &stored, err) < 0)
        return -1;
    c->settings.config = config_parse(text_get(&stored), err);
    return c->settings.config ? 0 : -1;
}

void settings_poll(struct controller *c)
{
    if (!config_reload_poll(&c->settings))
        return;
    store_if_good(c);
    /* A broken file here must not stop new work everywhere. Each host checks its own. */
    manager_reconfigure(c->manager, NULL);
}

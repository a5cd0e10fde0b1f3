#include "config/config_reload.h"

#include "base/alloc.h"
#include "base/log.h"

static struct stat status_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

int config_reload_open(struct config_reload *reload, const char *path, struct error *err)
{
    *reload = (struct config_reload){path, .status = status_of(path)};
    reload->config = config_read(path, err);
    return reload->config ? 0 : -1;
}

void config_reload_clear(struct config_reload *reload)
{
    config_free(TAKE(reload->config));
    free(TAKE(reload->problem));
}

bool config_reload_poll(struct config_reload *reload)
{
    struct stat now = status_of(reload->path), *then = &reload->status;
    if (now.st_ino == then->st_ino && now.st_size == then->st_size &&
        now.st_ctim.tv_sec == then->st_ctim.tv_sec && now.st_ctim.tv_nsec == then->st_ctim.tv_nsec)
        return false;
    *then = now;
    struct error err;
    struct config *config = config_read(reload->path, &err);
    free(reload->problem);
    reload->problem = config ? NULL : xstrdup(err.text);
    log_notice("%s", config ? "the settings have been read again" : err.text);
    if (config) {
        struct config old = *reload->config;
        *reload->config = *config;
        *config = old;
        config_free(config);
    }
    return true;
}

/* config_reload.h - a running daemon's settings, which follow edits of the file. */
#pragma once
#include <sys/stat.h>

#include "config/config.h"

struct config_reload {
    const char *path;      /* borrowed */
    struct config *config; /* NULL until one has been read; then its address never changes */
    char *problem;         /* why the file as it now stands was not taken, or NULL */
    struct stat status;
};

MUST_USE int config_reload_open(struct config_reload *reload, const char *path, struct error *err);
void config_reload_clear(struct config_reload *reload);

/* Reads the file again if it has changed, and returns whether it had. A broken edit leaves the
 * settings as they were, and sets `problem`. */
bool config_reload_poll(struct config_reload *reload);

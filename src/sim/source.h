/* source.h - a machine file, followed as it is edited. */
#pragma once
#include <sys/stat.h>

#include "sim/machine.h"

struct source {
    char *path;              /* absolute */
    struct machine *machine; /* NULL while the file cannot be used */
    struct error problem;    /* why not; it names the file */
    uint64_t edition;        /* counts the changes seen, so it is 1 after the first look */

    struct text bytes;
    struct stat status;
    bool status_suffices; /* any later edit is sure to change `status` */
};

/* Reads nothing yet. */
void source_init(struct source *source, const char *path);
void source_clear(struct source *source);

/* Rereads the file if needed. Every finished edit is seen, however soon it followed the last. If a
 * valid file has just become invalid, waits briefly for its writer to finish. */
void source_refresh(struct source *source);

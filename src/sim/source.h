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

/* Catches up with the file. Every edit that has been finished is seen, however soon it followed the
 * last. If a good file has only just become bad, this waits a moment for its writer. */
void source_refresh(struct source *source);

/* overlay.h - the compute modes that processes have set on a simulated machine.
 *
 * They are kept in a small world-writable file for each machine file's path, in GPULOT_RUNTIME_DIR
 * or else the host's shared folder. A mode survives edits of the machine file, unless its card is
 * removed or has its compute_mode edited. Modes are dropped for a new file: one whose folder is
 * new, or whose old text was written again while no process was watching. */
#pragma once
#include "sim/source.h"

struct overlay {
    char *path;
    bool watching; /* this process has seen the machine before */

    /* What was last applied, so that an unchanged file is not parsed again. */
    struct text applied;
    uint64_t applied_edition;
    struct timespec applied_time;
};

void overlay_init(struct overlay *overlay, const struct source *source);
void overlay_clear(struct overlay *overlay);

/* Brings the `mode` of each of the source's cards up to date. The source must have a machine. */
void overlay_apply(struct overlay *overlay, const struct source *source);

/* Sets the mode of one of the source's cards, for this process and all others. */
MUST_USE int overlay_set(struct overlay *overlay, const struct source *source,
                         const struct sim_card *card, unsigned mode, struct error *err);

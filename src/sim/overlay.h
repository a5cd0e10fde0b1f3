/* overlay.h - the compute modes that processes have set on a simulated machine.
 *
 * They are kept in a small file that every user may write, one for each machine file's path, in
 * GPULOT_RUNTIME_DIR or else the host's shared folder. A mode outlasts edits of the machine file,
 * unless its card goes or has its own compute_mode edited. None outlasts the file itself: a file
 * counts as new if its folder is, or if it is the old text written afresh while nothing watched. */
#pragma once
#include "sim/source.h"

struct overlay {
    char *path;
    bool watching; /* this process has seen the machine before */

    /* What was last applied, so that a look that finds nothing new parses nothing. */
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

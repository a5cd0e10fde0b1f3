/* outsiders.h - what processes that gpulot did not start have on the cards. */
#pragma once
#include "daemon/daemon.h"

struct outside_use {
    int64_t memory_mib;
    char blocker[320]; /* who keeps whole-card jobs off, or "" */
};

struct outsiders *outsiders_new(void);
void outsiders_free(struct outsiders *outsiders);

/* Of a card, or of its slice unless `slice` is NULL. */
struct outside_use outsiders_on(struct daemon *d, const struct gpu *gpu,
                                const struct mig_slice *slice);

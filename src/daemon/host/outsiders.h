/* outsiders.h - what processes that gpulot did not start have on the cards. */
#pragma once
#include "daemon/daemon.h"

/* Older drivers count up to about this much of their own as used. */
#define DRIVER_SLACK_MIB 1024

struct outside_use {
    int64_t memory_mib;
    char blocker[320]; /* who keeps whole-card jobs off, or "" */
};

struct outsiders *outsiders_new(void);
void outsiders_free(struct outsiders *outsiders);

/* A display server or the like, which keeps no job off a card. */
bool outsider_is_desktop(const struct gpu_process *process);

/* Of a card, or of its slice unless `slice` is NULL. */
struct outside_use outsiders_on(struct daemon *d, const struct gpu *gpu,
                                const struct mig_slice *slice);

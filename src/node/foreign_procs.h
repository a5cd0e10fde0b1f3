/* foreign_procs.h - what processes that gpulot did not start have on the cards. */
#pragma once
#include "inventory/unaccounted.h"
#include "node/local_node.h"

struct foreign_use {
    int64_t memory_mib;      /* that shares may not have */
    int64_t unaccounted_mib; /* of no listed process, and beyond what our jobs were granted */
    int64_t newest_scan;     /* that first found any of the blocking processes, or 0 */
    char blocker[320];       /* who keeps whole-card jobs off, or "" */
};

struct foreign_procs *foreign_procs_new(void);
void foreign_procs_free(struct foreign_procs *foreign);

/* A display server or the like, which keeps no job off a card. */
bool process_is_desktop(const struct gpu_process *process);

/* Of a card, or of its slice unless `slice` is NULL. */
struct foreign_use foreign_procs_on(struct local_node *n, const struct gpu *gpu,
                                    const struct mig_slice *slice);

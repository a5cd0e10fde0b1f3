/* occupancy.h - whose each process on the cards is, as of the daemon's last scan. */
#pragma once
#include "inventory/unit.h"
#include "node/node_job.h"

struct occupant {
    const struct gpu *gpu;
    const struct gpu_process *process;
    struct process found; /* none if it has gone, or is of another pid namespace */
    struct node_job *job; /* the innermost job that it belongs to, or NULL */
};

/* Good until the jobs or the scan change. */
struct occupancy {
    struct occupant *occupants;
    size_t count;
};

struct occupancy occupancy_take(const struct local_node *n);
void occupancy_clear(struct occupancy *occupancy);
#define AUTO_OCCUPANCY AUTO(occupancy_clear)

bool occupant_is_on(const struct occupant *occupant, struct gpu_unit unit);

/* Whether it is the job's own, or of a job inside that one. */
bool occupant_is_of(const struct occupant *occupant, const struct node_job *job);

/* The memory in use there that belongs to no process which can be found here, if that is more than
 * a driver takes for itself; else 0. UNKNOWN if the card does not say what is in use. */
int64_t occupancy_unseen_mib(const struct occupancy *occupancy, struct gpu_unit unit);

/* Whether the job got this card with nothing else on it, and admits nothing else. */
bool job_is_alone_on(const struct node_job *job, const struct grant_gpu *card);

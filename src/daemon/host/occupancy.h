/* occupancy.h - whose each process on the cards is, as of the daemon's last reading. */
#pragma once
#include "daemon/host/run.h"

struct occupant {
    const struct gpu *gpu;
    const struct gpu_process *process;
    struct process found; /* none if it has gone, or is of another pid namespace */
    struct run *run;      /* the innermost job that it belongs to, or NULL */
};

/* Good until the jobs or the reading change. */
struct occupancy {
    struct occupant *occupants;
    size_t count;
};

struct occupancy occupancy_take(const struct daemon *d);
void occupancy_clear(struct occupancy *occupancy);
#define AUTO_OCCUPANCY AUTO(occupancy_clear)

/* A card, or one MIG slice of it. `gpu` is NULL if the driver no longer lists it. */
struct unit {
    const struct gpu *gpu;
    const struct mig_slice *slice;
};

struct unit unit_find(const struct node *node, const char *uuid);
int64_t unit_size_mib(struct unit unit);

/* Adds "NVIDIA A100-SXM4-40GB", and for a slice " MIG 1g.5gb". */
void unit_add_model(struct unit unit, struct text *text);

bool occupant_is_on(const struct occupant *occupant, struct unit unit);

/* Whether it is the job's own, or of a job inside that one. */
bool occupant_is_of(const struct occupant *occupant, const struct run *run);

/* The memory in use there that belongs to no process which can be found here, if that is more than
 * a driver takes for itself; else 0. UNKNOWN if the card does not say what is in use. */
int64_t occupancy_unseen_mib(const struct occupancy *occupancy, struct unit unit);

/* Whether the job got this part with nothing else on it, and admits nothing else. */
bool job_is_alone_on(const struct job *job, const struct grant_gpu *part);

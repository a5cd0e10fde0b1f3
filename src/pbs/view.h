/* view.h - the daemon's report of a job, as PBS's attributes. */
#pragma once
#include "pbs/door.h"

struct pbs_view {
    const struct pbs_door *door;
    bool members; /* each member of an array, and not one record for them all */
    bool pro;     /* with PBS Pro's F and Exit_status */
};

/* Adds attributes to `records`, by PBS id, for `jobs`: reports in detail, in order of id. */
void pbs_view_add(const struct pbs_view *view, const json_t *jobs, json_t *records);

/* The reports of jobs that have not ended, and of those that have just done so, in order of id. */
json_t *pbs_view_fetch(struct pbs_door *door, struct error *err);

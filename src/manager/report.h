/* report.h - a stored job as clients are shown it. docs/json.md lists the keys. */
#pragma once

#include "manager/selector.h"
#include "manager/snapshot.h"

/* Some jobs for one caller. Fill the first two fields, and leave the rest zero. */
struct report {
    struct manager *manager;
    const struct rpc *rpc;
    struct snapshot snapshot;
    int64_t now_ms; /* of its estimates, or 0 */
    size_t bytes;   /* roughly, of all that it has given */
    /* Neighbours in an array mostly have one spec. */
    struct job_spec spec;
    int64_t spec_number, spec_revision;
};

void report_clear(struct report *report);
#define AUTO_REPORT AUTO(report_clear)

/* One job. ERROR_NOT_FOUND if there is none. */
json_t *report_job(struct report *report, struct job_id id, struct error *err);
/* A whole array, with the description that this member of it has. */
json_t *report_array(struct report *report, struct job_id member, struct error *err);

/* Adds a page of the jobs that match. Returns 1 if it stopped short, and then sets filter->first to
 * where to go on. */
MUST_USE int report_page(struct report *report, struct job_filter *filter,
                         const struct selector *selector, json_t *jobs, struct error *err);

/* Whether it has given as much as one reply should hold. */
bool report_is_full(const struct report *report);

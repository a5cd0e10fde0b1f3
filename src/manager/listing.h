/* listing.h - the jobs that have not ended, in the order in which listings show them: the active
 * ones, then those that wait for room in the order of the queue, then those that wait for more.
 *
 * The cost depends on how many are asked for, and not on how many wait; except that under
 * ORDER_QUICK each listing sorts all the waiting submissions again. */
#pragma once

#include "manager/manager.h"

/* Keeps the order up to date. */
void listing_set_standing(struct job *job, enum job_standing standing);

void listings_free(struct manager *m);

/* Zero is an empty one. */
struct listing {
    struct job **jobs;
    size_t count;
    size_t active_count; /* of the first */
};

void listing_clear(struct listing *listing);
#define AUTO_LISTING AUTO(listing_clear)

/* Each adds up to `most_active` active jobs, and then waiting ones up to `most` in all. */
void listing_of_jobs(struct listing *listing, struct manager *m, size_t most_active, size_t most);
/* This has only one job of each array, which stands for it. */
void listing_of_submissions(struct listing *listing, struct manager *m, size_t most_active,
                            size_t most);
/* The same with no active jobs. An array is in it even if some of its members run. */
void listing_of_waiting(struct listing *listing, struct manager *m, size_t most);

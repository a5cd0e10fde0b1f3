/* description.h - what the manager keeps in memory of a job's spec and request, and changes to
 * them.
 *
 * A submission's jobs share one description, until some of them are changed without the rest. */
#pragma once

#include "job/spec.h"
#include "queue/heap.h"
#include "queue/order.h"

struct job;
struct submission;

/* How a job counts in listings. */
enum job_standing {
    STANDING_NONE,
    STANDING_KEPT_BACK, /* it waits for something other than room */
    STANDING_ELIGIBLE,
    STANDING_COUNT,
};

struct description {
    struct heap_item item; /* among its account's, while any of its jobs waits */
    size_t standings[STANDING_COUNT];
    struct submission *submission;
    int64_t serial; /* lower is older */
    size_t references;

    char *name;
    struct shared_request *request;
    int priority;
    bool requeue, preemptible, exempt;
    struct retry_policy retry;
    int64_t not_before_ms, grace_s, reservation;
    char *project; /* or NULL */
    struct job_traits traits;
    struct turn turn;  /* its place in listings */
    int64_t queued_ms; /* of the last of its jobs to change its standing */
};

/* Give it to a job next. `request`, unless NULL, is `request_text` parsed, and is taken over. */
struct description *description_new(struct submission *submission, const struct job_spec *spec,
                                    const char *request_text, struct request *request,
                                    struct error *err);
const struct request *description_request(const struct description *description);

/* Replaces the job's description, which is freed with its last job. `description` may be NULL. */
void description_give(struct description *description, struct job *job);

/* Sorts jobs of one submission so that those with one description come together. With
 * `active_apart`, the active ones come apart from the others too. */
void jobs_sort_by_description(struct job **jobs, size_t count, bool active_apart);
/* After that sort, how many of the first jobs belong together. */
size_t jobs_count_alike(struct job *const *jobs, size_t count, bool active_apart);

struct revision {
    const struct job_spec *spec;
    const struct request *request;
    const char *reason; /* for an event, or NULL for none */
    int64_t nonce;      /* for the jobs' progress, or 0 */
};

/* Stores a new description for some jobs of one submission, and applies it. Active jobs keep their
 * grants. */
MUST_USE int jobs_revise(struct job **jobs, size_t count, struct revision revision,
                         struct error *err);

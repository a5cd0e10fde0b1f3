/* job_id.h - how jobs are named, and the states that they pass through. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/units.h"

#define NO_MEMBER (-1)
#define ARRAY_MAX_MEMBERS 100000

/* A cluster numbers its jobs from here, above those of each host's own history. */
#define CLUSTER_FIRST_NUMBER 1000001

/* "12" is a job, or a whole array; "12.3" is a member of one. */
struct job_id {
    int64_t number;
    int member;
};

enum job_state {
    JOB_QUEUED,
    JOB_HELD,
    JOB_RUNNING,
    JOB_CLEARING, /* its command is over, and its cards are not yet free */
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_TIMEOUT,
    JOB_LOST,
    JOB_STATE_COUNT,
};

MUST_USE int job_id_parse(const char *text, struct job_id *id, struct error *err);
struct label job_id_label(struct job_id id);

/* Reads "1-100", "0,2,5" or "1-99:2" as indexes in rising order. The caller frees them. */
int *array_parse(const char *text, size_t *count, struct error *err);

const char *job_state_name(enum job_state state);

/* JOB_STATE_COUNT if `name` is no state's. */
enum job_state job_state_from_name(const char *name);

static inline bool job_state_ended(enum job_state state)
{
    return state >= JOB_DONE;
}

/* Ended badly, and not by anyone's wish. */
static inline bool job_state_failed(enum job_state state)
{
    return state == JOB_FAILED || state == JOB_TIMEOUT || state == JOB_LOST;
}

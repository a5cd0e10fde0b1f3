/* state.h - the states that a job passes through. */
#pragma once
#include <stdbool.h>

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

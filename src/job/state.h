/* state.h - the states that a job passes through, and why an attempt is stopped. */
#pragma once
#include <stdbool.h>

#include "base/json.h"

enum job_state {
    JOB_QUEUED,
    JOB_HELD,
    JOB_RUNNING,
    JOB_CLEARING, /* its command is over or being stopped, and its cards are not yet free */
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
/* The same, of the key "state" of a report. */
enum job_state job_state_of(const json_t *report);

/* The table of transitions. */
bool job_state_may_change(enum job_state from, enum job_state to);

static inline bool job_state_waiting(enum job_state state)
{
    return state == JOB_QUEUED || state == JOB_HELD;
}

/* The job has an attempt, and so holds a grant. */
static inline bool job_state_active(enum job_state state)
{
    return state == JOB_RUNNING || state == JOB_CLEARING;
}

static inline bool job_state_ended(enum job_state state)
{
    return state >= JOB_DONE;
}

/* The job ended badly, and nobody cancelled it. */
static inline bool job_state_failed(enum job_state state)
{
    return state == JOB_FAILED || state == JOB_TIMEOUT || state == JOB_LOST;
}

enum stop_cause {
    STOP_NONE,
    /* The manager decides these, and tells the nodes. */
    STOP_CANCELLED,
    STOP_PEER_ENDED, /* the job has ended on another of its hosts */
    /* A node decides these, and reports them. */
    STOP_CARD_FAILED,
    STOP_OVERRUN,    /* it took more than its share */
    STOP_TIME_LIMIT, /* its supervisor did not keep the limit */
    STOP_CANNOT_START,
    STOP_CAUSE_COUNT,
};

/* Why an attempt is being stopped. Zero is an attempt that is not. */
struct stop {
    enum stop_cause cause;
    char *reason;
};

/* The reason that a node gives for a stop of which it has no record. */
#define UNEXPLAINED_STOP_REASON "cancelled"
/* The reason for a user's cancel is this and the user's name. */
#define CANCEL_REASON_START "cancelled by "

/* Returns whether the stop changed. The first cause stands, except that a cancel replaces one which
 * could send the job back to the queue. */
bool stop_set(struct stop *stop, enum stop_cause cause, const char *reason);

static inline bool stop_is_managers(const struct stop *stop)
{
    return stop->cause == STOP_CANCELLED || stop->cause == STOP_PEER_ENDED;
}

const char *stop_cause_name(enum stop_cause cause);

/* STOP_NONE if `name` is no cause's. */
enum stop_cause stop_cause_from_name(const char *name);

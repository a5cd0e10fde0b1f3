#include "job/state.h"

#include "base/alloc.h"
#include "base/text.h"

#define TO(state) (1U << (state))
#define TO_ANY_END \
    (TO(JOB_DONE) | TO(JOB_FAILED) | TO(JOB_CANCELLED) | TO(JOB_TIMEOUT) | TO(JOB_LOST))

/* A waiting job fails when every host has refused it. Only `requeue` follows an end. */
static const unsigned transitions[JOB_STATE_COUNT] = {
    [JOB_QUEUED] = TO(JOB_HELD) | TO(JOB_RUNNING) | TO(JOB_CANCELLED) | TO(JOB_FAILED),
    [JOB_HELD] = TO(JOB_QUEUED) | TO(JOB_HELD) | TO(JOB_CANCELLED) | TO(JOB_FAILED),
    [JOB_RUNNING] = TO(JOB_CLEARING) | TO(JOB_QUEUED) | TO_ANY_END,
    [JOB_CLEARING] = TO(JOB_QUEUED) | TO_ANY_END,
    [JOB_DONE] = TO(JOB_QUEUED),
    [JOB_FAILED] = TO(JOB_QUEUED),
    [JOB_CANCELLED] = TO(JOB_QUEUED),
    [JOB_TIMEOUT] = TO(JOB_QUEUED),
    [JOB_LOST] = TO(JOB_QUEUED),
};

static const char *const state_names[JOB_STATE_COUNT] = {
    "queued", "held", "running", "clearing", "done", "failed", "cancelled", "timeout", "lost"};

static const char *const cause_names[STOP_CAUSE_COUNT] = {
    "none", "cancelled", "peer_ended", "card_failed", "overrun", "time_limit", "cannot_start"};

const char *job_state_name(enum job_state state)
{
    return state_names[state];
}

enum job_state job_state_from_name(const char *name)
{
    int found = string_index(state_names, JOB_STATE_COUNT, name);
    return found < 0 ? JOB_STATE_COUNT : (enum job_state)found;
}

bool job_state_may_change(enum job_state from, enum job_state to)
{
    return transitions[from] & TO(to);
}

bool stop_set(struct stop *stop, enum stop_cause cause, const char *reason)
{
    bool may_requeue = stop->cause == STOP_CARD_FAILED || stop->cause == STOP_PEER_ENDED;
    if (cause == STOP_NONE || (stop->cause && !(cause == STOP_CANCELLED && may_requeue)))
        return false;
    free(stop->reason);
    *stop = (struct stop){cause, xstrdup(reason ? reason : "cancelled")};
    return true;
}

const char *stop_cause_name(enum stop_cause cause)
{
    return cause_names[cause];
}

enum stop_cause stop_cause_from_name(const char *name)
{
    return (enum stop_cause)MAX(string_index(cause_names, STOP_CAUSE_COUNT, name), STOP_NONE);
}

enum job_state job_state_of(const json_t *report)
{
    return job_state_from_name(json_get_string(report, "state", ""));
}

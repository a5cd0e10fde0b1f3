#include "job/state.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const state_names[JOB_STATE_COUNT] = {
    "queued", "held", "running", "clearing", "done", "failed", "cancelled", "timeout", "lost"};

const char *job_state_name(enum job_state state)
{
    return state_names[state];
}

enum job_state job_state_from_name(const char *name)
{
    int found = string_index(state_names, JOB_STATE_COUNT, name);
    return found < 0 ? JOB_STATE_COUNT : (enum job_state)found;
}

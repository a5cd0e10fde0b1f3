#include "job/dependency.h"

#include "base/text.h"

static const char *const names[DEPENDENCY_KIND_COUNT] = {"ok", "failed", "any", "start"};

int64_t tally_total(const struct tally *tally)
{
    int64_t total = 0;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        total += tally->in_state[state];
    return total;
}

int64_t tally_live(const struct tally *tally)
{
    int64_t live = 0;
    for (enum job_state state = 0; !job_state_ended(state); state++)
        live += tally->in_state[state];
    return live;
}

enum job_state tally_state(const struct tally *tally)
{
    static const enum job_state order[] = {JOB_RUNNING, JOB_CLEARING, JOB_QUEUED,  JOB_HELD,
                                           JOB_FAILED,  JOB_LOST,     JOB_TIMEOUT, JOB_CANCELLED};
    for (size_t i = 0; i < ARRAY_LEN(order); i++) {
        if (tally->in_state[order[i]])
            return order[i];
    }
    return JOB_DONE;
}

enum dependency_state dependency_judge(enum dependency_kind kind, const struct tally *tally)
{
    if (kind == AFTER_START)
        return tally->in_state[JOB_QUEUED] || tally->in_state[JOB_HELD] ? DEPENDENCY_PENDING
                                                                        : DEPENDENCY_MET;
    if (tally_live(tally))
        return DEPENDENCY_PENDING;
    bool succeeded = tally_state(tally) == JOB_DONE;
    return kind == AFTER_ANY || succeeded == (kind == AFTER_OK) ? DEPENDENCY_MET
                                                                : DEPENDENCY_BROKEN;
}

enum dependency_kind dependency_kind_from_name(const char *name)
{
    int found = string_index(names, ARRAY_LEN(names), name);
    return found < 0 ? DEPENDENCY_KIND_COUNT : (enum dependency_kind)found;
}

const char *dependency_kind_name(enum dependency_kind kind)
{
    return names[kind];
}

const char *dependency_verb(enum dependency_kind kind)
{
    static const char *const verbs[DEPENDENCY_KIND_COUNT] = {"succeed", "fail", "end", "start"};
    return verbs[kind];
}

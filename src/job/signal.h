/* signal.h - a signal for a job, and which of its processes it is for. */
#pragma once
#include <signal.h>

#include "base/error.h"
#include "base/json.h"

#define SIGNAL_TARGET_MAX ((1 << 23) - 1)

/* With a target of 0 it is for all of the job's processes. Any other target has a meaning only for
 * a front door's own command, which is told of the signal and passes it on. */
struct job_signal {
    int number, target;
};

/* Reads these members of `object`, and leaves alone those that are absent. */
MUST_USE int job_signal_read(struct job_signal *signal, const json_t *object,
                             const char *number_key, const char *target_key, struct error *err);

/* A signal with a target travels as the value of a queued signal. */
static inline int job_signal_pack(struct job_signal signal)
{
    return signal.target << 8 | signal.number;
}

static inline struct job_signal job_signal_unpack(int value)
{
    return (struct job_signal){value & 0xff, value >> 8};
}

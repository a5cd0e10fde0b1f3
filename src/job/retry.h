/* retry.h - whether a job that has ended badly gets another attempt, and when. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/units.h"
#include "job/state.h"

#define RETRIES_MAX 1000
#define RETRY_ON_DEFAULT (1U << JOB_FAILED | 1U << JOB_LOST)

struct retry_policy {
    int retries; /* the most attempts after the first */
    unsigned on; /* a bit for each state that is retried */
};

/* Reads "failed,timeout", and writes it. */
MUST_USE int retry_on_parse(const char *text, unsigned *on, struct error *err);
struct label retry_on_label(unsigned on);

/* A job that fails after the warning of its time limit was cut short by that limit. So `warned`
 * makes a failure count as a timeout too. */
bool retry_is_due(struct retry_policy policy, int retries_used, enum job_state end, bool warned);
/* The pause before the next attempt. It doubles with each retry, and follows only a quick failure.
 */
int64_t retry_pause_ms(int retries_used, enum job_state end, int64_t ran_ms);

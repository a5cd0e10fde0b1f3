/* usage.h - what a job has been seen to use of its cards. The node's sampler fills it.
 */
#pragma once
#include "base/json.h"
#include "inventory/gpu.h"

/* Of one card or MIG slice. */
struct card_use {
    char model[GPU_NAME_SIZE + MIG_PROFILE_SIZE + 8];
    int64_t memory_mib,
        peak_mib;        /* the job's whole process tree: lately, and at most; or UNKNOWN */
    int64_t measured_ms; /* for how long its load has been known */
    int64_t busy_ms;     /* that time, weighted by the load */
    int64_t idle_ms;     /* since it was last seen at work */
    int64_t unloaded_ms; /* of that, the last stretch in which every reading of its load was 0 */

    /* These are not stored. */
    size_t process_count;
    int64_t over_since_ms; /* when it went over its share, by clock_steady_ms; or 0 */
};

/* Zero is that of a job which has never been sampled. */
struct job_usage {
    struct card_use *cards; /* in the order of the grant */
    size_t count;

    /* These are not stored. */
    int *pids; /* on the cards when it was last seen there */
    size_t pid_count;
    int64_t sampled_ms, saved_ms; /* by clock_steady_ms, or 0 */
};

void job_usage_clear(struct job_usage *usage);
#define AUTO_USAGE AUTO(job_usage_clear)

/* Of the card at this place in the grant. One that was never sampled has nothing known. */
struct card_use job_usage_card(const struct job_usage *usage, size_t place);

/* As job_usage_card, to be changed. */
struct card_use *job_usage_open(struct job_usage *usage, size_t place);

/* The most that it had on any one card, or UNKNOWN. */
int64_t job_usage_peak_mib(const struct job_usage *usage);

/* Returns whether this is a new peak. */
bool card_use_note_memory(struct card_use *use, int64_t memory_mib);

/* Takes `percent`, which may be UNKNOWN, as the load over the last `elapsed_ms`. */
void card_use_note_load(struct card_use *use, int64_t percent, int64_t elapsed_ms);

json_t *job_usage_to_json(const struct job_usage *usage);

/* NULL leaves it as never sampled. */
void job_usage_from_json(struct job_usage *usage, const json_t *json);

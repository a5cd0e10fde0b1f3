/* host_candidate.h - the best cards on one host for one task, and their rank. */
#pragma once
#include "place/rank.h"
#include "place/scorer.h"

/* This struct is large, and needs no initial value. */
struct host_candidate {
    struct rank rank;
    struct candidate cards[HOST_MAX_UNITS]; /* the first `group->gpus` are the choice */
};

/* False if the task does not fit the host now. */
bool host_candidate_make(struct ask *ask, const struct scorer *scorer, const struct host *host,
                         struct host_candidate *result);

/* Adds the task, with these cards of the host, to the grant. */
void host_candidate_record(const struct ask *ask, const struct host *host,
                           const struct candidate *cards, struct grant *grant);

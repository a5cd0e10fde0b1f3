/* dependency.h - when a job that waits for another may go. */
#pragma once
#include "job/id.h"
#include "job/state.h"

enum dependency_kind { AFTER_OK, AFTER_FAILED, AFTER_ANY, AFTER_START, DEPENDENCY_KIND_COUNT };

struct dependency {
    struct job_id on;
    enum dependency_kind kind;
};

enum dependency_state { DEPENDENCY_PENDING, DEPENDENCY_MET, DEPENDENCY_BROKEN };

/* How many jobs under one id are in each state: one for a job, all members for an array. */
struct tally {
    int64_t in_state[JOB_STATE_COUNT];
};

int64_t tally_total(const struct tally *tally);
int64_t tally_live(const struct tally *tally);

/* The state shown for the whole array: the most active, or else the worst end. */
enum job_state tally_state(const struct tally *tally);

/* AFTER_START is met once no job waits. Of the rest nothing is decided until every job has ended,
 * and any end but `done` is a failure. */
enum dependency_state dependency_judge(enum dependency_kind kind, const struct tally *tally);

/* "ok", "failed", "any" or "start"; DEPENDENCY_KIND_COUNT for another name. */
enum dependency_kind dependency_kind_from_name(const char *name);
const char *dependency_kind_name(enum dependency_kind kind);

/* "succeed", "fail", "end" or "start". */
const char *dependency_verb(enum dependency_kind kind);

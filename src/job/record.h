/* record.h - what is stored of one attempt: its grant, what finds its processes again, and what it
 * was seen to use. */
#pragma once
#include "job/spec.h"
#include "job/state.h"
#include "job/usage.h"
#include "request/grant.h"
#include "request/share.h"

#define TOKEN_SIZE 33

struct attempt_record {
    char token[TOKEN_SIZE]; /* random; it names the attempt on every host */
    struct grant grant;
    bool preempted; /* it is being stopped to make room for another job, or for maintenance */
    struct job_id preempted_by; /* that job, or number 0 */
    bool steerable;             /* its supervisors are of a release that takes a new time limit */
    /* A node fills the rest. */
    char boot[BOOT_ID_SIZE];
    int64_t since_ticks; /* none of the attempt's processes is older */
    bool confined;       /* it has a cgroup */
    enum share_level share_level;
    enum stop_cause stop_cause;
    struct job_usage usage;
    pid_t pid;   /* of its command, or 0 until that is known */
    bool warned; /* it has been sent the warning of its time limit */
    /* Each `gpulot exec` that was in it when the last one entered, and that one. */
    struct process *visitors;
    size_t visitor_count;
};

void attempt_record_clear(struct attempt_record *record);
#define AUTO_RECORD AUTO(attempt_record_clear)

/* Fills the empty `copy`. */
void attempt_record_copy(struct attempt_record *copy, const struct attempt_record *record);

/* Replaces its visitors with those of `other`. */
void attempt_record_copy_visitors(struct attempt_record *record,
                                  const struct attempt_record *other);

json_t *attempt_record_to_json(const struct attempt_record *record);
MUST_USE int attempt_record_from_json(struct attempt_record *record, const json_t *json,
                                      struct error *err);

/* For a report, which goes on without: `record` stays empty if `text` is NULL or damaged. */
void attempt_record_decode(struct attempt_record *record, const char *text);

/* The stop of an attempt that was stored or reported with this state and reason. */
enum stop_cause attempt_record_stop_cause(const struct attempt_record *record, enum job_state state,
                                          const char *reason);

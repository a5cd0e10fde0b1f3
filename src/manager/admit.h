/* admit.h - deciding whether a submission may join the queue, and storing it. */
#pragma once
#include "manager/manager.h"

/* A submission that has yet to be admitted. It owns all that it points to. */
struct new_submission {
    struct job_spec spec;
    struct request *request;
    struct text environment;
    char *script; /* or NULL */
    int *indexes;
    size_t count;
    struct strings lines; /* one for each index, or none */
    bool foreground, held;
    int64_t retry_of; /* or 0 */
};

#define NEW_SUBMISSION_INIT   \
    (struct new_submission)   \
    {                         \
        .spec = JOB_SPEC_INIT \
    }

void new_submission_clear(struct new_submission *incoming);
#define AUTO_NEW_SUBMISSION AUTO(new_submission_clear)

/* Fails if `change` affects what the job executes, and the caller may not decide that. */
MUST_USE int admit_check_author(const struct caller *caller, const struct job_spec *spec,
                                const json_t *change, struct error *err);
/* Applies a request's changes to a stored job's description, if the caller may make them. */
MUST_USE int admit_read_change(const struct rpc *rpc, struct job_spec *spec, struct error *err);
/* Applies a request's "flags", a list of [name, value or null]. */
MUST_USE int admit_read_flags(const struct rpc *rpc, struct request *request, struct error *err);
/* For a stored job that is to run again, whose groups may be ones that the owner has since left. */
void admit_renew_credential(const struct caller *caller, struct job_spec *spec);
/* Refuses a warning that would come before the job has started. */
MUST_USE int admit_check_warning(const struct job_sched *sched, const struct request *request,
                                 struct error *err);
/* Refuses a changed request that could never run. It applies no limits. */
MUST_USE int admit_request(struct manager *m, struct rpc *rpc, const struct job_spec *spec,
                           struct request *request, struct error *err);

/* Applies the caller's masks and the owner's limits, and refuses what could never run. Then answers
 * a dry run, or stores the submission and puts its "id" in the reply. A foreground one is attached
 * to the connection. */
MUST_USE int admit(struct manager *m, struct rpc *rpc, struct new_submission *incoming,
                   struct error *err);

/* Holds a changed submission to the same limits, and stores nothing. */
MUST_USE int admit_change(struct manager *m, struct rpc *rpc, struct new_submission *changed,
                          struct error *err);

/* Returns 1, with the reply filled, if an earlier daemon stored this very request and died before
 * it could say so. */
MUST_USE int admit_again(struct manager *m, struct rpc *rpc, uid_t owner, struct error *err);

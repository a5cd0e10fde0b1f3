/* admit.h - deciding whether a new submission may join the queue, and storing it. */
#pragma once
#include "daemon/desk/jobs.h"
#include "daemon/server.h"

#define JOB_NAME_MAX_BYTES 256
#define JOB_PRIORITY_MAX 1000000
#define JOB_TERMS_MAX_BYTES (4 << 20)
#define JOB_ENVIRONMENT_MAX_BYTES (4 << 20)

/* A submission on its way in. Zero is an empty one, and it owns all that it points to but `parent`.
 */
struct proposal {
    uid_t owner;
    char *name;
    int priority;
    struct request *request;
    json_t *terms; /* see docs/architecture.md */
    struct text environment;
    char *script; /* or NULL */
    int *members;
    size_t count;
    struct strings lines; /* one for each member, or none */
    struct job *parent;
    bool foreground, held;
    int64_t retry_of; /* or 0 */
};

void proposal_clear(struct proposal *proposal);
#define AUTO_PROPOSAL AUTO(proposal_clear)

/* In submit.c: takes what a request may say of a new job, a retried one and an altered one. */
MUST_USE int proposal_read_options(const json_t *body, struct proposal *proposal,
                                   struct error *err);

MUST_USE int proposal_check_rights(const struct call *call, const struct proposal *proposal,
                                   struct error *err);

/* Applies the caller's masks and the owner's limits, and refuses what could never run. Then answers
 * a dry run, or stores the submission and puts its "id" in the reply. A foreground one becomes the
 * call's own. */
MUST_USE int admit(struct call *call, struct proposal *proposal, struct error *err);

/* Holds a change to a submission to the same limits, and stores nothing. */
MUST_USE int admit_change(struct call *call, struct proposal *proposal, struct error *err);

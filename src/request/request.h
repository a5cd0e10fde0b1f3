/* request.h - what a job asks for. Every dialect parses into this, and zero means "not asked". */
#pragma once
#include "base/strings.h"
#include "base/units.h"
#include "request/constraint.h"

#define REQUEST_MAX_GROUPS 64
#define REQUEST_MAX_TASKS 65536
#define REQUEST_MAX_CONSTRAINTS 64
#define REQUEST_MAX_CPUS 1000000

/* A whole card, in the unit of shares by percentage. */
#define WHOLE_MILLI 1000

enum policy { POLICY_AUTO, POLICY_BINPACK, POLICY_SPREAD };

enum arrangement { TASKS_ANYWHERE, TASKS_ON_ONE_HOST, TASKS_ON_DISTINCT_HOSTS };

struct affinity {
    struct constraint *constraint;
    int weight; /* -100 to 100, never 0; negative means avoid */
};

/* What each card of a task must be, and how much of it the task takes. */
struct card_needs {
    struct size vram;
    /* At most one of `share` and `memory_milli`. With neither, and no `compute_milli`, the task
     * takes whole cards. With `compute_milli` alone it takes that part of the memory too. */
    struct size share;
    int memory_milli, compute_milli;
    struct strings models; /* alternatives, each matched by whole words of the name */
    struct strings pins;   /* UUIDs, their prefixes, or indexes; one for each card */
    char *mig_profile;
    char *vendor;
    bool same_model, nvlink;
    struct constraint **constraints;
    size_t constraint_count;
    struct affinity *affinities;
    size_t affinity_count;
};

/* `count` identical tasks. Each task's cards are on one host, and a job's tasks share no card. */
struct task_group {
    int count;
    enum arrangement arrangement; /* distinct hosts also differ across such groups */
    struct strings hosts;         /* if not empty, the allowed hosts */
    bool continues;               /* split off from the previous group */
    int gpus;                     /* this and the next two are for each task */
    int64_t cpu_milli, ram_mib;
    struct card_needs cards;
};

struct request {
    struct task_group *groups;
    size_t group_count;
    enum compute_mode mode; /* of the job's cards while it runs */
    /* When no card is free, the job may join whole cards that other jobs hold, if that exceeds
     * no job's `max_tenants` there. 0 and 1 mean exclusive use. */
    int max_tenants;
    bool ignore_outsiders;
    enum policy policy;
    int64_t time_limit_s;
    /* The caller's own mask: if `masked`, only the cards and slices with these UUIDs. */
    bool masked;
    struct strings mask;
    struct strings refusals; /* "HOST: REASON" for each host that refuses the job */
};

/* One task with one whole card. */
struct request *request_new(void);
struct request *request_copy(const struct request *request);
void request_free(struct request *request);

static inline void request_cleanup(struct request **request)
{
    request_free(*request);
}
#define AUTO_REQUEST AUTO(request_cleanup)

/* Adds a group of one task that needs nothing. Pointers to earlier groups become stale. */
struct task_group *request_add_group(struct request *request);

/* Refuses a request that is out of bounds or contradicts itself. */
MUST_USE int request_check(const struct request *request, struct error *err);

/* The part of request_check that bounds memory use, for a parser to call as it goes. */
MUST_USE int request_check_constraints(const struct request *request, struct error *err);

/* Why `host` refuses the job, or NULL. */
const char *request_refusal(const struct request *request, const char *host);

/* Pins the first task to `host`, splitting it off its group if need be. Fails if the request
 * excludes that host. */
MUST_USE int request_begin_on(struct request *request, const char *host, struct error *err);

/* Whether the request has several tasks. */
static inline bool request_may_span(const struct request *request)
{
    return request->group_count > 1 || request->groups[0].count > 1;
}

/* The total over all tasks. */
int64_t request_gpus(const struct request *request);

/* A deep copy, to be released with card_needs_clear. */
void card_needs_copy(struct card_needs *copy, const struct card_needs *cards);
void card_needs_clear(struct card_needs *cards);

static inline bool card_needs_share(const struct card_needs *cards)
{
    return cards->share.mib || cards->memory_milli || cards->compute_milli;
}

const char *policy_name(enum policy policy);
MUST_USE int policy_parse(const char *text, enum policy *policy, struct error *err);

/* Keeps the request to those of its cards and slices that are among `uuids`. */
void request_narrow_mask(struct request *request, const struct strings *uuids);

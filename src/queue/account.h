/* account.h - whom a job is charged to: its owner, within a project or outside all of them. */
#pragma once
#include "queue/heap.h"
#include "queue/usage.h"

/* A limit on the cards that a user or a project holds at once. */
struct quota {
    int64_t max_gpus;    /* or UNKNOWN; the caller sets it */
    int64_t held_milli;  /* by jobs that are not preemptible */
    uint64_t reached_in; /* the last pass in which a job had to wait for it */
};

/* Whether it would allow `gpu_milli` if nothing were held. */
bool quota_could_allow(const struct quota *quota, int64_t gpu_milli);

struct project {
    char *name;
    double weight; /* the caller sets it */
    struct quota quota;
    double gpu_s;       /* its accounts' usage, as of the last accounts_advance */
    double least_gpu_s; /* the least usage among those of them that have a job waiting */
};

struct account {
    unsigned owner;
    struct project *project; /* or NULL */
    struct quota *quota;     /* the owner's, which all their accounts share */
    struct usage usage;
    const struct queue *queue;
    struct heap classes;
};

/* Zero is an empty set. Its accounts and projects live as long as it does. */
struct accounts {
    struct account **items;
    size_t count;
    struct project **projects;
    size_t project_count;
    struct quota **user_quotas;
    size_t user_count;
};

void accounts_clear(struct accounts *accounts);

/* Each is made on first use. `project` may be NULL. */
struct account *accounts_get(struct accounts *accounts, unsigned owner, const char *project);
struct project *accounts_project(struct accounts *accounts, const char *name);

/* Brings all usage up to `now_ms`. */
void accounts_advance(struct accounts *accounts, int64_t now_ms, int64_t half_life_s);

/* Its project's usage for each unit of weight. A user outside all projects counts as a project of
 * weight 1. */
static inline double account_weighted_gpu_s(const struct account *account)
{
    return account->project ? account->project->gpu_s / account->project->weight
                            : account->usage.gpu_s;
}

/* The owner's or the project's quota, if `gpu_milli` more would pass it; otherwise NULL. One that
 * could never allow so much comes first. */
struct quota *account_quota_passed(const struct account *account, int64_t gpu_milli);

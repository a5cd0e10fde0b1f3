/* users.h - the users whom the manager has met, and their limits. */
#pragma once
#include "config/config.h"
#include "queue/heap.h"
#include "rpc/rpc.h"

struct manager;

struct user {
    uid_t uid;
    struct label name;
    struct user_limits limits; /* outside any project */
    bool limits_unknown;       /* they may go by a name that the user database has yet to give */
    int64_t live_jobs;
};

/* Made on first use, and brought up to date. It lives as long as the manager. */
struct user *user_get(struct manager *m, uid_t uid);

/* Brings every user's name and limits up to date. */
void users_refresh(struct manager *m);
void users_free(struct manager *m);

/* Adds "the user database has yet to answer for uid 1000, ...". */
void user_explain_unknown_limits(const struct user *user, struct text *reason);

/* Fails unless the caller is `owner` or an administrator. `deed` is "cancel it" or the like. */
MUST_USE int user_check_owner(struct manager *m, const struct caller *caller, uid_t owner,
                              const char *deed, struct job_id id, struct error *err);

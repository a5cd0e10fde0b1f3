/* limits.h - the `limits`, `user_limits` and `projects` sections of gpulot.yaml. */
#pragma once
#include "base/strings.h"
#include "config/setting.h"

#define PROJECTS_MAX 1000
#define PROJECT_NAME_MAX_BYTES 64

/* UNKNOWN where there is no limit. */
struct user_limits {
    /* Of all a user's jobs or reservations together. */
    int64_t gpus;      /* held at once */
    int64_t jobs;      /* not yet ended */
    int64_t reserve_s; /* UNKNOWN allows none */
    /* Of one job. */
    int64_t time_s, default_time_s, idle_s, ram_mib, priority;
    int64_t grace_s; /* beyond `kill_grace` */
};

struct user_rule {
    char *user; /* a name or a uid */
    struct user_limits limits;
};

struct project_config {
    char *name;
    struct strings members; /* names, uids, and groups with an @ before them */
    int64_t weight_milli;
    struct user_limits limits; /* here `gpus` is of the whole project */
};

struct limits_config {
    struct user_limits general;
    struct user_rule *rules;
    size_t rule_count;
    struct project_config *projects;
    size_t project_count;
    struct strings groups; /* each that any project names, without its @ */
};

struct limits_config limits_defaults(void);
void limits_config_clear(struct limits_config *config);

/* The first reads into a user_limits, and the others into a limits_config. */
extern const struct setting limit_settings[];
setting_reader limits_read_users, limits_read_projects;

/* NULL if there is none, or `name` is NULL. */
const struct project_config *limits_find_project(const struct limits_config *config,
                                                 const char *name);

/* The general limits. Those of one job are overridden by the project's, and all by any rule for
 * this user. `project` may be NULL. */
struct user_limits limits_of_user(const struct limits_config *config, const char *name,
                                  unsigned uid, const char *project);

/* The shortest `idle` that is set anywhere, or UNKNOWN. */
int64_t limits_least_idle_s(const struct limits_config *config);

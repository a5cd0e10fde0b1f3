#include "manager/users.h"

#include <stdio.h>

#include "base/alloc.h"
#include "manager/manager.h"

struct user *user_get(struct manager *m, uid_t uid)
{
    char key[16];
    snprintf(key, sizeof key, "%u", uid);
    struct user *user = map_get(&m->users, key);
    if (!user) {
        user = xcalloc(1, sizeof *user);
        user->uid = uid;
        map_put(&m->users, key, user);
        *ARRAY_PUSH(m->user_list, m->user_count) = user;
    }
    bool known = m->executor->ops->user_name(m->executor, uid, &user->name);
    user->limits = limits_of_user(&m->config->limits, user->name.text, uid, NULL);
    user->limits_unknown =
        !known && (m->config->limits.rule_count || m->config->limits.project_count);
    queue_account(m->queue, uid, NULL)->quota->max_gpus =
        user->limits_unknown ? 0 : user->limits.gpus;
    return user;
}

void users_refresh(struct manager *m)
{
    for (size_t i = 0; i < m->user_count; i++)
        user_get(m, m->user_list[i]->uid);
}

void user_explain_unknown_limits(const struct user *user, struct text *reason)
{
    text_addf(reason, "the user database has yet to answer for uid %u, so its limits are unknown",
              user->uid);
}

int user_check_owner(struct manager *m, const struct caller *caller, uid_t owner, const char *deed,
                     struct job_id id, struct error *err)
{
    if (caller->uid == owner || caller->is_admin)
        return 0;
    return error_set(err, ERROR_DENIED,
                     "job %s belongs to %s; only they or an administrator may %s",
                     job_id_label(id).text, user_get(m, owner)->name.text, deed);
}

void users_free(struct manager *m)
{
    map_clear(&m->users, free);
    free(m->user_list);
}

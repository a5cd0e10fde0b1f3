#include "daemon/users.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/log.h"
#include "inventory/labels.h"

#define MAX_GROUPS 4096

static void apply_limits(struct daemon *d, struct user *user)
{
    user->limits = config_limits(d->config, user->name.text, user->uid);
    queue_account(d->queue, user->uid)->max_gpus = user->limits.gpus;
}

struct user *user_get(struct daemon *d, uid_t uid)
{
    char key[16];
    snprintf(key, sizeof key, "%u", uid);
    struct user *user = map_get(&d->users, key);
    if (!user) {
        user = xcalloc(1, sizeof *user);
        user->uid = uid;
        STRING_COPY(user->name.text, key);
        map_put(&d->users, key, user);
    }
    if (!d->names_are_given)
        user_db_name(d->user_db, uid, &user->name);
    apply_limits(d, user);
    return user;
}

void user_rename(struct daemon *d, uid_t uid, const char *name)
{
    struct user *user = user_get(d, uid);
    STRING_COPY(user->name.text, name);
    apply_limits(d, user);
}

gid_t *user_groups(uid_t uid, size_t *count)
{
    const struct passwd *account = getpwuid(uid);
    gid_t *groups = xcalloc(MAX_GROUPS, sizeof *groups);
    int found = MAX_GROUPS;
    if (account)
        getgrouplist(account->pw_name, account->pw_gid, groups, &found);
    *count = account ? (size_t)MIN(found, MAX_GROUPS) : 0;
    return groups;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

void settings_label_node(struct daemon *d)
{
    if (!d->node)
        return;
    AUTO_STRINGS struct strings own = {0};
    labels_make(d->node, MIG_STRATEGY_NONE, &own);
    strings_clear(&d->node->labels);
    strings_add_all(&d->node->labels, &d->config->node_labels);
    strings_add_all(&d->node->labels, &own);
}

void settings_adopt(struct daemon *d, struct config *config)
{
    config_free(d->config);
    d->config = config;
    d->queue->half_life_s = config->fair_share_half_life_s;
    d->prune_at_ms = 0;
    settings_label_node(d);
    for (size_t i = 0; i < d->queue->account_count; i++)
        apply_limits(d, user_get(d, d->queue->accounts[i]->owner));
}

int settings_load(struct daemon *d, struct error *err)
{
    d->config_status = status_of(d->instance.config_file);
    struct config *config = config_read(d->instance.config_file, err);
    if (!config)
        return -1;
    settings_adopt(d, config);
    return 0;
}

bool settings_refresh(struct daemon *d)
{
    struct stat now = status_of(d->instance.config_file), *then = &d->config_status;
    if (now.st_ino == then->st_ino && now.st_size == then->st_size &&
        now.st_ctim.tv_sec == then->st_ctim.tv_sec && now.st_ctim.tv_nsec == then->st_ctim.tv_nsec)
        return false;
    struct error err;
    free(TAKE(d->config_problem));
    if (settings_load(d, &err) < 0)
        d->config_problem = xstrdup(err.text);
    log_notice("%s", d->config_problem ? d->config_problem : "the settings have been read again");
    return true;
}

void settings_free(struct daemon *d)
{
    map_clear(&d->users, free);
    config_free(d->config);
    free(d->config_problem);
}

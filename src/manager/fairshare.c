#include "manager/fairshare.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "manager/users.h"

/* A key is a uid. In the second, a space and a project's name follow. */
#define NAMESPACE "usage"
#define PROJECT_NAMESPACE "project_usage"

static void recover_usage(const char *key, const char *value, void *context)
{
    struct manager *m = context;
    char *rest = NULL;
    const struct user *user = user_get(m, (uid_t)strtoul(key, &rest, 10));
    struct usage *usage = &queue_account(m->queue, user->uid, *rest ? rest + 1 : NULL)->usage;
    usage->gpu_s = strtod(value, &rest);
    usage->at_ms = strtoll(rest, NULL, 10);
}

int fairshare_recover(struct manager *m, struct error *err)
{
    return store_kv_each(m->store, NAMESPACE, recover_usage, m, err) < 0
               ? -1
               : store_kv_each(m->store, PROJECT_NAMESPACE, recover_usage, m, err);
}

void fairshare_save(struct manager *m)
{
    for (size_t i = 0; m->usage_unsaved && i < m->queue->accounts.count; i++) {
        const struct account *account = m->queue->accounts.items[i];
        const struct project *project = account->project;
        if (account->usage.gpu_s <= 0)
            continue;
        AUTO_FREE char *key =
            xasprintf("%u%s%s", account->owner, project ? " " : "", project ? project->name : "");
        AUTO_FREE char *value =
            xasprintf("%.17g %" PRId64, account->usage.gpu_s, account->usage.at_ms);
        IGNORE(store_kv_put(m->store, project ? PROJECT_NAMESPACE : NAMESPACE, key, value, NULL));
    }
    m->usage_unsaved = false;
}

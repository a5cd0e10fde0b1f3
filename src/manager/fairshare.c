#include "manager/fairshare.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NAMESPACE "usage"

static void recover_usage(const char *uid, const char *value, void *context)
{
    struct manager *m = context;
    char *rest = NULL;
    struct usage *usage = &queue_account(m->queue, (unsigned)strtoul(uid, NULL, 10))->usage;
    usage->gpu_s = strtod(value, &rest);
    usage->at_ms = strtoll(rest, NULL, 10);
}

int fairshare_recover(struct manager *m, struct error *err)
{
    return store_kv_each(m->store, NAMESPACE, recover_usage, m, err);
}

void fairshare_save(struct manager *m)
{
    for (size_t i = 0; m->usage_unsaved && i < m->queue->account_count; i++) {
        const struct account *account = m->queue->accounts[i];
        char uid[16], value[64];
        snprintf(uid, sizeof uid, "%u", account->owner);
        snprintf(value, sizeof value, "%.17g %" PRId64, account->usage.gpu_s, account->usage.at_ms);
        if (account->usage.gpu_s > 0)
            IGNORE(store_kv_put(m->store, NAMESPACE, uid, value, NULL));
    }
    m->usage_unsaved = false;
}

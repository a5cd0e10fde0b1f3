#include "daemon/desk/standing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define USAGE_TOPIC "usage"

static void recover_usage(const char *key, const char *note, void *context)
{
    struct daemon *d = context;
    char *rest = NULL;
    struct usage *usage = &queue_account(d->queue, (unsigned)strtoul(key, NULL, 10))->usage;
    usage->gpu_s = strtod(note, &rest);
    usage->at_ms = strtoll(rest, NULL, 10);
}

int standing_recover(struct daemon *d, struct error *err)
{
    return store_each_note(d->store, USAGE_TOPIC, recover_usage, d, err);
}

void standing_save(struct daemon *d, const struct account *account)
{
    char key[16], note[64];
    snprintf(key, sizeof key, "%u", account->owner);
    snprintf(note, sizeof note, "%.17g %" PRId64, account->usage.gpu_s, account->usage.at_ms);
    IGNORE(store_put_note(d->store, USAGE_TOPIC, key, note, NULL));
}

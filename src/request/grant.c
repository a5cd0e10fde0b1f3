#include "request/grant.h"

#include "base/alloc.h"
#include "base/text.h"

void grant_copy(struct grant *copy, const struct grant *grant)
{
    *copy = *grant;
    copy->tasks = xmemdup(grant->tasks, grant->task_count * sizeof *grant->tasks);
    copy->gpus = xmemdup(grant->gpus, grant->gpu_count * sizeof *grant->gpus);
}

void grant_clear(struct grant *grant)
{
    free(grant->tasks);
    free(grant->gpus);
    *grant = (struct grant){0};
}

const struct grant_gpu *grant_find(const struct grant *grant, const char *uuid)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *gpu = &grant->gpus[i];
        if (string_equal(gpu->uuid, uuid) || string_equal(gpu->card_uuid, uuid))
            return gpu;
    }
    return NULL;
}

void grant_hosts(const struct grant *grant, struct strings *hosts)
{
    for (size_t i = 0; i < grant->task_count; i++) {
        if (!strings_contain(hosts, grant->tasks[i].host))
            strings_add(hosts, grant->tasks[i].host);
    }
}

bool grant_has_share(const struct grant *grant)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        if (!grant->gpus[i].whole)
            return true;
    }
    return false;
}

void grant_on_host(const struct grant *grant, const char *host, struct grant *here)
{
    here->max_tenants = grant->max_tenants;
    AUTO_FREE int *places = xcalloc(grant->task_count, sizeof *places);
    for (size_t i = 0; i < grant->task_count; i++) {
        places[i] = string_equal(grant->tasks[i].host, host) ? (int)here->task_count : UNKNOWN;
        if (places[i] != UNKNOWN)
            *ARRAY_PUSH(here->tasks, here->task_count) = grant->tasks[i];
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct grant_gpu gpu = grant->gpus[i];
        gpu.task = places[gpu.task];
        if (gpu.task != UNKNOWN)
            *ARRAY_PUSH(here->gpus, here->gpu_count) = gpu;
    }
}

int64_t share_overrun_mib(const struct grant_gpu *card, int64_t memory_mib)
{
    if (card->whole || card->share_mib == UNKNOWN || memory_mib == UNKNOWN)
        return UNKNOWN;
    return MAX(memory_mib - card->share_mib, 0);
}

bool grant_has_host(const struct grant *grant, const char *host)
{
    for (size_t i = 0; i < grant->task_count; i++) {
        if (string_equal(grant->tasks[i].host, host))
            return true;
    }
    return false;
}

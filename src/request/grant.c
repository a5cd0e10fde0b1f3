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

#include "request/grant_json.h"

#include "base/alloc.h"
#include "base/text.h"

json_t *grant_to_json(const struct grant *grant)
{
    json_t *tasks = json_array(), *gpus = json_array();
    for (size_t i = 0; i < grant->task_count; i++) {
        const struct grant_task *task = &grant->tasks[i];
        json_array_append_new(
            tasks, json_pack("{ss si sI sI}", "host", task->host, "group", task->group, "cpu_milli",
                             (json_int_t)task->cpu_milli, "ram_mib", (json_int_t)task->ram_mib));
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *gpu = &grant->gpus[i];
        json_array_append_new(gpus,
                              json_pack("{si so so sb so si si}", "task", gpu->task, "uuid",
                                        json_from_bytes(gpu->uuid), "card_uuid",
                                        json_from_bytes(gpu->card_uuid), "whole", gpu->whole,
                                        "share_mib", json_known(gpu->share_mib), "memory_milli",
                                        gpu->memory_milli, "compute_milli", gpu->compute_milli));
    }
    return json_pack("{so so si}", "tasks", tasks, "gpus", gpus, "max_tenants", grant->max_tenants);
}

int grant_from_json(const json_t *json, struct grant *grant, struct error *err)
{
    const json_t *tasks = json_object_get(json, "tasks"), *gpus = json_object_get(json, "gpus");
    bool whole = json_array_size(tasks) > 0;
    grant->max_tenants = (int)json_get_integer(json, "max_tenants", 0);
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *item = json_array_get(tasks, i);
        struct grant_task *task = ARRAY_PUSH(grant->tasks, grant->task_count);
        STRING_COPY(task->host, json_get_string(item, "host", ""));
        task->group = (int)json_get_integer(item, "group", 0);
        task->cpu_milli = json_get_integer(item, "cpu_milli", 0);
        task->ram_mib = json_get_integer(item, "ram_mib", 0);
    }
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *item = json_array_get(gpus, i);
        struct grant_gpu *gpu = ARRAY_PUSH(grant->gpus, grant->gpu_count);
        gpu->task = (int)json_get_integer(item, "task", UNKNOWN);
        JSON_COPY_BYTES(gpu->uuid, item, "uuid");
        JSON_COPY_BYTES(gpu->card_uuid, item, "card_uuid");
        gpu->whole = json_get_bool(item, "whole");
        gpu->share_mib = json_get_integer(item, "share_mib", UNKNOWN);
        gpu->memory_milli = (int)json_get_integer(item, "memory_milli", 0);
        gpu->compute_milli = (int)json_get_integer(item, "compute_milli", 0);
        whole = whole && *gpu->uuid && gpu->task >= 0 && (size_t)gpu->task < grant->task_count;
    }
    if (whole)
        return 0;
    grant_clear(grant);
    return error_set(err, ERROR_INVALID, "a stored grant is damaged");
}

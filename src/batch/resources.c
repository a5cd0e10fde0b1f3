#include "batch/resources.h"

#include "base/alloc.h"
#include "batch/notation.h"

struct batch_chunk *batch_chunk_add(struct batch_resources *resources, int64_t count)
{
    struct batch_chunk *chunk = ARRAY_PUSH(resources->chunks, resources->chunk_count);
    *chunk = (struct batch_chunk){count, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .threads = UNKNOWN};
    return chunk;
}

void batch_chunk_clear(struct batch_chunk *chunk)
{
    strings_clear(&chunk->properties);
    strings_clear(&chunk->hosts);
}

bool batch_chunk_repeats_host(const struct batch_resources *resources,
                              const struct batch_chunk *chunk)
{
    for (const struct batch_chunk *other = resources->chunks; chunk->named && other < chunk;
         other++) {
        if (other->named && batch_same_host(other->properties.items[0], chunk->properties.items[0]))
            return true;
    }
    return false;
}

void batch_resources_clear(struct batch_resources *resources)
{
    for (size_t i = 0; i < resources->chunk_count; i++)
        batch_chunk_clear(&resources->chunks[i]);
    free(resources->chunks);
    strings_clear(&resources->required);
    strings_clear(&resources->excluded);
    *resources = (struct batch_resources){0};
}

struct batch_totals batch_resources_totals(const struct batch_resources *resources)
{
    struct batch_totals totals = {0};
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct batch_chunk *chunk = &resources->chunks[i];
        totals.tasks += chunk->count;
        totals.cpus += chunk->count * MAX(chunk->cpus, 0);
        totals.gpus += chunk->count * MAX(chunk->gpus, 0);
        totals.slots += chunk->count * MAX(chunk->slots, 0);
        totals.ram_mib += chunk->count * MAX(chunk->ram_mib, 0);
    }
    return totals;
}

static void add_card_needs(const struct batch_chunk *chunk, struct card_needs *cards)
{
    if (!chunk->gpus)
        return;
    cards->vram = chunk->vram;
    AUTO_FREE char *test = *chunk->capability.text
                               ? xasprintf("compute_capability >= %s", chunk->capability.text)
                               : NULL;
    struct constraint *constraint = test ? constraint_parse(test, NULL) : NULL;
    if (constraint)
        *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint;
}

struct request *batch_resources_request(const struct batch_resources *resources,
                                        int shared_jobs_per_gpu)
{
    struct request *request = xcalloc(1, sizeof *request);
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct batch_chunk *chunk = &resources->chunks[i];
        *request_add_group(request) = (struct task_group){
            .count = (int)chunk->count,
            .arrangement = batch_chunk_repeats_host(resources, chunk) ? TASKS_ANYWHERE
                                                                      : resources->arrangement,
            .gpus = (int)chunk->gpus,
            .cpu_milli = chunk->cpus * 1000,
            .ram_mib = chunk->ram_mib,
        };
        add_card_needs(chunk, &request->groups[i].cards);
    }
    request->time_limit_s = resources->walltime_s;
    if (resources->mode && request_gpus(request)) {
        bool shared = resources->mode == BATCH_MODE_SHARED;
        request->mode = shared ? COMPUTE_MODE_DEFAULT : COMPUTE_MODE_EXCLUSIVE_PROCESS;
        request->max_tenants = shared ? shared_jobs_per_gpu : 0;
    }
    return request;
}

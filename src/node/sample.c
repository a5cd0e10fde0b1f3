#include "node/sample.h"

#include "node/drift.h"
#include "node/sampler.h"

static json_t *cards_to_json(const struct local_node *n)
{
    json_t *cards = json_object();
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        struct meters meters = sampler_meters(n->sampler, gpu);
        if (*gpu->uuid)
            json_object_set_new(cards, gpu->uuid,
                                json_pack("{so so so so}", "memory_used_mib",
                                          json_known(gpu->memory_used_mib), "load_percent",
                                          json_known(meters.gpu_percent), "temperature_c",
                                          json_known(meters.temperature_c), "power_w",
                                          json_known(watts_of(meters.power_mw))));
    }
    return cards;
}

static json_t *job_memory_to_json(const struct local_node *n)
{
    json_t *jobs = json_object();
    NODE_EACH_OUTER_JOB (job, n) {
        json_t *cards = json_object();
        for (size_t i = 0; i < job->record.grant.gpu_count; i++)
            json_object_set_new(cards, job->record.grant.gpus[i].uuid,
                                json_known(job_usage_card(&job->record.usage, i).memory_mib));
        json_object_set_new(jobs, job_id_label(job->id).text, cards);
    }
    return jobs;
}

json_t *sample_to_json(struct local_node *n)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(n);
    return json_pack("{so so so}", "gpus", cards_to_json(n), "job_memory_mib",
                     job_memory_to_json(n), "drift", drift_to_json(n, &occupancy));
}

#include "daemon/host/watch.h"

#include "daemon/desk/overview.h"
#include "daemon/host/sampler.h"
#include "daemon/host/status.h"

#define SAMPLE_AGE_MS 800

static void add_meters(const struct daemon *d, json_t *cards)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(d);
    const struct occupant *occupant = occupancy.occupants;
    for (size_t i = 0; i < d->node->gpu_count; i++) {
        const struct gpu *gpu = &d->node->gpus[i];
        struct meters meters = sampler_meters(d->sampler, gpu);
        json_t *card = json_array_get(cards, i);
        json_object_set_new(card, "load_percent", json_known(meters.gpu_percent));
        json_object_set_new(card, "temperature_c", json_known(meters.temperature_c));
        json_object_set_new(card, "power_w", json_known(watts_of(meters.power_mw)));
        for (size_t j = 0; j < gpu->process_count; j++, occupant++) {
            const struct run *run = occupant->run;
            json_object_set_new(json_array_get(json_object_get(card, "processes"), j), "job",
                                run ? json_string(job_id_label(run->job->ticket.id).text)
                                    : json_null());
        }
    }
}

int watch_with(struct call *call, operation_fn *overview, struct error *err)
{
    /* However long the sample then took, it will do. */
    if (call->cursor == 0 && !sampler_refresh(call->daemon, SAMPLE_AGE_MS)) {
        call->cursor = (size_t)daemon_want_reading(call->daemon);
        return CALL_AGAIN;
    }
    if ((size_t)call->daemon->readings_done < call->cursor)
        return CALL_AGAIN;
    call->cursor = MAX(call->cursor, 1);
    int result = overview(call, err);
    if (result != 0)
        return result;
    status_describe_host(call);
    add_meters(call->daemon, json_object_get(call->reply.body, "gpus"));
    return 0;
}

int op_watch(struct call *call, struct error *err)
{
    return watch_with(call, op_long_overview, err);
}

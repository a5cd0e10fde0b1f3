#include "daemon/host/watch.h"

#include "daemon/desk/report.h"
#include "daemon/host/sampler.h"
#include "daemon/host/status.h"

#define WATCH_JOBS 100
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

static bool is_waiting(const json_t *job)
{
    enum job_state state = job_state_from_name(json_get_string(job, "state", ""));
    return state == JOB_QUEUED || state == JOB_HELD;
}

/* A long queue of older jobs must not push a running one off the list. */
static int list_jobs(struct call *call, json_t *jobs, struct error *err)
{
    AUTO_JSON json_t *oldest = json_array();
    struct job_filter live = job_filter_all();
    live.live_only = true;
    if (report_jobs(call, &live, WATCH_JOBS, oldest, err) < 0)
        return -1;
    const struct run *run;
    TAILQ_FOREACH (run, &call->daemon->runs, link) {
        if (json_array_size(jobs) < WATCH_JOBS &&
            report_job(call, run->job->ticket.id, jobs, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < json_array_size(oldest); i++) {
        if (is_waiting(json_array_get(oldest, i)))
            json_array_append(jobs, json_array_get(oldest, i));
    }
    return 0;
}

int op_watch(struct call *call, struct error *err)
{
    /* However long the sample then took, it will do. */
    if (call->cursor == 0 && !sampler_refresh(call->daemon, SAMPLE_AGE_MS)) {
        call->cursor = (size_t)daemon_want_reading(call->daemon);
        return CALL_AGAIN;
    }
    if ((size_t)call->daemon->readings_done < call->cursor)
        return CALL_AGAIN;
    json_t *jobs = json_array();
    json_object_set_new(call->reply.body, "jobs", jobs);
    if (list_jobs(call, jobs, err) < 0)
        return -1;
    status_describe_host(call);
    add_meters(call->daemon, json_object_get(call->reply.body, "gpus"));
    return 0;
}

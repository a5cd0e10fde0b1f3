#include "daemon/host/sampler.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/host/drift.h"
#include "daemon/host/shares.h"

#define SAVE_EVERY_MS 30000
/* Half a tick, so that a sample is not a whole tick late for want of a millisecond. */
#define EARLY_MS 250

struct sampler {
    int64_t awaited;                   /* the number of the reading, or 0 */
    int64_t asked_wall_ms, sampled_ms; /* the second by clock_steady_ms */
    struct map meters;                 /* by UUID */
};

struct sampler *sampler_new(void)
{
    return xcalloc(1, sizeof(struct sampler));
}

void sampler_free(struct sampler *sampler)
{
    if (sampler)
        map_clear(&sampler->meters, free);
    free(sampler);
}

bool sampler_refresh(struct daemon *d, int64_t max_age_ms)
{
    struct sampler *sampler = d->sampler;
    if (sampler->sampled_ms && clock_steady_ms() - sampler->sampled_ms <= max_age_ms)
        return true;
    if (!sampler->awaited) {
        probe_meter_once(d->probe);
        sampler->awaited = daemon_want_reading(d);
        sampler->asked_wall_ms = clock_wall_ms();
    }
    return false;
}

void sampler_tick(struct daemon *d)
{
    const struct monitoring_config *config = &d->config->monitoring;
    bool wanted = config->metrics_port != UNKNOWN || config->hook.count || drift_is_watching(d);
    for (size_t i = 0; i < d->queue->running_count; i++)
        wanted = wanted || d->queue->running[i]->grant.gpu_count;
    if (wanted)
        sampler_refresh(d, config->sample_every_s * 1000 - EARLY_MS);
}

/* The sum over the job's processes there. Sets *found if it has any. */
static int64_t own_memory_mib(const struct occupancy *occupancy, const struct run *run,
                              struct unit unit, bool *found)
{
    int64_t total_mib = 0;
    *found = false;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (!occupant_is_on(occupant, unit) || !occupant_is_of(occupant, run))
            continue;
        *found = true;
        if (occupant->process->memory_mib == UNKNOWN)
            return UNKNOWN;
        total_mib += occupant->process->memory_mib;
    }
    return total_mib;
}

/* In a container the driver's pids are not ours, and some drivers list no processes. What is then
 * on a card is the job's only if nobody else could have put it there. */
static int64_t memory_mib(const struct occupancy *occupancy, const struct run *run,
                          const struct grant_gpu *part, struct unit unit)
{
    bool found;
    int64_t own_mib = own_memory_mib(occupancy, run, unit, &found);
    if (found)
        return own_mib;
    int64_t unseen_mib = occupancy_unseen_mib(occupancy, unit);
    return unseen_mib == 0 || job_is_alone_on(run->job, part) ? unseen_mib : UNKNOWN;
}

/* Load is known only for a whole card, so tenants that have memory on it are taken to share it. */
static int64_t load_percent(const struct run *run, const struct grant_gpu *part, struct unit unit,
                            const struct card_use *use)
{
    if (!unit.gpu || unit.slice)
        return UNKNOWN;
    bool absent = use->memory_mib == 0 && !job_is_alone_on(run->job, part);
    return absent ? 0 : unit.gpu->meters.gpu_percent;
}

static size_t count_processes(const struct occupancy *occupancy, const struct run *run,
                              struct unit unit)
{
    size_t count = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        count += occupant_is_on(occupant, unit) && occupant_is_of(occupant, run);
    }
    return count;
}

static void note_pids(const struct occupancy *occupancy, struct run *run)
{
    int *pids = NULL;
    size_t count = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        if (occupancy->occupants[i].run == run)
            *ARRAY_PUSH(pids, count) = occupancy->occupants[i].process->pid;
    }
    if (!count)
        return;
    free(run->footprint.pids);
    run->footprint.pids = pids;
    run->footprint.pid_count = count;
}

/* If this is lost, the next one has it all. */
static void save(struct daemon *d, struct run *run)
{
    IGNORE(run_store_again(d, run, NULL));
    run->footprint.saved_ms = clock_steady_ms();
}

/* How much of the job's time a sample taken now stands for. None of a gap in which it went
 * unwatched, as it does while there is no daemon, is guessed at. */
static int64_t covered_ms(const struct daemon *d, const struct run *run)
{
    int64_t last_ms = run->footprint.sampled_ms;
    if (!last_ms && footprint_card(&run->footprint, 0).measured_ms)
        return 0;
    int64_t elapsed_ms =
        last_ms ? d->sampler->sampled_ms - last_ms : clock_wall_ms() - run->job->ticket.started_ms;
    return MAX(0, MIN(elapsed_ms, 2 * d->config->monitoring.sample_every_s * 1000));
}

static void sample_run(struct daemon *d, const struct occupancy *occupancy, struct run *run)
{
    const struct grant *grant = &run->job->ticket.grant;
    int64_t now_ms = d->sampler->sampled_ms, elapsed_ms = covered_ms(d, run);
    bool due = now_ms - run->footprint.saved_ms >= SAVE_EVERY_MS;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *part = &grant->gpus[i];
        struct unit unit = unit_find(d->node, part->uuid);
        struct card_use *use = footprint_open(&run->footprint, i);
        AUTO_TEXT struct text model = {0};
        unit_add_model(unit, &model);
        if (model.length)
            STRING_COPY(use->model, text_get(&model));
        due = card_use_note_memory(use, memory_mib(occupancy, run, part, unit)) || due;
        card_use_note_load(use, load_percent(run, part, unit, use), elapsed_ms);
        use->process_count = count_processes(occupancy, run, unit);
    }
    note_pids(occupancy, run);
    run->footprint.sampled_ms = now_ms;
    if (due && grant->gpu_count)
        save(d, run);
    shares_judge(d, run);
}

void sampler_step(struct daemon *d)
{
    struct sampler *sampler = d->sampler;
    if (!sampler->awaited || d->readings_done < sampler->awaited)
        return;
    sampler->awaited = 0;
    sampler->sampled_ms = clock_steady_ms();
    map_clear(&sampler->meters, free);
    for (const struct gpu *gpu = d->node->gpus; gpu < d->node->gpus + d->node->gpu_count; gpu++) {
        if (*gpu->uuid)
            map_put(&sampler->meters, gpu->uuid, xmemdup(&gpu->meters, sizeof gpu->meters));
    }
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(d);
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        /* A reading that is older than a job may show the card's last holder. */
        if (run->phase == RUN_WATCHING && run->job->ticket.started_ms < sampler->asked_wall_ms)
            sample_run(d, &occupancy, run);
    }
    drift_settle(d, &occupancy);
}

void sampler_glance(struct daemon *d, const struct occupancy *occupancy)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        const struct grant *grant = &run->job->ticket.grant;
        bool higher = false;
        for (size_t i = 0; i < grant->gpu_count; i++) {
            bool found;
            struct unit unit = unit_find(d->node, grant->gpus[i].uuid);
            int64_t own_mib = own_memory_mib(occupancy, run, unit, &found);
            if (found && card_use_note_memory(footprint_open(&run->footprint, i), own_mib))
                higher = true;
        }
        note_pids(occupancy, run);
        if (higher)
            save(d, run);
    }
}

void sampler_save(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->footprint.sampled_ms)
            save(d, run);
    }
}

struct meters sampler_meters(const struct sampler *sampler, const struct gpu *gpu)
{
    const struct meters *meters = map_get(&sampler->meters, gpu->uuid);
    return meters ? *meters : meters_unknown();
}

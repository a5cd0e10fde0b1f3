#include "node/sampler.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "node/drift.h"
#include "node/local_node.h"
#include "node/node_job.h"
#include "node/scan.h"
#include "node/shares.h"

#define SAVE_EVERY_MS 30000
/* Half a tick, so that a sample is not a whole tick late for want of a millisecond. */
#define EARLY_MS 250

struct sampler {
    int64_t awaited;                   /* the number of the scan, or 0 */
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

bool sampler_refresh(struct local_node *n, int64_t max_age_ms)
{
    struct sampler *sampler = n->sampler;
    if (sampler->sampled_ms && clock_steady_ms() - sampler->sampled_ms <= max_age_ms)
        return true;
    if (!sampler->awaited) {
        n->next_scan.meters = true;
        sampler->awaited = node_want_routine_scan(n);
        sampler->asked_wall_ms = clock_wall_ms();
    }
    return false;
}

void sampler_tick(struct local_node *n)
{
    const struct monitoring_config *config = &n->config->monitoring;
    bool wanted = config->metrics_port != UNKNOWN || config->hook.count || drift_is_watching(n);
    NODE_EACH_OUTER_JOB (job, n)
        wanted = wanted || job->record.grant.gpu_count;
    if (wanted)
        sampler_refresh(n, config->sample_every_s * 1000 - EARLY_MS);
}

/* The sum over the job's processes there. Sets *found if it has any. */
static int64_t own_memory_mib(const struct occupancy *occupancy, const struct node_job *job,
                              struct gpu_unit unit, bool *found)
{
    int64_t total_mib = 0;
    *found = false;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (!occupant_is_on(occupant, unit) || !occupant_is_of(occupant, job))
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
static int64_t memory_mib(const struct occupancy *occupancy, const struct node_job *job,
                          const struct grant_gpu *card, struct gpu_unit unit)
{
    bool found;
    int64_t own_mib = own_memory_mib(occupancy, job, unit, &found);
    if (found)
        return own_mib;
    int64_t unseen_mib = occupancy_unseen_mib(occupancy, unit);
    return unseen_mib == 0 || job_is_alone_on(job, card) ? unseen_mib : UNKNOWN;
}

/* Load is known only for a whole card, so tenants that have memory on it are taken to share it. */
static int64_t load_percent(const struct node_job *job, const struct grant_gpu *card,
                            struct gpu_unit unit, const struct card_use *use)
{
    if (!unit.gpu || unit.slice)
        return UNKNOWN;
    bool absent = use->memory_mib == 0 && !job_is_alone_on(job, card);
    return absent ? 0 : unit.gpu->meters.gpu_percent;
}

static size_t count_processes(const struct occupancy *occupancy, const struct node_job *job,
                              struct gpu_unit unit)
{
    size_t count = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        count += occupant_is_on(occupant, unit) && occupant_is_of(occupant, job);
    }
    return count;
}

static void note_pids(const struct occupancy *occupancy, struct node_job *job)
{
    int *pids = NULL;
    size_t count = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        if (occupancy->occupants[i].job == job)
            *ARRAY_PUSH(pids, count) = occupancy->occupants[i].process->pid;
    }
    if (!count)
        return;
    free(job->record.usage.pids);
    job->record.usage.pids = pids;
    job->record.usage.pid_count = count;
}

/* If this is lost, the next one has it all. */
static void save(struct node_job *job)
{
    IGNORE(node_job_report(job, NULL));
    job->record.usage.saved_ms = clock_steady_ms();
}

/* How much of the job's time a sample taken now stands for. None of a gap in which it went
 * unwatched, as it does while there is no daemon, is guessed at. */
static int64_t covered_ms(const struct local_node *n, const struct node_job *job)
{
    int64_t last_ms = job->record.usage.sampled_ms;
    if (!last_ms && job_usage_card(&job->record.usage, 0).measured_ms)
        return 0;
    int64_t elapsed_ms =
        last_ms ? n->sampler->sampled_ms - last_ms : clock_wall_ms() - job->started_ms;
    return MAX(0, MIN(elapsed_ms, 2 * n->config->monitoring.sample_every_s * 1000));
}

/* The manager judges idleness by these reports. */
static int64_t save_every_ms(const struct local_node *n)
{
    int64_t idle_s = limits_least_idle_s(&n->config->limits);
    return idle_s == UNKNOWN ? SAVE_EVERY_MS : MIN(SAVE_EVERY_MS, idle_s * 1000 / 8);
}

static void sample_job(struct local_node *n, const struct occupancy *occupancy,
                       struct node_job *job)
{
    const struct grant *grant = &job->record.grant;
    int64_t now_ms = n->sampler->sampled_ms, elapsed_ms = covered_ms(n, job);
    bool due = now_ms - job->record.usage.saved_ms >= save_every_ms(n);
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        struct gpu_unit unit = gpu_unit_find(n->inventory, card->uuid);
        struct card_use *use = job_usage_open(&job->record.usage, i);
        AUTO_TEXT struct text model = {0};
        gpu_unit_add_model(unit, &model);
        if (model.length)
            STRING_COPY(use->model, text_get(&model));
        due = card_use_note_memory(use, memory_mib(occupancy, job, card, unit)) || due;
        card_use_note_load(use, load_percent(job, card, unit, use), elapsed_ms);
        /* It may have worked while no daemon watched, or on a card that does not tell. */
        if (!job->record.usage.sampled_ms || !unit.gpu || unit.gpu->meters.gpu_percent == UNKNOWN)
            use->unloaded_ms = 0;
        use->process_count = count_processes(occupancy, job, unit);
    }
    note_pids(occupancy, job);
    job->record.usage.sampled_ms = now_ms;
    if (due && grant->gpu_count)
        save(job);
    shares_judge(n, job);
}

void sampler_step(struct local_node *n)
{
    struct sampler *sampler = n->sampler;
    if (!sampler->awaited || n->scans_done < sampler->awaited)
        return;
    sampler->awaited = 0;
    sampler->sampled_ms = clock_steady_ms();
    map_clear(&sampler->meters, free);
    for (const struct gpu *gpu = n->inventory->gpus;
         gpu < n->inventory->gpus + n->inventory->gpu_count; gpu++) {
        if (*gpu->uuid)
            map_put(&sampler->meters, gpu->uuid, xmemdup(&gpu->meters, sizeof gpu->meters));
    }
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(n);
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        /* A scan that is older than a job may show the card's last holder. */
        if (job->phase == PHASE_RUNNING && job->started_ms < sampler->asked_wall_ms)
            sample_job(n, &occupancy, job);
    }
    drift_settle(n, &occupancy);
}

void sampler_raise_peaks(struct local_node *n, const struct occupancy *occupancy)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        const struct grant *grant = &job->record.grant;
        bool higher = false;
        for (size_t i = 0; i < grant->gpu_count; i++) {
            bool found;
            struct gpu_unit unit = gpu_unit_find(n->inventory, grant->gpus[i].uuid);
            int64_t own_mib = own_memory_mib(occupancy, job, unit, &found);
            if (found && card_use_note_memory(job_usage_open(&job->record.usage, i), own_mib))
                higher = true;
        }
        note_pids(occupancy, job);
        if (higher)
            save(job);
    }
}

void sampler_save(struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->record.usage.sampled_ms)
            save(job);
    }
}

struct meters sampler_meters(const struct sampler *sampler, const struct gpu *gpu)
{
    const struct meters *meters = map_get(&sampler->meters, gpu->uuid);
    return meters ? *meters : meters_unknown();
}

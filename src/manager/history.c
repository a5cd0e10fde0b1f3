#include "manager/history.h"

#include "base/log.h"
#include "manager/pruned_ends.h"
#include "manager/wait.h"

#define PRUNE_EVERY_MS (600 * 1000)
#define PRUNE_BATCH 2000
#define EVENTS_KEPT_MOST 1000000
#define EVENTS_FOR_EACH_JOB 3

struct pruning {
    struct manager *manager;
    struct map awaited; /* by submission */
    struct pruned_ends ends;
};

static int forget_job(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct pruning *pruning = context;
    struct executor *executor = pruning->manager->executor;
    pruned_ends_add(&pruning->ends, row);
    if (executor->ops->remove_log)
        executor->ops->remove_log(executor, row->id);
    return 0;
}

static int may_go(int64_t number, void *context, struct error *err)
{
    struct pruning *pruning = context;
    struct manager *m = pruning->manager;
    struct job_filter filter = job_filter_id(job_id_whole(number));
    if (map_get(&pruning->awaited, job_id_label(filter.first).text))
        return 0;
    int result = store_each(m->store, &filter, forget_job, pruning, err);
    return pruned_ends_store(m, &pruning->ends, err) < 0 || result < 0 ? -1 : 1;
}

/* Often enough that a short setting is seen to work, and a busy host stays near its cap. */
static void wait_a_period(struct manager *m)
{
    int64_t period_ms = MIN(m->history_keep_s * 1000, m->history_max_jobs * 10);
    m->prune_at_ms = m->clock.steady_ms() + MIN(period_ms, PRUNE_EVERY_MS);
}

/* New settings must stand for a period first, since a file that is being rewritten reads as the
 * defaults. */
static void follow_settings(struct manager *m)
{
    const struct config *config = m->config;
    bool changed = m->history_keep_s && (m->history_keep_s != config->history_keep_s ||
                                         m->history_max_jobs != config->history_max_jobs);
    m->history_keep_s = config->history_keep_s;
    m->history_max_jobs = config->history_max_jobs;
    if (changed)
        wait_a_period(m);
}

void history_prune(struct manager *m)
{
    follow_settings(m);
    if (m->unsettled_count || m->clock.steady_ms() < m->prune_at_ms)
        return;
    const struct config *config = m->config;
    struct pruning pruning = {.manager = m};
    wait_list_awaited(m, &pruning.awaited);
    struct error err;
    int64_t before_ms = m->clock.wall_ms() - config->history_keep_s * 1000;
    int64_t removed = store_prune(m->store, before_ms, config->history_max_jobs, PRUNE_BATCH,
                                  may_go, &pruning, &err);
    map_clear(&pruning.awaited, NULL);
    int64_t events_kept =
        MIN(EVENTS_KEPT_MOST, EVENTS_FOR_EACH_JOB * (config->history_max_jobs + PRUNE_BATCH));
    int64_t events = store_prune_events(m->store, before_ms, events_kept, PRUNE_BATCH, &err);
    removed = MIN(removed, events) < 0 ? -1 : MAX(removed, events);
    if (removed < 0)
        log_notice("cannot prune the history: %s", err.text);
    if (removed < PRUNE_BATCH)
        wait_a_period(m);
}

#include "node/pool.h"

#include "base/alloc.h"
#include "claim/claim.h"
#include "node/foreign_procs.h"
#include "node/health.h"
#include "node/modes.h"
#include "node/node_job.h"
#include "node/turns.h"
#include "place/pool_state.h"

static void mark_foreign(struct local_node *n, struct pool *pool, const struct gpu *gpu,
                         const struct mig_slice *slice)
{
    struct foreign_use use = foreign_procs_on(n, gpu, slice);
    if (use.memory_mib || *use.blocker)
        pool_set_outsiders(pool, n->inventory->name, slice ? slice->uuid : gpu->uuid,
                           use.memory_mib, *use.blocker ? use.blocker : NULL);
}

static void mark_cards(struct local_node *n, struct pool *pool)
{
    const struct node *node = n->inventory;
    node_health_mark(n, pool);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->health != HEALTH_HEALTHY)
            continue;
        if (gpu->mig_mode != MIG_ENABLED)
            mark_foreign(n, pool, gpu, NULL);
        for (size_t i = 0; i < gpu->slice_count; i++)
            mark_foreign(n, pool, gpu, &gpu->slices[i]);
    }
}

static void mark_claims(struct local_node *n, struct pool *pool)
{
    const struct node *node = n->inventory;
    n->has_other_managers = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        struct error err;
        if (!*gpu->uuid)
            continue;
        bool claimed =
            !node_jobs_hold_card(n, gpu->uuid) && claim_check(n->claims, gpu->uuid, &err) < 0;
        if (!claimed && turns_check(n, gpu->uuid, &err) == 0)
            continue;
        /* A plugin's claim has no end, and a daemon's lasts as long as a job. */
        bool takes_turns = !claimed || claim_is_daemons(n->claims, gpu->uuid, UNKNOWN);
        pool_withhold_for(pool, node->name, gpu->uuid, err.text,
                          takes_turns ? WITHHELD_UNTIL_TURN : WITHHELD_INDEFINITELY);
        n->has_other_managers = true;
    }
}

static void confine(const struct node_job *parent, struct pool *pool)
{
    pool_confine(pool, &parent->record.grant);
    for (; parent; parent = parent->parent) {
        const struct grant *grant = &parent->record.grant;
        for (size_t i = 0; i < grant->gpu_count; i++) {
            if (!grant->gpus[i].whole || grant->max_tenants > 1)
                pool_lock_mode(pool, parent->node->inventory->name, grant->gpus[i].card_uuid,
                               "the job that this runs inside shares it with others");
        }
    }
}

void node_fill_pool(struct local_node *n, struct job_id parent_id, enum pool_detail detail,
                    struct filled_pool *filled)
{
    struct pool *pool = filled->pool;
    const char *host = n->inventory->name;
    const struct node_job *parent = node_job_find(n, parent_id);
    filled->node = modes_resting_node(n, parent);
    node_health_presume_recovery(n, &filled->node);
    pool_add_node(pool, filled->node ? filled->node : n->inventory);
    if (parent)
        confine(parent, pool);
    modes_mark(n, pool);
    if (detail == POOL_BARE)
        return;
    if (parent_id.number) {
        if (!parent || parent->phase > PHASE_RUNNING)
            pool_close(pool, host, "is no longer held by the job that this runs inside");
        return;
    }

    mark_cards(n, pool);
    /* While no other manager is known, claims go unread: a grant takes them in any case. */
    if (detail == POOL_FULL || n->has_other_managers)
        mark_claims(n, pool);
    NODE_EACH_OUTER_JOB (job, n) {
        if (!job->in_manager)
            pool_charge(pool, &job->record.grant, job->name);
    }
    if (node_health_node_drain(n)) {
        filled->reason = xasprintf("is drained: %s", node_health_node_drain(n));
        pool_close(pool, host, filled->reason);
    }
}

#include "manager/snapshot.h"

#include "base/alloc.h"
#include "manager/begin_time.h"
#include "manager/depend.h"
#include "manager/refusals.h"
#include "manager/transition.h"
#include "place/explain.h"
#include "queue/outlook.h"

#define DRY_RUN_DEPTH 1000

void filled_pool_clear(struct filled_pool *filled)
{
    pool_free(filled->pool);
    node_free(filled->node);
    free(filled->reason);
    *filled = (struct filled_pool){0};
}

void snapshot_take(struct snapshot *snapshot, struct manager *m, struct job_id parent,
                   enum pool_detail detail)
{
    snapshot_clear(snapshot);
    struct queue *queue = queue_of_parent(m, parent);
    if (!queue)
        queue = snapshot->empty_queue = queue_new(1);
    struct pool *pool = snapshot->hosts.pool = pool_new();
    snapshot->parent = parent;
    snapshot->expected_starts.basis = BY_ESTIMATES;
    snapshot->pass = (struct sched_pass){queue,
                                         pool,
                                         m->workload,
                                         m->clock.wall_ms(),
                                         .depth = DRY_RUN_DEPTH,
                                         .on_progress = manager_keep_alive,
                                         .progress_context = m};
    m->executor->ops->fill_pool(m->executor, parent, detail, &snapshot->hosts);
    for (size_t i = 0; detail != POOL_BARE && i < queue->running_count; i++)
        pool_charge(pool, &queue->running[i]->grant, queue->running[i]->name);
}

void snapshot_clear(struct snapshot *snapshot)
{
    starts_clear(&snapshot->expected_starts);
    sched_pass_clear(&snapshot->pass);
    filled_pool_clear(&snapshot->hosts);
    queue_free(snapshot->empty_queue);
    text_clear(&snapshot->explanation);
    *snapshot = (struct snapshot){0};
}

const struct sched_pass *snapshot_dry_run(struct snapshot *snapshot)
{
    if (!snapshot->has_dry_run)
        sched_pass_run(&snapshot->pass);
    snapshot->has_dry_run = true;
    return &snapshot->pass;
}

static void explain_hold(struct manager *m, const struct job *job, struct text *reason)
{
    if (job->may_have_run)
        text_add(reason, MAY_HAVE_RUN_REASON ", so it is ");
    if (job_holder(job) == job->submission->owner->uid)
        text_addf(reason, "held; 'gpulot release %s' lets it go", job_id_label(job->entry.id).text);
    else
        text_addf(reason, "held by %s; an administrator's 'gpulot release %s' lets it go",
                  user_get(m, (uid_t)job->held_by)->name.text, job_id_label(job->entry.id).text);
}

/* As outlook_reason. */
static bool explain_by_class(struct snapshot *snapshot, const struct queue_entry *entry,
                             struct text *reason)
{
    const struct sched_pass *pass = snapshot_dry_run(snapshot);
    if (!entry->job_class || heap_first(&entry->job_class->entries) == entry)
        return outlook_reason(pass, entry, reason);
    bool is_behind = outlook_is_behind_top_job(pass, entry);
    if (snapshot->explained_class != entry->job_class || snapshot->explained_behind != is_behind) {
        snapshot->explained_class = entry->job_class;
        snapshot->explained_behind = is_behind;
        text_clear(&snapshot->explanation);
        outlook_reason(pass, entry, &snapshot->explanation);
    }
    text_add(reason, text_get(&snapshot->explanation));
    return snapshot->explanation.length > 0;
}

/* Returns false, adding nothing, unless some jobs are stopping to make room for this one. */
static bool explain_preemption(const struct manager *m, const struct job *job, struct text *reason)
{
    const struct job_progress *progress = job_progress_of(job);
    AUTO_TEXT struct text names = {0};
    for (size_t i = 0; i < progress->preempted_count; i++) {
        const struct job *victim = job_find(m, progress->preempted[i]);
        if (!victim || !victim->attempt ||
            !job_id_equal(victim->attempt->record.preempted_by, job->entry.id))
            continue;
        text_separate(&names, ", ");
        text_add(&names, victim->entry.name);
    }
    if (names.length)
        text_addf(reason, "it has preempted %s, and starts when the cards are free", names.data);
    return names.length > 0;
}

static void take_for(struct snapshot *snapshot, struct manager *m, const struct job *job)
{
    if (!snapshot->hosts.pool || !job_id_equal(snapshot->parent, job->submission->parent))
        snapshot_take(snapshot, m, job->submission->parent, POOL_FULL);
}

int64_t snapshot_expected_start_ms(struct snapshot *snapshot, struct manager *m,
                                   const struct job *job)
{
    bool awaits_reservation = job->deferred && job->entry.reservation && job->state == JOB_QUEUED &&
                              !job->submission->unmet_count;
    if (!job->entry.job_class)
        return awaits_reservation ? begin_time_ms(job) : NEVER_MS;
    take_for(snapshot, m, job);
    return starts_find_ms(&snapshot->expected_starts, snapshot_dry_run(snapshot), &job->entry);
}

static void explain_room(struct snapshot *snapshot, struct manager *m, const struct job *job,
                         struct text *reason)
{
    take_for(snapshot, m, job);
    if (explain_preemption(m, job, reason) || refusals_explain(job, snapshot->pass.pool, reason) ||
        explain_by_class(snapshot, &job->entry, reason))
        return;
    if (m->start_problem)
        text_addf(reason, "no job can be started: %s", m->start_problem);
    else
        text_add(reason, "it fits, and is next in line");
}

void snapshot_explain(struct snapshot *snapshot, struct manager *m, const struct job *job,
                      struct text *reason)
{
    const struct submission *submission = job->submission;
    struct job_id displacer = job_progress_of(job)->preempted_by;
    if (displacer.number && job->state == JOB_QUEUED)
        text_addf(reason, "preempted by job %s; ", job_id_label(displacer).text);
    if (job->state == JOB_HELD)
        explain_hold(m, job, reason);
    else if (submission->unmet_count)
        depend_explain(submission, reason);
    else if (job->deferred)
        begin_time_explain(job, reason);
    else if (submission->suspended)
        text_addf(reason, "its 'gpulot run' (pid %d) is suspended", submission->client.pid);
    else if (job_is_foreground(job) && !submission->connection.rpc)
        text_addf(reason, "its 'gpulot run' (pid %d) has yet to reconnect", submission->client.pid);
    else if (submission->owner->limits_unknown)
        user_explain_unknown_limits(submission->owner, reason);
    else
        explain_room(snapshot, m, job, reason);
}

json_t *snapshot_verdicts(struct snapshot *snapshot, const struct queue_entry *entry)
{
    const struct sched_pass *pass = snapshot_dry_run(snapshot);
    size_t count = 0;
    AUTO_FREE struct verdict *now = place_verdicts(pass->pool, entry->request, &count);
    AUTO_FREE struct verdict *reserved =
        place_verdicts(outlook_room(pass, entry), entry->request, &count);
    json_t *cards = json_array();
    for (size_t i = 0; i < count; i++) {
        /* Who holds a card says more than for whom it is reserved. */
        const struct verdict *verdict = now[i].fit == UNIT_FITS ? &reserved[i] : &now[i];
        json_array_append_new(
            cards,
            json_pack("{ss so so so sb so}", "host", verdict->node->name, "uuid",
                      json_nonempty(verdict->slice ? verdict->slice->uuid : verdict->gpu->uuid),
                      "index", json_known(verdict->gpu->index), "label",
                      json_from_bytes(verdict->label), "fits", verdict->fit == UNIT_FITS, "reason",
                      json_from_bytes(verdict->words)));
    }
    return cards;
}

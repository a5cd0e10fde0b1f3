#include "manager/schedule.h"

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/foreground.h"
#include "manager/reservations.h"
#include "manager/snapshot.h"

/* How many classes of waiting job a pass tries. The pass after each event is kept short so that a
 * hand-over stays quick; the one after each tick looks much further. */
#define QUICK_DEPTH 64
#define DEEP_DEPTH 10000

struct starter {
    struct manager *manager;
    const struct top_job *top_job;
    bool pool_was_stale;
};

static bool start_job(struct queue_entry *entry, const struct grant *grant, void *context)
{
    struct starter *starter = context;
    struct error err;
    const struct top_job *top_job = starter->top_job;
    bool overtakes = top_job->entry && top_job_is_touched(top_job, grant);
    if (attempt_start(starter->manager, job_of_entry(entry), grant,
                      overtakes ? top_job->entry->id : NO_JOB, &err) == 0)
        return true;
    if (err.kind == ERROR_BUSY)
        starter->pool_was_stale = true;
    else
        manager_pause(starter->manager, err.text);
    return false;
}

/* Returns false if the pool turned out to be out of date. */
static bool try_pass(struct manager *m, struct job_id parent, enum pool_detail detail)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    struct starter starter = {m, &snapshot.pass.top_job, false};
    snapshot_take(&snapshot, m, parent, detail);
    /* A client is told to wait only after a deep pass, or it might wait beside a free card. */
    snapshot.pass.depth =
        m->deep_pass_due || foreground_has_new_client(m) ? DEEP_DEPTH : QUICK_DEPTH;
    snapshot.pass.start = start_job;
    snapshot.pass.context = &starter;
    sched_pass_run(&snapshot.pass);
    /* No job is stopped on the word of a pool that may have left something out. */
    const struct sched_pass *pass = &snapshot.pass;
    if (starter.pool_was_stale || (pass->displacement_count && detail != POOL_FULL))
        return false;
    for (size_t i = 0; i < pass->displacement_count && !m->paused; i++)
        attempt_preempt(m, job_of_entry(pass->displacements[i].victim),
                        job_of_entry(pass->displacements[i].displacer));
    return true;
}

static void run_pass(struct manager *m, struct job_id parent)
{
    if (queue_of_parent(m, parent)->waiting_count && !m->paused &&
        !try_pass(m, parent, m->deep_pass_due ? POOL_FULL : POOL_FOR_PASS))
        try_pass(m, parent, POOL_FULL);
}

void schedule_run(struct manager *m)
{
    reservations_expire(m);
    m->pass_due = false; /* first, since what this pass finds may call for another */
    run_pass(m, NO_JOB);
    struct map visited = {0};
    struct submission *submission;
    TAILQ_FOREACH (submission, &m->foreground, link) {
        struct label parent = job_id_label(submission->parent);
        if (!submission->parent.number || map_get(&visited, parent.text))
            continue;
        map_put(&visited, parent.text, submission);
        run_pass(m, submission->parent);
    }
    map_clear(&visited, NULL);
    foreground_tell_reasons(m);
    m->deep_pass_due = false;
}

bool schedule_has_waiting_jobs(const struct manager *m)
{
    const struct submission *submission;
    TAILQ_FOREACH (submission, &m->foreground, link) {
        if (job_is_waiting(submission->jobs))
            return true;
    }
    return m->queue->waiting_count > 0;
}

#include "node/turns.h"

#include "base/alloc.h"
#include "base/file.h"
#include "claim/claim.h"
#include "manager/jobs.h"
#include "manager/snapshot.h"
#include "queue/outlook.h"

struct turns {
    struct job_id job; /* whose turn we await, or NO_JOB */
    int64_t since_ms;
    struct strings cards;
    int *marks;
    size_t mark_count;
};

struct turns *turns_new(void)
{
    return xcalloc(1, sizeof(struct turns));
}

static void close_marks(int *marks, size_t count)
{
    while (count)
        fd_close(&marks[--count]);
    free(marks);
}

void turns_free(struct turns *turns)
{
    close_marks(turns->marks, turns->mark_count);
    strings_clear(&turns->cards);
    free(turns);
}

/* A job whose cards have come free is no longer the top job, and must keep its turn until it
 * starts. */
static bool is_about_to_start(const struct job *job, const struct sched_pass *pass)
{
    AUTO_TEXT struct text reason = {0};
    return job && job->entry.job_class && !outlook_reason(pass, &job->entry, &reason);
}

static void choose_cards(struct local_node *n, struct turns *turns)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, n->manager, NO_JOB, POOL_FULL);
    const struct sched_pass *pass = snapshot_dry_run(&snapshot);
    if (is_about_to_start(job_find(n->manager, turns->job), pass))
        return;
    const struct top_job *top_job = &pass->top_job;
    struct job_id job = top_job->entry ? top_job->entry->id : NO_JOB;
    if (!job_id_equal(job, turns->job))
        turns->since_ms = n->instance->system ? 0 : claim_clock_ms();
    turns->job = job;
    strings_clear(&turns->cards);
    for (size_t i = 0; i < top_job->units.count; i++) {
        const struct gpu *gpu = node_find(n->inventory, top_job->units.items[i], NULL);
        if (gpu && !strings_contain(&turns->cards, gpu->uuid))
            strings_add(&turns->cards, gpu->uuid);
    }
}

void turns_tick(struct local_node *n)
{
    struct turns *turns = n->turns;
    const struct manager *m = n->manager;
    if (n->inventory && m->queue->waiting_count && !m->start_problem &&
        (n->has_other_managers || turns->job.number)) {
        choose_cards(n, turns);
    } else {
        turns->job = NO_JOB;
        strings_clear(&turns->cards);
    }

    /* The old marks go only once the new are there. */
    size_t old_count = turns->mark_count;
    int *old = TAKE(turns->marks);
    turns->mark_count = 0;
    for (size_t i = 0; i < turns->cards.count; i++)
        *ARRAY_PUSH(turns->marks, turns->mark_count) =
            claim_await(n->claims, turns->cards.items[i], turns->since_ms, NULL);
    close_marks(old, old_count);
}

int turns_check(const struct local_node *n, const char *card_uuid, struct error *err)
{
    const struct turns *turns = n->turns;
    int64_t since_ms = turns->job.number ? turns->since_ms : claim_clock_ms();
    if (n->instance->system || !claim_is_awaited(n->claims, card_uuid, since_ms))
        return 0;
    return error_set(err, ERROR_BUSY, "kept for another gpulotd, which has waited longer");
}

#include "daemon/desk/backlog.h"

#include "daemon/host/run.h"
#include "daemon/users.h"

int64_t running_jobs(const struct daemon *d, const struct user *user)
{
    int64_t count = 0;
    const struct run *run;
    TAILQ_FOREACH (run, &d->runs, link)
        count += run->job->submission->owner == user;
    return count;
}

/* The first of each lane is its oldest, so this does not grow with the length of a sweep. */
static const struct queue_entry *oldest_ticket(const struct queue *queue)
{
    const struct queue_entry *oldest = NULL;
    for (size_t i = 0; i < queue->account_count; i++) {
        const struct heap *lanes = &queue->accounts[i]->classes;
        for (size_t j = 0; j < lanes->count; j++) {
            const struct queue_entry *first =
                heap_first(&((struct job_class *)lanes->items[j])->entries);
            if (first && (!oldest || first->id.number < oldest->id.number))
                oldest = first;
        }
    }
    return oldest;
}

static int copy_time(const struct job_row *row, void *time_ms, struct error *err)
{
    (void)err;
    *(int64_t *)time_ms = row->submission.submitted_ms;
    return 0;
}

json_t *backlog_to_json(struct daemon *d)
{
    json_t *waiting = json_object();
    for (size_t i = 0; i < d->queue->account_count; i++) {
        const struct user *user = user_get(d, d->queue->accounts[i]->owner);
        json_object_set_new(waiting, user->name.text,
                            json_integer(user->live_jobs - running_jobs(d, user)));
    }
    const struct queue_entry *oldest = oldest_ticket(d->queue);
    int64_t oldest_ms = UNKNOWN;
    if (oldest) {
        struct job_filter filter = job_filter_id(oldest->id);
        IGNORE(store_each(d->store, &filter, copy_time, &oldest_ms, NULL));
    }
    return json_pack("{so so}", "waiting", waiting, "oldest_ms", json_known(oldest_ms));
}

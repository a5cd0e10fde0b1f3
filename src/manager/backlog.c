#include "manager/backlog.h"

#include "base/alloc.h"

/* The first of each class is its oldest, so this does not grow with the length of a sweep. */
static const struct queue_entry *oldest_entry(const struct queue *queue)
{
    const struct queue_entry *oldest = NULL;
    AUTO_FREE void **classes = map_values(&queue->classes);
    for (size_t i = 0; i < queue->classes.count; i++) {
        const struct queue_entry *first = heap_first(&((struct job_class *)classes[i])->entries);
        if (!oldest || first->id.number < oldest->id.number)
            oldest = first;
    }
    return oldest;
}

struct backlog *backlog_measure(struct manager *m)
{
    struct backlog *backlog = xcalloc(1, sizeof *backlog);
    for (size_t i = 0; i < m->user_count; i++) {
        const struct user *user = user_get(m, m->user_list[i]->uid);
        int64_t waiting = user->live_jobs;
        const struct job *job;
        TAILQ_FOREACH (job, &m->active, link)
            waiting -= job->submission->owner == user;
        *ARRAY_PUSH(backlog->users, backlog->user_count) =
            (struct user_backlog){user->name, waiting};
    }
    const struct queue_entry *oldest = oldest_entry(m->queue);
    backlog->oldest_ms = oldest ? job_of_entry(oldest)->submission->submitted_ms : UNKNOWN;
    return backlog;
}

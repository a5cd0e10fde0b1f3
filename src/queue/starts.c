#include "queue/starts.h"

#include "base/alloc.h"
#include "queue/estimate.h"
#include "queue/outlook.h"

void starts_clear(struct starts *starts)
{
    for (size_t i = 0; i < ARRAY_LEN(starts->lists); i++) {
        future_clear(&starts->lists[i].future);
        future_clear(&starts->lists[i].idle);
        free(starts->lists[i].starts_ms);
    }
    free(starts->order);
    *starts = (struct starts){.basis = starts->basis};
}

/* A job that the end of every other would not help holds up nobody. */
static int64_t start_next(struct start_list *list, const struct queue_entry *entry)
{
    struct future *future = &list->future;
    if (future->at_ms == NEVER_MS || !future_has_room(&list->idle, entry) ||
        queue_entry_is_too_late(entry, future->at_ms))
        return NEVER_MS;
    AUTO_GRANT struct grant grant = {0};
    if (future_place(future, entry, &grant))
        future_start(future, entry, &grant);
    else
        future->at_ms = NEVER_MS;
    return future->at_ms;
}

int64_t starts_find_ms(struct starts *starts, const struct sched_pass *pass,
                       const struct queue_entry *entry)
{
    if (starts->basis == BY_LIMITS && entry == pass->top_job.entry)
        return pass->top_job.start_ms;

    if (!starts->order) {
        starts->order = xcalloc(STARTS_AHEAD_MOST + 1, sizeof *starts->order);
        starts->count = order_first_entries(pass->queue, starts->order, STARTS_AHEAD_MOST + 1);
    }
    size_t place = 0;
    while (place < starts->count && starts->order[place] != entry)
        place++;
    /* The forecast knows cards and times, and nothing of caps. */
    AUTO_TEXT struct text limit = {0};
    if (place == starts->count || queue_entry_throttled(entry) ||
        outlook_limit(pass, entry, &limit))
        return NEVER_MS;

    struct start_list *list = &starts->lists[entry->preemptible];
    if (!list->future.pool) {
        estimate_observe(pass->queue, pass->now_ms);
        future_init(&list->future, starts->basis, pass->pool, entry, pass->now_ms);
        future_init(&list->idle, BY_LIMITS, pass->pool, entry, pass->now_ms);
        future_run_out(&list->idle);
    }
    while (list->count <= place) {
        sched_pass_note_progress(pass);
        int64_t start_ms = start_next(list, starts->order[list->count]);
        *ARRAY_PUSH(list->starts_ms, list->count) = start_ms;
    }
    return list->starts_ms[place];
}

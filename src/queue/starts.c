#include "queue/starts.h"

#include "base/alloc.h"
#include "queue/estimate.h"
#include "queue/outlook.h"

void starts_clear(struct starts *starts)
{
    for (size_t i = 0; i < ARRAY_LEN(starts->lists); i++) {
        future_clear(&starts->lists[i].future);
        future_clear(&starts->lists[i].idle);
        for (size_t j = 0; j < starts->lists[i].count; j++)
            grant_clear(&starts->lists[i].starts[j].grant);
        free(starts->lists[i].starts);
    }
    free(starts->order);
    *starts = (struct starts){.basis = starts->basis};
}

/* A job that the end of every other would not help holds up nobody. */
static struct start start_next(struct start_list *list, const struct queue_entry *entry)
{
    struct future *future = &list->future;
    struct start start = {.at_ms = NEVER_MS};
    if (future->at_ms == NEVER_MS || !future_has_room(&list->idle, entry) ||
        queue_entry_is_too_late(entry, future->at_ms))
        return start;
    AUTO_GRANT struct grant grant = {0};
    if (future_place(future, entry, &grant)) {
        grant_copy(&start.grant, &grant);
        future_start(future, entry, &grant);
    } else {
        future->at_ms = NEVER_MS;
    }
    start.at_ms = future->at_ms;
    return start;
}

static size_t place_of(const struct starts *starts, const struct queue_entry *entry)
{
    size_t place = 0;
    while (place < starts->count && starts->order[place] != entry)
        place++;
    return place;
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
    size_t place = place_of(starts, entry);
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
        struct start start = start_next(list, starts->order[list->count]);
        *ARRAY_PUSH(list->starts, list->count) = start;
    }
    return list->starts[place].at_ms;
}

const struct grant *starts_grant(const struct starts *starts, const struct queue_entry *entry)
{
    const struct start_list *list = &starts->lists[entry->preemptible];
    size_t place = place_of(starts, entry);
    return place < list->count ? &list->starts[place].grant : NULL;
}

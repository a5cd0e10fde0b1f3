/* The requests that show the queue at a glance. */
#include "base/alloc.h"
#include "manager/handlers.h"
#include "manager/idle.h"
#include "manager/listing.h"
#include "manager/report.h"
#include "manager/reserve.h"
#include "store/loss.h"

#define STATUS_JOBS 20
#define WATCH_ROWS 100
#define ROWS_MOST 500
#define ORDER_MOST 400000

static size_t read_count(const struct rpc *rpc, const char *key, int64_t usual)
{
    return (size_t)MIN(MAX(json_get_integer(rpc->request.body, key, usual), 0), ROWS_MOST);
}

/* With `folds`, a member stands for its whole array. */
static int add_rows(struct report *report, struct job *const *jobs, size_t count, bool folds,
                    json_t *rows, struct error *err)
{
    for (size_t i = 0; i < count && !report_is_full(report); i++) {
        struct job_id id = jobs[i]->entry.id;
        json_t *row = (folds && id.index != NO_INDEX ? report_array : report_job)(report, id, err);
        if (json_array_append_new(rows, row) < 0)
            return -1;
    }
    return 0;
}

static json_t *reserved_to_json(struct report *report)
{
    struct manager *m = report->manager;
    struct snapshot *snapshot = &report->snapshot;
    json_t *reserved = json_object();
    if (!m->queue->waiting_count)
        return reserved;
    if (!snapshot->hosts.pool || snapshot->parent.number)
        snapshot_take(snapshot, m, NO_JOB, POOL_FULL);
    const struct top_job *top_job = &snapshot_dry_run(snapshot)->top_job;
    for (size_t i = 0; i < top_job->units.count; i++)
        json_object_set_new(reserved, top_job->units.items[i], job_id_to_json(top_job->entry->id));
    return reserved;
}

static int reply_with_rows(struct report *report, struct rpc *rpc, struct job *const *jobs,
                           size_t count, bool folds, struct error *err)
{
    struct manager *m = report->manager;
    AUTO_JSON json_t *rows = json_array();
    if (add_rows(report, jobs, count, folds, rows, err) < 0)
        return -1;
    reservations_add_overview(m, rpc->reply.body);
    int64_t total = 0, running = (int64_t)m->active_count;
    for (size_t i = 0; i < m->user_count; i++)
        total += m->user_list[i]->live_jobs;
    return json_object_update_new(
        rpc->reply.body,
        json_pack("{sO sI sI so}", "jobs", rows, "running", (json_int_t)running, "waiting",
                  (json_int_t)(total - running), "reserved", reserved_to_json(report)));
}

int handle_status(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct store_loss loss;
    if (store_loss_read(m->store, &loss, err) < 0)
        return -1;
    if (store_loss_is_recent(&loss, m->clock.wall_ms()))
        rpc_notice(rpc, "%s ago, %s", age_label((m->clock.wall_ms() - loss.found_ms) / 1000).text,
                   loss.text);
    manager_refresh(m);
    idle_tell(m, rpc);
    size_t rows = read_count(rpc, "rows", 0);
    AUTO_LISTING struct listing listing = {0};
    if (rows)
        listing_of_submissions(&listing, m, rows, MIN(rows, m->active_count) + rows);
    else
        listing_of_jobs(&listing, m, STATUS_JOBS, STATUS_JOBS);
    AUTO_REPORT struct report report = {m, .rpc = rpc};
    return reply_with_rows(&report, rpc, listing.jobs, listing.count, rows > 0, err);
}

int handle_watch(struct manager *m, struct rpc *rpc, struct error *err)
{
    manager_refresh(m);
    const json_t *body = rpc->request.body;
    struct submission *array = submission_find(m, job_id_of_key(body, "array").number);
    size_t total = array ? array->count : m->submissions.count,
           count = MIN(read_count(rpc, "count", WATCH_ROWS), total);
    size_t first = MIN((size_t)MAX(json_get_integer(body, "first", 0), 0), total - count);
    AUTO_LISTING struct listing listing = {0};
    for (size_t i = 0; array && i < count; i++)
        *ARRAY_PUSH(listing.jobs, listing.count) = &array->jobs[first + i];
    if (!array)
        listing_of_submissions(&listing, m, first + count, first + count);
    size_t skipped = array ? 0 : MIN(first, listing.count);
    json_object_update_new(rpc->reply.body,
                           json_pack("{sI sI so}", "first", (json_int_t)first, "total",
                                     (json_int_t)total, "array",
                                     job_id_to_json(array ? job_id_whole(array->number) : NO_JOB)));
    AUTO_REPORT struct report report = {m, .rpc = rpc};
    return reply_with_rows(&report, rpc, skipped ? listing.jobs + skipped : listing.jobs,
                           listing.count - skipped, !array, err);
}

int handle_order(struct manager *m, struct rpc *rpc, struct error *err)
{
    (void)err;
    AUTO_LISTING struct listing listing = {0};
    listing_of_submissions(&listing, m, ORDER_MOST, ORDER_MOST);
    json_t *numbers = json_array();
    for (size_t i = 0; i < listing.count; i++)
        json_array_append_new(numbers, json_integer(listing.jobs[i]->entry.id.number));
    return json_object_set_new(rpc->reply.body, "numbers", numbers);
}

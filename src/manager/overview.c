/* The requests that show the queue at a glance. */
#include "base/alloc.h"
#include "manager/events.h"
#include "manager/handlers.h"
#include "manager/host_overview.h"
#include "manager/idle.h"
#include "manager/listing.h"
#include "manager/report.h"
#include "manager/reserve.h"
#include "store/loss.h"

#define STATUS_JOBS 20
#define WATCH_ROWS 100
#define ROWS_MOST 500
#define ORDER_MOST 400000
#define OVERVIEW_ROWS 20
#define OVERVIEW_ENDS 8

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

static void add_counts(const struct manager *m, json_t *reply)
{
    int64_t total = 0, running = (int64_t)m->active_count;
    for (size_t i = 0; i < m->user_count; i++)
        total += m->user_list[i]->live_jobs;
    json_object_update_new(reply, json_pack("{sI sI}", "running", (json_int_t)running, "waiting",
                                            (json_int_t)(total - running)));
}

static int reply_with_rows(struct report *report, struct rpc *rpc, struct job *const *jobs,
                           size_t count, bool folds, struct error *err)
{
    struct manager *m = report->manager;
    AUTO_JSON json_t *rows = json_array();
    if (add_rows(report, jobs, count, folds, rows, err) < 0)
        return -1;
    reservations_add_overview(m, rpc->reply.body);
    json_object_set(rpc->reply.body, "jobs", rows);
    add_counts(m, rpc->reply.body);
    return json_object_set_new(rpc->reply.body, "reserved", reserved_to_json(report));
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

/* Only what a row of the page shows, all of which every user may see. */
static json_t *abridge(const json_t *job)
{
    static const char *const keys[] = {
        "id",         "name",      "user",           "project",      "state",
        "members",    "gpu_count", "hosts",          "request",      "submitted_at",
        "started_at", "deadline",  "expected_start", "expected_end", "reason"};
    json_t *row = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *value = json_object_get(job, keys[i]);
        json_object_set(row, keys[i], value ? value : json_null());
    }
    if (json_object_get(job, "members"))
        json_object_set(row, "reason", json_object_get(job, "member_reason"));
    return row;
}

/* Fills `section` with up to `most` "jobs" from the "first", and whether there are "more". */
static int add_abridged_rows(struct report *report, const struct listing *listing, size_t first,
                             size_t most, json_t *section, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    size_t count = MIN(listing->count - MIN(first, listing->count), most);
    if (count && add_rows(report, listing->jobs + first, count, true, jobs, err) < 0)
        return -1;
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(jobs); i++)
        json_array_append_new(rows, abridge(json_array_get(jobs, i)));
    return json_object_update_new(
        section, json_pack("{sI so sb}", "first", (json_int_t)first, "jobs", rows, "more",
                           listing->count > first + json_array_size(rows)));
}

static size_t read_first(const struct rpc *rpc, const char *key)
{
    return (size_t)MIN(MAX(json_get_integer(rpc->request.body, key, 0), 0), ORDER_MOST);
}

int handle_overview(struct manager *m, struct rpc *rpc, struct host_views hosts, struct error *err)
{
    manager_refresh(m);
    json_t *reply = rpc->reply.body, *active = json_object(), *queue = json_object(),
           *ends = json_array();
    json_object_update_new(
        reply, json_pack("{so sb so so so}", "time", json_time(m->clock.wall_ms()), "cluster",
                         m->executor->remote, "active", active, "queue", queue, "ends", ends));
    add_counts(m, reply);
    AUTO_REPORT struct report report = {m, .rpc = rpc};
    snapshot_take(&report.snapshot, m, NO_JOB, POOL_FULL);
    AUTO_JSON json_t *reserved = reserved_to_json(&report);
    host_overview_add(m, rpc, hosts, &report.snapshot, reserved);

    size_t rows = read_count(rpc, "rows", OVERVIEW_ROWS);
    size_t first_active = read_first(rpc, "first_active"),
           first_waiting = read_first(rpc, "first_waiting");
    AUTO_LISTING struct listing running = {0}, waiting = {0};
    listing_of_submissions(&running, m, first_active + rows + 1, 0);
    listing_of_waiting(&waiting, m, first_waiting + rows + 1);
    if (add_abridged_rows(&report, &running, first_active, rows, active, err) < 0 ||
        add_abridged_rows(&report, &waiting, first_waiting, rows, queue, err) < 0)
        return -1;
    return events_list_ends(m, MIN(rows, OVERVIEW_ENDS), ends, err);
}

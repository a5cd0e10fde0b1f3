#include "manager/report.h"

#include "base/alloc.h"
#include "manager/grants.h"
#include "manager/snapshot.h"
#include "request/flags.h"
#include "request/request_json.h"

#define PAGE_BYTES (4 << 20)

struct page {
    struct manager *manager;
    const struct rpc *rpc;
    struct snapshot snapshot;
    json_t *jobs;
    int64_t most;
    size_t bytes;
    struct job_id next; /* number 0 until the page is full */
};

static void add_attempt(const struct manager *m, const struct attempt_record *record,
                        enum job_state state, json_t *object)
{
    const struct grant *grant = &record->grant;
    json_t *cards = grant_cards_to_json(m, grant);
    for (size_t i = 0; i < grant->gpu_count; i++) {
        int64_t peak_mib = job_usage_card(&record->usage, i).peak_mib;
        json_object_update_new(json_array_get(cards, i),
                               json_pack("{so so}", "peak_memory_mib", json_known(peak_mib),
                                         "overrun_mib",
                                         json_known(share_overrun_mib(&grant->gpus[i], peak_mib))));
    }
    AUTO_STRINGS struct strings hosts = {0};
    grant_hosts(grant, &hosts);
    json_object_update_new(
        object, json_pack("{sb so so so ss? sb}", "hardware_failure",
                          record->stop_cause == STOP_CARD_FAILED && state != JOB_DONE, "hosts",
                          json_from_strings(&hosts), "gpus", cards, "peak_memory_mib",
                          json_known(job_usage_peak_mib(&record->usage)), "share_enforce",
                          grant_has_share(grant) ? share_level_name(record->share_level) : NULL,
                          "stopped_for_overrun", record->stop_cause == STOP_OVERRUN));
}

static void add_request(const struct request *request, json_t *object)
{
    AUTO_TEXT struct text flags = {0};
    if (request)
        request_describe(request, &flags);
    json_object_set_new(object, "request", json_nonempty(flags.data));
    json_object_set_new(
        object, "time_limit_s",
        json_known(request && request->time_limit_s ? request->time_limit_s : UNKNOWN));
}

/* Only the owner and administrators are shown this. */
static void add_command(const struct manager *m, const struct job_row *row,
                        const struct job_spec *spec, const struct grant *grant, json_t *object)
{
    AUTO_STRINGS struct strings argv = {0};
    job_spec_command(spec, row->line, &argv);
    AUTO_FREE char *log = xstrdup(spec->exec.output);
    if (!log && !row->submission.foreground)
        log = m->executor->ops->log_path(m->executor, row->id,
                                         grant->task_count ? grant->tasks->host : NULL);
    json_object_update_new(object,
                           json_pack("{so so so}", "command", json_from_strings(&argv), "directory",
                                     json_from_bytes(spec->exec.attrs.directory), "log",
                                     json_from_bytes(log)));
}

static void add_reason(struct page *page, const struct job_row *row, const struct job *job,
                       struct text *reason)
{
    struct manager *m = page->manager;
    if (job && job_is_waiting(job))
        snapshot_explain(&page->snapshot, m, job, reason);
    else if (job && job->attempt->stop.reason)
        text_add(reason, job->attempt->stop.reason);
    else if (job && job->state == JOB_CLEARING)
        text_add(reason,
                 m->start_problem ? m->start_problem : "its remaining processes are being ended");
    else if (row->status.reason)
        text_add(reason, row->status.reason);
}

static json_t *summarise(struct page *page, const struct job_row *row, const struct job *job)
{
    const struct job_status *status = &row->status;
    AUTO_TEXT struct text reason = {0};
    add_reason(page, row, job, &reason);
    struct job_id retry = {row->retried_as, row->id.index};
    return json_pack("{ss ss so so so so si sb so so so so so}", "id", job_id_label(row->id).text,
                     "state", job_state_name(job ? job->state : status->state), "exit_code",
                     json_known(status->exit_code), "reason", json_nonempty(reason.data), "name",
                     json_from_bytes(row->submission.name), "user",
                     json_from_bytes(user_get(page->manager, row->submission.owner)->name.text),
                     "priority", row->submission.priority, "foreground", row->submission.foreground,
                     "signal", json_known(status->signal), "submitted_at",
                     json_time(row->submission.submitted_ms), "started_at",
                     json_time(status->started_ms), "ended_at", json_time(status->ended_ms),
                     "retried_as",
                     retry.number == UNKNOWN ? json_null() : json_string(job_id_label(retry).text));
}

static json_t *job_to_json(struct page *page, const struct job_row *row)
{
    struct manager *m = page->manager;
    const struct caller *caller = &page->rpc->caller;
    const struct job *job = job_find(m, row->id);
    bool shows_private = caller->is_admin || caller->uid == row->submission.owner;
    bool shows_details = rpc_flag(page->rpc, "detail");

    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, row->status.attempt);
    AUTO_JSON json_t *request_json = job ? NULL : json_loads(row->submission.request, 0, NULL);
    AUTO_REQUEST struct request *stored = job ? NULL : request_from_json(request_json, NULL);
    const struct request *request = job ? job_request(job) : stored;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    if (shows_private || shows_details)
        IGNORE(job_row_spec(row, &spec, NULL));

    json_t *object = summarise(page, row, job);
    add_attempt(m, &record, row->status.state, object);
    add_request(request, object);
    if (shows_private)
        add_command(m, row, &spec, &record.grant, object);
    else
        json_object_update_new(object, json_pack("{sn sn sn}", "command", "directory", "log"));
    if (!shows_details)
        return object;
    job_spec_add_details(&spec, job ? request : NULL, shows_private, object);
    if (record.grant.task_count)
        json_object_set_new(object, "tasks", grant_tasks_to_json(m, &record.grant, request));
    if (job && (job->submission->unmet_count || job->submission->not_before_ms))
        json_object_set_new(object, "waits_for",
                            json_string(job->submission->unmet_count ? "job" : "time"));
    return object;
}

static int add_to_page(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if ((int64_t)json_array_size(page->jobs) == page->most || page->bytes > PAGE_BYTES) {
        page->next = row->id;
        return error_set(err, ERROR_NONE, "the page is full");
    }
    page->bytes += strlen(row->submission.spec) + strlen(row->submission.request) +
                   (row->line ? strlen(row->line) : 0);
    return json_array_append_new(page->jobs, job_to_json(page, row));
}

int report_jobs(struct manager *m, const struct rpc *rpc, struct job_filter *filter, int64_t most,
                json_t *jobs, struct error *err)
{
    struct page page = {m, rpc, .jobs = jobs, .most = most};
    int result = store_each(m->store, filter, add_to_page, &page, err);
    snapshot_clear(&page.snapshot);
    if (!page.next.number)
        return result;
    filter->first = page.next;
    return 1;
}

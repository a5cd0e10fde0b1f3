#include "manager/report.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/signal_name.h"
#include "manager/grants.h"
#include "manager/idle.h"
#include "queue/estimate.h"
#include "request/flags.h"
#include "request/request_json.h"

#define PAGE_JOBS 500
#define PAGE_BYTES (4 << 20)
/* A page ends after so many rows, however few of them match. */
#define PAGE_ROWS 20000
#define ATTEMPTS_SHOWN 100
#define ATTEMPT_BYTES 512

void report_clear(struct report *report)
{
    snapshot_clear(&report->snapshot);
    if (report->spec_number)
        job_spec_clear(&report->spec);
}

static const struct job_spec *spec_of(struct report *report, const struct job_row *row)
{
    if (report->spec_number != row->id.number || report->spec_revision != row->revision) {
        if (report->spec_number)
            job_spec_clear(&report->spec);
        report->spec = JOB_SPEC_INIT;
        IGNORE(job_row_spec(row, &report->spec, NULL));
        report->spec_number = row->id.number;
        report->spec_revision = row->revision;
    }
    return &report->spec;
}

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
    json_object_set_new(object, "gpu_count", json_known(request ? request_gpus(request) : UNKNOWN));
    json_object_set_new(object, "request", json_nonempty(flags.data));
    json_object_set_new(
        object, "time_limit_s",
        json_known(request && request->time_limit_s ? request->time_limit_s : UNKNOWN));
}

struct attempt_list {
    struct report *report;
    json_t *attempts;
};

static void list_attempt(int number, const struct job_status *status, void *context)
{
    struct attempt_list *list = context;
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, status->attempt);
    list->report->bytes += ATTEMPT_BYTES * MAX(record.grant.gpu_count, 1);
    json_array_append_new(
        list->attempts,
        json_pack("{si ss so so so so so so}", "attempt", number, "state",
                  job_state_name(status->state), "reason", json_nonempty(status->reason),
                  "exit_code", json_known(status->exit_code), "started_at",
                  json_time(status->started_ms), "ended_at", json_time(status->ended_ms), "gpus",
                  grant_cards_to_json(list->report->manager, &record.grant), "preempted_by",
                  job_id_to_json(record.preempted_by)));
}

static int add_progress(struct report *report, const struct job_row *row,
                        const struct attempt_record *record, json_t *object, struct error *err)
{
    const struct job_status *status = &row->status;
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_decode(&progress, row->progress);
    struct attempt_list list = {report, json_array()};
    bool ended_unbegun = job_state_ended(status->state) && !status->attempt,
         waits = job_state_waiting(status->state);
    json_object_update_new(
        object, json_pack("{si so so so so}", "attempt", MAX(progress.attempts + !ended_unbegun, 1),
                          "attempts", list.attempts, "preempted_by",
                          job_id_to_json(waits ? progress.preempted_by : record->preempted_by),
                          "preempted", job_progress_preempted_to_json(&progress), "pid",
                          json_known(job_state_active(status->state) && record->pid ? record->pid
                                                                                    : UNKNOWN)));
    if (progress.attempts && store_each_attempt(report->manager->store, row->id, ATTEMPTS_SHOWN,
                                                list_attempt, &list, err) < 0)
        return -1;
    if (status->attempt)
        list_attempt(progress.attempts + 1, status, &list);
    return 0;
}

static json_t *warning_to_json(struct time_warning warning)
{
    if (!warning.signal.number)
        return json_null();
    return json_sprintf("%s@%s", signal_label(warning.signal.number).text,
                        duration_label(warning.lead_s).text);
}

static void add_sched(const struct job_sched *sched, json_t *object)
{
    json_object_update_new(
        object,
        json_pack("{sb si ss so so so so}", "preemptible", sched->preemptible, "retries",
                  sched->retry.retries, "retry_on", retry_on_label(sched->retry.on).text, "warning",
                  warning_to_json(sched->warning), "grace_s", json_known(sched->grace_s),
                  "begin_at", json_time(sched->not_before_ms ? sched->not_before_ms : UNKNOWN),
                  "max_running", json_known(sched->max_running ? sched->max_running : UNKNOWN)));
    json_object_set_new(object, "project", json_from_bytes(sched->project));
    json_object_set_new(object, "reservation",
                        sched->reservation ? json_sprintf("%" PRId64, sched->reservation)
                                           : json_null());
    json_object_set_new(object, "ram_limit_mib",
                        json_known(sched->ram_limit_mib ? sched->ram_limit_mib : UNKNOWN));
    json_t *after = json_array();
    for (size_t i = 0; i < sched->after_count; i++)
        json_array_append_new(after, json_pack("{so ss}", "id", job_id_to_json(sched->after[i].on),
                                               "kind", dependency_kind_name(sched->after[i].kind)));
    json_object_set_new(object, "after", after);
}

/* Only the owner and administrators are shown this. `id` is the row's, or that of its whole array.
 */
static void add_command(struct report *report, const struct job_row *row, struct job_id id,
                        const struct grant *grant, json_t *object)
{
    const struct manager *m = report->manager;
    const struct job_spec *spec = &report->spec;
    bool is_whole = id.index != row->id.index;
    AUTO_STRINGS struct strings argv = {0};
    job_spec_command(spec, row->line, &argv);
    for (size_t i = 0; !is_whole && spec->exec.grid.count && i < argv.count; i++) {
        struct text word = {0};
        grid_expand(&spec->exec.grid, id.index, NULL, argv.items[i], &word);
        report->bytes += word.length;
        free(argv.items[i]);
        argv.items[i] = text_take(&word);
    }
    AUTO_FREE char *log = job_spec_path(spec, row->id, spec->exec.output);
    if (!log && !row->submission.foreground)
        log = m->executor->ops->log_path(m->executor, row->id,
                                         grant->task_count ? grant->tasks->host : NULL);
    json_object_update_new(
        object,
        json_pack("{so so so so so}", "command",
                  is_whole && row->line ? json_null() : json_from_strings(&argv), "directory",
                  json_from_bytes(spec->exec.attrs.directory), "log", json_from_bytes(log), "line",
                  json_from_bytes(row->line), "notify", json_from_bytes(spec->exec.notify)));
}

static void add_reason(struct report *report, const struct job_row *row, const struct job *job,
                       struct text *reason)
{
    struct manager *m = report->manager;
    if (job && job_is_waiting(job))
        snapshot_explain(&report->snapshot, m, job, reason);
    else if (job && job->attempt->stop.reason)
        text_add(reason, job->attempt->stop.reason);
    else if (job && job->state == JOB_CLEARING)
        text_add(reason,
                 m->start_problem ? m->start_problem : "its remaining processes are being ended");
    else if (row->status.reason)
        text_add(reason, row->status.reason);
    else if (job)
        idle_explain(job, reason);
}

static json_t *holder_to_json(struct manager *m, const struct job *job)
{
    if (!job || job->state != JOB_HELD)
        return json_null();
    uid_t uid = job_holder(job);
    return json_from_bytes(user_get(m, uid)->name.text);
}

static json_t *summarise(struct report *report, const struct job_row *row, const struct job *job)
{
    const struct job_status *status = &row->status;
    const struct grid *grid = &report->spec.exec.grid;
    AUTO_TEXT struct text reason = {0};
    add_reason(report, row, job, &reason);
    AUTO_FREE char *name = job_name_of(row->submission.name, grid, row->id.index);
    struct job_id retry = {MAX(row->retried_as, 0), row->id.index};
    return json_pack(
        "{so ss so so so so si sb so so so so so so so so}", "id", job_id_to_json(row->id), "state",
        job_state_name(job ? job->state : status->state), "exit_code",
        json_known(status->exit_code), "reason", json_nonempty(reason.data), "name",
        json_from_bytes(name), "user",
        json_from_bytes(user_get(report->manager, row->submission.owner)->name.text), "priority",
        row->submission.priority, "foreground", row->submission.foreground, "signal",
        json_known(status->signal), "submitted_at", json_time(row->submission.submitted_ms),
        "started_at", json_time(status->started_ms), "ended_at", json_time(status->ended_ms),
        "retried_as", job_id_to_json(retry), "parameters",
        grid_parameters_to_json(grid, row->id.index), "deadline",
        json_time(job ? job_deadline_ms(job) : UNKNOWN), "held_by",
        holder_to_json(report->manager, job));
}

static void add_estimates(struct report *report, const struct job *job, json_t *object)
{
    struct manager *m = report->manager;
    int64_t start_ms = NEVER_MS, end_ms = NEVER_MS;
    report->now_ms = report->now_ms ? report->now_ms : m->clock.wall_ms();
    if (job && job_is_waiting(job))
        start_ms = snapshot_expected_start_ms(&report->snapshot, m, job);
    if (job && (start_ms != NEVER_MS || job->state == JOB_RUNNING)) {
        estimate_observe(job->submission->queue, report->now_ms);
        end_ms = estimate_end_ms(&job->entry, job->attempt ? job->attempt->started_ms : start_ms,
                                 report->now_ms);
    }
    json_object_set_new(object, "expected_start",
                        json_time(start_ms == NEVER_MS ? UNKNOWN : start_ms));
    json_object_set_new(object, "expected_end", json_time(end_ms == NEVER_MS ? UNKNOWN : end_ms));
}

static void add_details(const struct report *report, const struct job *job,
                        const struct request *request, const struct grant *grant,
                        bool shows_private, json_t *object)
{
    job_spec_add_details(&report->spec, job ? request : NULL, shows_private, object);
    if (grant->task_count)
        json_object_set_new(object, "tasks", grant_tasks_to_json(report->manager, grant, request));
    if (job && (job->submission->unmet_count || job->deferred))
        json_object_set_new(object, "waits_for",
                            json_string(job->submission->unmet_count ? "job" : "time"));
}

/* `id` is the row's, or that of its whole array. */
static json_t *row_to_json(struct report *report, const struct job_row *row, struct job_id id,
                           struct error *err)
{
    const struct caller *caller = &report->rpc->caller;
    const struct job *job = job_find(report->manager, row->id);
    const struct job_spec *spec = spec_of(report, row);
    bool shows_private = caller->is_admin || caller->uid == row->submission.owner;
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, row->status.attempt);
    AUTO_JSON json_t *request_json = job ? NULL : json_loads(row->submission.request, 0, NULL);
    AUTO_REQUEST struct request *stored = job ? NULL : request_from_json(request_json, NULL);
    const struct request *request = job ? job_request(job) : stored;
    report->bytes += 2 * strlen(row->submission.spec) + strlen(row->submission.request) +
                     (row->line ? 2 * strlen(row->line) : 0);

    AUTO_JSON json_t *object = summarise(report, row, job);
    add_attempt(report->manager, &record, row->status.state, object);
    add_request(request, object);
    add_sched(&spec->sched, object);
    add_estimates(report, job, object);
    json_object_set_new(object, "inside", job_id_to_json(spec->client.parent));
    if (shows_private)
        add_command(report, row, id, &record.grant, object);
    for (size_t i = 0; !shows_private && i < ARRAY_LEN(job_private_keys); i++)
        json_object_set_new(object, job_private_keys[i], json_null());
    if (rpc_flag(report->rpc, "detail"))
        add_details(report, job, request, &record.grant, shows_private, object);
    return add_progress(report, row, &record, object, err) < 0 ? NULL : TAKE(object);
}

struct lookup {
    struct report *report;
    struct job_id id;
    json_t *object;
};

static int take_row(const struct job_row *row, void *context, struct error *err)
{
    struct lookup *lookup = context;
    lookup->object = row_to_json(lookup->report, row, lookup->id, err);
    return lookup->object ? 0 : -1;
}

static json_t *look_up(struct report *report, struct job_id row_id, struct job_id id,
                       struct error *err)
{
    struct lookup lookup = {report, .id = id};
    struct job_filter filter = job_filter_id(row_id);
    filter.last = row_id;
    if (store_each(report->manager->store, &filter, take_row, &lookup, err) == 0 && !lookup.object)
        no_such_job(id, err);
    return lookup.object;
}

json_t *report_job(struct report *report, struct job_id id, struct error *err)
{
    return look_up(report, id, id, err);
}

static json_t *members_to_json(const struct tally *tally)
{
    json_t *members = json_object();
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++) {
        if (tally->in_state[state])
            json_object_set_new(members, job_state_name(state),
                                json_integer(tally->in_state[state]));
    }
    return members;
}

json_t *report_array(struct report *report, struct job_id member, struct error *err)
{
    static const char *const of_one_member[] = {
        "exit_code", "signal",     "reason",          "started_at",   "ended_at",
        "log",       "retried_as", "peak_memory_mib", "parameters",   "line",
        "deadline",  "pid",        "attempt",         "preempted_by", "expected_end"};
    struct job_id id = job_id_whole(member.number);
    const struct submission *submission = submission_find(report->manager, id.number);
    struct tally tally = submission ? submission->tally : (struct tally){0};
    AUTO_JSON json_t *object = look_up(report, member, id, err);
    if (!object ||
        (!submission && store_tally(report->manager->store, id, tally.in_state, err) < 0))
        return NULL;
    json_object_set(object, "member_reason", json_object_get(object, "reason"));
    for (size_t i = 0; i < ARRAY_LEN(of_one_member); i++)
        json_object_set_new(object, of_one_member[i], json_null());
    if (tally_state(&tally) == JOB_DONE)
        json_object_set_new(object, "exit_code", json_integer(0));
    json_object_update_new(object,
                           json_pack("{so so ss s[] s[] s[] s[] so so?}", "id", job_id_to_json(id),
                                     "name", json_from_bytes(report->spec.name), "state",
                                     job_state_name(tally_state(&tally)), "gpus", "hosts",
                                     "attempts", "preempted", "members", members_to_json(&tally),
                                     "grid", grid_to_json(&report->spec.exec.grid)));
    return TAKE(object);
}

struct page {
    struct report *report;
    const struct selector *selector;
    json_t *jobs;
    size_t rows;
    int64_t last_number; /* of the last job that was added */
    struct job_id next;  /* number 0 until the page is full */
};

static int add_to_page(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if (json_array_size(page->jobs) == PAGE_JOBS || page->report->bytes > PAGE_BYTES ||
        page->rows++ == PAGE_ROWS) {
        page->next = row->id;
        return error_set(err, ERROR_NONE, "the page is full");
    }
    bool is_repeat =
        rpc_flag(page->report->rpc, "first_members") && row->id.number == page->last_number;
    if (is_repeat || !selector_matches_row(page->selector, page->report->manager, row))
        return 0;
    page->last_number = row->id.number;
    json_t *object = row_to_json(page->report, row, row->id, err);
    return object ? json_array_append_new(page->jobs, object) : -1;
}

int report_page(struct report *report, struct job_filter *filter, const struct selector *selector,
                json_t *jobs, struct error *err)
{
    struct page page = {report, selector, .jobs = jobs};
    int result = store_each(report->manager->store, filter, add_to_page, &page, err);
    if (!page.next.number)
        return result;
    filter->first = page.next;
    return 1;
}

bool report_is_full(const struct report *report)
{
    return report->bytes > PAGE_BYTES;
}

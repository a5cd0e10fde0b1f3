#include "manager/notify.h"

#include "base/alloc.h"
#include "job/record.h"
#include "manager/events.h"
#include "request/mask.h"

#define NAMESPACE "notify"

static void add_due(struct manager *m, int64_t number)
{
    *ARRAY_PUSH(m->notify_due, m->notify_due_count) = number;
    m->notify_is_new = true;
}

static void recover_note(const char *number, const char *value, void *m)
{
    (void)value;
    add_due(m, strtoll(number, NULL, 10));
}

int notify_recover(struct manager *m, struct error *err)
{
    return store_kv_each(m->store, NAMESPACE, recover_note, m, err);
}

int notify_expect(struct manager *m, int64_t number, const struct job_spec *spec, struct error *err)
{
    if (!spec->exec.notify)
        return 0;
    return store_kv_put(m->store, NAMESPACE, job_id_label(job_id_whole(number)).text, "owed", err);
}

void notify_on_event(void *context, enum job_event_kind kind, const struct job *job)
{
    const struct submission *submission = job->submission;
    if (kind == JOB_CHANGED_STATE && submission->notifies && !submission->live_count)
        add_due(context, submission->number);
}

/* Of a submission's jobs, the last to end has its latest description. */
struct last_end {
    struct job_id id;
    int64_t ended_ms;
    struct tally tally;
};

static int find_last(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct last_end *last = context;
    last->tally.in_state[row->status.state]++;
    if (row->status.ended_ms >= last->ended_ms)
        *last = (struct last_end){row->id, row->status.ended_ms, last->tally};
    return 0;
}

static int describe(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct job_launch *launch = context;
    const struct job_status *status = &row->status;
    launch->id = row->id;
    IGNORE(job_row_spec(row, &launch->spec, NULL));
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, status->attempt);
    AUTO_FREE char *uuids = mask_write_uuids(&record.grant);
    launch->event = event_of_spec("job_end", row->id, &launch->spec, status->state, status->reason);
    return json_object_update_new(
        launch->event,
        json_pack("{so so so}", "exit_code", json_known(status->exit_code), "gpus",
                  json_nonempty(uuids), "host",
                  json_from_bytes(record.grant.task_count ? record.grant.tasks->host : NULL)));
}

static json_t *event_of_array(const struct job_launch *launch, const struct tally *tally)
{
    int64_t total = tally_total(tally), unsuccessful = total - tally->in_state[JOB_DONE];
    AUTO_FREE char *reason = xasprintf("%lld of its %lld members did not succeed",
                                       (long long)unsuccessful, (long long)total);
    return event_of_spec("job_end", job_id_whole(launch->id.number), &launch->spec,
                         tally_state(tally), unsuccessful ? reason : NULL);
}

/* Leaves `launch` with no command if the submission has been pruned. */
static int load(struct manager *m, int64_t number, struct job_launch *launch)
{
    struct last_end last = {.id = NO_JOB};
    struct job_filter filter = job_filter_id(job_id_whole(number));
    if (store_each(m->store, &filter, find_last, &last, NULL) < 0)
        return -1;
    if (!last.id.number)
        return 0;
    filter = job_filter_id(last.id);
    if (store_each(m->store, &filter, describe, launch, NULL) < 0)
        return -1;
    if (last.id.index != NO_INDEX) {
        json_decref(launch->event);
        launch->event = event_of_array(launch, &last.tally);
    }
    event_prepare_for_hook(m, launch->event);
    return store_environment(m->store, number, &launch->environment, NULL);
}

/* Returns false if it is still due. */
static bool hand_over(struct manager *m, int64_t number)
{
    struct label key = job_id_label(job_id_whole(number));
    AUTO_TEXT struct text owed = {0};
    if (submission_find(m, number))
        return true; /* it will be due again when it ends */
    if (store_kv_get(m->store, NAMESPACE, key.text, &owed, NULL) < 0)
        return false;
    AUTO_LAUNCH struct job_launch launch = JOB_LAUNCH_INIT;
    if (owed.length &&
        (load(m, number, &launch) < 0 ||
         (launch.spec.exec.notify && !m->executor->ops->notify(m->executor, &launch))))
        return false;
    IGNORE(store_kv_put(m->store, NAMESPACE, key.text, NULL, NULL));
    store_want_sync(m->store);
    return true;
}

void notify_hand_over(struct manager *m)
{
    size_t kept = 0;
    for (size_t i = 0; i < m->notify_due_count; i++) {
        if (!hand_over(m, m->notify_due[i]))
            m->notify_due[kept++] = m->notify_due[i];
    }
    m->notify_due_count = kept;
    m->notify_is_new = false;
}

#include "manager/wait.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "manager/pruned_ends.h"
#include "store/loss.h"

#define NAMESPACE "waited_for_all"
#define NAMED_MOST 20
#define IDS_MOST 100000

/* A request that sleeps until one job or array ends, or if `id` is NO_JOB, any job of its caller.
 */
struct waiter {
    struct rpc_watch connection;
    struct job_id id;

    LIST_ENTRY(waiter) link;
};

struct verdicts {
    json_t *named;
    int64_t count, seen;
    bool all;
    int64_t began_ms; /* of a wait for all */
};

static void waiter_free(struct waiter *waiter)
{
    rpc_detach(&waiter->connection);
    LIST_REMOVE(waiter, link);
    free(waiter);
}

static void on_close(struct rpc_watch *watch, enum rpc_close how)
{
    (void)how;
    waiter_free(CONTAINER_OF(watch, struct waiter, connection));
}

static int sleep_until_end(struct manager *m, struct rpc *rpc, struct job_id id)
{
    struct waiter *waiter = xcalloc(1, sizeof *waiter);
    waiter->id = id;
    rpc_attach(rpc, &waiter->connection, on_close);
    LIST_INSERT_HEAD(&m->waiters, waiter, link);
    return RPC_ASLEEP;
}

void wait_on_event(void *context, enum job_event_kind kind, const struct job *job)
{
    struct manager *m = context;
    if (kind != JOB_CHANGED_STATE || !job_state_ended(job->state))
        return;
    const struct submission *submission = job->submission;
    struct waiter *waiter;
    LIST_FOREACH (waiter, &m->waiters, link) {
        struct rpc *rpc = waiter->connection.rpc;
        if (job_id_equal(waiter->id, job->entry.id) ||
            (waiter->id.number == submission->number && !submission->live_count) ||
            (!waiter->id.number && rpc->caller.uid == submission->owner->uid)) {
            rpc_wake(rpc);
        }
    }
}

void wait_list_awaited(const struct manager *m, struct map *awaited)
{
    struct waiter *waiter;
    LIST_FOREACH (waiter, &m->waiters, link) {
        const json_t *ids = json_object_get(waiter->connection.rpc->request.body, "ids");
        struct job_id id;
        for (size_t i = 0; i < json_array_size(ids); i++) {
            if (job_id_from_json(json_array_get(ids, i), &id, NULL) == 0)
                map_put(awaited, job_id_label(job_id_whole(id.number)).text, waiter);
        }
    }
}

static int add_unsuccessful(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct verdicts *verdicts = context;
    const struct job_status *status = &row->status;
    verdicts->seen++;
    /* A wait for all leaves out what its caller has seen or done: runs, and earlier cancels. */
    bool known = verdicts->all &&
                 (row->submission.foreground ||
                  (status->state == JOB_CANCELLED && status->ended_ms < verdicts->began_ms));
    if (status->state != JOB_DONE && !known && verdicts->count++ < NAMED_MOST)
        json_array_append_new(verdicts->named, unsuccessful_to_json(row));
    return 0;
}

static int judge_ids(struct manager *m, const json_t *ids, struct verdicts *verdicts,
                     struct error *err)
{
    AUTO_JSON json_t *judged = json_object();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        struct job_id id;
        if (job_id_from_json(json_array_get(ids, i), &id, err) < 0)
            return -1;
        if (json_object_get(judged, job_id_label(id).text))
            continue;
        json_object_set_new(judged, job_id_label(id).text, json_true());
        struct job_filter filter = job_filter_id(id);
        verdicts->seen = 0;
        if (store_each(m->store, &filter, add_unsuccessful, verdicts, err) < 0)
            return -1;
        if (!verdicts->seen)
            return error_set(err, ERROR_NOT_FOUND, "job %s has been pruned, so its end is unknown",
                             job_id_label(id).text);
    }
    return 0;
}

static int wait_for_ids(struct manager *m, struct rpc *rpc, struct verdicts *verdicts,
                        struct error *err)
{
    const json_t *ids = json_object_get(rpc->request.body, "ids");
    struct job_id id;
    if (json_array_size(ids) > IDS_MOST)
        return error_set(err, ERROR_INVALID, "more than %d ids; 'wait --all' takes any number",
                         IDS_MOST);
    /* A mistyped id is reported now, not after the others have ended. */
    for (size_t i = 0; !rpc->began_ms && i < json_array_size(ids); i++) {
        if (job_id_from_json(json_array_get(ids, i), &id, err) < 0 ||
            id_check_known(m, id, err) < 0)
            return -1;
    }
    rpc->began_ms = m->clock.wall_ms();
    for (; rpc->cursor < json_array_size(ids); rpc->cursor++) {
        if (job_id_from_json(json_array_get(ids, rpc->cursor), &id, err) < 0)
            return -1;
        if (id_is_live(m, id))
            return sleep_until_end(m, rpc, id);
    }
    return judge_ids(m, ids, verdicts, err);
}

/* Sets *from_ms to the earliest end that this wait answers for.
 *
 * The stored value is the time of the last wait, when that wait began, and its own `from_ms`. The
 * last two are for a client that sends its wait again, having missed the answer. */
static int read_last_wait(struct manager *m, const char *key, int64_t began_ms, int64_t *from_ms,
                          struct error *err)
{
    AUTO_TEXT struct text stored = {0};
    if (store_kv_get(m->store, NAMESPACE, key, &stored, err) < 0)
        return -1;
    char *rest = NULL;
    int64_t last_ms = strtoll(text_get(&stored), &rest, 10);
    bool is_repeat = *rest && strtoll(rest, &rest, 10) == began_ms;
    *from_ms = is_repeat ? strtoll(rest, NULL, 10) : MIN(last_ms, began_ms);
    return 0;
}

static int add_pruned(struct manager *m, uid_t owner, enum pruned_kind kind, int64_t from_ms,
                      struct verdicts *verdicts, struct error *err)
{
    struct pruned_end end;
    int result = pruned_ends_load(m, owner, kind, &end, err);
    AUTO_JSON json_t *last = end.last;
    if (last && end.ended_ms >= from_ms && verdicts->count++ < NAMED_MOST)
        json_array_append(verdicts->named, last);
    return result;
}

/* A job cannot wait for itself, or for the jobs that it runs inside. */
static int64_t count_enclosing_jobs(const struct manager *m, const struct rpc *rpc)
{
    const char *tokens = json_get_string(rpc->request.body, "tokens", "");
    int64_t count = 0;
    const struct job *job;
    TAILQ_FOREACH (job, &m->active, link)
        count += job->submission->owner->uid == rpc->caller.uid &&
                 strstr(tokens, job->attempt->record.token);
    return count;
}

/* Like a shell's `wait`, this answers for every job since the last such wait, so a job that fails
 * before the wait begins is not missed. */
static int wait_for_all(struct manager *m, struct rpc *rpc, struct verdicts *verdicts,
                        struct error *err)
{
    if (user_get(m, rpc->caller.uid)->live_jobs > count_enclosing_jobs(m, rpc))
        return sleep_until_end(m, rpc, NO_JOB);
    verdicts->all = true;
    verdicts->began_ms = json_get_integer(rpc->request.body, "since_ms", 0);
    uid_t uid = rpc->caller.uid;
    AUTO_FREE char *key = xasprintf("%u", uid);
    struct job_filter filter = job_filter_all();
    filter.owner = uid;
    filter.unsuccessful_only = true;
    struct store_loss loss;
    if (store_loss_read(m->store, &loss, err) < 0 ||
        read_last_wait(m, key, verdicts->began_ms, &filter.ended_from_ms, err) < 0 ||
        add_pruned(m, uid, PRUNED_FAILED, filter.ended_from_ms, verdicts, err) < 0 ||
        add_pruned(m, uid, PRUNED_CANCELLED, verdicts->began_ms, verdicts, err) < 0 ||
        store_each(m->store, &filter, add_unsuccessful, verdicts, err) < 0)
        return -1;
    AUTO_FREE char *value = xasprintf("%" PRId64 " %" PRId64 " %" PRId64, m->clock.wall_ms() + 1,
                                      verdicts->began_ms, filter.ended_from_ms);
    IGNORE(store_kv_put(m->store, NAMESPACE, key, value, NULL));

    if (loss.jobs_missing && loss.found_ms >= verdicts->began_ms && rpc_flag(rpc, "resent"))
        return error_set(err, ERROR_NOT_FOUND, "how your jobs ended is not known: %s", loss.text);
    if (loss.jobs_missing && loss.found_ms >= filter.ended_from_ms)
        rpc_notice(rpc, "%s", loss.text);
    return 0;
}

int handle_wait(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_JSON json_t *named = json_array();
    struct verdicts verdicts = {.named = named};
    struct rpc_watch *slept = rpc_find_watch(rpc, on_close);
    if (slept)
        waiter_free(CONTAINER_OF(slept, struct waiter, connection));
    int result = (rpc_flag(rpc, "all") ? wait_for_all : wait_for_ids)(m, rpc, &verdicts, err);
    if (result != 0)
        return result;
    return json_object_update_new(rpc->reply.body, json_pack("{sO sI}", "unsuccessful", named,
                                                             "count", (json_int_t)verdicts.count));
}

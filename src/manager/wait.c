#include "manager/wait.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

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
    char key[16];
    int64_t last_wait_ms;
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
    for (struct waiter *waiter = LIST_FIRST(&m->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        struct rpc *rpc = waiter->connection.rpc;
        if (job_id_equal(waiter->id, job->entry.id) ||
            (waiter->id.number == submission->number && !submission->live_count) ||
            (!waiter->id.number && rpc->caller.uid == submission->owner->uid)) {
            rpc_wake(rpc);
            waiter_free(waiter);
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
        json_array_append_new(verdicts->named,
                              json_pack("{ss ss so}", "id", job_id_label(row->id).text, "state",
                                        job_state_name(status->state), "reason",
                                        json_from_bytes(status->reason)));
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

static void read_last_wait(const char *key, const char *value, void *context)
{
    struct verdicts *verdicts = context;
    if (string_equal(key, verdicts->key))
        verdicts->last_wait_ms = strtoll(value, NULL, 10);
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
    snprintf(verdicts->key, sizeof verdicts->key, "%u", rpc->caller.uid);
    if (store_kv_each(m->store, NAMESPACE, read_last_wait, verdicts, err) < 0)
        return -1;
    struct job_filter filter = job_filter_all();
    filter.owner = rpc->caller.uid;
    filter.unsuccessful_only = true;
    filter.ended_from_ms = MIN(verdicts->last_wait_ms, verdicts->began_ms);
    if (store_each(m->store, &filter, add_unsuccessful, verdicts, err) < 0)
        return -1;
    AUTO_FREE char *now = xasprintf("%" PRId64, m->clock.wall_ms() + 1);
    IGNORE(store_kv_put(m->store, NAMESPACE, verdicts->key, now, NULL));
    return 0;
}

int handle_wait(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO_JSON json_t *named = json_array();
    struct verdicts verdicts = {.named = named};
    int result = (rpc_flag(rpc, "all") ? wait_for_all : wait_for_ids)(m, rpc, &verdicts, err);
    if (result != 0)
        return result;
    return json_object_update_new(rpc->reply.body, json_pack("{sO sI}", "unsuccessful", named,
                                                             "count", (json_int_t)verdicts.count));
}

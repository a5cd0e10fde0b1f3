#include "daemon/desk/wait.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/host/run.h"
#include "daemon/operations.h"
#include "daemon/users.h"

#define TOPIC "waited_for_all"
#define NAMED_MOST 20
#define IDS_MOST 100000

struct outcome {
    json_t *named;
    int64_t count, seen;
    bool all;
    int64_t began_ms; /* of a wait for all */
    char key[16];
    int64_t last_wait_ms;
};

static int add_unsuccessful(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct outcome *outcome = context;
    const struct progress_row *progress = &row->progress;
    outcome->seen++;
    /* A wait for all leaves out what its caller has seen or done: runs, and earlier cancels. */
    bool known = outcome->all &&
                 (row->submission.foreground ||
                  (progress->state == JOB_CANCELLED && progress->ended_ms < outcome->began_ms));
    if (progress->state != JOB_DONE && !known && outcome->count++ < NAMED_MOST)
        json_array_append_new(outcome->named,
                              json_pack("{ss ss so}", "id", job_id_label(row->id).text, "state",
                                        job_state_name(progress->state), "reason",
                                        json_from_bytes(progress->reason)));
    return 0;
}

static int wait_for_ids(struct call *call, struct outcome *outcome, struct error *err)
{
    struct daemon *d = call->daemon;
    const json_t *ids = json_object_get(call->request.body, "ids");
    struct job_id id;
    if (json_array_size(ids) > IDS_MOST)
        return error_set(err, ERROR_INVALID, "more than %d ids; 'wait --all' takes any number",
                         IDS_MOST);
    /* A mistyped id is reported now, not after the others have ended. */
    for (size_t i = 0; !call->began_ms && i < json_array_size(ids); i++) {
        if (id_from_json(json_array_get(ids, i), &id, err) < 0 || id_check_known(d, id, err) < 0)
            return -1;
    }
    call->began_ms = clock_wall_ms();
    for (; call->cursor < json_array_size(ids); call->cursor++) {
        if (id_from_json(json_array_get(ids, call->cursor), &id, err) < 0)
            return -1;
        if (id_is_live(d, id))
            return CALL_AGAIN;
    }
    AUTO_JSON json_t *judged = json_object();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (id_from_json(json_array_get(ids, i), &id, err) < 0)
            return -1;
        if (json_object_get(judged, job_id_label(id).text))
            continue;
        json_object_set_new(judged, job_id_label(id).text, json_true());
        struct job_filter filter = job_filter_id(id);
        outcome->seen = 0;
        if (store_each(d->store, &filter, add_unsuccessful, outcome, err) < 0)
            return -1;
        if (!outcome->seen)
            return error_set(err, ERROR_NOT_FOUND, "job %s has been pruned, so its end is unknown",
                             job_id_label(id).text);
    }
    return 0;
}

static void read_last_wait(const char *key, const char *value, void *context)
{
    struct outcome *outcome = context;
    if (string_equal(key, outcome->key))
        outcome->last_wait_ms = strtoll(value, NULL, 10);
}

/* Like a shell's `wait`, it answers for every job since the last such wait, so a job that fails
 * before the wait begins is not missed. */
static int wait_for_all(struct call *call, struct outcome *outcome, struct error *err)
{
    struct daemon *d = call->daemon;
    const json_t *body = call->request.body;
    int64_t others = user_get(d, call->peer.uid)->live_jobs;
    const struct run *around = run_of_tokens(d, json_get_string(body, "tokens", NULL));
    for (const struct job *job = around ? around->job : NULL; job; job = job->submission->parent)
        others--; /* a job cannot wait for itself */
    if (others > 0)
        return CALL_AGAIN;

    outcome->all = true;
    outcome->began_ms = json_get_integer(body, "since_ms", 0);
    snprintf(outcome->key, sizeof outcome->key, "%u", call->peer.uid);
    if (store_each_note(d->store, TOPIC, read_last_wait, outcome, err) < 0)
        return -1;
    struct job_filter filter = job_filter_all();
    filter.owner = call->peer.uid;
    filter.unsuccessful_only = true;
    filter.ended_from_ms = MIN(outcome->last_wait_ms, outcome->began_ms);
    if (store_each(d->store, &filter, add_unsuccessful, outcome, err) < 0)
        return -1;
    AUTO_FREE char *now = xasprintf("%" PRId64, clock_wall_ms() + 1);
    IGNORE(store_put_note(d->store, TOPIC, outcome->key, now, NULL));
    return 0;
}

int op_wait(struct call *call, struct error *err)
{
    AUTO_JSON json_t *named = json_array();
    struct outcome outcome = {.named = named};
    int result = json_get_bool(call->request.body, "all") ? wait_for_all(call, &outcome, err)
                                                          : wait_for_ids(call, &outcome, err);
    if (result != 0)
        return result;
    return json_object_update_new(call->reply.body, json_pack("{sO sI}", "unsuccessful", named,
                                                              "count", (json_int_t)outcome.count));
}

/* The request that submits an ended job again. */
#include "base/alloc.h"
#include "manager/admit.h"
#include "manager/handlers.h"
#include "request/flags.h"
#include "request/request_json.h"

struct retry {
    struct manager *manager;
    const struct rpc *rpc;
    struct new_submission *incoming;
    bool found;
    struct job_id last; /* of the jobs that are retried */
    char *terms;        /* its priority, name and request */
    bool members_differ;
};

static void retry_clear(struct retry *retry)
{
    free(retry->terms);
}

static void note_terms(struct retry *retry, const struct submission_row *row)
{
    char *terms = xasprintf("%d %s %s", row->priority, row->name, row->request);
    retry->members_differ =
        retry->members_differ || (retry->terms && !string_equal(terms, retry->terms));
    free(retry->terms);
    retry->terms = terms;
}

static int select_job(const struct job_row *row, void *context, struct error *err)
{
    struct retry *retry = context;
    enum job_state state = row->status.state;
    if (user_check_owner(retry->manager, &retry->rpc->caller, row->submission.owner, "retry it",
                         row->id, err) < 0)
        return -1;
    if (row->submission.foreground)
        return error_set(err, ERROR_REFUSED,
                         "job %s ran in the foreground, so only you can run it again",
                         job_id_label(row->id).text);
    retry->found = true;
    retry->incoming->spec.owner = row->submission.owner;
    if (rpc_flag(retry->rpc, "failed") && (!job_state_failed(state) || row->retried_as != UNKNOWN))
        return 0;
    if (!job_state_ended(state))
        return error_set(err, ERROR_REFUSED, "job %s has not ended; it is %s",
                         job_id_label(row->id).text, job_state_name(state));
    retry->last = row->id;
    note_terms(retry, &row->submission);
    *ARRAY_PUSH(retry->incoming->indexes, retry->incoming->count) = row->id.index;
    if (row->line)
        strings_add(&retry->incoming->lines, row->line);
    return 0;
}

static int select_id(struct retry *retry, struct job_id id, struct error *err)
{
    struct job_filter filter = job_filter_id(id);
    retry->found = false;
    if (store_each(retry->manager->store, &filter, select_job, retry, err) < 0)
        return -1;
    return retry->found ? 0 : no_such_job(id, err);
}

/* The request's "members", such as "1,4,9", narrows an array. */
static int select_jobs(struct retry *retry, struct job_id id, struct error *err)
{
    const char *members = json_get_string(retry->rpc->request.body, "members", NULL);
    if (!members)
        return select_id(retry, id, err);
    size_t count = 0;
    AUTO_FREE int *indexes = array_parse(members, &count, err);
    for (size_t i = 0; indexes && i < count; i++) {
        if (select_id(retry, (struct job_id){id.number, indexes[i]}, err) < 0)
            return -1;
    }
    return indexes ? 0 : -1;
}

static void name_jobs(struct rpc *rpc, const struct new_submission *incoming)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < incoming->count; i++)
        json_array_append_new(
            ids, job_id_to_json((struct job_id){incoming->retry_of, incoming->indexes[i]}));
    json_object_update_new(rpc->reply.body, json_pack("{so so}", "retry_of", ids, "name",
                                                      json_from_bytes(incoming->spec.name)));
}

static int copy_description(const struct job_row *row, void *context, struct error *err)
{
    struct new_submission *incoming = context;
    AUTO_JSON json_t *request = json_loads(row->submission.request, 0, NULL);
    incoming->request = request_from_json(request, err);
    return incoming->request ? job_row_spec(row, &incoming->spec, err) : -1;
}

/* If the array was altered, its later members have the newer description. */
static int copy_submission(struct manager *m, struct job_id id, struct new_submission *incoming,
                           struct error *err)
{
    struct job_filter filter = job_filter_id(id);
    if (store_each(m->store, &filter, copy_description, incoming, err) < 0 ||
        store_script(m->store, id.number, &incoming->script, err) < 0)
        return -1;
    incoming->retry_of = id.number;
    incoming->spec.sched.after_count = 0;
    return store_environment(m->store, id.number, &incoming->environment, err);
}

int handle_retry(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    AUTO_NEW_SUBMISSION struct new_submission incoming = NEW_SUBMISSION_INIT;
    AUTO(retry_clear) struct retry retry = {m, rpc, .incoming = &incoming};
    if (select_jobs(&retry, id, err) < 0)
        return -1;
    int answered = admit_again(m, rpc, incoming.spec.owner, err);
    if (answered)
        return MIN(answered, 0);
    if (incoming.count == 0) {
        rpc_notice(rpc, "job %s has no failure left to retry", job_id_label(id).text);
        return 0;
    }
    if (retry.members_differ)
        rpc_notice(rpc,
                   "its members were not all alike, and each is retried as job %s was; 'gpulot "
                   "requeue' keeps each as it is",
                   job_id_label(retry.last).text);
    if (copy_submission(m, retry.last, &incoming, err) < 0 ||
        admit_read_change(rpc, &incoming.spec, err) < 0 ||
        admit_read_flags(rpc, incoming.request, err) < 0)
        return -1;
    admit_renew_credential(&rpc->caller, &incoming.spec);
    incoming.held = rpc_flag(rpc, "held");
    if (rpc_flag(rpc, "dry_run"))
        name_jobs(rpc, &incoming);
    return admit(m, rpc, &incoming, err);
}

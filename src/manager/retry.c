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
};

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
    *ARRAY_PUSH(retry->incoming->indexes, retry->incoming->count) = row->id.index;
    if (row->line)
        strings_add(&retry->incoming->lines, row->line);
    return 0;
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

/* The stored groups may be ones that the owner has since left. */
static void renew_credential(const struct caller *caller, struct job_spec *spec)
{
    if (caller->uid == spec->owner && caller->credential.present &&
        string_equal(caller->host, spec->origin.host))
        credential_copy(&spec->credential, &caller->credential);
    else
        credential_forget_groups(&spec->credential);
}

/* `json` is a list of [name, value or null]. */
static int change_request(const json_t *json, struct request *request, struct error *err)
{
    size_t count = json_array_size(json);
    AUTO_FREE struct flag *flags = xcalloc(count, sizeof *flags);
    for (size_t i = 0; i < count; i++) {
        const json_t *pair = json_array_get(json, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        flags[i] = (struct flag){name ? name : "", json_string_value(json_array_get(pair, 1))};
    }
    return request_apply_flags(request, flags, count, err);
}

int handle_retry(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    AUTO_NEW_SUBMISSION struct new_submission incoming = NEW_SUBMISSION_INIT;
    struct retry retry = {m, rpc, .incoming = &incoming};
    struct job_filter filter = job_filter_id(id);
    if (store_each(m->store, &filter, select_job, &retry, err) < 0)
        return -1;
    if (!retry.found)
        return no_such_job(id, err);
    int answered = admit_again(m, rpc, incoming.spec.owner, err);
    if (answered)
        return MIN(answered, 0);
    if (incoming.count == 0) {
        rpc_notice(rpc, "job %s has no failure left to retry", job_id_label(id).text);
        return 0;
    }
    if (copy_submission(m, retry.last, &incoming, err) < 0 ||
        admit_read_change(rpc, &incoming.spec, err) < 0 ||
        change_request(json_object_get(rpc->request.body, "flags"), incoming.request, err) < 0)
        return -1;
    renew_credential(&rpc->caller, &incoming.spec);
    incoming.held = rpc_flag(rpc, "held");
    return admit(m, rpc, &incoming, err);
}

/* The requests for a job's log and environment, which only its owner and administrators may see. */
#include "base/alloc.h"
#include "manager/handlers.h"

struct own_job {
    struct manager *manager;
    const struct rpc *rpc;
    const char *deed;
    struct job_id id;
    bool found, is_array;
    char *output;
    struct strings hosts;         /* of its last attempt */
    struct strings earlier_hosts; /* on which its other attempts began, the most recent last */
};

static void own_job_clear(struct own_job *own)
{
    free(own->output);
    strings_clear(&own->hosts);
    strings_clear(&own->earlier_hosts);
}

static void note_attempt(int number, const struct job_status *status, void *context)
{
    (void)number;
    struct own_job *own = context;
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, status->attempt);
    if (!record.grant.task_count)
        return;
    AUTO_STRINGS struct strings earlier = {0};
    if (own->hosts.count)
        strings_add(&own->earlier_hosts, own->hosts.items[0]);
    for (size_t i = 0; i < own->earlier_hosts.count; i++) {
        if (!string_equal(own->earlier_hosts.items[i], record.grant.tasks->host))
            strings_add(&earlier, own->earlier_hosts.items[i]);
    }
    SWAP(own->earlier_hosts, earlier);
    strings_clear(&own->hosts);
    grant_hosts(&record.grant, &own->hosts);
}

static int check_own_job(const struct job_row *row, void *context, struct error *err)
{
    struct own_job *own = context;
    if (user_check_owner(own->manager, &own->rpc->caller, row->submission.owner, own->deed, own->id,
                         err) < 0)
        return -1;
    if (row->progress &&
        store_each_attempt(own->manager->store, row->id, RETRIES_MAX, note_attempt, own, err) < 0)
        return -1;
    note_attempt(0, &row->status, own);
    /* On its other hosts, a foreground job runs in the background. */
    const char *host = json_get_string(own->rpc->request.body, "host", NULL);
    bool on_first = !host || !own->hosts.count || string_equal(host, own->hosts.items[0]);
    if (row->submission.foreground && on_first)
        return error_set(err, ERROR_REFUSED,
                         "job %s is a 'gpulot run', which has its caller's output and environment",
                         job_id_label(row->id).text);
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    IGNORE(job_row_spec(row, &spec, NULL));
    own->output = job_spec_path(&spec, row->id, spec.exec.output);
    own->found = true;
    own->is_array = row->id.index != own->id.index;
    own->id = row->id;
    return 0;
}

static int find_own_job(struct own_job *own, struct error *err)
{
    if (rpc_job_id(own->rpc, &own->id, err) < 0)
        return -1;
    struct job_filter filter = job_filter_id(own->id);
    filter.limit = 1;
    if (store_each(own->manager->store, &filter, check_own_job, own, err) < 0)
        return -1;
    return own->found ? 0 : no_such_job(own->id, err);
}

int handle_log(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO(own_job_clear) struct own_job own = {m, rpc, .deed = "read its log"};
    if (find_own_job(&own, err) < 0)
        return -1;
    if (own.is_array)
        return error_set(err, ERROR_INVALID, "that is an array; name one member, such as %s",
                         job_id_label(own.id).text);
    const char *first = own.hosts.count ? own.hosts.items[0] : NULL;
    const char *host = first ? json_get_string(rpc->request.body, "host", first) : NULL;
    if (host && !strings_contain(&own.hosts, host) && !strings_contain(&own.earlier_hosts, host)) {
        AUTO_FREE char *hosts = strings_join(&own.hosts, ", ");
        return error_set(err, ERROR_NOT_FOUND, "job %s has no log on %.80s; its hosts are %s",
                         job_id_label(own.id).text, host, hosts);
    }
    const struct job *job = job_find(m, own.id);
    return json_object_update_new(rpc->reply.body,
                                  json_pack("{sb sb so so ss?}", "ended", !job, "waiting",
                                            job && job_is_waiting(job) && !first, "earlier_hosts",
                                            json_from_strings(&own.earlier_hosts), "path",
                                            json_from_bytes(own.output), "host", host));
}

int handle_environment(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO(own_job_clear) struct own_job own = {m, rpc, .deed = "read its environment"};
    if (find_own_job(&own, err) < 0)
        return -1;
    return store_environment(m->store, own.id.number, &rpc->reply.attachment, err);
}

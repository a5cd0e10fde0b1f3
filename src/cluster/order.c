#include "cluster/order.h"

#include "base/alloc.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/detail.h"
#include "request/grant_json.h"

struct filling {
    struct daemon *daemon;
    const struct job *job;
    json_t *order;
};

static int fill_from_row(const struct job_row *row, void *context, struct error *err)
{
    const struct filling *filling = context;
    const struct job *job = filling->job;
    AUTO_JSON json_t *terms = json_loads(row->submission.terms, 0, NULL);
    json_t *who =
        json_pack("{sI sO* sO* sO*}", "uid", (json_int_t)row->submission.owner, "name",
                  json_object_get(terms, "origin_name"), "from", json_object_get(terms, "origin"),
                  "user", json_object_get(terms, "user"));
    json_object_update_new(filling->order,
                           json_pack("{so so ss ss so}", "who", who, "job_name",
                                     json_from_bytes(row->submission.name), "request",
                                     row->submission.request, "terms", row->submission.terms,
                                     "line", json_from_bytes(row->line)));
    if (!job->submission->tagged)
        return 0;
    AUTO_FREE char *script = NULL;
    if (store_script(filling->daemon->store, row->id.number, &script, err) < 0)
        return -1;
    json_t *tasks = detail_tasks(filling->daemon, &job->ticket.grant, row->submission.request);
    return json_object_update_new(
        filling->order, json_pack("{so so}", "script", json_from_bytes(script), "tasks", tasks));
}

static json_t *grant_on(const struct grant *grant, const char *host)
{
    AUTO_GRANT struct grant here = {.max_tenants = grant->max_tenants};
    AUTO_FREE int *places = xcalloc(grant->task_count, sizeof *places);
    for (size_t i = 0; i < grant->task_count; i++) {
        places[i] = string_equal(grant->tasks[i].host, host) ? (int)here.task_count : UNKNOWN;
        if (places[i] != UNKNOWN)
            *ARRAY_PUSH(here.tasks, here.task_count) = grant->tasks[i];
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct grant_gpu gpu = grant->gpus[i];
        gpu.task = places[gpu.task];
        if (gpu.task != UNKNOWN)
            *ARRAY_PUSH(here.gpus, here.gpu_count) = gpu;
    }
    return grant_to_json(&here);
}

void order_send(struct head *head, const struct run *run, const char *host)
{
    struct daemon *d = &head->daemon;
    const struct job *job = run->job;
    AUTO_STRINGS struct strings hosts = {0};
    grant_hosts(&job->ticket.grant, &hosts);
    AUTO_JSON json_t *order = json_pack(
        "{ss ss ss so sb sO*}", "kind", "order", "token", run->token, "id",
        job_id_label(job->ticket.id).text, "hosts", json_from_strings(&hosts), "go",
        json_get_bool(run->span, "going"), "rendezvous", json_object_get(run->span, "rendezvous"));
    AUTO_TEXT struct text environment = {0};
    struct job_filter filter = job_filter_id(job->ticket.id);
    if (store_each(d->store, &filter, fill_from_row, &(struct filling){d, job, order},
                   &head->failure) < 0 ||
        store_environment(d->store, job->ticket.id.number, &environment, &head->failure) < 0)
        return;
    for (size_t rank = 0; rank < hosts.count; rank++) {
        if (host && !string_equal(host, hosts.items[rank]))
            continue;
        json_object_update_new(order, json_pack("{si so}", "rank", (int)rank, "grant",
                                                grant_on(&job->ticket.grant, hosts.items[rank])));
        head_post(d, hosts.items[rank], json_incref(order), &environment);
    }
    if (!host)
        depend_note_start(d, job);
}

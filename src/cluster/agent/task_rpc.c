#include "cluster/agent/task_rpc.h"

#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/forward.h"
#include "rpc/server.h"
#include "worker/user_db.h"

#define ANSWER_WAIT_MS 5000

struct question {
    struct agent *agent;
    struct rpc_watch asker;
    struct job_id id;
    int64_t number, asked_ms;
    bool taken, answered;
    TAILQ_ENTRY(question) link;
};

static void question_free(struct question *question)
{
    rpc_detach(&question->asker);
    TAILQ_REMOVE(&question->agent->questions, question, link);
    free(question);
}

static void on_asker_close(struct rpc_watch *watch, enum rpc_close how)
{
    (void)how;
    question_free(CONTAINER_OF(watch, struct question, asker));
}

/* Only the owner may ask or answer, since the job does what it is asked as the owner. */
static const struct cluster_job *find_own_job(const struct agent *a, const struct rpc *rpc,
                                              struct error *err)
{
    const struct local_node *n = a->node;
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return NULL;
    const struct cluster_job *job = cluster_job_find(a, id);
    struct label name = rpc->caller.name;
    if (!job)
        error_set(err, ERROR_NOT_FOUND, "job %s is not running on %s", job_id_label(id).text,
                  n->instance->host.name);
    else if (n->instance->system && rpc_is_remote(rpc) &&
             !user_db_name(n->user_db, job->running->owner, &name))
        error_set(err, ERROR_BUSY, "the user database of %s does not answer",
                  n->instance->host.name);
    else if (job->running->owner != rpc->caller.uid ||
             !string_equal(name.text, rpc->caller.name.text))
        error_set(err, ERROR_DENIED, "job %s is not yours", job_id_label(id).text);
    else
        return job;
    return NULL;
}

static int await_answer(struct question *question, const char *host, struct error *err)
{
    bool answered = question->answered;
    if (!answered && clock_steady_ms() - question->asked_ms < ANSWER_WAIT_MS)
        return RPC_AGAIN;
    question_free(question);
    return answered ? 0 : error_set(err, ERROR_BUSY, "the job does not answer on %s", host);
}

int handle_ask(struct agent *a, struct rpc *rpc, struct error *err)
{
    const char *host = json_get_string(rpc->request.body, "host", "");
    if (!*host || strlen(host) >= HOST_NAME_SIZE)
        return error_set(err, ERROR_INVALID, "a question is for a host");
    struct rpc_watch *asked = rpc_find_watch(rpc, on_asker_close);
    if (asked)
        return await_answer(CONTAINER_OF(asked, struct question, asker), host, err);
    if (rpc_is_forwarded(rpc))
        return forward_to(a, rpc, host, err);

    const struct cluster_job *job = find_own_job(a, rpc, err);
    if (!job)
        return -1;
    if (!strings_contain(&job->hosts, host))
        return error_set(err, ERROR_NOT_FOUND, "%s is not running on %s", job->running->name, host);
    if (!rpc_is_remote(rpc) && !string_equal(host, a->node->instance->host.name))
        return forward_to(a, rpc, host, err);

    struct question *question = xcalloc(1, sizeof *question);
    *question = (struct question){a, .id = job->running->id, .number = (int64_t)++a->rpc_count,
                                  .asked_ms = clock_steady_ms()};
    TAILQ_INSERT_TAIL(&a->questions, question, link);
    rpc_attach(rpc, &question->asker, on_asker_close);
    rpc_server_wake(a->node->server);
    return RPC_AGAIN;
}

static void deliver_answer(struct rpc *rpc, struct question *question)
{
    struct message *reply = &question->asker.rpc->reply;
    json_object_set(reply->body, "answer", json_object_get(rpc->request.body, "answer"));
    SWAP(reply->attachment, rpc->request.attachment);
    question->answered = true;
    rpc_server_wake(question->agent->node->server);
}

int handle_serve(struct agent *a, struct rpc *rpc, struct error *err)
{
    const struct cluster_job *job = find_own_job(a, rpc, err);
    if (!job)
        return -1;
    /* A number from an earlier daemon may be another question's now. */
    int64_t number = rpc_flag(rpc, "resent") ? 0 : json_get_integer(rpc->request.body, "number", 0);
    struct question *question, *next = NULL;
    TAILQ_FOREACH (question, &a->questions, link) {
        if (!job_id_equal(question->id, job->running->id))
            continue;
        if (question->taken && !question->answered && question->number == number)
            deliver_answer(rpc, question);
        if (!question->taken && !next)
            next = question;
    }
    if (!next)
        return RPC_AGAIN;

    const struct message *asked = &next->asker.rpc->request;
    next->taken = true;
    text_add_bytes(&rpc->reply.attachment, asked->attachment.data, asked->attachment.length);
    return json_object_update_new(rpc->reply.body,
                                  json_pack("{sI sO?}", "number", (json_int_t)next->number,
                                            "question", json_object_get(asked->body, "question")));
}

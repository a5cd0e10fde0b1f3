#include "daemon/member/questions.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/jobs.h"
#include "daemon/member/part.h"
#include "daemon/member/relay.h"
#include "daemon/operations.h"
#include "daemon/users.h"

#define ANSWER_WAIT_MS 5000

struct question {
    struct call *asker;
    struct job_id id;
    int64_t number;
    bool taken, answered;
    TAILQ_ENTRY(question) link;
};

static struct question *question_of(const struct call *call)
{
    struct question *question;
    TAILQ_FOREACH (question, &call->daemon->member->questions, link) {
        if (question->asker == call)
            break;
    }
    return question;
}

void questions_drop(struct call *call)
{
    struct member *member = call->daemon->member;
    AUTO_FREE struct question *question = member ? question_of(call) : NULL;
    if (question)
        TAILQ_REMOVE(&member->questions, question, link);
}

/* Only the owner, since the job does what it is asked as them. */
static int find_part(const struct call *call, struct job_id *id, struct error *err)
{
    struct daemon *d = call->daemon;
    if (id_from_json(json_object_get(call->request.body, "id"), id, err) < 0)
        return -1;
    const struct job *job = job_find(d, *id);
    if (!job || !job->submission->part)
        return error_set(err, ERROR_NOT_FOUND, "job %s is not running on %s",
                         job_id_label(*id).text, d->instance.host.name);
    const struct user *owner = job->submission->owner;
    const char *name = d->instance.system ? json_get_string(call->envelope, "name", NULL) : NULL;
    if (owner->uid != call->peer.uid || (name && !string_equal(name, owner->name.text)))
        return error_set(err, ERROR_DENIED, "job %s is not yours", job_id_label(*id).text);
    return 0;
}

int op_ask(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    const char *host = json_get_string(call->request.body, "host", "");
    if (!*host || strlen(host) >= HOST_NAME_SIZE)
        return error_set(err, ERROR_INVALID, "a question is for a host");
    struct job_id id;
    struct question *question = question_of(call);
    if (!question && !call->errand && find_part(call, &id, err) < 0)
        return -1;
    if (!question && !call->errand && !part_spans(job_find(d, id)->submission->part, host))
        return error_set(err, ERROR_NOT_FOUND, "job %s is not running on %s", job_id_label(id).text,
                         host);
    if (!call->envelope && !string_equal(host, d->instance.host.name))
        return relay_ask(call, host, err);
    if (!question) {
        question = xcalloc(1, sizeof *question);
        *question = (struct question){call, id, .number = (int64_t)++d->member->ticket_count};
        TAILQ_INSERT_TAIL(&d->member->questions, question, link);
        call->began_ms = clock_steady_ms();
        d->changes++;
    }
    bool answered = question->answered;
    if (!answered && clock_steady_ms() - call->began_ms < ANSWER_WAIT_MS)
        return CALL_AGAIN;
    questions_drop(call);
    return answered ? 0 : error_set(err, ERROR_BUSY, "the job does not answer on %s", host);
}

static void deliver(struct call *call, struct question *question)
{
    struct message *reply = &question->asker->reply;
    json_object_set(reply->body, "answer", json_object_get(call->request.body, "answer"));
    reply->attachment = call->request.attachment;
    call->request.attachment = (struct text){0};
    question->answered = true;
    call->daemon->changes++;
}

int op_serve(struct call *call, struct error *err)
{
    struct job_id id;
    if (find_part(call, &id, err) < 0)
        return -1;
    /* A number from an earlier daemon may be another question's now. */
    const json_t *body = call->request.body;
    int64_t number = json_get_bool(body, "resent") ? 0 : json_get_integer(body, "number", 0);
    struct question *question, *next = NULL;
    TAILQ_FOREACH (question, &call->daemon->member->questions, link) {
        if (question->id.number != id.number || question->id.index != id.index)
            continue;
        if (question->taken && !question->answered && question->number == number)
            deliver(call, question);
        if (!question->taken && !next)
            next = question;
    }
    if (!next)
        return CALL_AGAIN;
    const struct message *asked = &next->asker->request;
    next->taken = true;
    text_add_bytes(&call->reply.attachment, asked->attachment.data, asked->attachment.length);
    return json_object_update_new(call->reply.body,
                                  json_pack("{sI sO?}", "number", (json_int_t)next->number,
                                            "question", json_object_get(asked->body, "question")));
}

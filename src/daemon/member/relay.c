#include "daemon/member/relay.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/host/masks.h"
#include "daemon/operations.h"
#include "daemon/users.h"

/* Long enough to see a restart of the database through. */
#define AWAY_WAIT_MS 4000
/* For a request that may have been performed. Giving up on one leaves its caller in doubt. */
#define ANSWER_WAIT_MS 20000
#define HOST_WAIT_MS 8000

struct errand {
    char ticket[40], host[HOST_NAME_SIZE];
    json_t *letter;
    struct text attachment;
    struct call *call;
    struct process client;
    int64_t began_ms;
    bool sent, answered, patient, streams, suspended;
};

/* The caller's masks name this host's cards, so only this daemon can read them. */
static void add_mask(struct call *call, json_t *letter)
{
    if (!json_object_get(call->request.body, "masks") || !call->daemon->node)
        return;
    AUTO_REQUEST struct request *request = request_new();
    masks_apply(call, NULL, request);
    if (request->masked)
        json_object_set_new(letter, "mask", json_from_strings(&request->mask));
    json_object_set(letter, "mask_notices", json_object_get(call->reply.body, "notices"));
    json_object_del(call->reply.body, "notices");
}

static void send_errand(struct daemon *d, struct errand *errand)
{
    if (!d->member->epoch)
        return;
    if (errand->sent)
        json_object_set_new(json_object_get(errand->letter, "request"), "resent", json_true());
    member_post(d, errand->host, json_incref(errand->letter), &errand->attachment);
    errand->sent = true;
    errand->suspended = false;
}

static struct errand *errand_begin(struct call *call, const char *host, bool streams)
{
    struct daemon *d = call->daemon;
    struct errand *errand = call->errand = xcalloc(1, sizeof *errand);
    *errand = (struct errand){.attachment = call->request.attachment,
                              .call = call,
                              .client = streams ? call_process(call) : (struct process){0},
                              .began_ms = clock_steady_ms(),
                              .streams = streams};
    call->request.attachment = (struct text){0};
    STRING_COPY(errand->host, host);
    snprintf(errand->ticket, sizeof errand->ticket, "%" PRIx64 "-%" PRIx64, d->member->ticket_base,
             ++d->member->ticket_count);
    errand->letter =
        json_pack("{ss ss sO sI si sI sb so}", "kind", "call", "ticket", errand->ticket, "request",
                  call->request.body, "uid", (json_int_t)call->peer.uid, "pid", errand->client.pid,
                  "ticks", (json_int_t)errand->client.start_ticks, "admin", call_is_admin(call),
                  "name", json_from_bytes(user_get(d, call->peer.uid)->name.text));
    json_object_set_new(errand->letter, "user", call_user(call));
    add_mask(call, errand->letter);
    map_put(&d->member->errands, errand->ticket, errand);
    send_errand(d, errand);
    return errand;
}

void relay_finish(struct call *call)
{
    AUTO_FREE struct errand *errand = TAKE(call->errand);
    if (!errand)
        return;
    map_remove(&call->daemon->member->errands, errand->ticket);
    json_decref(errand->letter);
    text_clear(&errand->attachment);
}

void relay_drop(struct call *call)
{
    const struct errand *errand = call->errand;
    if (errand && errand->sent && !errand->answered)
        member_post(call->daemon, errand->host,
                    json_pack("{ss ss}", "kind", "hangup", "ticket", errand->ticket), NULL);
    relay_finish(call);
}

static int check_deadline(const struct daemon *d, const struct errand *errand, struct error *err)
{
    const struct member *member = d->member;
    int64_t now_ms = clock_steady_ms();
    if (!member->cluster_id)
        return error_set(err, ERROR_REFUSED, "%s has left the cluster", d->instance.host.name);
    if (errand->patient)
        return 0;
    const json_t *request = json_object_get(errand->letter, "request");
    bool is_work = json_object_get(request, "nonce");
    /* An earlier daemon may have got it through. */
    bool in_doubt = errand->sent || (is_work && json_get_bool(request, "resent"));
    if (!in_doubt && !member->epoch && now_ms - member->away_since_ms > AWAY_WAIT_MS)
        return error_set(err, ERROR_BUSY, "%sthe cluster's database cannot be reached: %s",
                         is_work ? "the job was not accepted: " : "", member->away);
    if (now_ms - errand->began_ms <= (*errand->host ? HOST_WAIT_MS : ANSWER_WAIT_MS))
        return 0;
    return error_set(err, ERROR_BUSY, "%s%s%s%s",
                     !member->epoch  ? "the cluster's database has stopped answering: "
                     : *errand->host ? errand->host
                                     : "the host that schedules",
                     member->epoch ? " does not answer" : member->away,
                     is_work && !errand->streams ? "; the job may have been accepted" : "",
                     is_work && !errand->streams ? ", and 'gpulot jobs' will tell" : "");
}

static int follow(struct call *call, struct error *err)
{
    if (call->errand->answered) {
        relay_finish(call);
        return error_from_json(call->reply.body, err);
    }
    if (check_deadline(call->daemon, call->errand, err) == 0)
        return CALL_AGAIN;
    relay_drop(call);
    return -1;
}

int relay_ask(struct call *call, const char *host, struct error *err)
{
    if (!call->errand)
        errand_begin(call, host, false);
    return follow(call, err);
}

int relay_wait(struct call *call, struct error *err)
{
    if (!call->errand)
        errand_begin(call, TO_HEAD, false)->patient = true;
    return follow(call, err);
}

int relay_run(struct call *call, struct error *err)
{
    if (call->errand || !call_process(call).pid)
        return error_set(err, ERROR_REFUSED, "gpulotd cannot follow this process");
    /* A client that names its job was waiting before this daemon began. */
    errand_begin(call, TO_HEAD, true)->patient = json_object_get(call->request.body, "id");
    return follow(call, err) < 0 ? -1 : CALL_PUSHED;
}

/* Sent again with its id, a request finds its job or fails. It never makes a second. */
static void know_as(struct errand *errand, json_t *id)
{
    json_object_set(json_object_get(errand->letter, "request"), "id", id);
    errand->patient = true;
}

struct call *relay_find_run(struct daemon *d, struct process client, struct job_id id)
{
    AUTO_FREE void **errands = map_values(&d->member->errands);
    AUTO_JSON json_t *label = json_string(job_id_label(id).text);
    for (size_t i = 0; i < d->member->errands.count; i++) {
        struct errand *errand = errands[i];
        if (errand->streams && process_equal(errand->client, client) && !errand->call->foreground) {
            know_as(errand, label);
            return errand->call;
        }
    }
    return NULL;
}

static void pass_on(struct errand *errand, json_t *body)
{
    struct call *call = errand->call;
    if (call->foreground)
        return; /* it has its part, and no longer listens */
    AUTO_MESSAGE struct message message = {.body = json_incref(body)};
    call_push(call, &message);
    if (json_object_get(body, "error"))
        relay_finish(call);
    else
        know_as(errand, json_object_get(body, "id"));
}

void relay_take_reply(struct daemon *d, struct message *letter)
{
    struct errand *errand =
        map_get(&d->member->errands, json_get_string(letter->body, "ticket", ""));
    json_t *body = json_object_get(letter->body, "body");
    if (!errand || errand->answered)
        return;
    const char *forward = json_get_string(body, "forward", NULL);
    if (errand->streams) {
        pass_on(errand, body);
    } else if (forward) {
        STRING_COPY(errand->host, forward);
        json_object_set(errand->letter, "with", body);
        errand->began_ms = clock_steady_ms();
        send_errand(d, errand);
    } else {
        json_object_update(errand->call->reply.body, body);
        text_add_bytes(&errand->call->reply.attachment, letter->attachment.data,
                       letter->attachment.length);
        errand->answered = true;
    }
}

void relay_send_all_again(struct daemon *d)
{
    AUTO_FREE void **errands = map_values(&d->member->errands);
    for (size_t i = 0; i < d->member->errands.count; i++) {
        if (!((struct errand *)errands[i])->answered)
            send_errand(d, errands[i]);
    }
}

static void look_at_run(struct daemon *d, struct errand *errand)
{
    struct error err;
    if (check_deadline(d, errand, &err) < 0) {
        AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
        call_push(errand->call, &failure);
        relay_drop(errand->call);
    } else if (process_stopped(errand->client) != errand->suspended) {
        errand->suspended = !errand->suspended;
        member_post(d, TO_HEAD,
                    json_pack("{ss ss sb}", "kind", "pause", "ticket", errand->ticket, "suspended",
                              errand->suspended),
                    NULL);
    }
}

void relay_tick(struct daemon *d)
{
    size_t count = d->member->errands.count;
    AUTO_FREE void **errands = map_values(&d->member->errands);
    for (size_t i = 0; i < count; i++) {
        struct errand *errand = errands[i];
        if (errand->streams && !errand->call->foreground)
            look_at_run(d, errand);
    }
}

#include "cluster/agent/forward.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/proto/message.h"
#include "node/masks.h"
#include "node/node_job.h"

/* Long enough to see a restart of the database through. */
#define OUTAGE_WAIT_MS 4000
/* For a request that may have been performed. Giving up on one leaves its caller in doubt. */
#define CONTROLLER_WAIT_MS 20000
#define HOST_WAIT_MS 8000

struct forwarded_rpc {
    struct agent *agent;
    struct rpc_watch client;
    char host[HOST_NAME_SIZE];
    struct caller caller;
    struct forwarding forwarding;
    struct message request;
    int64_t began_ms;
    bool sent, answered;
    bool patient; /* it has no deadline */
    bool is_run, suspended;
};

static void forwarded_free(struct forwarded_rpc *f)
{
    rpc_detach(&f->client);
    map_remove(&f->agent->forwarded, f->forwarding.id);
    caller_clear(&f->caller);
    forwarding_clear(&f->forwarding);
    message_clear(&f->request);
    free(f);
}

static void hang_up(struct forwarded_rpc *f)
{
    if (f->sent && !f->answered)
        agent_send(f->agent, f->host, (struct cluster_msg){MSG_HANGUP, .rpc_id = f->forwarding.id});
    forwarded_free(f);
}

static void on_client_close(struct rpc_watch *watch, enum rpc_close how)
{
    struct forwarded_rpc *f = CONTAINER_OF(watch, struct forwarded_rpc, client);
    /* After a shutdown the client asks the next daemon, and must find its job still there. */
    (how == RPC_SHUTDOWN ? forwarded_free : hang_up)(f);
}

static struct forwarded_rpc *forwarded_of(const struct rpc *rpc)
{
    struct rpc_watch *watch = rpc_find_watch(rpc, on_client_close);
    return watch ? CONTAINER_OF(watch, struct forwarded_rpc, client) : NULL;
}

bool rpc_is_forwarded(const struct rpc *rpc)
{
    return forwarded_of(rpc);
}

void forward_finish(struct rpc *rpc)
{
    if (forwarded_of(rpc))
        forwarded_free(forwarded_of(rpc));
}

/* The caller's masks name this host's cards, so only this daemon can read them. */
static void read_masks(const struct local_node *n, struct rpc *rpc, struct forwarding *forwarding)
{
    if (!json_object_get(rpc->request.body, "masks") || !n->inventory)
        return;
    AUTO_REQUEST struct request *request = request_new();
    masks_apply(n, rpc, NULL, request);
    forwarding->masked = request->masked;
    strings_add_all(&forwarding->mask, &request->mask);
    json_to_strings(json_object_get(rpc->reply.body, "notices"), &forwarding->mask_notices);
    json_object_del(rpc->reply.body, "notices");
}

static void send_request(struct forwarded_rpc *f)
{
    if (!f->agent->epoch)
        return;
    if (f->sent)
        json_object_set_new(f->request.body, "resent", json_true());
    agent_send(f->agent, f->host,
               (struct cluster_msg){MSG_RPC, .rpc_id = f->forwarding.id, .caller = f->caller,
                                    .forwarding = f->forwarding, .payload = f->request});
    f->sent = true;
    f->suspended = false;
}

static struct forwarded_rpc *begin(struct agent *a, struct rpc *rpc, const char *host)
{
    struct forwarded_rpc *f = xcalloc(1, sizeof *f);
    *f = (struct forwarded_rpc){
        .agent = a,
        .caller = {rpc->caller.uid, rpc->caller.process, rpc->caller.is_admin,
                   .groups = json_incref(rpc->caller.groups),
                   .name = node_user_name(a->node, rpc->caller.uid)},
        .request.body = json_incref(rpc->request.body),
        .began_ms = clock_steady_ms(),
    };
    STRING_COPY(f->host, host);
    SWAP(f->request.attachment, rpc->request.attachment);
    credential_copy(&f->caller.credential, &rpc->caller.credential);
    snprintf(f->forwarding.id, sizeof f->forwarding.id, "%" PRIx64 "-%" PRIx64, a->rpc_id_base,
             ++a->rpc_count);
    read_masks(a->node, rpc, &f->forwarding);
    map_put(&a->forwarded, f->forwarding.id, f);
    rpc_attach(rpc, &f->client, on_client_close);
    send_request(f);
    return f;
}

static int check_deadline(const struct forwarded_rpc *f, struct error *err)
{
    const struct agent *a = f->agent;
    int64_t now_ms = clock_steady_ms();
    if (!a->cluster_id)
        return error_set(err, ERROR_REFUSED, "%s has left the cluster",
                         a->node->instance->host.name);
    if (f->patient)
        return 0;
    bool makes_job = request_makes_job(f->request.body);
    /* An earlier daemon may have got it through. */
    bool in_doubt = f->sent || (makes_job && json_get_bool(f->request.body, "resent"));
    if (!in_doubt && !a->epoch && now_ms - a->outage_since_ms > OUTAGE_WAIT_MS)
        return error_set(err, ERROR_BUSY, "%sthe cluster's database cannot be reached: %s",
                         makes_job ? "the job was not accepted: " : "", a->outage);
    if (now_ms - f->began_ms <= (*f->host ? HOST_WAIT_MS : CONTROLLER_WAIT_MS))
        return 0;

    const char *doubt = makes_job && !f->is_run
                            ? "; the job may have been accepted, and 'gpulot jobs' will tell"
                            : "";
    if (!a->epoch)
        return error_set(err, ERROR_BUSY, "the cluster's database has stopped answering: %s%s",
                         a->outage, doubt);
    return error_set(err, ERROR_BUSY, "%s does not answer%s",
                     *f->host ? f->host : "the host that schedules", doubt);
}

static int follow(struct forwarded_rpc *f, struct error *err)
{
    const struct rpc *rpc = f->client.rpc;
    if (f->answered) {
        forwarded_free(f);
        return error_from_json(rpc->reply.body, err);
    }
    if (check_deadline(f, err) == 0)
        return RPC_AGAIN;
    hang_up(f);
    return -1;
}

int forward_to(struct agent *a, struct rpc *rpc, const char *host, struct error *err)
{
    struct forwarded_rpc *f = forwarded_of(rpc);
    if (f && f->is_run)
        return error_set(err, ERROR_REFUSED, "this connection is a 'gpulot run' that waits");
    return follow(f ? f : begin(a, rpc, host), err);
}

int forward_and_wait(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (!forwarded_of(rpc))
        begin(a, rpc, TO_CONTROLLER)->patient = true;
    return forward_to(a, rpc, TO_CONTROLLER, err);
}

int forward_run(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (forwarded_of(rpc) || !rpc->caller.process.pid)
        return error_set(err, ERROR_REFUSED, "gpulotd cannot follow this process");
    struct forwarded_rpc *f = begin(a, rpc, TO_CONTROLLER);
    f->is_run = true;
    /* A client that names its job was waiting before this daemon began. */
    f->patient = json_object_get(rpc->request.body, "id");
    return follow(f, err) < 0 ? -1 : RPC_PUSHED;
}

/* Sent again with its id, a request finds its job or fails. It never makes a second. */
static void set_job_id(struct forwarded_rpc *f, json_t *id)
{
    json_object_set(f->request.body, "id", id);
    f->patient = true;
}

static bool is_waiting_run(const struct forwarded_rpc *f)
{
    return f->is_run && !node_job_of_client(f->client.rpc);
}

struct rpc *forward_find_run(struct agent *a, struct process client, struct job_id id)
{
    AUTO_FREE void **all = map_values(&a->forwarded);
    AUTO_JSON json_t *label = json_string(job_id_label(id).text);
    for (size_t i = 0; i < a->forwarded.count; i++) {
        struct forwarded_rpc *f = all[i];
        if (is_waiting_run(f) && process_equal(f->caller.process, client)) {
            set_job_id(f, label);
            return f->client.rpc;
        }
    }
    return NULL;
}

static void push_to_run(struct forwarded_rpc *f, json_t *body)
{
    AUTO_MESSAGE struct message message = {.body = json_incref(body)};
    rpc_push(f->client.rpc, &message);
    if (json_object_get(body, "error"))
        forwarded_free(f);
    else
        set_job_id(f, json_object_get(body, "id"));
}

void forward_take_reply(struct agent *a, const struct cluster_msg *msg)
{
    struct forwarded_rpc *f = map_get(&a->forwarded, msg->rpc_id);
    json_t *body = msg->payload.body;
    if (!f || f->answered || !json_is_object(body))
        return;
    const char *next_host = json_get_string(body, "forward", NULL);
    if (f->is_run) {
        if (is_waiting_run(f))
            push_to_run(f, body);
    } else if (next_host) {
        STRING_COPY(f->host, next_host);
        json_decref(f->forwarding.referral);
        f->forwarding.referral = json_incref(body);
        f->began_ms = clock_steady_ms();
        send_request(f);
    } else {
        struct message *reply = &f->client.rpc->reply;
        json_object_update(reply->body, body);
        text_add_bytes(&reply->attachment, msg->payload.attachment.data,
                       msg->payload.attachment.length);
        f->answered = true;
    }
}

void forward_all_again(struct agent *a)
{
    AUTO_FREE void **all = map_values(&a->forwarded);
    for (size_t i = 0; i < a->forwarded.count; i++) {
        if (!((struct forwarded_rpc *)all[i])->answered)
            send_request(all[i]);
    }
}

static void check_waiting_run(struct forwarded_rpc *f)
{
    struct error err;
    if (check_deadline(f, &err) < 0) {
        rpc_push_error(f->client.rpc, &err);
        hang_up(f);
    } else if (process_stopped(f->caller.process) != f->suspended) {
        f->suspended = !f->suspended;
        agent_send(f->agent, TO_CONTROLLER,
                   (struct cluster_msg){MSG_SUSPEND, .rpc_id = f->forwarding.id,
                                        .suspended = f->suspended});
    }
}

void forward_tick(struct agent *a)
{
    size_t count = a->forwarded.count;
    AUTO_FREE void **all = map_values(&a->forwarded);
    for (size_t i = 0; i < count; i++) {
        if (is_waiting_run(all[i]))
            check_waiting_run(all[i]);
    }
}

/* Users, who submit and cancel jobs through the hosts. As a real client does, each sends its
 * request again whenever its host has said hello. */
#include <stdio.h>

#include "base/alloc.h"
#include "cluster/agent/agent.h"
#include "request/flags.h"
#include "request/request_json.h"
#include "world.h"

#define ARRAY_MOST 8
/* A user adds work while fewer jobs than this are in the queue. */
#define BACKLOG 30
#define CALLS_MOST 8

static struct call {
    json_t *body; /* NULL for a free place */
    struct machine *host;
    int64_t number;
    const struct user_job *job; /* that it steers, or NULL */
    uid_t uid;

    int first_job, count; /* of a submission; else 0 */

    bool due, sent;
} calls[CALLS_MOST];

static int64_t call_count;

static struct call *free_call(void)
{
    for (struct call *call = calls; call < calls + CALLS_MOST; call++) {
        if (!call->body)
            return call;
    }
    return NULL;
}

static bool big_job_waits(void)
{
    const struct queue *queue = world.controller->manager->queue;
    AUTO_FREE void **classes = map_values(&queue->classes);
    bool found = false;
    for (size_t i = 0; i < queue->classes.count; i++)
        found |=
            ((const struct queue_entry *)heap_first(&((struct job_class *)classes[i])->entries))
                ->priority > 0;
    return found;
}

static json_t *request_of(const struct user_job *job, int gpus)
{
    AUTO_FREE char *gpus_text = xasprintf("%d", gpus), *nodes_text = xasprintf("%d", job->nodes);
    AUTO_FREE char *where = xasprintf("host = h%d", job->big_host);
    struct flag flags[5] = {{"gpus", gpus_text}, {"nodes", nodes_text}};
    size_t count = 2;
    if (job->sets_mode)
        flags[count++] = (struct flag){"compute-mode", "exclusive_process"};
    if (job->has_limit)
        flags[count++] = (struct flag){"time", "1h"};
    if (job->is_big)
        flags[count++] = (struct flag){"where", where};
    AUTO_REQUEST struct request *request = request_new();
    if (request_apply_flags(request, flags, count, NULL) < 0)
        abort();
    return request_to_json(request);
}

static void submit(struct call *call)
{
    struct user_job job = {
        .submission = world.job_count,
        .id = NO_JOB,
        .submitted_ms = world.now_ms,
        .requeue = one_in(3),
        .sets_mode = one_in(2),
        .has_limit = one_in(5),
        .is_big = one_in(20) && !big_job_waits(),
        .big_host = (int)draw(HOSTS),
    };
    int gpus = job.is_big ? CARDS : one_in(6) ? 2 : 1;
    job.preemptible = !job.is_big && one_in(6);
    job.retries = !job.is_big && one_in(4) ? 1 + (int)draw(2) : 0;
    job.nodes = !job.is_big && one_in(12) ? 2 : 1;
    call->first_job = world.job_count;
    call->count = job.is_big || one_in(2) ? 1 : 2 + (int)draw(ARRAY_MOST - 1);
    call->count = MIN(call->count, world.most_jobs - world.job_count);
    for (int i = 0; i < call->count; i++) {
        job.lasts_ms = draw(one_in(20) ? 15000 : 1500);
        job.exit_code = one_in(5);
        world.jobs[world.job_count++] = job;
    }
    AUTO_FREE char *place = xasprintf("%d", call->first_job);
    call->body = json_pack("{ss ss s[s] so sb si si}", "op", "submit", "name", place, "argv", place,
                           "request", request_of(&job, gpus), "requeue", job.requeue, "priority",
                           job.is_big ? 10 : 0, "nonce", call->first_job);
    json_object_update_new(
        call->body, json_pack("{sb si}", "preemptible", job.preemptible, "retries", job.retries));
    if (call->count > 1)
        json_object_set_new(call->body, "array", json_sprintf("0-%d", call->count - 1));
}

/* A cancel, a requeue or an update of a recent job. */
static void steer(struct call *call)
{
    struct user_job *job =
        &world.jobs[world.job_count - 1 - draw(MIN(world.job_count, 2 * BACKLOG))];
    const char *op = one_in(2) ? "cancel" : job->has_limit ? "update" : "requeue";
    /* A request that is sent again is known only until the next one changes the same job. */
    for (const struct call *other = calls; other < calls + CALLS_MOST; other++) {
        if (other->body && other->job == job)
            return;
    }
    if (!job->id.number || (job->is_big && !string_equal(op, "cancel")))
        return;
    job->cancelled = job->cancelled || string_equal(op, "cancel");
    job->requeues += string_equal(op, "requeue");
    job->more_hours += string_equal(op, "update");
    call->uid = 0;
    call->job = job;
    call->body = json_pack("{ss ss sI si}", "op", op, "id", job_id_label(job->id).text, "nonce",
                           (json_int_t)call->number, "more_time_s", 3600);
}

static void send_call(struct call *call)
{
    struct machine *host = call->host;
    if (!call->due || !host->daemon || !host->daemon->agent->welcomed)
        return;
    struct label id;
    snprintf(id.text, sizeof id.text, "%lld", (long long)call->number);
    json_object_set_new(call->body, "api", json_integer(API_VERSION));
    json_object_set_new(call->body, "resent", json_boolean(call->sent));
    struct cluster_msg msg = {MSG_RPC, .rpc_id = id.text,
                              .caller = {call->uid, .is_admin = call->uid == 0},
                              .payload.body = call->body};
    snprintf(msg.caller.name.text, sizeof msg.caller.name.text, "u%u", call->uid);
    world.current = host;
    agent_send(host->daemon->agent, TO_CONTROLLER, msg);
    host->has_news = call->sent = true;
    call->due = false;
}

void users_advance(void)
{
    struct call *call = free_call();
    if (call && world.controller && world.controller->host_count == HOSTS &&
        world.job_count < world.most_jobs &&
        world.controller->manager->queue->waiting_count < BACKLOG && one_in(2)) {
        struct machine *host = &world.hosts[draw(HOSTS)];
        *call = (struct call){
            .host = host, .uid = (uid_t)(1 + draw(3)), .number = ++call_count, .due = true};
        if (world.job_count && one_in(5))
            steer(call);
        else
            submit(call);
    }
    for (call = calls; call < calls + CALLS_MOST; call++) {
        if (call->body)
            send_call(call);
    }
}

void users_take_message(struct machine *host, const struct text *bytes)
{
    if (!strstr(bytes->data, "\"kind\":\"reply\"") && !strstr(bytes->data, "\"kind\":\"welcome\""))
        return;
    AUTO_CLUSTER_MSG struct cluster_msg msg;
    cluster_msg_decode(bytes, &msg);
    for (struct call *call = calls; call < calls + CALLS_MOST; call++) {
        if (!call->body || call->host != host)
            continue;
        call->due |= msg.kind == MSG_WELCOME;
        if (msg.kind != MSG_REPLY || strtoll(msg.rpc_id, NULL, 10) != call->number)
            continue;
        if (call->count)
            check_id(call->first_job, call->count,
                     strtoll(json_get_string(msg.payload.body, "id", "0"), NULL, 10));
        json_decref(TAKE(call->body));
    }
}

bool users_are_waiting(void)
{
    bool any = world.job_count < world.most_jobs;
    for (const struct call *call = calls; call < calls + CALLS_MOST; call++)
        any = any || call->body;
    return any;
}

void users_clear(void)
{
    for (struct call *call = calls; call < calls + CALLS_MOST; call++)
        json_decref(TAKE(call->body));
    call_count = 0;
}

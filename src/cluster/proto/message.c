#include "cluster/proto/message.h"

#include <string.h>

#include "base/alloc.h"
#include "request/grant_json.h"
#include "request/request_json.h"

static const char *const kind_names[MSG_KIND_COUNT] = {
    [MSG_UNKNOWN] = "",
    [MSG_HELLO] = "hello",
    [MSG_NODE_REPORT] = "offer",
    [MSG_STATUS] = "report",
    [MSG_SUSPEND] = "pause",
    [MSG_BYE] = "bye",
    [MSG_WELCOME] = "welcome",
    [MSG_BACKLOG] = "backlog",
    [MSG_DRAIN] = "drain",
    [MSG_LAUNCH] = "order",
    [MSG_START] = "go",
    [MSG_STOP] = "stop",
    [MSG_SIGNAL] = "signal",
    [MSG_ACK] = "forget",
    [MSG_RPC] = "call",
    [MSG_REPLY] = "reply",
    [MSG_HANGUP] = "hangup",
    [MSG_CONNECTED] = "linked",
    [MSG_WITHDRAW] = "withdraw",
    [MSG_GET_HISTORY] = "get_history",
    [MSG_RETIME] = "retime",
    [MSG_NOTIFY] = "notify",
    [MSG_WARN_IDLE] = "warn_idle",
    [MSG_WATCH] = "watch",
    [MSG_SAMPLE] = "sample",
};

static json_t *encode_launch(const struct node_launch *launch)
{
    const struct job_launch *job = &launch->job;
    const struct job_spec *spec = &job->spec;
    /* Only release 0.1.0 reads "who". It looks the user up unless "user" is there. */
    json_t *who = json_pack(
        "{sI so so so*}", "uid", (json_int_t)spec->owner, "name",
        json_from_bytes(spec->origin.user_name.text), "from", json_from_bytes(spec->origin.host),
        "user", spec->credential.has_groups ? credential_to_json(&spec->credential) : NULL);
    AUTO_JSON json_t *request = request_to_json(launch->request);
    AUTO_FREE char *request_text = json_compact(request), *spec_text = job_spec_encode(spec);
    return json_pack("{si ss so so ss ss so so sO* so si so sb so*}", "attempt", job->attempt, "id",
                     job_id_label(job->id).text, "who", who, "job_name",
                     json_from_bytes(spec->name), "request", request_text, "terms", spec_text,
                     "line", json_from_bytes(job->line), "script", json_from_bytes(job->script),
                     "tasks", job->tasks, "hosts", json_from_strings(&job->hosts), "rank",
                     job->rank, "grant", grant_to_json(&launch->grant), "go", launch->may_begin,
                     "rendezvous", rendezvous_to_json(&job->rendezvous));
}

static int decode_launch(const json_t *json, struct node_launch *launch, struct error *err)
{
    struct job_launch *job = &launch->job;
    *job = JOB_LAUNCH_INIT;
    job->spec.owner = (uid_t)json_get_integer(json_object_get(json, "who"), "uid", UNKNOWN);
    job->spec.name = json_get_bytes(json, "job_name");
    job->line = json_get_bytes(json, "line");
    job->script = json_get_bytes(json, "script");
    job->tasks = json_incref(json_object_get(json, "tasks"));
    job->rank = (int)json_get_integer(json, "rank", 0);
    job->attempt = (int)json_get_integer(json, "attempt", 1);
    job->rendezvous = rendezvous_from_json(json_object_get(json, "rendezvous"));
    json_to_strings(json_object_get(json, "hosts"), &job->hosts);
    launch->may_begin = json_get_bool(json, "go");
    AUTO_JSON json_t *request = json_loads(json_get_string(json, "request", ""), 0, NULL);
    if (job_id_from_json(json_object_get(json, "id"), &job->id, err) < 0 ||
        !(launch->request = request_from_json(request, err)) ||
        grant_from_json(json_object_get(json, "grant"), &launch->grant, err) < 0)
        return -1;
    return job_spec_decode(&job->spec, json_get_string(json, "terms", ""), err);
}

static json_t *encode_notice(const struct job_launch *job)
{
    return json_pack("{so sI so sO}", "id", job_id_to_json(job->id), "uid",
                     (json_int_t)job->spec.owner, "terms", job_spec_to_json(&job->spec), "event",
                     job->event);
}

static int decode_notice(const json_t *json, struct job_launch *job, struct error *err)
{
    *job = JOB_LAUNCH_INIT;
    job->spec.owner = (uid_t)json_get_integer(json, "uid", UNKNOWN);
    job->event = json_incref(json_object_get(json, "event"));
    if (job_id_from_json(json_object_get(json, "id"), &job->id, err) < 0 ||
        job_spec_from_json(&job->spec, json_object_get(json, "terms"), err) < 0)
        return -1;
    return job->spec.exec.notify && json_is_object(job->event)
               ? 0
               : error_set(err, ERROR_INVALID, "it has no command");
}

static json_t *encode_rpc(const struct cluster_msg *msg)
{
    const struct caller *caller = &msg->caller;
    const struct forwarding *forwarding = &msg->forwarding;
    return json_pack("{sO sI si sI sb so so* so* so sO* sO*}", "request", msg->payload.body, "uid",
                     (json_int_t)caller->uid, "pid", caller->process.pid, "ticks",
                     (json_int_t)caller->process.start_ticks, "admin", caller->is_admin, "name",
                     json_from_bytes(caller->name.text), "user",
                     credential_to_json(&caller->credential), "mask",
                     forwarding->masked ? json_from_strings(&forwarding->mask) : NULL,
                     "mask_notices", json_from_strings(&forwarding->mask_notices), "with",
                     forwarding->referral, "groups", caller->groups);
}

static void decode_rpc(const json_t *json, struct cluster_msg *msg)
{
    struct caller *caller = &msg->caller;
    struct forwarding *forwarding = &msg->forwarding;
    caller->uid = (uid_t)json_get_integer(json, "uid", UNKNOWN);
    caller->process = (struct process){(pid_t)json_get_integer(json, "pid", 0),
                                       json_get_integer(json, "ticks", 0)};
    caller->is_admin = json_get_bool(json, "admin");
    credential_from_json(&caller->credential, json_object_get(json, "user"));
    caller->groups = json_incref(json_object_get(json, "groups"));
    JSON_COPY_BYTES(caller->name.text, json, "name");
    STRING_COPY(caller->host, msg->from);
    STRING_COPY(forwarding->id, msg->rpc_id);
    forwarding->masked = json_object_get(json, "mask");
    json_to_strings(json_object_get(json, "mask"), &forwarding->mask);
    json_to_strings(json_object_get(json, "mask_notices"), &forwarding->mask_notices);
    forwarding->referral = json_incref(json_object_get(json, "with"));
    msg->payload.body = json_incref(json_object_get(json, "request"));
}

static json_t *encode_backlog(const struct backlog *backlog)
{
    json_t *waiting = json_object();
    for (size_t i = 0; i < backlog->user_count; i++)
        json_object_set_new(waiting, backlog->users[i].user.text,
                            json_integer(backlog->users[i].waiting));
    return json_pack("{so so}", "waiting", waiting, "oldest_ms", json_known(backlog->oldest_ms));
}

static struct backlog *decode_backlog(const json_t *json)
{
    struct backlog *backlog = xcalloc(1, sizeof *backlog);
    backlog->oldest_ms = json_get_integer(json, "oldest_ms", UNKNOWN);
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(json, "waiting"), name, count) {
        struct user_backlog *user = ARRAY_PUSH(backlog->users, backlog->user_count);
        STRING_COPY(user->user.text, name);
        user->waiting = json_integer_value(count);
    }
    return backlog;
}

static json_t *encode_hello(const struct cluster_msg *msg)
{
    json_t *statuses = json_array();
    for (size_t i = 0; i < msg->status_count; i++)
        json_array_append_new(statuses, node_status_to_json(&msg->statuses[i]));
    return json_pack("{so so}", "offer", node_report_to_json(msg->report), "parts", statuses);
}

/* The keys that are particular to the kind. */
static json_t *encode_fields(const struct cluster_msg *msg)
{
    switch (msg->kind) {
    case MSG_HELLO:
        return encode_hello(msg);
    case MSG_NODE_REPORT:
        return json_pack("{so}", "offer", node_report_to_json(msg->report));
    case MSG_STATUS:
        return json_pack("{so}", "part", node_status_to_json(msg->statuses));
    case MSG_SUSPEND:
        return json_pack("{sb}", "suspended", msg->suspended);
    case MSG_BACKLOG:
        return json_pack("{so}", "backlog", encode_backlog(msg->backlog));
    case MSG_LAUNCH:
        return encode_launch(msg->launch);
    case MSG_START:
        return json_pack("{so*}", "rendezvous", rendezvous_to_json(&msg->rendezvous));
    case MSG_STOP:
        return json_pack("{sb so*}", "unbegun", msg->unbegun, "preempted",
                         msg->preempted ? json_true() : NULL);
    case MSG_WARN_IDLE:
        return json_pack("{sI}", "left_s", (json_int_t)msg->left_s);
    case MSG_RETIME:
        return json_pack("{sI}", "time_limit_s", (json_int_t)msg->time_limit_s);
    case MSG_NOTIFY:
        return encode_notice(&msg->launch->job);
    case MSG_SIGNAL:
        return json_pack("{so}", "signals", signal_log_to_json(&msg->signals));
    case MSG_ACK:
        return json_pack("{so}", "tokens", json_from_strings(&msg->tokens));
    case MSG_RPC:
        return encode_rpc(msg);
    case MSG_REPLY:
    case MSG_SAMPLE:
        return json_pack("{sO}", "body", msg->payload.body);
    default:
        return json_object();
    }
}

static void put_string(json_t *json, const char *key, const char *bytes)
{
    if (bytes && *bytes)
        json_object_set_new(json, key, json_from_bytes(bytes));
}

void cluster_msg_encode(const struct cluster_msg *msg, struct text *bytes)
{
    AUTO_JSON json_t *json = json_pack("{ss}", "kind", kind_names[msg->kind]);
    put_string(json, "from", msg->from);
    put_string(json, "token", msg->token);
    put_string(json, "ticket", msg->rpc_id);
    put_string(json, "reason", msg->reason);
    put_string(json, "leader", msg->leader);
    put_string(json, "address", msg->address);
    if (msg->session_id)
        json_object_update_new(json, json_pack("{sI sI}", "epoch", (json_int_t)msg->epoch, "line",
                                               (json_int_t)msg->session_id));
    if (msg->stamp.time_ms)
        json_object_update_new(json, json_pack("{sI sI}", "stamp", (json_int_t)msg->stamp.time_ms,
                                               "last_number", (json_int_t)msg->stamp.last_number));
    if (msg->history.after)
        json_object_update_new(json,
                               json_pack("{sI sb}", "history_after", (json_int_t)msg->history.after,
                                         "history_complete", msg->history.complete));
    json_object_update_new(json, encode_fields(msg));

    AUTO_FREE char *text = json_compact(json);
    const struct text *attachment =
        msg->launch ? &msg->launch->job.environment : &msg->payload.attachment;
    text_add_bytes(bytes, text, strlen(text) + 1);
    text_add_bytes(bytes, attachment->data, attachment->length);
}

static void add_status(struct cluster_msg *msg, const json_t *json)
{
    node_status_from_json(ARRAY_PUSH(msg->statuses, msg->status_count), json);
}

static void decode_fields(const json_t *json, struct cluster_msg *msg)
{
    const json_t *statuses = json_object_get(json, "parts");
    switch (msg->kind) {
    case MSG_HELLO:
    case MSG_NODE_REPORT:
        msg->report = node_report_from_json(json_object_get(json, "offer"));
        for (size_t i = 0; i < json_array_size(statuses); i++)
            add_status(msg, json_array_get(statuses, i));
        break;
    case MSG_STATUS:
        add_status(msg, json_object_get(json, "part"));
        break;
    case MSG_BACKLOG:
        msg->backlog = decode_backlog(json_object_get(json, "backlog"));
        break;
    case MSG_LAUNCH:
        msg->launch = xcalloc(1, sizeof *msg->launch);
        decode_launch(json, msg->launch, &msg->launch->damage);
        break;
    case MSG_NOTIFY:
        msg->launch = xcalloc(1, sizeof *msg->launch);
        decode_notice(json, &msg->launch->job, &msg->launch->damage);
        break;
    case MSG_RPC:
        decode_rpc(json, msg);
        break;
    default:
        msg->suspended = json_get_bool(json, "suspended");
        msg->unbegun = json_get_bool(json, "unbegun");
        msg->preempted = json_get_bool(json, "preempted");
        msg->left_s = json_get_integer(json, "left_s", 0);
        msg->time_limit_s = json_get_integer(json, "time_limit_s", 0);
        msg->rendezvous = rendezvous_from_json(json_object_get(json, "rendezvous"));
        msg->payload.body = json_incref(json_object_get(json, "body"));
        signal_log_from_json(&msg->signals, json_object_get(json, "signals"));
        json_to_strings(json_object_get(json, "tokens"), &msg->tokens);
    }
}

static const char *keep_string(struct cluster_msg *msg, const json_t *json, const char *key,
                               const char *fallback)
{
    AUTO_FREE char *bytes = json_get_bytes(json, key);
    if (!bytes)
        return fallback;
    strings_add(&msg->storage, bytes);
    return msg->storage.items[msg->storage.count - 1];
}

void cluster_msg_decode(const struct text *bytes, struct cluster_msg *msg)
{
    AUTO_JSON json_t *json = json_loads(text_get(bytes), 0, NULL);
    int kind = string_index(kind_names, MSG_KIND_COUNT, json_get_string(json, "kind", ""));
    *msg = (struct cluster_msg){
        .kind = (enum cluster_msg_kind)MAX(kind, MSG_UNKNOWN),
        .epoch = json_get_integer(json, "epoch", 0),
        .session_id = json_get_integer(json, "line", 0),
        .stamp = {json_get_integer(json, "stamp", 0), json_get_integer(json, "last_number", 0)},
        .history = {json_get_integer(json, "history_after", 0),
                    json_get_bool(json, "history_complete")},
    };
    msg->from = keep_string(msg, json, "from", "");
    msg->token = keep_string(msg, json, "token", "");
    msg->rpc_id = keep_string(msg, json, "ticket", "");
    msg->reason = keep_string(msg, json, "reason", NULL);
    msg->leader = keep_string(msg, json, "leader", "");
    msg->address = keep_string(msg, json, "address", NULL);
    decode_fields(json, msg);

    size_t start = strlen(text_get(bytes)) + 1;
    if (start < bytes->length)
        text_add_bytes(msg->launch ? &msg->launch->job.environment : &msg->payload.attachment,
                       bytes->data + start, bytes->length - start);
}

void cluster_msg_clear(struct cluster_msg *msg)
{
    node_report_free(msg->report);
    for (size_t i = 0; i < msg->status_count; i++)
        node_status_clear(&msg->statuses[i]);
    free(msg->statuses);
    backlog_free(msg->backlog);
    if (msg->launch) {
        job_launch_clear(&msg->launch->job);
        request_free(msg->launch->request);
        grant_clear(&msg->launch->grant);
        free(msg->launch);
    }
    strings_clear(&msg->tokens);
    caller_clear(&msg->caller);
    forwarding_clear(&msg->forwarding);
    message_clear(&msg->payload);
    strings_clear(&msg->storage);
    *msg = (struct cluster_msg){0};
}

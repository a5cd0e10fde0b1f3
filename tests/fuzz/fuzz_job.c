/* A job as it is stored and sent: its spec, its attempt, and the cluster's messages. Whatever is
 * accepted must be written as something that reads back the same. */
#include "cluster/proto/message.h"
#include "fuzz.h"

static void try_spec(const char *text, struct error *err)
{
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT, again = JOB_SPEC_INIT;
    if (!accepted(job_spec_decode(&spec, text, err) == 0, err))
        return;
    AUTO_FREE char *stored = job_spec_encode(&spec);
    CHECK(job_spec_decode(&again, stored, err) == 0);
    check_same_json(job_spec_to_json(&spec), job_spec_to_json(&again));
}

/* A client must not be able to say who its job runs as, or whose cards it draws on. */
static void try_submission(const char *text, struct error *err)
{
    AUTO_JSON json_t *body = json_loads(text, 0, NULL);
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT, again = JOB_SPEC_INIT;
    if (!accepted(job_spec_read_new(&spec, body, err) == 0, err))
        return;
    CHECK(!spec.credential.present && !*spec.origin.host && !spec.client.process.pid &&
          !spec.client.parent.number && !spec.sched.exempt);
    AUTO_FREE char *stored = job_spec_encode(&spec);
    CHECK(job_spec_decode(&again, stored, err) == 0);
}

static void try_attempt(const char *text, struct error *err)
{
    struct attempt *attempt = attempt_decode(text, JOB_RUNNING, NULL, 0, err);
    if (!accepted(attempt, err))
        return;
    AUTO_FREE char *stored = attempt_encode(attempt);
    struct attempt *again = attempt_decode(stored, JOB_RUNNING, NULL, 0, err);
    CHECK(again && again->host_count == attempt->host_count && again->host_count > 0);
    AUTO_FREE char *stored_again = attempt_encode(again);
    check_same(stored, stored_again);
    attempt_free(again);
    attempt_free(attempt);
}

static void try_cluster_msg(const uint8_t *bytes, size_t length)
{
    AUTO_TEXT struct text given = {0}, sent = {0};
    AUTO_CLUSTER_MSG struct cluster_msg msg, again = {0};
    text_add_bytes(&given, (const char *)bytes, length);
    cluster_msg_decode(&given, &msg);
    CHECK(msg.from && msg.token && msg.rpc_id && msg.kind < MSG_KIND_COUNT);
    CHECK(msg.kind != MSG_STATUS || msg.status_count == 1);
    if (msg.launch && msg.launch->damage.kind)
        return;
    cluster_msg_encode(&msg, &sent);
    cluster_msg_decode(&sent, &again);
    CHECK(again.kind == msg.kind && again.status_count == msg.status_count);
    CHECK(!again.launch || !again.launch->damage.kind);
    check_same(again.token, msg.token);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct error err = {0};
    AUTO_FREE char *text = fuzz_string(bytes, length);
    try_spec(text, &err);
    try_submission(text, &err);
    try_attempt(text, &err);
    try_cluster_msg(bytes, length);
    return 0;
}

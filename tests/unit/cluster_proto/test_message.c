#include "cluster/proto/message.h"
#include "sandbox.h"

#define TOKEN "'token': '0123456789abcdef0123456789abcdef'"
#define SENDER "'from': 'a', 'epoch': 2, 'line': 7"
#define GRANT "{'tasks': [{'host': 'a', 'group': 0, 'cpu_milli': 0, 'ram_mib': 0}], 'gpus': []}"

/* Whether `whole` has all that `part` has. */
static bool has_all(json_t *whole, json_t *part)
{
    const char *key;
    size_t i;
    json_t *value;
    if (!json_is_object(part) && !json_is_array(part))
        return json_equal(whole, part);
    json_object_foreach (part, key, value) {
        if (!has_all(json_object_get(whole, key), value))
            return false;
    }
    json_array_foreach (part, i, value) {
        if (!has_all(json_array_get(whole, i), value))
            return false;
    }
    return whole && json_array_size(whole) == json_array_size(part);
}

/* These are in release 0.1.0's words, which a host of any later release must read and write. */
static void test_released_messages_keep_their_keys(void **state)
{
    (void)state;
    static const struct {
        enum cluster_msg_kind kind;
        const char *json, *attachment;
    } cases[] = {
        {MSG_HELLO,
         "{'kind': 'hello', " SENDER ", 'offer': {'node': {'name': 'a'}, 'marks': []},"
         " 'parts': [{" TOKEN ", 'state': 'running', 'ready': true}]}",
         ""},
        {MSG_NODE_REPORT,
         "{'kind': 'offer', 'offer': {'drain': 'why', 'problem': 'full', 'logs': '/l',"
         " 'version': '0.1.0', 'marks': [{'uuid': 'GPU-1', 'outside_mib': 5, 'blocker': 'pid 1',"
         " 'withheld': 'claimed', 'mode_lock': 'locked'}]}}",
         ""},
        {MSG_STATUS,
         "{'kind': 'report', 'part': {" TOKEN ", 'state': 'failed', 'reason': 'Xid',"
         " 'exit_code': 143, 'signal': 15, 'started_ms': 1, 'ended_ms': 2, 'began': true,"
         " 'refused': false, 'run': {'grant': " GRANT ", 'hardware_failure': true}}}",
         ""},
        {MSG_SUSPEND, "{'kind': 'pause', 'ticket': 't', 'suspended': true}", ""},
        {MSG_BYE, "{'kind': 'bye', " SENDER "}", ""},
        {MSG_WELCOME, "{'kind': 'welcome'}", ""},
        {MSG_BACKLOG, "{'kind': 'backlog', 'backlog': {'waiting': {'ann': 2}, 'oldest_ms': 5}}",
         ""},
        {MSG_DRAIN, "{'kind': 'drain', 'reason': 'why'}", ""},
        {MSG_LAUNCH,
         "{'kind': 'order', " TOKEN ", 'id': '1000001.2', 'job_name': 'n', 'line': 'ls',"
         " 'hosts': ['a', 'b'], 'rank': 1, 'go': true, 'rendezvous': {'address': 'a', 'port': 9},"
         " 'who': {'uid': 5, 'name': 'ann', 'from': 'b'}, 'grant': " GRANT ","
         " 'script': 's', 'tasks': [1]}",
         "A=1"},
        {MSG_START, "{'kind': 'go', " TOKEN ", 'rendezvous': {'address': 'a', 'port': 9}}", ""},
        {MSG_STOP, "{'kind': 'stop', " TOKEN ", 'reason': 'why', 'unbegun': true}", ""},
        {MSG_SIGNAL, "{'kind': 'signal', " TOKEN ", 'signals': [[1, 10], [2, 15]]}", ""},
        {MSG_ACK, "{'kind': 'forget', 'tokens': ['x', 'y']}", ""},
        {MSG_RPC,
         "{'kind': 'call', " SENDER ", 'ticket': 't', 'request': {'op': 'run'}, 'uid': 5,"
         " 'pid': 6, 'ticks': 7, 'admin': true, 'name': 'ann', 'mask': [], 'mask_notices': ['n'],"
         " 'user': {'uid': 5, 'gid': 8, 'groups': [9]}, 'with': {'ended': true}}",
         "A=1"},
        {MSG_REPLY, "{'kind': 'reply', 'ticket': 't', 'body': {'id': '1'}}", "bytes"},
        {MSG_HANGUP, "{'kind': 'hangup', 'ticket': 't'}", ""},
        {MSG_CONNECTED,
         "{'kind': 'linked', 'epoch': 2, 'line': 7, 'leader': 'a', 'address': '::1'}", ""},
        /* That release ignores the rest, and the keys of stamps. */
        {MSG_WITHDRAW, "{'kind': 'withdraw', " TOKEN ", 'stamp': 5, 'last_number': 6}", ""},
        {MSG_GET_HISTORY, "{'kind': 'get_history', 'history_after': 5}", ""},
        {MSG_RETIME, "{'kind': 'retime', " TOKEN ", 'time_limit_s': 90}", ""},
        {MSG_WARN_IDLE, "{'kind': 'warn_idle', " TOKEN ", 'left_s': 90}", ""},
        {MSG_WATCH, "{'kind': 'watch'}", ""},
        {MSG_SAMPLE, "{'kind': 'sample', 'body': {'gpus': {'GPU-1': {'load_percent': 5}}}}", ""},
        {MSG_NOTIFY,
         "{'kind': 'notify', 'id': '7', 'uid': 5, 'event': {'state': 'done'},"
         " 'terms': {'notify': 'date'}}",
         "A=1"},
    };
    assert_int_equal(ARRAY_LEN(cases), MSG_KIND_COUNT - 1);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = requoted(cases[i].json);
        AUTO_JSON json_t *expected = json_loads(text, 0, NULL), *sent = json_deep_copy(expected);
        if (cases[i].kind == MSG_LAUNCH)
            json_object_update_new(
                sent,
                json_pack("{ss ss}", "request",
                          "{\"groups\": [{\"count\": 1, \"arrangement\": \"anywhere\"}]}", "terms",
                          "{\"argv\": [], \"origin\": \"b\", \"origin_name\": \"ann\"}"));
        AUTO_FREE char *compact = json_compact(sent);
        AUTO_TEXT struct text bytes = {0}, again = {0};
        text_add_bytes(&bytes, compact, strlen(compact) + 1);
        text_add(&bytes, cases[i].attachment);

        AUTO_CLUSTER_MSG struct cluster_msg msg;
        cluster_msg_decode(&bytes, &msg);
        assert_int_equal(msg.kind, cases[i].kind);
        cluster_msg_encode(&msg, &again);
        AUTO_JSON json_t *written = json_loads(again.data, 0, NULL);
        if (!has_all(written, expected))
            fail_msg("%s\nbecame %s", text, again.data);
        assert_string_equal(again.data + strlen(again.data) + 1, cases[i].attachment);
    }
}

static void test_what_cannot_be_read(void **state)
{
    (void)state;
    static const char *const unknown[] = {"", "[", "{}", "{\"kind\": \"later\"}"};
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++) {
        AUTO_TEXT struct text bytes = {0};
        AUTO_CLUSTER_MSG struct cluster_msg msg;
        text_add(&bytes, unknown[i]);
        cluster_msg_decode(&bytes, &msg);
        assert_int_equal(msg.kind, MSG_UNKNOWN);
    }
    /* The agent must give such a job back, so it needs the token and a reason. */
    AUTO_TEXT struct text bytes = {0};
    AUTO_CLUSTER_MSG struct cluster_msg msg;
    text_add(&bytes, "{\"kind\": \"order\", \"token\": \"t\", \"id\": \"1\", \"request\": \"{\"}");
    cluster_msg_decode(&bytes, &msg);
    assert_string_equal(msg.token, "t");
    assert_int_equal(msg.launch->damage.kind, ERROR_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_released_messages_keep_their_keys),
                                       cmocka_unit_test(test_what_cannot_be_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

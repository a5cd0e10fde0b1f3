#include "script.h"

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/foreground.h"
#include "manager/manager.h"
#include "manager/restore.h"
#include "request/flags.h"
#include "request/request_json.h"
#include "rpc/server.h"
#include "sandbox.h"
#include "store/database.h"

static const char *const users[] = {"root", "ann", "bob", "eve"};
enum { EVE = 3 };

static int64_t now_ms;

static int64_t read_clock(void)
{
    return now_ms;
}

struct fake {
    struct executor executor;
    struct node *nodes[2];
    struct config *config;
    struct store *store;
    struct rpc_server *server;
    struct manager *manager;
    bool knows_eve, start_fails, clients_stopped;
    int rpc_count;
    struct text heard;
};

static struct fake *fake_of(struct executor *executor)
{
    return CONTAINER_OF(executor, struct fake, executor);
}

static void hear(struct fake *fake, const char *what, const char *about)
{
    text_separate(&fake->heard, "; ");
    text_addf(&fake->heard, "%s %s", what, about);
}

static void hear_call(struct executor *executor, const char *what, const struct job *job)
{
    hear(fake_of(executor), what, job_id_label(job->entry.id).text);
}

static void fill_pool(struct executor *executor, struct job_id parent, enum pool_detail detail,
                      struct filled_pool *filled)
{
    (void)parent, (void)detail;
    for (size_t i = 0; i < 2; i++)
        pool_add_node(filled->pool, fake_of(executor)->nodes[i]);
}

static void request_pass(struct executor *executor)
{
    manager_want_pass(fake_of(executor)->manager, false);
}

static int restrict_request(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                            struct request *request, struct error *err)
{
    (void)executor, (void)rpc, (void)spec, (void)request, (void)err;
    return 0;
}

static int validate(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                    const struct request *request, struct pool *pool, struct error *err)
{
    (void)executor, (void)rpc, (void)spec, (void)request, (void)pool, (void)err;
    return 0;
}

static int start(struct executor *executor, struct job *job, struct error *err)
{
    struct fake *fake = fake_of(executor);
    if (fake->start_fails) {
        fake->start_fails = false;
        return error_set(err, ERROR_SYSTEM, "no launcher");
    }
    if (fake->clients_stopped && job_is_foreground(job)) {
        foreground_set_suspended(job->submission, true);
        return error_set(err, ERROR_BUSY, "suspended");
    }
    job->attempt->record.steerable = true;
    hear_call(executor, "start", job);
    for (size_t i = 0; i < job->attempt->host_count; i++)
        text_addf(&fake->heard, " %s", job->attempt->hosts[i].name);
    return 0;
}

static void abandon(struct executor *executor, struct job *job)
{
    hear_call(executor, "abandon", job);
}

static void resume(struct executor *executor, struct job *job, const struct job_spec *spec)
{
    (void)spec;
    hear_call(executor, "resume", job);
    if (job->attempt->stop.cause)
        text_addf(&fake_of(executor)->heard, " %s", stop_cause_name(job->attempt->stop.cause));
}

static void proceed(struct executor *executor, struct job *job)
{
    hear_call(executor, "proceed", job);
}

static void stop(struct executor *executor, struct job *job)
{
    hear_call(executor, "stop", job);
    text_addf(&fake_of(executor)->heard, " %s", stop_cause_name(job->attempt->stop.cause));
}

static bool send_signal(struct executor *executor, struct job *job, struct job_signal signal)
{
    hear_call(executor, "signal", job);
    text_addf(&fake_of(executor)->heard, " %d", signal.number);
    return true;
}

static bool retime(struct executor *executor, struct job *job)
{
    hear_call(executor, "retime", job);
    text_addf(&fake_of(executor)->heard, " %lld", (long long)job_request(job)->time_limit_s);
    return true;
}

static bool notify(struct executor *executor, struct job_launch *launch)
{
    hear(fake_of(executor), "notify", json_get_string(launch->event, "id", ""));
    text_addf(&fake_of(executor)->heard, " %s", json_get_string(launch->event, "state", ""));
    return true;
}

static enum client_state client_state(struct executor *executor, struct submission *submission)
{
    (void)executor;
    return submission->connection.rpc ? CLIENT_LISTENING : CLIENT_GONE;
}

static bool user_name(struct executor *executor, uid_t uid, struct label *name)
{
    bool known = uid != EVE || fake_of(executor)->knows_eve;
    STRING_COPY(name->text, known ? users[uid] : "3");
    return known;
}

static const struct node *inventory(struct executor *executor, const char *host)
{
    return fake_of(executor)->nodes[*host - 'a'];
}

static char *log_path(struct executor *executor, struct job_id id, const char *host)
{
    (void)executor, (void)id, (void)host;
    return NULL;
}

static void remove_log(struct executor *executor, struct job_id id)
{
    hear(fake_of(executor), "remove log", job_id_label(id).text);
}

static const struct executor_ops fake_ops = {
    .fill_pool = fill_pool,
    .request_pass = request_pass,
    .restrict_request = restrict_request,
    .validate = validate,
    .start = start,
    .abandon = abandon,
    .resume = resume,
    .proceed = proceed,
    .stop = stop,
    .signal = send_signal,
    .retime = retime,
    .notify = notify,
    .client_state = client_state,
    .user_name = user_name,
    .inventory = inventory,
    .log_path = log_path,
    .remove_log = remove_log,
};

static void on_event(void *fake, enum job_event_kind kind, const struct job *job)
{
    assert_int_equal(kind, JOB_CHANGED_STATE);
    hear(fake, job_id_label(job->entry.id).text, job_state_name(job->state));
}

static int handle(void *fake, struct rpc *rpc, struct error *err)
{
    return manager_handle(((struct fake *)fake)->manager, rpc, err);
}

static void on_reply(void *context, const struct rpc *rpc, const struct message *message)
{
    struct fake *fake = context;
    const json_t *body = message->body, *jobs = json_object_get(body, "jobs");
    if (json_object_get(body, "error")) {
        hear(fake, "error:", json_get_string(body, "error", ""));
    } else if (rpc_op_is(rpc, "wait")) {
        hear(fake, "wait:", json_get_integer(body, "count", 0) ? "unsuccessful" : "successful");
    } else if (rpc_op_is(rpc, "show")) {
        hear(fake, json_get_string(body, "state", ""), json_get_string(body, "reason", "-"));
    } else if (jobs) {
        hear(fake, "listed", "in order:");
        for (size_t i = 0; i < json_array_size(jobs); i++)
            text_addf(&fake->heard, " %s", json_get_string(json_array_get(jobs, i), "id", ""));
    }
}

static void start_manager(struct fake *fake)
{
    rpc_server_free(fake->server);
    manager_free(fake->manager);
    fake->server = rpc_server_new(
        (struct rpc_service){.handle = handle, .reply_remote = on_reply, .context = fake});
    fake->manager = manager_new((struct manager_setup){
        {read_clock, read_clock}, fake->store, &fake->executor, fake->config, "boot"});
    manager_listen(fake->manager, on_event, fake);
    assert_int_equal(manager_recover(fake->manager, NULL), 0);
    manager_want_pass(fake->manager, true);
}

static json_t *request_of(json_t *given)
{
    struct flag flags[8];
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (given, name, value)
        flags[count++] = (struct flag){.name = name, .value = json_string_value(value)};
    AUTO_REQUEST struct request *request = request_new();
    struct error err;
    if (request_apply_flags(request, flags, count, &err) < 0)
        fail_msg("%s", err.text);
    return request_to_json(request);
}

static void send_request(struct fake *fake, uid_t uid, const char *op, const char *keys)
{
    AUTO_FREE char *text = requoted(keys ? keys : "{}");
    AUTO_JSON json_t *given = json_loads(text, 0, NULL);
    assert_non_null(given);
    AUTO_MESSAGE struct message request = {
        .body = json_pack("{si ss ss s[s] so}", "api", API_VERSION, "op", op, "name", "job", "argv",
                          "true", "request", request_of(json_object_get(given, "flags")))};
    if (string_equal(op, "update"))
        json_object_del(request.body, "name");
    json_object_update(request.body, given);
    struct caller caller = {uid, {++fake->rpc_count, 1}, .is_admin = uid == 0, .host = "a"};
    struct forwarding forwarding = {0};
    snprintf(forwarding.id, sizeof forwarding.id, "%d", fake->rpc_count);
    rpc_server_take_remote(fake->server, &caller, &forwarding, &request);
}

static void report(struct fake *fake, const struct strings *words)
{
    struct job_id id;
    assert_int_equal(job_id_parse(words->items[1], &id, NULL), 0);
    struct job *job = job_find(fake->manager, id);
    assert_true(job && job->attempt);
    struct node_status status = {job_outcome_of(job_state_from_name(words->items[2]), NULL),
                                 .started_ms = now_ms};
    for (size_t i = 3; i < words->count; i++) {
        char *word = words->items[i];
        if (string_equal(word, "began"))
            status.began = true;
        else if (string_equal(word, "ready"))
            status.ready = true;
        else if (string_equal(word, "refused"))
            status.refused = true;
        else if (stop_cause_from_name(word))
            status.record.stop_cause = stop_cause_from_name(word);
        else
            status.outcome.reason = word;
    }
    /* A node repeats the reason that it was given. */
    if (status.outcome.state == JOB_CANCELLED && !status.outcome.reason)
        status.outcome.reason = job->attempt->stop.reason;
    struct error err;
    if (attempt_report(fake->manager, job, words->items[0], &status, &err) < 0)
        hear(fake, "report", "refused");
}

static void act(struct fake *fake, const char *action)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, action, ' ');
    const char *first = words.items[0];
    int uid = string_index(users, ARRAY_LEN(users), first);
    if (uid >= 0) {
        send_request(fake, (uid_t)uid, words.items[1], strchr(action, '{'));
    } else if (string_equal(first, "tick")) {
        now_ms += strtol(words.items[1], NULL, 10) * 1000;
        manager_tick(fake->manager);
    } else if (string_equal(first, "restart")) {
        start_manager(fake);
    } else if (string_equal(first, "restored")) {
        start_manager(fake);
        assert_int_equal(manager_hold_restored(fake->manager, NULL, NULL, &(int64_t){0}, NULL), 0);
    } else if (string_equal(first, "proven")) {
        assert_int_equal(manager_release_restored(fake->manager, 0, NULL), 0);
    } else if (string_equal(first, "hangup")) {
        AUTO_FREE char *id = xasprintf("%d", fake->rpc_count);
        rpc_server_hang_up_remote(fake->server, id);
    } else if (string_equal(first, "names")) {
        fake->knows_eve = true;
    } else if (string_equal(first, "clients")) {
        fake->clients_stopped = true;
    } else if (string_equal(first, "start")) {
        fake->start_fails = true;
    } else if (string_equal(first, "store")) {
        AUTO_QUERY struct query query = query_begin(
            fake->store, string_equal(words.items[1], "fails") ? "PRAGMA query_only = 1"
                                                               : "PRAGMA query_only = 0");
        assert_int_equal(query_run(&query, NULL), 0);
    } else {
        report(fake, &words);
    }
    do {
        rpc_server_answer(fake->server);
        manager_step(fake->manager);
    } while (rpc_server_has_work(fake->server) || manager_has_work(fake->manager));
}

static struct node *host_with_one_card(const char *name)
{
    struct node *node = node_new(name, 1);
    node->cpu_milli = node->ram_mib = 64000;
    node->gpus->memory_mib = 24000;
    STRING_COPY(node->gpus->name, "card");
    snprintf(node->gpus->uuid, sizeof node->gpus->uuid, "GPU-%s", name);
    return node;
}

/* Returns whether every step went as expected. */
static bool run_script(const struct script *script, size_t number)
{
    AUTO_FREE char *path = xasprintf("store-%zu.db", number);
    struct fake fake = {{&fake_ops, true},
                        {host_with_one_card("a"), host_with_one_card("b")},
                        config_parse(script->settings, NULL),
                        .store = store_open(path, NULL)};
    assert_true(fake.config && fake.store);
    now_ms = 1000000;
    start_manager(&fake);
    bool passed = true;
    for (const struct step *step = script->steps; passed && step->action; step++) {
        text_clear(&fake.heard);
        act(&fake, step->action);
        passed = string_equal(text_get(&fake.heard), step->expected);
        if (!passed)
            print_error("%s\n  after:    %s\n  expected: %s\n  got:      %s\n", script->name,
                        step->action, step->expected, text_get(&fake.heard));
    }
    rpc_server_free(fake.server);
    manager_free(fake.manager);
    store_close(fake.store);
    config_free(fake.config);
    node_free(fake.nodes[0]);
    node_free(fake.nodes[1]);
    text_clear(&fake.heard);
    return passed;
}

void scripts_run(const struct script *scripts, size_t count)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++)
        passed += run_script(&scripts[i], i);
    assert_int_equal(passed, count);
}

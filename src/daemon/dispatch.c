#include "daemon/dispatch.h"

#include <unistd.h>

#include "base/clock.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/routes.h"
#include "metrics/exporter.h"
#include "node/scan.h"
#include "rpc/identify.h"
#include "store/loss.h"
#include "store/sqlite_file.h"
#include "worker/user_db.h"

/* Submissions that follow each other this closely share a scan. */
#define BURST_MS 10

enum scan_need {
    NO_SCAN,
    ANY_SCAN,
    RECENT_SCAN, /* a fresh one, except in a burst of submissions */
    FRESH_SCAN,  /* one that began after the request came */
};

enum {
    MAKES_JOB = 1,   /* the caller's groups must be current */
    FOR_OWNER = 2,   /* it is held to the limits of a user who may not be the caller */
    SHOWS_NAMES = 4, /* it changes nothing, so it may be answered again once names are known */
};

static const struct operation {
    const char *name;
    enum scan_need alone, in_cluster;
    int flags;
} operations[] = {
    {"alter", FRESH_SCAN, ANY_SCAN, FOR_OWNER},
    {"ask", NO_SCAN, NO_SCAN, 0},
    {"cancel", NO_SCAN, NO_SCAN, 0},
    {"check_store", NO_SCAN, NO_SCAN, 0},
    {"daemon", NO_SCAN, NO_SCAN, 0},
    {"drain", FRESH_SCAN, FRESH_SCAN, 0},
    {"ended", NO_SCAN, NO_SCAN, 0},
    {"enrol", ANY_SCAN, ANY_SCAN, 0},
    {"environment", NO_SCAN, NO_SCAN, 0},
    {"events", ANY_SCAN, NO_SCAN, SHOWS_NAMES},
    {"exec", NO_SCAN, NO_SCAN, 0},
    {"gone", NO_SCAN, NO_SCAN, 0},
    {"gpus", FRESH_SCAN, FRESH_SCAN, 0},
    {"hold", NO_SCAN, NO_SCAN, 0},
    {"jobs", ANY_SCAN, ANY_SCAN, SHOWS_NAMES},
    {"join", NO_SCAN, NO_SCAN, 0},
    {"labels", FRESH_SCAN, FRESH_SCAN, 0},
    {"leave", NO_SCAN, NO_SCAN, 0},
    {"log", NO_SCAN, NO_SCAN, 0},
    {"nodes", FRESH_SCAN, NO_SCAN, SHOWS_NAMES},
    {"order", NO_SCAN, NO_SCAN, 0},
    {"overview", ANY_SCAN, NO_SCAN, SHOWS_NAMES},
    {"read_log", NO_SCAN, NO_SCAN, 0},
    {"release", NO_SCAN, NO_SCAN, 0},
    {"requeue", FRESH_SCAN, ANY_SCAN, MAKES_JOB | FOR_OWNER},
    {"reservations", ANY_SCAN, NO_SCAN, SHOWS_NAMES},
    {"reserve", FRESH_SCAN, ANY_SCAN, MAKES_JOB},
    {"resume", FRESH_SCAN, FRESH_SCAN, 0},
    {"retry", FRESH_SCAN, ANY_SCAN, MAKES_JOB | FOR_OWNER},
    {"run", FRESH_SCAN, ANY_SCAN, MAKES_JOB},
    {"serve", NO_SCAN, NO_SCAN, 0},
    {"show", ANY_SCAN, ANY_SCAN, SHOWS_NAMES},
    {"signal", NO_SCAN, NO_SCAN, 0},
    {"spans", ANY_SCAN, NO_SCAN, SHOWS_NAMES},
    {"status", FRESH_SCAN, FRESH_SCAN, SHOWS_NAMES},
    {"stop", NO_SCAN, NO_SCAN, 0},
    {"submit", RECENT_SCAN, ANY_SCAN, MAKES_JOB},
    {"unreserve", NO_SCAN, NO_SCAN, 0},
    {"update", FRESH_SCAN, ANY_SCAN, FOR_OWNER},
    {"usage", ANY_SCAN, ANY_SCAN, SHOWS_NAMES},
    {"wait", NO_SCAN, NO_SCAN, 0},
    {"watch", ANY_SCAN, ANY_SCAN, SHOWS_NAMES},
    {"why", FRESH_SCAN, ANY_SCAN, SHOWS_NAMES},
};

static const struct operation *operation_of(const struct rpc *rpc)
{
    const char *name = rpc_op(rpc);
    for (size_t i = 0; i < ARRAY_LEN(operations); i++) {
        if (string_equal(operations[i].name, name))
            return &operations[i];
    }
    return NULL;
}

static int64_t scan_to_await(struct local_node *n, const struct rpc *rpc, enum scan_need need)
{
    if (need < RECENT_SCAN)
        return need == ANY_SCAN;
    bool decides_now = rpc_flag(rpc, "no_wait") || rpc_flag(rpc, "dry_run");
    if (need == RECENT_SCAN && !decides_now && clock_steady_ms() - n->submitted_at_ms < BURST_MS)
        return n->scans_done;
    return node_want_scan(n);
}

static int accept_request(void *context, struct rpc *rpc, struct error *err)
{
    struct daemon *d = context;
    const struct operation *operation = operation_of(rpc);
    if (!operation)
        return rpc_unknown(rpc, err);
    if (operation->alone >= RECENT_SCAN)
        daemon_poll_settings(d);
    rpc->after_scan = scan_to_await(
        d->node, rpc, d->agent->cluster_id ? operation->in_cluster : operation->alone);
    return 0;
}

static bool is_ready(void *context, struct rpc *rpc)
{
    struct daemon *d = context;
    const struct config *config = d->settings.config;
    int flags = operation_of(rpc)->flags;
    /* The user database and the driver are asked at the same time. */
    bool identified =
        rpc->identified ||
        rpc_identify(rpc, d->user_db,
                     (struct identity_rules){
                         d->instance->system, config->admin_group, flags & MAKES_JOB,
                         flags & (MAKES_JOB | FOR_OWNER) ? &config->limits.groups : NULL});
    return identified && d->node->scans_done >= rpc->after_scan;
}

static int describe_daemon(const struct daemon *d, struct rpc *rpc)
{
    return json_object_update_new(
        rpc->reply.body,
        json_pack("{so si ss sb so}", "metrics_url", json_nonempty(exporter_url(d->exporter)),
                  "pid", getpid(), "version", GPULOT_VERSION, "system", d->instance->system,
                  "state_folder", json_from_bytes(d->instance->state_folder)));
}

static int stop(struct daemon *d, struct rpc *rpc, struct error *err)
{
    if (!rpc->caller.is_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may stop the system's gpulotd");
    size_t jobs = d->node->manager->submissions.count + cluster_jobs_count(d->agent);
    json_object_set_new(rpc->reply.body, "jobs", json_integer((json_int_t)jobs));
    d->loop.stopping = true;
    return describe_daemon(d, rpc);
}

/* This reads the whole store while the queue waits. */
static int check_store(struct daemon *d, struct rpc *rpc, struct error *err)
{
    if (!rpc->caller.is_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may have the store checked");
    struct store_loss loss;
    if (store_check(d->state.store, err) < 0 || store_loss_read(d->state.store, &loss, err) < 0)
        return -1;
    if (store_loss_is_recent(&loss, clock_wall_ms()))
        json_object_set_new(rpc->reply.body, "store_loss", json_from_bytes(loss.text));
    return 0;
}

/* For a request that was answered while some user's name was still being looked up. */
static bool is_worth_repeating(const struct rpc *rpc, int result, const struct error *err)
{
    int flags = operation_of(rpc)->flags;
    if (result >= 0)
        return result == 0 && (flags & SHOWS_NAMES);
    return err->kind == ERROR_DENIED || (err->kind == ERROR_BUSY && (flags & FOR_OWNER));
}

static int handle(void *context, struct rpc *rpc, struct error *err)
{
    struct daemon *d = context;
    if (!rpc_is_remote(rpc) && rpc_op_is(rpc, "daemon"))
        return describe_daemon(d, rpc);
    if (!rpc_is_remote(rpc) && rpc_op_is(rpc, "stop"))
        return stop(d, rpc, err);
    if (!rpc_is_remote(rpc) && rpc_op_is(rpc, "check_store"))
        return check_store(d, rpc, err);

    bool crowded = !rpc_may_linger(rpc);
    if (crowded && rpc_op_is(rpc, "run") && !rpc_flag(rpc, "no_wait") && !rpc_flag(rpc, "dry_run"))
        return RPC_RETRY;

    int64_t misses = user_db_misses(d->user_db), last_number = store_last_number(d->state.store);
    int result = agent_handle(d->agent, rpc, err);
    if (crowded && rpc_op_is(rpc, "wait") &&
        (result == RPC_ASLEEP ||
         (result == RPC_AGAIN && clock_steady_ms() - rpc->arrived_ms > TICK_MS)))
        return RPC_RETRY;
    if (user_db_misses(d->user_db) != misses && !user_db_is_slow(d->user_db) &&
        store_last_number(d->state.store) == last_number && is_worth_repeating(rpc, result, err)) {
        json_object_clear(rpc->reply.body);
        return RPC_AGAIN;
    }
    if (result == 0 && exporter_problem(d->exporter) &&
        (rpc_op_is(rpc, "status") || rpc_op_is(rpc, "watch")))
        rpc_notice(rpc, "no metrics are served: %s", exporter_problem(d->exporter));
    return result;
}

static void reply_remote(void *context, const struct rpc *rpc, const struct message *message)
{
    agent_send(((struct daemon *)context)->agent, rpc->caller.host,
               (struct cluster_msg){MSG_REPLY, .rpc_id = rpc->forwarding.id, .payload = *message});
}

struct rpc_service dispatch_service(struct daemon *d)
{
    return (struct rpc_service){accept_request, is_ready, handle, reply_remote, d};
}

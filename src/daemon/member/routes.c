#include "daemon/member/routes.h"

#include "daemon/desk/accounting.h"
#include "daemon/desk/control.h"
#include "daemon/desk/overview.h"
#include "daemon/desk/report.h"
#include "daemon/desk/submit.h"
#include "daemon/desk/wait.h"
#include "daemon/host/drain.h"
#include "daemon/host/services.h"
#include "daemon/host/status.h"
#include "daemon/host/watch.h"
#include "daemon/member/enrol.h"
#include "daemon/member/logs.h"
#include "daemon/member/offer.h"
#include "daemon/member/questions.h"
#include "daemon/member/relay.h"
#include "daemon/users.h"

static int to_head(struct call *call, struct error *err)
{
    return relay_ask(call, TO_HEAD, err);
}

static bool is_own_id(const struct call *call, const json_t *json)
{
    struct job_id id;
    return id_from_json(json, &id, NULL) == 0 && !member_has_id(call->daemon, id);
}

static bool names_own_job(const struct call *call)
{
    return is_own_id(call, json_object_get(call->request.body, "id"));
}

static int as_on_one_host(struct call *call, struct error *err)
{
    const char *name = json_get_string(call->request.body, "op", "");
    return operation_named(host_operations, name)->perform(call, err);
}

static int by_id(struct call *call, struct error *err)
{
    return (names_own_job(call) ? as_on_one_host : to_head)(call, err);
}

static int new_work(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    if (call->errand)
        return to_head(call, err);
    settings_refresh(d);
    if (d->config_problem)
        return error_set(err, ERROR_INVALID, "%s", d->config_problem);
    if (names_own_job(call))
        return error_set(err, ERROR_REFUSED, "job %s is %s's own, and not the cluster's",
                         json_get_string(call->request.body, "id", ""), d->instance.host.name);
    bool waits_here = string_equal(json_get_string(call->request.body, "op", ""), "run") &&
                      !json_get_bool(call->request.body, "dry_run");
    return (waits_here ? relay_run : to_head)(call, err);
}

/* A job inside another draws on that one's cards, and needs no cluster. */
static int run(struct call *call, struct error *err)
{
    if (!job_around(call))
        return new_work(call, err);
    if (store_last_number(call->daemon->store) + 1 >= CLUSTER_FIRST_NUMBER)
        return error_set(err, ERROR_REFUSED, "this host has no number left for a job inside a job");
    return op_run(call, err);
}

/* With the cluster away, what runs here can still be ended. */
static int cancel(struct call *call, struct error *err)
{
    struct job_id id;
    const struct daemon *d = call->daemon;
    bool runs_here =
        id_from_json(json_object_get(call->request.body, "id"), &id, NULL) == 0 && job_find(d, id);
    return (runs_here && !d->member->epoch && !call->errand ? op_cancel : by_id)(call, err);
}

/* The host's own history makes the first pages, and the cluster's jobs the rest. */
static int by_page(struct call *call, struct error *err)
{
    const json_t *body = call->request.body, *from = json_object_get(body, "from");
    if (json_object_get(body, "id"))
        return by_id(call, err);
    if (from && !is_own_id(call, from))
        return to_head(call, err);
    if (as_on_one_host(call, err) < 0)
        return -1;
    struct label first = job_id_label((struct job_id){CLUSTER_FIRST_NUMBER, NO_INDEX});
    if (!json_object_get(call->reply.body, "next"))
        json_object_set_new(call->reply.body, "next", json_string(first.text));
    return 0;
}

static int await(struct call *call, struct error *err)
{
    const json_t *ids = json_object_get(call->request.body, "ids");
    size_t own = 0;
    for (size_t i = 0; !call->errand && i < json_array_size(ids); i++)
        own += is_own_id(call, json_array_get(ids, i));
    if (own && own < json_array_size(ids))
        return error_set(err, ERROR_INVALID,
                         "some of these are this host's own jobs; wait for those separately");
    return (own ? op_wait : relay_wait)(call, err);
}

static int open_log(struct call *call, struct error *err)
{
    if (names_own_job(call))
        return as_on_one_host(call, err);
    int result = to_head(call, err);
    const char *host = json_get_string(call->reply.body, "host", NULL);
    if (result != 0 || !host)
        return result;
    if (string_equal(host, call->daemon->instance.host.name))
        return reply_add_log(call, err);
    return json_object_set_new(call->reply.body, "remote", json_true());
}

/* The cards are this host's, and can be shown whatever has become of the cluster. */
static int overview(struct call *call, struct error *err)
{
    struct error problem;
    int result = to_head(call, &problem);
    if (result >= 0)
        return result;
    json_object_clear(call->reply.body);
    json_object_set_new(call->reply.body, "cluster_problem", json_from_bytes(problem.text));
    call_notice(call, "only this host's own jobs are counted: %s", problem.text);
    return op_overview(call, err);
}

static int status(struct call *call, struct error *err)
{
    int result = overview(call, err);
    if (result == 0)
        status_describe_host(call);
    return result;
}

static int watch(struct call *call, struct error *err)
{
    return watch_with(call, overview, err);
}

/* So that the head has heard of it before the caller has. */
static int change_service(struct call *call, struct error *err)
{
    json_object_set(call->request.body, "targets",
                    json_object_get(json_object_get(call->envelope, "with"), "targets"));
    int result = as_on_one_host(call, err);
    offer_again(call->daemon);
    return result;
}

static int drain_or_resume(struct call *call, struct error *err)
{
    const struct member *member = call->daemon->member;
    return (member->epoch || call->errand ? to_head : change_service)(call, err);
}

const struct operation routed_operations[] = {
    {"alter", new_work, READING_ANY},     {"ask", op_ask, READING_NONE},
    {"cancel", cancel, READING_NONE},     {"drain", drain_or_resume, READING_FRESH},
    {"environment", by_id, READING_NONE}, {"gone", to_head, READING_NONE},
    {"hold", by_id, READING_NONE},        {"jobs", by_page, READING_ANY},
    {"leave", op_leave, READING_NONE},    {"log", open_log, READING_NONE},
    {"nodes", to_head, READING_NONE},     {"read_log", to_head, READING_NONE},
    {"release", by_id, READING_NONE},     {"resume", drain_or_resume, READING_FRESH},
    {"retry", new_work, READING_ANY},     {"run", run, READING_ANY},
    {"serve", op_serve, READING_NONE},    {"show", by_id, READING_ANY},
    {"signal", by_id, READING_NONE},      {"status", status, READING_FRESH},
    {"submit", new_work, READING_ANY},    {"usage", by_page, READING_ANY},
    {"wait", await, READING_NONE},        {"watch", watch, READING_ANY},
    {"why", by_id, READING_ANY},          {0},
};

const struct operation far_operations[] = {
    {"ask", op_ask, READING_NONE},
    {"drain", change_service, READING_FRESH},
    {"read_log", op_read_log, READING_NONE},
    {"resume", change_service, READING_FRESH},
    {0},
};

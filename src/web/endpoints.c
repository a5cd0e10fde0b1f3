/* What each endpoint asks the daemon. */
#include "api/reservations.h"
#include "api/selectors.h"
#include "api/usage.h"
#include "base/clock.h"
#include "base/when.h"
#include "web/call.h"

#define TIMELINE_SINCE "6h"
#define ROWS_MOST 500

static json_t *request_of(const struct call *call)
{
    return json_pack("{ss ss*}", "op", call->endpoint->op, "id",
                     *call->id.text ? call->id.text : NULL);
}

/* Takes over `request`. A command shows the notices on its standard error, and not in its JSON. */
static json_t *ask_for_report(struct session *session, json_t *request, struct error *err)
{
    json_t *reply = session_ask(session, request, err);
    json_object_del(reply, "notices");
    return reply;
}

static json_t *fetch_plainly(struct session *session, const struct call *call, struct error *err)
{
    return ask_for_report(session, request_of(call), err);
}

static json_t *fetch_jobs(struct session *session, const struct call *call, struct error *err)
{
    const char *id = option_value(&call->arguments, "id");
    const char *from = option_value(&call->arguments, "from");
    AUTO_JSON json_t *request = selectors_jobs_request(&call->arguments, id, err);
    if (!request)
        return NULL;
    AUTO_JSON json_t *known =
        id ? session_ask(session, json_pack("{ss so}", "op", "show", "id", json_from_bytes(id)),
                         err)
           : NULL;
    if (id && !known)
        return NULL;
    if (from)
        json_object_set_new(request, "from", json_from_bytes(from));
    /* The daemon ends a page after so many rows, even if none of them matched. */
    for (;;) {
        AUTO_JSON json_t *page = session_ask(session, json_incref(request), err);
        if (!page)
            return NULL;
        json_t *jobs = json_object_get(page, "jobs"), *next = json_object_get(page, "next");
        if (json_array_size(jobs) || !next)
            return json_pack("{sO sO?}", "jobs", jobs, "next", next);
        json_object_set(request, "from", next);
    }
}

static json_t *fetch_usage(struct session *session, const struct call *call, struct error *err)
{
    AUTO(usage_query_clear) struct usage_query query = {0};
    if (usage_query_read(&query, &call->arguments, err) < 0)
        return NULL;
    return usage_fetch(session, &query, err);
}

static int fetch_usage_csv(struct session *session, const struct call *call, struct text *csv,
                           struct error *err)
{
    AUTO(usage_query_clear) struct usage_query query = {0};
    if (usage_query_read(&query, &call->arguments, err) < 0)
        return -1;
    AUTO_JSON json_t *report = usage_fetch(session, &query, err);
    if (!report)
        return -1;
    usage_add_csv(&query, report, csv);
    return 0;
}

static json_t *fetch_reservations(struct session *session, const struct call *call,
                                  struct error *err)
{
    (void)call;
    return reservations_fetch(session, err);
}

/* Passes the option on under its own name, if it is given. */
static int add_count(json_t *request, const struct call *call, const char *name, int64_t most,
                     struct error *err)
{
    int64_t count = UNKNOWN;
    if (option_integer(&call->arguments, name, 0, most, &count, err) < 0)
        return -1;
    return count == UNKNOWN ? 0 : json_object_set_new(request, name, json_integer(count));
}

static int add_hosts(json_t *request, const struct call *call, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (option_given(&call->arguments, "hosts"))
        strings_split(&names, option_value(&call->arguments, "hosts"), ',');
    json_object_set_new(request, "hosts", json_from_strings(&names));
    return add_count(request, call, "first_host", INT32_MAX, err);
}

static json_t *fetch_overview(struct session *session, const struct call *call, struct error *err)
{
    AUTO_JSON json_t *request = request_of(call);
    if (add_hosts(request, call, err) < 0 || add_count(request, call, "rows", ROWS_MOST, err) < 0 ||
        add_count(request, call, "first_active", INT32_MAX, err) < 0 ||
        add_count(request, call, "first_waiting", INT32_MAX, err) < 0)
        return NULL;
    return ask_for_report(session, TAKE(request), err);
}

static json_t *fetch_timeline(struct session *session, const struct call *call, struct error *err)
{
    AUTO_JSON json_t *request = request_of(call);
    const char *since = option_value(&call->arguments, "since");
    int64_t since_ms = 0;
    if (when_parse(since ? since : TIMELINE_SINCE, clock_wall_ms(), WHEN_PAST, &since_ms, err) <
        0) {
        error_wrap(err, "--since");
        return NULL;
    }
    json_object_set_new(request, "since_ms", json_integer(since_ms));
    return add_hosts(request, call, err) < 0 ? NULL : ask_for_report(session, TAKE(request), err);
}

/* Takes over `request`. */
static json_t *perform(struct session *session, const struct call *call, json_t *request,
                       struct error *err)
{
    AUTO_JSON json_t *owned = request;
    if (selectors_add(request, &call->arguments, err) < 0)
        return NULL;
    AUTO_JSON json_t *reply = session_ask(session, TAKE(owned), err);
    if (!reply)
        return NULL;
    json_t *notices = json_object_get(reply, "notices");
    return json_pack("{ss so}", "id", call->id.text, "notices",
                     notices ? json_incref(notices) : json_array());
}

static json_t *act(struct session *session, const struct call *call, struct error *err)
{
    return perform(session, call, request_of(call), err);
}

static json_t *requeue(struct session *session, const struct call *call, struct error *err)
{
    json_t *request = request_of(call);
    body_needs_steering(request);
    body_add_nonce(request);
    json_object_set_new(request, "failed", json_boolean(option_given(&call->arguments, "failed")));
    return perform(session, call, request, err);
}

/* page/openapi.json says what these mean. */
static const struct flag_rule jobs_options[] = {
    {.name = "all"}, {.name = "mine"}, {"id", .value = "ID"}, {"from", .value = "ID"}, {0}};
static const struct flag_rule host_options[] = {
    {"hosts", .value = "NAME,..."}, {"first_host", .value = "N"}, {0}};
static const struct flag_rule overview_options[] = {
    {"rows", .value = "N"}, {"first_active", .value = "N"}, {"first_waiting", .value = "N"}, {0}};
static const struct flag_rule since_option[] = {{"since", .value = "WHEN"}, {0}};
static const struct flag_rule log_options[] = {{"host", .value = "NAME"}, {0}};
static const struct flag_rule requeue_options[] = {{.name = "failed"}, {0}};

const struct endpoint endpoints[] = {
    {"status", ENDPOINT_REPORT, "status", .fetch = fetch_plainly},
    {"nodes", ENDPOINT_REPORT, "nodes", .fetch = fetch_plainly},
    {"jobs", ENDPOINT_REPORT, "jobs", fetch_jobs, .options = {jobs_options, selector_options}},
    {"jobs/{id}", ENDPOINT_REPORT, "show", .fetch = fetch_plainly},
    {"jobs/{id}/why", ENDPOINT_REPORT, "why", .fetch = fetch_plainly},
    {"usage", ENDPOINT_REPORT, "usage", fetch_usage, {usage_options}, fetch_usage_csv},
    {"reservations", ENDPOINT_REPORT, "reservations", .fetch = fetch_reservations},
    {"overview", ENDPOINT_VIEW, "overview", fetch_overview,
     .options = {host_options, overview_options}},
    {"timeline", ENDPOINT_VIEW, "spans", fetch_timeline, .options = {host_options, since_option}},
    {"jobs/{id}/cancel", ENDPOINT_ACTION, "cancel", act, .options = {selector_options}},
    {"jobs/{id}/hold", ENDPOINT_ACTION, "hold", act, .options = {selector_options}},
    {"jobs/{id}/release", ENDPOINT_ACTION, "release", act, .options = {selector_options}},
    {"jobs/{id}/requeue", ENDPOINT_ACTION, "requeue", requeue,
     .options = {requeue_options, selector_options}},
    {"jobs/{id}/log", ENDPOINT_LOG, .options = {log_options}},
    {"events", ENDPOINT_EVENTS, .options = {since_option}},
    {"server", .kind = ENDPOINT_SERVER},
    {"openapi.json", .kind = ENDPOINT_DESCRIPTION},
    {0},
};

#include "cli/known.h"

#include "api/session.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"

#define RECENT_MS (INT64_C(7) * 86400 * 1000)

/* The job states that each verb accepts. An unlisted verb accepts any state. */
static const struct taker {
    const char *verb, *states;
    bool unended;
} takers[] = {
    {"cancel", NULL, true},    {"hold", "queued", true},
    {"release", "held", true}, {"retry", "done failed cancelled timeout lost", false},
    {"wait", NULL, true},      {"why", NULL, true},
    {"update", NULL, true},    {"signal", "running", true},
    {"exec", "running", true},
};

static bool join_running_daemon(struct session *session)
{
    struct error err;
    return session_open_quietly(session, &err) == 0 &&
           (session->socket = client_connect(&session->instance, &err)) >= 0;
}

/* Adds an array once, by its number, unless `members` is set. */
static void add_job(const json_t *job, bool members, struct help *known)
{
    const char *id = json_get_string(job, "id", "");
    AUTO_FREE char *name = xstrndup(id, strcspn(id, members ? "" : "."));
    if (known->count && string_equal(known->entries[known->count - 1].name, name))
        return;
    char *summary = xasprintf("%s, %s", cell_of(job, "name").text,
                              string_equal(name, id) ? cell_of(job, "state").text : "an array");
    *ARRAY_PUSH(known->entries, known->count) = (struct help_entry){TAKE(name), NULL, summary};
}

/* The id at which the next page begins. Skips the rest of an array that is already listed. */
static json_t *skip_known_array(const char *next, const struct help *known)
{
    long long number = strtoll(next, NULL, 10);
    if (known->count && strtoll(known->entries[known->count - 1].name, NULL, 10) == number)
        return json_sprintf("%lld", number + 1);
    return json_string(next);
}

/* Takes ownership of `filter`, the body of a request for jobs. */
static void add_jobs(struct session *session, json_t *filter, const char *states,
                     const char *prefix, struct help *known)
{
    AUTO_JSON json_t *body = filter;
    json_object_update_new(body, json_pack("{ss sb}", "op", "jobs", "mine", 1));
    const char *dot = strchr(prefix, '.');
    if (dot)
        json_object_set_new(body, "id", json_stringn(prefix, (size_t)(dot - prefix)));
    for (;;) {
        struct error err;
        AUTO_JSON json_t *page = session_ask(session, json_incref(body), &err);
        const json_t *jobs = json_object_get(page, "jobs");
        for (size_t i = 0; i < json_array_size(jobs); i++) {
            const json_t *job = json_array_get(jobs, i);
            if (!states || strstr(states, json_get_string(job, "state", "")))
                add_job(job, dot, known);
        }
        const char *next = json_get_string(page, "next", NULL);
        if (!next || dot)
            return;
        json_object_set_new(body, "from", skip_known_array(next, known));
    }
}

void known_jobs(const char *verb, const char *prefix, struct help *known)
{
    struct taker taker = {0};
    for (size_t i = 0; i < ARRAY_LEN(takers); i++) {
        if (string_equal(takers[i].verb, verb))
            taker = takers[i];
    }
    if (prefix[strspn(prefix, "0123456789.")])
        return;
    AUTO(session_close) struct session session;
    if (!join_running_daemon(&session))
        return;
    json_int_t since_ms = clock_wall_ms() - RECENT_MS;
    if (!taker.unended)
        add_jobs(&session, json_pack("{sb sI}", "all", 1, "ended_since_ms", since_ms), taker.states,
                 prefix, known);
    add_jobs(&session, json_object(), taker.states, prefix, known);
}

void known_cards(struct help *known)
{
    struct error err;
    AUTO(session_close) struct session session;
    if (!join_running_daemon(&session))
        return;
    AUTO_JSON json_t *host = session_ask(&session, json_pack("{ss}", "op", "gpus"), &err);
    const json_t *gpus = json_object_get(host, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (json_is_integer(json_object_get(gpu, "index")))
            *ARRAY_PUSH(known->entries, known->count) = (struct help_entry){
                xstrdup(cell_of(gpu, "index").text), NULL, xstrdup(cell_of(gpu, "name").text)};
    }
}

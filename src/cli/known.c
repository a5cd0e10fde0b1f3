#include "cli/known.h"

#include "api/session.h"
#include "base/alloc.h"
#include "base/output.h"

#define JOBS_MOST 200

/* A verb that is not here takes a job in any state. */
static const struct taker {
    const char *verb, *states;
    bool unended;
} takers[] = {
    {"cancel", NULL, true},    {"hold", "queued", true},
    {"release", "held", true}, {"retry", "done failed cancelled timeout lost", false},
    {"wait", NULL, true},      {"why", NULL, true},
};

static bool join_running_daemon(struct session *session)
{
    struct error err;
    return session_open_quietly(session, &err) == 0 &&
           (session->socket = client_connect(&session->site, &err)) >= 0;
}

void known_jobs(const char *verb, const char *prefix, struct help *known)
{
    struct taker taker = {0};
    for (size_t i = 0; i < ARRAY_LEN(takers); i++) {
        if (string_equal(takers[i].verb, verb))
            taker = takers[i];
    }
    struct error err;
    AUTO(session_close) struct session session;
    if (!join_running_daemon(&session))
        return;
    AUTO_JSON json_t *jobs =
        session_jobs(&session, json_pack("{sb sb}", "all", !taker.unended, "mine", 1), &err);
    for (size_t i = json_array_size(jobs); i-- > 0 && known->count < JOBS_MOST;) {
        const json_t *job = json_array_get(jobs, i);
        const char *id = json_get_string(job, "id", ""), *state = json_get_string(job, "state", "");
        if (string_starts(id, prefix) && (!taker.states || strstr(taker.states, state)))
            *ARRAY_PUSH(known->entries, known->count) = (struct help_entry){
                xstrdup(id), NULL, xasprintf("%s, %s", cell_of(job, "name").text, state)};
    }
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

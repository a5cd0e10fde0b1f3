#include "daemon/member/arrival.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "daemon/desk/scene.h"
#include "daemon/host/masks.h"
#include "daemon/host/start.h"
#include "daemon/member/account.h"
#include "daemon/member/offer.h"
#include "daemon/member/relay.h"
#include "daemon/operations.h"
#include "place/explain.h"
#include "request/grant_json.h"
#include "request/request_json.h"

/* The job's request, cut down to the tasks and the cards that it has here. */
static struct request *request_here(const json_t *order, const struct grant *grant,
                                    struct error *err)
{
    AUTO_JSON json_t *json = json_loads(json_get_string(order, "request", ""), 0, NULL);
    struct request *request = request_from_json(json, err);
    if (!request)
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        struct task_group group = request->groups[i];
        group.count = 0;
        group.arrangement = TASKS_ANYWHERE;
        strings_clear(&group.hosts);
        for (size_t j = 0; j < grant->task_count; j++)
            group.count += grant->tasks[j].group == (int)i;
        if (group.count)
            request->groups[kept++] = group;
        else
            card_needs_clear(&group.cards);
    }
    request->group_count = kept;
    if (!grant->gpu_count)
        request->mode = COMPUTE_MODE_UNKNOWN;
    return request;
}

/* The head went by an offer, which may be out of date. */
static int check_room(struct daemon *d, const struct request *request, const struct grant *grant,
                      struct error *err)
{
    if (d->paused)
        return error_set(err, ERROR_BUSY, "%s", d->start_problem);
    AUTO_REQUEST struct request *exact = request_copy(request);
    AUTO_STRINGS struct strings uuids = {0};
    for (size_t i = 0; i < grant->gpu_count; i++)
        strings_add(&uuids, grant->gpus[i].uuid);
    exact->masked = false;
    masks_narrow(exact, &uuids);
    AUTO_SCENE struct scene scene = {0};
    scene_open_for_turn(&scene, d, NULL);
    if (request_check(exact, err) < 0)
        return -1;
    if (place_fits(scene.turn.pool, exact))
        return 0;
    AUTO_TEXT struct text reason = {0};
    place_explain_wait(scene.turn.pool, exact, &reason);
    return error_set(err, ERROR_BUSY, "%s", text_get(&reason));
}

/* Those of the job's terms that the daemon keeps in mind. */
static json_t *terms_here(const struct daemon *d, const json_t *order, const json_t *terms)
{
    json_t *kept = json_pack("{sb sO* so*}", "requeue", json_get_bool(terms, "requeue"), "grace_s",
                             json_object_get(terms, "grace_s"), "tags",
                             json_object_get(terms, "tags") ? json_object() : NULL);
    if (json_get_integer(order, "rank", 0) == 0 && json_object_get(terms, "client_pid"))
        json_object_update_new(kept,
                               json_pack("{sO sO? ss}", "client_pid",
                                         json_object_get(terms, "client_pid"), "client_ticks",
                                         json_object_get(terms, "client_ticks"), "boot", d->boot));
    return kept;
}

static int meet_client(struct daemon *d, struct job *job, struct error *err)
{
    struct submission *submission = job->submission;
    struct call *call = relay_find_run(d, submission->client, job->ticket.id);
    if (!call && !process_alive(submission->client))
        return error_set(err, ERROR_CLOSED, "its 'gpulot run' went away");
    if (!call || process_stopped(submission->client))
        return error_set(err, ERROR_BUSY, "its 'gpulot run' (pid %d) is not listening",
                         submission->client.pid);
    submission->call = call;
    call->foreground = submission;
    return 0;
}

static int grant_cards(struct daemon *d, struct job *job, struct grant *grant, struct error *err)
{
    if (job_is_foreground(job) && meet_client(d, job, err) < 0)
        return -1;
    if (!start_grant(&job->ticket, grant, d))
        return error_set(err, ERROR_BUSY, "%s",
                         d->paused ? d->start_problem : "another manager has just taken a card");
    queue_advance(d->queue, clock_wall_ms());
    queue_start(d->queue, &job->ticket, grant, clock_wall_ms());
    return 0;
}

/* ERROR_DENIED if it can never run here, and ERROR_CLOSED if nobody wants it any more. */
static int take_on(struct daemon *d, struct message *order, struct error *err)
{
    json_t *body = order->body, *user = NULL;
    const json_t *who = json_object_get(body, "who");
    struct job_id id;
    AUTO_GRANT struct grant grant = {0};
    if (account_here(d, who, &user, err) < 0)
        return -1;
    json_object_set_new(body, "user", user);
    if (id_from_json(json_object_get(body, "id"), &id, err) < 0 ||
        grant_from_json(json_object_get(body, "grant"), &grant, err) < 0)
        return -1;
    if (job_find(d, id))
        return error_set(err, ERROR_BUSY, "an earlier start of it has yet to end");
    AUTO_REQUEST struct request *request = request_here(body, &grant, err);
    if (!request || check_room(d, request, &grant, err) < 0)
        return -1;

    AUTO_JSON json_t *terms = json_loads(json_get_string(body, "terms", ""), 0, NULL);
    AUTO_JSON json_t *request_json = request_to_json(request);
    AUTO_FREE char *request_text = json_compact(request_json);
    AUTO_JSON json_t *report = json_pack(
        "{sO sO sO? sO? ss so}", "token", json_object_get(body, "token"), "id",
        json_object_get(body, "id"), "job_name", json_object_get(body, "job_name"), "uid",
        json_object_get(who, "uid"), "request", request_text, "terms", terms_here(d, body, terms));
    json_object_set(report, "hosts", json_object_get(body, "hosts"));
    struct job *job = part_job_new(d, report, err);
    if (!job)
        return -1;
    struct part *part = job->submission->part;
    part->go = json_get_bool(body, "go");
    part->order = (struct message){json_incref(body), .attachment = order->attachment};
    order->attachment = (struct text){0};
    if (grant_cards(d, job, &grant, err) == 0)
        return 0;
    job_withdraw(d, job);
    return -1;
}

void part_arrive(struct daemon *d, struct message *order)
{
    struct error err;
    const char *token = json_get_string(order->body, "token", "");
    if (strlen(token) != sizeof((struct run){0}).token - 1 || take_on(d, order, &err) == 0)
        return;
    log_notice("job %s is given back: %s", json_get_string(order->body, "id", ""), err.text);
    /* Nothing ran, so this need not outlast the daemon. */
    json_t *report =
        json_pack("{ss ss so sb}", "token", token, "state",
                  job_state_name(err.kind == ERROR_CLOSED ? JOB_CANCELLED : JOB_QUEUED), "reason",
                  json_from_bytes(err.text), "refused",
                  err.kind == ERROR_DENIED || err.kind == ERROR_INVALID);
    d->member->offered_ms = INT64_MIN / 2; /* so that even a trifle is told */
    offer_again(d);
    part_tell(d, report);
    part_remember(d, report);
}

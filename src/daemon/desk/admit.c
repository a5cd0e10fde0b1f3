#include "daemon/desk/admit.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/scene.h"
#include "daemon/desk/schedule.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "place/explain.h"
#include "request/request_json.h"

void proposal_clear(struct proposal *proposal)
{
    free(proposal->name);
    request_free(proposal->request);
    json_decref(proposal->terms);
    text_clear(&proposal->environment);
    free(proposal->script);
    free(proposal->members);
    strings_clear(&proposal->lines);
}

static int apply_limits(struct call *call, struct proposal *proposal, struct error *err)
{
    const struct user *user = user_get(call->daemon, proposal->owner);
    const struct user_limits *limits = &user->limits;
    struct request *request = proposal->request;
    if (user->live_jobs + (int64_t)proposal->count > limits->jobs)
        return error_set(err, ERROR_REFUSED,
                         "%s has %" PRId64 " jobs that have not ended, and the limit is %" PRId64,
                         user->name.text, user->live_jobs, limits->jobs);
    if (proposal->parent)
        return 0;
    if (limits->gpus != UNKNOWN && request_gpus(request) > limits->gpus)
        return error_set(err, ERROR_REFUSED,
                         "it asks for %" PRId64 " GPUs, and the limit for %s is %" PRId64,
                         request_gpus(request), user->name.text, limits->gpus);
    if (limits->priority != UNKNOWN && proposal->priority > limits->priority &&
        !call_is_admin(call))
        return error_set(err, ERROR_REFUSED, "--priority is %d, and the limit for %s is %" PRId64,
                         proposal->priority, user->name.text, limits->priority);
    if (limits->time_s != UNKNOWN && request->time_limit_s > limits->time_s)
        return error_set(err, ERROR_REFUSED, "--time is %s, and the limit for %s is %s",
                         duration_label(request->time_limit_s).text, user->name.text,
                         duration_label(limits->time_s).text);
    if (limits->time_s != UNKNOWN && !request->time_limit_s) {
        request->time_limit_s = limits->time_s;
        call_notice(call, "with no --time it gets the longest allowed, %s",
                    duration_label(limits->time_s).text);
    }
    return 0;
}

/* A long grace would be a way round the time limit. */
static void limit_grace(struct call *call, struct proposal *proposal)
{
    int64_t most_s = call->daemon->config->kill_grace_s;
    if (json_get_integer(proposal->terms, "grace_s", 0) <= most_s || call_is_admin(call))
        return;
    json_object_del(proposal->terms, "grace_s");
    call_notice(call, "from TERM to KILL it gets the longest allowed, %s",
                duration_label(most_s).text);
}

static void warn_of_several_slices(struct call *call, const struct scene *scene,
                                   const struct request *request)
{
    AUTO_GRANT struct grant grant = {0};
    size_t slices = 0;
    if (request_gpus(request) > 1 && place(scene->turn.pool, NULL, request, &grant)) {
        for (size_t i = 0; i < grant.gpu_count; i++)
            slices += !string_equal(grant.gpus[i].uuid, grant.gpus[i].card_uuid);
    }
    if (slices > 1)
        call_notice(call,
                    "it gets several MIG slices, and one process may be able to use only one");
}

/* Says how the request would fare now: in the reply for a dry run, and as ERROR_BUSY for --no-wait.
 */
static int try_out(struct call *call, struct scene *scene, const struct proposal *proposal,
                   bool pending, struct error *err)
{
    const struct sched_pass *turn = scene_look(scene);
    struct queue_entry ticket = {
        .id = {INT64_MAX, NO_INDEX},
        .priority = proposal->priority,
        .account = queue_account(turn->queue, proposal->owner),
        .request = proposal->request,
    };
    AUTO_TEXT struct text reason = {0};
    AUTO_GRANT struct grant grant = {0};
    if (pending)
        text_add(&reason, "a job that it depends on has yet to end");
    bool waits = pending || outlook_reason(turn, &ticket, &reason);
    if (json_get_bool(call->request.body, "dry_run")) {
        struct pool *room = outlook_room(turn, &ticket);
        if (!waits && place(room, turn->workload, proposal->request, &grant))
            place_explain_choice(room, proposal->request, &grant, &reason);
        json_object_update_new(call->reply.body,
                               json_pack("{sb so so so}", "starts_now", !waits, "reason",
                                         json_from_bytes(text_get(&reason)), "gpus",
                                         grant_cards_to_json(call->daemon, &grant), "cards",
                                         scene_verdicts(scene, &ticket)));
    }
    if (waits && json_get_bool(call->request.body, "no_wait"))
        return error_set(err, ERROR_BUSY, "no room: %s", text_get(&reason));
    return 0;
}

static struct submission *store_proposal(struct call *call, struct proposal *proposal,
                                         struct error *err)
{
    struct daemon *d = call->daemon;
    AUTO_JSON json_t *request_json = request_to_json(proposal->request);
    AUTO_FREE char *request = json_compact(request_json);
    AUTO_FREE char *terms = json_compact(proposal->terms);
    if (strlen(terms) > JOB_TERMS_MAX_BYTES) {
        error_set(err, ERROR_INVALID, "the command is longer than %d MiB",
                  JOB_TERMS_MAX_BYTES >> 20);
        return NULL;
    }
    struct new_jobs jobs = {
        .submission = {proposal->owner, proposal->name, proposal->priority, proposal->foreground,
                       request, terms, clock_wall_ms()},
        .state = proposal->held ? JOB_HELD : JOB_QUEUED,
        .environment = &proposal->environment,
        .script = proposal->script,
        .members = proposal->members,
        .lines = proposal->lines.items,
        .count = proposal->count,
        .retry_of = proposal->retry_of ? proposal->retry_of : UNKNOWN,
        .nonce = json_get_integer(call->request.body, "nonce", UNKNOWN),
    };
    int64_t number = 0;
    if (store_add(d->store, &jobs, &number, err) < 0) {
        error_wrap(err, "the job was not accepted");
        return NULL;
    }
    d->sync_due = d->sync_due || !proposal->foreground;
    workload_observe(d->mix, proposal->request);
    return submission_new(d, (struct job_id){number, NO_INDEX}, &jobs.submission, proposal->terms,
                          TAKE(proposal->request), err);
}

static void enqueue(struct call *call, struct submission *submission,
                    const struct proposal *proposal)
{
    struct daemon *d = call->daemon;
    submission->parent = proposal->parent;
    if (proposal->foreground) {
        submission->call = call;
        call->foreground = submission;
    }
    for (size_t i = 0; i < proposal->count; i++)
        submission_add_job(d, submission, proposal->members[i],
                           proposal->held ? JOB_HELD : JOB_QUEUED);
    depend_watch(d, submission, json_object_get(proposal->terms, "after"));
    for (size_t i = 0; i < proposal->count; i++)
        job_requeue(d, &submission->jobs[i]);
    /* Unless a reading has only just come, the turn must wait for one. */
    if (!d->turn_due)
        daemon_want_reading(d);
    json_object_set_new(
        call->reply.body, "id",
        json_string(job_id_label((struct job_id){submission->number, NO_INDEX}).text));
}

/* There was room a moment ago, but another manager may have claimed it since. */
static int start_or_withdraw(struct call *call, int64_t number, struct error *err)
{
    struct daemon *d = call->daemon;
    depend_settle(d);
    d->deep_turn_due = true;
    schedule_take_turns(d);
    size_t count = 0;
    AUTO_FREE struct job **jobs = jobs_find(d, (struct job_id){number, NO_INDEX}, &count);
    if (count == 0 || jobs[0]->run)
        return 0;
    error_set(err, ERROR_BUSY, "no room: %s",
              d->start_problem ? d->start_problem : "another job took the cards first");
    if (TAKE(jobs[0]->submission->call))
        call->foreground = NULL;
    job_requeue(d, jobs[0]);
    bool foreground = job_is_foreground(jobs[0]);
    if (jobs_move(d, jobs, count, JOB_CANCELLED, err->text, NULL) == 0 || foreground)
        return -1;
    call_notice(call, "it has not started, and could not be withdrawn");
    return 0;
}

static int examine(struct call *call, struct proposal *proposal, bool tries, struct error *err)
{
    struct daemon *d = call->daemon;
    bool pending = false;
    if (d->config_problem)
        return error_set(err, ERROR_INVALID, "%s", d->config_problem);
    if (strlen(proposal->name) > JOB_NAME_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "--name is longer than %d bytes", JOB_NAME_MAX_BYTES);
    strings_clear(&proposal->request->refusals);
    limit_grace(call, proposal);
    if (d->ground->narrow(call, proposal, err) < 0 || apply_limits(call, proposal, err) < 0 ||
        depend_check(d, json_object_get(proposal->terms, "after"), &pending, err) < 0)
        return -1;
    if (tries && d->turn_due)
        schedule_take_turns(d); /* those ahead go first */
    AUTO_SCENE struct scene scene = {0};
    if (tries)
        scene_open(&scene, d, proposal->parent);
    else
        scene_open_bare(&scene, d, proposal->parent);
    if (d->ground->vet(call, &scene, proposal, err) < 0)
        return -1;
    warn_of_several_slices(call, &scene, proposal->request);
    return tries ? try_out(call, &scene, proposal, pending, err) : 0;
}

int admit(struct call *call, struct proposal *proposal, struct error *err)
{
    bool dry_run = json_get_bool(call->request.body, "dry_run");
    bool no_wait = json_get_bool(call->request.body, "no_wait");
    if (no_wait && proposal->count > 1)
        return error_set(err, ERROR_INVALID, "--no-wait is for one job; an array's members queue");
    if (no_wait && proposal->held)
        return error_set(err, ERROR_INVALID, "a job that is held cannot start at once");
    if (examine(call, proposal, dry_run || no_wait, err) < 0)
        return -1;
    if (dry_run)
        return 0;
    struct submission *submission = store_proposal(call, proposal, err);
    if (!submission)
        return -1;
    submission->impatient = no_wait;
    enqueue(call, submission, proposal);
    return no_wait ? start_or_withdraw(call, submission->number, err) : 0;
}

int admit_change(struct call *call, struct proposal *proposal, struct error *err)
{
    return examine(call, proposal, false, err);
}

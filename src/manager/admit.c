#include "manager/admit.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/signal_name.h"
#include "manager/depend.h"
#include "manager/events.h"
#include "manager/foreground.h"
#include "manager/grants.h"
#include "manager/learning.h"
#include "manager/limits.h"
#include "manager/notify.h"
#include "manager/projects.h"
#include "manager/reservations.h"
#include "manager/schedule.h"
#include "manager/snapshot.h"
#include "manager/transition.h"
#include "place/explain.h"
#include "queue/outlook.h"
#include "request/flags.h"
#include "request/request_json.h"

void new_submission_clear(struct new_submission *incoming)
{
    job_spec_clear(&incoming->spec);
    request_free(incoming->request);
    text_clear(&incoming->environment);
    free(incoming->script);
    free(incoming->indexes);
    strings_clear(&incoming->lines);
}

int admit_check_author(const struct caller *caller, const struct job_spec *spec,
                       const json_t *change, struct error *err)
{
    if (caller->uid != 0 && caller->uid != spec->owner &&
        job_spec_change_affects_exec(spec, change))
        return error_set(err, ERROR_DENIED,
                         "only its owner or root may change what a job executes");
    return 0;
}

int admit_read_change(const struct rpc *rpc, struct job_spec *spec, struct error *err)
{
    const json_t *body = rpc->request.body;
    return admit_check_author(&rpc->caller, spec, body, err) < 0
               ? -1
               : job_spec_read_change(spec, body, err);
}

void admit_renew_credential(const struct caller *caller, struct job_spec *spec)
{
    if (caller->uid == spec->owner && caller->credential.present &&
        string_equal(caller->host, spec->origin.host))
        credential_copy(&spec->credential, &caller->credential);
    else
        credential_forget_groups(&spec->credential);
}

int admit_read_flags(const struct rpc *rpc, struct request *request, struct error *err)
{
    const json_t *json = json_object_get(rpc->request.body, "flags");
    size_t count = json_array_size(json);
    AUTO_FREE struct flag *flags = xcalloc(count, sizeof *flags);
    for (size_t i = 0; i < count; i++) {
        const json_t *pair = json_array_get(json, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        flags[i] = (struct flag){name ? name : "", json_string_value(json_array_get(pair, 1))};
    }
    return request_apply_flags(request, flags, count, err);
}

int admit_check_warning(const struct job_sched *sched, const struct request *request,
                        struct error *err)
{
    if (!sched->warning.signal.number || !request->time_limit_s ||
        sched->warning.lead_s < request->time_limit_s)
        return 0;
    return error_set(
        err, ERROR_INVALID, "--signal %s@%s would come before the start, with a time limit of %s",
        signal_label(sched->warning.signal.number).text, duration_label(sched->warning.lead_s).text,
        duration_label(request->time_limit_s).text);
}

static int apply_limits(struct manager *m, struct rpc *rpc, struct new_submission *incoming,
                        struct error *err)
{
    struct job_spec *spec = &incoming->spec;
    struct job_sched *sched = &spec->sched;
    struct request *request = incoming->request;
    const struct user *user = user_get(m, spec->owner);
    if (limits_check_jobs(user, incoming->count, err) < 0 ||
        project_choose(m, rpc, spec, err) < 0 || reservation_admit(m, rpc, spec, request, err) < 0)
        return -1;
    struct job_limits limits = limits_of_job(m, user, sched->project);
    sched->exempt = false;
    limits_apply_grace(m, &limits, rpc, sched);
    if (spec->client.parent.number)
        return 0;
    if ((limits_count_gpus_of(m, sched) && limits_check_gpus(&limits, request, err) < 0) ||
        (!rpc->caller.is_admin && limits_check_priority(&limits, sched->priority, err) < 0) ||
        limits_apply_ram(&limits, request, sched, err) < 0 ||
        limits_apply_time(&limits, rpc, request, err) < 0)
        return -1;
    if (sched->warning.signal.number && !request->time_limit_s && !sched->preemptible &&
        !sched->reservation)
        rpc_notice(rpc, "warning: --signal is never sent, since the job has no --time and is not "
                        "--preemptible");
    return 0;
}

static void warn_of_several_slices(struct rpc *rpc, struct pool *pool,
                                   const struct request *request)
{
    AUTO_GRANT struct grant grant = {0};
    size_t slices = 0;
    if (request_gpus(request) > 1 && place(pool, NULL, request, &grant)) {
        for (size_t i = 0; i < grant.gpu_count; i++)
            slices += !string_equal(grant.gpus[i].uuid, grant.gpus[i].card_uuid);
    }
    if (slices > 1)
        rpc_notice(rpc, "it gets several MIG slices, and one process may be able to use only one");
}

/* Says how the request would fare now: in the reply for a dry run, and as ERROR_BUSY for --no-wait.
 */
static int forecast(struct manager *m, struct rpc *rpc, struct snapshot *snapshot,
                    const struct new_submission *incoming, bool pending, struct error *err)
{
    const struct sched_pass *pass = snapshot_dry_run(snapshot);
    const struct job_sched *sched = &incoming->spec.sched;
    struct job_traits traits = learning_traits(&incoming->spec, incoming->request, pass->now_ms);
    struct queue_entry entry = {
        .id = job_id_whole(INT64_MAX),
        .priority = sched->priority,
        .account = queue_account(pass->queue, incoming->spec.owner, sched->project),
        .request = incoming->request,
        .preemptible = sched->preemptible,
        .traits = &traits,
        .queued_ms = pass->now_ms,
        .grace_s = config_grace_s(m->config, sched->grace_s),
    };
    int64_t reservation_begin_ms = reservation_apply(m, sched->reservation, &entry);
    AUTO_TEXT struct text reason = {0};
    AUTO_GRANT struct grant grant = {0};
    if (pending)
        text_add(&reason, "a job that it depends on has yet to end");
    else if (incoming->held)
        text_add(&reason, "it would be held");
    else if (reservation_begin_ms > pass->now_ms)
        text_add(&reason, "its reservation has yet to begin");
    else if (sched->not_before_ms > pass->now_ms)
        text_add(&reason, "its earliest start has yet to come");
    bool waits = reason.length || outlook_reason(pass, &entry, &reason);
    if (rpc_flag(rpc, "dry_run")) {
        struct pool *room = outlook_room(pass, &entry);
        if (!waits && place(room, pass->workload, incoming->request, &grant))
            place_explain_choice(room, incoming->request, &grant, &reason);
        json_object_update_new(rpc->reply.body,
                               json_pack("{sb so so so}", "starts_now", !waits, "reason",
                                         json_from_bytes(text_get(&reason)), "gpus",
                                         grant_cards_to_json(m, &grant), "cards",
                                         snapshot_verdicts(snapshot, &entry)));
    }
    if (waits && rpc_flag(rpc, "no_wait"))
        return error_set(err, ERROR_BUSY, "no room: %s", text_get(&reason));
    return 0;
}

static int check_placement(struct manager *m, struct rpc *rpc, const struct job_spec *spec,
                           struct request *request, struct snapshot *snapshot,
                           enum pool_detail detail, struct error *err)
{
    struct executor *executor = m->executor;
    snapshot_take(snapshot, m, spec->client.parent, detail);
    if (executor->ops->validate(executor, rpc, spec, request, snapshot->pass.pool, err) < 0)
        return -1;
    warn_of_several_slices(rpc, snapshot->pass.pool, request);
    return 0;
}

static int restrict_request(struct manager *m, struct rpc *rpc, const struct job_spec *spec,
                            struct request *request, struct error *err)
{
    if (m->config_problem)
        return error_set(err, ERROR_INVALID, "%s", m->config_problem);
    strings_clear(&request->refusals);
    return m->executor->ops->restrict_request(m->executor, rpc, spec, request, err);
}

int admit_request(struct manager *m, struct rpc *rpc, const struct job_spec *spec,
                  struct request *request, struct error *err)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    if (restrict_request(m, rpc, spec, request, err) < 0)
        return -1;
    return check_placement(m, rpc, spec, request, &snapshot, POOL_BARE, err);
}

static int check(struct manager *m, struct rpc *rpc, struct new_submission *incoming,
                 bool forecasts, struct error *err)
{
    const struct job_spec *spec = &incoming->spec;
    bool pending = false;
    /* Stored dependencies are not checked again, since their jobs may have been pruned. */
    bool has_new_dependencies = json_object_get(rpc->request.body, "after");
    if (restrict_request(m, rpc, spec, incoming->request, err) < 0 ||
        apply_limits(m, rpc, incoming, err) < 0 ||
        admit_check_warning(&spec->sched, incoming->request, err) < 0 ||
        (has_new_dependencies && (depend_check(m, &spec->sched, &pending, err) < 0 ||
                                  depend_warn(m, rpc, &spec->sched, err) < 0)))
        return -1;

    if (forecasts && m->pass_due)
        schedule_run(m); /* the jobs ahead go first */
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    if (check_placement(m, rpc, spec, incoming->request, &snapshot,
                        forecasts ? POOL_FULL : POOL_BARE, err) < 0)
        return -1;
    return forecasts ? forecast(m, rpc, &snapshot, incoming, pending, err) : 0;
}

static void reply_with_id(struct rpc *rpc, int64_t number)
{
    json_object_set_new(rpc->reply.body, "id",
                        json_string(job_id_label(job_id_whole(number)).text));
}

static struct submission *store_submission(struct manager *m, const struct rpc *rpc,
                                           struct new_submission *incoming, struct error *err)
{
    const struct job_spec *spec = &incoming->spec;
    AUTO_JSON json_t *json = request_to_json(incoming->request);
    AUTO_FREE char *request_text = json_compact(json), *spec_text = job_spec_encode(spec);
    if (strlen(spec_text) > JOB_SPEC_MAX_BYTES) {
        error_set(err, ERROR_INVALID, "the command is longer than %d MiB",
                  JOB_SPEC_MAX_BYTES >> 20);
        return NULL;
    }
    struct new_jobs jobs = {
        .submission = {spec->owner, spec->name, spec->sched.priority, incoming->foreground,
                       request_text, spec_text, m->clock.wall_ms()},
        .state = incoming->held ? JOB_HELD : JOB_QUEUED,
        .environment = &incoming->environment,
        .script = incoming->script,
        .indexes = incoming->indexes,
        .lines = incoming->lines.items,
        .count = incoming->count,
        .retry_of = incoming->retry_of ? incoming->retry_of : UNKNOWN,
        .nonce = json_get_integer(rpc->request.body, "nonce", UNKNOWN),
    };
    int64_t number = store_last_number(m->store) + 1;
    AUTO_JSON json_t *event =
        event_of_spec("job_submit", job_id_whole(number), spec, jobs.state, NULL);
    AUTO_FREE char *event_text = json_compact(event);
    jobs.event = (struct event_row){++m->last_event, jobs.submission.submitted_ms, event_text};
    if (notify_expect(m, number, spec, err) < 0 || store_add(m->store, &jobs, &number, err) < 0) {
        error_wrap(err, "the job was not accepted");
        return NULL;
    }
    if (!incoming->foreground)
        store_want_sync(m->store);
    struct submission *submission = submission_new(m, number, jobs.submission.submitted_ms, spec);
    struct description *description =
        description_new(submission, spec, request_text, TAKE(incoming->request), err);
    for (size_t i = 0; i < incoming->count; i++)
        submission_add_job(submission, description, incoming->indexes[i], jobs.state);
    workload_observe(m->workload, job_request(submission->jobs));
    return submission;
}

/* There was room a moment ago, but another manager may have claimed it since. */
static int start_or_withdraw(struct manager *m, struct rpc *rpc, struct job_id id,
                             struct error *err)
{
    depend_settle(m);
    m->deep_pass_due = true;
    schedule_run(m);
    struct job *job = job_find(m, id);
    if (!job || job->attempt)
        return 0;
    error_set(err, ERROR_BUSY, "no room: %s",
              m->start_problem ? m->start_problem : "another job took the cards first");
    bool foreground = job_is_foreground(job);
    rpc_detach(&job->submission->connection);
    job_update_eligibility(job);
    struct transition to = {JOB_CANCELLED, .reason = err->text};
    if (job_transition(m, &job, 1, to, NULL) == 0 || foreground)
        return -1;
    rpc_notice(rpc, "it has not started, and could not be withdrawn");
    return 0;
}

int admit(struct manager *m, struct rpc *rpc, struct new_submission *incoming, struct error *err)
{
    bool dry_run = rpc_flag(rpc, "dry_run"), no_wait = rpc_flag(rpc, "no_wait");
    if (no_wait && incoming->count > 1)
        return error_set(err, ERROR_INVALID, "--no-wait is for one job; an array's members queue");
    if (no_wait && incoming->held)
        return error_set(err, ERROR_INVALID, "a job that is held cannot start at once");
    if ((rpc_flag(rpc, "singleton") && depend_on_namesakes(m, &incoming->spec, err) < 0) ||
        check(m, rpc, incoming, dry_run || no_wait, err) < 0)
        return -1;
    if (dry_run)
        return 0;
    struct submission *submission = store_submission(m, rpc, incoming, err);
    if (!submission)
        return -1;
    submission->no_wait = no_wait;
    if (incoming->foreground)
        foreground_attach(submission, rpc);
    depend_set(submission, &incoming->spec.sched);
    submission_update_eligibility(submission);
    reply_with_id(rpc, submission->number);
    return no_wait ? start_or_withdraw(m, rpc, submission->jobs->entry.id, err) : 0;
}

int admit_change(struct manager *m, struct rpc *rpc, struct new_submission *changed,
                 struct error *err)
{
    return check(m, rpc, changed, false, err);
}

int admit_again(struct manager *m, struct rpc *rpc, uid_t owner, struct error *err)
{
    int64_t number = UNKNOWN, nonce = json_get_integer(rpc->request.body, "nonce", UNKNOWN);
    if (rpc_flag(rpc, "resent") && store_find_nonce(m->store, owner, nonce, &number, err) < 0)
        return -1;
    if (number == UNKNOWN)
        return 0;
    store_want_sync(m->store);
    reply_with_id(rpc, number);
    return 1;
}

/* The request that queues jobs again under their own ids. */
#include "base/alloc.h"
#include "manager/admit.h"
#include "manager/attempts.h"
#include "manager/depend.h"
#include "manager/handlers.h"
#include "manager/limits.h"
#include "manager/projects.h"
#include "manager/recover.h"
#include "manager/reservations.h"
#include "manager/selector.h"
#include "manager/transition.h"

/* Jobs in order of id. */
struct picks {
    struct pick {
        struct job_id id;
        struct job_id awaited; /* the job whose failure cancelled it, or NO_JOB */
    } * items;
    size_t count;
};

struct requeue {
    struct manager *manager;
    struct rpc *rpc;
    struct job_id id; /* or NO_JOB */
    struct selector selector;
    int64_t nonce;
    char *reason;
    bool found;
    struct picks named, dependents;
    struct map renewed;  /* the ids of jobs and arrays that others may wait for again */
    int64_t earliest_ms; /* when the first of those was submitted */
};

static void requeue_clear(struct requeue *requeue)
{
    selector_clear(&requeue->selector);
    free(requeue->reason);
    free(requeue->named.items);
    free(requeue->dependents.items);
    map_clear(&requeue->renewed, NULL);
}

static void note_renewed(struct requeue *requeue, struct job_id id)
{
    map_put(&requeue->renewed, job_id_label(id).text, requeue);
    map_put(&requeue->renewed, job_id_label(job_id_whole(id.number)).text, requeue);
}

static bool is_meant(const struct requeue *requeue, const struct job_row *row)
{
    enum job_state state = row->status.state;
    if (rpc_flag(requeue->rpc, "failed") &&
        (!job_state_failed(state) || row->retried_as != UNKNOWN))
        return false;
    /* A name or a user alone would run a whole history again. */
    bool was_settled = state == JOB_DONE || state == JOB_CANCELLED;
    if (!requeue->id.number &&
        (row->submission.foreground || (was_settled && !requeue->selector.states)))
        return false;
    return selector_matches_row(&requeue->selector, requeue->manager, row);
}

static int pick_named(const struct job_row *row, void *context, struct error *err)
{
    struct requeue *requeue = context;
    manager_keep_alive(requeue->manager);
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_decode(&progress, row->progress);
    /* An earlier daemon got this far with the same request. */
    bool is_done = requeue->nonce && progress.nonce == requeue->nonce;
    bool is_picked = !is_done && is_meant(requeue, row);
    requeue->found = requeue->found || is_done || is_picked;
    if ((requeue->id.number || is_picked) &&
        user_check_owner(requeue->manager, &requeue->rpc->caller, row->submission.owner,
                         "requeue it", row->id, err) < 0)
        return -1;
    if (is_picked && row->submission.foreground)
        return error_set(err, ERROR_REFUSED,
                         "job %s is a 'gpulot run', so only you can run it again",
                         job_id_label(row->id).text);
    if (is_picked)
        *ARRAY_PUSH(requeue->named.items, requeue->named.count) = (struct pick){row->id, NO_JOB};
    if (is_done || (is_picked && job_state_ended(row->status.state))) {
        note_renewed(requeue, row->id);
        requeue->earliest_ms = MIN(requeue->earliest_ms, row->submission.submitted_ms);
    }
    return 0;
}

static int pick_dependent(const struct job_row *row, void *context, struct error *err)
{
    (void)err;
    struct requeue *requeue = context;
    manager_keep_alive(requeue->manager);
    struct job_id awaited = depend_failure_behind(&row->status);
    const struct caller *caller = &requeue->rpc->caller;
    if (awaited.number && !row->submission.foreground &&
        (caller->is_admin || caller->uid == row->submission.owner))
        *ARRAY_PUSH(requeue->dependents.items, requeue->dependents.count) =
            (struct pick){row->id, awaited};
    return 0;
}

/* What an administrator allowed one run of a job is not its owner's to renew. */
static void drop_allowances(const struct requeue *requeue, const struct job_limits *limits,
                            const struct job *job, struct job_sched *sched)
{
    sched->exempt = false;
    limits_apply_grace(requeue->manager, limits, requeue->rpc, sched);
    if (limits_check_priority(limits, sched->priority, NULL) == 0)
        return;
    sched->priority = (int)limits->most.priority;
    rpc_notice(requeue->rpc, "%s gets the highest priority allowed, %d", job->entry.name,
               sched->priority);
}

/* A running job comes back as it is, with all that an administrator allowed it. */
static int check_may_restart(const struct requeue *requeue, const struct job *job,
                             struct error *err)
{
    struct manager *m = requeue->manager;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    if (requeue->rpc->caller.is_admin)
        return 0;
    if (job_load_spec(job, &spec, err) < 0)
        return -1;
    struct job_limits limits = limits_of_job(m, user_get(m, spec.owner), spec.sched.project);
    AUTO_TEXT struct text excess = {0};
    if (limits.most.time_s != UNKNOWN && job_request(job)->time_limit_s > limits.most.time_s)
        text_addf(&excess, "more time than your limit of %s",
                  duration_label(limits.most.time_s).text);
    else if (spec.sched.exempt)
        text_add(&excess, "more cards than your limit");
    else if (limits_check_priority(&limits, spec.sched.priority, NULL) < 0)
        text_add(&excess, "a higher priority than your limit");
    else if (spec.sched.grace_s > limits_longest_grace_s(m, &limits))
        text_add(&excess, "a longer grace than your limit");
    else
        return 0;
    return error_set(err, ERROR_DENIED, "%s has %s; cancel it first, or ask an administrator",
                     job->entry.name, text_get(&excess));
}

/* The members of an array share these, and they may have changed since this one ended. */
static int take_array_terms(const struct submission *submission, struct job_spec *spec,
                            struct error *err)
{
    spec->sched.max_running = submission->throttle.limit;
    if (!submission->live_count)
        return 0;
    const struct job *live = submission->jobs;
    while (job_state_ended(live->state))
        live++;
    AUTO_SPEC struct job_spec current = JOB_SPEC_INIT;
    if (job_load_spec(live, &current, err) < 0)
        return -1;
    SWAP(spec->exec.notify, current.exec.notify);
    SWAP(spec->sched.after, current.sched.after);
    SWAP(spec->sched.after_count, current.sched.after_count);
    return 0;
}

/* Holds ended jobs that have one description to the limits of today, and queues them. */
static int reopen_alike(struct requeue *requeue, struct job **jobs, size_t count, struct error *err)
{
    struct manager *m = requeue->manager;
    struct rpc *rpc = requeue->rpc;
    struct submission *submission = jobs[0]->submission;
    const struct user *user = user_get(m, submission->owner->uid);
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    AUTO_REQUEST struct request *request = request_copy(job_request(jobs[0]));
    if (job_load_spec(jobs[0], &spec, err) < 0 || take_array_terms(submission, &spec, err) < 0 ||
        limits_check_jobs(user, count, err) < 0 || project_choose(m, rpc, &spec, err) < 0 ||
        reservation_admit(m, rpc, &spec, request, err) < 0)
        return -1;
    struct job_limits limits = limits_of_job(m, user, spec.sched.project);
    if (!rpc->caller.is_admin)
        drop_allowances(requeue, &limits, jobs[0], &spec.sched);
    if ((!spec.sched.exempt && limits_count_gpus_of(m, &spec.sched) &&
         limits_check_gpus(&limits, request, err) < 0) ||
        (!rpc->caller.is_admin && limits_apply_ram(&limits, request, &spec.sched, err) < 0) ||
        admit_request(m, rpc, &spec, request, err) < 0 ||
        depend_check_cycle(submission, &spec.sched, err) < 0)
        return -1;
    if (!rpc->caller.is_admin && limits_apply_time(&limits, rpc, request, NULL) < 0) {
        request->time_limit_s = limits.most.time_s;
        rpc_notice(rpc, "%s gets the longest time allowed, %s", jobs[0]->entry.name,
                   duration_label(request->time_limit_s).text);
    }
    admit_renew_credential(&rpc->caller, &spec);
    struct transition to = {JOB_QUEUED, requeue->reason, .nonce = requeue->nonce};
    if (admit_check_warning(&spec.sched, request, err) < 0 ||
        jobs_revise(jobs, count, (struct revision){&spec, .request = request}, err) < 0 ||
        job_transition(m, jobs, count, to, err) < 0)
        return -1;
    submission_take_spec(submission, &spec);
    if (spec.sched.after_count && !submission_has_begun(submission)) {
        depend_set(submission, &spec.sched);
        submission_update_eligibility(submission);
        return depend_warn(m, rpc, &spec.sched, err);
    }
    return 0;
}

static int requeue_members(struct requeue *requeue, struct submission *submission,
                           const struct pick *picks, size_t count, struct error *err)
{
    AUTO_FREE struct job **ended = NULL;
    size_t ended_count = 0, waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct job *job = submission_job(submission, picks[i].id.index);
        waiting += job_is_waiting(job);
        if (job_state_ended(job->state))
            *ARRAY_PUSH(ended, ended_count) = job;
        else if (job->attempt &&
                 (check_may_restart(requeue, job, err) < 0 ||
                  attempt_requeue(requeue->manager, job, requeue->reason, requeue->nonce, err) < 0))
            return -1;
    }
    if (waiting == count && requeue->id.number)
        rpc_notice(requeue->rpc, "job %s is waiting already", job_id_label(requeue->id).text);
    jobs_sort_by_description(ended, ended_count, false);
    for (size_t done = 0, alike; done < ended_count; done += alike) {
        alike = jobs_count_alike(ended + done, ended_count - done, false);
        if (reopen_alike(requeue, ended + done, alike, err) < 0)
            return -1;
    }
    return 0;
}

/* How many of the first picks are of one submission, and were cancelled for one cause. */
static size_t count_together(const struct pick *picks, size_t count)
{
    size_t together = 1;
    while (together < count && picks[together].id.number == picks->id.number &&
           job_id_equal(picks[together].awaited, picks->awaited))
        together++;
    return together;
}

static int requeue_together(struct requeue *requeue, const struct pick *picks, size_t count,
                            struct error *err)
{
    struct manager *m = requeue->manager;
    struct submission *submission = submission_find(m, picks->id.number);
    if (!submission && !(submission = submission_load(m, picks->id.number, err)))
        return -1;
    manager_keep_alive(m);
    int result = requeue_members(requeue, submission, picks, count, err);
    if (!submission->live_count)
        submission_retire(submission);
    return result;
}

/* Returns whether any was queued, for others may wait for that one in turn. */
static bool requeue_dependents(struct requeue *requeue)
{
    struct picks *dependents = &requeue->dependents;
    bool any = false;
    for (size_t done = 0, together; done < dependents->count; done += together) {
        struct pick *picks = dependents->items + done;
        together = count_together(picks, dependents->count - done);
        if (!picks->awaited.number ||
            !map_get(&requeue->renewed, job_id_label(picks->awaited).text))
            continue;
        struct error err;
        bool queued = requeue_together(requeue, picks, together, &err) == 0;
        struct label id = job_id_label(job_id_whole(picks->id.number));
        if (queued)
            rpc_notice(requeue->rpc, "job %s waits for job %s again", id.text,
                       job_id_label(picks->awaited).text);
        else
            rpc_notice(requeue->rpc, "job %s stays cancelled: %s", id.text, err.text);
        for (size_t i = 0; i < together; i++) {
            picks[i].awaited = NO_JOB;
            if (queued)
                note_renewed(requeue, picks[i].id);
        }
        any = any || queued;
    }
    return any;
}

static int find_named(struct requeue *requeue, struct error *err)
{
    struct rpc *rpc = requeue->rpc;
    if (selector_read(&requeue->selector, rpc, err) < 0)
        return -1;
    bool by_id = json_object_get(rpc->request.body, "id") ||
                 (!requeue->selector.given && !rpc_flag(rpc, "failed"));
    if (by_id && (rpc_job_id(rpc, &requeue->id, err) < 0 ||
                  id_check_known(requeue->manager, requeue->id, err) < 0))
        return -1;
    struct job_filter filter = by_id ? job_filter_id(requeue->id) : job_filter_all();
    filter.owner = by_id || requeue->selector.user ? UNKNOWN : (int64_t)rpc->caller.uid;
    if (store_each(requeue->manager->store, &filter, pick_named, requeue, err) < 0)
        return -1;
    if (!requeue->found)
        rpc_notice(rpc,
                   rpc_flag(rpc, "failed") ? "no failed job is left to requeue" : "no job matches");
    return 0;
}

int handle_requeue(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO(requeue_clear)
    struct requeue requeue = {
        m,
        rpc,
        NO_JOB,
        .nonce = json_get_integer(rpc->request.body, "nonce", 0),
        .reason = xasprintf("requeued by %s", user_get(m, rpc->caller.uid)->name.text),
        .earliest_ms = INT64_MAX};
    manager_refresh(m);
    depend_settle(m);
    if (find_named(&requeue, err) < 0)
        return -1;
    const struct picks *named = &requeue.named;
    for (size_t done = 0, together; done < named->count; done += together) {
        together = count_together(named->items + done, named->count - done);
        if (requeue_together(&requeue, named->items + done, together, err) < 0)
            return -1;
    }
    if (!requeue.renewed.count)
        return 0;
    struct job_filter filter = job_filter_all();
    filter.unsuccessful_only = true;
    filter.ended_from_ms = requeue.earliest_ms;
    if (store_each(m->store, &filter, pick_dependent, &requeue, err) < 0)
        return -1;
    while (requeue_dependents(&requeue))
        ;
    return 0;
}

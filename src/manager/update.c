/* The request that changes jobs which wait or run. */
#include <inttypes.h>

#include "base/alloc.h"
#include "manager/admit.h"
#include "manager/depend.h"
#include "manager/handlers.h"
#include "manager/limits.h"
#include "manager/projects.h"
#include "manager/reservations.h"
#include "manager/selection.h"
#include "manager/snapshot.h"
#include "request/flags.h"

/* What a key of the request may be applied to. */
enum reach {
    OF_ANY_JOB,
    OF_WAITING_JOBS,
    OF_WHOLE_ARRAY, /* all its members have the same, whether they wait or not */
};

static const struct key {
    const char *name, *flag;
    enum reach reach;
} keys[] = {
    {"name", "name", OF_ANY_JOB},
    {"priority", "priority", OF_ANY_JOB},
    {"after", "after", OF_WHOLE_ARRAY},
    {"max_running", "max-running", OF_WHOLE_ARRAY},
    {"notify", "notify", OF_WHOLE_ARRAY},
    {"preemptible", "without preemptible", OF_WAITING_JOBS},
    {"held", "hold", OF_WAITING_JOBS},
    {"not_before_ms", "begin", OF_WAITING_JOBS},
    {"project", "project", OF_WAITING_JOBS},
    {"reservation", "reservation", OF_WAITING_JOBS},
    {"grace_s", "grace", OF_WAITING_JOBS},
    {"warning_signal", "signal", OF_WAITING_JOBS},
    {"retries", "retries", OF_WAITING_JOBS},
    {"retry_on", "retry-on", OF_WAITING_JOBS},
    {"requeue", "requeue", OF_WAITING_JOBS},
    {"output", "output", OF_WAITING_JOBS},
    {"error", "error", OF_WAITING_JOBS},
};

struct update {
    struct manager *manager;
    struct rpc *rpc;
    const json_t *body;
    json_t *for_active;          /* those keys that apply to an active job */
    const char *waiting_flag;    /* one that applies only to a waiting job, or NULL */
    const char *array_flag;      /* one that applies only to a whole array, or NULL */
    bool changes_cards;          /* or anything else in the request but its time limit */
    int64_t time_s, more_time_s; /* or 0 */
    int64_t nonce;               /* 0 if it would do no harm to apply it twice */
};

/* The new description of some jobs that have one now. */
struct change {
    struct job **jobs;
    size_t count;
    struct job_spec spec;
    struct request *request;
};

struct changes {
    struct change *items;
    size_t count;
};

static void changes_clear(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        job_spec_clear(&changes->items[i].spec);
        request_free(changes->items[i].request);
    }
    free(changes->items);
}

static void update_clear(struct update *update)
{
    json_decref(update->for_active);
}

static int read_update(struct update *update, struct error *err)
{
    const json_t *body = update->body, *flags = json_object_get(body, "flags");
    const char *first_flag = json_string_value(json_array_get(json_array_get(flags, 0), 0));
    update->for_active = json_object();
    for (const struct key *key = keys; key < keys + ARRAY_LEN(keys); key++) {
        json_t *value = json_object_get(body, key->name);
        bool gives_way = string_equal(key->name, "preemptible") && json_is_true(value);
        if (value && key->reach == OF_WAITING_JOBS && !gives_way)
            update->waiting_flag = key->flag;
        else
            json_object_set(update->for_active, key->name, value);
        if (value && key->reach == OF_WHOLE_ARRAY)
            update->array_flag = key->flag;
    }
    if (json_array_size(json_object_get(body, "without")))
        update->waiting_flag = "without";
    if (json_array_size(flags))
        update->waiting_flag = first_flag ? first_flag : "";
    update->changes_cards =
        json_array_size(flags) || json_array_size(json_object_get(body, "without"));
    update->time_s = json_get_integer(body, "time_s", 0);
    update->more_time_s = json_get_integer(body, "more_time_s", 0);
    update->nonce = update->more_time_s ? json_get_integer(body, "nonce", 0) : 0;
    if (update->time_s < 0 || update->time_s > DURATION_MAX_S || update->more_time_s < 0 ||
        update->more_time_s > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID, "the time limit is out of bounds");
    return 0;
}

static int check_reach(const struct update *update, const struct selection *selection,
                       size_t waiting, struct error *err)
{
    const struct submission *submission = selection->jobs[0]->submission;
    struct label id = job_id_label(selection->id);
    const char *flag = update->waiting_flag || submission_is_array(submission)
                           ? update->waiting_flag
                           : update->array_flag;
    if (flag && !waiting)
        return error_set(err, ERROR_REFUSED,
                         "job %s has started, so it takes only --name, --priority, --preemptible "
                         "and --time, and not --%.40s",
                         id.text, flag);
    if (update->array_flag && selection->id.index != NO_INDEX)
        return error_set(err, ERROR_REFUSED, "--%s is for a whole array, and job %s is one member",
                         update->array_flag, id.text);
    if (json_object_get(update->body, "after") && depend_check_unbegun(submission, err) < 0)
        return -1;
    if (json_object_get(update->body, "max_running") && !submission_is_array(submission))
        return error_set(err, ERROR_INVALID, "--max-running is for an array, and job %s is none",
                         id.text);
    if (job_is_foreground(selection->jobs[0]) &&
        (json_object_get(update->body, "retries") || json_object_get(update->body, "requeue") ||
         json_object_get(update->body, "notify") || json_object_get(update->body, "output") ||
         json_object_get(update->body, "error")))
        return error_set(err, ERROR_REFUSED,
                         "job %s is a 'gpulot run', which takes only the flags of run", id.text);
    if (flag && waiting < selection->count)
        rpc_notice(update->rpc, "%zu of its members had started, and take no --%.40s",
                   selection->count - waiting, flag);
    return 0;
}

static int change_cards(const struct update *update, struct change *change, struct error *err)
{
    struct request *request = change->request;
    const struct job *job = change->jobs[0];
    /* Its variables and its tasks follow from its options, which only its front door can read. */
    if (change->spec.exec.wants_manifest)
        return error_set(
            err, ERROR_REFUSED,
            "%s is a batch job; 'scontrol update' or 'qalter' changes what it asks for",
            job->entry.name);
    if (request->group_count > 1)
        return error_set(err, ERROR_REFUSED,
                         "%s asks for unlike things on its hosts, which flags cannot change",
                         job->entry.name);
    AUTO_STRINGS struct strings dropped = {0};
    json_to_strings(json_object_get(update->body, "without"), &dropped);
    for (size_t i = 0; i < dropped.count; i++) {
        if (request_drop_flag(request, dropped.items[i], err) < 0)
            return -1;
    }
    if (admit_read_flags(update->rpc, request, err) < 0)
        return -1;
    if (job_is_foreground(job) && request->groups->count != job_request(job)->groups->count)
        return error_set(err, ERROR_REFUSED, "%s is a 'gpulot run', so --nodes cannot change",
                         job->entry.name);
    return admit_request(update->manager, update->rpc, &change->spec, request, err);
}

static int change_time(const struct update *update, struct change *change, struct error *err)
{
    int64_t *limit_s = &change->request->time_limit_s;
    if (update->more_time_s && !*limit_s)
        return error_set(err, ERROR_REFUSED, "%s has no time limit to add to",
                         change->jobs[0]->entry.name);
    *limit_s =
        update->time_s ? update->time_s : MIN(*limit_s + update->more_time_s, DURATION_MAX_S);
    return 0;
}

/* A job that was let ahead of a reserved one for its time limit's sake must keep that promise. */
static int check_promise(struct manager *m, const struct job *job, int64_t deadline_ms,
                         struct error *err)
{
    const struct job *overtaken = job_find(m, job->attempt->overtook);
    if (!overtaken || !overtaken->entry.job_class || job->entry.preemptible ||
        deadline_ms <= job_deadline_ms(job))
        return 0;
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, job->submission->parent, POOL_FULL);
    const struct top_job *top_job = &snapshot_dry_run(&snapshot)->top_job;
    if (top_job->entry == &overtaken->entry && deadline_ms <= top_job->backfill_until_ms)
        return 0;
    return error_set(err, ERROR_REFUSED,
                     "%s was started ahead of %s only because its time limit ends it in time; "
                     "as --preemptible it may have more",
                     job->entry.name, overtaken->entry.name);
}

/* Not even an administrator may run a job into a reservation; they may remove that first. */
static int check_reservations(const struct job *job, const struct request *request,
                              struct error *err)
{
    struct queue_entry changed = job->entry;
    changed.request = request;
    int64_t started_ms = job->attempt->started_ms;
    const struct timeline *timeline = &job->submission->queue->timeline;
    const struct reservation *in_way =
        timeline_overlap(timeline, queue_entry_query(&changed, started_ms), &changed.grant)
            .first_to_begin;
    if (!in_way || queue_entry_deadline_ms(&changed, started_ms) <=
                       queue_entry_deadline_ms(&job->entry, started_ms))
        return 0;
    return error_set(err, ERROR_REFUSED,
                     "%s would run into reservation %" PRId64 "; as --preemptible it may have more",
                     job->entry.name, in_way->id);
}

static int check_active_time(const struct update *update, const struct change *change,
                             const struct job *job, struct error *err)
{
    struct manager *m = update->manager;
    int64_t limit_s = change->request->time_limit_s,
            ran_s = (m->clock.wall_ms() - job->attempt->started_ms) / 1000;
    if (job->state == JOB_CLEARING)
        return change->count > 1 || job->attempt->comeback
                   ? 0
                   : error_set(err, ERROR_REFUSED, "%s is being ended already", job->entry.name);
    if (!job->attempt->record.steerable)
        return error_set(err, ERROR_REFUSED,
                         "%s was started by an earlier gpulot, whose time limits cannot change",
                         job->entry.name);
    if (limit_s <= ran_s)
        return error_set(err, ERROR_REFUSED,
                         "%s has run for %s already; 'gpulot cancel' ends it now", job->entry.name,
                         duration_label(ran_s).text);
    if (job->entry.end_by_ms && job->attempt->started_ms + limit_s * 1000 > job->entry.end_by_ms)
        rpc_notice(update->rpc, "%s is still ended with its reservation", job->entry.name);
    if (change->spec.sched.preemptible)
        return 0;
    if (check_reservations(job, change->request, err) < 0)
        return -1;
    return update->rpc->caller.is_admin
               ? 0
               : check_promise(m, job, job->attempt->started_ms + limit_s * 1000, err);
}

/* What an administrator has allowed stands until the owner asks for more. `is_new` says that the
 * job's cards, project or reservation have changed. */
static int apply_limits(const struct update *update, struct change *change, bool is_new,
                        struct error *err)
{
    struct manager *m = update->manager;
    struct rpc *rpc = update->rpc;
    const struct job *job = change->jobs[0];
    const struct user *user = user_get(m, change->spec.owner);
    struct job_sched *sched = &change->spec.sched;
    bool moves = !job->attempt && json_object_get(update->body, "project");
    if (limits_check_jobs(user, 0, err) < 0 ||
        (moves && project_choose(m, rpc, &change->spec, err) < 0) ||
        (is_new && reservation_admit(m, rpc, &change->spec, change->request, err) < 0))
        return -1;
    struct job_limits limits = limits_of_job(m, user, sched->project);
    if (moves || (!job->attempt && json_object_get(update->body, "grace_s")))
        limits_apply_grace(m, &limits, rpc, sched);
    if (job->submission->parent.number)
        return 0;
    bool needs_cards = is_new || (job->entry.preemptible && !sched->preemptible);
    bool counts_cards = needs_cards && limits_count_gpus_of(m, sched);
    if (needs_cards)
        sched->exempt = rpc->caller.is_admin && counts_cards &&
                        limits_check_gpus(&limits, change->request, NULL) < 0;
    if (rpc->caller.is_admin)
        return 0;
    int64_t had_s = job_request(job)->time_limit_s, has_s = change->request->time_limit_s;
    bool needs_time = is_new || (had_s && has_s > had_s) || (!had_s && has_s && !job->attempt) ||
                      sched->retry.retries > job->description->retry.retries;
    bool needs_priority = sched->priority > job->entry.priority || moves;
    if ((counts_cards && limits_check_gpus(&limits, change->request, err) < 0) ||
        (is_new && limits_apply_ram(&limits, change->request, sched, err) < 0) ||
        (needs_priority && limits_check_priority(&limits, sched->priority, err) < 0))
        return -1;
    return needs_time ? limits_apply_time(&limits, rpc, change->request, err) : 0;
}

static int prepare(const struct update *update, struct change *change, struct error *err)
{
    const struct job *first = change->jobs[0];
    const struct caller *caller = &update->rpc->caller;
    bool in_full = !update->waiting_flag || !first->attempt;
    const json_t *body = in_full ? update->body : update->for_active;
    change->request = request_copy(job_request(first));
    if (job_load_spec(first, &change->spec, err) < 0 ||
        admit_check_author(caller, &change->spec, body, err) < 0 ||
        job_spec_read_change(&change->spec, body, err) < 0)
        return -1;
    bool changes_cards = in_full && update->changes_cards,
         changes_time = update->time_s || update->more_time_s;
    bool is_new =
        changes_cards || json_object_get(body, "project") || json_object_get(body, "reservation");
    if ((changes_cards && change_cards(update, change, err) < 0) ||
        (changes_time && change_time(update, change, err) < 0) ||
        apply_limits(update, change, is_new, err) < 0)
        return -1;
    for (size_t i = 0; changes_time && i < change->count; i++) {
        if (change->jobs[i]->attempt && check_active_time(update, change, change->jobs[i], err) < 0)
            return -1;
    }
    return admit_check_warning(&change->spec.sched, change->request, err);
}

static int check_dependencies(const struct update *update, const struct change *change,
                              struct error *err)
{
    const struct job_sched *sched = &change->spec.sched;
    if (depend_check(update->manager, sched, &(bool){false}, err) < 0 ||
        depend_check_cycle(change->jobs[0]->submission, sched, err) < 0)
        return -1;
    return depend_warn(update->manager, update->rpc, sched, err);
}

static int apply(const struct update *update, const struct change *change, struct error *err)
{
    struct manager *m = update->manager;
    struct submission *submission = change->jobs[0]->submission;
    bool retimes = job_request(change->jobs[0])->time_limit_s != change->request->time_limit_s;
    AUTO_FREE char *reason =
        xasprintf("updated by %s", user_get(m, update->rpc->caller.uid)->name.text);
    if (jobs_revise(change->jobs, change->count,
                    (struct revision){&change->spec, change->request, reason, update->nonce},
                    err) < 0)
        return -1;
    if (update->array_flag)
        submission_take_spec(submission, &change->spec);
    for (size_t i = 0; retimes && i < change->count; i++) {
        struct job *job = change->jobs[i];
        if (job->attempt && !m->executor->ops->retime(m->executor, job))
            rpc_notice(
                update->rpc,
                "a host of %s is silent, and keeps the old time limit until it is heard again",
                job->entry.name);
    }
    return 0;
}

/* A request that is sent again must not add its time twice. */
static void drop_those_done(const struct update *update, struct selection *selection)
{
    size_t kept = 0;
    for (size_t i = 0; i < selection->count; i++) {
        if (!update->nonce || job_progress_of(selection->jobs[i])->nonce != update->nonce)
            selection->jobs[kept++] = selection->jobs[i];
    }
    selection->count = kept;
}

static int prepare_all(const struct update *update, const struct selection *selection,
                       struct changes *changes, struct error *err)
{
    bool active_apart = update->waiting_flag != NULL;
    jobs_sort_by_description(selection->jobs, selection->count, active_apart);
    for (size_t done = 0; done < selection->count;) {
        struct change *change = ARRAY_PUSH(changes->items, changes->count);
        struct job **jobs = selection->jobs + done;
        *change =
            (struct change){jobs, jobs_count_alike(jobs, selection->count - done, active_apart),
                            .spec = JOB_SPEC_INIT};
        if (prepare(update, change, err) < 0)
            return -1;
        manager_keep_alive(update->manager);
        done += change->count;
    }
    return 0;
}

int handle_update(struct manager *m, struct rpc *rpc, struct error *err)
{
    AUTO(update_clear) struct update update = {m, rpc, .body = rpc->request.body};
    AUTO_SELECTION struct selection selection = {0};
    manager_refresh(m);
    if (read_update(&update, err) < 0 || rpc_job_id(rpc, &selection.id, err) < 0 ||
        selection_read(&selection, m, rpc, "update it", err) < 0)
        return -1;
    if (!selection.count)
        return selection_explain_none(&selection, rpc, err);
    struct submission *submission = selection.jobs[0]->submission;
    size_t waiting = selection_put_waiting_first(&selection);
    if (check_reach(&update, &selection, waiting, err) < 0)
        return -1;
    drop_those_done(&update, &selection);

    AUTO(changes_clear) struct changes changes = {0};
    if (prepare_all(&update, &selection, &changes, err) < 0)
        return -1;
    bool has_new_dependencies = changes.count && json_object_get(update.body, "after");
    if (has_new_dependencies && check_dependencies(&update, changes.items, err) < 0)
        return -1;
    for (size_t i = 0; i < changes.count; i++) {
        if (apply(&update, &changes.items[i], err) < 0)
            return -1;
    }
    if (has_new_dependencies) {
        depend_set(submission, &changes.items->spec.sched);
        submission_update_eligibility(submission);
    }
    return rpc_flag(rpc, "held") ? handle_hold(m, rpc, err) : 0;
}

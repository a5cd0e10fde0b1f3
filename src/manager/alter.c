/* The request by which the PBS and Slurm commands give a waiting submission new options. */
#include "base/alloc.h"
#include "manager/admit.h"
#include "manager/depend.h"
#include "manager/handlers.h"
#include "request/request_json.h"

static struct submission *find_waiting(struct manager *m, const struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return NULL;
    struct submission *submission = submission_find(m, id.number);
    if (submission &&
        user_check_owner(m, &rpc->caller, submission->owner->uid, "alter it", id, err) < 0)
        return NULL;
    bool waits = submission != NULL;
    for (size_t i = 0; waits && i < submission->count; i++)
        waits = !submission->jobs[i].attempt;
    if (waits && id.index == NO_INDEX)
        return submission;
    error_set(err, ERROR_REFUSED,
              waits ? "job %s is part of an array, which is altered as a whole"
                    : "job %s can be altered only while it waits",
              job_id_label(id).text);
    return NULL;
}

/* The new description of some members that have one now. */
static int prepare(struct manager *m, struct rpc *rpc, const struct job *job,
                   struct new_submission *changed, struct error *err)
{
    const json_t *body = rpc->request.body;
    if (job_load_spec(job, &changed->spec, err) < 0 ||
        !(changed->request = request_from_json(json_object_get(body, "request"), err)))
        return -1;
    /* The submitter's mask holds, whoever alters the job. */
    const struct request *old = job_request(job);
    changed->request->masked = old->masked;
    strings_clear(&changed->request->mask);
    strings_add_all(&changed->request->mask, &old->mask);
    if (rpc_flag(rpc, "keeps_time"))
        changed->request->time_limit_s = old->time_limit_s;
    if (admit_read_change(rpc, &changed->spec, err) < 0 ||
        (json_object_get(body, "after") &&
         depend_check_cycle(job->submission, &changed->spec.sched, err) < 0))
        return -1;
    return admit_change(m, rpc, changed, err);
}

struct alterations {
    struct alteration {
        struct job **jobs;
        size_t count;
        struct new_submission changed;
    } * items;
    size_t count;
};

static void alterations_clear(struct alterations *alterations)
{
    for (size_t i = 0; i < alterations->count; i++)
        new_submission_clear(&alterations->items[i].changed);
    free(alterations->items);
}

int handle_alter(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct submission *submission = find_waiting(m, rpc, err);
    bool has_new_dependencies = json_object_get(rpc->request.body, "after");
    if (!submission || (has_new_dependencies && depend_check_unbegun(submission, err) < 0))
        return -1;
    size_t count = 0;
    AUTO_FREE struct job **jobs = jobs_find(m, job_id_whole(submission->number), &count);
    AUTO(alterations_clear) struct alterations all = {0};
    jobs_sort_by_description(jobs, count, false);
    for (size_t done = 0; done < count; done += all.items[all.count - 1].count) {
        struct alteration *next = ARRAY_PUSH(all.items, all.count);
        *next = (struct alteration){jobs + done, jobs_count_alike(jobs + done, count - done, false),
                                    NEW_SUBMISSION_INIT};
        if (prepare(m, rpc, jobs[done], &next->changed, err) < 0)
            return -1;
        manager_keep_alive(m);
    }
    AUTO_FREE char *reason = xasprintf("altered by %s", user_get(m, rpc->caller.uid)->name.text);
    for (const struct alteration *each = all.items; each < all.items + all.count; each++) {
        struct revision revision = {&each->changed.spec, each->changed.request, .reason = reason};
        if (jobs_revise(each->jobs, each->count, revision, err) < 0)
            return -1;
        submission_take_spec(submission, revision.spec);
    }
    if (has_new_dependencies && all.count) {
        depend_set(submission, &all.items->changed.spec.sched);
        submission_update_eligibility(submission);
    }
    return 0;
}

/* The request that changes a waiting submission. */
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

int handle_alter(struct manager *m, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body;
    struct submission *submission = find_waiting(m, rpc, err);
    if (!submission)
        return -1;
    size_t count = 0;
    AUTO_FREE struct job **jobs = jobs_find(m, job_id_whole(submission->number), &count);
    AUTO_NEW_SUBMISSION struct new_submission changed = NEW_SUBMISSION_INIT;
    if (job_load_spec(jobs[0], &changed.spec, err) < 0 ||
        !(changed.request = request_from_json(json_object_get(body, "request"), err)))
        return -1;
    /* The submitter's mask holds, whoever alters the job. */
    const struct request *old = job_request(jobs[0]);
    changed.request->masked = old->masked;
    strings_clear(&changed.request->mask);
    strings_add_all(&changed.request->mask, &old->mask);

    AUTO_FREE char *reason = xasprintf("altered by %s", user_get(m, rpc->caller.uid)->name.text);
    bool has_new_dependencies = json_object_get(body, "after");
    if (admit_read_change(rpc, &changed.spec, err) < 0 ||
        (has_new_dependencies && depend_check_cycle(submission, &changed.spec.sched, err) < 0) ||
        admit_change(m, rpc, &changed, err) < 0 ||
        jobs_revise(jobs, count,
                    (struct revision){&changed.spec, changed.request, .reason = reason}, err) < 0)
        return -1;
    submission_take_spec(submission, &changed.spec);
    if (has_new_dependencies) {
        depend_set(submission, &changed.spec.sched);
        submission_update_eligibility(submission);
    }
    return 0;
}

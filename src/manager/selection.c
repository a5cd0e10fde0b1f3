#include "manager/selection.h"

#include "base/alloc.h"
#include "manager/selector.h"

void selection_clear(struct selection *selection)
{
    free(selection->jobs);
}

static void add_matches(struct selection *selection, const struct selector *selector,
                        const struct submission *submission)
{
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        if (!job_state_ended(job->state) && selector_matches_job(selector, job))
            *ARRAY_PUSH(selection->jobs, selection->count) = job;
    }
}

static int select_by_id(struct selection *selection, struct manager *m,
                        const struct selector *selector, struct error *err)
{
    size_t live = 0;
    selection->jobs = jobs_find(m, selection->id, &live);
    for (size_t i = 0; i < live; i++) {
        if (selector_matches_job(selector, selection->jobs[i]))
            selection->jobs[selection->count++] = selection->jobs[i];
    }
    if (live)
        return 0;
    struct tally tally;
    if (store_tally(m->store, selection->id, tally.in_state, err) < 0)
        return -1;
    selection->ended_as = tally_state(&tally);
    return tally_total(&tally) ? 0 : no_such_job(selection->id, err);
}

int selection_read(struct selection *selection, struct manager *m, const struct rpc *rpc,
                   const char *deed, struct error *err)
{
    AUTO_SELECTOR struct selector selector = {0};
    if (selector_read(&selector, rpc, err) < 0)
        return -1;
    *selection =
        (struct selection){NO_JOB, .by_selector = selector.given, .ended_as = JOB_CANCELLED};
    if (json_object_get(rpc->request.body, "id") || (!selector.given && !rpc_flag(rpc, "all"))) {
        if (rpc_job_id(rpc, &selection->id, err) < 0 ||
            select_by_id(selection, m, &selector, err) < 0)
            return -1;
    } else {
        AUTO_FREE struct submission **all = (struct submission **)map_values(&m->submissions);
        for (size_t i = 0; i < m->submissions.count; i++) {
            if (selector.user || all[i]->owner->uid == rpc->caller.uid)
                add_matches(selection, &selector, all[i]);
        }
    }
    for (size_t i = 0; i < selection->count; i++) {
        const struct job *job = selection->jobs[i];
        if (user_check_owner(m, &rpc->caller, job->submission->owner->uid, deed,
                             selection->id.number ? selection->id : job->entry.id, err) < 0)
            return -1;
    }
    return 0;
}

int selection_explain_none(const struct selection *selection, struct rpc *rpc, struct error *err)
{
    if (!selection->by_selector)
        return error_set(err, ERROR_REFUSED, "job %s has already ended, as %s",
                         job_id_label(selection->id).text, job_state_name(selection->ended_as));
    rpc_notice(rpc, "no job matches");
    return 0;
}

size_t selection_put_waiting_first(const struct selection *selection)
{
    size_t waiting = 0;
    for (size_t i = 0; i < selection->count; i++) {
        struct job *job = selection->jobs[i];
        if (job_is_waiting(job)) {
            selection->jobs[i] = selection->jobs[waiting];
            selection->jobs[waiting++] = job;
        }
    }
    return waiting;
}

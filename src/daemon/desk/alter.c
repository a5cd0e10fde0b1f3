#include "daemon/desk/alter.h"

#include "base/alloc.h"
#include "daemon/desk/admit.h"
#include "daemon/desk/depend.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "request/request_json.h"

static struct submission *find_waiting(const struct call *call, struct error *err)
{
    struct job_id id;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return NULL;
    struct submission *submission = submission_find(call->daemon, id.number);
    if (submission && call_check_owner(call, submission->owner->uid, "alter it", id, err) < 0)
        return NULL;
    bool waits = submission != NULL;
    for (size_t i = 0; waits && i < submission->count; i++)
        waits = !submission->jobs[i].run;
    if (waits && id.index == NO_INDEX)
        return submission;
    error_set(err, ERROR_REFUSED,
              waits ? "job %s is part of an array, which is altered as a whole"
                    : "job %s can be altered only while it waits",
              job_id_label(id).text);
    return NULL;
}

static int copy_row(const struct job_row *row, void *context, struct error *err)
{
    struct proposal *proposal = context;
    proposal->owner = row->submission.owner;
    proposal->name = xstrdup(row->submission.name);
    proposal->priority = row->submission.priority;
    proposal->terms = json_loads(row->submission.terms, 0, NULL);
    return proposal->terms ? 0 : error_set(err, ERROR_INVALID, "its stored terms are damaged");
}

static int check_not_circular(const struct daemon *d, const struct submission *submission,
                              const json_t *after, struct error *err)
{
    AUTO_FREE int64_t *numbers = NULL;
    size_t count = 0;
    struct job_id id;
    for (size_t i = 0; i < json_array_size(after); i++) {
        if (id_from_json(json_array_get(json_array_get(after, i), 1), &id, NULL) == 0)
            *ARRAY_PUSH(numbers, count) = id.number;
    }
    AUTO_JSON json_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] == submission->number)
            return error_set(err, ERROR_INVALID,
                             "a job cannot wait for itself, even through others");
        struct label key = job_id_label((struct job_id){numbers[i], NO_INDEX});
        const struct submission *other =
            json_object_get(seen, key.text) ? NULL : submission_find(d, numbers[i]);
        json_object_set_new(seen, key.text, json_true());
        for (size_t j = 0; other && j < other->unmet_count; j++)
            *ARRAY_PUSH(numbers, count) = other->unmet[j].on.number;
    }
    return 0;
}

static int propose(struct call *call, const struct submission *submission,
                   struct proposal *proposal, struct error *err)
{
    const json_t *body = call->request.body;
    struct job_filter filter = job_filter_id((struct job_id){submission->number, NO_INDEX});
    filter.limit = 1;
    filter.live_only = true;
    if (store_each(call->daemon->store, &filter, copy_row, proposal, err) < 0 ||
        check_not_circular(call->daemon, submission, json_object_get(body, "after"), err) < 0)
        return -1;
    proposal->parent = submission->parent;
    proposal->request = request_from_json(json_object_get(body, "request"), err);
    if (!proposal->request)
        return -1;
    /* It was the submitter's mask, whoever alters the job. */
    const struct request *old = job_request(&submission->jobs[0]);
    proposal->request->masked = old->masked;
    strings_clear(&proposal->request->mask);
    strings_add_all(&proposal->request->mask, &old->mask);

    /* Dependencies that stay are not checked again: their jobs may have been pruned. */
    AUTO_JSON json_t *after = json_incref(json_object_get(proposal->terms, "after"));
    json_object_del(proposal->terms, "after");
    if (proposal_check_rights(call, proposal, err) < 0 ||
        proposal_read_options(body, proposal, err) < 0 || admit_change(call, proposal, err) < 0)
        return -1;
    if (!json_object_get(body, "after"))
        json_object_set(proposal->terms, "after", after);
    return 0;
}

int op_alter(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    struct submission *submission = find_waiting(call, err);
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (!submission || propose(call, submission, &proposal, err) < 0)
        return -1;
    AUTO_JSON json_t *request_json = request_to_json(proposal.request);
    AUTO_FREE char *request = json_compact(request_json), *terms = json_compact(proposal.terms);
    if (strlen(terms) > JOB_TERMS_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "its terms would be longer than %d MiB",
                         JOB_TERMS_MAX_BYTES >> 20);
    struct submission_row row = {
        .name = proposal.name, .priority = proposal.priority, .request = request, .terms = terms};
    if (store_amend(d->store, submission->number, &row, err) < 0)
        return -1;
    d->sync_due = d->turn_due = true;
    const json_t *after = json_object_get(call->request.body, "after");
    if (after) {
        submission->unmet_count = 0;
        depend_watch(d, submission, after);
    }
    submission_amend(d, submission, &row, proposal.terms, TAKE(proposal.request));
    return 0;
}

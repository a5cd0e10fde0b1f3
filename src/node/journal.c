#include "node/journal.h"

#include "base/alloc.h"
#include "base/log.h"
#include "request/mask.h"

/* Any other log is not rotated, and would grow with every job. */
static bool logs_to_journal(const struct local_node *n)
{
    return n->instance->system && getenv("JOURNAL_STREAM");
}

void journal_start(const struct node_job *job)
{
    if (!logs_to_journal(job->node))
        return;
    AUTO_FREE char *uuids = mask_write_uuids(&job->record.grant);
    log_notice("%s of %s started on %s", job->name, node_user_name(job->node, job->owner).text,
               *uuids ? uuids : "no card");
}

void journal_end(const struct node_job *job, const struct node_status *end)
{
    if (!logs_to_journal(job->node) || !end->began)
        return;
    /* A reason may quote the owner's text, which must not begin a line of its own. */
    AUTO_TEXT struct text reason = {0};
    text_add_printable(&reason, end->outcome.reason ? end->outcome.reason : "");
    enum job_state state = end->outcome.state;
    log_notice("%s of %s ended as %s%s%s", job->name, node_user_name(job->node, job->owner).text,
               state == JOB_QUEUED ? "requeued" : job_state_name(state), reason.length ? ": " : "",
               text_get(&reason));
}

#include "cluster/agent/accept.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/forward.h"
#include "cluster/agent/launch_env.h"
#include "cluster/agent/report.h"
#include "cluster/proto/message.h"
#include "manager/snapshot.h"
#include "node/node_job.h"
#include "place/explain.h"

/* Cuts the job's request down to the tasks and the cards that it has here. */
static void localise_request(struct request *request, const struct grant *grant)
{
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
}

/* The controller went by our last report, which may be out of date. */
static int check_room(struct manager *m, const struct request *request, const struct grant *grant,
                      struct error *err)
{
    if (m->paused)
        return error_set(err, ERROR_BUSY, "%s", m->start_problem);
    AUTO_REQUEST struct request *exact = request_copy(request);
    AUTO_STRINGS struct strings uuids = {0};
    for (size_t i = 0; i < grant->gpu_count; i++)
        strings_add(&uuids, grant->gpus[i].uuid);
    exact->masked = false;
    request_narrow_mask(exact, &uuids);
    if (request_check(exact, err) < 0)
        return -1;

    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, NO_JOB, POOL_FOR_PASS);
    if (place_fits(snapshot.pass.pool, exact))
        return 0;
    AUTO_TEXT struct text reason = {0};
    place_explain_wait(snapshot.pass.pool, exact, &reason);
    return error_set(err, ERROR_BUSY, "%s", text_get(&reason));
}

static int attach_client(struct agent *a, struct node_job *job, struct error *err)
{
    struct rpc *rpc = forward_find_run(a, job->client, job->id);
    if (!rpc && !process_alive(job->client))
        return error_set(err, ERROR_CLOSED, "its 'gpulot run' went away");
    if (!rpc || process_stopped(job->client))
        return error_set(err, ERROR_BUSY, "its 'gpulot run' (pid %d) is not listening",
                         job->client.pid);
    node_job_attach_client(job, rpc);
    return 0;
}

static int take_cards(struct agent *a, struct node_job *job, int64_t stamp_ms, struct error *err)
{
    if (node_job_is_foreground(job) && attach_client(a, job, err) < 0)
        return -1;
    if (node_job_take_cards(job, err) == 0 &&
        cluster_job_add(a, job, &job->launch.spec, stamp_ms, err) == 0)
        return 0;
    if (err->kind != ERROR_BUSY)
        manager_pause(a->node->manager, err->text);
    err->kind = ERROR_BUSY;
    return -1;
}

/* ERROR_BUSY if it cannot run here now, and ERROR_CLOSED if nobody wants it any more. */
static int take_on(struct agent *a, const char *token, int64_t stamp_ms, struct node_launch *launch,
                   struct error *err)
{
    struct local_node *n = a->node;
    if (launch->damage.kind)
        return error_set(err, ERROR_INVALID, "%s", launch->damage.text);
    if (node_job_find(n, launch->job.id))
        return error_set(err, ERROR_BUSY, "an earlier start of it has yet to end");
    localise_request(launch->request, &launch->grant);
    if (check_room(n->manager, launch->request, &launch->grant, err) < 0)
        return -1;

    launch_env_localise(a, &launch->job);
    struct attempt_record record = {.grant = launch->grant};
    STRING_COPY(record.token, token);
    struct node_job *job =
        node_job_new(n, launch->job.id, &launch->job.spec, launch->request, &record);
    job->started_ms = clock_wall_ms();
    job->may_begin = launch->may_begin;
    if (!launch->may_begin && launch->job.rank == 0)
        job->rendezvous = launch_env_rendezvous(a);
    SWAP(job->launch, launch->job);
    if (take_cards(a, job, stamp_ms, err) == 0)
        return 0;
    node_job_abandon(job);
    return -1;
}

void accept_launch(struct agent *a, const struct cluster_msg *msg)
{
    const char *token = msg->token;
    struct node_launch *launch = msg->launch;
    struct error err;
    struct label id = job_id_label(launch->job.id);
    if (strlen(token) != TOKEN_SIZE - 1 || map_get(&a->jobs, token) ||
        take_on(a, token, msg->stamp.time_ms, launch, &err) == 0)
        return;
    log_notice("job %s is given back: %s", id.text, err.text);
    report_if_changed(a, true);
    cluster_job_reject(a, token, err.kind == ERROR_CLOSED ? JOB_CANCELLED : JOB_QUEUED, err.text,
                       err.kind == ERROR_INVALID);
}

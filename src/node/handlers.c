#include "node/handlers.h"

#include <errno.h>
#include <fcntl.h>

#include "api/logind.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "launch/caller.h"
#include "manager/handlers.h"
#include "node/drain.h"
#include "node/enter.h"
#include "node/local_node.h"
#include "node/monitor.h"
#include "node/status.h"

/* logind's settings are read again after a pause this long between submissions. */
#define LOGIND_REREAD_MS 1000

static void warn_of_logout(struct local_node *n, struct rpc *rpc)
{
    if (!n->logout_warning || clock_steady_ms() - n->submitted_at_ms > LOGIND_REREAD_MS) {
        AUTO_FREE char *cgroup = file_read_value("/proc/self/cgroup");
        struct text warning = {0};
        logind_would_kill("", cgroup ? cgroup : "", node_user_name(n, rpc->caller.uid).text,
                          &warning);
        free(n->logout_warning);
        n->logout_warning = text_take(&warning);
    }
    if (*n->logout_warning)
        rpc_notice(rpc, "%s", n->logout_warning);
}

void node_warn_of_removed_ipc(const struct local_node *n, struct rpc *rpc)
{
    uid_t uid = rpc->caller.uid;
    const char *root = instance_host_root();
    if (n->instance->system && !logind_spares_ipc_of(root, node_user_name(n, uid).text, uid) &&
        logind_removes_ipc(root))
        rpc_notice(rpc,
                   "logind will remove this job's shared memory when you log out, which breaks "
                   "data loaders; run 'loginctl enable-linger', or ask for RemoveIPC=no ('gpulot "
                   "doctor' says how)");
}

static int submit(struct local_node *n, struct rpc *rpc, struct error *err)
{
    if (handle_submit(n->manager, rpc, err) < 0)
        return -1;
    AUTO_PROCESS_ATTRS struct process_attrs attrs = {0};
    process_attrs_from_json(&attrs, json_object_get(rpc->request.body, "caller"));
    const char *limit = caller_out_of_reach(&attrs);
    if (limit)
        rpc_notice(
            rpc, "the job gets gpulotd's '%s' limit, which is tighter than yours%s", limit,
            n->instance->system ? "" : "; 'gpulot daemon stop' lets the next one start with yours");
    if (!n->instance->system)
        warn_of_logout(n, rpc);
    node_warn_of_removed_ipc(n, rpc);
    n->submitted_at_ms = clock_steady_ms();
    return 0;
}

const struct node_job *node_job_of_caller(const struct local_node *n, const struct rpc *rpc)
{
    const struct node_job *job =
        node_job_of_tokens(n, json_get_string(rpc->request.body, "tokens", NULL));
    return job && job->owner == rpc->caller.uid ? job : NULL;
}

static int run(struct local_node *n, struct rpc *rpc, struct error *err)
{
    const struct node_job *parent = node_job_of_caller(n, rpc);
    return handle_run_inside(n->manager, rpc, parent ? parent->id : NO_JOB, err);
}

int node_attach_log(const struct local_node *n, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    AUTO_FREE char *path = node_log_path(n, id);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        rpc->reply.fds[rpc->reply.fd_count++] = fd;
    return fd >= 0 || errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
}

static int open_log(struct local_node *n, struct rpc *rpc, struct error *err)
{
    return handle_log(n->manager, rpc, err) < 0 ? -1 : node_attach_log(n, rpc, err);
}

static int status(struct local_node *n, struct rpc *rpc, struct error *err)
{
    if (handle_status(n->manager, rpc, err) < 0)
        return -1;
    status_describe_host(n, rpc);
    return 0;
}

static int watch(struct local_node *n, struct rpc *rpc, struct error *err)
{
    if (!status_has_sample(n, rpc))
        return RPC_AGAIN;
    if (handle_watch(n->manager, rpc, err) < 0)
        return -1;
    status_describe_host(n, rpc);
    status_add_meters(n, rpc);
    return 0;
}

/* From a supervisor. It is answered once the job's cards are free. */
static int ended(struct local_node *n, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    struct node_job *job = node_job_find(n, id);
    if (!job)
        return 0;
    if (user_check_owner(n->manager, &rpc->caller, job->owner, "report on it", id, err) < 0)
        return -1;
    job->needs_poll = job->needs_poll || rpc->cursor++ == 0;
    return monitor_follow(job) && job->phase > PHASE_RUNNING && !n->manager->paused ? RPC_AGAIN : 0;
}

int node_handle(struct local_node *n, struct rpc *rpc, struct error *err)
{
    static const struct {
        const char *op;
        int (*handle)(struct local_node *n, struct rpc *rpc, struct error *err);
    } handlers[] = {
        {"drain", handle_drain},
        {"ended", ended},
        {"gpus", handle_gpus},
        {"join", handle_join_cgroup},
        {"exec", handle_exec},
        {"labels", handle_labels},
        {"log", open_log},
        {"resume", handle_resume},
        {"run", run},
        {"status", status},
        {"submit", submit},
        {"watch", watch},
    };
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++) {
        if (rpc_op_is(rpc, handlers[i].op))
            return handlers[i].handle(n, rpc, err);
    }
    return manager_handle(n->manager, rpc, err);
}

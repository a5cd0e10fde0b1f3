#include "node/enter.h"

#include "base/alloc.h"
#include "base/file.h"
#include "node/job_file.h"
#include "node/monitor.h"
#include "node/node_job.h"

static int check_process(const struct caller *caller, struct error *err)
{
    /* The caller could have handed its socket on and died, leaving its pid to someone else. */
    pid_t pid = caller->process.pid;
    if (pid <= 0 || process_owner(pid) != caller->uid)
        return error_set(err, ERROR_DENIED, "process %d is not yours", pid);
    return 0;
}

static int move_to_cgroup(const struct node_job *job, pid_t pid, struct error *err)
{
    AUTO_STRINGS struct strings files = {0};
    AUTO_FREE char *digits = xasprintf("%d", pid);
    cgroup_procs_files(job->node->cgroups, job_id_label(job->id).text, &files);
    for (size_t i = 0; i < files.count; i++) {
        if (file_write(files.items[i], digits, err) < 0)
            return -1;
    }
    return 0;
}

int handle_join_cgroup(struct local_node *n, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    const struct node_job *job = node_job_find(n, id);
    if (!job || job->phase != PHASE_RUNNING || !job->record.confined ||
        !node_job_is_foreground(job) || job->owner != rpc->caller.uid)
        return error_set(err, ERROR_DENIED, "job %s is not yours to join", job_id_label(id).text);
    return check_process(&rpc->caller, err) < 0 ? -1
                                                : move_to_cgroup(job, rpc->caller.process.pid, err);
}

static struct node_job *find_running(struct local_node *n, const struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return NULL;
    struct node_job *job = node_job_find(n, id);
    if (job && job->owner != rpc->caller.uid) {
        error_set(err, ERROR_DENIED, "%s belongs to %s, and only they may enter it", job->name,
                  node_user_name(n, job->owner).text);
        return NULL;
    }
    if (job)
        job->needs_poll = true;
    if (!job || !monitor_follow(job))
        error_set(err, ERROR_NOT_FOUND, "job %s is not running on this host",
                  job_id_label(id).text);
    else if (job->clearing || job->phase > PHASE_RUNNING)
        error_set(err, ERROR_REFUSED, "%s is ending", job->name);
    else if (!job->file.command.pid)
        error_set(err, ERROR_BUSY, "%s has yet to start its command", job->name);
    else
        return job;
    return NULL;
}

static void add_visitor(struct attempt_record *record, struct process visitor)
{
    size_t kept = 0;
    for (size_t i = 0; i < record->visitor_count; i++) {
        if (process_alive(record->visitors[i]))
            record->visitors[kept++] = record->visitors[i];
    }
    record->visitor_count = kept;
    *ARRAY_PUSH(record->visitors, record->visitor_count) = visitor;
}

int handle_exec(struct local_node *n, struct rpc *rpc, struct error *err)
{
    struct node_job *job = find_running(n, rpc, err);
    if (!job || check_process(&rpc->caller, err) < 0)
        return -1;
    job_file_read_context(job, &rpc->reply.attachment);
    if (!rpc->reply.attachment.length)
        return error_set(err, ERROR_REFUSED, "%s has no record of its environment%s", job->name,
                         job->record.steerable ? "" : ", since an earlier gpulot started it");

    /* A later daemon must know to look for processes that the supervisor does not have. */
    add_visitor(&job->record, process_identify(rpc->caller.process.pid));
    const struct node_job *outermost = node_job_outermost(job);
    if (node_job_report(job, err) < 0 ||
        (outermost->record.confined && move_to_cgroup(outermost, rpc->caller.process.pid, err) < 0))
        return -1;
    return json_object_update_new(rpc->reply.body,
                                  json_pack("{si sI}", "supervisor_pid", job->file.supervisor.pid,
                                            "supervisor_ticks",
                                            (json_int_t)job->file.supervisor.start_ticks));
}

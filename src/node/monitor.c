#include "node/monitor.h"

#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "launch/supervisor.h"
#include "manager/attempts.h"
#include "node/drift.h"
#include "node/exit_status.h"
#include "node/health.h"
#include "node/job_file.h"
#include "node/journal.h"
#include "node/local_node.h"
#include "node/modes.h"
#include "node/shares.h"
#include "rpc/server.h"

/* How long past a deadline a supervisor has before the daemon does its work for it. */
#define PATIENCE_S 5
/* Processes that outlast KILL by this long are stuck in the kernel, and are polled only each tick.
 */
#define STUCK_MS 5000
/* An end that is older than this when we read of it was not reported. */
#define REPORT_MS 250
#define POLL_SOON_MS 20
#define WAKE_EVERY_MS 10000

void monitor_poll_soon(const struct local_node *n)
{
    if (!evtimer_pending(n->poll_timer, NULL))
        evtimer_add(n->poll_timer, &(struct timeval){.tv_usec = POLL_SOON_MS * 1000L});
}

/* A foreground job's status file is written by its owner, who must not aim our signals with it. */
static bool may_signal_supervisor(const struct node_job *job)
{
    pid_t pid = job->file.supervisor.pid;
    return pid && (!node_job_is_foreground(job) || process_owner(pid) == job->owner);
}

static void signal_supervisor(const struct node_job *job, int signal)
{
    if (may_signal_supervisor(job))
        process_signal(job->file.supervisor, signal);
}

/* The limit is given whole, so a daemon that does not know what the last one sent may send it
 * again. */
static void send_limit(struct node_job *job)
{
    int64_t limit_s = job->request->time_limit_s;
    if (job->record.steerable && job->limit_sent_s != limit_s && may_signal_supervisor(job) &&
        process_queue_signal(job->file.supervisor, SIGNAL_SET_LIMIT, (int)(unsigned)limit_s))
        job->limit_sent_s = limit_s;
}

void monitor_warn_of_idleness(const struct node_job *job, int64_t left_s)
{
    if (job->record.steerable && job->phase == PHASE_RUNNING && may_signal_supervisor(job))
        process_queue_signal(job->file.supervisor, SIGNAL_WARN_OF_IDLENESS,
                             (int)MIN(left_s, INT32_MAX));
}

static size_t signal_processes(const struct node_job *job, struct tree *tree, int signal)
{
    if (job->record.confined)
        return cgroup_signal(job->node->cgroups, job_id_label(job->id).text, signal);
    return tree_signal(tree, signal);
}

static struct tree tree_of(const struct node_job *job)
{
    const struct instance *instance = job->node->instance;
    bool trusted = !instance->system || !node_job_is_foreground(job);
    return (struct tree){
        .reaper = trusted && process_alive(job->file.supervisor) ? job->file.supervisor.pid : 0,
        .command = job->file.command,
        .token = job->record.token,
        .owner = job->owner,
        .since_ticks = job->record.since_ticks,
        .manager = instance->key,
    };
}

bool monitor_signal(struct node_job *job, struct job_signal signal)
{
    if (!node_job_began(job) || job->phase == PHASE_RESTORING)
        return false;
    if (signal.target)
        return may_signal_supervisor(job) &&
               process_queue_signal(job->file.supervisor, SIGNAL_TARGETED, job_signal_pack(signal));
    AUTO_TREE struct tree tree = tree_of(job);
    tree.marks_signals = true;
    return signal_processes(job, &tree, signal.number);
}

static void begin_killing(struct node_job *job, bool forced)
{
    job->tree = tree_of(job);
    for (size_t i = 0; i < job->record.visitor_count; i++)
        *ARRAY_PUSH(job->tree.members, job->tree.member_count) = job->record.visitors[i];
    job->phase = PHASE_KILLING;
    job->kill_at_ms =
        clock_steady_ms() + (forced ? 0 : MIN(node_job_grace_s(job) * 1000, LEFTOVER_GRACE_MS));
    signal_processes(job, &job->tree, SIGTERM);
    job->tree.reaper = 0;
    if (forced) {
        /* A client that has yet to start the command must never do so. One that has started it must
         * be awake to see it end. */
        process_signal(job->client, job->file.command.pid ? SIGCONT : SIGKILL);
        signal_supervisor(job, SIGKILL);
    }
    if (job->file.cause == END_NONE)
        log_notice("%s: its supervisor %s; ending its processes", job->name,
                   forced ? "is not doing its work" : "has gone");
}

static bool is_overdue(const struct node_job *job)
{
    int64_t limit_s = job->request->time_limit_s;
    return limit_s &&
           ticks_age_s(job->record.since_ticks) > limit_s + node_job_grace_s(job) + PATIENCE_S;
}

static void poll_running(struct node_job *job)
{
    struct status_file file;
    if (job_file_read(job, &file) < 0)
        return;
    job->file = file;
    if (file.ended_ms && clock_wall_ms() - file.ended_ms > REPORT_MS)
        log_notice("%s: its end was not reported, and has been read from its status file",
                   job->name);

    bool over = file.cause != END_NONE || !file.supervised;
    bool said_empty = !job->record.visitor_count &&
                      (file.cause != END_NONE || (!file.command.pid && !file.damaged));
    job->record.warned = file.warned;
    if (!over && job->record.pid != file.command.pid) {
        job->record.pid = file.command.pid;
        job->unreported = true;
    }
    if (job->earlier_boot ||
        (over && (job->record.confined ? !signal_processes(job, NULL, 0) : said_empty))) {
        job->phase = PHASE_RESTORING;
    } else if (over) {
        begin_killing(job, false);
    } else if (is_overdue(job) || (job->force_at_ms && clock_steady_ms() > job->force_at_ms)) {
        if (is_overdue(job) && !file.exited)
            node_job_stop(job, STOP_TIME_LIMIT, "it reached its time limit");
        begin_killing(job, true);
    } else if (job->stop.cause && !job->stop_sent) {
        bool preempts = job->record.preempted && job->record.steerable;
        signal_supervisor(job, preempts ? SIGNAL_PREEMPT_JOB : SIGNAL_STOP_JOB);
        job->stop_sent = file.supervisor.pid != 0;
        monitor_poll_soon(job->node);
    } else {
        send_limit(job);
    }

    if (!job->clearing && (file.clearing || job->phase != PHASE_RUNNING))
        job->clearing = job->unreported = true;
    if (job->clearing && !job->force_at_ms)
        job->force_at_ms = clock_steady_ms() + (node_job_grace_s(job) + PATIENCE_S) * 1000;
}

static void poll_killing(struct node_job *job)
{
    /* Until the lock lapses, someone may yet start the command. Removing a cgroup stops that too.
     */
    struct status_file file;
    bool settled = job_file_read(job, &file) == 0 &&
                   (!file.supervised || file.cause != END_NONE || job->record.confined);
    if (settled) {
        job->file = file;
        job->tree.command = file.command;
    }
    int64_t past_kill_ms = clock_steady_ms() - job->kill_at_ms;
    /* One look can miss a process that forks and exits under it, so it takes two. A process in exec
     * may or may not be the job's, so the job keeps its cards for it only until STUCK_MS. */
    if (signal_processes(job, &job->tree, past_kill_ms >= 0 ? SIGKILL : 0) == 0 && settled &&
        signal_processes(job, &job->tree, SIGKILL) == 0 &&
        (!job->tree.unsure || past_kill_ms >= STUCK_MS))
        job->phase = PHASE_RESTORING;
    else if (past_kill_ms < STUCK_MS)
        monitor_poll_soon(job->node);
}

static int report_end(struct node_job *job, struct error *err)
{
    enum oom_kill oom_kill = job->record.confined
                                 ? cgroup_oom_kill(job->node->cgroups, job_id_label(job->id).text)
                                 : OOM_NONE;
    AUTO_OUTCOME struct job_outcome outcome = exit_status_judge(
        &(struct end_facts){job->file, job->stop, job->obstacle, job->requeue, job->earlier_boot,
                            job->request->time_limit_s, oom_kill, node_job_ram_mib(job)});
    if (outcome.ended_ms == UNKNOWN)
        outcome.ended_ms = clock_wall_ms();
    job->record.stop_cause = job->stop.cause;
    const struct node_status status = {
        .outcome = outcome,
        .started_ms = job->started_ms,
        .began = node_job_began(job),
        .refused = job->refusal && outcome.state == JOB_QUEUED,
        .obstacle = MAX(job->refusal, job->file.obstacle),
        .record = job->record,
    };
    if (job->report(job, &status, err) < 0)
        return -1;
    journal_end(job, &status);
    return 0;
}

static int end(struct node_job *job, struct error *err)
{
    struct local_node *n = job->node;
    if (report_end(job, err) < 0)
        return -1;
    /* A foreground job's trouble is its owner's alone, and so is its status file. */
    if (!node_job_began(job) && *job->file.problem && !node_job_is_foreground(job))
        node_note_failed_start(n, job->file.problem);
    else if (node_job_began(job))
        n->start_pause_ms = 0;

    job_file_remove(job);
    if (job->record.confined)
        cgroup_remove(n->cgroups, job_id_label(job->id).text);
    drift_note_end(n, job);
    shares_note_end(n, job);
    node_job_free(job);
    rpc_server_wake(n->server);
    return 0;
}

static bool may_end(struct node_job *job)
{
    struct local_node *n = job->node;
    if (job->phase != PHASE_RESTORING || modes_check(n, job, NULL) == MODES_PENDING ||
        !node_health_has_checked(n, job))
        return false;
    /* A job inside this one may run outside its tree, if it was given the token. */
    if (attempts_cancel_inside(n->manager, job->id))
        return scripts_run_epilog(job);
    monitor_poll_soon(n);
    return false;
}

bool monitor_follow(struct node_job *job)
{
    bool polls = job->needs_poll;
    job->needs_poll = false;
    /* A stop is stored before it is acted on, so that the next daemon sees it through. A full disk
     * must not prevent it. */
    if (job->unreported && job->phase == PHASE_RUNNING)
        IGNORE(node_job_report(job, NULL));
    if (polls && job->phase == PHASE_RUNNING)
        poll_running(job);
    if (polls && job->phase == PHASE_KILLING)
        poll_killing(job);

    struct error err;
    if (may_end(job)) {
        if (end(job, &err) == 0)
            return false;
        manager_pause(job->node->manager, err.text);
    }
    if (job->unreported)
        IGNORE(node_job_report(job, NULL));
    return true;
}

void monitor_follow_all(struct local_node *n)
{
    for (struct node_job *job = TAILQ_FIRST(&n->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        monitor_follow(job);
    }
}

void monitor_poll_all(struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link)
        job->needs_poll = true;
}

void monitor_wake_supervisors(struct local_node *n)
{
    if (clock_steady_ms() - n->supervisors_woken_ms < WAKE_EVERY_MS)
        return;
    n->supervisors_woken_ms = clock_steady_ms();
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->phase != PHASE_RUNNING || job->earlier_boot || node_job_is_foreground(job) ||
            !process_stopped(job->file.supervisor))
            continue;
        log_notice("%s: its supervisor was suspended, and is continued", job->name);
        signal_supervisor(job, SIGCONT);
    }
}

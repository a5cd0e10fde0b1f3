/* The phases of a run after its launch. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/host/care.h"
#include "daemon/host/ending.h"
#include "daemon/host/loop.h"
#include "daemon/host/modes.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "launch/supervisor.h"

/* How long past a deadline a supervisor has before the daemon does its work for it. */
#define PATIENCE_S 5
/* Processes that outlast KILL by this long are stuck in the kernel, and the tick will do for them.
 */
#define STUCK_MS 5000
/* An end that is older than this when we read of it was not reported. */
#define REPORT_MS 250

static struct label cgroup_name(const struct run *run)
{
    return job_id_label(run->job->ticket.id);
}

static void lose_patience_soon(const struct daemon *d, struct run *run)
{
    if (!run->force_at_ms)
        run->force_at_ms = clock_steady_ms() + (job_grace_s(d, run->job) + PATIENCE_S) * 1000;
}

/* A foreground job's record is written by its owner, who must not aim our signals with it. */
static void signal_supervisor(const struct run *run, int signal)
{
    struct process supervisor = run->record.supervisor;
    if (supervisor.pid && (!job_is_foreground(run->job) ||
                           process_owner(supervisor.pid) == run->job->submission->owner->uid))
        process_signal(supervisor, signal);
}

static size_t signal_processes(const struct daemon *d, struct run *run, int signal)
{
    if (run->confined)
        return cgroup_signal(d->cgroups, cgroup_name(run).text, signal);
    return tree_signal(&run->tree, signal);
}

static struct tree tree_of(const struct daemon *d, const struct run *run)
{
    const struct submission *submission = run->job->submission;
    bool trusted = !d->instance.system || !job_is_foreground(run->job);
    return (struct tree){
        .reaper = trusted && process_alive(run->record.supervisor) ? run->record.supervisor.pid : 0,
        .command = run->record.command,
        .token = run->token,
        .owner = submission->owner->uid,
        .since_ticks = run->since_ticks,
        .manager = d->instance.key,
    };
}

static void begin_sweep(struct daemon *d, struct run *run, bool forced)
{
    const struct submission *submission = run->job->submission;
    run->tree = tree_of(d, run);
    run->phase = RUN_SWEEPING;
    run->kill_at_ms =
        clock_steady_ms() + (forced ? 0 : MIN(job_grace_s(d, run->job) * 1000, LEFTOVER_GRACE_MS));
    signal_processes(d, run, SIGTERM);
    run->tree.reaper = 0;
    if (forced) {
        /* A client that has yet to start the command must never do so. One that has sees it out. */
        process_signal(submission->client, run->record.command.pid ? SIGCONT : SIGKILL);
        signal_supervisor(run, SIGKILL);
    }
    if (run->record.cause == END_NONE)
        log_notice("%s: its supervisor %s; ending its processes", run->job->ticket.name,
                   forced ? "is not doing its work" : "has gone");
}

static bool is_overdue(const struct daemon *d, const struct run *run)
{
    int64_t limit_s = job_request(run->job)->time_limit_s;
    return limit_s &&
           ticks_age_s(run->since_ticks) > limit_s + job_grace_s(d, run->job) + PATIENCE_S;
}

static void watch(struct daemon *d, struct run *run)
{
    AUTO_FREE char *path = run_record_path(d, run);
    struct record record;
    if (record_read(path, &record, NULL) < 0)
        return;
    run->record = record;
    if (record.ended_ms && clock_wall_ms() - record.ended_ms > REPORT_MS)
        log_notice("%s: its end was not reported, and has been read from its record",
                   run->job->ticket.name);
    bool over = record.cause != END_NONE || !record.supervised;
    bool said_empty = record.cause != END_NONE || !record.command.pid;
    if (run->earlier_boot ||
        (over && (run->confined ? !signal_processes(d, run, 0) : said_empty))) {
        run->phase = RUN_RESTORING;
    } else if (over) {
        begin_sweep(d, run, false);
    } else if (is_overdue(d, run) || (run->force_at_ms && clock_steady_ms() > run->force_at_ms)) {
        run->overdue = is_overdue(d, run) && !record.exited;
        begin_sweep(d, run, true);
    } else if (run->stop_reason && !run->stop_sent) {
        signal_supervisor(run, SIGNAL_STOP_JOB);
        run->stop_sent = record.supervisor.pid != 0;
        daemon_look_again(d);
    }
    if (record.clearing || run->stop_reason || run->phase != RUN_WATCHING) {
        run->job->state = JOB_CLEARING;
        lose_patience_soon(d, run);
    }
}

static void sweep(struct daemon *d, struct run *run)
{
    /* Until the lock lapses, someone may yet start the command. A cgroup's removal stops that too.
     */
    AUTO_FREE char *path = run_record_path(d, run);
    struct record record;
    bool settled = record_read(path, &record, NULL) == 0 &&
                   (!record.supervised || record.cause != END_NONE || run->confined);
    if (settled) {
        run->record = record;
        run->tree.command = record.command;
    }
    int64_t past_kill_ms = clock_steady_ms() - run->kill_at_ms;
    /* One look can miss a process that forks and exits under it, so it takes two. */
    if (signal_processes(d, run, past_kill_ms >= 0 ? SIGKILL : 0) == 0 && settled &&
        signal_processes(d, run, SIGKILL) == 0)
        run->phase = RUN_RESTORING;
    else if (past_kill_ms < STUCK_MS)
        daemon_look_again(d);
}

/* Returns whether none is left. One may run outside its tree, if it was given the token. */
static bool end_inner_jobs(struct daemon *d, const struct run *run)
{
    bool none_left = true;
    for (struct submission *s = TAILQ_FIRST(&d->foreground), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        struct job *job = &s->jobs[0];
        if (s->parent != run->job)
            continue;
        if (job->run && job->run->phase != RUN_RESTORING)
            run_cancel(d, job->run, "the job that it ran inside has ended");
        if (job->run ||
            jobs_move(d, &job, 1, JOB_CANCELLED, "the job that it ran inside has ended", NULL) < 0)
            none_left = false;
    }
    return none_left;
}

/* Returns false if the run has been freed. */
static bool follow(struct daemon *d, struct run *run)
{
    bool suspect = run->suspect;
    run->suspect = false;
    if (suspect && run->phase == RUN_WATCHING)
        watch(d, run);
    if (suspect && run->phase == RUN_SWEEPING)
        sweep(d, run);
    if (run->phase != RUN_RESTORING || modes_check(d, run->job, NULL) == MODES_PENDING ||
        !care_has_examined(d, run))
        return true;
    if (run->inner && !end_inner_jobs(d, run)) {
        daemon_look_again(d);
        return true;
    }
    struct error err;
    if (run_end(d, run, &err) == 0)
        return false;
    daemon_pause(d, err.text);
    return true;
}

void runs_follow(struct daemon *d)
{
    for (struct run *run = TAILQ_FIRST(&d->runs), *next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        follow(d, run);
    }
}

void runs_suspect_all(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link)
        run->suspect = true;
}

static void stop(struct daemon *d, struct run *run, const char *reason, bool hardware_failure)
{
    struct job *job = run->job;
    run->hardware_failure = hardware_failure;
    free(run->stop_reason);
    run->stop_reason = xstrdup(reason);
    job->state = JOB_CLEARING;
    lose_patience_soon(d, run);
    /* Stored so that the next daemon sees it through. A full disk must not prevent a cancel. */
    IGNORE(run_store_again(d, run, NULL));
    if (run->phase == RUN_STARTING)
        run->phase = RUN_RESTORING;
    run->suspect = d->sync_due = true;
    d->changes++;
}

void run_cancel(struct daemon *d, struct run *run, const char *reason)
{
    /* A job that is cancelled must not be requeued for its card's failure. */
    if (!run->stop_reason || run->hardware_failure)
        stop(d, run, reason, false);
}

void run_abort(struct daemon *d, struct run *run, const char *reason)
{
    if (!run->stop_reason)
        stop(d, run, reason, true);
}

bool run_signal(struct daemon *d, struct run *run, int signal)
{
    if (!run->record.command.pid || run->phase == RUN_RESTORING)
        return false;
    AUTO_TREE struct tree tree = tree_of(d, run);
    return run->confined ? cgroup_signal(d->cgroups, cgroup_name(run).text, signal)
                         : tree_signal(&tree, signal);
}

int op_ended(struct call *call, struct error *err)
{
    struct job_id id;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return -1;
    struct daemon *d = call->daemon;
    const struct job *job = job_find(d, id);
    if (!job || !job->run)
        return 0;
    if (call_check_owner(call, job->submission->owner->uid, "report on it", id, err) < 0)
        return -1;
    struct run *run = job->run;
    run->suspect = call->cursor++ == 0;
    return follow(d, run) && run->phase > RUN_WATCHING && !d->paused ? CALL_AGAIN : 0;
}

int op_join(struct call *call, struct error *err)
{
    struct job_id id;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return -1;
    const struct job *job = job_find(call->daemon, id);
    if (!job || !job->run || job->run->phase != RUN_WATCHING || !job->run->confined ||
        !job_is_foreground(job) || job->submission->owner->uid != call->peer.uid)
        return error_set(err, ERROR_DENIED, "job %s is not yours to join", job_id_label(id).text);
    /* The caller could have handed its socket on and died, leaving its pid to someone else. */
    if (call->peer.pid <= 0 || process_owner(call->peer.pid) != call->peer.uid)
        return error_set(err, ERROR_DENIED, "process %d is not yours", call->peer.pid);
    AUTO_STRINGS struct strings doors = {0};
    cgroup_doors(call->daemon->cgroups, cgroup_name(job->run).text, &doors);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", call->peer.pid);
    for (size_t i = 0; i < doors.count; i++) {
        if (file_write(doors.items[i], pid, err) < 0)
            return -1;
    }
    return 0;
}

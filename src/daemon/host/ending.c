#include "daemon/host/ending.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/standing.h"
#include "daemon/host/drift.h"
#include "daemon/host/shares.h"
#include "daemon/member/part.h"
#include "daemon/users.h"

static enum job_state judge_natural_end(const struct daemon *d, const struct run *run,
                                        struct text *reason)
{
    int status = run->record.wait_status;
    if (status == 0)
        return JOB_DONE;
    if (*run->record.problem)
        text_add(reason, run->record.problem);
    else if (run->confined &&
             cgroup_ran_out_of_ram(d->cgroups, job_id_label(run->job->ticket.id).text))
        text_addf(reason, "it used more than its %" PRId64 " MiB of RAM",
                  run->job->ticket.grant.tasks[0].ram_mib);
    else if (WIFSIGNALED(status))
        text_addf(reason, "killed by signal %d (%s)", WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
    else
        text_addf(reason, "exited with status %d", WEXITSTATUS(status));
    return JOB_FAILED;
}

static enum job_state judge_interruption(const struct run *run, const char *what,
                                         struct text *reason)
{
    text_add(reason, what);
    return run->job->submission->requeue ? JOB_QUEUED : JOB_LOST;
}

static enum job_state judge(const struct daemon *d, const struct run *run, struct text *reason)
{
    const struct record *record = &run->record;
    bool began = record->command.pid != 0;
    bool succeeded = began && record->cause == END_NATURAL && record->wait_status == 0;
    if (run->hardware_failure && run->stop_reason && !succeeded) {
        text_add(reason, run->stop_reason);
        return began && !run->job->submission->requeue ? JOB_FAILED : JOB_QUEUED;
    }
    if (began && record->cause == END_NATURAL && !run->overdue)
        return judge_natural_end(d, run, reason);
    if (run->stop_reason || record->cause == END_STOPPED) {
        text_add(reason, run->stop_reason ? run->stop_reason : "cancelled");
        return run->overran ? JOB_FAILED : JOB_CANCELLED;
    }
    if (record->cause == END_TIME_LIMIT || run->overdue) {
        text_addf(reason, "it reached its time limit of %s",
                  duration_label(job_request(run->job)->time_limit_s).text);
        return JOB_TIMEOUT;
    }
    if (run->failure) {
        text_add(reason, run->failure);
        return JOB_FAILED;
    }
    if (record->cause == END_INTERRUPTED)
        return judge_interruption(run, "its supervisor was told to stop, as at a shutdown", reason);
    /* Records are not synced, so after a power cut an empty one proves nothing. */
    if (run->earlier_boot)
        return judge_interruption(run, "the host was restarted while it ran", reason);
    if (!began)
        return JOB_QUEUED;
    if (record->cause == END_ABANDONED) {
        text_add(reason, "its 'gpulot run' was killed");
        return JOB_CANCELLED;
    }
    text_add(reason, "its supervisor was killed, so it was ended and its exit status is unknown");
    return JOB_LOST;
}

static int store_end(struct daemon *d, const struct run *run, enum job_state state,
                     const char *reason, struct error *err)
{
    const struct queue_entry *ticket = &run->job->ticket;
    const struct record *record = &run->record;
    struct progress_row progress = progress_of(state, job_state_ended(state) ? reason : NULL);
    AUTO_FREE char *run_text = NULL;
    if (job_state_ended(state) && (record->command.pid || run->earlier_boot)) {
        run_text = run_to_text(d, run, &ticket->grant);
        progress.run = run_text;
        progress.started_ms = ticket->started_ms;
        if (record->ended_ms)
            progress.ended_ms = MAX(ticket->started_ms, MIN(record->ended_ms, progress.ended_ms));
        if (record->cause != END_NONE && record->cause != END_UNWATCHED && state != JOB_LOST) {
            progress.exit_code = record_exit_code(record);
            progress.signal =
                WIFSIGNALED(record->wait_status) ? WTERMSIG(record->wait_status) : UNKNOWN;
        }
    }
    if (run->job->submission->part)
        progress.reason = reason;
    return run_store(d, run, &progress, err);
}

int run_end(struct daemon *d, struct run *run, struct error *err)
{
    struct job *job = run->job;
    /* Its supervisor died while clearing up, when the command's own end was already known. */
    if (run->record.exited && run->record.cause == END_NONE)
        run->record.cause = END_NATURAL;
    AUTO_TEXT struct text reason = {0};
    enum job_state state = judge(d, run, &reason);
    if (store_end(d, run, state, reason.data, err) < 0)
        return -1;
    bool began = run->record.command.pid != 0;
    /* A foreground job's trouble is its owner's alone, and so is the record. */
    if (!began && *run->record.problem && !job_is_foreground(job))
        daemon_pause(d, run->record.problem);

    AUTO_FREE char *record_path = run_record_path(d, run);
    unlink(record_path);
    if (run->confined)
        cgroup_remove(d->cgroups, job_id_label(job->ticket.id).text);
    drift_note_end(d, run);
    shares_note_end(d, run);
    queue_finish(job_queue(d, job), &job->ticket, clock_wall_ms());
    if (d->instance.system && !job->submission->parent && !job->submission->part)
        standing_save(d, job->ticket.account);
    TAILQ_REMOVE(&d->runs, run, link);
    run_free(TAKE(job->run));
    if (job->submission->part && state == JOB_QUEUED) {
        job_withdraw(d, job);
        return 0;
    }
    if (job->submission->part)
        part_ended(job);
    /* A client whose command ran has read the record for itself. */
    job_moved(d, job, state, began ? NULL : reason.data);
    return 0;
}

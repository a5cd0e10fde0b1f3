#include "node/exit_status.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

static void explain_oom_kill(const struct end_facts *facts, struct text *reason)
{
    if (facts->oom_kill == OOM_OF_JOB)
        text_addf(reason, "it used more than its %" PRId64 " MiB of RAM", facts->ram_mib);
    else
        text_add(reason, "the host ran out of memory, and the kernel chose to kill this job");
}

static enum job_state judge_natural_end(const struct end_facts *facts, struct text *reason)
{
    int status = facts->file.wait_status;
    if (status == 0 && facts->oom_kill) {
        text_add(reason, "one of its processes was killed: ");
        explain_oom_kill(facts, reason);
    }
    if (status == 0)
        return JOB_DONE;
    if (*facts->file.problem)
        text_add(reason, facts->file.problem);
    else if (facts->oom_kill)
        explain_oom_kill(facts, reason);
    else if (WIFSIGNALED(status))
        text_addf(reason, "killed by signal %d (%s)", WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
    else
        text_addf(reason, "exited with status %d", WEXITSTATUS(status));
    return JOB_FAILED;
}

static enum job_state judge_interruption(const struct end_facts *facts, const char *what,
                                         struct text *reason)
{
    text_add(reason, what);
    return facts->requeue ? JOB_QUEUED : JOB_LOST;
}

static enum job_state judge(const struct end_facts *facts, enum end_cause cause,
                            struct text *reason)
{
    const struct stop *stop = &facts->stop;
    bool began = facts->file.command.pid || facts->file.damaged,
         natural = began && cause == END_NATURAL;
    if (stop->cause == STOP_CARD_FAILED && !(natural && facts->file.wait_status == 0)) {
        text_add(reason, stop->reason);
        return began && !facts->requeue ? JOB_FAILED : JOB_QUEUED;
    }
    if (natural && stop->cause != STOP_TIME_LIMIT)
        return judge_natural_end(facts, reason);
    if (stop->cause == STOP_TIME_LIMIT || (cause == END_TIME_LIMIT && !stop->cause)) {
        text_addf(reason, "it reached its time limit of %s",
                  duration_label(facts->time_limit_s).text);
        return JOB_TIMEOUT;
    }
    if (stop->cause || cause == END_STOPPED) {
        text_add(reason, stop->cause ? stop->reason : UNEXPLAINED_STOP_REASON);
        return !stop->cause || stop_is_managers(stop) ? JOB_CANCELLED : JOB_FAILED;
    }
    if (cause == END_INTERRUPTED)
        return judge_interruption(facts, "its supervisor was told to stop, as at a shutdown",
                                  reason);
    /* Status files are not synced, so after a power cut an empty one proves nothing. */
    if (facts->earlier_boot)
        return judge_interruption(facts, "the host was restarted while it ran", reason);
    if (!began) {
        text_add(reason, facts->obstacle ? facts->obstacle : facts->file.problem);
        return JOB_QUEUED;
    }
    if (cause == END_ABANDONED) {
        text_add(reason, "its 'gpulot run' was killed");
        return JOB_CANCELLED;
    }
    if (facts->file.damaged) {
        text_add(reason, "its status file was removed or damaged, so its exit status is unknown");
        return JOB_LOST;
    }
    text_add(reason, "its supervisor was killed, so it was ended and its exit status is unknown");
    return JOB_LOST;
}

struct job_outcome exit_status_judge(const struct end_facts *facts)
{
    const struct status_file *file = &facts->file;
    /* The supervisor may have died while clearing up, when the command's own end was known. */
    enum end_cause cause = file->exited && file->cause == END_NONE ? END_NATURAL : file->cause;
    AUTO_TEXT struct text reason = {0};
    enum job_state state = judge(facts, cause, &reason);
    struct job_outcome outcome = job_outcome_of(state, reason.length ? reason.data : NULL);
    if (!file->command.pid && !file->damaged)
        return outcome;
    if (file->ended_ms)
        outcome.ended_ms = file->ended_ms;
    if (cause != END_NONE && cause != END_UNWATCHED && state != JOB_LOST) {
        outcome.exit_code = status_file_exit_code(file);
        outcome.signal = WIFSIGNALED(file->wait_status) ? WTERMSIG(file->wait_status) : UNKNOWN;
    }
    return outcome;
}

#include "daemon/desk/schedule.h"

#include "base/alloc.h"
#include "daemon/desk/scene.h"
#include "daemon/host/run.h"
#include "daemon/server.h"

/* How many kinds of waiting job a turn tries. The turn after each event is kept short so that a
 * hand-over stays quick; the one after each tick looks much further. */
#define QUICK_DEPTH 64
#define DEEP_DEPTH 10000

/* A client is told to wait only after a deep turn, or it might wait for a tick beside a free card.
 */
static bool has_new_client(const struct daemon *d)
{
    const struct submission *submission;
    TAILQ_FOREACH (submission, &d->foreground, link) {
        if (submission->call && !submission->told && job_is_waiting(&submission->jobs[0]))
            return true;
    }
    return false;
}

static void take_turn(struct daemon *d, const struct job *parent)
{
    AUTO_SCENE struct scene scene = {0};
    scene_open_for_turn(&scene, d, parent);
    scene.turn.depth = d->deep_turn_due || has_new_client(d) ? DEEP_DEPTH : QUICK_DEPTH;
    scene.turn.start = d->ground->start;
    scene.turn.context = d;
    bool knew_of_rivals = d->has_rivals;
    sched_pass_run(&scene.turn);
    if (d->has_rivals && !knew_of_rivals && !d->paused)
        take_turn(d, parent);
}

/* A client hears at once that it must wait, and of a new reason only after a tick. */
static void tell_waiting_clients(struct daemon *d)
{
    AUTO_SCENE struct scene scene = {0};
    struct submission *submission;
    TAILQ_FOREACH (submission, &d->foreground, link) {
        const struct job *job = &submission->jobs[0];
        if (!submission->call || !job_is_waiting(job) || call_is_backed_up(submission->call) ||
            (submission->told && !d->deep_turn_due))
            continue;
        AUTO_TEXT struct text reason = {0};
        scene_explain(&scene, d, job, &reason);
        if (submission->told && string_equal(submission->told, text_get(&reason)))
            continue;
        AUTO_MESSAGE struct message message = {
            .body = json_pack("{ss so}", "id", job_id_label(job->ticket.id).text, "waiting",
                              json_from_bytes(text_get(&reason)))};
        call_push(submission->call, &message);
        free(submission->told);
        submission->told = text_take(&reason);
    }
}

void schedule_take_turns(struct daemon *d)
{
    if (d->queue->waiting_count && !d->paused)
        take_turn(d, NULL);
    const struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->inner && run->inner->waiting_count && run->phase == RUN_WATCHING && !d->paused)
            take_turn(d, run->job);
    }
    tell_waiting_clients(d);
    d->turn_due = d->deep_turn_due = false;
}

bool schedule_has_work(const struct daemon *d)
{
    const struct submission *submission;
    TAILQ_FOREACH (submission, &d->foreground, link) {
        if (job_is_waiting(&submission->jobs[0]))
            return true;
    }
    return d->queue->waiting_count > 0;
}

#include "daemon/desk/depend.h"

#include "base/alloc.h"
#include "daemon/operations.h"

/* The submissions that wait for one id. Some may have ended since. */
struct dependents {
    int64_t *numbers;
    size_t count;
};

static int read_dependency(const json_t *pair, struct dependency *dependency, struct error *err)
{
    const char *kind = json_string_value(json_array_get(pair, 0));
    dependency->kind = dependency_kind_from_name(kind ? kind : "");
    if (dependency->kind == DEPENDENCY_KIND_COUNT)
        return error_set(err, ERROR_INVALID, "an unknown kind of dependency");
    return id_from_json(json_array_get(pair, 1), &dependency->on, err);
}

int depend_check(struct daemon *d, const json_t *after, bool *pending, struct error *err)
{
    if (json_array_size(after) > DEPENDENCIES_MAX)
        return error_set(err, ERROR_INVALID, "more than %d dependencies", DEPENDENCIES_MAX);
    for (size_t i = 0; i < json_array_size(after); i++) {
        struct dependency dependency = {0};
        if (read_dependency(json_array_get(after, i), &dependency, err) < 0 ||
            id_check_known(d, dependency.on, err) < 0)
            return error_wrap(err, "a dependency");
        *pending = *pending || id_is_live(d, dependency.on);
    }
    return 0;
}

void depend_watch(struct daemon *d, struct submission *submission, const json_t *after)
{
    for (size_t i = 0; i < json_array_size(after); i++) {
        struct dependency dependency = {0};
        if (read_dependency(json_array_get(after, i), &dependency, NULL) < 0)
            continue;
        *ARRAY_PUSH(submission->unmet, submission->unmet_count) = dependency;
        struct label key = job_id_label(dependency.on);
        struct dependents *dependents = map_get(&d->dependents, key.text);
        if (!dependents) {
            dependents = xcalloc(1, sizeof *dependents);
            map_put(&d->dependents, key.text, dependents);
        }
        *ARRAY_PUSH(dependents->numbers, dependents->count) = submission->number;
        if (dependency.kind == AFTER_START || !id_is_live(d, dependency.on))
            *ARRAY_PUSH(d->just_ended, d->just_ended_count) = dependency.on;
    }
}

static int cancel_dependent(struct daemon *d, const struct submission *submission,
                            struct dependency broken, const struct tally *tally, struct error *err)
{
    AUTO_FREE char *reason = xasprintf("it was waiting for job %s to %s, which ended as %s",
                                       job_id_label(broken.on).text, dependency_verb(broken.kind),
                                       job_state_name(tally_state(tally)));
    size_t count = 0;
    AUTO_FREE struct job **jobs =
        jobs_find(d, (struct job_id){submission->number, NO_INDEX}, &count);
    return jobs_move(d, jobs, count, JOB_CANCELLED, reason, err);
}

static int judge(struct daemon *d, struct submission *submission, struct job_id id,
                 const struct tally *tally, struct error *err)
{
    for (size_t i = submission->unmet_count; i-- > 0;) {
        struct dependency dependency = submission->unmet[i];
        if (dependency.on.number != id.number || dependency.on.index != id.index)
            continue;
        /* A job that has been pruned was judged before it went, and we are still here. */
        enum dependency_state state =
            tally_total(tally) ? dependency_judge(dependency.kind, tally) : DEPENDENCY_MET;
        if (state == DEPENDENCY_BROKEN)
            return cancel_dependent(d, submission, dependency, tally, err);
        if (state == DEPENDENCY_MET)
            submission->unmet[i] = submission->unmet[--submission->unmet_count];
    }
    for (size_t i = 0; !submission->unmet_count && i < submission->count; i++) {
        if (submission->jobs[i].state == JOB_QUEUED)
            job_moved(d, &submission->jobs[i], JOB_QUEUED, NULL);
    }
    return 0;
}

static void dependents_free(void *dependents)
{
    free(((struct dependents *)dependents)->numbers);
    free(dependents);
}

static int settle(struct daemon *d, struct job_id id, struct error *err)
{
    struct label key = job_id_label(id);
    const struct dependents *dependents = map_get(&d->dependents, key.text);
    if (!dependents)
        return 0;
    struct tally tally;
    if (store_tally(d->store, id, tally.in_state, err) < 0)
        return -1;
    for (size_t i = 0; i < dependents->count; i++) {
        struct submission *submission = submission_find(d, dependents->numbers[i]);
        if (submission && judge(d, submission, id, &tally, err) < 0)
            return -1;
    }
    /* After a start, some of them still wait for the end. */
    if (tally_live(&tally) == 0)
        dependents_free(map_remove(&d->dependents, key.text));
    return 0;
}

static void note_start(struct daemon *d, struct job_id id)
{
    *ARRAY_PUSH(d->just_ended, d->just_ended_count) = id;
    d->changes++;
}

void depend_note_start(struct daemon *d, const struct job *job)
{
    const struct submission *submission = job->submission;
    struct job_id id = job->ticket.id, array = {id.number, NO_INDEX};
    if (map_get(&d->dependents, job_id_label(id).text))
        note_start(d, id);
    if (id.index == NO_INDEX || !map_get(&d->dependents, job_id_label(array).text))
        return;
    /* Members start in order, so from the end this is quick until the last one does. */
    for (size_t i = submission->count; i-- > 0;) {
        if (job_is_waiting(&submission->jobs[i]))
            return;
    }
    note_start(d, array);
}

void depend_settle(struct daemon *d)
{
    /* A cancellation adds to the list, so a long chain needs no recursion. */
    while (d->just_ended_count) {
        struct job_id id = d->just_ended[--d->just_ended_count];
        struct error err;
        if (settle(d, id, &err) < 0) {
            *ARRAY_PUSH(d->just_ended, d->just_ended_count) = id;
            daemon_pause(d, err.text);
            return;
        }
    }
}

void depend_explain(const struct submission *submission, struct text *reason)
{
    const struct dependency *first = &submission->unmet[0];
    text_addf(reason, "waiting for job %s to %s", job_id_label(first->on).text,
              dependency_verb(first->kind));
    if (submission->unmet_count > 1)
        text_addf(reason, ", and for %zu more", submission->unmet_count - 1);
}

void depend_free(struct daemon *d)
{
    map_clear(&d->dependents, dependents_free);
    free(d->just_ended);
}

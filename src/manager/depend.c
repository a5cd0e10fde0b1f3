#include "manager/depend.h"

#include "base/alloc.h"
#include "manager/transition.h"

#define WAS_WAITING "it was waiting for job "

/* The submissions that wait for one id. Some may have ended since. */
struct dependents {
    int64_t *numbers;
    size_t count;
};

static bool has_live_job_named(const struct submission *submission, const char *name)
{
    for (const struct job *job = submission->jobs; job < submission->jobs + submission->count;
         job++) {
        if (!job_state_ended(job->state) && string_equal(job->description->name, name))
            return true;
    }
    return false;
}

int depend_on_namesakes(const struct manager *m, struct job_spec *spec, struct error *err)
{
    struct job_sched *sched = &spec->sched;
    AUTO_FREE struct submission **all = (struct submission **)map_values(&m->submissions);
    for (size_t i = 0; i < m->submissions.count; i++) {
        if (all[i]->owner->uid == spec->owner && has_live_job_named(all[i], spec->name))
            *ARRAY_PUSH(sched->after, sched->after_count) =
                (struct dependency){job_id_whole(all[i]->number), AFTER_ANY};
    }
    if (sched->after_count > JOB_DEPENDENCIES_MAX)
        return error_set(err, ERROR_REFUSED,
                         "more than %d dependencies, counting the jobs of the same name",
                         JOB_DEPENDENCIES_MAX);
    return 0;
}

int depend_check(struct manager *m, const struct job_sched *sched, bool *pending, struct error *err)
{
    for (size_t i = 0; i < sched->after_count; i++) {
        if (id_check_known(m, sched->after[i].on, err) < 0)
            return error_wrap(err, "a dependency");
        *pending = *pending || id_is_live(m, sched->after[i].on);
    }
    return 0;
}

int depend_warn(struct manager *m, struct rpc *rpc, const struct job_sched *sched,
                struct error *err)
{
    for (const struct dependency *after = sched->after; after < sched->after + sched->after_count;
         after++) {
        struct tally tally;
        if (id_is_live(m, after->on))
            continue;
        if (store_tally(m->store, after->on, tally.in_state, err) < 0)
            return -1;
        if (tally_total(&tally) && dependency_judge(after->kind, &tally) == DEPENDENCY_BROKEN) {
            rpc_notice(rpc,
                       "warning: it will be cancelled, since it waits for job %s to %s, which has "
                       "ended as %s",
                       job_id_label(after->on).text, dependency_verb(after->kind),
                       job_state_name(tally_state(&tally)));
            break;
        }
    }
    return 0;
}

struct job_id depend_failure_behind(const struct job_status *status)
{
    struct job_id id = NO_JOB;
    if (status->state != JOB_CANCELLED || !status->reason ||
        !string_starts(status->reason, WAS_WAITING))
        return id;
    const char *rest = status->reason + strlen(WAS_WAITING);
    AUTO_FREE char *word = xstrndup(rest, strcspn(rest, " "));
    if (string_starts(rest + strlen(word), " to succeed"))
        IGNORE(job_id_parse(word, &id, NULL));
    return id;
}

int depend_check_cycle(const struct submission *submission, const struct job_sched *sched,
                       struct error *err)
{
    AUTO_FREE int64_t *numbers = NULL;
    size_t count = 0, i = 0;
    for (size_t j = 0; j < sched->after_count; j++)
        *ARRAY_PUSH(numbers, count) = sched->after[j].on.number;
    struct map visited = {0};
    for (; i < count && numbers[i] != submission->number; i++) {
        struct label key = job_id_label(job_id_whole(numbers[i]));
        struct submission *other = submission_find(submission->manager, numbers[i]);
        if (!other || map_get(&visited, key.text))
            continue;
        map_put(&visited, key.text, other);
        for (size_t j = 0; j < other->unmet_count; j++)
            *ARRAY_PUSH(numbers, count) = other->unmet[j].on.number;
    }
    map_clear(&visited, NULL);
    if (i < count)
        return error_set(err, ERROR_INVALID, "a job cannot wait for itself, even through others");
    return 0;
}

void depend_set(struct submission *submission, const struct job_sched *sched)
{
    struct manager *m = submission->manager;
    submission->unmet_count = 0;
    for (size_t i = 0; i < sched->after_count; i++) {
        struct dependency dependency = sched->after[i];
        *ARRAY_PUSH(submission->unmet, submission->unmet_count) = dependency;
        struct label key = job_id_label(dependency.on);
        struct dependents *dependents = map_get(&m->dependents, key.text);
        if (!dependents) {
            dependents = xcalloc(1, sizeof *dependents);
            map_put(&m->dependents, key.text, dependents);
        }
        *ARRAY_PUSH(dependents->numbers, dependents->count) = submission->number;
        if (dependency.kind == AFTER_START || !id_is_live(m, dependency.on))
            *ARRAY_PUSH(m->unsettled, m->unsettled_count) = dependency.on;
    }
}

static bool has_dependents(const struct manager *m, struct job_id id)
{
    return map_get(&m->dependents, job_id_label(id).text);
}

void depend_on_event(void *context, enum job_event_kind kind, const struct job *job)
{
    struct manager *m = context;
    struct job_id id = job->entry.id, array = job_id_whole(id.number);
    if (kind != JOB_LAUNCHED && !job_state_ended(job->state))
        return;
    if (has_dependents(m, id))
        *ARRAY_PUSH(m->unsettled, m->unsettled_count) = id;
    if (id.index != NO_INDEX && has_dependents(m, array) &&
        (kind == JOB_LAUNCHED ? !submission_first_waiting(job->submission)
                              : !job->submission->live_count))
        *ARRAY_PUSH(m->unsettled, m->unsettled_count) = array;
}

static int cancel_dependent(struct manager *m, const struct submission *submission,
                            struct dependency broken, const struct tally *tally, struct error *err)
{
    AUTO_FREE char *reason =
        xasprintf(WAS_WAITING "%s to %s, which ended as %s", job_id_label(broken.on).text,
                  dependency_verb(broken.kind), job_state_name(tally_state(tally)));
    size_t count = 0, waiting = 0;
    AUTO_FREE struct job **jobs = jobs_find(m, job_id_whole(submission->number), &count);
    for (size_t i = 0; i < count; i++) {
        if (job_is_waiting(jobs[i]))
            jobs[waiting++] = jobs[i];
    }
    return job_transition(m, jobs, waiting, (struct transition){JOB_CANCELLED, .reason = reason},
                          err);
}

static int judge(struct manager *m, struct submission *submission, struct job_id id,
                 const struct tally *tally, struct error *err)
{
    for (size_t i = submission->unmet_count; i-- > 0;) {
        struct dependency dependency = submission->unmet[i];
        if (!job_id_equal(dependency.on, id))
            continue;
        /* A job is pruned only after its dependents were judged, and this one was not cancelled. */
        enum dependency_state state =
            tally_total(tally) ? dependency_judge(dependency.kind, tally) : DEPENDENCY_MET;
        if (state == DEPENDENCY_BROKEN)
            return cancel_dependent(m, submission, dependency, tally, err);
        if (state == DEPENDENCY_MET)
            submission->unmet[i] = submission->unmet[--submission->unmet_count];
    }
    if (!submission->unmet_count)
        submission_update_eligibility(submission);
    return 0;
}

static void dependents_free(void *dependents)
{
    free(((struct dependents *)dependents)->numbers);
    free(dependents);
}

static int settle(struct manager *m, struct job_id id, struct error *err)
{
    struct label key = job_id_label(id);
    const struct dependents *dependents = map_get(&m->dependents, key.text);
    if (!dependents)
        return 0;
    struct tally tally;
    if (store_tally(m->store, id, tally.in_state, err) < 0)
        return -1;
    for (size_t i = 0; i < dependents->count; i++) {
        struct submission *submission = submission_find(m, dependents->numbers[i]);
        if (submission && judge(m, submission, id, &tally, err) < 0)
            return -1;
    }
    /* After a start, some dependents still wait for the end. */
    if (tally_live(&tally) == 0)
        dependents_free(map_remove(&m->dependents, key.text));
    return 0;
}

void depend_settle(struct manager *m)
{
    /* A cancellation adds to the list, so a long chain needs no recursion. */
    while (m->unsettled_count) {
        struct job_id id = m->unsettled[--m->unsettled_count];
        struct error err;
        if (settle(m, id, &err) < 0) {
            *ARRAY_PUSH(m->unsettled, m->unsettled_count) = id;
            manager_pause(m, err.text);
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

void depend_free(struct manager *m)
{
    map_clear(&m->dependents, dependents_free);
    free(m->unsettled);
}

int depend_check_unbegun(const struct submission *submission, struct error *err)
{
    return submission_has_begun(submission)
               ? error_set(err, ERROR_REFUSED, "job %s has begun, so it can wait for no other",
                           job_id_label(job_id_whole(submission->number)).text)
               : 0;
}

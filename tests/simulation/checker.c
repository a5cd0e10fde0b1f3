/* Holds the run to the promises of docs/architecture.md. It goes by what users are told and what
 * the hosts execute, and keeps its own records. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "manager/jobs.h"
#include "world.h"

/* After a fault, a host may be out of reach for this long before the controller knows. */
#define FAULT_LASTS_MS 15000
#define ALL_HOSTS (~0U)

/* Which submission each number has been used for, as a pointer to its first job. */
static struct map owners;
static const struct user_job *big_job; /* the last to be accepted */

static PRINTF(2, 3) void fail(const char *rule, const char *format, ...)
{
    if (world.failed)
        return;
    printf("seed %" PRIu64 ", at %" PRId64 " ms: %s: ", world.seed, world.now_ms, rule);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    world.failed = true;
}

void checker_clear(void)
{
    map_clear(&owners, NULL);
    big_job = NULL;
}

static void check_number(int64_t number, const struct user_job *job)
{
    struct label key = job_id_label(job_id_whole(number));
    const struct user_job *owner = map_get(&owners, key.text);
    if (owner && owner != &world.jobs[job->submission])
        fail("an id is never used twice", "%s names two submissions", key.text);
    map_put(&owners, key.text, &world.jobs[job->submission]);
}

void check_id(int first_job, int count, int64_t number)
{
    struct user_job *first = &world.jobs[first_job];
    if (!number)
        fail("no job is lost", "submission %d was refused", first_job);
    check_number(number, first);
    for (int i = 0; i < count; i++)
        first[i].id = (struct job_id){number, count > 1 ? i : NO_INDEX};
    big_job = first->is_big ? first : big_job;
}

static bool lost_power(unsigned hosts, int64_t since_ms)
{
    for (int i = 0; i < HOSTS; i++) {
        if ((hosts & 1U << i) && world.power_cut_ms[i] >= since_ms)
            return true;
    }
    return false;
}

static bool was_restored(const struct user_job *job)
{
    return world.restored_ms >= job->submitted_ms;
}

static int find_token(const struct job_row *row, void *token, struct error *err)
{
    bool found = job_state_active(row->status.state) && strstr(row->status.attempt, token);
    return found ? error_set(err, ERROR_NONE, "found") : 0;
}

static bool grant_is_stored(struct job_id id, const char *token)
{
    struct job_filter filter = job_filter_id(id);
    struct error err = {.kind = ERROR_SYSTEM};
    struct store *store = world.controller ? world.controller->store : disk_open(world.database);
    return store_each(store, &filter, find_token, (void *)token, &err) < 0 && !err.kind;
}

static void check_cards(const struct machine *host, const struct execution *execution,
                        const char *name)
{
    AUTO_FREE void **others = map_values(&host->executions);
    for (size_t i = 0; i < host->executions.count; i++) {
        const struct execution *other = others[i];
        if (other->alive && (other->cards & execution->cards))
            fail("no card is handed out twice", "job %s on %s", name, host->instance.host.name);
    }
    bool sets_mode = world.jobs[execution->job].sets_mode;
    for (int card = 0; card < CARDS; card++) {
        if ((execution->cards & 1U << card) && sets_mode &&
            host->modes[card] != COMPUTE_MODE_EXCLUSIVE_PROCESS)
            fail("nothing that was asked for is dropped", "job %s has the wrong mode", name);
    }
}

/* Its last attempt is over, and something that the user asked for explains another. */
static bool may_run_again(struct user_job *job)
{
    bool lost =
        lost_power(job->hosts, job->began_ms) || __builtin_popcount(job->hosts) < job->nodes;
    bool cut_short = job->completed < job->nodes || lost;
    /* A restored database takes a `requeue` that is sent again as a new one. */
    int requeues = job->requeues * (was_restored(job) ? 2 : 1);
    bool has_retry_left = job->failures - job->reruns <= job->retries * (1 + requeues);
    bool is_retry = job->retries && (lost || (job->exit_code && has_retry_left));
    if (job->alive)
        return false;
    /* A failure uses up no retry if a power cut hid it, or a preemption on another host came first.
     */
    if ((job->requeue && lost) || (job->preemptible && cut_short))

        job->failures -= job->exit_code && job->completed;
    return ((job->requeue || job->preemptible) && cut_short) || is_retry ||
           ++job->reruns <= requeues;
}

/* A host that lost power cannot tell whether an attempt had begun, and so counts it. */
static void check_attempt(const struct user_job *job, const struct execution *execution,
                          const char *name)
{
    bool is_exact = job->nodes == 1 && !lost_power(ALL_HOSTS, job->submitted_ms);
    if (!was_restored(job) &&
        (is_exact ? execution->attempt != job->attempt + 1 : execution->attempt <= job->attempt))
        fail("no attempt is lost or doubled", "job %s has attempt %d after %d", name,
             execution->attempt, job->attempt);
}

void check_start(struct machine *host, const struct execution *execution, struct job_id id)
{
    struct user_job *job = &world.jobs[execution->job];
    struct label name = job_id_label(id);
    unsigned here = 1U << (host - world.hosts);
    trace("%s starts job %s (%d) as %s", host->instance.host.name, name.text, execution->job,
          execution->token);
    uint64_t facts[] = {world.digest, (uint64_t)world.now_ms, (uint64_t)execution->job, here,
                        execution->cards};
    world.digest = bytes_hash(facts, sizeof facts);

    check_number(id.number, job);
    check_cards(host, execution, name.text);
    if (!was_restored(job) && !grant_is_stored(id, execution->token))
        fail("a grant is stored before its job starts", "job %s", name.text);
    bool same_attempt = string_equal(job->token, execution->token);
    /* A client that got no answer sends it again, and a restored database takes it as new. */
    bool same_job = job->ran_as == id.number || !was_restored(job);
    if (same_attempt ? job->hosts & here : *job->token && same_job && !may_run_again(job))
        fail("a job starts again only on proof", "job %s has run before", name.text);
    if (!same_attempt) {
        check_attempt(job, execution, name.text);
        job->attempt = execution->attempt;
        STRING_COPY(job->token, execution->token);
        job->began_ms = world.now_ms;
        job->hosts = 0;
        job->completed = 0;
        job->failures = job->ran_as == id.number ? job->failures : 0;

        job->ran_as = id.number;
    }
    job->hosts |= here;
    job->alive++;
}

void check_finish(const struct execution *execution)
{
    struct user_job *job = &world.jobs[execution->job];
    job->alive--;
    job->failures += execution->cause == END_NATURAL && job->exit_code && !job->completed;
    job->completed += execution->cause == END_NATURAL;
    job->ever_completed = job->ever_completed || job->completed;
}

/* A job with no time limit must not take a card that the big job waits for. */
static void check_overtaking(const struct job *started, const struct user_job *job)
{
    const struct manager *m = started->submission->manager;
    const struct job *big = big_job ? job_find(m, big_job->id) : NULL;
    if (!big || big->state != JOB_QUEUED || job->is_big || job->has_limit || job->preemptible ||
        world.fault_ms + FAULT_LASTS_MS >= big_job->submitted_ms)
        return;
    const char *host = world.hosts[big_job->big_host].instance.host.name;
    if (attempt_find_host(started->attempt, host))
        fail("every waiting job's turn comes", "%s overtakes %s on %s", started->entry.name,
             big->entry.name, host);
}

static int find_place(const struct job_row *row, void *place, struct error *err)
{
    (void)err;
    *(int *)place = (int)strtol(row->submission.name, NULL, 10) + MAX(row->id.index, 0);
    return 0;
}

void check_event(void *context, enum job_event_kind kind, const struct job *changed)
{
    (void)context;
    struct job_filter filter = job_filter_id(changed->entry.id);
    int place = -1;
    if (kind != JOB_CHANGED_STATE ||
        store_each(changed->submission->manager->store, &filter, find_place, &place, NULL) < 0)
        return;
    struct user_job *job = &world.jobs[place];
    const char *name = changed->entry.name;
    trace("%s is %s", name, job_state_name(changed->state));
    job->state = changed->state;
    if (changed->state == JOB_RUNNING)
        check_overtaking(changed, job);
    if (!job_state_active(changed->state) && job->alive && !was_restored(job))
        fail("a grant ends only when its job has gone", "%s", name);
    /* A restore may undo a `requeue` of a job that was done. */
    bool completed =
        job->requeues && was_restored(job) ? job->ever_completed : job->completed >= job->nodes;
    if (changed->state == JOB_DONE && (!completed || job->exit_code))
        fail("no job is lost", "%s is done, and did not succeed", name);
    if (changed->state == JOB_FAILED && !job->completed && !was_restored(job))
        fail("a fault of the host is the host's", "%s has failed by no fault of its own", name);
    if (changed->state == JOB_CANCELLED && !job->cancelled && !was_restored(job))
        fail("no job is lost", "%s is cancelled, and nobody asked for that", name);
    bool is_plain = !job->cancelled && !was_restored(job) &&
                    !lost_power(ALL_HOSTS, job->submitted_ms) && job->nodes == 1;
    if (changed->state == JOB_FAILED && is_plain && job->failures <= job->retries)
        fail("no attempt is lost or doubled", "%s has failed with a retry left", name);
    if (job_request(changed)->time_limit_s > (1 + job->more_hours) * INT64_C(3600) &&
        !was_restored(job))
        fail("an update is made once", "%s has too long a time limit", name);
    bool began_in_part = job->hosts && __builtin_popcount(job->hosts) < job->nodes;
    if (changed->state == JOB_LOST && !was_restored(job) && !began_in_part &&
        !lost_power(ALL_HOSTS, job->submitted_ms))
        fail("no job is lost", "%s is lost, and no host lost power", name);
}

void check_all_ended(void)
{
    for (const struct user_job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        const struct manager *m = world.controller ? world.controller->manager : NULL;
        if (!job->id.number || !m || id_is_live(m, job->id) || job->alive)
            fail("every waiting job's turn comes", "job %s (%d) never ends",
                 job_id_label(job->id).text, (int)(job - world.jobs));
        else if (!job_state_ended(job->state) && !was_restored(job))
            fail("no job is lost", "job %s has vanished", job_id_label(job->id).text);
    }
}

#include "lab.h"

#include <stdio.h>

#include "base/alloc.h"
#include "unit.h"

#define WEEK_S (INT64_C(7) * 86400)

unsigned draw_below(unsigned *seed, unsigned below)
{
    return (unsigned)rand_r(seed) % below;
}

struct lab *lab_new(enum queue_order order)
{
    struct lab *lab = xcalloc(1, sizeof *lab);
    for (int i = 0; i < LAB_HOSTS; i++) {
        lab->nodes[i] = node_new(i ? "b" : "a", HOST_CARDS);
        for (int j = 0; j < HOST_CARDS; j++)
            snprintf(lab->nodes[i]->gpus[j].uuid, GPU_UUID_SIZE, "GPU-%d-%d", i, j);
    }
    lab->queue = queue_new(WEEK_S);
    lab->now_ms = MINUTE_MS;
    queue_set_order(lab->queue, order);
    return lab;
}

void lab_free(struct lab *lab)
{
    for (size_t i = 0; i < lab->job_count; i++) {
        request_free(lab->jobs[i].request);
        grant_clear(&lab->jobs[i].entry.grant);
    }
    for (size_t i = 0; i < lab->reservation_count; i++) {
        grant_clear(&lab->reservations[i].reservation.grant);
        strings_clear(&lab->reservations[i].warned_of);
    }
    queue_free(lab->queue);
    for (int i = 0; i < LAB_HOSTS; i++)
        node_free(lab->nodes[i]);
    free(lab);
}

static struct request *request_of(int gpus)
{
    struct request *request = request_new();
    request->groups->gpus = MIN(gpus, HOST_CARDS);
    request->groups->count = (gpus + HOST_CARDS - 1) / HOST_CARDS;
    return request;
}

struct lab_job *lab_submit(struct lab *lab, struct job_wish wish)
{
    assert_true(lab->job_count < LAB_JOBS_MOST);
    struct lab_job *job = &lab->jobs[lab->job_count++];
    *job = (struct lab_job){.request = request_of(wish.gpus),
                            .lasts_ms = wish.minutes * MINUTE_MS,
                            .reservation = wish.reservation,
                            .waits = true};
    job->request->time_limit_s = wish.limit_minutes * 60;
    job->traits = job_traits_make(wish.owner, wish.name, NULL, wish.gpus, lab->now_ms);
    job->entry =
        (struct queue_entry){.id = {(int64_t)lab->job_count, NO_INDEX},
                             .preemptible = wish.preemptible,
                             .account = queue_account(lab->queue, wish.owner, wish.project),
                             .request = job->request,
                             .traits = &job->traits,
                             .queued_ms = lab->now_ms};
    snprintf(job->entry.name, sizeof job->entry.name, "job %zu", lab->job_count);
    lab->live_count++;
    return job;
}

static struct pool *pool_of(const struct lab *lab)
{
    struct pool *pool = pool_new();
    for (int i = 0; i < LAB_HOSTS; i++)
        pool_add_node(pool, lab->nodes[i]);
    for (size_t i = 0; i < lab->queue->running_count; i++)
        pool_charge(pool, &lab->queue->running[i]->grant, lab->queue->running[i]->name);
    return pool;
}

struct lab_reservation *lab_reserve(struct lab *lab, int gpus, int64_t in_minutes, int64_t minutes)
{
    assert_true(lab->reservation_count < LAB_RESERVATIONS_MOST);
    struct lab_reservation *made = &lab->reservations[lab->reservation_count];
    struct reservation *reservation = &made->reservation;
    int64_t begin_ms = lab->now_ms + in_minutes * MINUTE_MS;
    *reservation = (struct reservation){(int64_t)lab->reservation_count + 1,
                                        .span = {begin_ms, begin_ms + minutes * MINUTE_MS}};
    AUTO_POOL struct pool *pool = pool_of(lab);
    AUTO(sched_pass_clear)
    struct sched_pass pass = {lab->queue, pool, .now_ms = lab->now_ms, .depth = LAB_JOBS_MOST};
    sched_pass_run(&pass);
    AUTO_REQUEST struct request *request = request_of(MAX(gpus, 1));
    AUTO_STRINGS struct strings hosts = {0};
    AUTO_TEXT struct text obstacle = {0};
    strings_add(&hosts, "a");
    if (gpus ? !booking_choose_cards(reservation, &pass, request, false, &obstacle)
             : !booking_take_hosts(reservation, &pass, &hosts, &obstacle)) {
        assert_true(obstacle.length > 0);
        grant_clear(&reservation->grant);
        return NULL;
    }
    booking_jobs_in_way(reservation, lab->queue, &made->warned_of);
    timeline_add(&lab->queue->timeline, reservation);
    lab->reservation_count++;
    return made;
}

static bool has_begun(const struct lab *lab, const struct reservation *reservation)
{
    return reservation->span.from_ms <= lab->now_ms;
}

static bool has_host(const struct grant *grant, const char *host)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        if (string_equal(grant->tasks[grant->gpus[i].task].host, host))
            return true;
    }
    return false;
}

static size_t count_common_cards(const struct grant *a, const struct grant *b)
{
    size_t count = 0;
    for (size_t i = 0; i < a->gpu_count; i++)
        count += grant_find(b, a->gpus[i].uuid) != NULL;
    return count;
}

static void check_reservations(const struct lab *lab, const struct queue_entry *entry)
{
    for (const struct lab_reservation *made = lab->reservations;
         made < lab->reservations + lab->reservation_count; made++) {
        const struct reservation *reservation = &made->reservation;
        bool is_now = has_begun(lab, reservation) && lab->now_ms < reservation->span.until_ms;
        size_t common = count_common_cards(&entry->grant, &reservation->grant);
        if (entry->reservation == reservation->id)
            assert_true(is_now && common == entry->grant.gpu_count);
        else if (is_now && !entry->preemptible &&
                 !strings_contain(&made->warned_of, job_id_label(entry->id).text))
            assert_false(reservation->is_maintenance ? has_host(&entry->grant, "a") : common > 0);
        else if (is_now && reservation->is_maintenance && entry->started_ms == lab->now_ms)
            assert_false(has_host(&entry->grant, "a"));
    }
}

static void check_rules(const struct lab *lab)
{
    const struct queue *queue = lab->queue;
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        const struct account *account = entry->account;
        int64_t of_owner = 0, of_project = 0;
        for (size_t j = 0; j < queue->running_count; j++) {
            const struct queue_entry *other = queue->running[j];
            int64_t gpus = other->preemptible ? 0 : (int64_t)other->grant.gpu_count;
            assert_true(i == j || !count_common_cards(&entry->grant, &other->grant));
            of_owner += other->account->owner == account->owner ? gpus : 0;
            of_project += other->account->project == account->project ? gpus : 0;
        }
        assert_true(account->quota->max_gpus == UNKNOWN || of_owner <= account->quota->max_gpus);
        assert_true(!account->project || account->project->quota.max_gpus == UNKNOWN ||
                    of_project <= account->project->quota.max_gpus);
        check_reservations(lab, entry);
    }
}

static void end_if_due(struct lab *lab, struct lab_job *job)
{
    struct queue_entry *entry = &job->entry;
    int64_t ran_ms = lab->now_ms - entry->started_ms, limit_ms = job->request->time_limit_s * 1000;
    if (ran_ms < job->lasts_ms && (!limit_ms || ran_ms < limit_ms) &&
        (!entry->end_by_ms || lab->now_ms < entry->end_by_ms))
        return;
    queue_finish(lab->queue, entry, lab->now_ms);
    runtimes_add_ended(lab->queue->runtimes, &job->traits, ran_ms);
    job->ended = true;
    lab->live_count--;
}

/* As the manager does: a job joins the queue when its reservation begins, and is an ordinary one
 * once that has ended. */
static void update_eligibility(struct lab *lab, struct lab_job *job)
{
    const struct reservation *own = timeline_find(&lab->queue->timeline, job->reservation);
    if (job->entry.job_class && (own || !job->entry.reservation))
        return;
    queue_remove(lab->queue, &job->entry);
    job->entry.reservation = own ? own->id : 0;
    job->entry.end_by_ms = own ? own->span.until_ms : 0;
    if (!own || has_begun(lab, own))
        queue_add(lab->queue, &job->entry);
}

static bool note_start(struct queue_entry *entry, const struct grant *grant, void *context)
{
    (void)grant;
    struct lab_job *job = (struct lab_job *)entry;
    job->waits = false;
    if (!job->first_started_ms)
        job->first_started_ms = ((const struct lab *)context)->now_ms;
    return true;
}

/* Returns whether any job was preempted. They stop at once. */
static bool make_pass(struct lab *lab)
{
    for (struct lab_job *job = lab->jobs + lab->first_live; job < lab->jobs + lab->job_count;
         job++) {
        if (job->waits)
            update_eligibility(lab, job);
    }
    AUTO_POOL struct pool *pool = pool_of(lab);
    AUTO(sched_pass_clear)
    struct sched_pass pass = {lab->queue,    pool,       .now_ms = lab->now_ms,
                              LAB_JOBS_MOST, note_start, lab};
    sched_pass_run(&pass);
    for (size_t i = 0; i < pass.displacement_count; i++) {
        struct lab_job *victim = (struct lab_job *)pass.displacements[i].victim;
        assert_true(victim->entry.preemptible);
        queue_finish(lab->queue, &victim->entry, lab->now_ms);
        victim->waits = true;
    }
    return pass.displacement_count > 0;
}

void lab_pass_a_minute(struct lab *lab)
{
    for (size_t i = 0; i < lab->reservation_count; i++) {
        if (lab->reservations[i].reservation.span.until_ms == lab->now_ms)
            timeline_remove(&lab->queue->timeline, &lab->reservations[i].reservation);
    }
    for (size_t i = lab->queue->running_count; i-- > 0;)
        end_if_due(lab, (struct lab_job *)lab->queue->running[i]);
    while (lab->first_live < lab->job_count && lab->jobs[lab->first_live].ended)
        lab->first_live++;
    for (int passes = 0; make_pass(lab); passes++)
        assert_true(passes < LAB_CARDS);
    check_rules(lab);
    lab->now_ms += MINUTE_MS;
}

void lab_run(struct lab *lab, int64_t minutes)
{
    while (minutes--)
        lab_pass_a_minute(lab);
}

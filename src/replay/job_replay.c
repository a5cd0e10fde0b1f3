#include "replay/job_replay.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "queue/sched_pass.h"

/* As the daemon has them by default. */
#define HALF_LIFE_S (INT64_C(7) * 86400)
#define PASS_DEPTH 10000

const char *const replay_order_names[REPLAY_ORDER_COUNT] = {"fair", "quick", "easy", "sjf"};

struct job {
    struct heap_item item; /* among those that run */
    struct queue_entry entry;
    struct job_traits traits;
    const struct traced_job *traced;
    int64_t ends_ms;
};

struct replay {
    struct job_run *run;
    const struct job_trace *trace;
    struct replay_hosts hosts;
    struct node **nodes;
    struct pool *pool;
    struct queue *queue;
    struct workload *workload;
    struct map requests;
    struct heap ends;
    struct sched_pass *pass; /* while one runs */
    int64_t now_ms, free_gpus;
    double idle_gpu_ms, waited_ms;
};

static bool ends_before(const struct heap_item *a, const struct heap_item *b)
{
    const struct job *first = (const void *)a, *second = (const void *)b;
    return first->ends_ms != second->ends_ms ? first->ends_ms < second->ends_ms
                                             : first->traced < second->traced;
}

static void add_hosts(struct replay *replay)
{
    replay->nodes = xcalloc((size_t)replay->hosts.count, sizeof *replay->nodes);
    for (int64_t i = 0; i < replay->hosts.count; i++) {
        struct node *node = replay->nodes[i] = node_new("", (size_t)replay->hosts.gpus_each);
        snprintf(node->name, sizeof node->name, "%" PRId64, i);
        for (size_t j = 0; j < node->gpu_count; j++)
            snprintf(node->gpus[j].uuid, GPU_UUID_SIZE, "%zu-%" PRId64, j, i);
        pool_add_node(replay->pool, node);
    }
}

/* Equal requests have one address, as in the daemon. */
static const struct request *request_for(struct replay *replay, int gpus, int64_t limit_s)
{
    AUTO_FREE char *key = xasprintf("%d %" PRId64, gpus, limit_s);
    struct request *request = map_get(&replay->requests, key);
    if (request)
        return request;
    int gpus_each = (int)replay->hosts.gpus_each;
    request = request_new();
    request->time_limit_s = limit_s;
    request->groups->gpus = MIN(gpus, gpus_each);
    request->groups->count = (gpus + gpus_each - 1) / gpus_each;
    request->groups->arrangement = TASKS_ON_DISTINCT_HOSTS;
    map_put(&replay->requests, key, request);
    return request;
}

static void request_release(void *request)
{
    request_free(request);
}

static void submit(struct replay *replay, const struct traced_job *traced)
{
    enum replay_order order = replay->run->order;
    size_t number = (size_t)(traced - replay->trace->jobs);
    if (!traced->gpus) {
        replay->run->jobs[number] = (struct replayed_job){replay->now_ms, xstrdup("")};
        return;
    }
    bool is_baseline = order == REPLAY_EASY || order == REPLAY_SJF;
    int64_t limit_s = order == REPLAY_EASY  ? MAX((traced->run_ms + 999) / 1000, 1)
                      : order == REPLAY_SJF ? 0
                                            : traced->time_limit_s;
    struct job *job = xcalloc(1, sizeof *job);
    job->traced = traced;
    job->traits = job_traits_make(traced->user, traced->name, NULL,
                                  (int64_t)traced->gpus * WHOLE_MILLI, traced->submitted_ms);
    /* A lower id goes first, and entries that differ only in that stay one class. */
    int64_t rank =
        order == REPLAY_SJF ? (int64_t)fmin((double)traced->run_ms * traced->gpus, 1e18) : 0;
    job->entry = (struct queue_entry){
        .id = {rank, (int)number},
        .account = queue_account(replay->queue, is_baseline ? 0 : traced->user, NULL),
        .request = request_for(replay, traced->gpus, limit_s),
        .traits = is_baseline ? NULL : &job->traits,
        .queued_ms = traced->submitted_ms,
    };
    snprintf(job->entry.name, sizeof job->entry.name, "%zu", number);
    workload_observe(replay->workload, job->entry.request);
    queue_add(replay->queue, &job->entry);
}

static bool start(struct queue_entry *entry, const struct grant *grant, void *context)
{
    struct replay *replay = context;
    struct job *job = CONTAINER_OF(entry, struct job, entry);
    AUTO_STRINGS struct strings hosts = {0};
    grant_hosts(grant, &hosts);
    replay->run->jobs[job->traced - replay->trace->jobs] =
        (struct replayed_job){replay->now_ms, strings_join(&hosts, "|")};
    job->ends_ms = replay->now_ms + job->traced->run_ms;
    heap_add(&replay->ends, &job->item);
    replay->free_gpus -= (int64_t)grant->gpu_count;
    /* Every job here needs a card, so the rest of the queue would only be turned down. */
    if (!replay->free_gpus)
        replay->pass->depth = 0;
    return true;
}

static void finish(struct replay *replay, struct job *job)
{
    heap_remove(&replay->ends, &job->item);
    replay->free_gpus += (int64_t)job->entry.grant.gpu_count;
    pool_release(replay->pool, &job->entry.grant, job->entry.name);
    queue_finish(replay->queue, &job->entry, replay->now_ms);
    runtimes_add_ended(replay->queue->runtimes, &job->traits, job->traced->run_ms);
    free(job);
}

static void make_pass(struct replay *replay)
{
    if (!replay->free_gpus || !replay->queue->waiting_count)
        return;
    struct sched_pass pass = {replay->queue,    replay->pool,
                              replay->workload, replay->now_ms,
                              PASS_DEPTH,       start,
                              replay,           .is_greedy = replay->run->order == REPLAY_SJF};
    replay->pass = &pass;
    sched_pass_run(&pass);
    sched_pass_clear(&pass);
    replay->pass = NULL;
}

static void advance(struct replay *replay, int64_t time_ms)
{
    double elapsed_ms = replay->queue->waiting_count ? (double)(time_ms - replay->now_ms) : 0;
    replay->waited_ms += elapsed_ms;
    replay->idle_gpu_ms += elapsed_ms * (double)replay->free_gpus;
    replay->now_ms = time_ms;
}

/* At each moment jobs end, then jobs arrive, and then there is one pass. */
static void run_to_end(struct replay *replay)
{
    const struct traced_job *next = replay->trace->jobs, *end = next + replay->trace->count;
    while (next < end || replay->ends.count) {
        struct job *job = heap_first(&replay->ends);
        advance(replay,
                MIN(job ? job->ends_ms : NEVER_MS, next < end ? next->submitted_ms : NEVER_MS));
        while ((job = heap_first(&replay->ends)) && job->ends_ms == replay->now_ms)
            finish(replay, job);
        while (next < end && next->submitted_ms == replay->now_ms)
            submit(replay, next++);
        make_pass(replay);
    }
}

void job_run_perform(struct job_run *run, const struct job_trace *trace, struct replay_hosts hosts)
{
    clock_t began = clock();
    int64_t gpus = hosts.count * hosts.gpus_each;
    run->jobs = xcalloc(run->count = trace->count, sizeof *run->jobs);
    struct replay replay = {run,
                            trace,
                            hosts,
                            .pool = pool_new(),
                            .queue = queue_new(HALF_LIFE_S),
                            .workload = workload_new(),
                            .ends.before = ends_before,
                            .free_gpus = gpus};
    queue_set_order(replay.queue, run->order == REPLAY_QUICK ? ORDER_QUICK : ORDER_FAIR);
    add_hosts(&replay);
    run_to_end(&replay);
    run->idle_percent = 100 * replay.idle_gpu_ms / fmax(replay.waited_ms * (double)gpus, 1);

    free(replay.ends.items);
    map_clear(&replay.requests, request_release);
    workload_free(replay.workload);
    queue_free(replay.queue);
    pool_free(replay.pool);
    for (int64_t i = 0; i < hosts.count; i++)
        node_free(replay.nodes[i]);
    free(replay.nodes);
    run->cpu_s = (double)(clock() - began) / CLOCKS_PER_SEC;
}

void job_run_clear(struct job_run *run)
{
    for (size_t i = 0; i < run->count; i++)
        free(run->jobs[i].hosts);
    free(run->jobs);
}

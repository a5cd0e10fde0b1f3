/* The request behind the web page's timeline. */
#include "base/alloc.h"
#include "manager/handlers.h"
#include "manager/listing.h"
#include "manager/snapshot.h"
#include "queue/estimate.h"

/* These bound the time for which the queue is held up. */
#define ENDED_JOBS_MOST 1000
#define REQUEUED_JOBS_MOST 200
#define ATTEMPTS_MOST 20
#define EXPECTED_JOBS_MOST 100
#define SPANS_MOST 5000

struct spans {
    struct manager *manager;
    struct strings hosts;
    int64_t since_ms, now_ms;
    json_t *list;
};

struct span {
    struct job_id id;
    const char *name;
    uid_t owner;
    const char *state;
    int64_t start_ms, end_ms;
    const struct grant *grant;
};

static void spans_clear(struct spans *spans)
{
    strings_clear(&spans->hosts);
}

static void add_span(const struct spans *spans, const struct span *span)
{
    AUTO_STRINGS struct strings cards = {0};
    const struct grant *grant = span->grant;
    for (const struct grant_gpu *card = grant->gpus; card < grant->gpus + grant->gpu_count;
         card++) {
        if (strings_contain(&spans->hosts, grant->tasks[card->task].host) &&
            !strings_contain(&cards, card->card_uuid))
            strings_add(&cards, card->card_uuid);
    }
    if (!cards.count || json_array_size(spans->list) == SPANS_MOST)
        return;
    json_array_append_new(
        spans->list, json_pack("{so so so ss so so so}", "id", job_id_to_json(span->id), "name",
                               json_from_bytes(span->name), "user",
                               json_from_bytes(user_get(spans->manager, span->owner)->name.text),
                               "state", span->state, "start", json_time(span->start_ms), "end",
                               json_time(span->end_ms == NEVER_MS ? UNKNOWN : span->end_ms), "gpus",
                               json_from_strings(&cards)));
}

static void add_live_span(const struct spans *spans, const struct job *job, const char *state,
                          int64_t start_ms, const struct grant *grant)
{
    AUTO_FREE char *name = job_name(job);
    add_span(spans,
             &(struct span){job->entry.id, name, job->submission->owner->uid, state, start_ms,
                            estimate_end_ms(&job->entry, start_ms, spans->now_ms), grant});
}

/* A job inside another has that one's cards, and no span of its own. */
static void add_active(const struct spans *spans)
{
    const struct job *job;
    TAILQ_FOREACH (job, &spans->manager->active, link) {
        if (!job->submission->parent.number)
            add_live_span(spans, job, job_state_name(job->state), job->attempt->started_ms,
                          &job->attempt->record.grant);
    }
}

static void add_expected(const struct spans *spans)
{
    AUTO_LISTING struct listing listing = {0};
    listing_of_jobs(&listing, spans->manager, 0, EXPECTED_JOBS_MOST);
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    for (size_t i = 0; i < listing.count; i++) {
        const struct job *job = listing.jobs[i];
        if (job->submission->parent.number)
            continue;
        int64_t start_ms = snapshot_expected_start_ms(&snapshot, spans->manager, job);
        const struct grant *grant = starts_grant(&snapshot.expected_starts, &job->entry);
        if (start_ms != NEVER_MS && grant)
            add_live_span(spans, job, "expected", start_ms, grant);
    }
}

/* One job's attempts that have ended. */
struct history {
    const struct spans *spans;
    struct span span;
};

static void add_attempt(int number, const struct job_status *status, void *context)
{
    (void)number;
    const struct history *history = context;
    if (status->started_ms == UNKNOWN || status->ended_ms < history->spans->since_ms)
        return;
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, status->attempt);
    struct span span = history->span;
    span.state = job_state_name(status->state);
    span.start_ms = status->started_ms;
    span.end_ms = status->ended_ms;
    span.grant = &record.grant;
    add_span(history->spans, &span);
}

static int add_earlier_attempts(struct history *history, struct error *err)
{
    return store_each_attempt(history->spans->manager->store, history->span.id, ATTEMPTS_MOST,
                              add_attempt, history, err);
}

static int add_ended_job(const struct job_row *row, void *spans, struct error *err)
{
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    if (row->submission.foreground || strchr(row->submission.name, '{'))
        IGNORE(job_row_spec(row, &spec, NULL));
    if (spec.client.parent.number)
        return 0;
    AUTO_FREE char *name = job_name_of(row->submission.name, &spec.exec.grid, row->id.index);
    struct history history = {spans, {row->id, name, .owner = row->submission.owner}};
    add_attempt(0, &row->status, &history);
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_decode(&progress, row->progress);
    return progress.attempts ? add_earlier_attempts(&history, err) : 0;
}

/* The earlier attempts of jobs that have not ended. */
static int add_requeued(const struct spans *spans, struct error *err)
{
    const struct map *submissions = &spans->manager->submissions;
    AUTO_FREE struct submission **all = (struct submission **)map_values(submissions);
    size_t left = REQUEUED_JOBS_MOST;
    for (size_t i = 0; i < submissions->count; i++) {
        for (const struct job *job = all[i]->jobs; left && job < all[i]->jobs + all[i]->count;
             job++) {
            if (job_state_ended(job->state) || !job_progress_of(job)->attempts)
                continue;
            left--;
            AUTO_FREE char *name = job_name(job);
            struct history history = {spans, {job->entry.id, name, .owner = all[i]->owner->uid}};
            if (add_earlier_attempts(&history, err) < 0)
                return -1;
        }
    }
    return 0;
}

static json_t *host_to_json(const struct host_view *host)
{
    const json_t *cards = json_object_get(host->inventory, "gpus");
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        json_array_append_new(list, json_pack("{sO? sO?}", "uuid", json_object_get(card, "uuid"),
                                              "index", json_object_get(card, "index")));
    }
    return json_pack("{ss so}", "host", host_view_name(host), "gpus", list);
}

int handle_spans(struct manager *m, struct rpc *rpc, struct host_views hosts, struct error *err)
{
    manager_refresh(m);
    int64_t asked_ms = MAX(json_get_integer(rpc->request.body, "since_ms", 0), 0);
    AUTO(spans_clear)
    struct spans spans = {m, .since_ms = asked_ms, m->clock.wall_ms(), json_array()};
    json_t *nodes = json_array();
    json_object_update_new(rpc->reply.body, json_pack("{so so so}", "time", json_time(spans.now_ms),
                                                      "nodes", nodes, "spans", spans.list));
    AUTO_FREE const struct host_view **selected = host_views_select(hosts, rpc);
    for (const struct host_view **host = selected; *host; host++) {
        strings_add(&spans.hosts, host_view_name(*host));
        json_array_append_new(nodes, host_to_json(*host));
    }

    estimate_observe(m->queue, spans.now_ms);
    add_active(&spans);
    add_expected(&spans);
    if (store_narrow_to_last_ends(m->store, ENDED_JOBS_MOST, &spans.since_ms, err) < 0)
        return -1;
    struct job_filter filter = job_filter_all();
    filter.ended_from_ms = spans.since_ms;
    if (store_each(m->store, &filter, add_ended_job, &spans, err) < 0 ||
        add_requeued(&spans, err) < 0)
        return -1;
    bool complete = spans.since_ms == asked_ms && json_array_size(spans.list) < SPANS_MOST;
    return json_object_update_new(
        rpc->reply.body,
        json_pack("{so sb}", "since", json_time(spans.since_ms), "complete", complete));
}

/* The request behind `gpulot usage`. */
#include "base/alloc.h"
#include "inventory/unit.h"
#include "manager/handlers.h"

#define PAGE_JOBS 500
#define PAGE_HOLDINGS 10000

struct page {
    struct manager *manager;
    int64_t since_ms, until_ms, now_ms;
    json_t *holdings;
    bool with_projects; /* which takes reading each job's description */
    int64_t seen;
    struct job_id next; /* number 0 until the page is full */
};

/* One attempt of a job. */
struct tenure {
    struct page *page;
    const struct job_row *row;
    const char *name, *project;
    int attempt;
    const struct job_status *status;
};

static json_t *holding_to_json(const struct tenure *tenure, const char *host,
                               const struct grant_gpu *card, const struct card_use *use)
{
    const struct page *page = tenure->page;
    const struct job_row *row = tenure->row;
    struct manager *m = page->manager;
    const struct job_status *status = tenure->status;
    int64_t end_ms = status->ended_ms == UNKNOWN ? page->now_ms : status->ended_ms;
    int64_t whole_ms = MAX(end_ms - status->started_ms, use->measured_ms);
    int64_t held_ms = MAX(MIN(end_ms, page->until_ms) - MAX(status->started_ms, page->since_ms), 0);
    double held_gpu_s = (double)(held_ms * grant_card_milli(card)) / 1e6;
    /* Only totals are kept, so a job that began before the period is taken to have had an even
     * load.
     */
    double measured_gpu_s = held_gpu_s * ((double)use->measured_ms / (double)MAX(whole_ms, 1));
    double busy_gpu_s = held_gpu_s * ((double)use->busy_ms / (double)MAX(whole_ms, 1));
    struct gpu_unit unit =
        gpu_unit_find(m->executor->ops->inventory(m->executor, host), card->uuid);
    AUTO_TEXT struct text model = {0};
    text_add(&model, use->model);
    if (!model.length)
        gpu_unit_add_model(unit, &model);
    return json_pack("{so ss si so so ss so sf sf sf so so}", "project",
                     json_from_bytes(tenure->project), "id", job_id_label(row->id).text, "attempt",
                     tenure->attempt, "name", json_from_bytes(tenure->name), "user",
                     json_from_bytes(user_get(m, row->submission.owner)->name.text), "state",
                     job_state_name(row->status.state), "model", json_nonempty(model.data),
                     "held_gpu_s", held_gpu_s, "measured_gpu_s", measured_gpu_s, "busy_gpu_s",
                     busy_gpu_s, "peak_mib", json_known(use->peak_mib), "asked_mib",
                     json_known(card->whole ? gpu_unit_size_mib(unit) : card->share_mib));
}

static void add_holdings(const struct tenure *tenure, const struct attempt_record *record)
{
    const struct grant *grant = &record->grant;
    if (tenure->status->started_ms >= tenure->page->until_ms)
        return;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct card_use use = job_usage_card(&record->usage, i);
        const struct grant_gpu *card = &grant->gpus[i];
        json_array_append_new(tenure->page->holdings,
                              holding_to_json(tenure, grant->tasks[card->task].host, card, &use));
    }
}

static void add_earlier_attempt(int number, const struct job_status *status, void *context)
{
    struct tenure tenure = *(struct tenure *)context;
    tenure.attempt = number;
    tenure.status = status;
    AUTO_RECORD struct attempt_record record = {0};
    attempt_record_decode(&record, status->attempt);
    if (status->ended_ms >= tenure.page->since_ms)
        add_holdings(&tenure, &record);
}

static int add_job(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    const struct job_status *status = &row->status;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    if (page->with_projects || row->submission.foreground || strchr(row->submission.name, '{'))
        IGNORE(job_row_spec(row, &spec, NULL));
    /* The time of a job that ran inside another is counted as that one's. */
    if (spec.client.parent.number)
        return 0;
    AUTO_FREE char *name = job_name_of(row->submission.name, &spec.exec.grid, row->id.index);
    AUTO_PROGRESS struct job_progress progress = {0};
    job_progress_decode(&progress, row->progress);
    struct tenure tenure = {page, row, name, spec.sched.project, progress.attempts + 1, status};
    if (progress.attempts && store_each_attempt(page->manager->store, row->id, INT32_MAX,
                                                add_earlier_attempt, &tenure, err) < 0)
        return -1;
    if (!status->attempt || status->started_ms == UNKNOWN)
        return 0;

    AUTO_RECORD struct attempt_record stored = {0};
    attempt_record_decode(&stored, status->attempt);
    const struct job *job = job_find(page->manager, row->id);
    const struct attempt_record *record = job && job->attempt ? &job->attempt->record : &stored;
    if (!record->grant.task_count)
        return error_set(err, ERROR_INVALID, "job %s: its stored attempt is damaged",
                         job_id_label(row->id).text);
    add_holdings(&tenure, record);
    return 0;
}

static int add_ended_job(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if (page->seen++ < PAGE_JOBS && json_array_size(page->holdings) < PAGE_HOLDINGS)
        return add_job(row, page, err);
    page->next = page->next.number ? page->next : row->id;
    return 0;
}

/* Of those whose ids fall among the page's, so that a job which ends between pages counts once. */
static int add_live_job(struct page *page, const struct job *job, const struct job_filter *ended,
                        struct error *err)
{
    struct job_id id = job->entry.id;
    struct job_filter filter = job_filter_id(id);
    filter.owner = ended->owner;
    if (job_id_before(id, ended->first) || (page->next.number && !job_id_before(id, page->next)))
        return 0;
    return store_each(page->manager->store, &filter, add_job, page, err);
}

static int add_live_jobs(struct page *page, const struct job_filter *ended, struct error *err)
{
    const struct manager *m = page->manager;
    const struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        if (add_live_job(page, job, ended, err) < 0)
            return -1;
    }
    AUTO_FREE struct submission **all = (struct submission **)map_values(&m->submissions);
    for (size_t i = 0; i < m->submissions.count; i++) {
        for (job = all[i]->jobs; job < all[i]->jobs + all[i]->count; job++) {
            if (job_is_waiting(job) && job_progress_of(job)->attempts &&
                add_live_job(page, job, ended, err) < 0)
                return -1;
        }
    }
    return 0;
}

int handle_usage(struct manager *m, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body, *from = json_object_get(body, "from");
    struct job_filter filter = job_filter_all();
    filter.owner = rpc_flag(rpc, "mine") ? (int64_t)rpc->caller.uid : UNKNOWN;
    filter.limit = PAGE_JOBS + 1;
    if (from && job_id_from_json(from, &filter.first, err) < 0)
        return -1;
    struct page page = {m,
                        MAX(json_get_integer(body, "since_ms", 0), 0),
                        json_get_integer(body, "until_ms", INT64_MAX),
                        m->clock.wall_ms(),
                        .holdings = json_array(),
                        .with_projects = rpc_flag(rpc, "projects")};
    json_object_set_new(rpc->reply.body, "holdings", page.holdings);
    filter.ended_from_ms = page.since_ms;
    if (store_each(m->store, &filter, add_ended_job, &page, err) < 0 ||
        add_live_jobs(&page, &filter, err) < 0)
        return -1;
    if (page.next.number)
        json_object_set_new(rpc->reply.body, "next", json_string(job_id_label(page.next).text));
    return 0;
}

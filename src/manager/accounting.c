/* The request behind `gpulot usage`. */
#include "inventory/unit.h"
#include "manager/handlers.h"

#define PAGE_JOBS 500

struct page {
    struct manager *manager;
    int64_t since_ms, now_ms;
    json_t *holdings;
    int64_t seen;
    struct job_id next; /* number 0 until the page is full */
};

/* The time of a job that ran inside another is counted as that one's. */
static bool ran_inside_another(const struct job_row *row)
{
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    return row->submission.foreground && job_row_spec(row, &spec, NULL) == 0 &&
           spec.client.parent.number;
}

static json_t *holding_to_json(const struct page *page, const struct job_row *row, const char *host,
                               const struct grant_gpu *card, const struct card_use *use)
{
    struct manager *m = page->manager;
    const struct job_status *status = &row->status;
    int64_t end_ms = status->ended_ms == UNKNOWN ? page->now_ms : status->ended_ms;
    int64_t whole_ms = MAX(end_ms - status->started_ms, use->measured_ms);
    int64_t held_ms = MAX(end_ms - MAX(status->started_ms, page->since_ms), 0);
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
    return json_pack("{ss so so ss so sf sf sf so so}", "id", job_id_label(row->id).text, "name",
                     json_from_bytes(row->submission.name), "user",
                     json_from_bytes(user_get(m, row->submission.owner)->name.text), "state",
                     job_state_name(status->state), "model", json_nonempty(model.data),
                     "held_gpu_s", held_gpu_s, "measured_gpu_s", measured_gpu_s, "busy_gpu_s",
                     busy_gpu_s, "peak_mib", json_known(use->peak_mib), "asked_mib",
                     json_known(card->whole ? gpu_unit_size_mib(unit) : card->share_mib));
}

static int add_job(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    const struct job_status *status = &row->status;
    if (!status->attempt || status->started_ms == UNKNOWN || ran_inside_another(row))
        return 0;
    AUTO_RECORD struct attempt_record stored = {0};
    attempt_record_decode(&stored, status->attempt);
    const struct job *job = job_find(page->manager, row->id);
    const struct attempt_record *record = job && job->attempt ? &job->attempt->record : &stored;
    const struct grant *grant = &record->grant;
    if (!grant->task_count)
        return error_set(err, ERROR_INVALID, "job %s: its stored attempt is damaged",
                         job_id_label(row->id).text);
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct card_use use = job_usage_card(&record->usage, i);
        const struct grant_gpu *card = &grant->gpus[i];
        json_array_append_new(
            page->holdings, holding_to_json(page, row, grant->tasks[card->task].host, card, &use));
    }
    return 0;
}

static int add_ended_job(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if (page->seen++ < PAGE_JOBS)
        return add_job(row, page, err);
    page->next = row->id;
    return 0;
}

/* Those whose ids fall among the page's, so that a job which ends between pages counts once. */
static int add_active_jobs(struct page *page, const struct job_filter *ended, struct error *err)
{
    const struct job *job;
    TAILQ_FOREACH (job, &page->manager->active, link) {
        struct job_id id = job->entry.id;
        struct job_filter filter = job_filter_id(id);
        filter.owner = ended->owner;
        if (!job_id_before(id, ended->first) &&
            (!page->next.number || job_id_before(id, page->next)) &&
            store_each(page->manager->store, &filter, add_job, page, err) < 0)
            return -1;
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
    struct page page = {m, MAX(json_get_integer(body, "since_ms", 0), 0), m->clock.wall_ms(),
                        .holdings = json_array()};
    json_object_set_new(rpc->reply.body, "holdings", page.holdings);
    filter.ended_from_ms = page.since_ms;
    if (store_each(m->store, &filter, add_ended_job, &page, err) < 0 ||
        add_active_jobs(&page, &filter, err) < 0)
        return -1;
    if (page.next.number)
        json_object_set_new(rpc->reply.body, "next", json_string(job_id_label(page.next).text));
    return 0;
}

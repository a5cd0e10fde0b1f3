#include "daemon/desk/accounting.h"

#include "base/clock.h"
#include "daemon/host/occupancy.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "request/grant_json.h"

#define PAGE_JOBS 500

struct page {
    struct daemon *daemon;
    int64_t since_ms, now_ms;
    json_t *holdings;
    int64_t seen;
    struct job_id next; /* number 0 until the page is full */
};

/* The time of a job that ran inside another is that one's. */
static bool ran_inside_another(const struct job_row *row)
{
    AUTO_JSON json_t *terms =
        row->submission.foreground ? json_loads(row->submission.terms, 0, NULL) : NULL;
    return json_get_string(terms, "parent", NULL) != NULL;
}

static json_t *holding_to_json(const struct page *page, const struct job_row *row, const char *host,
                               const struct grant_gpu *part, const struct card_use *use)
{
    const struct progress_row *progress = &row->progress;
    int64_t end_ms = progress->ended_ms == UNKNOWN ? page->now_ms : progress->ended_ms;
    int64_t whole_ms = MAX(end_ms - progress->started_ms, use->measured_ms);
    int64_t held_ms = MAX(end_ms - MAX(progress->started_ms, page->since_ms), 0);
    double held_gpu_s = (double)(held_ms * grant_card_milli(part)) / 1e6;
    /* Only totals are kept, so a job that began before the period is taken to have been even. */
    double measured_gpu_s = held_gpu_s * ((double)use->measured_ms / (double)MAX(whole_ms, 1));
    double busy_gpu_s = held_gpu_s * ((double)use->busy_ms / (double)MAX(whole_ms, 1));

    struct unit unit = unit_find(page->daemon->ground->node(page->daemon, host), part->uuid);
    AUTO_TEXT struct text model = {0};
    text_add(&model, use->model);
    if (!model.length)
        unit_add_model(unit, &model);
    return json_pack("{ss so so ss so sf sf sf so so}", "id", job_id_label(row->id).text, "name",
                     json_from_bytes(row->submission.name), "user",
                     json_from_bytes(user_get(page->daemon, row->submission.owner)->name.text),
                     "state", job_state_name(progress->state), "model", json_nonempty(model.data),
                     "held_gpu_s", held_gpu_s, "measured_gpu_s", measured_gpu_s, "busy_gpu_s",
                     busy_gpu_s, "peak_mib", json_known(use->peak_mib), "asked_mib",
                     json_known(part->whole ? unit_size_mib(unit) : part->share_mib));
}

static int add_job(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    const struct progress_row *progress = &row->progress;
    if (page->seen++ == PAGE_JOBS) {
        page->next = row->id;
        return 0;
    }
    if (!progress->run || progress->started_ms == UNKNOWN || ran_inside_another(row) ||
        (progress->ended_ms != UNKNOWN && progress->ended_ms < page->since_ms))
        return 0;
    AUTO_JSON json_t *run = json_loads(progress->run, 0, NULL);
    AUTO_GRANT struct grant grant = {0};
    if (grant_from_json(json_object_get(run, "grant"), &grant, err) < 0)
        return error_wrap(err, "job %s", job_id_label(row->id).text);
    AUTO_FOOTPRINT struct footprint stored = {0};
    footprint_from_json(&stored, json_object_get(run, "footprint"));
    const struct job *job = job_find(page->daemon, row->id);
    for (size_t i = 0; i < grant.gpu_count; i++) {
        struct card_use use = footprint_card(job && job->run ? &job->run->footprint : &stored, i);
        const struct grant_gpu *part = &grant.gpus[i];
        json_array_append_new(page->holdings,
                              holding_to_json(page, row, grant.tasks[part->task].host, part, &use));
    }
    return 0;
}

int op_usage(struct call *call, struct error *err)
{
    const json_t *body = call->request.body;
    struct job_filter filter = job_filter_all();
    filter.owner = json_get_bool(body, "mine") ? (int64_t)call->peer.uid : UNKNOWN;
    filter.limit = PAGE_JOBS + 1;
    if (json_object_get(body, "from") &&
        id_from_json(json_object_get(body, "from"), &filter.first, err) < 0)
        return -1;
    struct page page = {call->daemon, MAX(json_get_integer(body, "since_ms", 0), 0),
                        clock_wall_ms(), .holdings = json_array()};
    json_object_set_new(call->reply.body, "holdings", page.holdings);
    if (store_each(call->daemon->store, &filter, add_job, &page, err) < 0)
        return -1;
    if (page.next.number)
        json_object_set_new(call->reply.body, "next", json_string(job_id_label(page.next).text));
    return 0;
}

#include "batch/reports.h"

#include "base/map.h"

/* Passes on the reports that it has not seen before. */
struct visit {
    batch_report_visitor *visit;
    void *context;
    struct map seen;
};

static void visit_clear(struct visit *visit)
{
    map_clear(&visit->seen, NULL);
}

static void visit_once(json_t *report, void *context)
{
    struct visit *visit = context;
    const char *id = json_get_string(report, "id", "");
    if (map_get(&visit->seen, id))
        return;
    map_put(&visit->seen, id, visit);
    visit->visit(report, visit->context);
}

int batch_reports_of(struct batch_client *client, struct job_id id, batch_report_visitor *visit,
                     void *context, struct error *err)
{
    AUTO(visit_clear) struct visit once = {visit, .context = context};
    json_t *filter =
        json_pack("{ss sb sb}", "id", job_id_label(id).text, "all", true, "detail", true);
    if (session_each_job(&client->session, filter, visit_once, &once, err) < 0)
        return -1;
    return once.seen.count ? 0
                           : error_set(err, ERROR_NOT_FOUND, "no job %s", job_id_label(id).text);
}

int batch_reports_live(struct batch_client *client, batch_report_visitor *visit, void *context,
                       struct error *err)
{
    return session_each_job(&client->session, json_pack("{sb}", "detail", true), visit, context,
                            err);
}

int batch_reports_since(struct batch_client *client, int64_t since_ms, batch_report_visitor *visit,
                        void *context, struct error *err)
{
    /* In this order, a job that ends between the two requests is not missed. */
    AUTO(visit_clear) struct visit once = {visit, .context = context};
    if (batch_reports_live(client, visit_once, &once, err) < 0)
        return -1;
    json_t *filter = json_pack("{sb sb sI}", "all", true, "detail", true, "ended_since_ms",
                               (json_int_t)MAX(since_ms, 0));
    return session_each_job(&client->session, filter, visit_once, &once, err);
}

/* An array's members that have ended keep the options that they had. */
static void keep_last_live(json_t *report, void *context)
{
    json_t **kept = context;
    if (*kept && !job_state_ended(job_state_of(*kept)) && job_state_ended(job_state_of(report)))
        return;
    json_decref(*kept);
    *kept = json_incref(report);
}

json_t *batch_report_to_alter(struct batch_client *client, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *kept = NULL;
    return batch_reports_of(client, id, keep_last_live, &kept, err) < 0 ? NULL : TAKE(kept);
}

bool batch_report_ran_out_of_memory(const json_t *report)
{
    return string_starts(json_get_string(report, "reason", ""), "it used more than its");
}

#include "pbs/selection.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"
#include "batch/reports.h"

static void keep_most_active(json_t *report, void *jobs)
{
    size_t last = json_array_size(jobs) - 1;
    const json_t *kept = json_array_get(jobs, last);
    if (!kept || job_id_of_key(kept, "id").number != job_id_of_key(report, "id").number)
        json_array_append(jobs, report);
    else if (pbs_report_activity(report) > pbs_report_activity(kept))
        json_array_set(jobs, last, report);
}

static void keep_all(json_t *report, void *jobs)
{
    json_array_append(jobs, report);
}

static int compare_reports(const void *a, const void *b)
{
    struct job_id first = job_id_of_key(*(json_t *const *)a, "id"),
                  second = job_id_of_key(*(json_t *const *)b, "id");
    return job_id_compare(first, second);
}

static json_t *records_from(const struct pbs_job_format *format, const json_t *jobs)
{
    size_t count = json_array_size(jobs);
    AUTO_FREE json_t **order = xcalloc(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(jobs, i);
    qsort(order, count, sizeof(json_t *), compare_reports);
    AUTO_JSON json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, order[i]);
    json_t *records = json_object();
    pbs_job_attributes_add(format, sorted, records);
    return records;
}

/* PBS Pro lists the members that have ended for as long as their array has not. */
static int fetch_live(const struct pbs_job_format *format, json_t *jobs, struct error *err)
{
    AUTO_JSON json_t *live = json_array();
    if (batch_reports_live(format->client, keep_most_active, live, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(live); i++) {
        struct job_id id = job_id_of_key(json_array_get(live, i), "id");
        if (id.index == NO_INDEX || !format->members)
            json_array_append(jobs, json_array_get(live, i));
        else if (batch_reports_of(format->client, job_id_whole(id.number), keep_all, jobs, err) < 0)
            return -1;
    }
    return 0;
}

static int fetch(const struct pbs_job_format *format, bool history, json_t *jobs, struct error *err)
{
    if (!history && pbs_client_is_pro(format->client))
        return fetch_live(format, jobs, err);
    int64_t kept_ms = format->client->config->pbs.keep_completed_s * 1000;
    return batch_reports_since(format->client, history ? 0 : clock_wall_ms() - kept_ms,
                               format->members ? keep_all : keep_most_active, jobs, err);
}

json_t *pbs_records_at(const struct pbs_job_format *format, const char *destination, bool history,
                       struct error *err)
{
    const struct pbs_config *config = &format->client->config->pbs;
    const char *server = strchr(destination, '@'), *id;
    AUTO_FREE char *queue = xstrndup(destination, strcspn(destination, "@"));
    if (server && pbs_client_check_server(format->client, server + 1, err) < 0)
        return NULL;
    if (*queue && config->queue_count && !pbs_config_queue(config, queue)) {
        error_set(err, ERROR_INVALID, "Unknown queue destination %.80s", queue);
        return NULL;
    }
    AUTO_JSON json_t *jobs = json_array();
    if (fetch(format, history, jobs, err) < 0)
        return NULL;
    json_t *records = records_from(format, jobs), *job;
    void *next;
    json_object_foreach_safe(records, next, id, job)
    {
        if (*queue && !string_equal(json_get_string(job, "queue", ""), queue))
            json_object_del(records, id);
    }
    return records;
}

json_t *pbs_records_of(const struct pbs_job_format *format, const char *operand, struct error *err)
{
    AUTO_RANGE struct pbs_range range = {0};
    if (pbs_client_range(format->client, operand, &range, err) < 0)
        return NULL;
    struct pbs_job_format own = *format;
    if (range.count || range.id.index != NO_INDEX) {
        own.members = true;
        own.whole_arrays = false;
    }
    AUTO_JSON json_t *jobs = json_array();
    if (pbs_client_visit(format->client, &range, own.members ? keep_all : keep_most_active, jobs,
                         err) < 0)
        return NULL;
    return records_from(&own, jobs);
}

bool pbs_record_is_in(const json_t *job, const char *states)
{
    return strpbrk(json_get_string(job, "job_state", ""), states);
}

bool pbs_record_is_owned(const json_t *job, const char *users)
{
    struct cell owner = cell_of(job, "Job_Owner");
    owner.text[strcspn(owner.text, "@")] = '\0';
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, users, ',');
    for (size_t i = 0; i < names.count; i++)
        names.items[i][strcspn(names.items[i], "@")] = '\0';
    return strings_contain(&names, owner.text);
}

bool pbs_record_is_of_array(const char *id, bool members)
{
    const char *bracket = strchr(id, '[');
    return bracket && (bracket[1] != ']') == members;
}

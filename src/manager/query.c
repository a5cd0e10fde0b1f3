/* The requests that list and describe jobs. */
#include "base/alloc.h"
#include "manager/handlers.h"
#include "manager/limits.h"
#include "manager/report.h"
#include "manager/reserve.h"
#include "manager/snapshot.h"
#include "queue/advice.h"
#include "queue/outlook.h"
#include "queue/starts.h"

int handle_jobs(struct manager *m, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body, *from = json_object_get(body, "from");
    struct job_id only = job_id_whole(UNKNOWN);
    if (json_object_get(body, "id") && rpc_job_id(rpc, &only, err) < 0)
        return -1;
    struct job_filter filter = only.number == UNKNOWN ? job_filter_all() : job_filter_id(only);
    filter.ended_from_ms = json_get_integer(body, "ended_since_ms", UNKNOWN);
    filter.unsuccessful_only = rpc_flag(rpc, "unsuccessful");
    filter.live_only = !rpc_flag(rpc, "all") && !filter.unsuccessful_only;
    filter.owner = rpc_flag(rpc, "mine") ? (int64_t)rpc->caller.uid : UNKNOWN;
    if (from && job_id_from_json(from, &filter.first, err) < 0)
        return -1;
    json_t *jobs = json_array();
    json_object_set_new(rpc->reply.body, "jobs", jobs);
    if (!from)
        manager_refresh(m);
    AUTO_REPORT struct report report = {m, .rpc = rpc};
    AUTO_SELECTOR struct selector selector = {0};
    int more = selector_read(&selector, rpc, err) < 0
                   ? -1
                   : report_page(&report, &filter, &selector, jobs, err);
    if (more > 0)
        json_object_set_new(rpc->reply.body, "next", json_string(job_id_label(filter.first).text));
    return MIN(more, 0);
}

static int take_id(const struct job_row *row, void *id, struct error *err)
{
    (void)err;
    *(struct job_id *)id = row->id;
    return 0;
}

/* An array is shown with the description of its first member that has not ended, if it has one. */
static int show(struct manager *m, struct rpc *rpc, struct job_id id, struct error *err)
{
    struct job_filter filter = job_filter_id(id);
    filter.live_only = id_is_live(m, id);
    filter.limit = 1;
    struct job_id first = id;
    if (store_each(m->store, &filter, take_id, &first, err) < 0)
        return -1;
    AUTO_REPORT struct report report = {m, .rpc = rpc};
    json_t *object = (job_id_equal(first, id) ? report_job : report_array)(&report, first, err);
    return object ? json_object_update_new(rpc->reply.body, object) : -1;
}

int handle_show(struct manager *m, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    manager_refresh(m);
    return rpc_job_id(rpc, &id, err) < 0 ? -1 : show(m, rpc, id, err);
}

static const struct job *first_waiting(const struct manager *m, struct job_id id)
{
    struct submission *submission = submission_find(m, id.number);
    const struct job *job =
        submission && id.index == NO_INDEX ? submission_first_waiting(submission) : job_find(m, id);
    return job && job_is_waiting(job) ? job : NULL;
}

/* Whoever follows the advice is the caller, or else the owner.  */
static void add_advice(struct rpc *rpc, const struct job *job, const struct sched_pass *pass)
{
    const struct submission *submission = job->submission;
    struct job_limits limits =
        limits_of_job(submission->manager, submission->owner, job->description->project);
    int64_t most = limits.most.priority;
    bool is_limited = most != UNKNOWN && !rpc->caller.is_admin;
    AUTO_ADVICE struct advice advice = {0};
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    IGNORE(job_load_spec(job, &spec, NULL));
    const struct advice_bounds bounds = {
        .max_priority = is_limited ? (int)MIN(most, JOB_PRIORITY_MAX) : JOB_PRIORITY_MAX,
        .least_time_s = spec.sched.warning.lead_s + 1,
        .most_time_s = rpc->caller.is_admin ? UNKNOWN : limits.most.time_s,
    };
    if (!advice_find(&advice, pass, &job->entry, bounds))
        return;
    if (advice.changes_resources && spec.exec.wants_manifest) {
        text_add(&advice.words,
                 "; 'scontrol update' or 'qalter' changes what a batch job asks for");
        json_object_set_new(rpc->reply.body, "advice", json_from_bytes(advice.words.data));
        return;
    }
    bool is_of_array = queue_entry_throttled(&job->entry);
    AUTO_FREE char *command = xasprintf(
        "gpulot update %s %s",
        job_id_label(is_of_array ? job_id_whole(job->entry.id.number) : job->entry.id).text,
        advice.flags.data);
    AUTO_FREE char *words = xasprintf("%s: %s", advice.words.data, command);
    json_object_update_new(rpc->reply.body, json_pack("{so so}", "advice", json_from_bytes(words),
                                                      "advice_command", json_from_bytes(command)));
}

int handle_why(struct manager *m, struct rpc *rpc, struct error *err)
{
    json_t *reply = rpc->reply.body;
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    manager_refresh(m);
    const struct job *job = first_waiting(m, id);
    if (show(m, rpc, job ? job->entry.id : id, err) < 0)
        return -1;
    json_object_update_new(reply,
                           json_pack("{s[] s[] sn sn sn sn}", "cards", "reservations", "jobs_ahead",
                                     "earliest_start", "advice", "advice_command"));
    if (!job)
        return 0;

    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, job->submission->parent, POOL_FULL);
    json_object_set_new(reply, "cards", snapshot_verdicts(&snapshot, &job->entry));
    const struct sched_pass *pass = snapshot_dry_run(&snapshot);
    const struct reservation *in_way = outlook_reservation_in_way(pass, &job->entry);
    const struct booking *booking = booking_find(m, in_way ? in_way->id : job->entry.reservation);
    if (booking)
        json_array_append_new(json_object_get(reply, "reservations"), booking_to_json(m, booking));
    if (!job->entry.job_class)
        return 0;
    size_t ahead = order_count_ahead(pass->queue, &job->entry);
    AUTO_STARTS struct starts by_limits = {.basis = BY_LIMITS};
    int64_t start_ms = starts_find_ms(&by_limits, pass, &job->entry);
    add_advice(rpc, job, pass);
    return json_object_update_new(
        reply, json_pack("{sI so}", "jobs_ahead", (json_int_t)ahead, "earliest_start",
                         json_time(start_ms == NEVER_MS ? UNKNOWN : start_ms)));
}

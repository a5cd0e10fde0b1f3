#include "daemon/desk/report.h"

#include <stdio.h>

#include "base/alloc.h"
#include "daemon/desk/detail.h"
#include "daemon/host/run.h"
#include "daemon/host/shares.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "request/flags.h"
#include "request/grant_json.h"
#include "request/request_json.h"

#define PAGE_JOBS 500
#define PAGE_BYTES (4 << 20)

struct page {
    struct call *call;
    struct scene scene;
    bool is_admin;
    json_t *jobs;
    int64_t most;
    size_t bytes;
    struct job_id next; /* number 0 until the page is full */
};

static void add_run(const struct daemon *d, const struct progress_row *progress, json_t *object)
{
    AUTO_JSON json_t *run = progress->run ? json_loads(progress->run, 0, NULL) : NULL;
    bool card_failed = json_get_bool(run, "hardware_failure") && progress->state != JOB_DONE;
    json_object_set_new(object, "hardware_failure", json_boolean(card_failed));
    AUTO_GRANT struct grant grant = {0};
    IGNORE(grant_from_json(json_object_get(run, "grant"), &grant, NULL));
    AUTO_FOOTPRINT struct footprint footprint = {0};
    footprint_from_json(&footprint, json_object_get(run, "footprint"));
    json_t *cards = grant_cards_to_json(d, &grant);
    AUTO_STRINGS struct strings hosts = {0};
    grant_hosts(&grant, &hosts);
    json_object_set_new(object, "hosts", json_from_strings(&hosts));
    for (size_t i = 0; i < grant.gpu_count; i++)
        json_object_set_new(json_array_get(cards, i), "peak_memory_mib",
                            json_known(footprint_card(&footprint, i).peak_mib));
    json_object_set_new(object, "gpus", cards);
    json_object_set_new(object, "peak_memory_mib", json_known(footprint_peak_mib(&footprint)));
    shares_report(run, &grant, &footprint, object);
}

static void add_request(const char *text, json_t *object)
{
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    AUTO_REQUEST struct request *request = request_from_json(json, NULL);
    AUTO_TEXT struct text flags = {0};
    if (request)
        request_describe(request, &flags);
    json_object_set_new(object, "request", json_nonempty(flags.data));
    json_object_set_new(object, "time_limit_s",
                        json_known(json_get_integer(json, "time_limit_s", UNKNOWN)));
}

/* What only the owner and administrators are shown. */
static void add_command(const struct page *page, const struct job_row *row, json_t *object)
{
    bool shown = page->is_admin || page->call->peer.uid == row->submission.owner;
    if (json_get_bool(page->call->request.body, "detail"))
        detail_add(page->call->daemon, row, shown, object);
    AUTO_JSON json_t *terms = shown ? json_loads(row->submission.terms, 0, NULL) : NULL;
    AUTO_JSON json_t *argv = shown && row->line
                                 ? json_pack("[sso]", "/bin/sh", "-c", json_from_bytes(row->line))
                                 : json_incref(json_object_get(terms, "argv"));
    AUTO_FREE char *log = json_get_bytes(terms, "output");
    const struct daemon *d = page->call->daemon;
    const char *host = json_string_value(json_array_get(json_object_get(object, "hosts"), 0));
    if (shown && !log && !row->submission.foreground)
        log = d->ground->log_path(d, row->id, host);
    json_object_update_new(object,
                           json_pack("{sO? sO? so}", "command", argv, "directory",
                                     json_object_get(json_object_get(terms, "caller"), "directory"),
                                     "log", json_from_bytes(log)));
}

static json_t *job_to_json(struct page *page, const struct job_row *row)
{
    struct daemon *d = page->call->daemon;
    const struct progress_row *progress = &row->progress;
    const struct job *job = job_find(d, row->id);
    AUTO_TEXT struct text reason = {0};
    if (job && job_is_waiting(job))
        scene_explain(&page->scene, d, job, &reason);
    else if (progress->reason)
        text_add(&reason, progress->reason);
    else if (job && job->state == JOB_CLEARING)
        text_add(&reason,
                 d->start_problem ? d->start_problem : "its remaining processes are being ended");

    json_t *object = json_pack(
        "{ss ss so so so so si sb so so so so}", "id", job_id_label(row->id).text, "state",
        job_state_name(job ? job->state : progress->state), "exit_code",
        json_known(progress->exit_code), "reason", json_nonempty(reason.data), "name",
        json_from_bytes(row->submission.name), "user",
        json_from_bytes(user_get(d, row->submission.owner)->name.text), "priority",
        row->submission.priority, "foreground", row->submission.foreground, "signal",
        json_known(progress->signal), "submitted_at", json_time(row->submission.submitted_ms),
        "started_at", json_time(progress->started_ms), "ended_at", json_time(progress->ended_ms));
    struct job_id retry = {row->retried_as, row->id.index};
    json_object_set_new(object, "retried_as",
                        retry.number == UNKNOWN ? json_null()
                                                : json_string(job_id_label(retry).text));
    add_run(d, progress, object);
    add_request(row->submission.request, object);
    add_command(page, row, object);
    return object;
}

static int add_to_page(const struct job_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if ((int64_t)json_array_size(page->jobs) == page->most || page->bytes > PAGE_BYTES) {
        page->next = row->id;
        return error_set(err, ERROR_NONE, "the page is full");
    }
    page->bytes += strlen(row->submission.terms) + strlen(row->submission.request) +
                   (row->line ? strlen(row->line) : 0);
    return json_array_append_new(page->jobs, job_to_json(page, row));
}

int report_jobs(struct call *call, struct job_filter *filter, int64_t most, json_t *jobs,
                struct error *err)
{
    /* So that a job whose command has just ended shows as clearing. */
    call->daemon->ground->refresh(call->daemon);
    struct page page = {call, .is_admin = call_is_admin(call), .jobs = jobs, .most = most};
    int result = store_each(call->daemon->store, filter, add_to_page, &page, err);
    scene_close(&page.scene);
    if (!page.next.number)
        return result;
    filter->first = page.next;
    return 1;
}

int report_job(struct call *call, struct job_id id, json_t *jobs, struct error *err)
{
    struct page page = {call, .is_admin = call_is_admin(call), .jobs = jobs, .most = INT64_MAX};
    struct job_filter filter = job_filter_id(id);
    int result = store_each(call->daemon->store, &filter, add_to_page, &page, err);
    scene_close(&page.scene);
    return result;
}

int op_jobs(struct call *call, struct error *err)
{
    const json_t *body = call->request.body;
    struct job_id only = {UNKNOWN, NO_INDEX};
    if (json_object_get(body, "id") && id_from_json(json_object_get(body, "id"), &only, err) < 0)
        return -1;
    struct job_filter filter = only.number == UNKNOWN ? job_filter_all() : job_filter_id(only);
    filter.ended_from_ms = json_get_integer(body, "ended_since_ms", UNKNOWN);
    filter.unsuccessful_only = json_get_bool(body, "unsuccessful");
    filter.live_only = !json_get_bool(body, "all") && !filter.unsuccessful_only;
    filter.owner = json_get_bool(body, "mine") ? (int64_t)call->peer.uid : UNKNOWN;
    if (json_object_get(body, "from") &&
        id_from_json(json_object_get(body, "from"), &filter.first, err) < 0)
        return -1;
    json_t *jobs = json_array();
    json_object_set_new(call->reply.body, "jobs", jobs);
    int more = report_jobs(call, &filter, PAGE_JOBS, jobs, err);
    if (more > 0)
        json_object_set_new(call->reply.body, "next", json_string(job_id_label(filter.first).text));
    return MIN(more, 0);
}

/* Turns the first member's object into one for the whole array. */
static int summarise_array(struct call *call, struct job_id id, json_t *object, struct error *err)
{
    static const char *const of_one_member[] = {"exit_code",  "signal",         "reason",
                                                "started_at", "ended_at",       "log",
                                                "retried_as", "peak_memory_mib"};
    struct tally tally;
    if (store_tally(call->daemon->store, id, tally.in_state, err) < 0)
        return -1;
    json_t *members = json_object();
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++) {
        if (tally.in_state[state])
            json_object_set_new(members, job_state_name(state),
                                json_integer(tally.in_state[state]));
    }
    for (size_t i = 0; i < ARRAY_LEN(of_one_member); i++)
        json_object_set_new(object, of_one_member[i], json_null());
    if (tally_state(&tally) == JOB_DONE)
        json_object_set_new(object, "exit_code", json_integer(0));
    return json_object_update_new(object,
                                  json_pack("{ss ss s[] s[] so}", "id", job_id_label(id).text,
                                            "state", job_state_name(tally_state(&tally)), "gpus",
                                            "hosts", "members", members));
}

static int show(struct call *call, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    struct job_filter filter = job_filter_id(id);
    if (report_jobs(call, &filter, 2, jobs, err) < 0)
        return -1;
    json_t *first = json_array_get(jobs, 0);
    if (!first)
        return no_such_job(id, err);
    const json_t *next_command = json_object_get(json_array_get(jobs, 1), "command");
    if (next_command && !json_equal(next_command, json_object_get(first, "command")))
        json_object_set_new(first, "command", json_null()); /* a sweep has no one command */
    json_object_update(call->reply.body, first);
    bool is_array = !string_equal(json_get_string(first, "id", ""), job_id_label(id).text);
    return is_array ? summarise_array(call, id, call->reply.body, err) : 0;
}

int op_show(struct call *call, struct error *err)
{
    struct job_id id;
    return id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0
               ? -1
               : show(call, id, err);
}

static const struct job *first_waiting(const struct daemon *d, struct job_id id)
{
    size_t count = 0;
    AUTO_FREE struct job **jobs = jobs_find(d, id, &count);
    for (size_t i = 0; i < count; i++) {
        if (job_is_waiting(jobs[i]))
            return jobs[i];
    }
    return NULL;
}

int op_why(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    struct job_id id;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return -1;
    const struct job *job = first_waiting(d, id);
    id = job ? job->ticket.id : id;
    if (show(call, id, err) < 0)
        return -1;
    json_object_update_new(call->reply.body, json_pack("{s[] sn sn sn}", "cards", "jobs_ahead",
                                                       "earliest_start", "advice"));
    job = job_find(d, id);
    if (!job || !job_is_waiting(job))
        return 0;
    AUTO_SCENE struct scene scene = {0};
    scene_open(&scene, d, job->submission->parent);
    json_object_set_new(call->reply.body, "cards", scene_verdicts(&scene, &job->ticket));
    if (!job->ticket.job_class)
        return 0;
    size_t ahead = 0;
    int64_t start_ms = outlook_start_ms(scene_look(&scene), &job->ticket, &ahead);
    AUTO_TEXT struct text advice = {0};
    outlook_advice(scene_look(&scene), &job->ticket, &advice);
    return json_object_update_new(
        call->reply.body, json_pack("{sI so so}", "jobs_ahead", (json_int_t)ahead, "earliest_start",
                                    json_time(start_ms == NEVER_MS ? UNKNOWN : start_ms), "advice",
                                    json_nonempty(advice.data)));
}

/* A job whose private parts the caller may see. */
struct own_job {
    struct call *call;
    struct job_id id;
    const char *deed;
    bool found, is_array;
    json_t *terms;
    struct strings hosts;
};

static void own_job_clear(struct own_job *own)
{
    json_decref(own->terms);
    strings_clear(&own->hosts);
}

static int check_own_job(const struct job_row *row, void *context, struct error *err)
{
    struct own_job *own = context;
    if (call_check_owner(own->call, row->submission.owner, own->deed, own->id, err) < 0)
        return -1;
    AUTO_JSON json_t *run = row->progress.run ? json_loads(row->progress.run, 0, NULL) : NULL;
    AUTO_GRANT struct grant grant = {0};
    IGNORE(grant_from_json(json_object_get(run, "grant"), &grant, NULL));
    grant_hosts(&grant, &own->hosts);
    /* On its other hosts it is in the background. */
    const char *host = json_get_string(own->call->request.body, "host", NULL);
    bool on_first = !host || !own->hosts.count || string_equal(host, own->hosts.items[0]);
    if (row->submission.foreground && on_first)
        return error_set(err, ERROR_REFUSED,
                         "job %s is a 'gpulot run', which has its caller's output and environment",
                         job_id_label(row->id).text);
    own->found = true;
    own->is_array = row->id.index != own->id.index;
    own->id = row->id;
    own->terms = json_loads(row->submission.terms, 0, NULL);
    return 0;
}

static int find_own_job(struct own_job *own, struct error *err)
{
    if (id_from_json(json_object_get(own->call->request.body, "id"), &own->id, err) < 0)
        return -1;
    struct job_filter filter = job_filter_id(own->id);
    filter.limit = 1;
    if (store_each(own->call->daemon->store, &filter, check_own_job, own, err) < 0)
        return -1;
    return own->found ? 0 : no_such_job(own->id, err);
}

int op_log(struct call *call, struct error *err)
{
    AUTO(own_job_clear) struct own_job own = {call, .deed = "read its log"};
    if (find_own_job(&own, err) < 0)
        return -1;
    if (own.is_array)
        return error_set(err, ERROR_INVALID, "that is an array; name one member, such as %s",
                         job_id_label(own.id).text);
    const char *first = own.hosts.count ? own.hosts.items[0] : NULL;
    const char *host = first ? json_get_string(call->request.body, "host", first) : NULL;
    if (host && !strings_contain(&own.hosts, host)) {
        AUTO_FREE char *hosts = strings_join(&own.hosts, ", ");
        return error_set(err, ERROR_NOT_FOUND, "job %s has no log on %.80s; its hosts are %s",
                         job_id_label(own.id).text, host, hosts);
    }
    const struct job *job = job_find(call->daemon, own.id);
    return json_object_update_new(call->reply.body,
                                  json_pack("{sb sb sO? ss?}", "ended", !job, "waiting",
                                            job && job_is_waiting(job), "path",
                                            json_object_get(own.terms, "output"), "host", host));
}

int op_environment(struct call *call, struct error *err)
{
    AUTO(own_job_clear) struct own_job own = {call, .deed = "read its environment"};
    if (find_own_job(&own, err) < 0)
        return -1;
    return store_environment(call->daemon->store, own.id.number, &call->reply.attachment, err);
}

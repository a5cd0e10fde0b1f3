#include "daemon/host/start.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "daemon/desk/depend.h"
#include "daemon/desk/detail.h"
#include "daemon/desk/scene.h"
#include "daemon/host/ground.h"
#include "daemon/host/modes.h"
#include "daemon/host/run.h"
#include "daemon/host/shares.h"
#include "daemon/member/part.h"
#include "daemon/users.h"
#include "launch/variables.h"
#include "place/explain.h"

static int store_grant(struct daemon *d, struct run *run, const struct grant *grant,
                       struct error *err)
{
    const struct job *job = run->job;
    if (run_claim(d, run, grant, err) < 0 ||
        modes_prepare(d, grant, job_request(job)->mode, err) < 0)
        return -1;
    AUTO_FREE char *run_text = run_to_text(d, run, grant);
    struct progress_row progress = progress_of(JOB_RUNNING, NULL);
    progress.started_ms = clock_wall_ms();
    progress.run = run_text;
    return run_store(d, run, &progress, err);
}

bool start_grant(struct queue_entry *ticket, const struct grant *grant, void *context)
{
    struct daemon *d = context;
    struct job *job = (struct job *)ticket;
    if (job->submission->told && process_stopped(job->submission->client)) {
        job->submission->suspended = true;
        job_moved(d, job, job->state, NULL);
        return false;
    }
    struct run *run = run_new(job);
    const struct part *part = job->submission->part;
    if (part)
        JSON_COPY_BYTES(run->token, part->report, "token");
    /* A job inside another stays in that one's cgroup, and so under its limits. */
    run->confined = d->cgroups && !job->submission->parent;
    run->share_level = shares_level(d, grant);
    struct error err;
    if (store_grant(d, run, grant, &err) < 0) {
        run_free(run);
        d->has_rivals = true; /* so the next turn reads the claims first */
        if (err.kind == ERROR_BUSY)
            daemon_want_reading(d);
        else
            daemon_pause(d, err.text);
        return false;
    }
    job->run = run;
    job->state = JOB_RUNNING;
    TAILQ_INSERT_TAIL(&d->runs, run, link);
    /* A power cut must not let a stored job run twice. A foreground one would die with its client.
     */
    d->sync_due = d->sync_due || !job_is_foreground(job);
    return true;
}

static void add_tokens(const struct job *job, struct text *tokens)
{
    if (job->submission->parent)
        add_tokens(job->submission->parent, tokens);
    text_separate(tokens, ",");
    text_add(tokens, job->run->token);
}

static json_t *order_body(const struct daemon *d, const struct job *job)
{
    AUTO_TEXT struct text tokens = {0};
    add_tokens(job, &tokens);
    AUTO_STRINGS struct strings variables = {0};
    variables_for_job(&(struct job_facts){job->ticket.id, text_get(&tokens), d->node,
                                          &job->ticket.grant, run_reachable(job),
                                          d->config->mask_by_uuid},
                      &variables);
    return json_pack("{ss so sI sI sb}", "id", job_id_label(job->ticket.id).text, "variables",
                     json_from_strings(&variables), "time_limit_s",
                     (json_int_t)job_request(job)->time_limit_s, "grace_s",
                     (json_int_t)job_grace_s(d, job), "report_always",
                     job_request(job)->mode != COMPUTE_MODE_UNKNOWN);
}

int start_describe(const struct daemon *d, const struct job *job, const struct job_row *row,
                   const char *script, json_t *body, struct error *err)
{
    static const char *const keys[] = {"argv", "caller", "output", "error", "user"};
    if (job->submission->tagged)
        json_object_set_new(body, "manifest", detail_manifest(d, job, row, script));
    if (job_is_foreground(job))
        return 0;
    AUTO_JSON json_t *terms = json_loads(row->submission.terms, 0, NULL);
    if (!terms)
        return error_set(err, ERROR_INVALID, "the stored command of job %s is damaged",
                         job_id_label(row->id).text);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(body, keys[i], json_object_get(terms, keys[i]));
    if (row->line)
        json_object_set_new(body, "argv",
                            json_pack("[sso]", "/bin/sh", "-c", json_from_bytes(row->line)));
    return 0;
}

struct filling {
    const struct daemon *daemon;
    const struct job *job;
    json_t *body;
};

static int describe_row(const struct job_row *row, void *context, struct error *err)
{
    const struct filling *filling = context;
    AUTO_FREE char *script = NULL;
    if (filling->job->submission->tagged &&
        store_script(filling->daemon->store, row->id.number, &script, err) < 0)
        return -1;
    return start_describe(filling->daemon, filling->job, row, script, filling->body, err);
}

static int fill_from_store(struct daemon *d, const struct job *job, struct message *order,
                           struct error *err)
{
    struct job_filter filter = job_filter_id(job->ticket.id);
    bool background = !job_is_foreground(job);
    if ((background || job->submission->tagged) &&
        store_each(d->store, &filter, describe_row, &(struct filling){d, job, order->body}, err) <
            0)
        return -1;
    return background ? store_environment(d->store, job->ticket.id.number, &order->attachment, err)
                      : 0;
}

static int fill_background_order(struct daemon *d, const struct job *job, struct message *order,
                                 struct error *err)
{
    if (d->instance.system && !json_object_get(order->body, "user"))
        return error_set(err, ERROR_INVALID, "%s has no stored user", job->ticket.name);
    AUTO_FREE char *log = host_log_path(d, job->ticket.id, NULL);
    json_object_set_new(order->body, "log", json_from_bytes(log));
    AUTO_STRINGS struct strings doors = {0};
    if (job->run->confined)
        cgroup_doors(d->cgroups, job_id_label(job->ticket.id).text, &doors);
    return json_object_set_new(order->body, "cgroups", json_from_strings(&doors));
}

static int confine(const struct daemon *d, const struct job *job, struct error *err)
{
    const struct grant *grant = &job->ticket.grant;
    struct confinement confinement = {0};
    for (size_t i = 0; i < grant->task_count; i++) {
        confinement.cpu_milli += grant->tasks[i].cpu_milli;
        confinement.ram_mib += grant->tasks[i].ram_mib;
    }
    devices_not_granted(d->config->device_folder, d->node, grant, &confinement.denied);
    AUTO_FREE dev_t *numbers = confinement.denied.numbers;
    return cgroup_create(d->cgroups, job_id_label(job->ticket.id).text, &confinement, err);
}

static int attach_descriptors(const struct daemon *d, const struct run *run, struct message *order,
                              struct error *err)
{
    AUTO_FREE char *path = run_record_path(d, run);
    int fd = record_create(path, err);
    for (size_t i = 0; fd >= 0; i++) {
        order->fds[order->fd_count++] = fd;
        if (i == run->claim_count)
            return 0;
        if ((fd = fcntl(run->claims[i], F_DUPFD_CLOEXEC, 0)) < 0)
            error_errno(err, errno, "cannot hand on a claim");
    }
    return -1;
}

static int launch(struct daemon *d, const struct run *run, struct error *err)
{
    const struct job *job = run->job;
    AUTO_MESSAGE struct message order = {.body = order_body(d, job)};
    if (shares_add_variables(d, job, order.body, err) < 0 ||
        (job->submission->part ? part_fill_order : fill_from_store)(d, job, &order, err) < 0 ||
        (run->confined && confine(d, job, err) < 0) || attach_descriptors(d, run, &order, err) < 0)
        return -1;
    if (job_is_foreground(job)) {
        json_object_set_new(order.body, "join", json_boolean(run->confined));
        call_push(job->submission->call, &order);
        return 0;
    }
    if (fill_background_order(d, job, &order, err) < 0)
        return -1;
    return launcher_send(&d->launcher, &d->instance, d->cgroups, &order, err);
}

/* The job goes back to the queue for another card, unless no card could serve it now. */
static void after_mode_failure(struct daemon *d, struct run *run, const struct error *err)
{
    AUTO_SCENE struct scene scene = {0};
    scene_open_bare(&scene, d, run->job->submission->parent);
    bool hopeless = !place_could_ever(scene.turn.pool, job_request(run->job), NULL);
    struct part *part = run->job->submission->part;
    if (part) {
        STRING_COPY(part->obstacle, err->text);
        json_object_set_new(part->report, "refused", json_boolean(hopeless));
    } else if (hopeless) {
        run->failure = xstrdup(err->text);
    }
}

static void start_if_ready(struct daemon *d, struct run *run)
{
    struct error err;
    enum modes_state modes = modes_check(d, run->job, &err);
    bool others_lag =
        modes == MODES_SETTLED && run->job->submission->part && !part_may_start(d, run);
    if (modes == MODES_PENDING || others_lag)
        return;
    if (modes == MODES_SETTLED && launch(d, run, &err) == 0) {
        run->phase = RUN_WATCHING;
        run->launched_here = true;
        depend_note_start(d, run->job);
        return;
    }
    if (modes == MODES_FAILED) {
        after_mode_failure(d, run, &err);
    } else if (job_is_foreground(run->job) || err.kind == ERROR_INVALID) {
        run->failure = xstrdup(err.text);
    } else {
        daemon_pause(d, err.text);
    }
    run->phase = RUN_RESTORING;
    d->changes++;
}

void start_ready_jobs(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->phase == RUN_STARTING)
            start_if_ready(d, run);
    }
}

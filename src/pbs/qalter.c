/* qalter and qmove: a waiting job's options, with new ones on top, go through qsub's plan again. */
#include "base/log.h"
#include "batch/reports.h"
#include "pbs/commands.h"
#include "pbs/job.h"
#include "pbs/notation.h"

/* The rest have gone into the job's environment, its members or its state. */
#define ALTERABLE_LETTERS "aAceFjkKlmMnNopPqrS"

static bool only_reschedules(const struct batch_options *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (!pbs_option_schedules(changes->items[i].name))
            return false;
    }
    return true;
}

/* Only those that are named now are sent, so that what 'gpulot update' changed stays so. */
static void write_changed_terms(json_t *body, const struct batch_job *job,
                                const struct batch_plan *plan, const struct batch_options *changes)
{
    static const char *const keys[][2] = {
        {"N", "name"},    {"p", "priority"},     {"r", "requeue"},       {"A", "account"},
        {"P", "account"}, {"W.depend", "after"}, {"a", "not_before_ms"}, {"K", "grace_s"}};
    AUTO_JSON json_t *terms = json_object();
    batch_job_write_terms(terms, job, plan);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (batch_option_find(changes, keys[i][0]))
            json_object_set(body, keys[i][1], json_object_get(terms, keys[i][1]));
    }
}

/* Gives the options the job's present time limit, and says whether that is to stay. A job that
 * named no walltime takes that of the queue to which it moves. */
static bool keep_time(struct batch_job *job, const struct batch_options *changes,
                      struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (strstr(changes->items[i].name, "walltime"))
            return false;
    }
    const struct batch_option *named = batch_option_find(&job->options, "l.walltime");
    if (!named || !job->time_limit_s)
        return !batch_option_find(changes, "q");
    batch_options_remove(&job->options, named);
    batch_options_set(&job->options, "l.walltime", batch_time_label(job->time_limit_s).text,
                      BATCH_STORED, diags);
    return true;
}

static int alter(struct batch_client *client, const char *operand,
                 const struct batch_options *changes, struct error *err)
{
    struct job_id id;
    if (pbs_client_id(client, operand, &id, err) < 0)
        return -1;
    AUTO_JSON json_t *report = batch_report_to_alter(client, id, err);
    if (!report)
        return -1;
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &pbs_dialect, report);
    if (!job.tags)
        return error_set(err, ERROR_REFUSED, "job %s did not come from qsub", operand);
    if (!job.directory)
        return error_set(err, ERROR_DENIED,
                         "job %s belongs to %s; only they or an administrator may alter it",
                         operand, json_get_string(report, "user", ""));

    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    AUTO_PLAN struct batch_plan plan;
    struct batch_context context = batch_client_context(client);
    context.user = NULL; /* an administrator may be the one who alters it */
    bool keeps_time = keep_time(&job, changes, &diags);
    pbs_options_merge(&job.options, changes, &diags);
    pbs_job_take_name(&job);
    pbs_plan_make(&plan, &job.options, &context, &diags);
    AUTO_REQUEST struct request *request =
        diags.errors.count ? NULL : pbs_client_request(client, &plan, job.submit_host, &diags);
    if (batch_diagnostics_show(&pbs_dialect, &diags) < 0)
        return error_set(err, ERROR_INVALID, "job %s is unchanged", operand);
    json_t *body =
        json_pack("{ss so sb}", "op", "alter", "id", job_id_to_json(id), "keeps_time", keeps_time);
    batch_job_write_options(body, &job, &plan, request);
    write_changed_terms(body, &job, &plan, changes);
    if (only_reschedules(changes))
        batch_job_keep_execution(body, &job);
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

/* Unlike the rest, this may change while the array runs. */
static int limit_array(struct batch_client *client, const char *operand, int64_t max_running,
                       struct error *err)
{
    struct job_id id;
    if (pbs_client_id(client, operand, &id, err) < 0)
        return -1;
    json_t *body = batch_steering_request("update", id);
    json_object_set_new(body, "max_running", json_integer(max_running));
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : error_wrap(err, "max_run_subjobs");
}

/* Takes -W max_run_subjobs out of the changes. Returns 0 if it is not there. */
static int64_t take_max_running(struct batch_options *changes, struct batch_diagnostics *diags)
{
    const struct batch_option *option = batch_option_find(changes, "W.max_run_subjobs");
    int64_t most = 0;
    struct error err;
    if (option && integer_parse(option->value, 1, ARRAY_MAX_MEMBERS, &most, &err) < 0)
        batch_refuse(diags, BATCH_COMMAND_LINE, "-W max_run_subjobs: %s", err.text);
    batch_options_remove(changes, option);
    return most;
}

int pbs_qalter(struct batch_client *client, int argc, char **argv)
{
    (void)argc;
    AUTO_OPTIONS struct batch_options changes = {0};
    AUTO_STRINGS struct strings operands = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    pbs_options_parse(&changes, argv + 1, BATCH_COMMAND_LINE, &operands, &diags);
    int64_t max_running = take_max_running(&changes, &diags);
    for (size_t i = 0; i < changes.count; i++) {
        const char *name = changes.items[i].name;
        if ((!strchr(ALTERABLE_LETTERS, *name) && !string_equal(name, "W.depend")) ||
            string_equal(name, "l.wd"))
            batch_refuse(&diags, BATCH_COMMAND_LINE, "-%c%s%s cannot be altered%s", *name,
                         name[1] ? " " : "", name[1] ? name + 2 : "",
                         *name == 'h' ? "; use qhold or qrls" : "");
    }
    if (batch_diagnostics_show(&pbs_dialect, &diags) < 0 || (!changes.count && !max_running) ||
        !operands.count)
        return BATCH_MISUSED;
    int status = 0;
    for (size_t i = 0; i < operands.count; i++) {
        const char *operand = operands.items[i];
        struct error err;
        if ((changes.count && alter(client, operand, &changes, &err) < 0) ||
            (max_running && limit_array(client, operand, max_running, &err) < 0))
            status = pbs_complain_of_job(client, operand, &err);
    }
    return status;
}

int pbs_qmove(struct batch_client *client, int argc, char **argv)
{
    if (argc < 3 || *argv[1] == '-')
        return BATCH_MISUSED;
    const char *server = strchr(argv[1], '@');
    struct error err;
    if (server && pbs_client_check_server(client, server + 1, &err) < 0)
        return pbs_complain_of_job(client, argv[1], &err);
    struct batch_options changes = {&(struct batch_option){"q", argv[1], BATCH_COMMAND_LINE}, 1};
    int status = 0;
    for (int i = 2; i < argc; i++) {
        if (alter(client, argv[i], &changes, &err) < 0)
            status = pbs_complain_of_job(client, argv[i], &err);
    }
    return status;
}

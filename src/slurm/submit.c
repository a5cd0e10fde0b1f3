#include "slurm/submit.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/output.h"
#include "batch/spool.h"
#include "launch/job_folder.h"
#include "slurm/commands.h"
#include "slurm/notation.h"
#include "slurm/paths.h"
#include "slurm/variables.h"

int slurm_fail(const struct error *err)
{
    log_notice("error: %s", err->text);
    return 1;
}

void slurm_warn_of_clusters(const char *names)
{
    if (!string_equal(names, "all"))
        log_notice("warning: --clusters is ignored: there is one cluster");
}

static void fill_environment(struct batch_submission *s, const struct batch_client *client,
                             enum slurm_command command)
{
    /* srun applies its --export to its tasks. */
    const char *list =
        command == SLURM_SBATCH ? batch_option_value(&s->job.options, "export") : NULL;
    AUTO_TEXT struct text exported = {0};
    bool all = slurm_variables_export(list, &exported);
    if (!all) {
        batch_submission_add_login(s);
        batch_options_set(&s->job.options, "get-user-env", "", BATCH_COMMAND_LINE, &s->diags);
    }
    AUTO_STRINGS struct strings changes = {0};
    AUTO_FREE char **entries = environment_vector(&exported);
    for (char **entry = entries; *entry; entry++)
        strings_add(&changes, *entry);
    batch_submission_change(s, &changes);

    slurm_variables_forget_job(&changes);
    batch_submission_change(s, &changes);
    environment_add_change(&changes, "SLURM_EXPORT_ENV", all ? NULL : list);
    instance_variables(&client->session.instance, &changes);
    batch_submission_change(s, &changes);
}

int slurm_submission_plan(struct batch_submission *s, struct slurm_extras *extras,
                          const struct batch_client *client, enum slurm_command command)
{
    const char *name = batch_option_value(&s->job.options, "job-name");
    if (name && *name) {
        free(s->job.name);
        s->job.name = xstrdup(name);
    }
    struct batch_context context = batch_client_context(client);
    int result = slurm_plan_make(&s->plan, extras, &s->job.options, command, &context, &s->diags);
    s->directory = command == SLURM_SRUN ? xstrdup(s->job.directory) : slurm_job_directory(&s->job);
    fill_environment(s, client, command);
    return result;
}

static void add_waiting_host(struct batch_resources *resources, struct request *request,
                             const char *host)
{
    batch_chunk_add(resources, 1);
    memmove(resources->chunks + 1, resources->chunks,
            (resources->chunk_count - 1) * sizeof *resources->chunks);
    *resources->chunks = (struct batch_chunk){1, .threads = UNKNOWN};
    request_add_group(request);
    memmove(request->groups + 1, request->groups,
            (request->group_count - 1) * sizeof *request->groups);
    *request->groups = (struct task_group){1, .arrangement = TASKS_ANYWHERE};
    strings_add(&request->groups->hosts, host);
}

struct request *slurm_request(struct batch_client *client, struct batch_plan *plan,
                              const char *from, struct batch_diagnostics *diags)
{
    struct request *request =
        diags->error_count ? NULL : batch_client_request(client, plan, from, false, diags);
    if (request && plan->interactive && client->clustered)
        add_waiting_host(&plan->resources, request,
                         from ? from : client->session.instance.host.name);
    return request;
}

int slurm_submission_compose(struct batch_submission *s, const struct slurm_extras *extras,
                             struct batch_client *client, struct message *message)
{
    const struct batch_option *chdir = batch_option_find(&s->job.options, "chdir");
    batch_submission_check_directory(s, client, chdir ? chdir->line : BATCH_COMMAND_LINE);
    AUTO_REQUEST struct request *request = slurm_request(client, &s->plan, NULL, &s->diags);
    struct error err;
    if (batch_diagnostics_show(&slurm_dialect, &s->diags) < 0)
        return 1;
    if (batch_submission_compose(s, request, message, &err) < 0)
        return slurm_fail(&err);
    slurm_extras_write(extras, message->body);
    /* Inside a job, the mask is that of a task, and says nothing of the new job. */
    if (getenv(JOB_FOLDER_VARIABLE) && !s->plan.interactive)
        json_object_del(message->body, "masks");
    return 0;
}

int slurm_submission_test(struct batch_client *client, struct message *message)
{
    json_object_set_new(message->body, "dry_run", json_true());
    AUTO_MESSAGE struct message reply = {0};
    struct error err;
    if (session_exchange(&client->session, message, &reply, &err) < 0)
        return slurm_fail(&err);
    log_notice("Job would %s: %s", json_get_bool(reply.body, "starts_now") ? "start now" : "wait",
               cell_of(reply.body, "reason").text);
    return 0;
}

struct announcements {
    bool is_salloc, is_quiet, has_waited;
};

static void announce(const struct batch_client *client, struct job_id id,
                     enum batch_progress progress, const char *reason, void *context)
{
    (void)client;
    struct announcements *said = context;
    if (said->is_quiet)
        return;
    if (progress == BATCH_WAITING && !said->has_waited)
        log_notice("job %s queued and waiting for resources", job_id_label(id).text);
    if (progress == BATCH_WAITING)
        log_notice("%s", reason);
    if (progress == BATCH_GRANTED && said->has_waited)
        log_notice("job %s has been allocated resources", job_id_label(id).text);
    if (progress == BATCH_GRANTED && said->is_salloc)
        log_notice("Granted job allocation %s", job_id_label(id).text);
    said->has_waited = said->has_waited || progress == BATCH_WAITING;
}

static int interact(struct batch_client *client, const struct batch_submission *s,
                    enum slurm_command command, struct message *message, char *const *words)
{
    const char *seconds = batch_option_value(&s->job.options, "immediate");
    if (seconds)
        json_object_set_new(message->body, "no_wait", json_true());
    if (seconds && strtol(seconds, NULL, 10) > 1)
        log_notice("warning: --immediate does not wait for any number of seconds");
    struct announcements said = {command == SLURM_SALLOC,
                                 .is_quiet = batch_option_find(&s->job.options, "quiet")};
    struct batch_interaction interaction = {words, announce, .context = &said};
    struct error err;
    if (batch_interact(client, message, s->directory, &interaction, &err) < 0) {
        error_wrap(&err, "Unable to allocate resources");
        return slurm_fail(&err);
    }
    struct label id = job_id_label(interaction.id);
    if (interaction.end.cause == END_TIME_LIMIT)
        log_notice("Job %s has exceeded its time limit and its allocation has been revoked.",
                   id.text);
    else if (interaction.end.cause != END_NATURAL)
        log_notice("Job allocation %s has been revoked.", id.text);
    else if (said.is_salloc && !said.is_quiet)
        log_notice("Relinquishing job allocation %s", id.text);
    int status =
        interaction.end.cause == END_UNWATCHED ? 1 : status_file_exit_code(&interaction.end);
    return interaction.end.cause == END_NATURAL ? status : MAX(status, 1);
}

int slurm_allocate(struct batch_client *client, enum slurm_command command,
                   const struct batch_options *options, const char *name, char *const *words)
{
    AUTO_SUBMISSION struct batch_submission s;
    struct error err;
    if (batch_submission_open(&s, client, &err) < 0)
        return slurm_fail(&err);
    s.job.name = xstrndup(name, JOB_NAME_MAX_BYTES);
    slurm_options_merge(&s.job.options, options, &s.diags);
    batch_options_set(&s.job.options, "interactive", "", BATCH_COMMAND_LINE, &s.diags);
    struct slurm_extras extras;
    bool malformed = slurm_submission_plan(&s, &extras, client, command) < 0;
    AUTO_MESSAGE struct message message = {0};
    int status = slurm_submission_compose(&s, &extras, client, &message);
    if (status)
        return malformed ? SLURM_EXIT_MISUSED : status;
    return batch_option_find(options, "test-only") ? slurm_submission_test(client, &message)
                                                   : interact(client, &s, command, &message, words);
}

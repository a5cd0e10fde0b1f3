#include "batch/submission.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "batch/lint.h"
#include "batch/login.h"
#include "launch/caller.h"

int batch_submission_open(struct batch_submission *submission, const struct batch_client *client,
                          struct error *err)
{
    *submission = (struct batch_submission){.job = {client->dialect, .id = NO_JOB}};
    struct batch_job *job = &submission->job;
    const char *home = getenv("HOME");
    job->home = home && *home == '/' ? xstrdup(home) : account_home(geteuid());
    job->home = job->home ? job->home : xstrdup("/");
    job->server = xstrdup(client->server);
    job->submit_host = xstrdup(client->session.instance.host.name);
    strings_add_all(&job->mail_command, &client->config->pbs.mail_command);
    /* As the shell names it, links and all. */
    job->directory = get_current_dir_name();
    return job->directory ? 0 : error_errno(err, errno, "cannot name the current directory");
}

void batch_submission_clear(struct batch_submission *submission)
{
    batch_job_clear(&submission->job);
    batch_plan_clear(&submission->plan);
    batch_diagnostics_clear(&submission->diags);
    text_clear(&submission->script);
    text_clear(&submission->environment);
    free(submission->directory);
}

void batch_submission_change(struct batch_submission *submission, struct strings *changes)
{
    environment_change(&submission->environment, changes);
    strings_clear(changes);
}

void batch_submission_add_login(struct batch_submission *submission)
{
    static const char *const to_site[] = {"GPULOT_NODE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"};
    AUTO_FREE char *shell = account_shell(geteuid());
    /* A service account's shell may be nologin or false. */
    bool usable =
        shell && access(shell, X_OK) == 0 && !strstr(shell, "nologin") && !strstr(shell, "false");
    struct label user = account_label(geteuid());
    AUTO_STRINGS struct strings changes = {0};
    strings_addf(&changes, "SHELL=%s", usable ? shell : "/bin/sh");
    strings_addf(&changes, "HOME=%s", submission->job.home);
    strings_addf(&changes, "USER=%s", user.text);
    strings_addf(&changes, "LOGNAME=%s", user.text);
    for (size_t i = 0; i < ARRAY_LEN(to_site); i++)
        environment_add_change(&changes, to_site[i], getenv(to_site[i]));
    batch_submission_change(submission, &changes);
}

void batch_submission_lint(struct batch_submission *submission, bool only_dangers)
{
    if (submission->script.length && !submission->plan.interactive &&
        !submission->diags.error_count)
        batch_lint(&(struct batch_lint){submission->script.data, &submission->job,
                                        &submission->plan, &submission->environment, only_dangers},
                   &submission->diags);
}

void batch_submission_needs(struct batch_submission *submission, const struct batch_client *client,
                            int errnum, int line, const char *what)
{
    if (errnum && client->clustered && !submission->plan.interactive)
        batch_warn(&submission->diags, line, "%s on this host: %s", what, strerror(errnum));
    else if (errnum)
        batch_refuse(&submission->diags, line, "%s: %s", what, strerror(errnum));
}

void batch_submission_check_directory(struct batch_submission *submission,
                                      const struct batch_client *client, int line)
{
    bool elsewhere = client->clustered && !submission->plan.interactive;
    AUTO_FREE char *inside = xasprintf("%s/.", submission->directory);
    AUTO_FREE char *what = xasprintf("the job %s start in %s", elsewhere ? "could not" : "cannot",
                                     submission->directory);
    batch_submission_needs(submission, client, access(inside, X_OK) == 0 ? 0 : errno, line, what);
}

void batch_submission_check_output(struct batch_submission *submission, const char *path,
                                   bool makes_folder, int line)
{
    if (access(path, W_OK) == 0)
        return;
    AUTO_FREE char *copy = xstrdup(path);
    char *folder = dirname(copy);
    while (makes_folder && strlen(folder) > 1 && access(folder, F_OK) < 0 && errno == ENOENT)
        folder = dirname(folder);
    if (access(folder, W_OK | X_OK) == 0)
        return;
    /* Both streams usually go to one folder. */
    AUTO_FREE char *problem = xasprintf("cannot write in %s: %s", folder, strerror(errno));
    for (size_t i = 0; i < submission->diags.warnings.count; i++) {
        if (strstr(submission->diags.warnings.items[i], problem))
            return;
    }
    batch_warn(&submission->diags, line,
               "%s; if that is still so at the job's end, its output is in 'gpulot logs'", problem);
}

int batch_submission_compose(const struct batch_submission *submission,
                             const struct request *request, struct message *message,
                             struct error *err)
{
    const struct batch_plan *plan = &submission->plan;
    AUTO_PROCESS_ATTRS struct process_attrs attrs = {0};
    if (caller_capture(&attrs, err) < 0)
        return -1;
    free(attrs.directory);
    attrs.directory = xstrdup(submission->directory);
    if (plan->umask != UNKNOWN)
        attrs.umask = (mode_t)plan->umask;

    json_t *body = message->body = caller_request(plan->interactive ? "run" : "submit");
    AUTO_FREE char *program = batch_program(submission->job.dialect);
    json_object_update_new(
        body, json_pack("{so s[os] sb sb sb sb}", "caller", process_attrs_to_json(&attrs), "argv",
                        json_from_bytes(program), "job", "held", plan->held, "wants_manifest", true,
                        "bundled_program", true, "ends_with_rank0", true));
    batch_job_write_options(body, &submission->job, plan, request);
    batch_job_write_terms(body, &submission->job, plan);
    if (!plan->interactive)
        json_object_set_new(body, "script", json_from_bytes(submission->script.data));
    if (plan->array)
        json_object_set_new(body, "array", json_string(plan->array));
    if (plan->max_running)
        json_object_set_new(body, "max_running", json_integer(plan->max_running));
    text_add_bytes(&message->attachment, text_get(&submission->environment),
                   submission->environment.length);
    return 0;
}

int batch_submission_send(struct batch_client *client, struct message *message, struct job_id *id,
                          struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (session_exchange(&client->session, message, &reply, err) < 0)
        return -1;
    return job_id_parse(json_get_string(reply.body, "id", ""), id, err);
}

/* qsub: a script and its options become one submission. */
#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text_file.h"
#include "launch/caller.h"
#include "pbs/commands.h"
#include "pbs/directives.h"
#include "pbs/interactive.h"
#include "pbs/notation.h"
#include "pbs/variables.h"

struct submission {
    struct pbs_job job;
    struct pbs_plan plan;
    struct pbs_diagnostics diags;
    struct strings operands;
    struct text script;
    bool interactive, has_command;
};

static void submission_clear(struct submission *submission)
{
    pbs_job_clear(&submission->job);
    pbs_plan_clear(&submission->plan);
    pbs_diagnostics_clear(&submission->diags);
    strings_clear(&submission->operands);
    text_clear(&submission->script);
}

static int read_script(struct submission *s, const struct pbs_options *given, struct error *err)
{
    const char *path = s->operands.count ? s->operands.items[0] : "-";
    bool interactive = pbs_option_find(given, "I"), from_input = string_equal(path, "-");
    s->has_command = interactive && pbs_option_find(given, "x") && s->operands.count;
    s->job.name = xstrdup(from_input || s->has_command ? "STDIN" : basename(path));
    for (char *blank = s->job.name; (blank = strpbrk(blank, " \t\r\n"));)
        *blank = '_';
    if (s->has_command || (interactive && !s->operands.count))
        return 0;
    if (s->operands.count > 1)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' follows the script; give a script's arguments with -F",
                         s->operands.items[1]);
    if (text_file_read(path, PBS_SCRIPT_MAX_BYTES, &s->script, err) < 0)
        return -1;
    if (!s->script.data[strspn(s->script.data, " \t\n")] && !interactive)
        return error_set(err, ERROR_INVALID, "the script is empty");
    pbs_directives_read(s->script.data, pbs_directive_prefix(pbs_option_value(given, "C")),
                        &s->job.options, &s->diags);
    return 0;
}

static int note_origin(const struct pbs_client *client, struct pbs_job *job, struct error *err)
{
    const char *home = getenv("HOME");
    const struct passwd *account = home && *home == '/' ? NULL : getpwuid(geteuid());
    job->home = xstrdup(account ? account->pw_dir : home && *home == '/' ? home : "/");
    job->server = xstrdup(client->server);
    job->submit_host = xstrdup(client->session.instance.host.name);
    strings_add_all(&job->mail_command, &client->config->pbs.mail_command);
    /* As the shell names it, links and all. */
    job->directory = get_current_dir_name();
    return job->directory ? 0 : error_errno(err, errno, "cannot name the current directory");
}

static void check_output_folder(struct submission *s, enum pbs_stream stream)
{
    const struct pbs_option *option =
        pbs_option_find(&s->job.options, stream == PBS_OUTPUT ? "o" : "e");
    AUTO_FREE char *path = pbs_job_path(&s->job, stream, NULL);
    char *slash = strrchr(path, '/');
    if (!slash || slash == path || access(path, W_OK) == 0)
        return;
    *slash = '\0';
    if (strpbrk(path, "$^") || access(path, W_OK | X_OK) == 0)
        return;
    /* Both streams usually go to one folder. */
    for (size_t i = 0; i < s->diags.warnings.count; i++) {
        if (strstr(s->diags.warnings.items[i], path))
            return;
    }
    pbs_warn(&s->diags, option ? option->line : PBS_COMMAND_LINE,
             "cannot write in %s: %s; if that is still so at the job's end, its output is in "
             "'gpulot logs'",
             path, strerror(errno));
}

/* What would make the job fail at its start is better refused now. */
static void check_files(const struct pbs_client *client, struct submission *s)
{
    const struct pbs_option *start = pbs_option_find(&s->job.options, "d");
    const struct pbs_option *shell = pbs_option_find(&s->job.options, "S");
    AUTO_FREE char *directory = pbs_job_start_directory(&s->job);
    AUTO_FREE char *inside = xasprintf("%s/.", directory);
    /* In a cluster, the job's host may have what this one lacks. */
    bool elsewhere = client->clustered && !s->interactive;
    int line = start ? start->line : PBS_COMMAND_LINE;
    bool enters = access(inside, X_OK) == 0;
    if (!enters && elsewhere)
        pbs_warn(&s->diags, line, "the job could not start in %s on this host: %s", directory,
                 strerror(errno));
    else if (!enters)
        pbs_refuse(&s->diags, line, "the job cannot start in %s: %s", directory, strerror(errno));
    AUTO_FREE char *program = shell ? xstrndup(shell->value, strcspn(shell->value, "@,")) : NULL;
    bool runs = !program || *program != '/' || access(program, X_OK) == 0;
    if (!runs && elsewhere)
        pbs_warn(&s->diags, shell->line, "-S: %s on this host: %s", program, strerror(errno));
    else if (!runs)
        pbs_refuse(&s->diags, shell->line, "-S: %s: %s", program, strerror(errno));
    for (enum pbs_stream stream = 0; stream < PBS_STREAM_COUNT && !s->interactive; stream++)
        check_output_folder(s, stream);
}

static json_t *body_of(const struct submission *s, const struct request *asked, struct error *err)
{
    AUTO_PROCESS_ATTRS struct process_attrs attrs = {0};
    if (caller_capture(&attrs, err) < 0)
        return NULL;
    free(attrs.directory);
    attrs.directory = pbs_job_start_directory(&s->job);
    if (s->plan.umask != UNKNOWN)
        attrs.umask = (mode_t)s->plan.umask;
    json_t *body = caller_request(s->interactive ? "run" : "submit");
    AUTO_FREE char *self = path_beside_program("gpulot-pbs");
    json_object_update_new(body, json_pack("{so s[os] sb}", "caller", process_attrs_to_json(&attrs),
                                           "argv", json_from_bytes(self), "job", "held",
                                           pbs_option_find(&s->job.options, "h") != NULL));
    json_object_update_new(body, json_pack("{sb sb sb}", "wants_manifest", true, "bundled_program",
                                           true, "ends_with_rank0", true));
    pbs_job_write(body, &s->job, &s->plan, asked);
    if (!s->interactive)
        json_object_set_new(body, "script", json_from_bytes(s->script.data));
    if (s->plan.array)
        json_object_set_new(body, "array", json_string(s->plan.array));
    if (s->plan.max_running)
        json_object_set_new(body, "max_running", json_integer(s->plan.max_running));
    return body;
}

static int send_job(struct pbs_client *client, const struct submission *s, struct message *request,
                    struct error *err)
{
    if (s->interactive) {
        AUTO_FREE char *command = s->has_command ? strings_join(&s->operands, " ") : NULL;
        if (s->plan.umask != UNKNOWN)
            umask((mode_t)s->plan.umask);
        return pbs_interact(client, request, command, err);
    }
    AUTO_MESSAGE struct message reply = {0};
    struct job_id id;
    if (session_exchange(&client->session, request, &reply, err) < 0 ||
        job_id_parse(json_get_string(reply.body, "id", ""), &id, err) < 0)
        return error_wrap(err, "submit error");
    AUTO_FREE char *text = pbs_id_text(id, s->plan.array, client->server);
    if (!pbs_option_find(&s->job.options, "z"))
        print_line("%s", text);
    return 0;
}

static int submit(struct pbs_client *client, struct submission *s, const struct pbs_options *given,
                  struct error *err)
{
    if (read_script(s, given, err) < 0 || note_origin(client, &s->job, err) < 0)
        return -1;
    pbs_options_merge(&s->job.options, given, &s->diags);
    s->interactive = pbs_option_find(&s->job.options, "I");
    struct pbs_context context = pbs_client_context(client);
    pbs_plan_make(&s->plan, &s->job.options, &context, &s->diags);
    check_files(client, s);
    AUTO_MESSAGE struct message request = {0};
    pbs_variables_at_submission(&s->job, s->plan.queue, &client->session.instance,
                                &request.attachment, &s->diags);
    AUTO_REQUEST struct request *asked =
        s->diags.errors.count ? NULL : pbs_client_request(client, &s->plan, NULL, &s->diags);
    if (pbs_diagnostics_show(&s->diags) < 0)
        return 1;
    request.body = body_of(s, asked, err);
    return request.body ? send_job(client, s, &request, err) : -1;
}

int pbs_qsub(struct pbs_client *client, int argc, char **argv)
{
    (void)argc;
    AUTO(submission_clear) struct submission submission = {0};
    AUTO_OPTIONS struct pbs_options given = {0};
    pbs_options_parse(&given, argv + 1, PBS_COMMAND_LINE, &submission.operands, &submission.diags);
    if (submission.diags.errors.count) {
        pbs_diagnostics_show(&submission.diags);
        return PBS_MISUSED;
    }
    struct error err;
    int status = submit(client, &submission, &given, &err);
    if (status < 0)
        log_notice("%s", err.text);
    return status < 0 ? 1 : status;
}

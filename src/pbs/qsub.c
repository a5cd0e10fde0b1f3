/* qsub: a script and its options become one submission. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "batch/interactive.h"
#include "batch/reports.h"
#include "pbs/commands.h"
#include "pbs/directives.h"
#include "pbs/notation.h"
#include "pbs/variables.h"

/* PBS Pro's status for a blocking job that is deleted before it runs. */
#define EXIT_NEVER_RAN 3

/* What qsub was given on its command line. */
struct invocation {
    struct batch_options options;
    struct strings operands;
    bool after_dashes; /* the operands are */
    char *command;     /* the shell line that they make, or NULL if they name a script */
};

static void invocation_clear(struct invocation *given)
{
    batch_options_clear(&given->options);
    strings_clear(&given->operands);
    free(given->command);
}

/* A file that cannot be executed counts too, so that qsub says why it is no script. */
static bool is_script(const char *path)
{
    struct stat status;
    AUTO_TEXT struct text script = {0};
    struct error err;
    return string_equal(path, "-") || (stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
                                       (!S_ISREG(status.st_mode) || access(path, X_OK) < 0 ||
                                        batch_script_read(path, &script, &err) == 0));
}

/* Returns the shell line that executes the operands. */
static char *program_line(const struct batch_client *client, struct batch_submission *s,
                          const struct strings *words)
{
    const char *name = words->items[0];
    /* The job starts in another directory. */
    bool is_path = strchr(name, '/');
    AUTO_FREE char *program = is_path ? batch_job_resolve(&s->job, name) : xstrdup(name);
    AUTO_FREE char *found = is_path ? NULL : path_find_program(name, getenv("PATH"));
    int errnum = !is_path ? (found ? 0 : ENOENT) : access(program, X_OK) == 0 ? 0 : errno;
    batch_submission_needs(s, client, errnum, BATCH_COMMAND_LINE, program);
    struct text line = {0};
    text_add(&line, "exec");
    for (size_t i = 0; i < words->count; i++) {
        text_add(&line, " ");
        text_add_shell_word(&line, i ? words->items[i] : program);
    }
    return text_take(&line);
}

static void read_command(const struct batch_client *client, struct batch_submission *s,
                         struct invocation *given)
{
    const struct strings *words = &given->operands;
    if (!words->count)
        return;
    if (batch_option_find(&given->options, "I") && batch_option_find(&given->options, "x"))
        given->command = strings_join(words, " ");
    else if (given->after_dashes && (words->count > 1 || !is_script(words->items[0])))
        given->command = program_line(client, s, words);
}

static int read_script(struct batch_submission *s, const struct invocation *given,
                       struct error *err)
{
    const struct strings *operands = &given->operands;
    const char *path = operands->count ? operands->items[0] : "-";
    bool interactive = batch_option_find(&given->options, "I");
    s->job.name = xstrdup(string_equal(path, "-") || given->command ? "STDIN" : basename(path));
    for (char *blank = s->job.name; (blank = strpbrk(blank, " \t\r\n"));)
        *blank = '_';
    if (given->command || (interactive && !operands->count))
        return 0;
    if (operands->count > 1)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' follows the script; give a script's arguments with -F",
                         operands->items[1]);
    if (batch_script_read(path, &s->script, err) < 0)
        return -1;
    return batch_script_is_blank(s->script.data) && !interactive
               ? error_set(err, ERROR_INVALID, "the script is empty")
               : 0;
}

static void plan_submission(const struct batch_client *client, const struct batch_context *context,
                            struct batch_submission *s, const struct batch_options *given)
{
    pbs_directives_read(text_get(&s->script), pbs_directive_prefix(batch_option_value(given, "C")),
                        &s->job.options, &s->diags);
    pbs_options_merge(&s->job.options, given, &s->diags);
    pbs_job_take_name(&s->job);
    pbs_plan_make(&s->plan, &s->job.options, context, &s->diags);
    s->directory = pbs_job_start_directory(&s->job);
    pbs_variables_at_submission(s, &client->session.instance);
}

json_t *pbs_examine(const struct batch_client *client, struct batch_submission *s)
{
    struct batch_context context = batch_client_context(client);
    context.user = NULL; /* the scripts are other people's */
    if (s->script.data)
        plan_submission(client, &context, s, &(struct batch_options){0});
    const struct batch_resources *resources = &s->plan.resources;
    struct batch_totals totals = batch_resources_totals(resources);
    bool known = s->plan.resources_known;
    return json_pack("{so so so ss?}", "hosts", json_known(known ? resources->hosts : UNKNOWN),
                     "gpus_total", json_known(known ? totals.gpus : UNKNOWN), "cpus_total",
                     json_known(known ? totals.cpus : UNKNOWN), "mode",
                     known ? pbs_mode_name(resources->mode) : NULL);
}

static int line_of(const struct batch_submission *s, const char *name)
{
    const struct batch_option *option = batch_option_find(&s->job.options, name);
    return option ? option->line : BATCH_COMMAND_LINE;
}

static void check_files(const struct batch_client *client, struct batch_submission *s)
{
    batch_submission_check_directory(s, client, line_of(s, "d"));
    const char *shell = batch_option_value(&s->job.options, "S");
    AUTO_FREE char *program = shell && *shell == '/' ? xstrndup(shell, strcspn(shell, "@,")) : NULL;
    AUTO_FREE char *what = program ? xasprintf("-S: %s", program) : NULL;
    if (program)
        batch_submission_needs(s, client, access(program, X_OK) == 0 ? 0 : errno, line_of(s, "S"),
                               what);

    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT && !s->plan.interactive;
         stream++) {
        AUTO_FREE char *path = pbs_job_path(&s->job, stream, NULL);
        /* A folder whose name has a variable is not known yet. */
        if (path + strcspn(path, "$^") > strrchr(path, '/') && strrchr(path, '/') > path)
            batch_submission_check_output(s, path, false,
                                          line_of(s, stream == BATCH_OUTPUT ? "o" : "e"));
    }
}

static void announce(const struct batch_client *client, struct job_id id,
                     enum batch_progress progress, const char *reason, void *context)
{
    (void)context;
    if (progress == BATCH_WAITING)
        log_notice("%s", reason);
    else
        printf(progress == BATCH_ACCEPTED ? "qsub: waiting for job %s.%s to start\n"
                                          : "qsub: job %s.%s ready\n\n",
               job_id_label(id).text, client->server);
    fflush(stdout);
}

static int interact(struct batch_client *client, const struct batch_submission *s,
                    const struct invocation *given, struct message *request, struct error *err)
{
    char *command = given->command;
    if (s->plan.umask != UNKNOWN)
        umask((mode_t)s->plan.umask);
    struct batch_interaction interaction = {(char *[]){command ? "-c" : NULL, command, NULL},
                                            .announce = announce};
    if (batch_interact(client, request, s->directory, &interaction, err) < 0)
        return -1;
    enum end_cause cause = interaction.end.cause;
    log_notice("job %s.%s %s", job_id_label(interaction.id).text, client->server,
               cause == END_NATURAL      ? "completed"
               : cause == END_TIME_LIMIT ? "reached its walltime"
                                         : "was ended");
    return cause == END_UNWATCHED ? 1 : status_file_exit_code(&interaction.end);
}

static int await_job(struct batch_client *client, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *failed = batch_client_await_end(client, id, err);
    if (!failed || !json_object_size(failed))
        return failed ? 0 : -1;
    int64_t code = json_get_integer(failed, "exit_code", 0);
    int64_t signal = json_get_integer(failed, "signal", 0);
    enum job_state state = job_state_of(failed);
    if (state != JOB_FAILED)
        log_notice("job %s: %s", cell_of(failed, "id").text,
                   json_get_string(failed, "reason", job_state_name(state)));
    if (state == JOB_CANCELLED && time_of(failed, "started_at") == UNKNOWN)
        return EXIT_NEVER_RAN;
    return signal ? 128 + (int)signal : code ? (int)code : 1;
}

static int send_job(struct batch_client *client, const struct batch_submission *s,
                    struct message *request, struct error *err)
{
    struct job_id id;
    if (batch_submission_send(client, request, &id, err) < 0)
        return error_wrap(err, "submit error");
    AUTO_FREE char *text = pbs_id_text(id, s->plan.array, client->server);
    if (!batch_option_find(&s->job.options, "z"))
        print_line("%s", text);
    const char *block = batch_option_value(&s->job.options, "W.block");
    bool blocks = false;
    if (!block || pbs_boolean_parse(block, &blocks, NULL) < 0 || !blocks)
        return 0;
    fflush(stdout);
    return await_job(client, id, err);
}

static int submit(struct batch_client *client, struct batch_submission *s, struct invocation *given,
                  struct error *err)
{
    read_command(client, s, given);
    if (read_script(s, given, err) < 0)
        return -1;
    struct batch_context context = batch_client_context(client);
    plan_submission(client, &context, s, &given->options);
    /* Only now, so that no argument is read as a directive. */
    if (given->command && !s->plan.interactive)
        text_addf(&s->script, "#!/bin/sh\n%s\n", given->command);
    check_files(client, s);
    AUTO_REQUEST struct request *asked =
        s->diags.error_count ? NULL : pbs_client_request(client, &s->plan, NULL, &s->diags);
    /* Nextflow takes any line but the id for a failure. */
    batch_submission_lint(s, client->session.quiet);
    if (batch_diagnostics_show(&pbs_dialect, &s->diags) < 0)
        return 1;
    AUTO_MESSAGE struct message request = {0};
    if (batch_submission_compose(s, asked, &request, err) < 0)
        return -1;
    return s->plan.interactive ? interact(client, s, given, &request, err)
                               : send_job(client, s, &request, err);
}

int pbs_qsub(struct batch_client *client, int argc, char **argv)
{
    (void)argc;
    struct error err;
    AUTO_SUBMISSION struct batch_submission submission;
    AUTO(invocation_clear) struct invocation given = {0};
    int status = batch_submission_open(&submission, client, &err);
    given.after_dashes = pbs_options_parse(&given.options, argv + 1, BATCH_COMMAND_LINE,
                                           &given.operands, &submission.diags);
    if (submission.diags.error_count) {
        batch_diagnostics_show(&pbs_dialect, &submission.diags);
        return BATCH_MISUSED;
    }
    status = status < 0 ? -1 : submit(client, &submission, &given, &err);
    if (status < 0)
        log_notice("%s", err.text);
    return status < 0 ? 1 : status;
}

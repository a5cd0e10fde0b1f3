/* sbatch: a script and its options become one submission. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "batch/script.h"
#include "batch/signals.h"
#include "slurm/commands.h"
#include "slurm/paths.h"
#include "slurm/resources.h"
#include "slurm/submit.h"

/* Moves blank lines from before the #! line to after it, so that other lines keep their numbers. */
static void raise_first_line(struct text *script)
{
    size_t blanks = strspn(script->data, " \t\n");
    if (!blanks || !string_starts(script->data + blanks, "#!"))
        return;
    size_t length = strcspn(script->data + blanks, "\n");
    AUTO_FREE char *before = xstrndup(script->data, blanks);
    memmove(script->data, script->data + blanks, length);
    memcpy(script->data + length, before, blanks);
}

/* `operands` are the script's path and its arguments. */
static int read_script(struct batch_submission *s, struct batch_options *given,
                       char *const *operands, struct error *err)
{
    const char *wrapped = batch_option_value(given, "wrap");
    s->job.name = xstrndup(wrapped     ? "wrap"
                           : *operands ? basename(*operands)
                                       : "sbatch",
                           JOB_NAME_MAX_BYTES);
    if (wrapped && *operands)
        return error_set(err, ERROR_INVALID, "Script arguments not permitted with --wrap option");
    if (wrapped) {
        text_addf(&s->script, "#!/bin/sh\n%s\n", wrapped);
        return 0;
    }
    if (batch_script_read(*operands ? *operands : "-", &s->script, err) < 0)
        return -1;
    if (batch_script_is_blank(s->script.data))
        return error_set(err, ERROR_INVALID, "Batch script is empty!");
    if (!*operands)
        return 0;
    AUTO_FREE char *path =
        batch_job_resolve(&s->job, *operands + (string_starts(*operands, "./") ? 2 : 0));
    AUTO_TEXT struct text arguments = {0};
    while (*++operands) {
        text_separate(&arguments, " ");
        text_add_shell_word(&arguments, *operands);
    }
    batch_options_set(given, "command", path, BATCH_COMMAND_LINE, &s->diags);
    batch_options_set(given, "arguments", text_get(&arguments), BATCH_COMMAND_LINE, &s->diags);
    return 0;
}

static void check_script(struct batch_submission *s, const struct slurm_extras *extras)
{
    const struct batch_option *wrap = batch_option_find(&s->job.options, "wrap");
    if (wrap && wrap->line > 0)
        batch_warn(&s->diags, wrap->line, "--wrap does nothing inside a script");
    if (!string_starts(s->script.data, "#!"))
        batch_refuse(&s->diags, 1,
                     "This does not look like a batch script. The first line must start with #! "
                     "and the path of an interpreter, such as #!/bin/sh");
    if (extras->warning.signal.target == BATCH_TO_STEPS && !strstr(s->script.data, "srun"))
        batch_warn(&s->diags, batch_option_find(&s->job.options, "signal")->line,
                   "--signal goes only to the tasks of srun, which the script does not call; B: "
                   "before it sends it to the script");
}

/* The command line wins over the environment, and that over the script. */
static int plan_script(struct batch_submission *s, struct slurm_extras *extras,
                       const struct batch_client *client, const struct batch_options *given)
{
    raise_first_line(&s->script);
    if (!batch_option_find(given, "wrap"))
        slurm_directives_read(s->script.data, &s->job.options, &s->diags);
    slurm_options_from_environment(&s->job.options, SLURM_SBATCH, &s->diags);
    slurm_options_merge(&s->job.options, given, &s->diags);
    bool malformed = s->diags.error_count;
    malformed = slurm_submission_plan(s, extras, client, SLURM_SBATCH) < 0 || malformed;
    check_script(s, extras);
    return malformed ? -1 : 0;
}

json_t *slurm_examine(const struct batch_client *client, struct batch_submission *s)
{
    struct slurm_extras extras;
    if (s->script.data && !batch_script_is_blank(s->script.data) &&
        plan_script(s, &extras, client, &(struct batch_options){0}) < 0)
        s->plan.resources_known = false;
    const struct batch_resources *resources = &s->plan.resources;
    bool known = s->plan.resources_known;
    struct batch_totals totals = known ? slurm_resources_sure_totals(resources)
                                       : (struct batch_totals){.cpus = UNKNOWN, UNKNOWN, UNKNOWN};
    size_t members = 0;
    AUTO_FREE int *indexes = s->plan.array ? array_parse(s->plan.array, &members, NULL) : NULL;
    return json_pack("{so so so so so}", "hosts", json_known(known ? resources->hosts : UNKNOWN),
                     "tasks", json_known(totals.slots), "gpus_total", json_known(totals.gpus),
                     "cpus_total", json_known(totals.cpus), "array_members",
                     json_known(indexes ? (int64_t)members : UNKNOWN));
}

static void check_outputs(struct batch_submission *s, const struct batch_client *client)
{
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++) {
        const struct batch_option *option =
            batch_option_find(&s->job.options, stream == BATCH_OUTPUT ? "output" : "error");
        AUTO_FREE char *path =
            slurm_job_path(&s->job, slurm_job_pattern(&s->job, stream), client->user.text, NULL);
        batch_submission_check_output(s, path, true, option ? option->line : BATCH_COMMAND_LINE);
    }
}

static int await_end(struct batch_client *client, struct job_id id)
{
    fflush(stdout);
    struct error err;
    AUTO_JSON json_t *failed = batch_client_await_end(client, id, &err);
    if (!failed)
        return slurm_fail(&err);
    int64_t code = json_is_integer(json_object_get(failed, "signal"))
                       ? 1
                       : json_get_integer(failed, "exit_code", 1);
    return json_object_size(failed) ? (int)MAX(code, 1) : 0;
}

static int send_job(struct batch_client *client, const struct batch_options *options,
                    struct message *message)
{
    struct job_id id;
    struct error err;
    if (batch_submission_send(client, message, &id, &err) < 0) {
        error_wrap(&err, "Batch job submission failed");
        return slurm_fail(&err);
    }
    if (!batch_option_find(options, "quiet"))
        printf("%s%" PRId64 "\n",
               batch_option_find(options, "parsable") ? "" : "Submitted batch job ", id.number);
    return batch_option_find(options, "wait") ? await_end(client, id) : 0;
}

int slurm_sbatch(struct batch_client *client, int argc, char **argv)
{
    AUTO_SUBMISSION struct batch_submission s;
    AUTO_OPTIONS struct batch_options given = {0};
    struct error err;
    if (batch_submission_open(&s, client, &err) < 0)
        return slurm_fail(&err);
    char **operands =
        argv + slurm_options_parse(&given, SLURM_SBATCH, argc, argv, BATCH_COMMAND_LINE, &s.diags);
    if (s.diags.error_count && batch_diagnostics_show(&slurm_dialect, &s.diags) < 0)
        return BATCH_MISUSED;
    if (read_script(&s, &given, operands, &err) < 0)
        return slurm_fail(&err);

    struct slurm_extras extras;
    bool malformed = plan_script(&s, &extras, client, &given) < 0;
    if (!s.diags.error_count)
        check_outputs(&s, client);
    batch_submission_lint(&s, false);
    AUTO_MESSAGE struct message message = {0};
    int status = slurm_submission_compose(&s, &extras, client, &message);
    if (status)
        return malformed ? SLURM_EXIT_MISUSED : status;
    return batch_option_find(&s.job.options, "test-only")
               ? slurm_submission_test(client, &message)
               : send_job(client, &s.job.options, &message);
}

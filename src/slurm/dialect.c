/* What the shared code asks of Slurm. */
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/exit.h"
#include "batch/lint.h"
#include "batch/outputs.h"
#include "batch/script.h"
#include "batch/signals.h"
#include "slurm/job.h"
#include "slurm/notation.h"
#include "slurm/paths.h"
#include "slurm/plan.h"
#include "slurm/step_options.h"
#include "slurm/variables.h"

static json_t *describe_array(const char *array)
{
    size_t count = 0;
    AUTO_FREE int *indexes = array ? array_parse(array, &count, NULL) : NULL;
    if (!indexes)
        return NULL;
    /* Slurm tells the step only of a single range that has one. */
    int step = count > 1 && strchr(array, ':') && !strchr(array, ',') ? indexes[1] - indexes[0] : 1;
    return json_pack("{sI si si si}", "count", (json_int_t)count, "least", indexes[0], "most",
                     indexes[count - 1], "step", step);
}

static void add_tags(const struct batch_plan *plan, json_t *tags)
{
    json_t *options = json_object();
    for (size_t i = 0; i < plan->options.count; i++) {
        const struct batch_option *option = &plan->options.items[i];
        if (slurm_option_schedules(option->name))
            json_object_set_new(options, option->name, json_from_bytes(option->value));
    }
    const struct batch_demand *demand = &plan->resources.demand;
    struct batch_totals totals = batch_resources_totals(&plan->resources);
    int64_t nodes = totals.tasks - (plan->resources.chunk_count && !plan->resources.chunks->slots);
    json_object_update_new(
        tags,
        json_pack("{sI sI sb so sb so*}", "hosts", (json_int_t)nodes, "tasks",
                  (json_int_t)totals.slots, "counts_tasks",
                  demand->tasks || demand->tasks_per_host || demand->gpus_per_task, "options",
                  options, "interactive", plan->interactive, "array", describe_array(plan->array)));
}

static const char *first_host(const struct batch_job *job)
{
    return json_get_string(json_array_get(job->tasks, 0), "host", "");
}

static void describe_start(const struct batch_job *job, struct batch_start *start)
{
    const struct batch_options *options = &job->options;
    const char *shell = getenv("SHELL"), *mode = batch_option_value(options, "open-mode");
    const char *arguments = batch_option_value(options, "arguments"),
               *input = batch_option_value(options, "input");
    struct label user = account_label(geteuid());
    *start = (struct batch_start){
        .input = input ? slurm_job_path(job, input, user.text, first_host(job)) : NULL,
        .appends = mode ? strchr("aA", *mode) != NULL : batch_is_restart(),
        .makes_folders = true,
        .shell = xstrdup(shell && *shell ? shell : "/bin/sh"),
        .reads_profile = batch_option_find(options, "get-user-env"),
    };
    IGNORE(batch_words_split(arguments ? arguments : "", &start->arguments, NULL));
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++)
        start->outputs[stream] =
            slurm_job_path(job, slurm_job_pattern(job, stream), user.text, first_host(job));
}

/* Unless each member is to send its own, an array's first speaks for its start, and its last for
 * its end. */
static const char *news_of(const struct batch_job *job, enum batch_event event, int wait_status)
{
    const char *list = batch_option_value(&job->options, "mail-type");
    int events = MAX(list ? slurm_mail_events(list) : 0, 0);
    int64_t speaker = json_get_integer(json_object_get(job->tags, "array"),
                                       event == BATCH_BEGUN ? "least" : "most", NO_INDEX);
    bool speaks = speaker == job->id.index || (events & SLURM_MAIL_EACH_MEMBER);
    if (event == BATCH_BEGUN)
        return speaks && (events & SLURM_MAIL_BEGIN) ? "Began" : NULL;
    if (event == BATCH_ABORTED)
        return (events & SLURM_MAIL_TIME_LIMIT) && batch_job_is_out_of_time(job)
                   ? "Reached time limit"
                   : NULL;
    if (wait_status && (events & SLURM_MAIL_FAIL))
        return "Failed";
    return speaks && (events & SLURM_MAIL_END) ? "Ended" : NULL;
}

static bool compose_mail(const struct batch_job *job, enum batch_event event, int wait_status,
                         struct batch_letter *letter)
{
    const char *news = news_of(job, event, wait_status);
    if (!news)
        return false;
    letter->addresses = batch_option_value(&job->options, "mail-user");
    text_addf(&letter->subject, "Slurm Job_id=%s %s", slurm_id_label(job->id).text, news);
    if (event == BATCH_ENDED)
        text_addf(&letter->subject, ", ExitCode %d", exit_code_of(wait_status));
    text_add(&letter->body, "Name=");
    text_add_printable(&letter->body, job->name);
    text_addf(&letter->body, "\nBatchHost=%s\n'scontrol show job %s' says more.\n", first_host(job),
              slurm_id_label(job->id).text);
    return true;
}

static void explain_abort(const struct batch_job *job, struct text *line)
{
    text_addf(line, "slurmstepd: error: *** JOB %" PRId64 " ON %s CANCELLED AT %s%s ***\n",
              slurm_id_number(job->id), first_host(job), slurm_moment_label(clock_wall_ms()).text,
              batch_job_is_out_of_time(job) ? " DUE TO TIME LIMIT" : "");
}

/* Judges the options of an srun, as far as they can be read with no variable expanded. */
static void check_line(const char *text, int line, struct batch_diagnostics *diags)
{
    const char *rest = batch_find_word(text, "srun");
    AUTO_STRINGS struct strings words = {0};
    strings_add(&words, "srun");
    if (!rest || !batch_words_split(rest, &words, NULL))
        return;
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics own = {0};
    slurm_options_parse(&options, SLURM_SRUN, (int)words.count, words.items, BATCH_COMMAND_LINE,
                        &own);
    slurm_options_judge(&options, SLURM_SRUN, &own);
    const char *mpi = batch_option_value(&options, "mpi");
    if (mpi && !strchr(mpi, '$'))
        slurm_step_check_mpi(&options, &own);
    for (size_t i = 0; i < own.errors.count; i++)
        batch_warn(diags, line, "srun will fail: %s", own.errors.items[i]);
}

const struct batch_dialect slurm_dialect = {
    .name = "slurm",
    .submit_command = "sbatch",
    .nodes_command = "sinfo -N",
    .task_command = "srun",
    .error_prefix = "error: ",
    .gpu_option = "--gres=gpu:1",
    .option_schedules = slurm_option_schedules,
    .option_is_stored = slurm_option_is_stored,
    .add_tags = add_tags,
    .add_variables = slurm_variables_at_start,
    .describe_start = describe_start,
    .compose_mail = compose_mail,
    .explain_abort = explain_abort,
    .check_line = check_line,
    .task_variable_prefix = "SLURM_STEP",
    .pid_variable = "SLURM_TASK_PID",
};

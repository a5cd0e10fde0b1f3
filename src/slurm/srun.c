/* srun: a step inside the job that calls it, or else a new job that has this one step. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "batch/host.h"
#include "batch/login.h"
#include "batch/spawn.h"
#include "batch/spool.h"
#include "launch/command.h"
#include "slurm/commands.h"
#include "slurm/notation.h"
#include "slurm/step_table.h"
#include "slurm/step_tasks.h"
#include "slurm/submit.h"

/* srun executes itself again inside a job, with the same words after one of these. */
#define IN_OWN_JOB "--gpulot-in-own-job"
#define IN_NAMED_JOB "--gpulot-in-named-job"

#define NOT_SLURMS "that job did not come from sbatch or salloc; use 'gpulot exec'"

#define PAUSE_LEAST_MS 10
#define PAUSE_MOST_MS 250

static int await_room(struct slurm_placed_step *placed, struct slurm_use *got, struct error *err)
{
    const struct slurm_step_request *request = &placed->step->request;
    int64_t id = slurm_id_number(placed->job->id);
    AUTO_FREE struct slurm_use *unused = xcalloc(placed->node_count, sizeof *unused);
    if (request->tasks > request->nodes * SLURM_TASKS_PER_NODE_MOST)
        return error_set(err, ERROR_REFUSED, "a step has at most %d tasks on each node",
                         SLURM_TASKS_PER_NODE_MOST);
    if (!slurm_step_place(request, placed->nodes, unused, placed->node_count, got)) {
        struct slurm_step_request cardless = *request;
        cardless.gpus = cardless.gpus_per_node = cardless.gpus_per_task = 0;
        cardless.unsuited = NULL;
        bool lacks_cards =
            slurm_step_place(&cardless, placed->nodes, unused, placed->node_count, got);
        return error_set(
            err, ERROR_REFUSED,
            "Unable to create step for job %" PRId64
            ": More %s requested than permitted, for %" PRId64 " task%s on %" PRId64 " node%s",
            id,
            !lacks_cards        ? "processors"
            : request->unsuited ? "GPUs of that kind"
                                : "GPUs",
            request->tasks, plural(request->tasks), request->nodes, plural(request->nodes));
    }
    bool is_quiet = batch_option_find(placed->options, "quiet");
    for (int64_t pause_ms = PAUSE_LEAST_MS;; pause_ms = MIN(2 * pause_ms, PAUSE_MOST_MS)) {
        int entered = slurm_step_table_enter(placed->table, request, placed->nodes,
                                             placed->node_count, got, &placed->number, err);
        if (entered > 0 && pause_ms > PAUSE_LEAST_MS && !is_quiet)
            log_notice("Step created for job %" PRId64, id);
        if (entered)
            return MIN(entered, 0);
        if (batch_option_find(placed->options, "immediate"))
            return error_set(err, ERROR_BUSY,
                             "Unable to create step for job %" PRId64 ": Requested nodes are busy",
                             id);
        if (pause_ms == PAUSE_LEAST_MS && !is_quiet)
            log_notice("Job %" PRId64 " step creation temporarily disabled, retrying (Requested "
                       "nodes are busy); with --overlap it would share them",
                       id);
        clock_sleep_ms(pause_ms);
    }
}

/* For a step that names a type or a size: marks those of each node's cards that are not such. */
static int find_unsuited(struct slurm_step *step, const struct batch_node *nodes, size_t count,
                         struct error *err)
{
    if (!step->cards.types.count && !step->cards.vram.mib)
        return 0;
    AUTO_CLIENT struct batch_client client;
    AUTO_JSON json_t *listed = batch_client_open(&client, &slurm_dialect, true, err) < 0
                                   ? NULL
                                   : batch_client_nodes(&client, err);
    if (!listed)
        return -1;
    AUTO_HOSTS struct batch_hosts hosts = {0};
    batch_hosts_read(&hosts, listed, &client.config->pbs);
    step->request.unsuited = xcalloc(count, sizeof *step->request.unsuited);
    for (size_t i = 0; i < count; i++) {
        for (size_t place = 0; place < nodes[i].gpu_count; place++) {
            if (!batch_hosts_card_suits(&hosts, nodes[i].name, nodes[i].indexes[place],
                                        &step->cards.types, step->cards.vram.mib))
                step->request.unsuited[i] |= UINT64_C(1) << place;
        }
    }
    return 0;
}

/* Only the job's first host has the table of steps, so srun runs there. */
static int run_on_first_host(const json_t *manifest, const struct batch_options *options,
                             char *const *words)
{
    AUTO_STRINGS struct strings command = {0};
    strings_add(&command, "srun");
    while (*words)
        strings_add(&command, *words++);
    AUTO_FREE char *environment = batch_spool_path(BATCH_ENVIRONMENT_FILE);
    AUTO_JSON json_t *details = json_pack("{sb}", "reads_input", true);
    struct batch_task task = {
        json_get_string(json_array_get(json_object_get(manifest, "tasks"), 0), "host", ""),
        .details = details};
    struct batch_spawn spawn = {&slurm_dialect,
                                job_id_of_key(manifest, "id"),
                                environment,
                                command.items,
                                .passes_user_signals = true,
                                .has_terminal =
                                    batch_option_find(options, "pty") && isatty(STDIN_FILENO)};
    struct error err;
    if (batch_spawn_run(&spawn, &task, 1, &err) < 0)
        return slurm_fail(&err);
    return task.wait_status == UNKNOWN ? 1 : exit_code_of(task.wait_status);
}

static int run_step(const json_t *manifest, struct batch_options *options, char *const *command)
{
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &slurm_dialect, manifest);
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = slurm_job_nodes(&job, &count);
    AUTO_FREE struct slurm_use *got = xcalloc(count, sizeof *got);
    AUTO_STEP struct slurm_step step = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    slurm_options_judge(options, SLURM_SRUN, &diags);
    slurm_step_read(&step, options, nodes, count, &diags);
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0)
        return 1;

    struct error err;
    if (find_unsuited(&step, nodes, count, &err) < 0)
        return slurm_fail(&err);
    const char *directory = batch_option_value(options, "chdir");
    if (directory && chdir(directory) < 0) {
        error_errno(&err, errno, "--chdir: %s", directory);
        return slurm_fail(&err);
    }
    if (directory) {
        AUTO_FREE char *whole = getcwd(NULL, 0);
        setenv("PWD", whole ? whole : directory, true);
    }
    const char *address =
        json_get_string(json_object_get(manifest, "rendezvous"), "address", "127.0.0.1");
    struct slurm_placed_step placed = {
        &step, options, &job, address, nodes, got, .node_count = count};
    if (batch_option_find(options, "test-only"))
        return 0;
    AUTO_CLOSE int table = placed.table = slurm_step_table_open(&err);
    return table < 0 || await_room(&placed, got, &err) < 0 ? slurm_fail(&err)
                                                           : slurm_step_run(&placed, command);
}

/* The job has been made to fit, and has given its warnings. Its variables say the rest. */
static void drop_job_options(struct batch_options *options)
{
    for (size_t i = options->count; i-- > 0;) {
        const struct batch_option *option = &options->items[i];
        if ((slurm_option_schedules(option->name) &&
             !string_equal(option->name, "cpus-per-task")) ||
            slurm_option_is_for_jobs(option->name) || slurm_option_is_ignored(option->name))
            batch_options_remove(options, option);
    }
}

/* `gpulot exec` gives the environment that the job had before its own command added to it. */
static int adopt_job_environment(struct error *err)
{
    AUTO_FREE char *path = batch_spool_path(BATCH_ENVIRONMENT_FILE);
    AUTO_TEXT struct text environment = {0};
    if (!path)
        return error_set(err, ERROR_REFUSED, NOT_SLURMS);
    if (file_read(path, MESSAGE_MAX_BYTES, &environment, err) < 0)
        return -1;
    AUTO_FREE char **entries = environment_vector(&environment);
    AUTO_STRINGS struct strings changes = {0};
    for (char **entry = entries; *entry; entry++) {
        if (!string_starts(*entry, "TERM="))
            strings_add(&changes, *entry);
    }
    batch_set_variables(&changes);
    return 0;
}

static void add_own_command(struct strings *words, const char *mark, char *const *argv)
{
    AUTO_FREE char *folder = batch_commands_folder(&slurm_dialect);
    strings_addf(words, "%s/srun", folder);
    strings_add(words, mark);
    while (*++argv)
        strings_add(words, *argv);
}

static int enter_job(struct job_id id, char *const *argv)
{
    AUTO_STRINGS struct strings words = {0};
    AUTO_FREE char *program = path_beside_program("gpulot");
    strings_add(&words, program);
    strings_add(&words, "exec");
    strings_add(&words, job_id_label(id).text);
    strings_add(&words, "--");
    add_own_command(&words, IN_NAMED_JOB, argv);
    return command_execute(program, words.items);
}

static int run_alone(const struct batch_options *given, char *const *argv, const char *program)
{
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    /* In another scheduler's job, such variables describe that job. */
    if (!getenv("SLURM_JOB_ID"))
        slurm_options_from_environment(&options, SLURM_SRUN, &diags);
    slurm_options_merge(&options, given, &diags);
    slurm_step_check_mpi(&options, &diags);
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0)
        return 1;
    struct error err;
    AUTO_CLIENT struct batch_client client;
    if (batch_client_open(&client, &slurm_dialect, true, &err) < 0)
        return slurm_fail(&err);
    AUTO_STRINGS struct strings words = {0};
    add_own_command(&words, IN_OWN_JOB, argv);
    return slurm_allocate(&client, SLURM_SRUN, &options, basename(program), words.items);
}

int slurm_srun(struct batch_client *client, int argc, char **argv)
{
    (void)client;
    bool in_own_job = argc > 1 && string_equal(argv[1], IN_OWN_JOB),
         in_named_job = argc > 1 && string_equal(argv[1], IN_NAMED_JOB);
    int marks = in_own_job || in_named_job;
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    char **command = argv + marks +
                     slurm_options_parse(&options, SLURM_SRUN, argc - marks, argv + marks,
                                         BATCH_COMMAND_LINE, &diags);
    const char *mpi = batch_option_value(&options, "mpi"),
               *named = batch_option_value(&options, "jobid");
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0)
        return BATCH_MISUSED;
    if (mpi && string_equal(mpi, "list"))
        return puts("MPI plugin types are...\n\tnone") < 0;

    struct error err;
    struct job_id id = NO_JOB;
    if (!*command) {
        log_notice("error: No command given to execute.");
        return 1;
    }
    if ((named && slurm_id_parse(named, &id, &err) < 0) ||
        (in_named_job && adopt_job_environment(&err) < 0))
        return slurm_fail(&err);
    /* A program that wants a job of its own clears SLURM_JOB_ID first. */
    AUTO_JSON json_t *manifest =
        named || getenv("SLURM_JOB_ID") ? batch_spool_manifest(NULL) : NULL;
    bool is_inside = json_object_get(json_object_get(manifest, "tags"), slurm_dialect.name) &&
                     (!named || job_id_equal(id, job_id_of_key(manifest, "id")));
    if (in_own_job)
        drop_job_options(&options);
    if (is_inside && json_get_integer(manifest, "rank", 0) > 0)
        return run_on_first_host(manifest, &options, argv + 1 + marks);
    if (is_inside)
        return run_step(manifest, &options, command);
    if (marks) {
        log_notice("error: " NOT_SLURMS);
        return 1;
    }
    return named ? enter_job(id, argv) : run_alone(&options, argv, *command);
}

#include "slurm/step_tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "batch/outputs.h"
#include "batch/spawn.h"
#include "batch/spool.h"
#include "slurm/commands.h"
#include "slurm/hostlist.h"
#include "slurm/notation.h"
#include "slurm/paths.h"
#include "slurm/variables.h"

/* The letters by which a pattern names a file for each task or node. */
#define TASK_LETTERS "tnN"

/* Those of the job's nodes that the step has, and its tasks. */
struct layout {
    const struct slurm_placed_step *placed;
    struct step_node {
        const struct batch_node *node;
        struct slurm_use use;
        struct text task_ids;
        int64_t started;
    } * nodes;
    size_t node_count;
    struct batch_task *tasks;
    size_t *node_of, task_count;
    char *directory;
    struct label user;
    bool has_terminal;
};

static void layout_clear(struct layout *layout)
{
    for (size_t i = 0; i < layout->node_count; i++)
        text_clear(&layout->nodes[i].task_ids);
    for (size_t i = 0; i < layout->task_count; i++)
        json_decref(layout->tasks[i].details);
    free(layout->nodes);
    free(layout->tasks);
    free(layout->node_of);
    free(layout->directory);
}

static const char *option_of(const struct layout *layout, const char *name)
{
    return batch_option_value(layout->placed->options, name);
}

static void lay_out(struct layout *layout)
{
    const struct slurm_placed_step *placed = layout->placed;
    AUTO_FREE struct slurm_use *uses = xcalloc(placed->node_count, sizeof *uses);
    layout->nodes = xcalloc(placed->node_count, sizeof *layout->nodes);
    for (size_t i = 0; i < placed->node_count; i++) {
        if (!placed->got[i].tasks)
            continue;
        uses[layout->node_count] = placed->got[i];
        layout->nodes[layout->node_count++] =
            (struct step_node){&placed->nodes[i], .use = placed->got[i]};
        layout->task_count += (size_t)placed->got[i].tasks;
    }
    layout->tasks = xcalloc(layout->task_count, sizeof *layout->tasks);
    layout->node_of = xcalloc(layout->task_count, sizeof *layout->node_of);
    slurm_step_number_tasks(uses, layout->node_count, placed->step->run_length, layout->node_of);
    for (size_t i = 0; i < layout->task_count; i++) {
        struct text *ids = &layout->nodes[layout->node_of[i]].task_ids;
        text_addf(ids, "%s%zu", ids->length ? "," : "", i);
    }
}

/* What keeps a task in its job, and to its cards, is passed on whatever --export says. */
static bool is_always_exported(const char *name)
{
    static const char *const patterns[] = {
        "SLURM*", "GPULOT_*",   "*_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PATH",
        "TMPDIR", "SCRATCHDIR", "PBS_JOBFS",         "XDG_*_HOME",        "HOME"};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static void apply_export(const char *list)
{
    AUTO_TEXT struct text wanted = {0};
    AUTO_STRINGS struct strings changes = {0};
    bool all = slurm_variables_export(list, &wanted);
    for (char **entry = environ; !all && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!is_always_exported(name))
            strings_add(&changes, name);
    }
    AUTO_FREE char **entries = environment_vector(&wanted);
    for (char **entry = entries; list && *entry; entry++)
        strings_add(&changes, *entry);
    batch_set_variables(&changes);
}

/* The tasks inherit these from us, on whichever host. */
static void set_step_variables(const struct layout *layout)
{
    static const char *const task_totals[] = {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS",
                                              "SLURM_NPROCS"};
    static const char *const node_totals[] = {"SLURM_STEP_NUM_NODES", "SLURM_NNODES"};
    AUTO_STRINGS struct strings changes = {0}, names = {0};
    AUTO_FREE int64_t *counts = xcalloc(layout->node_count, sizeof *counts);
    for (size_t i = 0; i < layout->node_count; i++) {
        strings_add(&names, layout->nodes[i].node->name);
        counts[i] = layout->nodes[i].use.tasks;
    }
    AUTO_FREE char *list = slurm_hostlist_compress(&names);
    AUTO_TEXT struct text repeats = {0};
    slurm_add_repeats(&repeats, counts, layout->node_count);
    strings_addf(&changes, "SLURM_STEP_ID=%" PRId64, layout->placed->number);
    strings_addf(&changes, "SLURM_STEPID=%" PRId64, layout->placed->number);
    strings_addf(&changes, "SLURM_STEP_NODELIST=%s", list);
    strings_addf(&changes, "SLURM_STEP_TASKS_PER_NODE=%s", repeats.data);
    strings_addf(&changes, "SLURM_TASKS_PER_NODE=%s", repeats.data);
    strings_addf(&changes, "SLURM_LAUNCH_NODE_IPADDR=%s", layout->placed->address);
    strings_addf(&changes, "SLURM_SRUN_COMM_HOST=%s", layout->placed->address);
    for (size_t i = 0; i < ARRAY_LEN(task_totals); i++)
        strings_addf(&changes, "%s=%zu", task_totals[i], layout->task_count);
    for (size_t i = 0; i < ARRAY_LEN(node_totals); i++)
        strings_addf(&changes, "%s=%zu", node_totals[i], layout->node_count);
    if (option_of(layout, "cpus-per-task"))
        environment_add_change(&changes, "SLURM_CPUS_PER_TASK", option_of(layout, "cpus-per-task"));
    if (option_of(layout, "job-name"))
        environment_add_change(&changes, "SLURM_JOB_NAME", option_of(layout, "job-name"));
    batch_set_variables(&changes);
}

static char *path_for(const struct layout *layout, const char *pattern, size_t task)
{
    size_t node = layout->node_of[task];
    const struct slurm_path_facts facts = {layout->placed->job,    layout->directory,
                                           layout->user.text,      layout->nodes[node].node->name,
                                           layout->placed->number, (int64_t)node,
                                           (int64_t)task};
    return slurm_path_of(&facts, pattern);
}

static bool appends(const struct layout *layout)
{
    const char *mode = option_of(layout, "open-mode");
    return mode ? strchr("aA", *mode) != NULL : batch_is_restart();
}

/* --output and the like take all, none, the number of one task, or a pattern. Without --error,
 * errors go where output does. */
static const char *stream_option(const struct layout *layout, const char *name)
{
    const char *value = option_of(layout, name);
    if (!value && string_equal(name, "error"))
        value = option_of(layout, "output");
    return value && strcasecmp(value, "all") != 0 ? value : NULL;
}

/* Returns whether the task has the stream that is ours. */
static bool describe_stream(const struct layout *layout, const char *name, const char *key,
                            size_t task, json_t *details)
{
    const char *value = stream_option(layout, name);
    bool is_one_task = value && batch_is_number(value),
         is_off = value && strcasecmp(value, "none") == 0;
    is_off = is_off || (is_one_task && strtoull(value, NULL, 10) != task) ||
             (layout->has_terminal && task > 0);
    AUTO_FREE char *path = is_off ? xstrdup("/dev/null")
                           : value && slurm_pattern_has(value, TASK_LETTERS)
                               ? path_for(layout, value, task)
                               : NULL;
    if (path)
        json_object_set_new(details, key, json_from_bytes(path));
    return !path;
}

/* A file that all tasks share is opened here, and takes the place of our own stream. */
static int open_shared(const struct layout *layout, const char *name, int stream, struct error *err)
{
    const char *value = stream_option(layout, name), *output = stream_option(layout, "output");
    if (!value || batch_is_number(value) || slurm_pattern_has(value, TASK_LETTERS))
        return 0;
    AUTO_FREE char *path = path_for(layout, value, 0);
    bool is_joined = stream == STDERR_FILENO && output && string_equal(value, output);
    AUTO_CLOSE int fd = is_joined                ? dup(STDOUT_FILENO)
                        : stream == STDIN_FILENO ? open(path, O_RDONLY | O_CLOEXEC)
                                                 : batch_output_open(path, appends(layout), true);
    return fd < 0 || dup2(fd, stream) < 0 ? error_errno(err, errno, "--%s: %s", name, path) : 0;
}

static bool has_input(void)
{
    struct stat input, nothing;
    return fstat(STDIN_FILENO, &input) == 0 &&
           !(S_ISCHR(input.st_mode) && stat("/dev/null", &nothing) == 0 &&
             input.st_rdev == nothing.st_rdev);
}

static json_t *describe_task(struct layout *layout, size_t task, bool with_input)
{
    struct step_node *on = &layout->nodes[layout->node_of[task]];
    int64_t local_id = on->started++;
    uint64_t cards = slurm_binding_apply(&layout->placed->step->binding, on->use.cards, local_id);
    AUTO_STRINGS struct strings variables = {0};
    strings_addf(&variables, "SLURM_PROCID=%zu", task);
    strings_addf(&variables, "SLURM_LOCALID=%" PRId64, local_id);
    strings_addf(&variables, "SLURM_NODEID=%zu", layout->node_of[task]);
    strings_addf(&variables, "SLURM_GTIDS=%s", on->task_ids.data);
    strings_addf(&variables, "SLURMD_NODENAME=%s", on->node->name);
    strings_addf(&variables, "SLURM_CPUS_ON_NODE=%" PRId64, on->use.cpus);
    environment_add_change(&variables, "SLURM_GPUS_ON_NODE",
                           on->use.cards ? integer_label(__builtin_popcountll(on->use.cards)).text
                                         : NULL);
    slurm_variables_add_cards(&variables, "SLURM_STEP_GPUS", on->node, cards);

    json_t *places = json_array();
    for (uint64_t left = cards; left; left &= left - 1)
        json_array_append_new(places, json_integer(__builtin_ctzll(left)));
    json_t *details = json_pack(
        "{so so sI sb}", "variables", json_from_strings(&variables), "cards", places, "target",
        (json_int_t)MIN(BATCH_FIRST_STEP + layout->placed->number, SIGNAL_TARGET_MAX), "appends",
        appends(layout));
    bool reads = describe_stream(layout, "input", "input", task, details);
    json_object_set_new(details, "reads_input", json_boolean(reads && with_input));
    describe_stream(layout, "output", "output", task, details);
    describe_stream(layout, "error", "errors", task, details);
    if (option_of(layout, "label") && !layout->has_terminal) {
        int width = (int)strlen(integer_label((int64_t)layout->task_count - 1).text);
        json_object_set_new(details, "label", json_sprintf("%*zu: ", width, task));
    }
    return details;
}

/* Neighbours that ended alike share a line. Returns the highest exit code. */
static int report_ends(const struct layout *layout, int errors)
{
    int highest = 0;
    for (size_t first = 0, last = 0; first < layout->task_count; first = ++last) {
        const struct batch_task *task = &layout->tasks[first];
        while (last + 1 < layout->task_count && layout->tasks[last + 1].host == task->host &&
               layout->tasks[last + 1].wait_status == task->wait_status)
            last++;
        int status = task->wait_status;
        highest = MAX(highest, status == UNKNOWN ? 1 : exit_code_of(status));
        AUTO_FREE char *which =
            last > first ? xasprintf("tasks %zu-%zu", first, last) : xasprintf("task %zu", first);
        AUTO_FREE char *how = status == UNKNOWN ? xstrdup("No exit status")
                              : WIFSIGNALED(status)
                                  ? xstrdup(strsignal(WTERMSIG(status)))
                                  : xasprintf("Exited with exit code %d", WEXITSTATUS(status));
        if (status)
            dprintf(errors, "srun: error: %s: %s: %s\n", task->host, which, how);
    }
    return highest;
}

static int check_binding(const struct layout *layout, struct error *err)
{
    for (const struct step_node *on = layout->nodes; on < layout->nodes + layout->node_count;
         on++) {
        for (int64_t local_id = 0; on->use.cards && local_id < on->use.tasks; local_id++) {
            if (!slurm_binding_apply(&layout->placed->step->binding, on->use.cards, local_id))
                return error_set(err, ERROR_REFUSED,
                                 "--gpu-bind leaves a task on %s with no card: the step has %d "
                                 "there, which count from 0",
                                 on->node->name, __builtin_popcountll(on->use.cards));
        }
    }
    return 0;
}

int slurm_step_run(const struct slurm_placed_step *placed, char *const *command)
{
    AUTO(layout_clear)
    struct layout layout = {placed, .directory = get_current_dir_name(),
                            .user = account_label(geteuid())};
    if (!layout.directory)
        layout.directory = xstrdup("/");
    layout.has_terminal = option_of(&layout, "pty") && isatty(STDIN_FILENO);
    if (option_of(&layout, "pty") && !layout.has_terminal)
        log_notice("warning: standard input is no terminal, so --pty does nothing");
    lay_out(&layout);

    struct error err;
    AUTO_CLOSE int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (check_binding(&layout, &err) < 0 || open_shared(&layout, "input", STDIN_FILENO, &err) < 0 ||
        open_shared(&layout, "output", STDOUT_FILENO, &err) < 0 ||
        open_shared(&layout, "error", STDERR_FILENO, &err) < 0)
        return slurm_fail(&err);
    bool with_input = has_input();
    for (size_t i = 0; i < layout.task_count; i++)
        layout.tasks[i] =
            (struct batch_task){layout.nodes[layout.node_of[i]].node->name, (int64_t)i,
                                .details = describe_task(&layout, i, with_input)};

    AUTO_FREE char *environment = batch_spool_path(BATCH_ENVIRONMENT_FILE);
    const char *kills = option_of(&layout, "kill-on-bad-exit");
    struct batch_spawn spawn = {&slurm_dialect,
                                placed->job->id,
                                environment,
                                command,
                                .time_limit_s = placed->step->time_limit_s,
                                .lock = placed->table,
                                .passes_user_signals = true,
                                .ends_at_failure = kills && !string_equal(kills, "0"),
                                .has_terminal = layout.has_terminal};
    apply_export(option_of(&layout, "export"));
    set_step_variables(&layout);
    if (batch_spawn_run(&spawn, layout.tasks, layout.task_count, &err) < 0)
        return slurm_fail(&err);
    if (spawn.timed_out)
        dprintf(errors,
                "srun: error: *** STEP %" PRId64 ".%" PRId64 " CANCELLED DUE TO TIME LIMIT ***\n",
                slurm_id_number(placed->job->id), placed->number);
    int status = report_ends(&layout, errors);
    return spawn.timed_out ? MAX(status, 1) : status;
}

#include "slurm/step_options.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/gres.h"
#include "slurm/notation.h"
#include "slurm/plan.h"
#include "slurm/resources.h"

/* In place of a line, for an option that came from the job's variables. */
#define INHERITED BATCH_STORED

void slurm_step_clear(struct slurm_step *step)
{
    strings_clear(&step->request.required);
    strings_clear(&step->request.excluded);
    free(step->request.unsuited);
    slurm_cards_clear(&step->cards);
}

void slurm_step_check_mpi(const struct batch_options *options, struct batch_diagnostics *diags)
{
    const struct batch_option *mpi = batch_option_find(options, "mpi");
    if (mpi && !string_equal(mpi->value, "none") && !string_equal(mpi->value, "list"))
        batch_refuse(diags, mpi->line,
                     "--mpi=%.40s is not supported, and each rank would run alone; start an MPI "
                     "program with mpirun, and any other with --mpi=none",
                     mpi->value);
}

static bool is_given(const struct batch_options *options, const char *name)
{
    const struct batch_option *option = batch_option_find(options, name);
    return option && option->line != INHERITED;
}

static void inherit(struct batch_options *options, struct batch_diagnostics *diags)
{
    static const char *const names[][2] = {
        {"cpus-per-task", "SRUN_CPUS_PER_TASK"},
        {"distribution", "SLURM_DISTRIBUTION"},
        {"error", "SLURM_STDERRMODE"},
        {"exact", "SLURM_EXACT"},
        {"export", "SRUN_EXPORT_ENV"},
        {"export", "SLURM_EXPORT_ENV"},
        {"gpu-bind", "SLURM_GPU_BIND"},
        {"gpus-per-node", "SLURM_GPUS_PER_NODE"},
        {"gpus-per-task", "SLURM_GPUS_PER_TASK"},
        {"input", "SLURM_STDINMODE"},
        {"kill-on-bad-exit", "SLURM_KILL_BAD_EXIT"},
        {"label", "SLURM_LABELIO"},
        {"mpi", "SLURM_MPI_TYPE"},
        {"nodes", "SLURM_JOB_NUM_NODES"},
        {"nodes", "SLURM_NNODES"},
        {"ntasks", "SLURM_NTASKS"},
        {"ntasks", "SLURM_NPROCS"},
        {"ntasks-per-gpu", "SLURM_NTASKS_PER_GPU"},
        {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
        {"open-mode", "SLURM_OPEN_MODE"},
        {"output", "SLURM_STDOUTMODE"},
        {"overcommit", "SLURM_OVERCOMMIT"},
        {"overlap", "SLURM_OVERLAP"},
    };
    bool names_cards = is_given(options, "gres") || is_given(options, "gpus") ||
                       is_given(options, "gpus-per-node") || is_given(options, "gpus-per-task");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *name = names[i][0], *value = getenv(names[i][1]);
        if (value && *value && !string_equal(value, "0") && strcasecmp(value, "no") != 0 &&
            !batch_option_find(options, name) && !(names_cards && strstr(name, "gpus-")))
            batch_options_set(options, name, value, INHERITED, diags);
    }
}

static void read_hosts(struct strings *hosts, const char *name, const struct batch_options *options,
                       const struct batch_node *nodes, size_t count,
                       struct batch_diagnostics *diags)
{
    AUTO_STRINGS struct strings given = {0};
    IGNORE(slurm_option_hosts(options, name, &given, diags));
    for (size_t i = 0; i < given.count; i++) {
        size_t place = 0;
        while (place < count && !batch_same_host(nodes[place].name, given.items[i]))
            place++;
        if (place < count)
            strings_add(hosts, nodes[place].name);
        else if (string_equal(name, "nodelist"))
            batch_refuse(diags, BATCH_COMMAND_LINE,
                         "--nodelist: %.80s is not one of the job's nodes", given.items[i]);
    }
}

static void read_nodes(struct slurm_step_request *request, const struct batch_options *options,
                       const struct batch_node *nodes, size_t count,
                       struct batch_diagnostics *diags)
{
    read_hosts(&request->required, "nodelist", options, nodes, count, diags);
    read_hosts(&request->excluded, "exclude", options, nodes, count, diags);
    int64_t relative = 0, least = 1, most = (int64_t)count;
    slurm_option_count(options, "relative", 0, &relative, diags);
    for (size_t i = 0; i < MIN((size_t)relative, count); i++) {
        if (!strings_contain(&request->excluded, nodes[i].name))
            strings_add(&request->excluded, nodes[i].name);
    }
    const struct batch_option *option = batch_option_find(options, "nodes");
    struct error err;
    if (option && slurm_node_range_parse(option->value, &least, &most, &err) < 0)
        slurm_option_refuse(option, &err, diags);
    int64_t usable = (int64_t)count - (int64_t)request->excluded.count;
    if (is_given(options, "nodes") ? least > usable : usable < 1)
        batch_refuse(diags, BATCH_COMMAND_LINE,
                     "Only allocated %" PRId64 " nodes asked for %" PRId64, usable, least);
    request->nodes = MAX(MIN(most, usable), 1);
    /* A number of tasks that the job passes on is for all of its nodes. */
    if (!is_given(options, "nodes") && request->required.count &&
        (is_given(options, "ntasks") || !batch_option_find(options, "ntasks")))
        request->nodes = (int64_t)request->required.count;
    if (batch_option_find(options, "relative"))
        for (size_t i = (size_t)relative; i < MIN((size_t)(relative + request->nodes), count); i++)
            strings_add(&request->required, nodes[i].name);
}

static void settle_tasks(struct slurm_step_request *request, const struct batch_options *options,
                         struct batch_diagnostics *diags)
{
    if (!request->tasks)
        request->tasks = request->nodes * MAX(request->tasks_per_node, 1);
    if (request->tasks < request->nodes) {
        batch_warn(diags, is_given(options, "nodes") ? BATCH_COMMAND_LINE : INHERITED,
                   "can't run %" PRId64 " processes on %" PRId64
                   " nodes, setting nnodes to %" PRId64,
                   request->tasks, request->nodes, request->tasks);
        request->nodes = request->tasks;
    }
    if (request->tasks_per_node && request->tasks > request->tasks_per_node * request->nodes) {
        const struct batch_option *option = batch_option_find(options, "ntasks-per-node");
        batch_warn(diags, option ? option->line : BATCH_COMMAND_LINE,
                   "can't honor --ntasks-per-node set to %" PRId64 ", since there are %" PRId64
                   " tasks on %" PRId64 " nodes; give --ntasks too",
                   request->tasks_per_node, request->tasks, request->nodes);
        request->tasks_per_node = 0;
    }
}

static void read_cards(struct slurm_step *step, const struct batch_options *options,
                       struct batch_diagnostics *diags)
{
    struct slurm_cards *cards = &step->cards;
    IGNORE(slurm_cards_read(cards, options, diags));
    /* Counts of cards that are given here say more than the job's number of tasks. */
    if ((cards->total && cards->per_task) || is_given(options, "ntasks-per-gpu")) {
        if (!is_given(options, "ntasks") && (cards->total || cards->per_node))
            step->request.tasks = 0;
        if (!is_given(options, "ntasks-per-node"))
            step->request.tasks_per_node = 0;
        IGNORE(
            slurm_cards_settle(cards, &step->request.tasks, &step->request.tasks_per_node, diags));
    }
    step->request.gpus = cards->total;
    step->request.gpus_per_node = cards->per_node;
    step->request.gpus_per_task = cards->per_task;
    step->request.declines_gpus = cards->declined;
    step->binding = (struct slurm_binding){.cards_per_task = cards->per_task,
                                           .tasks_per_card = cards->tasks_per_gpu};
    const struct batch_option *binding = batch_option_find(options, "gpu-bind");
    struct error err;
    if (binding && slurm_binding_parse(binding->value, &step->binding, &err) < 0)
        slurm_option_refuse(binding, &err, diags);
}

static void read_others(struct slurm_step *step, const struct batch_options *options,
                        struct batch_diagnostics *diags)
{
    for (size_t place = 0; place < options->count; place++) {
        const struct batch_option *option = &options->items[place];
        const char *name = option->name, *value = option->value;
        struct error err;
        if ((string_equal(name, "distribution") &&
             slurm_distribution_parse(value, &step->run_length, &err) < 0) ||
            (string_equal(name, "time") &&
             slurm_time_parse(value, &step->time_limit_s, &err) < 0) ||
            (string_equal(name, "open-mode") && slurm_open_mode_check(value, &err) < 0) ||
            (string_starts(name, "mem") && slurm_option_schedules(name) &&
             slurm_size_parse(value, &(int64_t){0}, &err) < 0))
            slurm_option_refuse(option, &err, diags);
        if (slurm_option_is_for_jobs(name))
            batch_warn(diags, option->line, "--%s is for a new job, and does nothing inside one",
                       name);
    }
}

/* A step's memory is not counted, but it cannot be more than the job's. */
static void check_memory(const struct batch_options *options, const struct batch_node *nodes,
                         size_t count, struct batch_diagnostics *diags)
{
    const struct batch_option *option = batch_option_find(options, "mem");
    int64_t mib = 0, most_mib = 0;
    for (size_t i = 0; i < count; i++)
        most_mib = MAX(most_mib, nodes[i].ram_mib);
    if (option && most_mib && slurm_size_parse(option->value, &mib, NULL) == 0 && mib > most_mib)
        batch_refuse(diags, option->line,
                     "Memory specification can not be satisfied: the job has %s on a node",
                     slurm_size_label(most_mib).text);
}

void slurm_step_read(struct slurm_step *step, struct batch_options *options,
                     const struct batch_node *nodes, size_t count, struct batch_diagnostics *diags)
{
    struct slurm_step_request *request = &step->request;
    inherit(options, diags);
    slurm_step_check_mpi(options, diags);
    slurm_option_count(options, "ntasks", 1, &request->tasks, diags);
    slurm_option_count(options, "ntasks-per-node", 1, &request->tasks_per_node, diags);
    slurm_option_count(options, "cpus-per-task", 1, &request->cpus_per_task, diags);
    request->exact = request->cpus_per_task || batch_option_find(options, "exact") ||
                     batch_option_find(options, "exclusive");
    request->overlaps = batch_option_find(options, "overlap");
    request->overcommits = batch_option_find(options, "overcommit");
    read_nodes(request, options, nodes, count, diags);
    read_cards(step, options, diags);
    read_others(step, options, diags);
    check_memory(options, nodes, count, diags);
    settle_tasks(request, options, diags);
}

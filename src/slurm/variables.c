#include "slurm/variables.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "slurm/job.h"
#include "slurm/notation.h"

/* Reads up to a comma that is outside quotes, and drops the quotes around a whole item. */
static const char *read_item(const char *list, struct text *item)
{
    bool is_quoted = *list == '\'' || *list == '"';
    for (char quote = '\0'; *list && (quote || *list != ','); list++) {
        bool is_quote = *list == quote || (!quote && (*list == '\'' || *list == '"'));
        quote = (char)(!is_quote ? quote : quote ? '\0' : *list);
        if (!is_quote || !is_quoted)
            text_add_bytes(item, list, 1);
    }
    return list + (*list == ',');
}

bool slurm_variables_export(const char *list, struct text *environment)
{
    bool all = !list || !*list;
    AUTO_STRINGS struct strings changes = {0};
    while (list && *list) {
        AUTO_TEXT struct text item = {0};
        list = read_item(list, &item);
        const char *name = text_get(&item);
        if (strcasecmp(name, "all") == 0)
            all = true;
        else if (strchr(name, '=') && *name != '=')
            strings_add(&changes, name);
        else if (getenv(name))
            environment_add_change(&changes, name, getenv(name));
    }
    if (all)
        environment_capture(environment);
    environment_change(environment, &changes);
    return all;
}

void slurm_variables_forget_job(struct strings *changes)
{
    /* These are the user's own settings for the commands. */
    static const char *const settings[] = {"SLURM_ACCOUNT",    "SLURM_CONF",      "SLURM_MPI_TYPE",
                                           "SLURM_OVERLAP",    "SLURM_PARTITION", "SLURM_QOS",
                                           "SLURM_TIME_FORMAT"};
    for (char **entry = environ; getenv("SLURM_JOB_ID") && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if ((string_starts(name, "SLURM_") || string_starts(name, "SLURMD_")) &&
            string_index(settings, ARRAY_LEN(settings), name) < 0)
            strings_add(changes, name);
    }
}

static void add_identity(const struct batch_job *job, struct strings *changes)
{
    strings_addf(changes, "SLURM_JOB_ID=%" PRId64, slurm_id_number(job->id));
    strings_addf(changes, "SLURM_JOBID=%" PRId64, slurm_id_number(job->id));
    strings_addf(changes, "SLURM_JOB_NAME=%s", job->name);
    strings_addf(changes, "SLURM_JOB_PARTITION=%s", json_get_string(job->tags, "queue", ""));
    strings_addf(changes, "SLURM_JOB_USER=%s", account_label(geteuid()).text);
    strings_addf(changes, "SLURM_JOB_UID=%u", geteuid());
    strings_addf(changes, "SLURM_JOB_GID=%u", getegid());
    strings_addf(changes, "SLURM_CLUSTER_NAME=%s", job->server);
    strings_addf(changes, "SLURM_SUBMIT_DIR=%s", job->directory);
    environment_add_change(changes, "SLURM_SUBMIT_HOST", job->submit_host);

    const char *attempt = getenv("GPULOT_ATTEMPT");
    int64_t restarts = attempt ? strtoll(attempt, NULL, 10) - 1 : 0;
    environment_add_change(changes, "SLURM_RESTART_COUNT",
                           restarts > 0 ? integer_label(restarts).text : NULL);
    if (job->id.index == NO_INDEX)
        return;
    const json_t *array = json_object_get(job->tags, "array");
    strings_addf(changes, "SLURM_ARRAY_JOB_ID=%" PRId64, job->id.number);
    strings_addf(changes, "SLURM_ARRAY_TASK_ID=%d", job->id.index);
    strings_addf(changes, "SLURM_ARRAY_TASK_COUNT=%" PRId64, json_get_integer(array, "count", 1));
    strings_addf(changes, "SLURM_ARRAY_TASK_MIN=%" PRId64, json_get_integer(array, "least", 0));
    strings_addf(changes, "SLURM_ARRAY_TASK_MAX=%" PRId64, json_get_integer(array, "most", 0));
    strings_addf(changes, "SLURM_ARRAY_TASK_STEP=%" PRId64, json_get_integer(array, "step", 1));
}

/* srun reads several of these as its own options. */
static void add_options(const struct batch_job *job, struct strings *changes)
{
    static const char *const names[][2] = {
        {"account", "SLURM_JOB_ACCOUNT"},
        {"cpus-per-gpu", "SLURM_CPUS_PER_GPU"},
        {"cpus-per-task", "SLURM_CPUS_PER_TASK"},
        {"dependency", "SLURM_JOB_DEPENDENCY"},
        {"distribution", "SLURM_DISTRIBUTION"},
        {"gpu-bind", "SLURM_GPU_BIND"},
        {"gpus", "SLURM_GPUS"},
        {"gpus-per-node", "SLURM_GPUS_PER_NODE"},
        {"gpus-per-task", "SLURM_GPUS_PER_TASK"},
        {"mem", "SLURM_MEM_PER_NODE"},
        {"mem-per-cpu", "SLURM_MEM_PER_CPU"},
        {"mem-per-gpu", "SLURM_MEM_PER_GPU"},
        {"ntasks-per-gpu", "SLURM_NTASKS_PER_GPU"},
        {"ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
        {"open-mode", "SLURM_OPEN_MODE"},
        {"overcommit", "SLURM_OVERCOMMIT"},
        {"qos", "SLURM_JOB_QOS"},
        {"reservation", "SLURM_JOB_RESERVATION"},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *option = names[i][0], *value = batch_option_value(&job->options, option);
        value = value ? value : slurm_job_option(job, option); /* the partition's default */
        int64_t mib = 0;
        if (value && string_starts(option, "mem") && slurm_size_parse(value, &mib, NULL) == 0)
            strings_addf(changes, "%s=%" PRId64, names[i][1], mib);
        else if (value && string_equal(option, "open-mode"))
            strings_addf(changes, "%s=%c", names[i][1], *value | ' ');
        else if (value)
            environment_add_change(changes, names[i][1], *value ? value : "1");
    }
}

static void add_repeats(struct strings *changes, const char *name, const int64_t *numbers,
                        size_t count)
{
    AUTO_TEXT struct text list = {0};
    slurm_add_repeats(&list, numbers, count);
    environment_add_change(changes, name, text_get(&list));
}

static void add_allocation(const struct batch_job *job, const struct batch_node *nodes,
                           size_t count, struct strings *changes)
{
    AUTO_FREE char *list = slurm_nodes_list(nodes, count);
    strings_addf(changes, "SLURM_JOB_NODELIST=%s", list);
    strings_addf(changes, "SLURM_NODELIST=%s", list);
    strings_addf(changes, "SLURM_JOB_NUM_NODES=%zu", count);
    strings_addf(changes, "SLURM_NNODES=%zu", count);

    /* A job that gives no number of tasks has room for as many as its CPUs allow. */
    const char *given = slurm_job_option(job, "cpus-per-task");
    bool counts_tasks = json_get_bool(job->tags, "counts_tasks");
    int64_t cpus_per_task = MAX(given ? strtoll(given, NULL, 10) : 1, 1), total = 0;
    AUTO_FREE int64_t *cpus = xcalloc(count, sizeof *cpus), *tasks = xcalloc(count, sizeof *tasks);
    for (size_t i = 0; i < count; i++) {
        cpus[i] = nodes[i].cpus;
        tasks[i] = counts_tasks ? nodes[i].slots : MAX(cpus[i] / cpus_per_task, 1);
        total += tasks[i];
    }
    add_repeats(changes, "SLURM_JOB_CPUS_PER_NODE", cpus, count);
    add_repeats(changes, "SLURM_TASKS_PER_NODE", tasks, count);
    environment_add_change(changes, "SLURM_NTASKS",
                           counts_tasks ? integer_label(total).text : NULL);
    environment_add_change(changes, "SLURM_NPROCS",
                           counts_tasks ? integer_label(total).text : NULL);
}

void slurm_variables_add_cards(struct strings *changes, const char *name,
                               const struct batch_node *node, uint64_t cards)
{
    AUTO_TEXT struct text list = {0};
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (cards >> i & 1)
            text_addf(&list, "%s%d", list.length ? "," : "", node->indexes[i]);
    }
    environment_add_change(changes, name, list.data);
}

/* The script counts as a step of one task. */
static void add_own_node(const struct batch_job *job, struct strings *changes)
{
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = batch_job_nodes(job, &count);
    const struct batch_node *own = job->rank < count ? &nodes[job->rank] : NULL;
    if (!own || (job->rank == 0 && json_get_bool(job->tags, "interactive")))
        return;
    strings_addf(changes, "HOSTNAME=%s", own->name);
    strings_addf(changes, "SLURMD_NODENAME=%s", own->name);
    strings_addf(changes, "SLURM_CPUS_ON_NODE=%" PRId64, own->cpus);
    environment_add_change(changes, "SLURM_GPUS_ON_NODE",
                           own->gpu_count ? integer_label((int64_t)own->gpu_count).text : NULL);
    if (json_get_bool(job->tags, "interactive"))
        return;
    slurm_variables_add_cards(changes, "SLURM_JOB_GPUS", own, UINT64_MAX);
    strings_addf(changes, "SLURM_NODEID=%zu", job->rank);
    strings_add(changes, "SLURM_PROCID=0");
    strings_add(changes, "SLURM_LOCALID=0");
    strings_add(changes, "SLURM_GTIDS=0");
    strings_add(changes, "SLURM_TASK_PID=0"); /* until the script has started */
    strings_add(changes, "ENVIRONMENT=BATCH");
}

void slurm_variables_at_start(const struct batch_job *job, const char *spool,
                              struct strings *changes)
{
    (void)spool;
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = slurm_job_nodes(job, &count);
    add_identity(job, changes);
    add_options(job, changes);
    add_allocation(job, nodes, count, changes);
    add_own_node(job, changes);
}

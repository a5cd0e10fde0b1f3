/* scontrol show: jobs, nodes, partitions and lists of hosts. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "slurm/commands.h"
#include "slurm/format.h"
#include "slurm/hostlist.h"
#include "slurm/node_rows.h"
#include "slurm/scontrol.h"
#include "slurm/selection.h"

/* A table of these ends with a NULL name. One that a row lacks, with no `absent`, is left out. */
struct item {
    bool begins_line;
    const char *name, *key, *absent;
};

#define LINE(name, key, absent) \
    {                           \
        true, name, key, absent \
    }
#define THEN(name, key, absent)  \
    {                            \
        false, name, key, absent \
    }
#define NONE "(null)"

static const struct item job_items[] = {
    LINE("JobId", "raw_id", ""),
    THEN("ArrayJobId", "array", NULL),
    THEN("ArrayTaskId", "array_task_id", NULL),
    THEN("ArrayTaskThrottle", "throttle", NULL),
    THEN("JobName", "name", ""),
    LINE("UserId", "user_and_id", ""),
    THEN("GroupId", "group_and_id", ""),
    LINE("Priority", "priority", ""),
    THEN("Nice", "nice", ""),
    THEN("Account", "account", NONE),
    THEN("QOS", "qos", "normal"),
    LINE("JobState", "state", ""),
    THEN("Reason", "reason", ""),
    THEN("Dependency", "dependency", NONE),
    LINE("Requeue", "requeue", ""),
    THEN("Restarts", "restarts", ""),
    THEN("BatchFlag", "is_batch", ""),
    THEN("ExitCode", "exit_code", ""),
    LINE("RunTime", "used_long", ""),
    THEN("TimeLimit", "limit_long", "UNLIMITED"),
    LINE("SubmitTime", "submitted", ""),
    THEN("EligibleTime", "eligible", "Unknown"),
    LINE("StartTime", "start", "Unknown"),
    THEN("EndTime", "end", "Unknown"),
    LINE("Partition", "partition", ""),
    LINE("ReqNodeList", "required", NONE),
    THEN("ExcNodeList", "exclude", NONE),
    LINE("NodeList", "nodelist", ""),
    LINE("BatchHost", "batch_host", NULL),
    LINE("NumNodes", "nodes", ""),
    THEN("NumCPUs", "cpus", ""),
    THEN("NumTasks", "tasks", ""),
    THEN("CPUs/Task", "cpus-per-task", "1"),
    LINE("TRES", "tres", ""),
    LINE("MinCPUsNode", "cpus-per-task", "1"),
    THEN("MinMemoryNode", "mem", NULL),
    THEN("MinMemoryCPU", "mem-per-cpu", NULL),
    LINE("Features", "constraint", NONE),
    LINE("Reservation", "reservation", NULL),
    LINE("Command", "command", NONE),
    LINE("WorkDir", "directory", NONE),
    LINE("Comment", "comment", NULL),
    LINE("SystemComment", "explanation", NULL),
    LINE("StdErr", "stderr", NULL),
    LINE("StdIn", "stdin", NULL),
    LINE("StdOut", "stdout", NULL),
    LINE("TresPerJob", "gres_per_job", NULL),
    LINE("TresPerNode", "gres_per_node", NULL),
    LINE("TresPerTask", "gres_per_task", NULL),
    {0},
};

static const struct item node_items[] = {
    LINE("NodeName", "name", ""),
    LINE("CPUAlloc", "cpus_taken", ""),
    THEN("CPUEfctv", "cpus", ""),
    THEN("CPUTot", "cpus", ""),
    LINE("AvailableFeatures", "features", NONE),
    LINE("ActiveFeatures", "features", NONE),
    LINE("Gres", "gres", NONE),
    LINE("GresUsed", "gres_used", NULL),
    LINE("NodeAddr", "name", ""),
    THEN("NodeHostName", "name", ""),
    LINE("RealMemory", "ram", ""),
    THEN("AllocMem", "ram_taken", ""),
    LINE("State", "full_state", ""),
    LINE("Partitions", "partitions", ""),
    LINE("CfgTRES", "tres", ""),
    LINE("AllocTRES", "tres_taken", ""),
    LINE("Reason", "reason", NULL),
    {0},
};

static const struct item partition_items[] = {
    LINE("PartitionName", "partition", ""),
    LINE("Default", "is_default", ""),
    LINE("MaxTime", "limit_long", "UNLIMITED"),
    LINE("Nodes", "nodelist", ""),
    LINE("State", "", "UP"),
    THEN("TotalCPUs", "cpus", ""),
    THEN("TotalNodes", "nodes", ""),
    {0},
};

static void print_record(const struct item *items, const json_t *row, bool one_line)
{
    AUTO_TEXT struct text record = {0};
    for (const struct item *item = items; item->name; item++) {
        if (!item->absent && !json_is_string(json_object_get(row, item->key)))
            continue;
        text_separate(&record, item->begins_line && !one_line ? "\n   " : " ");
        text_addf(&record, "%s=", item->name);
        slurm_row_add_value(row, item->key, item->absent, &record);
    }
    printf("%s\n%s", record.data, one_line ? "" : "\n");
}

struct listing {
    bool one_line;
    size_t count;
};

static void print_job(json_t *row, const struct slurm_jobs *jobs, void *context)
{
    (void)jobs;
    struct listing *listing = context;
    if (json_object_get(row, "array_task_id"))
        json_object_set(row, "array", json_object_get(row, "array_job_id"));
    json_object_update_new(row, json_pack("{so so}", "user_and_id",
                                          json_sprintf("%s(%s)", json_get_string(row, "user", ""),
                                                       json_get_string(row, "uid", "")),
                                          "group_and_id",
                                          json_sprintf("%s(%s)", json_get_string(row, "group", ""),
                                                       json_get_string(row, "gid", ""))));
    print_record(job_items, row, listing->one_line);
    listing->count++;
}

static int show_jobs(struct batch_client *client, const char *id, bool one_line)
{
    AUTO_SLURM_SELECTION struct slurm_selection selection = {
        .with_ended = true,
        .ended_since_ms = (time(NULL) - client->config->pbs.keep_completed_s) * 1000};
    struct listing listing = {.one_line = one_line};
    struct error err;
    if ((id && slurm_selection_add(&selection, 'j', id, &err) < 0) ||
        slurm_selection_visit(&selection, client, print_job, &listing, &err) < 0)
        return slurm_fail(&err);
    if (!listing.count)
        fputs(id ? SLURM_NO_SUCH_JOB "\n" : "No jobs in the system\n", id ? stderr : stdout);
    return id && !listing.count;
}

static const json_t *find_row(const json_t *rows, const char *key, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (string_equal(json_get_string(json_array_get(rows, i), key, ""), name))
            return json_array_get(rows, i);
    }
    return NULL;
}

static void list_values(const json_t *rows, const char *key, struct strings *values)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        strings_add(values, json_get_string(json_array_get(rows, i), key, ""));
}

/* Tells each node of its partitions, and each partition of its nodes. */
static void relate(json_t *nodes, json_t *partitions)
{
    AUTO_STRINGS struct strings node_names = {0}, partition_names = {0};
    list_values(nodes, "name", &node_names);
    list_values(partitions, "partition", &partition_names);
    AUTO_FREE char *node_list = slurm_hostlist_compress(&node_names),
                   *partition_list = strings_join(&partition_names, ",");
    int64_t cpus = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        slurm_row_put(json_array_get(nodes, i), "partitions", partition_list);
        cpus += json_get_integer(json_array_get(nodes, i), "cpus" SLURM_NUMBER_SUFFIX, 0);
    }
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        slurm_row_put(json_array_get(partitions, i), "nodelist", node_list);
        slurm_row_put_number(json_array_get(partitions, i), "cpus", cpus);
        slurm_row_put_number(json_array_get(partitions, i), "nodes", (int64_t)node_names.count);
    }
}

static int show_site(struct batch_client *client, bool of_nodes, const char *list, bool one_line)
{
    struct error err;
    AUTO_STRINGS struct strings names = {0};
    AUTO_JSON json_t *nodes = slurm_node_rows(client, &err),
                     *partitions = slurm_partition_rows(client);
    if (!nodes || (list && slurm_hostlist_expand(list, &names, &err) < 0))
        return slurm_fail(&err);
    relate(nodes, partitions);
    const json_t *rows = of_nodes ? nodes : partitions;
    const char *key = of_nodes ? "name" : "partition";
    if (!list)
        list_values(rows, key, &names);
    for (size_t i = 0; i < names.count; i++) {
        const json_t *row = find_row(rows, key, names.items[i]);
        if (!row) {
            print_line("%s %s not found", of_nodes ? "Node" : "Partition", names.items[i]);
            return 1;
        }
        print_record(of_nodes ? node_items : partition_items, row, one_line);
    }
    return 0;
}

static int show_hosts(const char *kind, const char *list)
{
    AUTO_STRINGS struct strings hosts = {0};
    struct error err;
    if (slurm_hostlist_expand(list ? list : "", &hosts, &err) < 0)
        return slurm_fail(&err);
    if (!hosts.count) {
        log_notice("error: host list is empty");
        return 1;
    }
    if (slurm_word_is(kind, "hostnames", 5)) {
        for (size_t i = 0; i < hosts.count; i++)
            print_line("%s", hosts.items[i]);
        return 0;
    }
    if (strcasecmp(kind, "hostlistsorted") == 0)
        slurm_hostlist_sort(&hosts);
    AUTO_FREE char *compressed = slurm_hostlist_compress(&hosts);
    print_line("%s", compressed);
    return 0;
}

int slurm_show(struct batch_client *client, char *const *words, bool one_line)
{
    if (!*words || (words[1] && words[2]))
        return BATCH_MISUSED;
    AUTO_FREE char *kind = xstrndup(*words, strcspn(*words, "="));
    const char *name = strchr(*words, '=') ? strchr(*words, '=') + 1 : words[1];
    if (slurm_word_is(kind, "hostnames", 5))
        return show_hosts(kind, name ? name : getenv("SLURM_JOB_NODELIST"));
    if (slurm_word_is(kind, "hostlistsorted", 5))
        return show_hosts(kind, name);
    if (slurm_word_is(kind, "jobs", 1) || slurm_word_is(kind, "jobid", 1))
        return show_jobs(client, name, one_line);
    if (slurm_word_is(kind, "nodes", 1) || slurm_word_is(kind, "nodename", 1))
        return show_site(client, true, name, one_line);
    if (slurm_word_is(kind, "partitions", 1) || slurm_word_is(kind, "partitionname", 1))
        return show_site(client, false, name, one_line);
    log_notice("error: cannot show '%.80s'; there are job, node, partition, hostnames and hostlist",
               kind);
    return 1;
}

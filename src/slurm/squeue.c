/* squeue: the jobs that wait and run. */
#include <getopt.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "slurm/commands.h"
#include "slurm/format.h"
#include "slurm/selection.h"

#define USUAL_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define START_FORMAT "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"

static const struct slurm_column columns[] = {
    {"account", 'a', "Account", "ACCOUNT", "(null)", 0},
    {"raw_id", 'A', "JobID", "JOBID", NULL, 0},
    {"gres_per_node", 'b', "tres-per-node", "TRES_PER_NODE", "N/A", 0},
    {"batch_host", 'B', "BatchHost", "EXEC_HOST", "n/a", 0},
    {"cpus-per-task", 'c', "MinCpus", "MIN_CPUS", "1", 0},
    {"cpus", 'C', "NumCPUs", "CPUS", NULL, 0},
    {"", 'd', "MinTmpDisk", "MIN_TMP_DISK", "0", 0},
    {"nodes", 'D', "NumNodes", "NODES", NULL, 0},
    {"end", 'e', "EndTime", "END_TIME", "N/A", 0},
    {"dependency", 'E', "Dependency", "DEPENDENCY", "(null)", 0},
    {"constraint", 'f', "Feature", "FEATURES", "(null)", 0},
    {"array_job_id", 'F', "ArrayJobID", "ARRAY_JOB_ID", NULL, 0},
    {"group", 'g', "GroupName", "GROUP", NULL, 0},
    {"gid", 'G', "GroupID", "GROUP", NULL, 0},
    {"oversubscribe", 'h', "OverSubscribe", "OVER_SUBSCRIBE", NULL, 0},
    {"", 'H', "Sockets", "SOCKETS_PER_NODE", "*", 0},
    {"id", 'i', "JobArrayID", "JOBID", NULL, 0},
    {"", 'I', "Cores", "CORES_PER_SOCKET", "*", 0},
    {"name", 'j', "Name", "NAME", NULL, 0},
    {"", 'J', "Threads", "THREADS_PER_CORE", "*", 0},
    {"comment", 'k', "Comment", "COMMENT", "(null)", 0},
    {"array_task_id", 'K', "ArrayTaskID", "ARRAY_TASK_ID", "N/A", 0},
    {"limit", 'l', "TimeLimit", "TIME_LIMIT", "UNLIMITED", 0},
    {"left", 'L', "TimeLeft", "TIME_LEFT", "UNLIMITED", 0},
    {"least_ram", 'm', "MinMemory", "MIN_MEMORY", "0", 0},
    {"used", 'M', "TimeUsed", "TIME", NULL, 0},
    {"required", 'n', "ReqNodes", "REQ_NODES", NULL, 0},
    {"nodelist", 'N', "NodeList", "NODELIST", NULL, 0},
    {"command", 'o', "Command", "COMMAND", "(null)", 0},
    {"", 'O', "Contiguous", "CONTIGUOUS", "0", 0},
    {"priority", 'p', "Priority", "PRIORITY", NULL, 0},
    {"partition", 'P', "Partition", "PARTITION", NULL, 0},
    {"qos", 'q', "QOS", "QOS", "normal", 0},
    {"priority", 'Q', "PriorityLong", "PRIORITY", NULL, 0},
    {"reason", 'r', "Reason", "REASON", NULL, 0},
    {"nodelist_or_reason", 'R', "ReasonList", "NODELIST(REASON)", NULL, 0},
    {"start", 'S', "StartTime", "START_TIME", "N/A", 0},
    {"brief_state", 't', "StateCompact", "ST", NULL, 0},
    {"state", 'T', "State", "STATE", NULL, 0},
    {"user", 'u', "UserName", "USER", NULL, 0},
    {"uid", 'U', "UserID", "UID", NULL, 0},
    {"reservation", 'v', "Reservation", "RESERVATION", "(null)", 0},
    {"submitted", 'V', "SubmitTime", "SUBMIT_TIME", NULL, 0},
    {"wckey", 'w', "WCKey", "WCKEY", "(null)", 0},
    {"", 'W', "Licenses", "LICENSES", "(null)", 0},
    {"exclude", 'x', "ExcNodes", "EXC_NODES", NULL, 0},
    {"nice", 'y', "Nice", "NICE", NULL, 0},
    {"", 'Y', "SchedNodes", "SCHEDNODES", "(null)", 0},
    {"", 'z', "SCT", "S:C:T", "*:*:*", 0},
    {"directory", 'Z', "WorkDir", "WORK_DIR", "(null)", 0},
    {"is_batch", 0, "BatchFlag", "BATCH_FLAG", NULL, 0},
    {"cluster", 0, "Cluster", "CLUSTER", NULL, 0},
    {"cpus-per-task", 0, "cpus-per-task", "CPUS_PER_TASK", "1", 0},
    {"eligible", 0, "EligibleTime", "ELIGIBLE_TIME", NULL, 0},
    {"wait_status", 0, "exit_code", "EXIT_CODE", NULL, 0},
    {"gres_per_node", 0, "Gres", "TRES_PER_NODE", "N/A", 0},
    {"tasks", 0, "NumTasks", "TASKS", NULL, 0},
    {"requeue", 0, "Requeue", "REQUEUE", NULL, 0},
    {"restarts", 0, "RestartCnt", "RESTART_COUNT", NULL, 0},
    {"stderr", 0, "StdErr", "STDERR", "(null)", 0},
    {"stdin", 0, "StdIn", "STDIN", "(null)", 0},
    {"stdout", 0, "StdOut", "STDOUT", "(null)", 0},
    {"tres", 0, "tres", "TRES_ALLOC", NULL, 0},
    {"tres", 0, "tres-alloc", "TRES_ALLOC", NULL, 0},
    {"gres_per_job", 0, "tres-per-job", "TRES_PER_JOB", "N/A", 0},
    {"gres_per_task", 0, "tres-per-task", "TRES_PER_TASK", "N/A", 0},
    {0},
};

enum { ME = 256, START, NO_EFFECT, UNSUPPORTED };

static const struct option long_options[] = {
    {"account", 1, NULL, 'A'},
    {"all", 0, NULL, 'a'},
    {"array", 0, NULL, 'r'},
    {"clusters", 1, NULL, 'M'},
    {"format", 1, NULL, 'o'},
    {"Format", 1, NULL, 'O'},
    {"hide", 0, NULL, NO_EFFECT},
    {"iterate", 1, NULL, UNSUPPORTED},
    {"jobs", 2, NULL, 'j'},
    {"json", 0, NULL, UNSUPPORTED},
    {"local", 0, NULL, NO_EFFECT},
    {"long", 0, NULL, 'l'},
    {"me", 0, NULL, ME},
    {"name", 1, NULL, 'n'},
    {"noconvert", 0, NULL, NO_EFFECT},
    {"nodelist", 1, NULL, 'w'},
    {"noheader", 0, NULL, 'h'},
    {"partition", 1, NULL, 'p'},
    {"priority", 0, NULL, 'P'},
    {"qos", 1, NULL, 'q'},
    {"reservation", 1, NULL, 'R'},
    {"sort", 1, NULL, 'S'},
    {"start", 0, NULL, START},
    {"states", 1, NULL, 't'},
    {"steps", 2, NULL, UNSUPPORTED},
    {"user", 1, NULL, 'u'},
    {"users", 1, NULL, 'u'},
    {"verbose", 0, NULL, 'v'},
    {"yaml", 0, NULL, UNSUPPORTED},
    {0},
};

struct query {
    struct slurm_selection selection;
    struct slurm_format format;
    const char *letters, *names, *order; /* of --format, --Format and --sort */
    bool no_heading, is_long, of_starts;
    json_t *rows;
};

static void query_clear(struct query *query)
{
    slurm_selection_clear(&query->selection);
    slurm_format_clear(&query->format);
    json_decref(query->rows);
}

static int read_option(struct query *query, const struct batch_client *client, int letter,
                       struct error *err)
{
    if (letter == UNSUPPORTED || letter == 'i' || letter == 's')
        return error_set(err, ERROR_REFUSED,
                         "--iterate, --json, --steps and --yaml are not supported; see 'gpulot "
                         "top' and 'gpulot jobs --json'");
    if (letter == ME)
        return slurm_selection_add(&query->selection, 'u', client->user.text, err);
    if (letter < ME && strchr("AjnpqRtuw", letter))
        return optarg ? slurm_selection_add(&query->selection, letter, optarg, err) : 0;
    query->letters = letter == 'o' ? optarg : query->letters;
    query->names = letter == 'O' ? optarg : query->names;
    query->order = letter == 'S' ? optarg : query->order;
    query->no_heading = query->no_heading || letter == 'h';
    query->is_long = query->is_long || letter == 'l';
    query->of_starts = query->of_starts || letter == START;
    query->selection.each_member = query->selection.each_member || letter == 'r';
    return 0;
}

static int settle(struct query *query, const struct batch_client *client, struct error *err)
{
    struct slurm_selection *selection = &query->selection;
    if (query->of_starts && !selection->states.count)
        strings_add(&selection->states, "PENDING");
    for (size_t i = 0; i < selection->states.count; i++)
        selection->with_ended =
            selection->with_ended ||
            string_index((const char *const[]){"PENDING", "RUNNING", "COMPLETING"}, 3,
                         selection->states.items[i]) < 0;
    selection->ended_since_ms = clock_wall_ms() - client->config->pbs.keep_completed_s * 1000;
    query->order = query->order            ? query->order
                   : getenv("SQUEUE_SORT") ? getenv("SQUEUE_SORT")
                   : query->of_starts      ? "S"
                                           : "P,t,-p";
    if (!query->letters && !query->names && !query->is_long && !query->of_starts) {
        query->letters = getenv("SQUEUE_FORMAT");
        query->names = getenv("SQUEUE_FORMAT2");
    }
    if (query->names && !query->letters)
        return slurm_format_parse_names(&query->format, columns, query->names, err);
    const char *usual = query->of_starts ? START_FORMAT
                        : query->is_long ? LONG_FORMAT
                                         : USUAL_FORMAT;
    return slurm_format_parse(&query->format, columns, query->letters ? query->letters : usual,
                              err);
}

static void keep_row(json_t *row, const struct slurm_jobs *jobs, void *context)
{
    (void)jobs;
    struct query *query = context;
    json_array_append_new(query->rows,
                          slurm_format_keep(&query->format, columns, query->order, row));
}

int slurm_squeue(struct batch_client *client, int argc, char **argv)
{
    AUTO(query_clear) struct query query = {.rows = json_array()};
    struct error err;
    for (int letter; (letter = getopt_long(argc, argv, "aA:hi:j::lM:n:o:O:p:Pq:rR:s::S:t:u:vw:",
                                           long_options, NULL)) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if (letter == 'M')
            slurm_warn_of_clusters(optarg);
        if (read_option(&query, client, letter, &err) < 0)
            return slurm_fail(&err);
    }
    /* The list of -j may stand apart from it. */
    for (int i = optind; i < argc; i++) {
        if (slurm_selection_add(&query.selection, 'j', argv[i], &err) < 0)
            return slurm_fail(&err);
    }
    if (settle(&query, client, &err) < 0 ||
        slurm_selection_visit(&query.selection, client, keep_row, &query, &err) < 0 ||
        slurm_rows_sort(query.rows, columns, query.order, &err) < 0)
        return slurm_fail(&err);
    if (query.selection.ids.count == 1 && query.selection.unknown_ids) {
        fputs(SLURM_NO_SUCH_JOB "\n", stderr);
        return 1;
    }
    if (query.is_long && !query.no_heading)
        slurm_print_date();
    if (!query.no_heading)
        slurm_format_print(&query.format, NULL);
    for (size_t i = 0; i < json_array_size(query.rows); i++)
        slurm_format_print(&query.format, json_array_get(query.rows, i));
    return 0;
}

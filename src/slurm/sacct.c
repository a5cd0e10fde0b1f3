/* sacct: the jobs of the history. */
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "slurm/commands.h"
#include "slurm/format.h"
#include "slurm/selection.h"

#define USUAL_FORMAT "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FORMAT "JobID,State,ExitCode"
#define LONG_FORMAT                                                                            \
    "JobID,JobIDRaw,JobName,Partition,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,ReqTRES," \
    "AllocTRES"

/* Slurm has this field, and nothing here measures it. */
#define BLANK(field)                     \
    {                                    \
        "", .name = (field), .width = 10 \
    }

static const struct slurm_column columns[] = {
    {"account", .name = "Account", .width = 10},
    {"cpus", .name = "AllocCPUS", .width = 10},
    {"nodes", .name = "AllocNodes", .width = 10},
    {"given_tres", .name = "AllocTRES", .width = 10},
    {"cluster", .name = "Cluster", .width = 10},
    {"comment", .name = "Comment", .width = 14},
    {"constraint", .name = "Constraints", .width = 19},
    {"cpu_time", .name = "CPUTime", .width = 10},
    {"cpu_time_s", .name = "CPUTimeRAW", .width = 10},
    {"", .name = "DerivedExitCode", .absent = "0:0", .width = 15},
    {"used_long", .name = "Elapsed", .width = 10},
    {"used_s", .name = "ElapsedRaw", .width = 10},
    {"eligible", .name = "Eligible", .width = 19},
    {"ended", .name = "End", .absent = "Unknown", .width = 19},
    {"recorded_exit_code", .name = "ExitCode", .width = 8},
    {"gid", .name = "GID", .width = 6},
    {"group", .name = "Group", .width = 9},
    {"id", .name = "JobID", .width = -12},
    {"raw_id", .name = "JobIDRaw", .width = -12},
    {"name", .name = "JobName", .width = 10},
    {"cpus", .name = "NCPUS", .width = 10},
    {"nodes", .name = "NNodes", .width = 8},
    {"nodelist", .name = "NodeList", .absent = "None assigned", .width = 15},
    {"step_tasks", .name = "NTasks", .width = 8},
    {"partition", .name = "Partition", .width = 10},
    {"priority", .name = "Priority", .width = 10},
    {"qos", .name = "QOS", .width = 10},
    {"reason", .name = "Reason", .width = 22},
    {"cpus", .name = "ReqCPUS", .width = 8},
    {"asked_ram", .name = "ReqMem", .width = 10},
    {"nodes", .name = "ReqNodes", .width = 8},
    {"asked_tres", .name = "ReqTRES", .width = 10},
    {"reservation", .name = "Reservation", .width = 20},
    {"started", .name = "Start", .absent = "Unknown", .width = 19},
    {"recorded_state", .name = "State", .width = 10},
    {"submitted", .name = "Submit", .width = 19},
    {"", .name = "Suspended", .absent = "00:00:00", .width = 10},
    {"limit_long", .name = "Timelimit", .width = 10},
    {"limit_minutes", .name = "TimelimitRaw", .width = 12},
    {"uid", .name = "UID", .width = 6},
    {"user", .name = "User", .width = 9},
    {"wckey", .name = "WCKey", .width = 10},
    {"directory", .name = "WorkDir", .width = 20},
    BLANK("AdminComment"),
    BLANK("AssocID"),
    BLANK("AveCPU"),
    BLANK("AveCPUFreq"),
    BLANK("AveDiskRead"),
    BLANK("AveDiskWrite"),
    BLANK("AvePages"),
    BLANK("AveRSS"),
    BLANK("AveVMSize"),
    BLANK("ConsumedEnergy"),
    BLANK("ConsumedEnergyRaw"),
    BLANK("Flags"),
    BLANK("Layout"),
    BLANK("MaxDiskRead"),
    BLANK("MaxDiskWrite"),
    BLANK("MaxPages"),
    BLANK("MaxRSS"),
    BLANK("MaxRSSNode"),
    BLANK("MaxRSSTask"),
    BLANK("MaxVMSize"),
    BLANK("MaxVMSizeNode"),
    BLANK("MaxVMSizeTask"),
    BLANK("MinCPU"),
    BLANK("Reserved"),
    BLANK("SubmitLine"),
    BLANK("SystemCPU"),
    BLANK("TotalCPU"),
    BLANK("TRESUsageInAve"),
    BLANK("TRESUsageInMax"),
    BLANK("TRESUsageInTot"),
    BLANK("TRESUsageOutAve"),
    BLANK("TRESUsageOutMax"),
    BLANK("TRESUsageOutTot"),
    BLANK("UserCPU"),
    {0},
};

enum { DELIMITER = 256, NAME, NO_EFFECT, UNSUPPORTED };

static const struct option long_options[] = {
    {"accounts", 1, NULL, 'A'},
    {"allclusters", 0, NULL, 'L'},
    {"allocations", 0, NULL, 'X'},
    {"allusers", 0, NULL, 'a'},
    {"brief", 0, NULL, 'b'},
    {"clusters", 1, NULL, 'M'},
    {"delimiter", 1, NULL, DELIMITER},
    {"duplicates", 0, NULL, 'D'},
    {"endtime", 1, NULL, 'E'},
    {"fields", 1, NULL, 'o'},
    {"format", 1, NULL, 'o'},
    {"helpformat", 0, NULL, 'e'},
    {"jobs", 1, NULL, 'j'},
    {"json", 0, NULL, UNSUPPORTED},
    {"local", 0, NULL, NO_EFFECT},
    {"long", 0, NULL, 'l'},
    {"name", 1, NULL, NAME},
    {"noconvert", 0, NULL, 'U'},
    {"nodelist", 1, NULL, 'N'},
    {"noheader", 0, NULL, 'n'},
    {"parsable", 0, NULL, 'p'},
    {"parsable2", 0, NULL, 'P'},
    {"partition", 1, NULL, 'r'},
    {"qos", 1, NULL, 'q'},
    {"starttime", 1, NULL, 'S'},
    {"state", 1, NULL, 's'},
    {"uid", 1, NULL, 'u'},
    {"units", 1, NULL, 'U'},
    {"user", 1, NULL, 'u'},
    {"verbose", 0, NULL, NO_EFFECT},
    {"yaml", 0, NULL, UNSUPPORTED},
    {0},
};

struct query {
    struct slurm_selection selection;
    struct slurm_format format;
    bool given[128]; /* by letter */
    const char *delimiter;
    time_t since, until;
    json_t *rows;
};

static void query_clear(struct query *query)
{
    slurm_selection_clear(&query->selection);
    slurm_format_clear(&query->format);
    json_decref(query->rows);
}

static int read_option(struct query *query, int letter, struct error *err)
{
    static const char own_letters[] = "AjNqrsu", squeue_letters[] = "Ajwqptu";
    const char *selects = letter < DELIMITER ? strchr(own_letters, letter) : NULL;
    if (letter < DELIMITER)
        query->given[letter] = true;
    if (selects || letter == NAME)
        return slurm_selection_add(
            &query->selection, selects ? squeue_letters[selects - own_letters] : 'n', optarg, err);
    if (letter == 'S' || letter == 'E')
        return slurm_moment_parse(optarg, time(NULL), false,
                                  letter == 'S' ? &query->since : &query->until, err);
    if (letter == 'o' || letter == 'b' || letter == 'l')
        return slurm_format_parse_widths(&query->format, columns,
                                         letter == 'o'   ? optarg
                                         : letter == 'b' ? BRIEF_FORMAT
                                                         : LONG_FORMAT,
                                         err);
    if (letter == 'D')
        log_notice("warning: only a job's last attempt is listed; 'gpulot show' has the others");
    if (letter == 'U')
        log_notice("warning: sizes are always in the largest unit that fits them");
    query->delimiter = letter == DELIMITER ? optarg : query->delimiter;
    return letter == UNSUPPORTED
               ? error_set(err, ERROR_REFUSED,
                           "--json and --yaml are not supported; see 'gpulot jobs --all --json'")
               : 0;
}

static int settle(struct query *query, const struct batch_client *client, struct error *err)
{
    struct slurm_selection *selection = &query->selection;
    if (!query->given['S'] && !selection->ids.count &&
        slurm_moment_parse("today", time(NULL), false, &query->since, err) < 0)
        return -1;
    selection->with_ended = true;
    selection->ended_since_ms = (int64_t)query->since * 1000;
    if (query->given['a'])
        strings_clear(&selection->users);
    else if (!selection->users.count && !selection->ids.count && geteuid() != 0)
        strings_add(&selection->users, client->user.text);
    if (strings_contain(&selection->states, "RUNNING"))
        strings_add(&selection->states, "COMPLETING");
    query->delimiter = query->given['p'] || query->given['P'] ? query->delimiter : NULL;
    const char *usual = getenv("SACCT_FORMAT") ? getenv("SACCT_FORMAT") : USUAL_FORMAT;
    return query->format.count ? 0 : slurm_format_parse_widths(&query->format, columns, usual, err);
}

static void keep(struct query *query, const json_t *row)
{
    json_t *kept = slurm_format_keep(&query->format, columns, "", row);
    json_object_set(kept, "array_job_id", json_object_get(row, "array_job_id"));
    json_array_append_new(query->rows, kept);
}

/* Slurm records a job's script as a step of one task. */
static void make_batch_step(json_t *row, bool was_signalled)
{
    static const char *const of_jobs[] = {
        "asked_ram", "asked_tres",  "comment",       "constraint", "directory", "gid",
        "group",     "limit_long",  "limit_minutes", "partition",  "priority",  "qos",
        "reason",    "reservation", "uid",           "user",       "wckey"};
    static const char *const copied[][2] = {{"nodelist", "batch_host"},
                                            {"cpus", "batch_cpus"},
                                            {"recorded_exit_code", "exit_code"},
                                            {"submitted", "started"}};
    for (size_t i = 0; i < ARRAY_LEN(of_jobs); i++)
        json_object_del(row, of_jobs[i]);
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_object_set(row, copied[i][0], json_object_get(row, copied[i][1]));
    const char *state = json_get_string(row, "state", "");
    if (string_equal(state, "CANCELLED") || string_equal(state, "TIMEOUT") ||
        (string_equal(state, "FAILED") && was_signalled))
        slurm_row_put(row, "recorded_state", "CANCELLED");
    json_object_update_new(
        row, json_pack("{so so ss ss ss}", "id",
                       json_sprintf("%s.batch", json_get_string(row, "id", "")), "raw_id",
                       json_sprintf("%s.batch", json_get_string(row, "raw_id", "")), "name",
                       "batch", "nodes", "1", "step_tasks", "1"));
}

static void keep_rows(json_t *row, const struct slurm_jobs *jobs, void *context)
{
    struct query *query = context;
    int64_t ended_ms = time_of(jobs->report, "ended_at");
    if ((query->given['E'] && time_of(jobs->report, "submitted_at") / 1000 > query->until) ||
        (ended_ms != UNKNOWN && ended_ms / 1000 < query->since))
        return;
    json_object_update_missing_new(row, json_pack("{ss ss ss}", "qos", "normal", "limit_long",
                                                  "UNLIMITED", "limit_minutes", "UNLIMITED"));
    keep(query, row);
    if (query->given['X'] || !json_object_get(row, "batch_host") ||
        json_get_bool(jobs->report, "foreground"))
        return;
    make_batch_step(row, json_is_integer(json_object_get(jobs->report, "signal")));
    keep(query, row);
}

int slurm_sacct(struct batch_client *client, int argc, char **argv)
{
    static const struct slurm_column by_job[] = {{"array_job_id", .letter = 'j'}, {0}};
    AUTO(query_clear) struct query query = {.delimiter = "|", .rows = json_array()};
    struct error err;
    for (int letter; (letter = getopt_long(argc, argv, "aA:bDeE:j:lLM:nN:o:pPq:r:s:S:u:X",
                                           long_options, NULL)) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if (letter == 'M')
            slurm_warn_of_clusters(optarg);
        if (read_option(&query, letter, &err) < 0)
            return slurm_fail(&err);
    }
    if (optind < argc)
        return BATCH_MISUSED;
    for (const struct slurm_column *column = columns; query.given['e'] && column->key; column++)
        puts(column->name);
    if (query.given['e'])
        return 0;
    if (settle(&query, client, &err) < 0 ||
        slurm_selection_visit(&query.selection, client, keep_rows, &query, &err) < 0 ||
        slurm_rows_sort(query.rows, by_job, "j", &err) < 0)
        return slurm_fail(&err);
    if (!query.given['n'])
        slurm_format_print_record(&query.format, NULL, query.delimiter, query.given['p']);
    for (size_t i = 0; i < json_array_size(query.rows); i++)
        slurm_format_print_record(&query.format, json_array_get(query.rows, i), query.delimiter,
                                  query.given['p']);
    return 0;
}

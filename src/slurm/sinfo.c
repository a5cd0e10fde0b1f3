/* sinfo: the partitions and the nodes. Nodes that would print alike share a line. */
#include <getopt.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/commands.h"
#include "slurm/format.h"
#include "slurm/hostlist.h"
#include "slurm/node_rows.h"

#define USUAL_FORMAT "%#P %.5a %.10l %.6D %.6t %N"
#define LONG_FORMAT "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
#define SUMMARY_FORMAT "%#P %.5a %.10l %.16F %N"
#define NODE_FORMAT "%#N  %.6D %.9P %6t"
#define LONG_NODE_FORMAT "%#N  %.6D %.9P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
#define REASON_FORMAT "%20E %9u %19H %N"

static const struct slurm_column columns[] = {
    {"", 'a', "Available", "AVAIL", "up", 0},
    {"nodes_ai", 'A', "NodeAI", "NODES(A/I)", NULL, 0},
    {"features", 'b', "Features_Act", "ACTIVE_FEATURES", "(null)", 0},
    {"cpus", 'c', "CPUs", "CPUS", NULL, 0},
    {"cpus_aiot", 'C', "CPUsState", "CPUS(A/I/O/T)", NULL, 0},
    {"", 'd', "Disk", "TMP_DISK", "0", 0},
    {"nodes", 'D', "Nodes", "NODES", NULL, 0},
    {"", 'e', "FreeMem", "FREE_MEM", "N/A", 0},
    {"reason", 'E', "Reason", "REASON", "none", 0},
    {"features", 'f', "Features", "AVAIL_FEATURES", "(null)", 0},
    {"nodes_aiot", 'F', "NodeAIOT", "NODES(A/I/O/T)", NULL, 0},
    {"", 'g', "Groups", "GROUPS", "all", 0},
    {"gres", 'G', "Gres", "GRES", "(null)", 0},
    {"", 'h', "OverSubscribe", "OVERSUBSCRIBE", "NO", 0},
    {"", 'H', "TimeStamp", "TIMESTAMP", "Unknown", 0},
    {"limit", 'l', "Time", "TIMELIMIT", "infinite", 0},
    {"", 'L', "DefaultTime", "DEFAULTTIME", "n/a", 0},
    {"ram", 'm', "Memory", "MEMORY", NULL, 0},
    {"name", 'n', "NodeHost", "HOSTNAMES", NULL, 0},
    {"nodelist", 'N', "NodeList", "NODELIST", NULL, 0},
    {"name", 'o', "NodeAddr", "NODE_ADDR", NULL, 0},
    {"", 'O', "CPUsLoad", "CPU_LOAD", "N/A", 0},
    {"marked_partition", 'P', "Partition", "PARTITION", NULL, 0},
    {"", 'r', "Root", "ROOT", "no", 0},
    {"partition", 'R', "PartitionName", "PARTITION", NULL, 0},
    {"", 's', "Size", "JOB_SIZE", "1-infinite", 0},
    {"brief_state", 't', "StateCompact", "STATE", NULL, 0},
    {"state", 'T', "StateLong", "STATE", NULL, 0},
    {"", 'u', "User", "USER", "Unknown", 0},
    {"version", 'v', "Version", "VERSION", NULL, 0},
    {"", 'w', "Weight", "WEIGHT", "1", 0},
    {"cpus", 'X', "Sockets", "SOCKETS", NULL, 0},
    {"", 'Y', "Cores", "CORES", "1", 0},
    {"sct", 'z', "SocketCoreThread", "S:C:T", NULL, 0},
    {"", 'Z', "Threads", "THREADS", "1", 0},
    {"ram_taken", 0, "AllocMem", "ALLOCMEM", NULL, 0},
    {"gres_used", 0, "GresUsed", "GRES_USED", "(null)", 0},
    {"state", 0, "State", "STATE", NULL, 0},
    {0},
};

static const struct option long_options[] = {
    {"all", 0, NULL, 'a'},        {"clusters", 1, NULL, 'M'},     {"dead", 0, NULL, 'd'},
    {"exact", 0, NULL, 'e'},      {"format", 1, NULL, 'o'},       {"Format", 1, NULL, 'O'},
    {"hide", 0, NULL, 'a'},       {"list-reasons", 0, NULL, 'R'}, {"local", 0, NULL, 'a'},
    {"long", 0, NULL, 'l'},       {"Node", 0, NULL, 'N'},         {"noconvert", 0, NULL, 'a'},
    {"nodes", 1, NULL, 'n'},      {"noheader", 0, NULL, 'h'},     {"partition", 1, NULL, 'p'},
    {"responding", 0, NULL, 'r'}, {"sort", 1, NULL, 'S'},         {"states", 1, NULL, 't'},
    {"summarize", 0, NULL, 's'},  {"verbose", 0, NULL, 'a'},      {0},
};

struct query {
    const char *given[128]; /* by letter: its value, or "" */
    struct strings nodes, partitions, states;
    struct slurm_format format;
    json_t *groups; /* by what their nodes have in common: each a list of those nodes' rows */
};

static void query_clear(struct query *query)
{
    strings_clear(&query->nodes);
    strings_clear(&query->partitions);
    strings_clear(&query->states);
    slurm_format_clear(&query->format);
    json_decref(query->groups);
}

static int settle(struct query *query, struct error *err)
{
    const char *const *given = query->given;
    if (given['n'] && slurm_hostlist_expand(given['n'], &query->nodes, err) < 0)
        return -1;
    if (given['p'])
        strings_split(&query->partitions, given['p'], ',');
    if (given['t'] && strcasecmp(given['t'], "all") != 0)
        strings_split(&query->states, given['t'], ',');
    if (given['O'])
        return slurm_format_parse_names(&query->format, columns, given['O'], err);
    const char *usual = given['R']               ? REASON_FORMAT
                        : given['s']             ? SUMMARY_FORMAT
                        : given['N']             ? (given['l'] ? LONG_NODE_FORMAT : NODE_FORMAT)
                        : given['l']             ? LONG_FORMAT
                        : getenv("SINFO_FORMAT") ? getenv("SINFO_FORMAT")
                                                 : USUAL_FORMAT;
    return slurm_format_parse(&query->format, columns, given['o'] ? given['o'] : usual, err);
}

static bool is_chosen(const struct query *query, const json_t *row)
{
    const char *brief = json_get_string(row, "brief_state", ""),
               *state = json_get_string(row, "state", "");
    bool has_state = !query->states.count, is_down = strchr(brief, '*');
    for (size_t i = 0; i < query->states.count; i++) {
        const char *wanted = query->states.items[i];
        has_state = has_state || strcasecmp(wanted, brief) == 0 ||
                    (*wanted && strncasecmp(wanted, state, strlen(wanted)) == 0);
    }
    return has_state &&
           (!query->nodes.count ||
            strings_contain(&query->nodes, json_get_string(row, "name", ""))) &&
           (!query->partitions.count ||
            strings_contain(&query->partitions, json_get_string(row, "partition", ""))) &&
           (!query->given['R'] || json_object_get(row, "reason")) &&
           !(query->given['r'] && is_down) && !(query->given['d'] && !is_down);
}

/* The columns that add nodes up are not in their rows yet, and so part no nodes. */
static void add_to_group(struct query *query, const json_t *partition, json_t *node)
{
    AUTO_JSON json_t *row = json_copy(node);
    json_object_update(row, (json_t *)partition);
    json_object_set_new(row, "sct", json_sprintf("%s:1:1", json_get_string(row, "cpus", "")));
    if (!is_chosen(query, row))
        return;
    AUTO_JSON json_t *shown =
        slurm_format_keep(&query->format, columns, query->given['N'] ? "nR" : "", row);
    AUTO_FREE char *key = json_compact(shown);
    if (!json_object_get(query->groups, key))
        json_object_set_new(query->groups, key, json_object());
    json_object_set(json_object_get(query->groups, key), json_get_string(row, "name", ""), row);
}

static json_t *sum_up(json_t *group)
{
    static const char *const usages[] = {"allocated", "idle", "other"};
    int64_t nodes[3] = {0}, cpus[3] = {0};
    AUTO_STRINGS struct strings names = {0};
    const char *name;
    json_t *node, *row = NULL;
    json_object_foreach (group, name, node) {
        int usage =
            MAX(string_index(usages, ARRAY_LEN(usages), json_get_string(node, "usage", "")), 0);
        int64_t taken = json_get_integer(node, "cpus_taken" SLURM_NUMBER_SUFFIX, 0);
        nodes[usage]++;
        cpus[0] += taken;
        cpus[json_object_get(node, "reason") ? 2 : 1] +=
            json_get_integer(node, "cpus" SLURM_NUMBER_SUFFIX, 0) - taken;
        strings_add(&names, name);
        row = row ? row : json_copy(node);
    }
    AUTO_FREE char *list = slurm_hostlist_compress(&names);
    slurm_row_put(row, "nodelist", list);
    slurm_row_put_number(row, "nodes", (int64_t)names.count);
    json_object_update_new(
        row, json_pack("{so so so}", "nodes_ai",
                       json_sprintf("%" PRId64 "/%" PRId64, nodes[0], nodes[1]), "nodes_aiot",
                       json_sprintf("%" PRId64 "/%" PRId64 "/%" PRId64 "/%zu", nodes[0], nodes[1],
                                    nodes[2], names.count),
                       "cpus_aiot",
                       json_sprintf("%" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64, cpus[0],
                                    cpus[1], cpus[2], cpus[0] + cpus[1] + cpus[2])));
    return row;
}

/* Scripts count the idle nodes, and expect a 0. */
static void add_empty_partition(const struct query *query, json_t *partition, json_t *rows)
{
    bool is_named =
        !query->partitions.count ||
        strings_contain(&query->partitions, json_get_string(partition, "partition", ""));
    if (!is_named || json_object_size(query->groups))
        return;
    json_t *row = json_pack("{ss ss ss}", "nodes", "0", "brief_state", "n/a", "state", "n/a");
    json_object_update(row, partition);
    json_array_append_new(rows, row);
}

static json_t *gather(struct query *query, struct batch_client *client, struct error *err)
{
    AUTO_JSON json_t *nodes = slurm_node_rows(client, err),
                     *partitions = slurm_partition_rows(client), *rows = json_array();
    for (size_t i = 0; i < json_array_size(partitions); i++) {

        for (size_t j = 0; j < json_array_size(nodes); j++)
            add_to_group(query, json_array_get(partitions, i), json_array_get(nodes, j));
        if (query->states.count && !query->given['N'] && !query->given['R'])
            add_empty_partition(query, json_array_get(partitions, i), rows);
    }
    const char *key, *order = query->given['S'] ? query->given['S'] : query->given['N'] ? "N" : "";
    json_t *group;
    json_object_foreach (query->groups, key, group)
        json_array_append_new(rows, sum_up(group));
    return !nodes || slurm_rows_sort(rows, columns, order, err) < 0 ? NULL : TAKE(rows);
}

int slurm_sinfo(struct batch_client *client, int argc, char **argv)
{
    AUTO(query_clear) struct query query = {.groups = json_object()};
    for (int letter; (letter = getopt_long(argc, argv, "adehlM:n:No:O:p:rRsS:t:v", long_options,
                                           NULL)) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if (letter == 'M')
            slurm_warn_of_clusters(optarg);
        query.given[letter] = optarg ? optarg : "";
    }
    if (optind < argc)
        return BATCH_MISUSED;
    struct error err;
    AUTO_JSON json_t *rows = settle(&query, &err) < 0 ? NULL : gather(&query, client, &err);
    if (!rows)
        return slurm_fail(&err);
    slurm_format_fit(&query.format, rows);
    if (query.given['l'] && !query.given['h'])
        slurm_print_date();
    if (!query.given['h'])
        slurm_format_print(&query.format, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        slurm_format_print(&query.format, json_array_get(rows, i));
    return 0;
}

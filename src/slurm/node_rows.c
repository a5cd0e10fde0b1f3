#include "slurm/node_rows.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/format.h"
#include "slurm/job_row.h"
#include "slurm/notation.h"

/* What the jobs have of each host, as an object by name. */
static void count_job(json_t *report, void *taken)
{
    const json_t *tasks = json_object_get(report, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        const char *host = json_get_string(task, "host", "");
        const json_t *before = json_object_get(taken, host);
        json_object_set_new(taken, host,
                            json_pack("{sI sI}", "cpu_milli",
                                      ((json_int_t)json_get_integer(before, "cpu_milli", 0) +
                                       json_get_integer(task, "cpu_milli", 0)),
                                      "ram_mib",
                                      ((json_int_t)json_get_integer(before, "ram_mib", 0) +
                                       json_get_integer(task, "ram_mib", 0))));
    }
}

/* The word of a model's name by which sites know it: a100, or rtx4090. The caller frees it. */
static char *type_of(const char *model)
{
    AUTO_FREE char *copy = xstrdup(model);
    for (char *c = copy; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) ? tolower((unsigned char)*c) : ' ');
    const char *before = "";
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        if (strpbrk(word, "0123456789"))
            return xasprintf("%s%s", isdigit((unsigned char)*word) ? before : "", word);
        before = *word ? word : before;
    }
    return xstrdup(*before ? before : "gpu");
}

/* Adds gpu:TYPE:N for each type. With `only_held`, N counts those that jobs have, whose indexes
 * follow. */
static void describe_cards(const json_t *gpus, bool only_held, struct text *list)
{
    AUTO_STRINGS struct strings types = {0}, listed = {0};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        AUTO_FREE char *type = type_of(json_get_string(json_array_get(gpus, i), "name", ""));
        strings_add(&types, type);
    }
    for (size_t i = 0; i < types.count; i++) {
        int indexes[NODE_MAX_GPUS];
        size_t count = 0;
        for (size_t j = i; j < MIN(types.count, NODE_MAX_GPUS); j++) {
            const json_t *gpu = json_array_get(gpus, j);
            if (string_equal(types.items[j], types.items[i]) &&
                (!only_held || json_array_size(json_object_get(gpu, "jobs"))))
                indexes[count++] = (int)json_get_integer(gpu, "index", 0);
        }
        if (strings_contain(&listed, types.items[i]))
            continue;
        strings_add(&listed, types.items[i]);
        text_addf(list, "%sgpu:%s:%zu%s", list->length ? "," : "", types.items[i], count,
                  only_held ? "(IDX:" : "");
        slurm_add_ranges(list, indexes, only_held ? count : 0);
        text_add(list, !only_held ? "" : count ? ")" : "N/A)");
    }
}

static void put_state(json_t *row, const json_t *node, bool is_full)
{
    /* As sinfo has it briefly and in full, and as scontrol has it. */
    static const char *const names[][3] = {{"down*", "down*", "DOWN+NOT_RESPONDING"},
                                           {"drng", "draining", "MIXED+DRAIN"},
                                           {"drain", "drained", "IDLE+DRAIN"},
                                           {"alloc", "allocated", "ALLOCATED"},
                                           {"mix", "mixed", "MIXED"},
                                           {"idle", "idle", "IDLE"}};
    bool is_down = string_equal(json_get_string(node, "state", ""), "silent"),
         is_busy = json_get_integer(node, "running", 0) > 0;
    bool is_drained = json_get_string(node, "drain_reason", NULL);
    size_t state = is_down ? 0 : is_drained ? 1 + !is_busy : !is_busy ? 5 : is_full ? 3 : 4;
    slurm_row_put(row, "brief_state", names[state][0]);
    slurm_row_put(row, "state", names[state][1]);
    slurm_row_put(row, "full_state", names[state][2]);
    slurm_row_put(row, "usage",
                  is_down || (is_drained && !is_busy) ? "other"
                  : is_busy                           ? "allocated"
                                                      : "idle");
    slurm_row_put(row, "reason",
                  json_get_string(node, "drain_reason", is_down ? "Not responding" : NULL));
}

static json_t *row_of(const struct batch_host *host, const json_t *taken)
{
    const json_t *node = host->node, *gpus = json_object_get(node, "gpus");
    int64_t cpus = MAX(host->cpu_milli, 0) / 1000,
            cpus_taken = MIN((json_get_integer(taken, "cpu_milli", 0) + 999) / 1000, cpus);
    int64_t ram_mib = json_get_integer(node, "ram_mib", 0),
            ram_taken_mib = json_get_integer(taken, "ram_mib", 0);
    json_t *row = json_pack("{sI sI}", "cpus" SLURM_NUMBER_SUFFIX, (json_int_t)cpus,
                            "cpus_taken" SLURM_NUMBER_SUFFIX, (json_int_t)cpus_taken);
    AUTO_TEXT struct text cards = {0}, held = {0};
    describe_cards(gpus, false, &cards);
    describe_cards(gpus, true, &held);
    AUTO_FREE char *features = host->configured.count ? strings_join(&host->configured, ",") : NULL;
    slurm_row_put(row, "name", host->name);
    slurm_row_put(row, "gres", cards.data);
    slurm_row_put(row, "gres_used", held.data);
    slurm_row_put(row, "features", features);
    slurm_row_put(row, "version", json_get_string(node, "version", NULL));
    slurm_row_put_number(row, "cpus", cpus);
    slurm_row_put_number(row, "cpus_taken", cpus_taken);
    slurm_row_put_number(row, "ram", ram_mib);
    slurm_row_put_number(row, "ram_taken", ram_taken_mib);
    slurm_row_put_tres(
        row, "tres",
        (struct slurm_tres){cpus, ram_mib, .billing = cpus, (int64_t)json_array_size(gpus)}, false);
    slurm_row_put_tres(row, "tres_taken",
                       (struct slurm_tres){cpus_taken, ram_taken_mib,
                                           .gpus = json_get_integer(node, "gpus_held", 0)},
                       false);
    put_state(row, node, cpus_taken == cpus);
    return row;
}

json_t *slurm_node_rows(struct batch_client *client, struct error *err)
{
    static const struct slurm_column by_name[] = {{"name", .letter = 'n'}, {0}};
    AUTO_JSON json_t *nodes = batch_client_nodes(client, err), *taken = json_object(),
                     *rows = json_array();
    if (!nodes || session_each_job(&client->session,
                                   json_pack("{sb s{s[ss]}}", "detail", true, "select", "states",
                                             "running", "clearing"),
                                   count_job, taken, err) < 0)
        return NULL;
    AUTO_HOSTS struct batch_hosts hosts = {0};
    batch_hosts_read(&hosts, nodes, &client->config->pbs);
    for (size_t i = 0; i < hosts.count; i++)
        json_array_append_new(rows,
                              row_of(&hosts.items[i], json_object_get(taken, hosts.items[i].name)));
    return slurm_rows_sort(rows, by_name, "n", err) < 0 ? NULL : TAKE(rows);
}

json_t *slurm_partition_rows(const struct batch_client *client)
{
    const struct pbs_config *config = &client->config->pbs;
    json_t *rows = json_array();
    for (size_t i = 0; i < MAX(config->queue_count, 1); i++) {
        const struct pbs_queue *queue = config->queue_count ? &config->queues[i] : NULL;
        const char *name = queue ? queue->name : pbs_config_default_queue(config);
        bool is_default = string_equal(name, pbs_config_default_queue(config));
        json_t *row = json_pack("{ss so ss}", "partition", name, "marked_partition",
                                json_sprintf("%s%s", name, is_default ? "*" : ""), "is_default",
                                is_default ? "YES" : "NO");
        if (queue && queue->max_walltime_s != UNKNOWN) {
            slurm_row_put(row, "limit", slurm_brief_time_label(queue->max_walltime_s).text);
            slurm_row_put(row, "limit_long", slurm_time_label(queue->max_walltime_s).text);
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

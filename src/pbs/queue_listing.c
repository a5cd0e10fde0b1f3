#include "pbs/queue_listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/output.h"
#include "pbs/selection.h"

#define ANY_STATE "QRHWEB" PBS_ENDED_STATES

/* How many jobs, of `queue` unless that is NULL, are in one of `states`. */
static int count(json_t *records, const char *queue, const char *states)
{
    int total = 0;
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job)
        total += (!queue || string_equal(json_get_string(job, "queue", ""), queue)) &&
                 pbs_record_is_in(job, states);
    return total;
}

static void list_queue_limits(const struct pbs_config *config, json_t *records, const char *name)
{
    const struct pbs_queue *queue = pbs_config_queue(config, name);
    struct label memory = {"--"}, walltime = {"--"};
    if (queue && queue->max_ram_mib != UNKNOWN)
        snprintf(memory.text, sizeof memory.text, "%" PRId64 "mb", queue->max_ram_mib);
    if (queue && queue->max_walltime_s != UNKNOWN)
        walltime = batch_time_label(queue->max_walltime_s);
    print_line("%-16s %6s %8s %8s %4s  %3d %3d %2s   E R", name, memory.text, "--", walltime.text,
               "--", count(records, name, "REB"), count(records, name, "QHW"), "--");
}

static void find_queues(const struct pbs_config *config, json_t *records, struct strings *names)
{
    for (size_t i = 0; i < config->queue_count; i++)
        strings_add(names, config->queues[i].name);
    if (!names->count)
        strings_add(names, pbs_config_default_queue(config));
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job) {
        if (!strings_contain(names, json_get_string(job, "queue", "")))
            strings_add(names, json_get_string(job, "queue", ""));
    }
}

static void put_counts(json_t *attributes, json_t *records, const char *queue)
{
    json_object_set_new(attributes, "total_jobs", json_integer(count(records, queue, ANY_STATE)));
    json_object_set_new(
        attributes, "state_count",
        json_sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Begun:%d",
                     count(records, queue, "Q"), count(records, queue, "H"),
                     count(records, queue, "W"), count(records, queue, "R"),
                     count(records, queue, "E"), count(records, queue, "B")));
}

static void put_settings(json_t *attributes, const struct pbs_queue *queue)
{
    AUTO_JSON json_t *limits = json_object(), *defaults = json_object();
    if (queue->max_ram_mib != UNKNOWN)
        json_object_set_new(limits, "mem", json_sprintf("%" PRId64 "mb", queue->max_ram_mib));
    if (queue->max_cpus != UNKNOWN)
        json_object_set_new(limits, "ncpus", json_integer(queue->max_cpus));
    if (queue->max_gpus != UNKNOWN)
        json_object_set_new(limits, "ngpus", json_integer(queue->max_gpus));
    if (queue->max_walltime_s != UNKNOWN)
        json_object_set_new(limits, "walltime",
                            json_string(batch_time_label(queue->max_walltime_s).text));
    for (size_t i = 0; i < queue->defaults.count; i++) {
        const char *item = queue->defaults.items[i];
        AUTO_FREE char *name = xstrndup(item, strcspn(item, "="));
        json_object_set_new(defaults, name, json_from_bytes(item + strlen(name) + 1));
    }
    json_object_set(attributes, "resources_max", json_object_size(limits) ? limits : NULL);
    json_object_set(attributes, "resources_default", json_object_size(defaults) ? defaults : NULL);
}

static void describe_queues(const struct batch_client *client, json_t *records,
                            const struct strings *names, const struct pbs_form *form)
{
    AUTO_JSON json_t *queues = json_object();
    for (size_t i = 0; i < names->count; i++) {
        const struct pbs_queue *queue = pbs_config_queue(&client->config->pbs, names->items[i]);
        json_t *attributes = json_pack("{ss}", "queue_type", "Execution");
        put_counts(attributes, records, names->items[i]);
        if (queue)
            put_settings(attributes, queue);
        json_object_update_new(attributes,
                               json_pack("{ss ss}", "enabled", "True", "started", "True"));
        json_object_set_new(queues, names->items[i], attributes);
    }
    pbs_records_print(form, &(struct pbs_record_kind){"Queue", "Queue: ", .indent = 4}, queues,
                      client->server);
}

void pbs_list_queues(const struct batch_client *client, json_t *records,
                     const struct strings *names, bool with_limits, const struct pbs_form *in_full)
{
    AUTO_STRINGS struct strings all = {0};
    if (!names->count)
        find_queues(&client->config->pbs, records, &all);
    strings_add_all(&all, names);
    if (in_full) {
        describe_queues(client, records, &all, in_full);
        return;
    }
    if (with_limits)
        printf("\nserver: %s\n\nQueue            Memory CPU Time Walltime Node  Run Que Lm  State\n"
               "---------------- ------ -------- -------- ----  --- --- --  -----\n",
               client->server);
    else
        puts("Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   "
             "Cpt\n"
             "----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   "
             "---");
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i];
        if (with_limits)
            list_queue_limits(&client->config->pbs, records, name);
        else
            print_line("%-16s %5d %6d %5s %5s %5d %5d %5d %5d %5d %5d E %5d", name, 0,
                       count(records, name, ANY_STATE), "yes", "yes", count(records, name, "Q"),
                       count(records, name, "RB"), count(records, name, "H"),
                       count(records, name, "W"), 0, count(records, name, "E"),
                       count(records, name, PBS_ENDED_STATES));
    }
}

static void describe_server(const struct batch_client *client, json_t *records,
                            const struct pbs_form *form)
{
    json_t *attributes = json_pack("{ss ss}", "server_state", "Active", "scheduling", "True");
    put_counts(attributes, records, NULL);
    json_object_update_new(attributes, json_pack("{ss ss ss}", "default_queue",
                                                 pbs_config_default_queue(&client->config->pbs),
                                                 "job_history_enable", "True", "pbs_version",
                                                 "gpulot-" GPULOT_VERSION));
    AUTO_JSON json_t *servers = json_pack("{so}", client->server, attributes);
    pbs_records_print(form, &(struct pbs_record_kind){"Server", "Server: ", .indent = 4}, servers,
                      client->server);
}

void pbs_list_server(const struct batch_client *client, json_t *records,
                     const struct pbs_form *in_full)
{
    if (in_full) {
        describe_server(client, records, in_full);
        return;
    }
    puts("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status\n"
         "----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------");
    print_line("%-16s %5d %5d %5d %5d %5d %5d %5d %5d %5d Active", client->server, 0,
               count(records, NULL, ANY_STATE), count(records, NULL, "Q"),
               count(records, NULL, "RB"), count(records, NULL, "H"), count(records, NULL, "W"), 0,
               count(records, NULL, "E"), count(records, NULL, PBS_ENDED_STATES));
}

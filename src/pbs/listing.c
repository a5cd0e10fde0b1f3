#include "pbs/listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/output.h"
#include "pbs/notation.h"

#define NAME_COLUMNS 16

/* One word, since programs split these lines at blanks; "--" if it is absent. */
static struct cell word_of(const json_t *object, const char *key)
{
    struct cell cell = {"--"};
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, cell_of(object, key).text);
    if (json_object_get(object, key))
        STRING_COPY(cell.text, text_get(&printable));
    for (char *blank = cell.text; (blank = strchr(blank, ' '));)
        *blank = '_';
    return cell;
}

static struct cell user_of(const json_t *attributes)
{
    struct cell cell = word_of(attributes, "Job_Owner");
    cell.text[strcspn(cell.text, "@")] = '\0';
    return cell;
}

/* A long name keeps its tail, where sweeps differ. */
static struct label name_of(const json_t *attributes)
{
    struct cell name = word_of(attributes, "Job_Name");
    size_t length = strlen(name.text);
    const char *tail = name.text + (length > NAME_COLUMNS ? length - NAME_COLUMNS + 3 : 0);
    while (((unsigned char)*tail & 0xc0) == 0x80)
        tail++;
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%.16s", tail == name.text ? "" : "...", tail);
    return label;
}

void pbs_list_briefly(json_t *records)
{
    if (json_object_size(records))
        puts("Job ID                    Name             User            Time Use S Queue\n"
             "------------------------- ---------------- --------------- -------- - -----");
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job)
        print_line("%-25s %-16s %-15s %8s %s %s", id, name_of(job).text, user_of(job).text,
                   json_get_string(json_object_get(job, "resources_used"), "walltime", "0"),
                   word_of(job, "job_state").text, word_of(job, "queue").text);
}

#define WIDE_ROW "%-23s %-11s %-8s %-16s %6s %5s %6s %9s %9s %1s %9s%s%s"

void pbs_list_widely(json_t *records, const char *server, bool with_hosts, bool one_line)
{
    if (json_object_size(records) == 0)
        return;
    putchar('\n');
    print_line("%s:", server);
    print_line(WIDE_ROW, "", "", "", "", "", "", "", "Req'd", "Req'd", "", "Elap", "", "");
    print_line(WIDE_ROW, "Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK", "Memory",
               "Time", "S", "Time", "", "");
    puts("----------------------- ----------- -------- ---------------- ------ ----- ------ "
         "--------- --------- - ---------");
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job) {
        const json_t *asked = json_object_get(job, "Resource_List");
        const char *hosts = with_hosts ? json_get_string(job, "exec_host", "--") : "";
        bool beside = with_hosts && one_line;
        print_line(WIDE_ROW, id, user_of(job).text, word_of(job, "queue").text, name_of(job).text,
                   "--", word_of(asked, "nodect").text, word_of(asked, "ncpus").text,
                   word_of(asked, "mem").text, word_of(asked, "walltime").text,
                   word_of(job, "job_state").text,
                   word_of(json_object_get(job, "resources_used"), "walltime").text,
                   beside ? "   " : "", beside ? hosts : "");
        if (with_hosts && !one_line)
            print_line("   %s", hosts);
    }
}

/* How many jobs, of `queue` unless that is NULL, are in one of `states`. */
static int count(json_t *records, const char *queue, const char *states)
{
    int total = 0;
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job)
        total += (!queue || string_equal(json_get_string(job, "queue", ""), queue)) &&
                 strpbrk(json_get_string(job, "job_state", ""), states);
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
               "--", count(records, name, "RE"), count(records, name, "QHW"), "--");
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

void pbs_list_queues(const struct batch_client *client, json_t *records,
                     const struct strings *names, bool with_limits)
{
    AUTO_STRINGS struct strings all = {0};
    if (!names->count)
        find_queues(&client->config->pbs, records, &all);
    strings_add_all(&all, names);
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
                       count(records, name, "QRHWEC"), "yes", "yes", count(records, name, "Q"),
                       count(records, name, "R"), count(records, name, "H"),
                       count(records, name, "W"), 0, count(records, name, "E"),
                       count(records, name, "C"));
    }
}

void pbs_list_server(json_t *records, const char *server)
{
    puts("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status\n"
         "----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------");
    print_line("%-16s %5d %5d %5d %5d %5d %5d %5d %5d %5d Active", server, 0,
               count(records, NULL, "QRHWEC"), count(records, NULL, "Q"), count(records, NULL, "R"),
               count(records, NULL, "H"), count(records, NULL, "W"), 0, count(records, NULL, "E"),
               count(records, NULL, "C"));
}

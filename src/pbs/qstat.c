/* qstat: chooses jobs, and a form in which to print them. */
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "pbs/attributes.h"
#include "pbs/commands.h"
#include "pbs/job_attributes.h"
#include "pbs/listing.h"
#include "pbs/notation.h"

struct query {
    struct batch_client *client;
    bool given[128]; /* by letter */
    struct strings users, queues;
    json_t *records;
};

static void query_clear(struct query *query)
{
    strings_clear(&query->users);
    strings_clear(&query->queues);
    json_decref(query->records);
}

static int read_options(struct query *query, int argc, char **argv)
{
    for (int letter; (letter = getopt(argc, argv, "1aBcefF:inqQrtu:wx")) != -1;) {
        if (letter == '?')
            return -1;
        if (letter == 'F' && strcasecmp(optarg, "json") != 0) {
            log_notice("-F: '%.80s' is not json", optarg);
            return -1;
        }
        if (letter == 'u')
            strings_split(&query->users, optarg, ',');
        query->given[letter] = true;
    }
    for (size_t i = 0; i < query->users.count; i++)
        query->users.items[i][strcspn(query->users.items[i], "@")] = '\0';
    const bool *given = query->given;
    if ((given['B'] || given['Q'] || given['q']) && (given['f'] || given['x'] || given['F'])) {
        log_notice("queues and the server are listed only as tables");
        return -1;
    }
    return 0;
}

static bool is_chosen(const struct query *query, const json_t *job, const char *queue)
{
    const char *state = json_get_string(job, "job_state", "");
    struct cell user = cell_of(job, "Job_Owner");
    user.text[strcspn(user.text, "@")] = '\0';
    return (!*queue || string_equal(json_get_string(job, "queue", ""), queue)) &&
           (!query->users.count || strings_contain(&query->users, user.text)) &&
           (!query->given['r'] || strpbrk(state, "RE")) &&
           (!query->given['i'] || strpbrk(state, "QHW")) &&
           (!query->given['c'] || !strpbrk(state, "CF"));
}

static void add_jobs(struct query *query, const json_t *jobs, bool expand_arrays, const char *queue)
{
    AUTO_JSON json_t *records = json_object();
    pbs_job_attributes_add(&(struct pbs_job_format){query->client,
                                                    expand_arrays || query->given['t'],
                                                    query->given['F']},
                           jobs, records);
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job) {
        if (is_chosen(query, job, queue))
            json_object_set(query->records, id, job);
    }
}

/* `destination` is QUEUE, @SERVER or both; "" is every queue. */
static int add_destination(struct query *query, const char *destination, struct error *err)
{
    const struct pbs_config *config = &query->client->config->pbs;
    const char *server = strchr(destination, '@');
    AUTO_FREE char *queue = xstrndup(destination, strcspn(destination, "@"));
    if (server && !batch_same_host(server + 1, query->client->server))
        return error_set(err, ERROR_INVALID, "Unknown server %.80s; this one is %s", server + 1,
                         query->client->server);
    if (*queue && config->queue_count && !pbs_config_queue(config, queue))
        return error_set(err, ERROR_INVALID, "Unknown queue destination %.80s", queue);
    if (*queue)
        strings_add(&query->queues, queue);
    int64_t since_ms = clock_wall_ms() - config->keep_completed_s * 1000;
    AUTO_JSON json_t *jobs = pbs_jobs_fetch(query->client, NULL, since_ms, query->given['t'], err);
    add_jobs(query, jobs, false, queue);
    return jobs ? 0 : -1;
}

static int add_operand(struct query *query, const char *operand, struct error *err)
{
    if (query->given['B'] && *operand) {
        AUTO_FREE char *destination = xasprintf("@%s", operand + (*operand == '@'));
        return add_destination(query, destination, err);
    }
    if (!isdigit((unsigned char)*operand) || query->given['Q'] || query->given['q'])
        return add_destination(query, operand, err);
    struct job_id id;
    if (pbs_client_id(query->client, operand, &id, err) < 0)
        return -1;
    AUTO_JSON json_t *jobs = pbs_jobs_fetch(query->client, &id, 0, query->given['t'], err);
    add_jobs(query, jobs, id.index != NO_INDEX, "");
    return jobs ? 0 : -1;
}

static void print_jobs(const struct query *query)
{
    const bool *given = query->given;
    const char *id, *server = query->client->server;
    json_t *job;
    if (given['F']) {
        AUTO_JSON json_t *document =
            json_pack("{sI ss so sO}", "timestamp", (json_int_t)time(NULL), "pbs_version",
                      "gpulot-" GPULOT_VERSION, "pbs_server", json_from_bytes(server), "Jobs",
                      query->records);
        print_json(document);
    } else if (given['x']) {
        pbs_attributes_print_xml(query->records, "Job", "Job_Id");
    } else if (given['f']) {
        json_object_foreach (query->records, id, job) {
            print_line("Job Id: %s", id);
            pbs_attributes_print(job, 4, !given['1'] && !given['w']);
        }
    } else if (given['a'] || given['u'] || given['n'] || given['i'] || given['r']) {
        pbs_list_widely(query->records, server, given['n'], given['1']);
    } else {
        pbs_list_briefly(query->records);
    }
}

int pbs_qstat(struct batch_client *client, int argc, char **argv)
{
    AUTO(query_clear) struct query query = {client, .records = json_object()};
    if (read_options(&query, argc, argv) < 0)
        return BATCH_MISUSED;
    int status = 0;
    bool answered = false;
    for (int i = optind; i < MAX(argc, optind + 1); i++) {
        const char *operand = i < argc ? argv[i] : "";
        struct error err;
        if (add_operand(&query, operand, &err) < 0)
            status = pbs_complain_of_job(operand, &err);
        else
            answered = true;
    }
    if (!answered)
        return status;
    if (query.given['B'])
        pbs_list_server(query.records, client->server);
    else if (query.given['Q'] || query.given['q'])
        pbs_list_queues(client, query.records, &query.queues, query.given['q']);
    else
        print_jobs(&query);
    return status;
}

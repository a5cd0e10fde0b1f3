/* qstat: chooses jobs, and a form in which to print them. */
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "pbs/attributes.h"
#include "pbs/commands.h"
#include "pbs/listing.h"
#include "pbs/queue_listing.h"
#include "pbs/selection.h"

/* PBS Pro's error 15139, as a shell sees it. */
#define EXIT_JOB_FINISHED 35

struct query {
    struct batch_client *client;
    bool given[128]; /* by letter */
    struct pbs_form form;
    struct pbs_job_format format;
    bool history;
    struct text users;
    struct strings queues;
    json_t *records;
};

static void query_clear(struct query *query)
{
    text_clear(&query->users);
    strings_clear(&query->queues);
    json_decref(query->records);
}

static bool has_any(const struct query *query, const char *letters)
{
    while (*letters && !query->given[(unsigned char)*letters])
        letters++;
    return *letters;
}

static int read_options(struct query *query, int argc, char **argv)
{
    for (int letter; (letter = getopt(argc, argv, "1aBcD:eEfF:GHiJMnpqQrstTu:wx")) != -1;) {
        if (letter == '?' || pbs_form_read(&query->form, letter, optarg) < 0)
            return -1;
        if (letter == 'u')
            text_addf(&query->users, "%s,", optarg);
        if (letter == 'G' || letter == 'M')
            log_notice("warning: -%c is ignored: sizes are shown as they were given", letter);
        query->given[letter] = true;
    }
    const bool *given = query->given;
    bool pro = pbs_client_is_pro(query->client);
    if (given['x'] && !pro && !given['F'])
        query->form.syntax = PBS_XML;
    if (has_any(query, "BQq") && query->form.syntax == PBS_XML) {
        log_notice("queues and the server are not listed as XML");
        return -1;
    }
    query->form.wraps = !has_any(query, "1w");
    query->history = given['H'] || (pro && given['x']);
    query->format =
        (struct pbs_job_format){query->client,         .whole_arrays = pro || !given['t'],
                                .members = given['t'], .json = query->form.syntax == PBS_JSON,
                                .percent = given['p'], .estimates = given['T']};
    return 0;
}

/* PBS Pro shows a job that is named whatever its state and owner. */
static bool is_chosen(const struct query *query, const char *id, const json_t *job, bool named)
{
    const bool *given = query->given;
    if (given['J'] && !pbs_record_is_of_array(id, given['t']))
        return false;
    if (named && pbs_client_is_pro(query->client))
        return true;
    return (!given['u'] || pbs_record_is_owned(job, text_get(&query->users))) &&
           (!given['r'] || pbs_record_is_in(job, "REB")) &&
           (!given['i'] || pbs_record_is_in(job, "QHW")) &&
           (!given['c'] || !pbs_record_is_in(job, PBS_ENDED_STATES)) &&
           (!given['H'] || named || pbs_record_is_in(job, PBS_ENDED_STATES));
}

/* Returns the exit status for this operand. */
static int add_operand(struct query *query, const char *operand)
{
    bool named = isdigit((unsigned char)*operand) && !has_any(query, "BQq");
    AUTO_FREE char *destination = query->given['B'] && *operand && *operand != '@'
                                      ? xasprintf("@%s", operand)
                                      : xstrdup(operand);
    struct error err;
    AUTO_JSON json_t *records =
        named ? pbs_records_of(&query->format, operand, &err)
              : pbs_records_at(&query->format, destination, query->history, &err);
    if (!records)
        return pbs_complain_of_job(query->client, operand, &err);
    if (!named && *destination && *destination != '@')
        strings_addf(&query->queues, "%.*s", (int)strcspn(destination, "@"), destination);
    const char *id;
    json_t *job;
    json_object_foreach (records, id, job) {
        if (named && pbs_client_is_pro(query->client) && !query->history &&
            pbs_record_is_in(job, "F")) {
            log_notice("%s Job has finished, use -x or -H to obtain historical job information",
                       id);
            return EXIT_JOB_FINISHED;
        }
        if (is_chosen(query, id, job, named))
            json_object_set(query->records, id, job);
    }
    return 0;
}

struct entry {
    const char *id;
    json_t *job;
    int64_t keys[3];
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    for (size_t i = 0; i < ARRAY_LEN(first->keys); i++) {
        if (first->keys[i] != second->keys[i])
            return first->keys[i] < second->keys[i] ? -1 : 1;
    }
    return 0;
}

/* By id; or with -T, first by when the jobs started or are expected to. */
static void sort_records(struct query *query)
{
    AUTO_JSON json_t *unsorted = query->records;
    AUTO_FREE struct entry *entries = xcalloc(json_object_size(unsorted), sizeof *entries);
    size_t count = 0;
    const char *id;
    json_t *job;
    json_object_foreach (unsorted, id, job) {
        int64_t start_s = MAX(pbs_record_start_s(job), pbs_record_estimate_s(job));
        const char *bracket = strchr(id, '[');
        entries[count++] = (struct entry){
            id,
            job,
            {query->given['T'] && start_s != UNKNOWN ? start_s : INT64_MAX, strtoll(id, NULL, 10),
             bracket && bracket[1] != ']' ? strtoll(bracket + 1, NULL, 10) : NO_INDEX}};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    query->records = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set(query->records, entries[i].id, entries[i].job);
}

static void print_jobs(struct query *query)
{
    static const struct pbs_record_kind jobs = {"Jobs", "Job Id: ", 4, "Job", "Job_Id"};
    const bool *given = query->given;
    if (has_any(query, "ET"))
        sort_records(query);
    struct pbs_columns columns = {.hosts = given['n'],
                                  .comments = given['s'],
                                  .one_line = given['1'],
                                  .whole_names = given['w'],
                                  .percent = given['p'],
                                  .estimates = given['T']};
    if (given['f'] || query->form.syntax != PBS_TEXT)
        pbs_records_print(&query->form, &jobs, query->records, query->client->server);
    else if (has_any(query, "aGHiMnrsTu"))
        pbs_list_widely(query->records, query->client->server, columns);
    else
        pbs_list_briefly(query->records, columns);
}

int pbs_qstat(struct batch_client *client, int argc, char **argv)
{
    AUTO(query_clear) struct query query = {client, .records = json_object()};
    if (read_options(&query, argc, argv) < 0)
        return BATCH_MISUSED;
    int status = 0;
    bool answered = false;
    for (int i = optind; i < MAX(argc, optind + 1); i++) {
        int own = add_operand(&query, i < argc ? argv[i] : "");
        status = own ? own : status;
        answered = answered || !own;
    }
    if (!answered)
        return status;
    const struct pbs_form *in_full = has_any(&query, "fF") ? &query.form : NULL;
    if (query.given['B'])
        pbs_list_server(client, query.records, in_full);
    else if (has_any(&query, "Qq"))
        pbs_list_queues(client, query.records, &query.queues, query.given['q'], in_full);
    else
        print_jobs(&query);
    return status;
}

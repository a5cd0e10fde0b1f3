/* scontrol: its verbs, and those of them that only name jobs. */
#include "slurm/scontrol.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "batch/reports.h"
#include "slurm/commands.h"
#include "slurm/notation.h"

static const struct option long_options[] = {
    {"all", 0, NULL, 'a'},      {"clusters", 1, NULL, 'M'},
    {"details", 0, NULL, 'd'},  {"local", 0, NULL, 'a'},
    {"oneliner", 0, NULL, 'o'}, {"quiet", 0, NULL, 'Q'},
    {"verbose", 0, NULL, 'v'},  {0},
};

bool slurm_word_is(const char *word, const char *name, size_t least)
{
    return strlen(word) >= least && strncasecmp(word, name, strlen(word)) == 0;
}

static int check_requeue(struct batch_client *client, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *report = batch_report_to_alter(client, id, err);
    if (!report)
        return -1;
    if (json_object_get(json_object_get(report, "tags"), slurm_dialect.name) &&
        !json_get_bool(report, "requeue"))
        return error_set(
            err, ERROR_REFUSED,
            "Requested operation is presently disabled: it is interactive, or has --no-requeue");
    return 0;
}

static int act_on(struct batch_client *client, const char *op, struct job_id id, struct error *err)
{
    bool requeues = string_equal(op, "requeue");
    if (requeues && check_requeue(client, id, err) < 0)
        return -1;
    json_t *body = requeues ? batch_steering_request(op, id)
                            : json_pack("{ss so}", "op", op, "id", job_id_to_json(id));
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

static int act(struct batch_client *client, const char *op, char *const *words)
{
    AUTO_IDS struct slurm_ids ids = {0};
    struct error err;
    for (; *words; words++) {
        const char *list = strncasecmp(*words, "job", strlen("job")) == 0 && strchr(*words, '=')
                               ? strchr(*words, '=') + 1
                               : *words;
        if (slurm_ids_parse(&ids, list, &err) < 0)
            return slurm_fail(&err);
    }
    if (!ids.count)
        return BATCH_MISUSED;
    /* A job that requeues itself is sent TERM at once, and takes our death for a failure. */
    if (getenv("SLURM_JOB_ID"))
        signal(SIGTERM, SIG_IGN);
    int status = 0;
    for (size_t i = 0; i < ids.count; i++) {
        if (slurm_id_check_whole(ids.items[i], &err) == 0 &&
            act_on(client, op, ids.items[i].job, &err) == 0)
            continue;
        log_notice("error: %s for job %s",
                   err.kind == ERROR_NOT_FOUND ? "Invalid job id specified" : err.text,
                   slurm_id_label(ids.items[i].job).text);
        status = 1;
    }
    return status;
}

static int ping(struct batch_client *client)
{
    struct error err;
    AUTO_JSON json_t *reply = batch_client_nodes(client, &err);
    printf("Slurmctld(primary) at %s is %s\n", client->server, reply ? "UP" : "DOWN");
    return reply ? 0 : slurm_fail(&err);
}

int slurm_scontrol(struct batch_client *client, int argc, char **argv)
{
    bool one_line = false;
    for (int letter; (letter = getopt_long(argc, argv, "adM:oQv", long_options, NULL)) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if (letter == 'M')
            slurm_warn_of_clusters(optarg);
        one_line = one_line || letter == 'o';
    }
    if (optind == argc)
        return BATCH_MISUSED;
    const char *verb = argv[optind];
    char *const *words = argv + optind + 1;
    if (slurm_word_is(verb, "show", 3))
        return slurm_show(client, words, one_line);
    if (slurm_word_is(verb, "update", 1))
        return slurm_update(client, words);
    if (slurm_word_is(verb, "hold", 4) || slurm_word_is(verb, "uhold", 5))
        return act(client, "hold", words);
    if (slurm_word_is(verb, "release", 3) || slurm_word_is(verb, "requeue", 3))
        return act(client, slurm_word_is(verb, "release", 3) ? "release" : "requeue", words);
    if (slurm_word_is(verb, "ping", 3))
        return ping(client);
    log_notice("error: '%.80s' is not supported; the verbs are show, update, hold, release, "
               "requeue and ping",
               verb);
    return 1;
}

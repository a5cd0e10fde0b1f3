/* qdel, qhold, qrls and qsig: one request to the daemon for each job named. */
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/signal_name.h"
#include "pbs/commands.h"

struct action {
    const char *op;
    int signal;
    int *indexes; /* of -t */
    size_t index_count;
};

static void action_clear(struct action *action)
{
    free(action->indexes);
}

static int ask(struct batch_client *client, const struct action *action, struct job_id id,
               struct error *err)
{
    json_t *body = json_pack("{ss ss}", "op", action->op, "id", job_id_label(id).text);
    if (action->signal)
        json_object_set_new(body, "signal", json_integer(action->signal));
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

static int perform_on(struct batch_client *client, const struct action *action, const char *operand)
{
    struct error err;
    if (string_equal(action->op, "cancel") && strcasecmp(operand, "all") == 0) {
        AUTO_JSON json_t *reply = session_ask(
            &client->session, json_pack("{ss sb}", "op", action->op, "all", true), &err);
        return reply ? 0 : pbs_complain_of_job(operand, &err);
    }
    struct job_id id;
    if (pbs_client_id(client, operand, &id, &err) < 0)
        return pbs_complain_of_job(operand, &err);
    int status = 0;
    for (size_t i = 0; i < MAX(action->index_count, 1); i++) {
        id.index = action->indexes ? action->indexes[i] : id.index;
        if (ask(client, action, id, &err) < 0)
            status = pbs_complain_of_job(operand, &err);
    }
    return status;
}

static int read_signal(const char *text, int *number, struct error *err)
{
    bool suspends = strcasecmp(text, "suspend") == 0, resumes = strcasecmp(text, "resume") == 0;
    return signal_parse(suspends ? "STOP" : resumes ? "CONT" : text, number, err);
}

static int read_option(struct action *action, int letter, struct error *err)
{
    switch (letter) {
    case 's':
        return read_signal(optarg, &action->signal, err);
    case 't':
        free(action->indexes);
        action->indexes = array_parse(optarg, &action->index_count, err);
        return action->indexes ? 0 : -1;
    case 'h':
        return *optarg && !optarg[strspn(optarg, "uos")]
                   ? 0
                   : error_set(err, ERROR_INVALID, "'%.80s' is not u, o or s", optarg);
    case 'W':
        log_notice("warning: -W is ignored: the delay is the job's -K, or else kill_grace");
        return 0;
    case 'p':
        log_notice("warning: -p is ignored: a job is listed until its processes have gone");
        return 0;
    default:
        log_notice("warning: -%c is ignored", letter);
        return 0;
    }
}

static int perform(struct batch_client *client, const char *op, const char *letters, int argc,
                   char **argv)
{
    AUTO(action_clear) struct action action = {op, .signal = strchr(letters, 's') ? SIGTERM : 0};
    for (int letter; (letter = getopt(argc, argv, letters)) != -1;) {
        struct error err;
        if (letter == '?')
            return BATCH_MISUSED;
        if (read_option(&action, letter, &err) < 0) {
            log_notice("-%c: %s", letter, err.text);
            return BATCH_MISUSED;
        }
    }
    int status = optind == argc ? BATCH_MISUSED : 0;
    for (int i = optind; i < argc; i++) {
        int own = perform_on(client, &action, argv[i]);
        status = own ? own : status;
    }
    return status;
}

int pbs_qdel(struct batch_client *client, int argc, char **argv)
{
    return perform(client, "cancel", "ab:m:pt:W:", argc, argv);
}

int pbs_qhold(struct batch_client *client, int argc, char **argv)
{
    return perform(client, "hold", "h:t:", argc, argv);
}

int pbs_qrls(struct batch_client *client, int argc, char **argv)
{
    return perform(client, "release", "h:t:", argc, argv);
}

int pbs_qsig(struct batch_client *client, int argc, char **argv)
{
    return perform(client, "signal", "s:", argc, argv);
}

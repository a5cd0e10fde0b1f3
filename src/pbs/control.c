/* qdel, qhold, qrls, qsig and qrerun: one request to the daemon for each job named. */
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
    json_t *body = string_equal(action->op, "requeue")
                       ? batch_steering_request(action->op, id)
                       : json_pack("{ss ss}", "op", action->op, "id", job_id_label(id).text);
    if (action->signal)
        json_object_set_new(body, "signal", json_integer(action->signal));
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

/* The jobs of a range that an action applies to. */
struct targets {
    const char *op;
    struct job_id *ids;
    size_t count;
    bool not_rerunnable;
};

static void targets_clear(struct targets *targets)
{
    free(targets->ids);
}

static void add_target(json_t *report, void *context)
{
    struct targets *targets = context;
    struct job_id id = job_id_of_key(report, "id");
    enum job_state state = job_state_of(report);
    bool applies = !job_state_ended(state);
    if (string_equal(targets->op, "signal"))
        applies = state == JOB_RUNNING;
    /* An array's members are also run again once they have ended. */
    if (string_equal(targets->op, "requeue")) {
        applies = state == JOB_RUNNING || (id.index != NO_INDEX && job_state_ended(state));
        targets->not_rerunnable =
            targets->not_rerunnable || (applies && !json_get_bool(report, "requeue"));
    }
    if (applies)
        *ARRAY_PUSH(targets->ids, targets->count) = id;
}

static int perform_in_range(struct batch_client *client, const struct action *action,
                            const struct pbs_range *range, const char *operand)
{
    struct error err;
    AUTO(targets_clear) struct targets targets = {.op = action->op};
    if (pbs_client_visit(client, range, add_target, &targets, &err) < 0)
        return pbs_complain_of_job(client, operand, &err);
    bool needs_running = action->signal || string_equal(action->op, "requeue");
    if (targets.not_rerunnable || (needs_running && !targets.count)) {
        log_notice("job %s is not %s", operand, targets.count ? "rerunnable" : "running");
        return 1;
    }
    int status = 0;
    for (size_t i = 0; i < targets.count; i++) {
        if (ask(client, action, targets.ids[i], &err) < 0)
            status = pbs_complain_of_job(client, operand, &err);
    }
    return status;
}

static int perform_on(struct batch_client *client, const struct action *action, const char *operand)
{
    struct error err;
    if (string_equal(action->op, "cancel") && strcasecmp(operand, "all") == 0) {
        if (action->indexes) {
            log_notice("-t is for the id of an array, and not for 'all'");
            return 1;
        }
        AUTO_JSON json_t *reply = session_ask(
            &client->session, json_pack("{ss sb}", "op", action->op, "all", true), &err);
        return reply ? 0 : pbs_complain_of_job(client, operand, &err);
    }
    AUTO_RANGE struct pbs_range range = {0};
    if (pbs_client_range(client, operand, &range, &err) < 0)
        return pbs_complain_of_job(client, operand, &err);
    if ((range.count || range.id.index != NO_INDEX) && action->indexes) {
        log_notice("%s: give a range in the id or with -t, and not both", operand);
        return 1;
    }
    if (range.count || string_equal(action->op, "requeue"))
        return perform_in_range(client, action, &range, operand);
    struct job_id id = range.id;
    int status = 0;
    for (size_t i = 0; i < MAX(action->index_count, 1); i++) {
        id.index = action->indexes ? action->indexes[i] : id.index;
        if (ask(client, action, id, &err) < 0)
            status = pbs_complain_of_job(client, operand, &err);
    }
    return status;
}

static int read_signal(const char *text, int *number, struct error *err)
{
    bool suspends = strcasecmp(text, "suspend") == 0, resumes = strcasecmp(text, "resume") == 0;
    return signal_parse(suspends ? "STOP" : resumes ? "CONT" : text, number, err);
}

/* PBS Pro's force matters only for a host that cannot be reached. */
static int read_extension(const struct batch_client *client, const struct action *action,
                          const char *text, struct error *err)
{
    if (string_equal(text, "force")) {
        if (client->clustered)
            log_notice("warning: -W force is ignored: the request is an ordinary one");
    } else if (!string_equal(action->op, "cancel")) {
        return error_set(err, ERROR_INVALID, "'%.80s' is not force", text);
    } else if (!string_starts(text, "suppress_email=")) {
        log_notice("warning: -W is ignored: the delay is the job's -K, or else kill_grace");
    } else if (client->config->pbs.mail_command.count) {
        log_notice("warning: -W suppress_email is ignored: a running job sends its own mail");
    }
    return 0;
}

static int read_option(const struct batch_client *client, struct action *action, int letter,
                       struct error *err)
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
        return read_extension(client, action, optarg, err);
    case 'x':
        log_notice("warning: -x removes nothing from the history");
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
        if (read_option(client, &action, letter, &err) < 0) {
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
    return perform(client, "cancel", "ab:m:pt:W:x", argc, argv);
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

int pbs_qrerun(struct batch_client *client, int argc, char **argv)
{
    return perform(client, "requeue", "fW:", argc, argv);
}

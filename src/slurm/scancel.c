/* scancel: ends jobs or steps, or signals them. */
#include <getopt.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/signal_name.h"
#include "batch/reports.h"
#include "batch/signals.h"
#include "slurm/commands.h"
#include "slurm/selection.h"

enum { ME = 256 };

static const struct option long_options[] = {
    {"account", 1, NULL, 'A'},
    {"batch", 0, NULL, 'b'},
    {"clusters", 1, NULL, 'M'},
    {"ctld", 0, NULL, 'H'},
    {"full", 0, NULL, 'f'},
    {"hurry", 0, NULL, 'H'},
    {"jobname", 1, NULL, 'n'},
    {"me", 0, NULL, ME},
    {"name", 1, NULL, 'n'},
    {"nodelist", 1, NULL, 'w'},
    {"partition", 1, NULL, 'p'},
    {"qos", 1, NULL, 'q'},
    {"quiet", 0, NULL, 'Q'},
    {"reservation", 1, NULL, 'R'},
    {"signal", 1, NULL, 's'},
    {"state", 1, NULL, 't'},
    {"user", 1, NULL, 'u'},
    {"verbose", 0, NULL, 'v'},
    {0},
};

struct action {
    struct batch_client *client;
    struct slurm_selection selection;
    int signal; /* or 0 */
    bool given[128], has_filter, failed;
    json_t *requests; /* made first, so that a job which ends changes no listing */
};

static void action_clear(struct action *action)
{
    slurm_selection_clear(&action->selection);
    json_decref(action->requests);
}

static bool cancels(const struct action *action, int step)
{
    return step == SLURM_WHOLE_JOB && (!action->signal || action->signal == SIGKILL);
}

static int target_of(const struct action *action, int step)
{
    if (step >= 0)
        return BATCH_FIRST_STEP + step;
    return action->given['f']                               ? 0
           : action->given['b'] || step == SLURM_BATCH_STEP ? BATCH_TO_SCRIPT
                                                            : BATCH_TO_STEPS;
}

static void add_request(struct action *action, const struct slurm_jobs *jobs, struct job_id id)
{
    const struct slurm_ids *ids = &action->selection.ids;
    int step = ids->count ? ids->items->step : SLURM_WHOLE_JOB;
    /* Only a job of ours can tell its steps from its script. */
    bool is_slurms = json_object_get(json_object_get(jobs->report, "tags"), slurm_dialect.name);
    if (step != SLURM_WHOLE_JOB && !is_slurms) {
        log_notice("error: job %s has no steps, since it did not come from a Slurm command",
                   slurm_id_label(id).text);
        action->failed = true;
        return;
    }
    json_t *body = json_pack("{ss so}", "op", cancels(action, step) ? "cancel" : "signal", "id",
                             job_id_to_json(id));
    if (!cancels(action, step)) {
        json_object_update_new(body, json_pack("{si si si}", "api", API_VERSION_STEERING, "signal",
                                               action->signal ? action->signal : SIGKILL, "target",
                                               is_slurms ? target_of(action, step) : 0));
    } else if (action->selection.states.count && job_state_waiting(job_state_of(jobs->report))) {
        /* A job that has started meanwhile is spared. */
        json_object_update_new(body, json_pack("{si s{s[ss]}}", "api", API_VERSION_STEERING,
                                               "select", "states", "queued", "held"));
    }
    if (cancels(action, step) || job_state_active(job_state_of(jobs->report)) ||
        (ids->count && !jobs->indexes))
        json_array_append(action->requests, body);
    json_decref(body);
}

static void add_requests(json_t *row, const struct slurm_jobs *jobs, void *action)
{
    (void)row;
    struct job_id id = job_id_of_key(jobs->report, "id");
    if (!jobs->indexes || !jobs->members_differ)
        add_request(action, jobs, jobs->indexes ? job_id_whole(id.number) : id);
    for (size_t i = 0; jobs->indexes && jobs->members_differ && i < jobs->count; i++)
        add_request(action, jobs, (struct job_id){id.number, jobs->indexes[i]});
}

/* Each id may name another step, so each is selected by itself. */
static int gather(struct action *action, struct error *err)
{
    struct slurm_selection *selection = &action->selection;
    AUTO_IDS struct slurm_ids ids = selection->ids;
    selection->ids = (struct slurm_ids){0};
    if (!ids.count && !selection->users.count && geteuid() != 0)
        strings_add(&selection->users, action->client->user.text);
    int result =
        ids.count ? 0 : slurm_selection_visit(selection, action->client, add_requests, action, err);
    for (size_t i = 0; result == 0 && i < ids.count; i++) {
        selection->ids = (struct slurm_ids){&ids.items[i], 1};
        if (cancels(action, ids.items[i].step) && !action->has_filter)
            json_array_append_new(action->requests, json_pack("{ss so}", "op", "cancel", "id",
                                                              job_id_to_json(ids.items[i].job)));
        else
            result = slurm_selection_visit(selection, action->client, add_requests, action, err);
    }
    selection->ids = (struct slurm_ids){0};
    return result;
}

/* As in Slurm, it is no failure that a job to be cancelled has gone already. */
static int send_request(const struct action *action, json_t *body)
{
    struct label id = slurm_id_label(job_id_of_key(body, "id"));
    bool is_cancel = !json_object_get(body, "signal");
    if (action->given['v'])
        log_notice("%s job %s", is_cancel ? "Terminating" : "Signalling", id.text);
    struct error err;
    AUTO_JSON json_t *reply = session_ask(&action->client->session, json_incref(body), &err);
    bool has_gone =
        !reply && is_cancel && (err.kind == ERROR_NOT_FOUND || err.kind == ERROR_REFUSED);
    if (!reply &&
        (!has_gone || action->given['v'] || (err.kind == ERROR_NOT_FOUND && !action->given['Q'])))
        log_notice("error: Kill job error on job id %s: %s", id.text, err.text);
    return !reply && !has_gone;
}

static int read_option(struct action *action, int letter, struct error *err)
{
    bool filters = letter == ME || strchr("AnpqRtuw", letter);
    action->has_filter = action->has_filter || filters;
    if (filters)
        return slurm_selection_add(&action->selection, letter == ME ? 'u' : letter,
                                   letter == ME ? action->client->user.text : optarg, err);
    action->given[letter] = true;
    return letter == 's' ? signal_parse(optarg, &action->signal, err) : 0;
}

int slurm_scancel(struct batch_client *client, int argc, char **argv)
{
    AUTO(action_clear) struct action action = {client, .requests = json_array()};
    struct error err;
    for (int letter; (letter = getopt_long(argc, argv, "A:bfHM:n:p:q:QR:s:t:u:vw:", long_options,
                                           NULL)) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if (letter == 'M')
            slurm_warn_of_clusters(optarg);
        if (read_option(&action, letter, &err) < 0)
            return slurm_fail(&err);
    }
    for (int i = optind; i < argc; i++) {
        if (slurm_selection_add(&action.selection, 'j', argv[i], &err) < 0)
            return slurm_fail(&err);
    }
    if (!action.selection.ids.count && !action.has_filter) {
        log_notice("error: No job identification provided");
        return 1;
    }
    if (gather(&action, &err) < 0)
        return slurm_fail(&err);
    if (action.selection.unknown_ids && !action.given['Q'])
        log_notice("error: Invalid job id specified");

    /* A job may cancel itself among others. */
    if (getenv("SLURM_JOB_ID"))
        signal(SIGTERM, SIG_IGN);
    int status = action.failed || (action.selection.unknown_ids && action.signal);
    for (size_t i = 0; i < json_array_size(action.requests); i++)
        status |= send_request(&action, json_array_get(action.requests, i));
    return status;
}

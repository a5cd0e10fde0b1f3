#include "daemon/desk/submit.h"

#include "base/alloc.h"
#include "daemon/desk/admit.h"
#include "daemon/host/run.h"
#include "daemon/operations.h"
#include "daemon/users.h"
#include "request/flags.h"
#include "request/request_json.h"

int proposal_read_options(const json_t *body, struct proposal *proposal, struct error *err)
{
    static const char *const keys[] = {"after",         "max_running", "requeue", "output", "error",
                                       "not_before_ms", "grace_s",     "tags",    "notes"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(proposal->terms, keys[i], json_object_get(body, keys[i]));
    char *name = json_get_bytes(body, "name");
    if (name) {
        free(proposal->name);
        proposal->name = name;
    }
    int64_t priority = json_get_integer(body, "priority", proposal->priority);
    int64_t max_running = json_get_integer(body, "max_running", 1);
    if (!proposal->name || priority < -JOB_PRIORITY_MAX || priority > JOB_PRIORITY_MAX ||
        max_running < 1 || max_running > ARRAY_MAX_MEMBERS)
        return error_set(err, ERROR_INVALID,
                         "the name, priority or cap on running members is out of bounds");
    int64_t grace_s = json_get_integer(body, "grace_s", 0);
    if (grace_s < 0 || grace_s > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID, "the time from TERM to KILL is out of bounds");
    proposal->priority = (int)priority;
    proposal->held = json_get_bool(body, "held");
    return 0;
}

int proposal_check_rights(const struct call *call, const struct proposal *proposal,
                          struct error *err)
{
    const json_t *body = call->request.body;
    bool renames = json_object_get(proposal->terms, "tags") && json_object_get(body, "name");
    if (call->peer.uid == 0 || call->peer.uid == proposal->owner ||
        !(renames || json_object_get(body, "notes") || json_object_get(body, "output") ||
          json_object_get(body, "error")))
        return 0;
    return error_set(err, ERROR_DENIED, "only its owner or root may change what a job executes");
}

static int read_members(const json_t *body, struct proposal *proposal, struct error *err)
{
    const char *array = json_get_string(body, "array", NULL);
    if (!json_to_strings(json_object_get(body, "lines"), &proposal->lines) ||
        proposal->lines.count > ARRAY_MAX_MEMBERS || (array && proposal->lines.count))
        return error_set(err, ERROR_INVALID, "a sweep is up to %d lines of text",
                         ARRAY_MAX_MEMBERS);
    if (array)
        return (proposal->members = array_parse(array, &proposal->count, err)) ? 0 : -1;
    for (size_t i = 0; i < MAX(proposal->lines.count, 1); i++)
        *ARRAY_PUSH(proposal->members, proposal->count) =
            proposal->lines.count ? (int)i + 1 : NO_INDEX;
    return 0;
}

static int read_new_job(struct call *call, struct proposal *proposal, struct error *err)
{
    const json_t *body = call->request.body;
    proposal->owner = call->peer.uid;
    proposal->environment = call->request.attachment;
    call->request.attachment = (struct text){0};
    proposal->script = json_get_bytes(body, "script");
    if (proposal->script && strlen(proposal->script) > JOB_TERMS_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "the script is longer than %d MiB",
                         JOB_TERMS_MAX_BYTES >> 20);
    if (proposal->environment.length > JOB_ENVIRONMENT_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "the environment is larger than %d MiB",
                         JOB_ENVIRONMENT_MAX_BYTES >> 20);
    proposal->terms = json_object();
    json_object_set(proposal->terms, "origin", json_object_get(call->envelope, "from"));
    json_object_set(proposal->terms, "origin_name", json_object_get(call->envelope, "name"));
    json_object_set(proposal->terms, "argv", json_object_get(body, "argv"));
    json_object_set(proposal->terms, "caller", json_object_get(body, "caller"));
    proposal->request = request_from_json(json_object_get(body, "request"), err);
    if (!proposal->request || proposal_read_options(body, proposal, err) < 0 ||
        read_members(body, proposal, err) < 0)
        return -1;
    AUTO_STRINGS struct strings argv = {0};
    if (!json_to_strings(json_object_get(body, "argv"), &argv) ||
        (!argv.count && !proposal->lines.count && !json_get_bool(body, "dry_run")))
        return error_set(err, ERROR_INVALID, "there is no command");
    return 0;
}

/* 1 if an earlier daemon stored this very request, and died before it could say so. */
static int answer_again(struct call *call, uid_t owner, struct error *err)
{
    const json_t *body = call->request.body;
    struct job_id id = {UNKNOWN, NO_INDEX};
    if (json_get_bool(body, "resent") &&
        store_find_nonce(call->daemon->store, owner, json_get_integer(body, "nonce", UNKNOWN),
                         &id.number, err) < 0)
        return -1;
    if (id.number == UNKNOWN)
        return 0;
    call->daemon->sync_due = true;
    json_object_set_new(call->reply.body, "id", json_string(job_id_label(id).text));
    return 1;
}

int op_submit(struct call *call, struct error *err)
{
    int answered = answer_again(call, call->peer.uid, err);
    if (answered)
        return MIN(answered, 0);
    AUTO_PROPOSAL struct proposal proposal = {0};
    if (read_new_job(call, &proposal, err) < 0)
        return -1;
    json_object_set_new(proposal.terms, "user", call_user(call));
    return admit(call, &proposal, err);
}

static bool take_place_again(struct call *call, struct process client)
{
    struct submission *submission;
    TAILQ_FOREACH (submission, &call->daemon->foreground, link) {
        if (process_equal(submission->client, client) && !submission->call &&
            submission->owner->uid == call->peer.uid)
            break;
    }
    if (!submission)
        return false;
    submission->call = call;
    submission->suspended = false;
    call->foreground = submission;
    if (!submission->jobs[0].run)
        job_requeue(call->daemon, &submission->jobs[0]);
    call->daemon->turn_due = true;
    return true;
}

struct job *job_around(const struct call *call)
{
    const char *tokens =
        call->envelope ? NULL : json_get_string(call->request.body, "tokens", NULL);
    const struct run *run = run_of_tokens(call->daemon, tokens);
    return run && run->job->submission->owner->uid == call->peer.uid ? run->job : NULL;
}

int op_run(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    const json_t *body = call->request.body;
    struct process client = call_process(call);
    if ((!client.pid && !json_get_bool(body, "dry_run")) || call->foreground)
        return error_set(err, ERROR_REFUSED, "gpulotd cannot follow this process");
    if (json_get_bool(body, "resent") && take_place_again(call, client))
        return CALL_PUSHED;
    if (json_object_get(body, "id"))
        return error_set(err, ERROR_REFUSED, "job %.40s was ended while it waited",
                         json_get_string(body, "id", ""));

    AUTO_PROPOSAL struct proposal proposal = {.foreground = true};
    if (read_new_job(call, &proposal, err) < 0)
        return -1;
    if (json_object_get(body, "array") || proposal.lines.count || json_object_get(body, "requeue"))
        return error_set(err, ERROR_INVALID, "arrays and --requeue are for submit");
    json_object_update_new(proposal.terms,
                           json_pack("{si sI ss}", "client_pid", client.pid, "client_ticks",
                                     (json_int_t)client.start_ticks, "boot", d->boot));
    if (call->envelope)
        json_object_set_new(proposal.terms, "user", call_user(call));
    proposal.parent = job_around(call);
    if (proposal.parent) {
        json_object_set_new(proposal.terms, "parent",
                            json_string(job_id_label(proposal.parent->ticket.id).text));
    }
    if (admit(call, &proposal, err) < 0)
        return -1;
    return json_get_bool(body, "dry_run") || json_object_get(call->reply.body, "notices")
               ? 0
               : CALL_PUSHED;
}

struct retry {
    struct call *call;
    struct proposal *proposal;
    bool failed_only, found;
};

static int copy_submission(struct retry *retry, const struct job_row *row, struct error *err)
{
    struct proposal *proposal = retry->proposal;
    if (call_check_owner(retry->call, row->submission.owner, "retry it", row->id, err) < 0)
        return -1;
    if (row->submission.foreground)
        return error_set(err, ERROR_REFUSED,
                         "job %s ran in the foreground, so only you can run it again",
                         job_id_label(row->id).text);
    proposal->owner = row->submission.owner;
    proposal->name = xstrdup(row->submission.name);
    proposal->priority = row->submission.priority;
    proposal->retry_of = row->id.number;
    proposal->terms = json_loads(row->submission.terms, 0, NULL);
    json_object_del(proposal->terms, "after");
    AUTO_JSON json_t *request = json_loads(row->submission.request, 0, NULL);
    proposal->request = request_from_json(request, err);
    if (!proposal->request ||
        store_script(retry->call->daemon->store, row->id.number, &proposal->script, err) < 0)
        return -1;
    return store_environment(retry->call->daemon->store, row->id.number, &proposal->environment,
                             err);
}

static int add_member(const struct job_row *row, void *context, struct error *err)
{
    struct retry *retry = context;
    enum job_state state = row->progress.state;
    if (!retry->found && copy_submission(retry, row, err) < 0)
        return -1;
    retry->found = true;
    if (retry->failed_only && (!job_state_failed(state) || row->retried_as != UNKNOWN))
        return 0;
    if (!job_state_ended(state))
        return error_set(err, ERROR_REFUSED, "job %s has not ended; it is %s",
                         job_id_label(row->id).text, job_state_name(state));
    *ARRAY_PUSH(retry->proposal->members, retry->proposal->count) = row->id.index;
    if (row->line)
        strings_add(&retry->proposal->lines, row->line);
    return 0;
}

/* `json` is a list of [name, value or null]. */
static int change_request(const json_t *json, struct request *request, struct error *err)
{
    size_t count = json_array_size(json);
    AUTO_FREE struct flag *flags = xcalloc(count, sizeof *flags);
    for (size_t i = 0; i < count; i++) {
        const json_t *pair = json_array_get(json, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        flags[i] = (struct flag){name ? name : "", json_string_value(json_array_get(pair, 1))};
    }
    return request_apply_flags(request, flags, count, err);
}

int op_retry(struct call *call, struct error *err)
{
    const json_t *body = call->request.body;
    struct job_id id;
    if (id_from_json(json_object_get(body, "id"), &id, err) < 0)
        return -1;
    AUTO_PROPOSAL struct proposal proposal = {0};
    struct retry retry = {call, &proposal, .failed_only = json_get_bool(body, "failed")};
    struct job_filter filter = job_filter_id(id);
    if (store_each(call->daemon->store, &filter, add_member, &retry, err) < 0)
        return -1;
    if (!retry.found)
        return no_such_job(id, err);
    int answered = answer_again(call, proposal.owner, err);
    if (answered)
        return MIN(answered, 0);
    if (proposal.count == 0) {
        call_notice(call, "job %s has no failure left to retry", job_id_label(id).text);
        return 0;
    }
    json_t *user = json_object_get(proposal.terms, "user");
    if (user && call->peer.uid == proposal.owner) {
        json_object_set_new(proposal.terms, "user", call_user(call));
    } else if (user && call->envelope) {
        json_object_del(proposal.terms, "user");
    } else if (user) {
        const struct user_account *account =
            user_db_account(call->daemon->user_db, proposal.owner, call->arrived_ms);
        if (!account)
            return CALL_AGAIN;
        json_t *groups = json_array();
        for (size_t i = 0; i < account->group_count; i++)
            json_array_append_new(groups, json_integer(account->groups[i]));
        json_object_set_new(user, "groups", groups);
        if (!account->failure.kind)
            json_object_set_new(user, "gid", json_integer(account->gid));
    }
    if (proposal_check_rights(call, &proposal, err) < 0 ||
        proposal_read_options(body, &proposal, err) < 0 ||
        change_request(json_object_get(body, "flags"), proposal.request, err) < 0)
        return -1;
    return admit(call, &proposal, err);
}

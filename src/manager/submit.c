/* The requests that make a new job. */
#include "base/alloc.h"
#include "manager/admit.h"
#include "manager/foreground.h"
#include "manager/handlers.h"
#include "request/request_json.h"

static int read_indexes(const json_t *body, struct new_submission *incoming, struct error *err)
{
    const char *array = json_get_string(body, "array", NULL);
    if (!json_to_strings(json_object_get(body, "lines"), &incoming->lines) ||
        incoming->lines.count > ARRAY_MAX_MEMBERS || (array && incoming->lines.count))
        return error_set(err, ERROR_INVALID, "a sweep is up to %d lines of text",
                         ARRAY_MAX_MEMBERS);
    const struct grid *grid = &incoming->spec.exec.grid;
    if (grid->count && (array || incoming->lines.count))
        return error_set(err, ERROR_INVALID, "--grid makes an array of its own");
    if (array)
        return (incoming->indexes = array_parse(array, &incoming->count, err)) ? 0 : -1;
    size_t members = grid->count ? (size_t)grid_size(grid) : incoming->lines.count;
    for (size_t i = 0; i < MAX(members, 1); i++)
        *ARRAY_PUSH(incoming->indexes, incoming->count) = members ? (int)i + 1 : NO_INDEX;
    return 0;
}

static int read_submission(struct rpc *rpc, struct new_submission *incoming, struct error *err)
{
    const json_t *body = rpc->request.body;
    struct job_spec *spec = &incoming->spec;
    spec->owner = rpc->caller.uid;
    credential_copy(&spec->credential, &rpc->caller.credential);
    STRING_COPY(spec->origin.host, rpc->caller.host);
    spec->origin.user_name = rpc->caller.name;

    incoming->held = rpc_flag(rpc, "held");
    incoming->environment = rpc->request.attachment;
    rpc->request.attachment = (struct text){0};
    incoming->script = json_get_bytes(body, "script");
    if (incoming->script && strlen(incoming->script) > JOB_SPEC_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "the script is longer than %d MiB",
                         JOB_SPEC_MAX_BYTES >> 20);
    if (incoming->environment.length > JOB_ENVIRONMENT_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "the environment is larger than %d MiB",
                         JOB_ENVIRONMENT_MAX_BYTES >> 20);
    incoming->request = request_from_json(json_object_get(body, "request"), err);
    if (!incoming->request || job_spec_read_new(spec, body, err) < 0 ||
        read_indexes(body, incoming, err) < 0)
        return -1;
    if (!spec->exec.argv.count && !incoming->lines.count && !rpc_flag(rpc, "dry_run"))
        return error_set(err, ERROR_INVALID, "there is no command");
    return 0;
}

int handle_submit(struct manager *m, struct rpc *rpc, struct error *err)
{
    int answered = admit_again(m, rpc, rpc->caller.uid, err);
    if (answered)
        return MIN(answered, 0);
    AUTO_NEW_SUBMISSION struct new_submission incoming = NEW_SUBMISSION_INIT;
    return read_submission(rpc, &incoming, err) < 0 ? -1 : admit(m, rpc, &incoming, err);
}

int handle_run_inside(struct manager *m, struct rpc *rpc, struct job_id parent, struct error *err)
{
    const json_t *body = rpc->request.body;
    bool dry_run = rpc_flag(rpc, "dry_run");
    if ((!rpc->caller.process.pid && !dry_run) || foreground_of(rpc))
        return error_set(err, ERROR_REFUSED, "gpulotd cannot follow this process");
    if (rpc_flag(rpc, "resent") && foreground_reattach(m, rpc))
        return RPC_PUSHED;
    if (json_object_get(body, "id"))
        return error_set(err, ERROR_REFUSED, "job %.40s was ended while it waited",
                         json_get_string(body, "id", ""));

    AUTO_NEW_SUBMISSION struct new_submission incoming = NEW_SUBMISSION_INIT;
    incoming.foreground = true;
    if (read_submission(rpc, &incoming, err) < 0)
        return -1;
    if (*incoming.indexes != NO_INDEX || json_object_get(body, "requeue") ||
        incoming.spec.sched.retry.retries || incoming.spec.exec.notify)
        return error_set(err, ERROR_INVALID,
                         "arrays, --requeue, --retries and --notify are for submit");
    incoming.spec.client = (struct job_client){rpc->caller.process, .parent = parent,
                                               .steerable = rpc_flag(rpc, "steerable")};
    STRING_COPY(incoming.spec.client.boot, m->boot);
    if (admit(m, rpc, &incoming, err) < 0)
        return -1;
    return dry_run || json_object_get(rpc->reply.body, "notices") ? 0 : RPC_PUSHED;
}

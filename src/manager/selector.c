#include "manager/selector.h"

#include <fnmatch.h>

#include "base/alloc.h"

void selector_clear(struct selector *selector)
{
    free(selector->user);
    free(selector->name);
    free(selector->project);
}

int selector_read(struct selector *selector, const struct rpc *rpc, struct error *err)
{
    const json_t *json = json_object_get(rpc->request.body, "select");
    *selector = (struct selector){
        json != NULL, json_get_bytes(json, "user"), json_get_integer(json, "uid", UNKNOWN),
        .name = json_get_bytes(json, "name"), .project = json_get_bytes(json, "project")};
    if (selector->name && strlen(selector->name) > JOB_NAME_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "--name is longer than %d bytes", JOB_NAME_MAX_BYTES);
    AUTO_STRINGS struct strings states = {0};
    json_to_strings(json_object_get(json, "states"), &states);
    for (size_t i = 0; i < states.count; i++) {
        enum job_state state = job_state_from_name(states.items[i]);
        if (state == JOB_STATE_COUNT)
            return error_set(err, ERROR_INVALID, "'%.80s' is no state", states.items[i]);
        selector->states |= 1U << state;
    }
    return 0;
}

static bool matches_but_for_name(const struct selector *selector, const struct user *owner,
                                 enum job_state state)
{
    return (!selector->states || (selector->states & 1U << state)) &&
           (!selector->user || selector->uid == owner->uid ||
            string_equal(selector->user, owner->name.text));
}

static bool matches_name(const struct selector *selector, const char *name)
{
    return !selector->name || string_equal(selector->name, name) ||
           fnmatch(selector->name, name, 0) == 0;
}

static bool matches_project(const struct selector *selector, const char *project)
{
    return !selector->project || (project && string_equal(selector->project, project));
}

bool selector_matches_job(const struct selector *selector, const struct job *job)
{
    if (!matches_but_for_name(selector, job->submission->owner, job->state) ||
        !matches_project(selector, job->description->project))
        return false;
    if (matches_name(selector, job->description->name))
        return true;
    AUTO_FREE char *own = job_name(job);
    return matches_name(selector, own);
}

bool selector_matches_row(const struct selector *selector, struct manager *m,
                          const struct job_row *row)
{
    if (!selector->given)
        return true;
    if (!matches_but_for_name(selector, user_get(m, row->submission.owner), row->status.state))
        return false;
    bool is_named = matches_name(selector, row->submission.name);
    if (is_named ? !selector->project : !strchr(row->submission.name, '{'))
        return is_named;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    if (job_row_spec(row, &spec, NULL) < 0 || !matches_project(selector, spec.sched.project))
        return false;
    AUTO_FREE char *own = job_name_of(spec.name, &spec.exec.grid, row->id.index);
    return is_named || matches_name(selector, own);
}

#include "manager/projects.h"

#include <stdio.h>

#include "base/alloc.h"
#include "manager/users.h"

void projects_configure(struct manager *m)
{
    const struct limits_config *config = &m->config->limits;
    struct accounts *accounts = &m->queue->accounts;
    for (size_t i = 0; i < config->project_count; i++)
        accounts_project(accounts, config->projects[i].name);
    for (size_t i = 0; i < accounts->project_count; i++) {
        struct project *project = accounts->projects[i];
        const struct project_config *settings = limits_find_project(config, project->name);
        project->weight = settings ? (double)settings->weight_milli / 1000 : 1;
        project->quota.max_gpus = settings ? settings->limits.gpus : UNKNOWN;
    }
}

/* Returns 1 if the caller is a member, 0 if not, and -1 if that cannot be told. */
static int has_member(const struct project_config *project, const struct caller *caller,
                      const struct user *user, struct error *err)
{
    char uid[16];
    snprintf(uid, sizeof uid, "%u", user->uid);
    const char *unknown_group = NULL;
    for (size_t i = 0; i < project->members.count; i++) {
        const char *member = project->members.items[i];
        const json_t *in_group =
            *member == '@' ? json_object_get(caller->groups, member + 1) : NULL;
        if (json_is_true(in_group) || string_equal(member, user->name.text) ||
            string_equal(member, uid))
            return 1;
        unknown_group = *member == '@' && !in_group ? member + 1 : unknown_group;
    }
    if (!unknown_group)
        return 0;
    return error_set(err, ERROR_BUSY,
                     "it is not known whether %s is in the group %.80s, of the project %s: %s",
                     user->name.text, unknown_group, project->name,
                     *caller->host ? "this host's settings lack that project, its gpulot is too "
                                     "old, or its user database is slow"
                                   : "the user database has yet to answer");
}

static int choose_only_project(const struct limits_config *config, const struct caller *caller,
                               const struct user *user, struct job_sched *sched, struct error *err)
{
    AUTO_STRINGS struct strings own = {0};
    for (size_t i = 0; i < config->project_count; i++) {
        int is_member = has_member(&config->projects[i], caller, user, err);
        if (is_member < 0)
            return -1;
        if (is_member)
            strings_add(&own, config->projects[i].name);
    }
    AUTO_FREE char *names = strings_join(&own, ", ");
    if (own.count > 1)
        return error_set(err, ERROR_REFUSED,
                         "%s is in several projects; choose one with --project: %s",
                         user->name.text, names);
    sched->project = own.count ? TAKE(names) : NULL;
    return 0;
}

static int refuse_unknown(const struct limits_config *config, const char *name, struct error *err)
{
    AUTO_TEXT struct text known = {0};
    for (size_t i = 0; i < config->project_count; i++) {
        text_separate(&known, ", ");
        text_add(&known, config->projects[i].name);
    }
    return error_set(err, ERROR_REFUSED, "there is no project '%.80s'; %s%s", name,
                     known.length ? "the projects are " : "the settings have none",
                     text_get(&known));
}

int project_choose(struct manager *m, const struct rpc *rpc, struct job_spec *spec,
                   struct error *err)
{
    const struct limits_config *config = &m->config->limits;
    const struct caller *caller = &rpc->caller;
    struct job_sched *sched = &spec->sched;
    bool is_named = sched->project && json_object_get(rpc->request.body, "project");
    if (!is_named && config->project_count && json_object_get(rpc->request.body, "account")) {
        free(sched->project);
        sched->project = json_get_bytes(rpc->request.body, "account");
        is_named = true;
    }
    const struct project_config *project = limits_find_project(config, sched->project);
    if (sched->project && !project && is_named)
        return refuse_unknown(config, sched->project, err);
    if (!project)
        free(TAKE(sched->project));
    /* A job inside another is charged as that one. */
    if (caller->uid != spec->owner ||
        (project ? caller->is_admin : spec->client.parent.number != 0))
        return 0;
    const struct user *user = user_get(m, spec->owner);
    if (!project)
        return choose_only_project(config, caller, user, sched, err);
    int is_member = has_member(project, caller, user, err);
    if (is_member)
        return MIN(is_member, 0);
    return error_set(err, ERROR_DENIED, "%s is not a member of the project %s", user->name.text,
                     project->name);
}

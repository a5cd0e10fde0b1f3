#include "daemon/host/ground.h"

#include "base/alloc.h"
#include "daemon/desk/admit.h"
#include "daemon/desk/scene.h"
#include "daemon/host/care.h"
#include "daemon/host/masks.h"
#include "daemon/host/modes.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/services.h"
#include "daemon/host/shares.h"
#include "daemon/host/start.h"
#include "daemon/member/member.h"
#include "daemon/member/routes.h"
#include "place/explain.h"

static const struct operation *find_operation(const struct call *call, const char *name)
{
    if (call->envelope)
        return operation_named(far_operations, name);
    const struct operation *routed =
        call->daemon->member->cluster_id ? operation_named(routed_operations, name) : NULL;
    return routed ? routed : operation_named(host_operations, name);
}

static void mark_outsiders(struct daemon *d, struct pool *pool, const struct gpu *gpu,
                           const struct mig_slice *slice)
{
    struct outside_use use = outsiders_on(d, gpu, slice);
    if (use.memory_mib || *use.blocker)
        pool_set_outsiders(pool, d->node->name, slice ? slice->uuid : gpu->uuid, use.memory_mib,
                           *use.blocker ? use.blocker : NULL);
}

static void mark_claims(struct daemon *d, struct pool *pool)
{
    const struct node *node = d->node;
    d->has_rivals = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        struct error err;
        if (!*gpu->uuid || runs_hold_card(d, gpu->uuid) ||
            claim_check(d->claims, gpu->uuid, &err) == 0)
            continue;
        pool_withhold(pool, node->name, gpu->uuid, err.text);
        d->has_rivals = true;
    }
}

static void mark_host(struct daemon *d, struct pool *pool)
{
    const struct node *node = d->node;
    care_mark(d, pool);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->health != HEALTH_HEALTHY)
            continue;
        if (gpu->mig_mode != MIG_ENABLED)
            mark_outsiders(d, pool, gpu, NULL);
        for (size_t i = 0; i < gpu->slice_count; i++)
            mark_outsiders(d, pool, gpu, &gpu->slices[i]);
    }
}

static void confine(const struct daemon *d, struct pool *pool, const struct job *parent)
{
    pool_confine(pool, &parent->ticket.grant);
    for (; parent; parent = parent->submission->parent) {
        const struct grant *grant = &parent->ticket.grant;
        for (size_t i = 0; i < grant->gpu_count; i++) {
            if (!grant->gpus[i].whole || grant->max_tenants > 1)
                pool_lock_mode(pool, d->node->name, grant->gpus[i].card_uuid,
                               "the job that this runs inside shares it with others");
        }
    }
}

static void lay_out(struct daemon *d, struct scene *scene, enum scene_detail detail)
{
    struct pool *pool = scene->turn.pool;
    scene->node = modes_resting_node(d, scene->parent);
    care_hide_drains(d, &scene->node);
    pool_add_node(pool, scene->node ? scene->node : d->node);
    if (scene->parent)
        confine(d, pool, scene->parent);
    modes_mark(d, pool);
    if (scene->parent || detail == SCENE_BARE)
        return;
    mark_host(d, pool);
    /* While no other manager is known claims go unread: a grant takes them in any case. */
    if (detail == SCENE_FULL || d->has_rivals || d->deep_turn_due)
        mark_claims(d, pool);
    if (care_node_drain(d)) {
        scene->closed = xasprintf("is drained: %s", care_node_drain(d));
        pool_close(pool, d->node->name, scene->closed);
    }
}

static const struct node *own_node(const struct daemon *d, const char *host)
{
    (void)host;
    return d->node;
}

char *host_log_path(const struct daemon *d, struct job_id id, const char *host)
{
    (void)host;
    if (member_has_id(d, id))
        return xasprintf("%s/%s.log", d->member->log_folder, job_id_label(id).text);
    return xasprintf("%s/logs/%s.log", d->instance.state_folder, job_id_label(id).text);
}

static int narrow(struct call *call, struct proposal *proposal, struct error *err)
{
    (void)err;
    masks_apply(call, proposal->parent, proposal->request);
    return 0;
}

static void warn_of_what_is_not_enforced(struct call *call, const struct proposal *proposal)
{
    const struct daemon *d = call->daemon;
    const struct task_group *group = &proposal->request->groups[0];
    if (!d->instance.system || proposal->parent)
        return;
    if (group->cpu_milli && !(d->cgroups && cgroups_limit_cpus(d->cgroups)))
        call_notice(call, "--cpus is counted but not enforced: this host has no cpu cgroup");
    if (group->ram_mib && !(d->cgroups && cgroups_limit_ram(d->cgroups)))
        call_notice(call, "--ram is counted but not enforced: this host has no memory cgroup");
}

/* With a broken driver and no card ever seen, nothing can be said of a request. One who waits at a
 * terminal is better told at once. */
static bool cards_are_unknown(const struct node *node, const struct proposal *proposal)
{
    return (node->driver_state == DRIVER_MISMATCHED || node->driver_state == DRIVER_HUNG) &&
           !node->gpu_count && request_gpus(proposal->request) && !proposal->foreground &&
           !proposal->request->masked;
}

static int check_possible(struct call *call, const struct scene *scene,
                          const struct proposal *proposal, struct error *err)
{
    AUTO_TEXT struct text reason = {0};
    if (place_could_ever(scene->turn.pool, proposal->request, &reason))
        return 0;
    if (cards_are_unknown(call->daemon->node, proposal)) {
        call_notice(call, "it waits for the driver: %s", call->daemon->node->driver_problem);
        return 0;
    }
    error_set(err, ERROR_REFUSED, "%s", text_get(&reason));
    return proposal->parent ? error_wrap(err, "inside %s", proposal->parent->ticket.name) : -1;
}

static int vet(struct call *call, const struct scene *scene, const struct proposal *proposal,
               struct error *err)
{
    if (check_possible(call, scene, proposal, err) < 0 ||
        shares_admit(call, proposal->request, err) < 0)
        return -1;
    warn_of_what_is_not_enforced(call, proposal);
    return 0;
}

static int resume(struct daemon *d, struct run *run, const json_t *json, struct error *err)
{
    (void)json, (void)err;
    /* If the job is still there it has held its claims itself. If not they may be another's now. */
    IGNORE(run_claim(d, run, &run->job->ticket.grant, NULL));
    return 0;
}

static void refresh(struct daemon *d)
{
    runs_suspect_all(d);
    runs_follow(d);
}

const struct ground host_ground = {
    .operation = find_operation,
    .lay_out = lay_out,
    .node = own_node,
    .log_path = host_log_path,
    .narrow = narrow,
    .vet = vet,
    .start = start_grant,
    .resume = resume,
    .cancel = run_cancel,
    .signal = run_signal,
    .refresh = refresh,
    .post = member_post,
};

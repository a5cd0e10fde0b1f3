#include "daemon/desk/scene.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/depend.h"
#include "daemon/host/care.h"
#include "daemon/host/modes.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/run.h"
#include "place/explain.h"

#define LOOK_DEPTH 1000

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

void scene_open_bare(struct scene *scene, struct daemon *d, const struct job *parent)
{
    scene_close(scene);
    struct queue *queue = parent ? run_inner_queue(parent->run) : d->queue;
    struct pool *pool = pool_new();
    *scene = (struct scene){
        .parent = parent,
        .node = modes_resting_node(d, parent),
        .turn = {queue, pool, d->mix, clock_wall_ms(), .depth = LOOK_DEPTH},
    };
    care_hide_drains(d, &scene->node);
    pool_add_node(pool, scene->node ? scene->node : d->node);
    if (parent)
        confine(d, pool, parent);
    modes_mark(d, pool);
}

static void open_scene(struct scene *scene, struct daemon *d, const struct job *parent,
                       bool with_claims)
{
    scene_open_bare(scene, d, parent);
    const struct queue *queue = scene->turn.queue;
    struct pool *pool = scene->turn.pool;
    if (!parent)
        mark_host(d, pool);
    if (!parent && with_claims)
        mark_claims(d, pool);
    for (size_t i = 0; i < queue->running_count; i++)
        pool_charge(pool, &queue->running[i]->grant, queue->running[i]->name);
}

void scene_open(struct scene *scene, struct daemon *d, const struct job *parent)
{
    if (!scene->turn.pool || scene->parent != parent)
        open_scene(scene, d, parent, true);
}

void scene_open_for_turn(struct scene *scene, struct daemon *d, const struct job *parent)
{
    open_scene(scene, d, parent, d->has_rivals || d->deep_turn_due);
}

void scene_close(struct scene *scene)
{
    reservation_clear(&scene->turn.reservation);
    pool_free(scene->turn.pool);
    node_free(scene->node);
    *scene = (struct scene){0};
}

const struct turn *scene_look(struct scene *scene)
{
    if (!scene->looked)
        turn_take(&scene->turn);
    scene->looked = true;
    return &scene->turn;
}

void scene_explain(struct scene *scene, struct daemon *d, const struct job *job,
                   struct text *reason)
{
    const struct submission *submission = job->submission;
    if (job->state == JOB_HELD) {
        text_addf(reason, "held; 'gpulot release %s' lets it go",
                  job_id_label(job->ticket.id).text);
    } else if (submission->unmet_count) {
        depend_explain(submission, reason);
    } else if (submission->not_before_ms) {
        defer_explain(submission, reason);
    } else if (submission->suspended) {
        text_addf(reason, "its 'gpulot run' (pid %d) is suspended", submission->client.pid);
    } else if (job_is_foreground(job) && !submission->call) {
        text_addf(reason, "its 'gpulot run' (pid %d) has yet to reconnect", submission->client.pid);
    } else if (care_node_drain(d) && !submission->parent) {
        text_addf(reason, "%s is drained: %s", d->node->name, care_node_drain(d));
    } else {
        scene_open(scene, d, submission->parent);
        if (outlook_reason(scene_look(scene), &job->ticket, reason))
            return;
        if (d->start_problem)
            text_addf(reason, "no job can be started: %s", d->start_problem);
        else
            text_add(reason, "it fits, and is next in line");
    }
}

json_t *scene_verdicts(struct scene *scene, const struct ticket *ticket)
{
    const struct turn *turn = scene_look(scene);
    size_t count = 0;
    AUTO_FREE struct verdict *now = place_verdicts(turn->pool, ticket->request, &count);
    AUTO_FREE struct verdict *in_turn =
        place_verdicts(outlook_room(turn, ticket), ticket->request, &count);
    json_t *cards = json_array();
    for (size_t i = 0; i < count; i++) {
        /* Who holds a card says more than for whom it is reserved. */
        const struct verdict *verdict = now[i].fit == UNIT_FITS ? &in_turn[i] : &now[i];
        json_array_append_new(
            cards,
            json_pack("{ss so so so sb so}", "host", verdict->node->name, "uuid",
                      json_nonempty(verdict->slice ? verdict->slice->uuid : verdict->gpu->uuid),
                      "index", json_known(verdict->gpu->index), "label",
                      json_from_bytes(verdict->label), "fits", verdict->fit == UNIT_FITS, "reason",
                      json_from_bytes(verdict->words)));
    }
    return cards;
}

json_t *grant_cards_to_json(const struct grant *grant, const struct node *node)
{
    json_t *cards = json_array();
    for (const struct grant_gpu *part = grant->gpus; part < grant->gpus + grant->gpu_count;
         part++) {
        const struct gpu *gpu = node ? node_find(node, part->uuid, NULL) : NULL;
        json_array_append_new(cards,
                              json_pack("{ss so so so}", "host", grant->tasks[part->task].host,
                                        "uuid", json_from_bytes(part->uuid), "index",
                                        json_known(gpu ? gpu->index : UNKNOWN), "share_mib",
                                        json_known(part->whole ? UNKNOWN : part->share_mib)));
    }
    return cards;
}

#include "daemon/desk/scene.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/defer.h"
#include "daemon/desk/depend.h"
#include "daemon/host/run.h"
#include "place/explain.h"

#define LOOK_DEPTH 1000

static void open_scene(struct scene *scene, struct daemon *d, const struct job *parent,
                       enum scene_detail detail)
{
    scene_close(scene);
    struct queue *queue = parent ? run_inner_queue(parent->run) : d->queue;
    *scene = (struct scene){
        .parent = parent,
        .turn = {queue, pool_new(), d->mix, clock_wall_ms(), .depth = LOOK_DEPTH},
    };
    d->ground->lay_out(d, scene, detail);
    for (size_t i = 0; detail != SCENE_BARE && i < queue->running_count; i++)
        pool_charge(scene->turn.pool, &queue->running[i]->grant, queue->running[i]->name);
}

void scene_open(struct scene *scene, struct daemon *d, const struct job *parent)
{
    if (!scene->turn.pool || scene->parent != parent)
        open_scene(scene, d, parent, SCENE_FULL);
}

void scene_open_bare(struct scene *scene, struct daemon *d, const struct job *parent)
{
    open_scene(scene, d, parent, SCENE_BARE);
}

void scene_open_for_turn(struct scene *scene, struct daemon *d, const struct job *parent)
{
    open_scene(scene, d, parent, SCENE_FOR_TURN);
}

void scene_close(struct scene *scene)
{
    reservation_clear(&scene->turn.reservation);
    pool_free(scene->turn.pool);
    node_free(scene->node);
    free(scene->closed);
    *scene = (struct scene){0};
}

const struct sched_pass *scene_look(struct scene *scene)
{
    if (!scene->looked)
        sched_pass_run(&scene->turn);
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

json_t *scene_verdicts(struct scene *scene, const struct queue_entry *ticket)
{
    const struct sched_pass *turn = scene_look(scene);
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

const struct gpu *granted_card(const struct daemon *d, const struct grant *grant,
                               const struct grant_gpu *part)
{
    const struct node *node = d->ground->node(d, grant->tasks[part->task].host);
    return node ? node_find(node, part->uuid, NULL) : NULL;
}

json_t *grant_cards_to_json(const struct daemon *d, const struct grant *grant)
{
    json_t *cards = json_array();
    for (const struct grant_gpu *part = grant->gpus; part < grant->gpus + grant->gpu_count;
         part++) {
        const struct gpu *gpu = granted_card(d, grant, part);
        json_array_append_new(cards,
                              json_pack("{ss so so so}", "host", grant->tasks[part->task].host,
                                        "uuid", json_from_bytes(part->uuid), "index",
                                        json_known(gpu ? gpu->index : UNKNOWN), "share_mib",
                                        json_known(part->whole ? UNKNOWN : part->share_mib)));
    }
    return cards;
}

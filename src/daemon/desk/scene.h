/* scene.h - the hosts as the placement engine must see them now, for one queue. */
#pragma once
#include "daemon/desk/jobs.h"
#include "queue/outlook.h"

/* Zero is a closed one. It is good until the jobs or the reading change. */
struct scene {
    const struct job *parent;
    struct node *node; /* if the pool's is not the daemon's own */
    char *closed;      /* the pool's reason for that node, or NULL */
    struct sched_pass turn;
    bool looked;
};

/* For the daemon's queue, or unless `parent` is NULL, for the jobs inside that one. Does nothing if
 * the scene is already that. There must have been a reading. */
void scene_open(struct scene *scene, struct daemon *d, const struct job *parent);

/* As scene_open, but without what comes and goes: jobs, outsiders and other managers' claims. */
void scene_open_bare(struct scene *scene, struct daemon *d, const struct job *parent);

/* As scene_open, but while no other manager is known it leaves claims unread: a grant takes them in
 * any case. */
void scene_open_for_turn(struct scene *scene, struct daemon *d, const struct job *parent);
void scene_close(struct scene *scene);
#define AUTO_SCENE AUTO(scene_close)

/* The turn that outlook.h wants. */
const struct sched_pass *scene_look(struct scene *scene);

/* Adds one line on what a waiting job is waiting for. Opens the scene as need be. */
void scene_explain(struct scene *scene, struct daemon *d, const struct job *job,
                   struct text *reason);

/* A list of {"host", "uuid", "index", "label", "fits", "reason"}, one for each card. */
json_t *scene_verdicts(struct scene *scene, const struct queue_entry *ticket);

/* The card of one part of a grant, or NULL if its host no longer lists it. */
const struct gpu *granted_card(const struct daemon *d, const struct grant *grant,
                               const struct grant_gpu *part);

/* A list of {"host", "uuid", "index", "share_mib"}. */
json_t *grant_cards_to_json(const struct daemon *d, const struct grant *grant);

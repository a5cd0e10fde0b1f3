/* events.h - the stored record of each change to a job, a card or a host. docs/json.md has the
 * keys. */
#pragma once

#include "job/status.h"
#include "manager/manager.h"

MUST_USE int events_recover(struct manager *m, struct error *err);

/* An event of one job, with the cards of its attempt if it has one. */
json_t *event_of_job(const char *event, const struct job *job, const struct job_outcome *outcome);
/* An event of a job or an array that is known by its spec. `reason` may be NULL. */
json_t *event_of_spec(const char *event, struct job_id id, const struct job_spec *spec,
                      enum job_state state, const char *reason);
json_t *event_of_health(const struct gpu *gpu, const char *previous_health);

/* Stores an event, and takes it over. Call it in the transaction that stores the change. */
MUST_USE int events_add(struct manager *m, json_t *event, struct error *err);
/* Each stores an event for what differs from the last call. A host's `state` is as `nodes` gives
 * it, or "gone". */
void events_note_cards(struct manager *m, const struct node *node);
void events_note_host(struct manager *m, const char *host, const char *state, const char *reason);

/* Adds up to `most` events of jobs' ends, the latest first, from among the last few events. */
MUST_USE int events_list_ends(struct manager *m, size_t most, json_t *ends, struct error *err);

/* Gives an event the keys that the hook gets, and no others. */
void event_prepare_for_hook(struct manager *m, json_t *event);
/* A stored event, with those keys. */
json_t *events_load_for_hook(struct manager *m, int64_t seq, struct error *err);
/* Adds a GPULOT_HOOK_ variable for each key. */
void event_add_variables(json_t *event, struct strings *changes);

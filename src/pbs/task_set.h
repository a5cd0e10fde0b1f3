/* task_set.h - the tasks that one pbsdsh has started on another host, and their output.
 *
 * Each query from the task client to the task server has the whole state, so it is idempotent:
 *   key      identifies the task set
 *   argv, slots, directory   sent until the first answer, with pbs_task_changes attached
 *   read     for each of the two streams, the bytes received so far; null once nobody reads it
 *   signals  every signal to be sent to the tasks so far
 *
 * The answer has the next bytes of both streams attached, and their "lengths". The last one also
 * has the "statuses", in order of slot. A set that was never started has no statuses. */
#pragma once
#include <poll.h>

#include "api/message.h"
#include "pbs/paths.h"

/* The most bytes of one stream in one answer. */
#define PBS_CHUNK_BYTES ((size_t)256 << 10)

struct pbs_task_set;

/* Starts the tasks that the query names. Failures are reported as their status and output. */
struct pbs_task_set *pbs_task_set_new(const json_t *query, const struct text *changes);
void pbs_task_set_free(struct pbs_task_set *set);

/* Fills one entry for each stream. */
void pbs_task_set_watch(const struct pbs_task_set *set, struct pollfd *entries);

/* Reads what the tasks have written, and notes those that have ended. */
void pbs_task_set_follow(struct pbs_task_set *set);

/* The caller owns the answer. */
json_t *pbs_task_set_answer(struct pbs_task_set *set, const json_t *query, struct text *output);

bool pbs_task_set_is_running(const struct pbs_task_set *set);

/* Whether the last answer has been given at least once. */
bool pbs_task_set_is_reported(const struct pbs_task_set *set);

/* Whether the set needs no more polling. It can still answer queries. */
bool pbs_task_set_is_quiet(const struct pbs_task_set *set);

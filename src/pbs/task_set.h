/* task_set.h - the tasks that one pbsdsh has asked another host for, and their output.
 *
 * The question that an envoy (task_client.h) puts to a sister (task_server.h) says all that holds
 * so far, so it can be repeated: key      names the squad argv, slots, directory   until the first
 * answer; task.h's changes are attached read     for each of the two streams, how many bytes it has
 * had; null once nobody reads it signals  all that the tasks are to be sent
 *
 * The answer has the next bytes of both streams attached, and their "lengths". If those are the
 * last, it has the "statuses" too, in order of slot. A squad that was never started has none. */
#pragma once
#include <poll.h>

#include "api/message.h"
#include "pbs/paths.h"

/* Of one stream, in one answer. */
#define PBS_CHUNK_BYTES ((size_t)256 << 10)

struct pbs_task_set;

/* Starts the tasks that the question names. What goes wrong is their status and their output. */
struct pbs_task_set *pbs_task_set_new(const json_t *query, const struct text *changes);
void pbs_task_set_free(struct pbs_task_set *set);

/* Fills one entry for each stream. */
void pbs_task_set_watch(const struct pbs_task_set *set, struct pollfd *entries);

/* Reads what the tasks have written, and notes those that have ended. */
void pbs_task_set_follow(struct pbs_task_set *set);

/* The caller owns the answer. */
json_t *pbs_task_set_answer(struct pbs_task_set *set, const json_t *query, struct text *output);

bool pbs_task_set_is_running(const struct pbs_task_set *set);

/* Whether its last answer has been given, at least once. */
bool pbs_task_set_is_reported(const struct pbs_task_set *set);

/* Whether it needs no more watching. It can still answer. */
bool pbs_task_set_is_quiet(const struct pbs_task_set *set);

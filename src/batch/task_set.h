/* task_set.h - the tasks that one launcher has started on another host, and their output.
 *
 * Each query from the task client to the task server has the whole state, so it is idempotent:
 *   key      identifies the task set
 *   argv, slots, details, directory   sent until the first answer, with batch_task_changes attached
 *   input_at   after that, the offset of the input that is attached; `input_ends` if no more
 * follows terminal   the rows and columns of the terminal that the reader of input gets, if it gets
 * one read     for each of the two streams, the bytes received so far; null once nobody reads it
 *   signals  every signal to be sent to the tasks so far
 *
 * The answer has the next bytes of both streams attached, and their "lengths". It has the "ends"
 * so far, as statuses of waitpid in order of slot, and "input_taken" while input is read. The last
 * one also has the "statuses", as exit codes. A set that was never started has none. */
#pragma once
#include <poll.h>

#include "api/message.h"
#include "batch/dialect.h"

/* The most bytes of one stream in one answer. */
#define BATCH_CHUNK_BYTES ((size_t)256 << 10)

struct batch_task_set;

/* Starts the tasks that the query names. Failures are reported as their status and output. */
struct batch_task_set *batch_task_set_new(const struct batch_dialect *dialect, const json_t *query,
                                          const struct text *changes);
void batch_task_set_free(struct batch_task_set *set);

/* Fills one entry for each stream. */
void batch_task_set_watch(const struct batch_task_set *set, struct pollfd *entries);

/* Reads what the tasks have written, and notes those that have ended. */
void batch_task_set_follow(struct batch_task_set *set);

/* The caller owns the answer. */
json_t *batch_task_set_answer(struct batch_task_set *set, const json_t *query,
                              const struct text *input, struct text *output);

bool batch_task_set_is_running(const struct batch_task_set *set);

/* Whether the last answer has been given at least once. */
bool batch_task_set_is_reported(const struct batch_task_set *set);

/* Whether the set needs no more polling. It can still answer queries. */
bool batch_task_set_is_quiet(const struct batch_task_set *set);

/* outcome.h - what the hosts' reports add up to for their job. */
#pragma once
#include "cluster/head.h"
#include "daemon/host/run.h"

/* Takes what a host has seen of the job's use of its cards, from the "run" of its report. */
void outcome_note_use(struct run *run, const char *host, const json_t *part_run);

/* Takes a part's last report. If that decides the job's end, returns why the other parts must stop,
 * for the caller to free; otherwise NULL. */
char *outcome_note_end(struct head *head, struct run *run, const char *host, json_t *report);

/* Call once every part has ended. Stores the job's end, or its return to the queue, and frees
 * `run`.
 */
void outcome_finish(struct head *head, struct run *run);

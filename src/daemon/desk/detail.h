/* detail.h - what another front door keeps with a job, and what it needs to know of one.
 *
 * The daemon stores a submission's "tags", "notes" and "script" unread. Anyone may see the tags;
 * the notes are for the owner and administrators, and the script is for the job alone. */
#pragma once
#include "daemon/desk/jobs.h"

/* Adds to a job's report: "tags", "notes" if `with_notes`, "requeue", "not_before_ms",
 * "max_tenants", "waits_for" ("job" or "time"), and "tasks", a list of {"host", "group",
 * "cpu_milli", "gpus": [{"uuid", "index"}]}. Those that do not apply are left out. */
void detail_add(const struct daemon *d, const struct job_row *row, bool with_notes, json_t *report);

/* That list of tasks. `request` is as it is stored. */
json_t *detail_tasks(const struct daemon *d, const struct grant *grant, const char *request);

/* What the command of a job that has tags is handed: the above, with "id", "name", "time_limit_s"
 * and "script". So it needs no daemon to learn what it was granted. */
json_t *detail_manifest(const struct daemon *d, const struct job *job, const struct job_row *row,
                        const char *script);

/* job_file.h - the daemon's hold on a job's status file.
 *
 * The file is made before the grant is stored, so one that is missing has been removed, and proves
 * nothing. Its supervisor still has it open, and through /proc the daemon can go on reading it. */
#pragma once
#include "node/node_job.h"

/* Returns a locked descriptor of the blank file. */
MUST_USE int job_file_create(const struct node_job *job, struct error *err);
void job_file_remove(const struct node_job *job);
/* As status_file_read_context. */
void job_file_read_context(const struct node_job *job, struct text *context);

/* Fails if there is nothing sure to be read just now. */
MUST_USE int job_file_read(struct node_job *job, struct status_file *file);

/* Removes the files that belong to no job. Returns how many of them had a supervisor still. */
size_t job_files_remove_strays(const struct local_node *n);

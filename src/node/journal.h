/* journal.h - a line for each start and end of a job, in systemd's journal. */
#pragma once
#include "node/node_job.h"

void journal_start(const struct node_job *job);
void journal_end(const struct node_job *job, const struct node_status *end);

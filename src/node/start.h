/* start.h - takes each job from its grant to its supervisor. */
#pragma once
#include "node/local_node.h"

/* Launches the jobs that are ready. Their grants must have been synced. */
void start_ready_jobs(struct local_node *n);

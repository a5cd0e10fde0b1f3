/* notices.h - runs jobs' --notify commands, each as its job's owner and with no card. */
#pragma once

#include "node/local_node.h"

/* Takes what `launch` holds. */
void notices_add(struct local_node *n, struct job_launch *launch);
/* Starts those whose users are known. Call it after the store has been synced. */
void notices_start(struct local_node *n);
void notices_free(struct local_node *n);

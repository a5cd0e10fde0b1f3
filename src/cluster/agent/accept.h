/* accept.h - takes on a job that the controller has sent, or gives it back. */
#pragma once
#include "cluster/agent/agent.h"

/* Checks the launch against the cards as they are now. It may take over what `launch` owns. */
void accept_launch(struct agent *a, const char *token, struct node_launch *launch);

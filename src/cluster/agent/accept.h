/* accept.h - takes on a job that the controller has sent, or gives it back. */
#pragma once
#include "cluster/agent/agent.h"

/* Checks the launch against the cards as they are now. It may take over what msg->launch owns. */
void accept_launch(struct agent *a, const struct cluster_msg *msg);

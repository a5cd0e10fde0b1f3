/* launch_env.h - what is different for a job because it runs on this host of a cluster. */
#pragma once
#include "cluster/agent/agent.h"

/* Changes what in the launch holds only on the job's first host, or where it was submitted. */
void launch_env_localise(const struct agent *a, struct job_launch *launch);

/* An address of this host and a free port, at which the job's other hosts can reach it. */
struct rendezvous launch_env_rendezvous(const struct agent *a);

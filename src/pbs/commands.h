/* commands.h - the commands. Each prints its errors, and returns an exit status or PBS_MISUSED. */
#pragma once
#include "pbs/client.h"

typedef int pbs_command(struct pbs_client *client, int argc, char **argv);

pbs_command pbs_qsub, pbs_qalter, pbs_qstat, pbs_qdel, pbs_qhold, pbs_qrls, pbs_qsig;
pbs_command pbs_pbsnodes;
int pbs_check(const struct pbs_client *client, char *const *paths, bool json);

/* Needs no client: it finds everything in the job's environment. */
int pbs_pbsdsh(int argc, char **argv);

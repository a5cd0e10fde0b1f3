/* commands.h - the programs that gpulot-pbs is. Each returns its exit status, and says for itself
 * what went wrong. After PBS_MISUSED the caller shows how it is used. */
#pragma once
#include "pbs/client.h"

typedef int pbs_command(struct pbs_client *client, int argc, char **argv);

pbs_command pbs_qsub, pbs_qalter, pbs_qstat, pbs_qdel, pbs_qhold, pbs_qrls, pbs_qsig;
pbs_command pbs_pbsnodes, pbs_check;

/* Needs no door: all that it knows is in the job's environment. */
int pbs_pbsdsh(int argc, char **argv);

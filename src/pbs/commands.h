/* commands.h - the commands. */
#pragma once
#include "batch/program.h"
#include "pbs/client.h"

batch_command_function pbs_qsub, pbs_qalter, pbs_qstat, pbs_qdel, pbs_qhold, pbs_qrls, pbs_qsig;
batch_command_function pbs_qmove, pbs_qrerun, pbs_qselect, pbs_pbsnodes, pbs_pbsdsh, pbs_tmrsh;
batch_examiner pbs_examine;

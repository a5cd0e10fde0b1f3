/* gpulot-pbs - the commands of Torque and PBS Pro. */
#include "base/program.h"
#include "pbs/commands.h"

static const struct batch_command commands[] = {
    {"pbs_tmrsh", pbs_tmrsh, BATCH_NEEDS_NO_CLIENT, 255,
     "pbs_tmrsh HOST [-l USER] [-n] COMMAND [ARG...]",
     .examples = "  pbs_tmrsh node02 nvidia-smi\n"},
    {"pbsdsh", pbs_pbsdsh, BATCH_NEEDS_NO_CLIENT, EXIT_USAGE,
     "pbsdsh [-c COPIES | -n SLOT | -h HOST | -u] [-s] [-o] [-v] [--] PROGRAM [ARG...]",
     .examples = "  pbsdsh -u hostname\n"},
    {"pbsnodes", pbs_pbsnodes, BATCH_READS_SETTINGS, EXIT_USAGE,
     "pbsnodes [-a] [-v] [-S [-j]] [-x | -F json | -F dsv [-D DELIMITER]] [NODE...]\n"
     "       pbsnodes -l [-n] [STATE] | -o [-N NOTE] NODE | -c NODE",
     .examples = "  pbsnodes -a\n"
                 "  pbsnodes -aSj\n"
                 "  pbsnodes -o -N 'noisy fan' node01\n"},
    {"qalter", pbs_qalter, BATCH_NEEDS_SETTINGS, EXIT_USAGE,
     "qalter [-l RESOURCES] [-N NAME] [-p PRIORITY] [-a DATE] [-q QUEUE] [-o PATH] [-e PATH]\n"
     "       [-j oe] [-m EVENTS] [-M ADDRESSES] [-r y|n] [-W depend=LIST]\n"
     "       [-W max_run_subjobs=COUNT] JOB...",
     .examples = "  qalter -l walltime=48:00:00 12\n"},
    {"qdel", pbs_qdel, BATCH_READS_SETTINGS, EXIT_USAGE,
     "qdel [-t MEMBERS] [-W force] JOB... | all",
     .examples = "  qdel 12\n"
                 "  qdel -t 3-5 '14[]'\n"
                 "  qdel '14[2-8:2]'\n"},
    {"qhold", pbs_qhold, BATCH_READS_SETTINGS, EXIT_USAGE, "qhold [-h u] [-t MEMBERS] JOB...",
     .examples = "  qhold 12\n"},
    {"qmove", pbs_qmove, BATCH_NEEDS_SETTINGS, EXIT_USAGE, "qmove QUEUE JOB...",
     .examples = "  qmove long 12\n"},
    {"qrerun", pbs_qrerun, BATCH_READS_SETTINGS, EXIT_USAGE, "qrerun [-W force] JOB...",
     .examples = "  qrerun 12\n"},
    {"qrls", pbs_qrls, BATCH_READS_SETTINGS, EXIT_USAGE, "qrls [-h u] [-t MEMBERS] JOB...",
     .examples = "  qrls 12\n"},
    {"qselect", pbs_qselect, BATCH_READS_SETTINGS, EXIT_USAGE,
     "qselect [-x | -H] [-J] [-T] [-u USERS] [-q QUEUE] [-s STATES] [-N NAME] [-A ACCOUNT]\n"
     "       [-P PROJECT] [-h HOLDS] [-r y|n] [-p [.OP.]PRIORITY] [-l RESOURCE.OP.VALUE,...]\n"
     "       [-a [.OP.]DATE] [-t TIME[.OP.]DATE]",
     .examples = "  qselect -u alice -s QH\n"
                 "  qselect -l ncpus.gt.4,walltime.le.1:00:00\n"},
    {"qsig", pbs_qsig, BATCH_READS_SETTINGS, EXIT_USAGE, "qsig [-s SIGNAL] JOB...",
     .examples = "  qsig -s USR1 12\n"},
    {"qstat", pbs_qstat, BATCH_READS_SETTINGS, EXIT_USAGE,
     "qstat [-a] [-n] [-s] [-1] [-w] [-p] [-T] [-E] [-t] [-J] [-r | -i | -H] [-c] [-u USERS]\n"
     "       [-f] [-x] [-F json | -F dsv [-D DELIMITER]] [JOB... | QUEUE...]\n"
     "       qstat -Q [-f] | -q | -B [-f]",
     .examples = "  qstat -a\n"
                 "  qstat -f 12\n"},
    {"qsub", pbs_qsub, BATCH_NEEDS_SETTINGS, EXIT_USAGE,
     "qsub [-l RESOURCES] [-N NAME] [-q QUEUE] [-o PATH] [-e PATH] [-j oe] [-k oe] [-d FOLDER]\n"
     "       [-v VARIABLES] [-V] [-t ARRAY] [-W depend=LIST] [-h] [-a DATE] [-p PRIORITY]\n"
     "       [-m EVENTS] [-M ADDRESSES] [-S SHELL] [-F ARGUMENTS] [-I [-x]] [-z]\n"
     "       [-J ARRAY] [-W block=true] [SCRIPT | -- PROGRAM [ARG...]]",
     .examples = "  qsub -l nodes=1:ppn=4:gpus=2:shared train.pbs\n"
                 "  qsub -l procs=8,gpus=1,gpu_mode=exclusive_process train.pbs\n"
                 "  qsub -l select=1:ncpus=4:ngpus=2:mem=16gb -l walltime=2:00:00 train.pbs\n"
                 "  qsub -l select=1:ngpus=1:gpu_mem=40gb -W block=true -- nvidia-smi -L\n"},
};

static const struct batch_program program = {
    .dialect = &pbs_dialect,
    .commands = commands,
    .command_count = ARRAY_LEN(commands),
    .examine = pbs_examine,
    .examples = "  gpulot pbs check jobs/*.pbs\n"
                "  export PATH=$(gpulot pbs path):$PATH\n",
    .version = "Version: gpulot " GPULOT_VERSION,
};

int main(int argc, char **argv)
{
    return batch_main(&program, argc, argv);
}

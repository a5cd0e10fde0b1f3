/* gpulot-slurm - Slurm's commands. */
#include "slurm/commands.h"
#include "slurm/options.h"

static void print_sbatch_flags(void)
{
    slurm_options_print(SLURM_SBATCH);
}

static void print_salloc_flags(void)
{
    slurm_options_print(SLURM_SALLOC);
}

static void print_srun_flags(void)
{
    slurm_options_print(SLURM_SRUN);
}

static const struct batch_command commands[] = {
    {"sacct", slurm_sacct, BATCH_READS_SETTINGS, 1,
     "sacct [-j JOBS] [-u USERS | -a] [-s STATES] [-S TIME] [-E TIME] [--name NAMES] [-r "
     "PARTITIONS]\n"
     "       [-A ACCOUNTS] [-N NODES] [-X] [-o FIELDS | -b | -l] [-n] [-P | -p] [--delimiter TEXT] "
     "[-e]",
     "  sacct -X -S now-7days\n"
     "  sacct -j 12 -P -o JobID,State,Elapsed,ExitCode\n",
     NULL},
    {"salloc", slurm_salloc, BATCH_NEEDS_SETTINGS, SLURM_EXIT_MISUSED,
     "salloc [FLAG...] [COMMAND...]", "  salloc --nodes=2 --gres=gpu:4 --time=2:00:00\n",
     print_salloc_flags},
    {"sbatch", slurm_sbatch, BATCH_NEEDS_SETTINGS, SLURM_EXIT_MISUSED,
     "sbatch [FLAG...] [SCRIPT [ARG...]]",
     "  sbatch train.sh\n"
     "  sbatch --parsable --array=0-9%2 --gres=gpu:1 --wrap 'python sweep.py'\n",
     print_sbatch_flags},
    {"scancel", slurm_scancel, BATCH_READS_SETTINGS, 1,
     "scancel [-s SIGNAL [-b | -f]] [-u USER | --me] [-t STATE] [-n NAME] [-p PARTITION] [-A "
     "ACCOUNT]\n"
     "       [-w NODES] [JOB[_INDEX][.STEP]...]",
     "  scancel 12 '14_[3-5]'\n"
     "  scancel --me --state=PENDING\n"
     "  scancel --signal=USR1 --batch 12\n",
     NULL},
    {"scontrol", slurm_scontrol, BATCH_READS_SETTINGS, 1,
     "scontrol [-o] show job|node|partition [NAME]\n"
     "       scontrol show hostnames|hostlist [LIST]\n"
     "       scontrol hold|release|requeue JOBS\n"
     "       scontrol update JobId=JOBS|NodeName=NODES KEY=VALUE...",
     "  scontrol show hostnames 'node[01-04]'\n"
     "  scontrol update JobId=12 TimeLimit=+4:00:00\n",
     NULL},
    {"sinfo", slurm_sinfo, BATCH_READS_SETTINGS, 1,
     "sinfo [-N] [-l | -s | -R] [-p PARTITIONS] [-n NODES] [-t STATES] [-o FORMAT | -O FIELDS] [-S "
     "ORDER] [-h]",
     "  sinfo\n"
     "  sinfo -N -O NodeList,Gres,GresUsed:30\n",
     NULL},
    {"squeue", slurm_squeue, BATCH_READS_SETTINGS, 1,
     "squeue [-j JOBS] [-u USERS | --me] [-t STATES] [-p PARTITIONS] [-n NAMES] [-A ACCOUNTS] [-w "
     "NODES]\n"
     "       [-r] [-l | --start | -o FORMAT | -O FIELDS] [-S ORDER] [-h]",
     "  squeue --me\n"
     "  squeue -h -j 12 -o '%i %T'\n",
     NULL},
    {"srun", slurm_srun, BATCH_NEEDS_NO_CLIENT, SLURM_EXIT_MISUSED, "srun [FLAG...] COMMAND...",
     "  srun --gres=gpu:1 --pty bash\n"
     "  srun --ntasks=4 --gpus-per-task=1 --label python train.py\n",
     print_srun_flags},
};

static const struct batch_program program = {
    .dialect = &slurm_dialect,
    .commands = commands,
    .command_count = ARRAY_LEN(commands),
    .examine = slurm_examine,
    .examples = "  gpulot slurm check jobs/*.sh\n"
                "  export PATH=$(gpulot slurm path):$PATH\n",
    /* Programs read Slurm's version from the second word. */
    .version = "slurm 22.05.8 (gpulot " GPULOT_VERSION ")",
    .has_short_version = true,
};

int main(int argc, char **argv)
{
    return batch_main(&program, argc, argv);
}

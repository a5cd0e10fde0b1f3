salloc(1gpulot)

# NAME

salloc - hold resources from gpulot while a command runs

; help ../lib/gpulot/slurm/salloc

# NOTES

Queues a job and waits for it to start. It then runs _COMMAND_, or your shell,
on this host, where *srun* starts tasks on the job's nodes. The job ends when
the command does, and *salloc* exits with the command's status.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/salloc

# SEE ALSO

*gpulot-slurm*(1), *srun*(1gpulot), *sbatch*(1gpulot), *gpulot*(1)

srun(1gpulot)

# NAME

srun - run tasks in a gpulot job

; help ../lib/gpulot/slurm/srun

# NOTES

Inside a job from *sbatch* or *salloc*, runs _COMMAND_ as a step: one copy for
each task, on the job's nodes. Outside one, it first queues a job and waits for
it to start. It exits with the highest status of its tasks.

It cannot start the ranks of an MPI program. Use *mpirun* inside the job.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/srun

# SEE ALSO

*gpulot-slurm*(1), *sbatch*(1gpulot), *salloc*(1gpulot), *gpulot*(1)

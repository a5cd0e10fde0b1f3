sbatch(1gpulot)

# NAME

sbatch - submit a Slurm script to gpulot

; help ../lib/gpulot/slurm/sbatch

# NOTES

Queues _SCRIPT_, or standard input, and prints the job's id. Options may also
stand in the script's *#SBATCH* lines; those of the command line win. Output
goes to _slurm-ID.out_, unless *--output* names another file.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/sbatch

# SEE ALSO

*gpulot-slurm*(1), *srun*(1gpulot), *squeue*(1gpulot), *gpulot*(1)

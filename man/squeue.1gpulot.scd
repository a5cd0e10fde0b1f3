squeue(1gpulot)

# NAME

squeue - list gpulot's jobs as Slurm does

; help ../lib/gpulot/slurm/squeue

# DESCRIPTION

Lists the jobs that wait or run. The waiting members of an array share a line,
unless *-r* is given. With *-t all* it adds the jobs that have just ended.
*gpulot why* says in full what a job waits for.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/squeue

# SEE ALSO

*gpulot-slurm*(1), *sacct*(1gpulot), *scontrol*(1gpulot), *gpulot*(1)

scontrol(1gpulot)

# NAME

scontrol - show and change gpulot's jobs and nodes as Slurm does

; help ../lib/gpulot/slurm/scontrol

# DESCRIPTION

Shows a job, a node or a partition, and expands or compresses a list of hosts.
It holds, releases, requeues and changes jobs. *State=DRAIN* with a *Reason*
takes a node out of service, and *State=RESUME* puts it back.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/scontrol

# SEE ALSO

*gpulot-slurm*(1), *squeue*(1gpulot), *sinfo*(1gpulot), *gpulot*(1)

scancel(1gpulot)

# NAME

scancel - cancel or signal gpulot's jobs

; help ../lib/gpulot/slurm/scancel

# DESCRIPTION

Cancels the jobs, members of arrays or steps that are named, or those that the
filters choose. With *-s* it sends that signal to the tasks of their steps
instead. *-b* sends it to the script alone, and *-f* to the whole job.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/scancel

# SEE ALSO

*gpulot-slurm*(1), *squeue*(1gpulot), *scontrol*(1gpulot), *gpulot*(1)

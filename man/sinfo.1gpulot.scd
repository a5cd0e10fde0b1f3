sinfo(1gpulot)

# NAME

sinfo - list gpulot's nodes and partitions as Slurm does

; help ../lib/gpulot/slurm/sinfo

# DESCRIPTION

Lists the partitions and the states of their nodes. Every partition has all of
the nodes. Nodes that would print alike share a line, unless *-N* is given.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/sinfo

# SEE ALSO

*gpulot-slurm*(1), *scontrol*(1gpulot), *squeue*(1gpulot), *gpulot*(1)

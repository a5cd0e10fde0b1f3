sacct(1gpulot)

# NAME

sacct - list gpulot's history as Slurm does

; help ../lib/gpulot/slurm/sacct

# DESCRIPTION

Lists your jobs since midnight, or those that the options choose. A job has a
row, and a script that has started has a second, *.batch*, which *-X* leaves
out. Other steps are not recorded, and fields of usage such as *MaxRSS* are
blank. *-e* lists the fields.

This is gpulot's command, in the folder that *gpulot slurm path* prints.
*gpulot-slurm*(1) lists what it supports, and how it differs from Slurm's.

# EXAMPLES

; examples ../lib/gpulot/slurm/sacct

# SEE ALSO

*gpulot-slurm*(1), *squeue*(1gpulot), *gpulot*(1)

gpulot-slurm(1)

# NAME

gpulot-slurm - the commands of Slurm, for gpulot

; help gpulot-slurm

# THE COMMANDS

*sbatch*, *srun*, *salloc*, *squeue*, *scancel*, *sacct*, *sinfo* and *scontrol*
are in a folder of their own, so an installed Slurm is undisturbed until that
folder is put first in *PATH*. Their pages are likewise in a section of their
own: *man 1gpulot sbatch*.

# RESOURCES

; doc slurm.md Resources

# PARTITIONS AND ACCOUNTS

; doc slurm.md Partitions and accounts

# OPTIONS

; doc slurm.md Options

# STEPS

; doc slurm.md Steps

# VARIABLES

; doc slurm.md Variables

# THE OTHER COMMANDS

; doc slurm.md The other commands

# SCRATCH FOLDER

; doc batch.md Scratch folder

# MPI

; doc batch.md MPI

# WHAT IS CHECKED

; doc batch.md What is checked

# DIFFERENCES FROM SLURM

; doc slurm.md Differences from Slurm

## Scripts and submission

; doc slurm.md Scripts and submission

## Nodes and cards

; doc slurm.md Nodes and cards

## Files and mail

; doc slurm.md Files and mail

## Ids and environment

; doc slurm.md Ids and environment

## Listings

; doc slurm.md Listings

# EXAMPLES

; examples gpulot-slurm

# SEE ALSO

*sbatch*(1gpulot), *srun*(1gpulot), *salloc*(1gpulot), *squeue*(1gpulot),
*scancel*(1gpulot), *sacct*(1gpulot), *sinfo*(1gpulot), *scontrol*(1gpulot),
*gpulot*(1), *gpulot-pbs*(1), *gpulot.yaml*(5)

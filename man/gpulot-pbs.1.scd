gpulot-pbs(1)

# NAME

gpulot-pbs - the commands of Torque and PBS Pro, for gpulot

; help gpulot-pbs

# THE COMMANDS

*qsub*, *qstat*, *qdel*, *qhold*, *qrls*, *qsig*, *qalter*, *qmove*, *qrerun*,
*qselect*, *pbsnodes*, *pbsdsh* and *pbs\_tmrsh* are in a folder of their own, so
an installed PBS is undisturbed until that folder is put first in *PATH*. Their
pages are likewise in a section of their own: *man 1gpulot qsub*.

# PBS PRO

; doc pbs.md PBS Pro

# WHAT CARRIES OVER

; doc pbs.md What carries over

# WHERE IT DIFFERS

; doc pbs.md Where it differs

# ON A CLUSTER

; doc pbs.md On a cluster

# SCRATCH FOLDER

; doc batch.md Scratch folder

# MPI

; doc batch.md MPI

# WHAT IS CHECKED

; doc batch.md What is checked

# EXAMPLES

; examples gpulot-pbs

# SEE ALSO

*gpulot*(1), *gpulot-slurm*(1), *gpulot-pbs-script*(5), *gpulot.yaml*(5)

gpulot-pbs(1)

# NAME

gpulot-pbs - Torque's commands for gpulot

; help gpulot-pbs

# TORQUE'S COMMANDS

*qsub*, *qstat*, *qdel*, *qhold*, *qrls*, *qsig*, *qalter*, *pbsnodes* and
*pbsdsh* are in a folder of their own, so an installed Torque is undisturbed
until that folder is put first in *PATH*. Their pages are likewise in a section
of their own: *man 1gpulot qsub*.

# WHAT CARRIES OVER

; doc pbs.md What carries over

# WHERE IT DIFFERS

; doc pbs.md Where it differs

# ON A CLUSTER

; doc pbs.md On a cluster

# EXAMPLES

; examples gpulot-pbs

# SEE ALSO

*gpulot*(1), *gpulot-pbs-script*(5), *gpulot.yaml*(5)

gpulot.yaml(5)

# NAME

gpulot.yaml - gpulot's settings

# DESCRIPTION

; doc settings.md

# PROJECTS

; doc lab.md Projects

# PROLOG AND EPILOG

; doc lab.md Prolog and epilog

# TORQUE AND PBS

; doc pbs.md Settings

# SLURM

; doc slurm.md Partitions and accounts

# KUBERNETES

; doc kubernetes.md Whole, time-sliced or shared

# SEE ALSO

*gpulot*(1), *gpulot-shares*(7), *gpulotd*(8)

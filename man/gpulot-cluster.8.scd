gpulot-cluster(8)

# NAME

gpulot-cluster - one gpulot queue across hosts

; help gpulot-cluster

# THE CLUSTER

; doc cluster.md

# EXAMPLES

; examples gpulot-cluster

# SEE ALSO

*gpulot*(1), *gpulot.yaml*(5), *gpulotd*(8)

gpulot-nomad(8)

# NAME

gpulot-nomad - a Nomad device plugin for GPUs

; help gpulot-nomad

# THE PLUGIN

; doc nomad.md

# EXAMPLES

; examples gpulot-nomad

# SEE ALSO

*gpulot*(1), *gpulot.yaml*(5)

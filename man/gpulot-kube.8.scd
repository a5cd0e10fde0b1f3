gpulot-kube(8)

# NAME

gpulot-kube - GPUs for Kubernetes

; help gpulot-kube

# COMMANDS

; verbs gpulot-kube

# WHOLE, TIME-SLICED OR SHARED

; doc kubernetes.md Whole, time-sliced or shared

# NVIDIA'S SETTINGS

; doc kubernetes.md NVIDIA's settings

# ASKING FOR A SHARE

; doc kubernetes.md Asking for a share

# EXAMPLES

; examples gpulot-kube

# SEE ALSO

*gpulot*(1), *gpulot.yaml*(5)

gpulot-replay(1)

# NAME

gpulot-replay - replay a cluster trace through the placement engine

; help gpulot-replay

# PROTOCOLS

; doc replay.md Protocols

# BASELINES

; doc replay.md Baselines

# OUTPUT

; doc replay.md Output

# EXAMPLES

; examples gpulot-replay

# SEE ALSO

*gpulot*(1), *gpulot-trace*(5)

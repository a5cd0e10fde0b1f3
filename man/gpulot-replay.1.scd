gpulot-replay(1)

# NAME

gpulot-replay - replay a trace through the placement engine or the queue

; help gpulot-replay

# PROTOCOLS

; doc replay.md Protocols

# BASELINES

; doc replay.md Baselines

# OUTPUT

; doc replay.md Output

# JOBS

; doc replay.md Jobs

# EXAMPLES

; examples gpulot-replay

# SEE ALSO

*gpulot*(1), *gpulot-trace*(5)

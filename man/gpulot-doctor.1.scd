gpulot-doctor(1)

# NAME

gpulot-doctor - say what keeps a host's GPUs from being used well

; help gpulot-doctor

# CHECKS

; doc health.md gpulot doctor

# EXAMPLES

; examples gpulot-doctor

# SEE ALSO

*gpulot*(1), *gpulot-json*(5)

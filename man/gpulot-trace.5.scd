gpulot-trace(5)

# NAME

gpulot-trace - nodes and pods for gpulot replay

# DESCRIPTION

A trace is two CSV files, one of nodes and one of pods.

; doc replay.md The files

# SEE ALSO

*gpulot-replay*(1)

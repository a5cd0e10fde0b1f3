gpulot-machine(5)

# NAME

gpulot-machine - a simulated machine for gpulot

# DESCRIPTION

; doc simulator.md

# FILES

_PREFIX/share/gpulot/machines_
	Examples.

# SEE ALSO

*gpulot*(1)

qmove(1gpulot)

# NAME

qmove - move waiting PBS jobs to another queue of gpulot

; help ../lib/gpulot/pbs/qmove

# DESCRIPTION

Moves jobs that have not started to _QUEUE_, whose defaults and limits then
apply. A queue on another server is refused.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qmove

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

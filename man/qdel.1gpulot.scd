qdel(1gpulot)

# NAME

qdel - delete PBS jobs from gpulot

; help ../lib/gpulot/pbs/qdel

# DESCRIPTION

Cancels the jobs named, or with *-t* some members of an array. A running job gets
TERM, and KILL after a grace period.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options of Torque's that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qdel

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

qdel(1gpulot)

# NAME

qdel - delete PBS jobs from gpulot

; help ../lib/gpulot/pbs/qdel

# DESCRIPTION

Cancels the jobs named, or some members of an array, given with *-t* or as
*14[2-8]*. A running job gets TERM, and KILL after a grace period.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qdel

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

qselect(1gpulot)

# NAME

qselect - print the ids of gpulot's jobs that meet conditions

; help ../lib/gpulot/pbs/qselect

# DESCRIPTION

Prints the id of each job that *qstat* would list and that meets every
condition. *-x* adds all that have ended, and *-H* takes only those. *-J* takes
only arrays, and *-T* gives an array's members in its place.

_OP_ is *eq*, *ne*, *lt*, *le*, *gt* or *ge*. _DATE_ is [[CC]YY]MMDDhhmm[.SS].
_TIME_ is *a* for the earliest start, *c* or *q* for the submission, *s* for the
start, or *t* for the expected start.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qselect

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

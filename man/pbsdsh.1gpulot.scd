pbsdsh(1gpulot)

# NAME

pbsdsh - run a program on the slots of a PBS job in gpulot

; help ../lib/gpulot/pbs/pbsdsh

# DESCRIPTION

Inside a job, runs _PROGRAM_ once for each slot; or _COPIES_ times, on one slot,
on one host, or with *-u* once for each host. *-s* runs them one after another.

Tasks write to its standard output and error, from whichever of the job's hosts
they are on, and get the signal that ends it. It exits with the status of the
first task that failed, or 125 if a task's host gave none.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/pbsdsh

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

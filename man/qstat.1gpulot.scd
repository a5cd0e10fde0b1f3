qstat(1gpulot)

# NAME

qstat - list gpulot's jobs as Torque or PBS Pro does

; help ../lib/gpulot/pbs/qstat

# DESCRIPTION

Lists jobs, or with *-f* describes them in full. *-F* gives JSON, or a line of
delimited values for each job. *-t* lists the members of arrays, and *-H* the
jobs that have ended. *-Q* and *-q* list the queues, and *-B* the server.

*-x* gives XML, as in Torque. With *pbs.dialect: pro* in *gpulot.yaml*(5) it adds
the jobs that have ended, as in PBS Pro.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qstat

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

qstat(1gpulot)

# NAME

qstat - list gpulot's jobs as Torque does

; help ../lib/gpulot/pbs/qstat

# DESCRIPTION

Lists jobs, or with *-f* describes them in full. *-x* gives XML, and *-F json*
JSON. *-t* lists the members of arrays. *-Q* and *-q* list the queues, and *-B*
the server.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options of Torque's that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qstat

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

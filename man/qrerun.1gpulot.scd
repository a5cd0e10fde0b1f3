qrerun(1gpulot)

# NAME

qrerun - run PBS jobs again in gpulot

; help ../lib/gpulot/pbs/qrerun

# DESCRIPTION

Stops running jobs, and queues them again under the same ids. An array's members
that have ended are queued again too. A job with *-r n* is refused.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qrerun

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

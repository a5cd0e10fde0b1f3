pbs_tmrsh(1gpulot)

# NAME

pbs\_tmrsh - run a command on a host of a PBS job in gpulot

; help ../lib/gpulot/pbs/pbs_tmrsh

# DESCRIPTION

Inside a job, has a shell run _COMMAND_ on one of the job's hosts. Unlike what
*ssh* starts, the command is part of the job and sees only its cards. It exits
with the command's status, or 255 if it could not be run.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/pbs_tmrsh

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

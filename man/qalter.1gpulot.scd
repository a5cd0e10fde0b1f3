qalter(1gpulot)

# NAME

qalter - change waiting PBS jobs in gpulot

; help ../lib/gpulot/pbs/qalter

# DESCRIPTION

Changes the resources and attributes of jobs that have not started. Its options
mean what they do to *qsub*. *-W max\_run\_subjobs* also changes an array that has
begun.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qalter

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

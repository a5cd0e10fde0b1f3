qrls(1gpulot)

# NAME

qrls - release held PBS jobs in gpulot

; help ../lib/gpulot/pbs/qrls

# DESCRIPTION

Lets jobs start that were held by *qhold* or *qsub -h*.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qrls

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

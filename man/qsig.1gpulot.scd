qsig(1gpulot)

# NAME

qsig - signal PBS jobs in gpulot

; help ../lib/gpulot/pbs/qsig

# DESCRIPTION

Sends a signal, by default TERM, to running jobs. *suspend* and *resume* are STOP
and CONT; a suspended job keeps its cards.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qsig

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

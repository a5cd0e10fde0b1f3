qhold(1gpulot)

# NAME

qhold - hold PBS jobs in gpulot

; help ../lib/gpulot/pbs/qhold

# DESCRIPTION

Keeps waiting jobs from starting until *qrls*. A running job cannot be held.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qhold

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

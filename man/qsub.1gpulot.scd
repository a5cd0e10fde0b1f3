qsub(1gpulot)

# NAME

qsub - submit a PBS script to gpulot

; help ../lib/gpulot/pbs/qsub

# DESCRIPTION

Queues _SCRIPT_, or standard input, and prints the job's id. Options may also
stand in the script's *#PBS* lines; those of the command line win. With *-I* it
waits for the resources and gives a shell.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options of Torque's that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qsub

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

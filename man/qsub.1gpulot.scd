qsub(1gpulot)

# NAME

qsub - submit a PBS script to gpulot

; help ../lib/gpulot/pbs/qsub

# DESCRIPTION

Queues _SCRIPT_, or standard input, and prints the job's id. Options may also
stand in the script's *#PBS* lines; those of the command line win. With *-I* it
waits for the resources and gives a shell.

After *--* it runs _PROGRAM_ with its arguments; a text file alone there is
still read as a script. With *-W block=true* it waits for the job, and exits
with the job's status.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/qsub

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

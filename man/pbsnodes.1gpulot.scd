pbsnodes(1gpulot)

# NAME

pbsnodes - list gpulot's hosts as Torque or PBS Pro does

; help ../lib/gpulot/pbs/pbsnodes

# DESCRIPTION

Describes hosts and their cards, with *-x* as XML. *-l* lists those that are
drained (_offline_) or silent (_down_). *-o* drains hosts, with the note of *-N*,
and *-c* or *-r* resumes them. It works on any host of a cluster, from any other.

*-S* prints a line for each host, and *-Sj* what is free there. These and *-F*
have the attributes of PBS Pro.

This is gpulot's command, in the folder that *gpulot pbs path* prints.
*gpulot-pbs*(1) lists the options that it honours, ignores and refuses.

# EXAMPLES

; examples ../lib/gpulot/pbs/pbsnodes

# SEE ALSO

*gpulot-pbs*(1), *gpulot-pbs-script*(5), *gpulot*(1)

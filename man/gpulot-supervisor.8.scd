gpulot-supervisor(8)

# NAME

gpulot-supervisor - watch over one of gpulot's jobs

; help gpulot-supervisor

Each background job has a supervisor, which is the parent of its command and
adopts whatever that leaves behind. It records how the job ended, and needs no
daemon, so jobs outlast a restart or an upgrade of *gpulotd*(8). If a supervisor
is killed, its job is ended and counts as *lost*.

# EXAMPLES

; examples gpulot-supervisor

# SEE ALSO

*gpulotd*(8)

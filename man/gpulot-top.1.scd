gpulot-top(1)

# NAME

gpulot-top - watch the GPUs and the queue

; help gpulot-top

# THE SCREEN

; doc monitoring.md top

# EXAMPLES

; examples gpulot-top

# SEE ALSO

*gpulot*(1)

gpulot-web(1)

# NAME

gpulot-web - serve a web page and an HTTP API for the GPUs and the queue

; help gpulot-web

# THE PAGE

; doc web.md The page

# THE API

; doc web.md The API

# SAFETY

; doc web.md Safety

# EXAMPLES

; examples gpulot-web

# SEE ALSO

*gpulot*(1), *gpulot-top*(1), *gpulot-json*(5)

gpulot-shares(7)

# NAME

gpulot-shares - how gpulot holds a job to its share of a GPU

# DESCRIPTION

; doc shares.md

# SEE ALSO

*gpulot*(1), *gpulot.yaml*(5)

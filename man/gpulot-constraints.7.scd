gpulot-constraints(7)

# NAME

gpulot-constraints - the tests of gpulot's --where and --prefer

# DESCRIPTION

; doc constraints.md

# SEE ALSO

*gpulot*(1)

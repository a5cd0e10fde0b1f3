gpulot-json(5)

# NAME

gpulot-json - what gpulot reports with --json

# DESCRIPTION

; doc json.md

## The cards

; doc hardware.md gpulot gpus --json

# SEE ALSO

*gpulot*(1)

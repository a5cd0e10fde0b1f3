gpulotd(8)

# NAME

gpulotd - hold gpulot's queue

; help gpulotd

# ONE QUEUE FOR ALL USERS

; doc system.md

# WHEN SOMETHING DIES

; doc queue.md When something dies

# BACKUPS

; doc backups.md

# EXAMPLES

; examples gpulotd

# SEE ALSO

*gpulot*(1), *gpulot.yaml*(5), *gpulot-supervisor*(8)

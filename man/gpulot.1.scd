gpulot(1)

# NAME

gpulot - give each job the right GPUs, and queue the rest

; help gpulot

# OVERVIEW

gpulot finds a machine's GPUs and hands out whole cards or shares of them. It
needs no set-up and no root: the first command starts a private *gpulotd*(8),
unless the host has a system-wide one. With no verb it is *gpulot status*.

A flag's value follows it, or an equals sign. Names of flags are never
abbreviated.

# EXAMPLES

; examples gpulot

# VERBS

; verbs gpulot

# REQUESTS

*run*, *shell*, *submit* and *retry* take the same request. With no flags a job
gets one whole card. *gpulot-constraints*(7) has the attributes and operators of
*--where* and *--prefer*.

; request gpulot run

## Sizes and durations

; doc requests.md Sizes and durations

## Order

; doc queue.md Order

## Attempts

; doc steering.md Attempts

## Preemption

; doc steering.md Preemption

## Reservations

; doc lab.md Reservations

## Dates

; doc lab.md Dates


# EXIT STATUS

; doc requests.md run

# ENVIRONMENT

; doc settings.md Environment

## What a job is told

; doc requests.md What a job is told

# FILES

_~/.config/gpulot/gpulot.yaml_, _/etc/gpulot/gpulot.yaml_
	Settings; see *gpulot.yaml*(5).

_~/.local/state/gpulot_
	A private daemon's store, and its jobs' logs.

_PREFIX/share/doc/gpulot_
	The whole manual, to which these pages refer by its chapters' names.

# CAVEATS

gpulot has not yet run on a real GPU. Its tests use real processes, users and
schedulers, with a simulator in place of the GPU driver; see
*gpulot-machine*(5).

# SEE ALSO

*gpulot-doctor*(1), *gpulot-pbs*(1), *gpulot-replay*(1), *gpulot-slurm*(1),
*gpulot-top*(1), *gpulot-web*(1), *gpulot.yaml*(5), *gpulot-json*(5),
*gpulot-machine*(5),
*gpulot-sweep*(5), *gpulot-constraints*(7), *gpulot-shares*(7), *gpulotd*(8),
*gpulot-cluster*(8), *gpulot-kube*(8), *gpulot-nomad*(8)

gpulot-sweep(5)

# NAME

gpulot-sweep - a file of commands for gpulot submit --each

# DESCRIPTION

Each line is one command for _/bin/sh_, and becomes one member of an array. Every
member has the submission's request, directory and environment. Blank lines, and
those that begin with *#*, are skipped. Members are numbered from 1, and each has
its number in *GPULOT_ARRAY_INDEX*.

# EXAMPLES

```
# learning rates
python train.py --rate 0.1
python train.py --rate 0.01 >rate-0.01.log
```

With that as _sweep.txt_, this runs as many to a card as fit:

```
gpulot submit --share 10G --each sweep.txt
```

# SEE ALSO

*gpulot*(1)

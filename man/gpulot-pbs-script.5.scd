gpulot-pbs-script(5)

# NAME

gpulot-pbs-script - a Torque or PBS job script, as gpulot reads it

# DESCRIPTION

A script is a shell script whose *#PBS* lines, before its first command, hold
options of *qsub*. Each is honoured, or warned about with its line, or refused.
*gpulot pbs check* says which, and needs no daemon and no GPU.

```
#!/bin/bash
#PBS -N train
#PBS -l nodes=1:ppn=4:gpus=2:shared,walltime=12:00:00
cd "$PBS_O_WORKDIR" && python train.py
```

# RESOURCES

; doc pbs.md Resources

# GPU MODES

; doc pbs.md GPU modes

# SEE ALSO

*gpulot-pbs*(1), *qsub*(1gpulot)

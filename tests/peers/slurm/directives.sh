# shellcheck shell=bash
# What sbatch reads in a script's head, and what it refuses.

# try LINE...: submits a held job with these lines, and prints what it asks for.
try() {
    local id
    printf '%s\n' '#!/bin/sh' "$@" true >script
    if id=$(sbatch -H --parsable script 2>/dev/null); then
        echo "$*: $(fields "$id" ArrayTaskId ArrayTaskThrottle JobName TimeLimit NumTasks MinMemoryNode Nice Requeue)"
        scancel "$id"
    else
        echo "$*: refused"
    fi
}

for line in '-J a#b' '-J "a\"b"' '--job=x --out=y' '-t -1' '-t infinite' '-t 0:30' '-t 1-' '-t 0-0' '-t 2-3:4' '-t 00:90:00' \
    --mem=100K --mem=4mb --mem=2G '-a 5' '-a [1-4]%2' '-a 1-3%0' '-a 1,3-4' --nice --nice=5 --no-requeue '-n +2' \
    '-N2 -n1' '-N2 -n2 --ntasks-per-node=4' '-N2 --tasks-per-node 3' '--gpus=4 --gpus-per-task=2' '--gres=gres:gpu:1' \
    '--gres=gpu:2 --ntasks-per-gpu=2' '--gres=gpu:1 --gpus=2' '--mail-type=begin,end' '--signal=R:USR1@5' \
    '--time = 10' --time=1h --time=1:00:00:00 '-t 1:2:' --time= --mem=1.5G --mem=4GiB --workdir=/tmp --cpus_per_task=2 \
    '--mem=1G --mem-per-cpu=1G' '-G1 -c2 --cpus-per-gpu=2' --gpus-per-task=1 '-n2 stray' -n0 -c0 -N2-1 -N1,2 '-c 2x' \
    --gres=GPU:1 --gres=gpu: '--gres=gpu:2 --gpus=1' '--gres=gpu:2 --gpus=3' '--gpus=1 -N2' '--gpus=3 --gpus-per-task=2' \
    '--gpus=4 --gpus-per-task=1 -n2' --ntasks-per-gpu=2 '-a 3-1' '-a 1-4:0' --begin=4pm --mail-type=foo --open-mode=x \
    --exclusive=x '-m foo' -p '-- x' hetjob '-J "open' '-w n1 -x n1' '-w zz' '-C zz' '--node=1'; do
    try "#SBATCH $line"
done
try '#SBATCH-n2'
try '#sbatch -n2'
try '  #SBATCH -n2'
try '' '  # note' '#SBATCH -n2'
try ': x' '#SBATCH -n2'
try '#SBATCH -n2' '#SBATCH -n3'
SBATCH_TIMELIMIT=7 try '#SBATCH -t 5'

quietly sbatch --time=1h --wrap true
quietly sbatch --foo
quietly sbatch nosuch
quietly sbatch <<<true
quietly sbatch </dev/null
quietly sbatch --wrap true stray
quietly sbatch --gres=gpu:9 --wrap true
quietly sbatch --gres=gpu:zz:1 --wrap true
quietly sbatch --wait --wrap 'exit 3'
quietly scancel x
quietly scancel
quietly scancel 9999999
quietly scontrol hold 9999999
scontrol show hostnames 'n[01-03,7],x,a[1-2]b[3-4]'
scontrol show hostname 'gpu-[9-11]'
scontrol show hostlist n3,n1,n2,a01,a02,a9,a10,n1
scontrol show hostlistsorted n3,n1,n10,n2,a01,a02

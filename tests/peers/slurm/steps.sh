# shellcheck shell=bash
# Steps side by side, their streams, and their ends.
cat >together <<'SCRIPT'
#!/bin/sh
# Each of $1 steps ends only once all have started.
count=$1
shift
for step in $(seq "$count"); do
    srun "$@" sh -c 'echo "$SLURMD_NODENAME:$CUDA_VISIBLE_DEVICES" >"started.$0"
        until [ "$(cat started.* | wc -l)" = "$1" ]; do sleep 0.05; done' "$step" "$count" &
done
wait
sort started.*
rm started.*
SCRIPT
chmod +x together
job=(salloc -Q -N2 --ntasks-per-node=2 --gres=gpu:4)
show "${job[@]}" ./together 2 -N1 -n1
show "${job[@]}" ./together 4 -N1 -n1 --exact --gres=gpu:2
show "${job[@]}" ./together 4 -N1 -n1 --exclusive --gpus=2
show "${job[@]}" ./together 3 -N1 -n1 -w n2 --overlap

# A step waits for one that has its node.
# shellcheck disable=SC2016 # the job expands it
"${job[@]}" sh -c 'srun sh -c "touch first; until [ -e open ]; do sleep 0.05; done" &
    until [ -e first ]; do sleep 0.05; done
    srun -n1 -N1 --immediate true || echo busy
    srun -n1 -N1 ls open &
    touch open; wait' 2>/dev/null

echo hello | srun -N2 -n4 --ntasks-per-node=2 -l cat | sort
seq 100000 | srun -N2 -l cksum | sort
echo hello | srun -N2 -l -i 1 cat
srun -N2 -l -i none cat <<<unread
srun -N2 -n12 --ntasks-per-node=6 -l printf 'no end of line' | sort
srun -N2 -l sh -c 'echo out; echo err >&2' 2>errors >/dev/null
sort errors
srun -N2 -o shared sh -c 'echo out; echo err >&2'
sort shared
srun -N2 -o 'x-%t-%n-%3t-%s-%x' -e 'y-%t' -J name sh -c 'echo out; echo err >&2'
grep . x-* y-*

# shellcheck disable=SC2016 # the tasks expand them
{
    await is_idle
    show srun -w n1 sh -c 'exit 3' 2>&1
    quietly srun -N2 -n4 --ntasks-per-node=2 sh -c 'exit $SLURM_PROCID'
    quietly srun -N2 sh -c 'kill -9 $$'
    await is_idle
    show srun -N2 sh -c 'exit $((SLURM_PROCID * 7))' 2>&1
    quietly srun -N2 -K sh -c '[ $SLURM_PROCID = 1 ] && exit 4; exec sleep 600'
}
# Slurm's salloc sometimes hears of the job's end before it exits, and then says so too.
await is_idle
show salloc sh -c 'exit 5' 2>&1 | grep -v 'has been revoked'
quietly srun

# shellcheck shell=bash
# Who gets a signal, and what a job keeps when it is requeued.
cat >task <<'SCRIPT'
#!/bin/bash
trap 'echo "task $SLURM_PROCID USR1" >>got' USR1
trap 'echo "task $SLURM_PROCID USR2" >>got' USR2
touch "ready.$SLURM_PROCID"
until [ -e open ]; do sleep 0.05; done
SCRIPT
cat >job <<'SCRIPT'
#!/bin/bash
#SBATCH -N2 -o /dev/null
trap 'echo "script USR1" >>got' USR1
trap 'echo "script USR2" >>got; kill -USR2 $!' USR2
srun bash task &
until wait; do :; done
SCRIPT
has_lines() { [ -e "$1" ] && [ "$(wc -l <"$1")" -ge "$2" ]; }
heard() {
    await has_lines got "$1"
    sort got
    rm got
}
id=$(sbatch --parsable job)
await test -e ready.0 -a -e ready.1
show scancel --signal=USR1 "$id" && heard 2
show scancel --signal=USR1 --batch "$id" && heard 1
show scancel --signal=USR2 "$id.0" && heard 2
show scancel --signal=USR2 --batch "$id" && heard 3
touch open
finish "$id"
ls got 2>/dev/null
fields "$id" JobState

# shellcheck disable=SC2016 # the job expands it
id=$(sbatch --parsable -o again --open-mode=append --wrap 'echo "restarts: ${SLURM_RESTART_COUNT:-none}"
    [ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue "$SLURM_JOB_ID"; sleep 600; }')
has_restarted() { [ "$(fields "$id" Restarts)" = Restarts=1 ] && ! is_in_state "$id" COMPLETING; }
await has_restarted
# Slurm keeps a requeued job waiting for two minutes.
scontrol update JobId="$id" StartTime=now 2>/dev/null
finish "$id"
grep restarts again
fields "$id" JobState Restarts

id=$(sbatch --parsable --no-requeue --wrap 'sleep 600')
await is_in_state "$id" RUNNING
quietly scontrol requeue "$id"
first=$(sbatch --parsable -J one -d singleton -H --wrap 'echo first >>order')
second=$(sbatch --parsable -J one -d singleton --wrap 'echo second >>order')
squeue -h -j "$second" -o %T
scontrol release "$first"
scancel "$id"
for job in "$id" "$second"; do finish "$job"; done
cat order

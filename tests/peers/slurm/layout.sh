# shellcheck shell=bash
# Which node each task runs on, and which cards it sees. A job that one node holds names it, since
# either scheduler may choose either.
cat >steps <<'SCRIPT'
#!/bin/bash
for options; do
    # shellcheck disable=SC2086
    echo "srun $options: $(srun $options sh -c \
        'echo "$SLURM_PROCID@$SLURMD_NODENAME/$SLURM_LOCALID/$SLURM_NODEID:$CUDA_VISIBLE_DEVICES"' \
        2>/dev/null | sort -n | xargs; exit "${PIPESTATUS[0]}") [exit $?]"
done
SCRIPT
chmod +x steps

# in_job OPTIONS STEP...
in_job() {
    await is_idle
    echo "salloc $1"
    # shellcheck disable=SC2086 # one word for each option
    salloc -Q $1 ./steps "${@:2}"
}

in_job "-N2 --ntasks-per-node=4 --gres=gpu:4 -c2" "" -n1 -n2 -n3 -n5 -N1 "-N1 -n2" "-N2 -n1" \
    --ntasks-per-node=1 "-n2 --ntasks-per-node=1" "-w n2" "-w n2 -n1" "-N1 -n1 -w n2" \
    "-x n1 -N1 -n1" "-r1 -N1 -n1" "-m cyclic" "-m plane=2" -n16 -n17 "-n20 -O" -N3 -c4 "-n2 -c4" \
    --gpus-per-task=1 "-n1 -N1 --gres=gpu:1" "-n1 -N1 --gpus=2" --gres=none --gres=gpu:5 \
    --gpu-bind=single:1 --gpu-bind=single:2 --gpu-bind=map_gpu:3,2,1,0 --gpu-bind=mask_gpu:0x3,0xc \
    --gpu-bind=per_task:1
in_job "-N2 --gres=gpu:2" "" -n2 -n4 -N1 --ntasks-per-node=1 "-n1 -w n2"
in_job "-w n1 -N1 -n4 --gpus-per-task=1" "" -n2 -n1
in_job "-w n1 -N1 -c8" "" -n4
for job in "-N2 -n3" "-N2 -n3 --gpus-per-task=2" "-n8 --gpus-per-task=1" "-n16 --gres=gpu:1" "-N2 --gpus=3" \
    --gpus=8 "-w n1 -n4 --gpus=1" "-w n1 --gpus=4 --ntasks-per-gpu=1" "-w n1 -n4 --ntasks-per-gpu=2" \
    "-w n1 --gpus=4 --gpus-per-task=2" "--gpus=4 --gpus-per-node=2" "-w n1,n2" "-x n1" "-N2 --gpus-per-task=1"; do
    in_job "$job" ""
done

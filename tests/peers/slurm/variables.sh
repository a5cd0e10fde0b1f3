# shellcheck shell=bash
# The variables of a script, of its tasks, of srun alone and of salloc.
cat >variables <<'SCRIPT'
#!/bin/sh
# Slurm's own plumbing and defaults are left out; docs/slurm.md lists them.
env | grep -E '^(SLURM|CUDA_VISIBLE|ENVIRONMENT|SEED)' |
    grep -vE '^SLURM_(CLUSTER_NAME|CONF|JOB_ACCOUNT|JOB_QOS|NODE_ALIASES|PRIO_PROCESS|SUBMIT_HOST|TASK_PID|TMPDIR|TOPOLOGY_ADDR.*|WORKING_CLUSTER)=' |
    grep -vE '^SLURM_(DISTRIBUTION|GET_USER_ENV|JOB_CPUS_PER_NODE_PACK.*|LAUNCH_NODE_IPADDR|SRUN_COMM_.*|STEP_LAUNCHER_PORT|UMASK)=|^SLURMD_TRES_BIND=' |
    grep -vE '^SLURM_MEM_PER_CPU=1$|^CUDA_VISIBLE_DEVICES=$' | grep -vE "^(${1:-none})=" |
    sed "s,$PWD,FOLDER," | sort
SCRIPT
chmod +x variables

batch -w n1 <<<$'#!/bin/sh\n./variables'
batch -N2 --ntasks-per-node=2 -c2 --gres=gpu:2 --mem=1G -t 5 -J name <<'SCRIPT'
#!/bin/sh
./variables
srun -o task-%t ./variables SLURM_JOB_GPUS
cat task-0 task-3
srun -N1 -n1 -w n2 ./variables SLURM_JOB_GPUS
SCRIPT
batch -N2 -n2 --gpus-per-task=2 --mem-per-cpu=100 --open-mode=append <<<$'#!/bin/sh\n./variables'
batch -w n1 --gpus=a5000:3 --cpus-per-gpu=2 --mem-per-gpu=1G <<<$'#!/bin/sh\n./variables'
batch -w n1 --gpus-per-node=2 --exclusive <<<$'#!/bin/sh\n./variables'
batch -a 3-7:4%1 --open-mode=append --gres=gpu:4 -w n1 <<<$'#!/bin/sh\n./variables "SLURM_JOB_?ID"'
SEED=1 OTHER=2 batch -w n1 --export=SEED,MORE=3 <<<$'#!/bin/sh\n./variables; echo "$OTHER/$MORE"'
show srun -w n1 --gres=gpu:1 -c 2 ./variables 'SLURM_(JOB_GPUS|CPUS_PER_TASK)'
show salloc -Q -N2 -n4 --ntasks-per-node=2 --gres=gpu:1 ./variables 'CUDA_VISIBLE_DEVICES|SLURM_JOB_(USER|UID|GID)'

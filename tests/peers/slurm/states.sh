# shellcheck shell=bash
# Jobs in each state, as squeue, scontrol, sinfo and sacct show them.
hold() { echo "touch $1.started; until [ -e $1.open ]; do sleep 0.05; done"; }
cat >train <<SCRIPT
#!/bin/sh
#SBATCH -N2 --ntasks-per-node=2 -c2 --gres=gpu:a5000:2 --mem=2G -t 1-02:03:04
#SBATCH --comment="a label" -o train-%j.out
$(hold first)
SCRIPT
train=$(sbatch --parsable train)
await is_in_state "$train" RUNNING
array=$(sbatch --parsable -a 1-3,7%1 --gpus=2 -w n1 --mem=1G -J sweep --wrap "$(hold array)")
await is_in_state "${array}_1" RUNNING
held=$(sbatch --parsable -H -a 1-9 -t 30 --mem=1G --wrap true)
after=$(sbatch --parsable -d "afterok:$train" -w n1 --mem=1G --wrap true)
later=$(sbatch --parsable --begin=now+1hour --mem-per-cpu=300 --gpus-per-node=1 --wrap true)
wide=$(sbatch --parsable -N2 --gres=gpu:4 --mem=1G --wrap true)
all=$train,$array,$held,$after,$later,$wide
has_reason() { squeue -h -j "$1" -o %r | grep -q "$2"; }
await has_reason "$wide" Resources
await has_reason "$array" JobArrayTaskLimit
await has_reason "$later" BeginTime

squeue -S i | sed -E 's/ +[0-9]+:[0-9]{2} / /'
squeue -S i -r -o '%i|%j|%T|%t|%D|%C|%l|%m|%b|%r|%R|%N|%P|%u|%k|%K|%F|%E|%n|%B|%q'
squeue -h -j "$train" -O 'JobID,Name:10,tres-alloc:50,tres-per-node,StateCompact:.5,ArrayTaskID,NumTasks:.12x'
squeue -j "$train" -o '%.4i|%8j|%.3T|%5D'
show squeue -h -j "${array}_1,${held}_3" -o %i
show squeue -h -t R -S i -o %i
show squeue -h -n sweep -t PD -o %i
show squeue -h -w n2 -o %i
show squeue -u nobody
show squeue -j 9999999 2>&1
quietly squeue -t foo
for job in "$train" "$held" "$after"; do
    fields "$job" ArrayTaskId JobName UserId JobState Reason Dependency Requeue Restarts BatchFlag ExitCode TimeLimit \
        Partition ReqNodeList NodeList BatchHost NumNodes NumCPUs NumTasks CPUs/Task TRES MinMemoryNode Features StdIn TresPerNode
done
fields "$train" Command WorkDir StdOut StdErr | sed "s,$PWD,FOLDER,g"
show scontrol show job 9999999 2>&1
scontrol show node n1 | grep -oE '(NodeName|CPUAlloc|CPUTot|Gres|RealMemory|AllocMem| State|Partitions|CfgTRES|AllocTRES)=[^ ]*'
show scontrol show node zz
sinfo
sinfo -s
sinfo -N
sinfo -l | tail -n +2
sinfo -N -l | tail -n +2
sinfo -o '%P %G %C %m %f %t %D %N'
sinfo -N -O NodeList,Gres,GresUsed:30,CPUsState,AllocMem
sinfo -h -t idle

is_listed() { [ "$(sacct -n -X -j "$1" -o State | xargs)" = "$2" ]; }
await is_listed "$array" "RUNNING PENDING"
await is_listed "$wide" PENDING
# Slurm's accounting has a default account, and hears late of an array's first start.
sacct -j "$train,${array}_1,$held" | cut -c 1-35,47-
sacct -X -P -j "${all/$array/${array}_1}" -o JobID,JobName,User,State,ExitCode,NodeList,NNodes,NCPUS,AllocTRES,ReqTRES,Partition,QOS,End | sort
sacct -X -j "$train" -o JobID,User,Timelimit,NodeList,NNodes,NCPUS,ReqMem,AllocTRES,Start,End,Submit,MaxRSS,NTasks,UID,Group,JobIDRaw
sacct -b -p -j "$train"
sacct -n -X -j "$train" -o jobid%-8,jobname%3,state%20

show scontrol update JobId="$later" TimeLimit=10 Name=renamed MinMemoryNode=500
fields "$later" JobName TimeLimit MinMemoryNode
show scontrol update JobId="$train" TimeLimit=+60
fields "$train" TimeLimit
quietly scontrol update JobId="$later" Foo=1
show scontrol hold "$wide"
show scontrol release "${held}_2"
await is_in_state "${held}_2" COMPLETED
show scancel "${held}_[3-5]"
squeue -h -j "$held" -o %i
show scancel "$held" "$later" "$wide" "$array"
touch first.open
for job in "$train" "$after" "$array"; do finish "$job"; done
failed=$(sbatch --parsable -w n1 --wrap 'exit 3')
# shellcheck disable=SC2016 # the job expands it
killed=$(sbatch --parsable -w n1 --wrap 'kill -9 $$')
rescue=$(sbatch --parsable -d "afternotok:$failed" -w n1 --wrap true)
for job in "$train" "$after" "${array}_1" "$later" "$failed" "$killed" "$rescue"; do
    finish "$job"
    await is_recorded "$job"
    sacct -n -P -j "$job" -o JobID,State,ExitCode,NodeList
    fields "$job" JobState ExitCode
done
show squeue -j "$failed"
show squeue -h -t all -j "$failed" -o '%t %R'
show scancel "$failed"

# shellcheck shell=bash
# What the cases in this folder share. Each prints what it sees, and must print the same on real
# Slurm and on gpulot. Both have the nodes n1 and n2, each with 8 CPUs, 16 GiB and four A5000s.

# show COMMAND...: prints the command, its output and its exit status.
show() {
    echo "\$ $*"
    "$@"
    echo "[exit $?]"
}

# quietly COMMAND...: as show, without its errors, whose words differ.
quietly() { show "$@" 2>/dev/null; }

await() { until "$@"; do sleep 0.05; done; }
has_gone() { [ -z "$(squeue -h -j "$1" 2>/dev/null)" ]; }
is_in_state() { [ "$(squeue -h -t all -j "$1" -o %T | sort -u)" = "$2" ]; }
is_recorded() { sacct -n -X -P -j "$1" -o State | grep -q . && ! sacct -n -P -j "$1" -o State | grep -qE 'PENDING|RUNNING'; }
is_idle() { [ "$(sinfo -h -o %T)" = idle ]; }
finish() { await has_gone "$1"; }

# batch OPTION...: runs the script on standard input to its end, and prints its output.
batch() {
    await is_idle
    echo "\$ sbatch $*"
    finish "$(sbatch --parsable -J script -o batch.out "$@")"
    cat batch.out
    rm batch.out
}

# fields JOB NAME...: those of scontrol's record.
fields() {
    local record name
    record=$(scontrol -o show job "$1")
    for name in "${@:2}"; do
        grep -oE "(^| )$name=[^ ]*" <<<"$record" | tr -d ' '
    done | xargs
}

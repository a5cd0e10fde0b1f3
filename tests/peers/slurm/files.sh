# shellcheck shell=bash
# A script's output files, input, arguments and directory.
cat >job <<'SCRIPT'
#!/bin/bash
echo "out $# ${1:-} in ${PWD##*/}"
echo "err $(cat)" >&2
SCRIPT
mkdir sub
echo typed >input
echo old | tee kept >replaced
ids=$(
    sbatch --parsable job 'a b' "it's" ''
    sbatch --parsable -a 1,12 job
    sbatch --parsable -a 7 -o 'array-%A-%a-%3a' -e 'array-%x.err' job
    sbatch --parsable -J name -o '%x-%j-%u-%J-%9j-%A-%a-%n-%t-%s-%%-%q' job
    sbatch --parsable -D sub -o out -e ../sub-err -i ../input job
    sbatch --parsable -o kept --open-mode=append job
    sbatch --parsable -o replaced job
    sbatch --parsable -o /dev/null -e only-errors job
    sbatch --parsable -o 'plain\-%j' job
    sbatch --parsable -o wrapped --wrap 'echo one; echo two'
)
echo "$ids"
for id in $ids; do finish "$id"; done
rm job input
find . -type f | sort | xargs -d '\n' tail -v

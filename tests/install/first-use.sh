#!/usr/bin/env bash
# What a newcomer does first with the gpulot on PATH: runs a job, submits a Slurm script and opens the
# web page. It needs only bash and coreutils, so that it can run on a bare system.
set -euo pipefail

# expect TEXT PART
expect() {
    [[ $1 == *"$2"* ]] || { printf 'expected "%s" in:\n%s\n' "$2" "$1" >&2; exit 1; }
}

# fetch PATH: the whole reply of the server at $port.
fetch() {
    {
        printf 'GET %s HTTP/1.0\r\nHost: 127.0.0.1:%s\r\n\r\n' "$1" "$port" >&3
        cat <&3
    } 3<>"/dev/tcp/127.0.0.1/$port"
}

expect "$(gpulot run -- printenv GPULOT_GPUS)" GPU-

printf '#!/bin/sh\n#SBATCH --gres=gpu:2 -J first-script -o first.out\nsrun printenv SLURM_GPUS_ON_NODE\n' >first.sh
PATH=$(gpulot slurm path):$PATH sbatch --wait first.sh
expect "cards: $(cat first.out)" "cards: 2"

coproc exec gpulot web --port 0
trap 'kill "$COPROC_PID"; wait' EXIT
read -r url <&"${COPROC[0]}"
[[ $url =~ :([0-9]+)/(.*) ]]
port=${BASH_REMATCH[1]} query=${BASH_REMATCH[2]}
page=$(fetch "/$query")
expect "$page" "<title>gpulot</title>"
[[ $page =~ src=\"([^\"]+\.js)\" ]]
expect "$(fetch "/${BASH_REMATCH[1]}")" "Content-Type: text/javascript"
expect "$(fetch "/api/v1/jobs$query&state=done")" first-script
echo "A job, a Slurm script and the web page work."

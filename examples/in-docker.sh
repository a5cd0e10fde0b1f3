#!/bin/sh
# Runs a Docker container for as long as the job lasts, and passes on its exit status.
#
#     gpulot submit -- ./in-docker.sh [DOCKER_FLAG...] IMAGE [COMMAND...]
#
# A container is a child of Docker's daemon, so the signals that end a job do not reach it.
name=gpulot-$GPULOT_JOB_ID
trap 'docker rm --force "$name" >/dev/null 2>&1' EXIT
trap exit TERM
docker run --rm --init --name "$name" "$@" &
wait $!

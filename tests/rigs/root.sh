#!/usr/bin/env bash
# Runs a command, as root, with another folder as its root file system.
#
#     root.sh TREE COMMAND...              in TREE
#     root.sh --over FOLDER COMMAND...     in this machine's own files, with all changes kept in FOLDER
#
# Its mounts and processes are in namespaces of their own, and end with the command.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --mount --pid --fork --kill-child "$0" "$@"
fi

if [ "$1" = --over ]; then
    tree=$2/root
    mkdir -p "$tree" "$2/changes"
    # An overlay cannot write to another overlay, which is what a container's folders are on.
    mount -t tmpfs tmpfs "$2/changes"
    mkdir "$2/changes/upper" "$2/changes/work"
    mount -t overlay -o "lowerdir=/,upperdir=$2/changes/upper,workdir=$2/changes/work" overlay "$tree"
    shift 2
else
    tree=$1
    mount --bind "$tree" "$tree"
    shift
fi

mkdir -p "$tree"/{dev,proc,run,sys}
mount --rbind /dev "$tree/dev"
mount --rbind /sys "$tree/sys"
mount -t proc proc "$tree/proc"
mount -t tmpfs -o mode=755 tmpfs "$tree/run"
mkdir -m 1777 "$tree/run/lock"

# Unlike chroot, this leaves a root in which the command can make namespaces of its own.
cd "$tree"
mkdir run/host
pivot_root . run/host
hash -r
cd /
# A shell stays as the first process, to reap orphans.
# shellcheck disable=SC2016 # that shell expands it
exec /bin/sh -c '[ ! -x /bin/umount ] || /bin/umount -l /run/host; "$@"; exit' sh "$@"

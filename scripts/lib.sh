# shellcheck shell=bash
# What the scripts share. Source it; it moves to the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# Debian's own, since that is the one that sees Debian's Python packages.
export PYTHON=/usr/bin/python3
export PYTHONDONTWRITEBYTECODE=1

say() { printf '==> %s\n' "$*" >&2; }
die() { printf '%s: %s\n' "${0##*/}" "$*" >&2; exit 1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        command -v sudo >/dev/null || die "this needs root, and there is no sudo: $*"
        sudo "$@"
    fi
}

# listed FILE...: the words of these lists, less their comments.
listed() { sed 's/#.*//' "$@" | xargs; }

# Without a configuration, Slurm's commands look for a controller in DNS. So those that we install are
# moved off PATH, to where tests/rigs/slurm.sh finds them.
divert_slurm() {
    local folder=/usr/local/lib/slurm-rig command
    as_root mkdir -p "$folder"
    for command in $(dpkg -L slurm-client | grep '^/usr/bin/.'); do
        as_root dpkg-divert --quiet --local --rename --divert "$folder/${command##*/}" "$command"
    done
}

# install_unstarted PACKAGE...: Debian starts a package's service as it installs it, unless a policy
# forbids that, and again at each boot. The tests start their own servers.
install_unstarted() (
    policy=/usr/sbin/policy-rc.d
    if [ ! -e "$policy" ]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod 755 "$policy"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null || exit
    for service in mariadb munge postgresql prometheus slurmctld slurmd slurmdbd; do
        case " $* " in *" $service "* | *" $service-server "*) as_root update-rc.d "$service" disable ;; esac
    done
    case " $* " in *" slurm-client "*) divert_slurm ;; esac
)

# need_packages LIST...: installs the Debian packages of scripts/packages/LIST.txt that are missing.
need_packages() {
    local list package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "Not Debian or Ubuntu: install the likes of scripts/packages/$1.txt yourself"
        return
    fi
    for list in "$@"; do
        for package in $(listed "scripts/packages/$list.txt"); do
            dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
                missing+=("$package")
        done
    done
    [ "${#missing[@]}" -gt 0 ] || return 0
    say "Installing Debian packages: ${missing[*]}"
    as_root apt-get update -qq || say "Some package lists could not be updated; going on"
    install_unstarted "${missing[@]}"
}

# build_in FOLDER [CMAKE_OPTION...]: builds everything, or only $BUILD_TARGET.
build_in() {
    local folder=$1 generator=()
    shift
    [ -e "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
    cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
    say "Building in $folder"
    if [ -t 1 ]; then
        cmake --build "$folder" --target "${BUILD_TARGET:-all}"
    else
        cmake --build "$folder" --target "${BUILD_TARGET:-all}" | { grep -v '^\[[0-9]*/[0-9]*\]' || true; }
    fi
}

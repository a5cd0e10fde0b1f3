"""The Debian packages. They are installed over a throw-away view of this machine's files."""
import os
import re
import shlex

import pytest

from harness import BUILD, ROOT
from installed import FIRST_CARD, FIRST_USE, package, run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

PRELUDE = f"""
mkdir -p /srv/debs && cd /srv/debs && tar -x
for folder in {shlex.join([str(BUILD), str(ROOT)])}; do
    [ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"
done
umount -R /sys/fs/cgroup || true
rm -f /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d/*
useradd -m newcomer
export GPULOT_SIMULATE=/usr/share/gpulot/machines/two-models.json
as_user() {{ runuser -u newcomer -- env -C /home/newcomer "$@"; }}
until_so() {{ timeout 60 sh -c "until $1; do sleep 0.05; done"; }}
set -x
"""

# It does what systemd would with the unit, and notes each order.
SYSTEMCTL = """#!/bin/sh
echo "$*" >>/run/orders
case " $* " in *" try-restart "* | *" stop "*) gpulot daemon stop ;; esac
case " $* " in *" try-restart "* | *" start "*)
    $(sed -n 's/^ExecStart=//p' /lib/systemd/system/gpulotd.service) >>/run/log 2>&1 &
    ;;
esac
"""


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    folder = package("deb", tmp_path_factory.mktemp("dist"))
    return {path.name.partition("_")[0]: path for path in folder.glob("*.deb")
            if "dbgsym" not in path.name}


def on_this_machine(lab, debs, script):
    """Runs it as root beside the packages, with the checkout and its build out of sight."""
    archive = lab.fresh("debs")
    run("tar", "-cf", archive, "-C", debs["gpulot"].parent, *(deb.name for deb in debs.values()))
    with archive.open() as files:
        return run(ROOT / "tests/rigs/root.sh", "--over", lab.fresh("overlay"), "sh", "-ec",
                   PRELUDE + script, stdin=files,
                   env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}).splitlines()


def test_each_program_is_in_one_package_and_a_workstation_needs_few_libraries(debs):
    programs = [name for deb in debs.values()
                for name in re.findall(r"\./usr/bin/(\S+)$", run("dpkg-deb", "-c", deb), re.M)]
    assert sorted(programs) == sorted(os.listdir(BUILD / "bin"))
    needs = run("dpkg-deb", "-f", debs["gpulot"], "Depends", "Recommends")
    assert "libsqlite3" in needs and not re.search("curl|ssl|nghttp2|protobuf|msgpack|libpq", needs)
    assert not re.search("shlibs|triggers", run("dpkg-deb", "--info", debs["gpulot"]))


def test_the_build_needs_what_scripts_build_installs():
    control = (ROOT / "debian/control").read_text()
    wanted = re.search(r"^Build-Depends:\n((?: .*\n)+)", control, re.M)
    listed = re.findall(r"^[^#\s]+", (ROOT / "scripts/packages/build.txt").read_text(), re.M)
    assert (set(re.findall(r"^ ([^ ,]+)", wanted[1], re.M)) - {"debhelper-compat"}
            == set(listed) - {"gcc", "libc6-dev"})


def test_the_image_installs_the_libraries_that_gpulot_kube_needs(debs):
    image = (ROOT / "deploy/Containerfile").read_text().rpartition("\nFROM ")[2].split()
    needs = re.findall(r"\blib[^ ,\n]+", run("dpkg-deb", "-f", debs["gpulot-kube"], "Depends"))
    # The first is in every Debian, and libcurl4 brings the second.
    assert set(needs) - set(image) == {"libc6", "libssl3"}


def test_lintian_has_no_warning(debs):
    run("lintian", "--allow-root", "--fail-on", "error,warning", *debs.values())


@needs_root
def test_an_ordinary_user_runs_a_job_at_once(lab, debs):
    said = on_this_machine(lab, debs, f"""
        dpkg --no-triggers -i gpulot_*.deb
        test ! -e /etc/systemd/system/multi-user.target.wants/gpulotd.service
        as_user gpulot run --pin 0 -- sh -c 'echo $(id -un) ran on $GPULOT_GPUS'
        as_user bash -c {shlex.quote(FIRST_USE)}
        as_user gpulot daemon status
        ldconfig
        ldconfig -p | grep -c gpulot || true
        dpkg --no-triggers -i gpulot-*.deb
        as_user gpulot cluster --version
        as_user gpulot-nomad preview
        as_user gpulot-kube labels --oneshot --output-file ''""")
    assert {f"newcomer ran on {FIRST_CARD}", "0", "nvidia/gpu/mixed"} <= set(said)
    assert any("its state in /home/newcomer/.local/state/gpulot/" in line for line in said)
    assert any(line.startswith("gpulot-cluster ") for line in said)
    assert any(line.startswith("gpulot/version=") for line in said)


@needs_root
def test_an_upgrade_restarts_the_daemon_and_keeps_jobs_and_settings(lab, debs):
    said = on_this_machine(lab, debs, f"""
        mkdir -p /run/systemd/system
        printf %s {shlex.quote(SYSTEMCTL)} >/usr/bin/systemctl && chmod +x /usr/bin/systemctl
        dpkg --no-triggers -i gpulot_*.deb
        test -z "$(grep start /run/orders)"
        printf 'limits: {{time: 1h}}\\nshares: {{enforce: cap}}\\n' >>/etc/gpulot/gpulot.yaml
        systemctl start gpulotd.service
        until_so 'grep -q listening /run/log'
        as_user gpulot submit --gpus 2 -- sh -c 'mkfifo gate; cat gate; exit 7'
        as_user gpulot submit --share 1G -- sh -c 'echo $(id -un) has $LD_PRELOAD'
        until_so 'test -p /home/newcomer/gate'

        dpkg-deb -R gpulot_*.deb newer
        sed -i 's/^Version: .*/&.1/' newer/DEBIAN/control
        dpkg-deb -Znone -b newer newer.deb
        dpkg --no-triggers -i newer.deb
        until_so 'test $(grep -c listening /run/log) = 2'
        echo outlasted the upgrade >/home/newcomer/gate
        as_user gpulot wait 2
        for id in 1 2; do as_user gpulot logs $id; as_user gpulot show --json $id; done

        dpkg --no-triggers --remove gpulot
        grep -q stop /run/orders
        test -d /var/lib/gpulot
        dpkg --no-triggers --purge gpulot
        test ! -e /var/lib/gpulot -a ! -e /etc/gpulot""")
    assert {"outlasted the upgrade", "newcomer has /usr/lib/gpulot/libgpulot-cap.so"} <= set(said)
    # Each job gives its own, and that of its one attempt.
    assert re.findall(r'"exit_code": ?(\w+)', "".join(said)) == ["7", "7", "0", "0"]
    assert re.findall(r'"time_limit_s": ?(\w+)', "".join(said)) == ["3600", "3600"]

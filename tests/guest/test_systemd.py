"""The Debian package on a host with systemd, logind and cgroup v2."""
import json
import shlex

import pytest

from harness import until
from upgrade import release

GATE = "echo started; until [ -e {0} ]; do sleep 0.5; done; rm {0}"


def findings(user, check):
    report = json.loads(user.login("gpulot doctor --json 2>/dev/null", status=None))
    return [found for found in report["findings"] if check in (None, found["check"])]


def test_two_users_get_their_own_cards_and_logs(guest):
    one, two = guest.one, guest.two
    job = one.started(one.submit("cards; " + GATE.format("go"), "--pin", "1"))
    assert one.sh(f"gpulot logs {job}").split() == ["1", "started"]
    assert two.sh("gpulot run --gpus 2 cards").split() == ["0", "2"]
    assert two.sh("gpulot run --gpus 0 cards").split() == []
    assert "belongs to user1" in two.sh(f"gpulot logs {job}", status=1)
    assert "belongs to user1" in two.sh(f"gpulot cancel {job}", status=1)
    two.sh(f"cat {guest.show(job)['log']}", status=1)
    one.sh(f"touch go; gpulot wait {job}")
    journal = guest.sh("journalctl --sync; journalctl -u gpulotd -o cat")
    assert f"job {job} of user1 started on GPU-00000001" in journal
    assert f"job {job} of user1 ended as done" in journal


def test_a_job_has_its_limits_and_can_read_them(guest):
    one = guest.one
    read = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup) && cat memory.max cpu.max pids.max"
    *asked, processes = one.sh(f"gpulot run --ram 64M --cpus 0.5 sh -c '{read}'").splitlines()
    assert asked == [str(64 << 20), "50000 100000"]
    assert int(processes) == int(guest.sh("cat /proc/sys/kernel/threads-max")) // 2
    guest.configure("max_processes: 10")
    job = one.submit("for i in $(seq 20); do sleep 30 & done")
    assert guest.ended(job)["state"] == "failed" and "fork" in one.sh(f"gpulot logs {job}")

    guest.sh("printf 'user2 hard nproc 500\\nuser2 hard core 0\\n' >/etc/security/limits.d/a.conf")
    job = guest.two.login("gpulot submit -- sh -c 'ulimit -Hp; ulimit -Hc' 2>/dev/null").strip()
    guest.ended(job)
    assert guest.two.sh(f"gpulot logs {job}").split() == ["500", "0"]


def test_a_jobs_own_oom_is_told_from_the_hosts(guest):
    one = guest.one
    assert "more than its 30 MiB" in one.sh("gpulot run --ram 30M hog 60", status=137)
    survivor = guest.ended(one.submit("hog 60; echo after", "--ram", "30M"))
    assert survivor["state"] == "done" and "more than its 30 MiB" in survivor["reason"]
    within = one.started(one.submit("exec hog 450 600", "--ram", "700M"), "has it")
    unbounded = one.submit("exec hog 1500")
    for job in within, unbounded:
        assert "the host ran out of memory" in guest.ended(job)["reason"]


def test_logging_out_breaks_no_job_once_the_remedy_is_taken(guest):
    two = guest.two
    guest.sh("""mkdir -p /etc/systemd/logind.conf.d
        printf '[Login]\\nUserStopDelaySec=0\\n' >/etc/systemd/logind.conf.d/quick.conf
        systemctl restart systemd-logind""")

    def keeps_its_memory():
        script = f"echo >/dev/shm/kept; {GATE.format('go')}; rm /dev/shm/kept"
        said = two.login(f"gpulot submit -- sh -c {shlex.quote(script)}; "
                         "until [ -e /dev/shm/kept ]; do sleep 0.5; done")
        until(lambda: "user2" not in guest.sh("loginctl list-users"))
        two.sh("touch go")
        job = next(line for line in said.splitlines() if line.isdigit())
        return guest.ended(job)["state"] == "done", "RemoveIPC" in said

    assert keeps_its_memory() == (False, True)
    warning, = findings(guest.one, "logins")
    guest.sh(warning["remedy"].removeprefix("as root: "))
    assert findings(guest.one, "logins") == []
    assert keeps_its_memory() == (True, False)


def test_nobody_goes_round_the_queue_when_logins_are_confined(guest):
    one = guest.one
    assert one.login("cards").split() == ["0", "1", "2"]
    guest.configure("confine_logins: true")
    until(lambda: not one.login("cards").split())
    guest.sh("systemctl daemon-reload; systemctl restart gpulotd")
    said = one.login("""cards; head -c1 /dev/zero >/dev/null && : </dev/ptmx && echo others open
        systemd-run -q --user --wait --pipe cards
        gpulot run --pin 2 sh -c 'cards; systemd-run -q --user --scope cards'
        GPULOT_HOME=~/own gpulot run cards""", status=125).splitlines()
    assert [line.strip() for line in said[:5]] == ["", "others open", "", "2", ""]
    assert "a private one takes no new job" in said[5]
    assert [found for found in findings(one, None) if found["level"] == "error"] == []
    sound = guest.sh("cat /etc/machine.json")
    sick = json.loads(sound)
    sick["gpus"][0]["row_remapping"], sick["gpus"][1]["recovery_action"] = "pending", "reboot"
    guest.sh(f"echo {shlex.quote(json.dumps(sick))} >/etc/machine.json; systemctl restart gpulotd")
    remap, reboot = findings(one, "cards")
    assert "yet to be remapped" in remap["message"] and reboot["remedy"].startswith("reboot")
    guest.sh(f"echo {shlex.quote(sound)} >/etc/machine.json; systemctl restart gpulotd")
    one.sh("GPULOT_HOME=~/own gpulot daemon stop")
    guest.configure("")
    until(lambda: one.login("cards").split() == ["0", "1", "2"])


def test_a_full_lock_folder_stops_no_pbs_job(guest):
    guest.sh("cat /dev/zero >/run/lock/filler", status=1)
    job = guest.one.sh("echo true | $(gpulot pbs path)/qsub 2>/dev/null").partition(".")[0]
    state = guest.ended(job)["state"]
    guest.sh("rm /run/lock/filler")
    assert state == "done"


def test_jobs_outlast_an_upgrade_a_removal_and_a_purge(guest):
    one = guest.one
    job = one.started(one.submit(GATE.format("go") + "; exit 7", "--gpus", "3",
                                 "--compute-mode", "exclusive_process"))
    waiting = one.submit("true")
    before = guest.sh("systemctl show -P MainPID gpulotd")
    guest.sh("""cd /tmp; dpkg-deb -R /opt/files/gpulot_*.deb newer
        sed -i 's/^Version: .*/&.1/' newer/DEBIAN/control
        dpkg-deb -Znone -b newer newer.deb; dpkg -i newer.deb
        systemctl restart gpulot-jobs""")
    assert guest.sh("systemctl show -P MainPID gpulotd") not in (before, "0\n")
    guest.sh("systemctl stop gpulotd")
    assert all("another gpulotd" not in found["message"] for found in findings(one, "managers"))
    guest.sh("dpkg --remove gpulot; dpkg -i /tmp/newer.deb; systemctl is-active gpulotd")
    assert "/var/lib/gpulot is kept" in guest.sh("dpkg --purge gpulot")
    guest.sh("dpkg -i /tmp/newer.deb; systemctl enable --now gpulotd")
    assert guest.show(job)["state"] == "running"
    one.sh("touch go")
    assert guest.ended(job)["exit_code"] == 7 and guest.ended(waiting)["state"] == "done"
    assert "exclusive_process" not in guest.sh("gpulot gpus --json")


def test_an_upgrade_from_the_released_package_loses_no_job(guest, tmp_path):
    if not release.in_history():
        pytest.skip("the released commit is not in this checkout's history")
    one, two = guest.one, guest.two
    guest.rig("push", release.package(tmp_path).rename(tmp_path / "released.deb"), "/opt")
    guest.sh("""systemctl stop gpulotd gpulot-jobs; dpkg --purge gpulot; dpkg -i /opt/released.deb
        systemctl enable --now gpulotd""")
    assert json.loads(guest.sh("gpulot daemon status --json"))["version"] == release.VERSION
    ended = one.submit("echo before")
    guest.ended(ended)
    script = f"cards; {GATE.format('go')}; cards; exit 7"
    running = one.started(one.submit(script, "--pin", "0,2", "--compute-mode", "exclusive_process"))
    waiting = two.submit("cards", "--gpus", "3")

    guest.sh("dpkg --force-confold -i /opt/files/gpulot_*.deb; systemctl is-active gpulot-jobs")
    assert json.loads(guest.sh("gpulot daemon status --json"))["version"] != release.VERSION
    assert [guest.show(job)["state"] for job in (running, waiting)] == ["running", "queued"]
    assert two.sh("gpulot run --no-wait --pin 0 true", status=75)
    one.sh("touch go")
    assert guest.ended(running)["exit_code"] == 7 and guest.ended(waiting)["state"] == "done"
    assert one.sh(f"gpulot logs {ended}; gpulot logs {running}").split() == [
        "before", "0", "2", "started", "0", "2"]
    assert two.sh(f"gpulot logs {waiting}").split() == ["0", "1", "2"]
    assert "exclusive_process" not in guest.sh("gpulot gpus --json")


def test_at_a_reboot_jobs_get_one_term_and_their_grace(guest):
    one = guest.one
    guest.configure("kill_grace: 60s")
    script = """[ ! -e saved-$0 ] || exit 0
        trap 'echo term >>terms-$0; sleep 8; echo >saved-$0; exit 1' TERM
        echo started; while :; do sleep 1 & wait; done"""
    requeued, plain = (
        one.started(one.submit(script.replace("$0", name), *flags, directory="/scratch"))
        for name, flags in (("requeued", ["--requeue"]), ("plain", [])))
    guest.rig("reboot")
    assert guest.ended(requeued)["state"] == "done"
    assert "as at a shutdown" in guest.ended(plain)["reason"]
    assert guest.sh("cd /srv/scratch; cat terms-*; ls saved-*").split() == [
        "term", "term", "saved-plain", "saved-requeued"]


def test_a_power_cut_loses_no_job_and_repeats_none(guest):
    one = guest.one
    guest.sh("""install -d -o user1 /scratch/project /home/user1/starts
        cp /etc/fstab /root; sed -i 's/none bind,nofail/absent nofail/' /etc/fstab; sync""")
    note = "echo >>~/starts/$GPULOT_JOB_ID; sync ~/starts/* ~/starts; "
    running = one.started(one.submit(note + "echo started; sleep 600", "--gpus", "3"))
    array = one.submit(note + "true", "--array", "1-4", directory="/scratch/project")
    guest.rig("powercut")
    assert "restarted while it ran" in guest.ended(running)["reason"]
    waiting = until(lambda: (job := guest.show(f"{array}.4"))["state"] != "running" and job)
    until(lambda: "/scratch is not mounted" in (guest.show(f"{array}.4")["reason"] or ""), waiting)
    guest.sh("cp /root/fstab /etc; systemctl daemon-reload; mount /scratch")
    assert guest.ended(array)["state"] == "done"
    assert one.sh("cat starts/* | wc -l; ls starts | wc -l").split() == ["5", "5"]
    assert int(one.submit("true")) == int(array) + 1

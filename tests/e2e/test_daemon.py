"""The private daemon's life, its settings, and other managers on the host."""
import fcntl
import json
import os
import pwd
import shutil
import signal
import socket
import struct
import subprocess

import pytest

from harness import BUILD, alive, cards, name_of, until
from workloads import enqueue, exclusive_use, occupy, read_until


def test_status_starts_nothing_and_any_other_verb_does(lab):
    host = lab.host("a100-40g")
    assert host.daemon_pid() is None and list(host.home.iterdir()) == []
    host.call("gpus")
    status = host.json("daemon", "status")
    assert alive(status["pid"]) and status["version"] in host.call("--version").stdout
    assert "already" in host.call(program="gpulotd", status=1).stderr
    host.call("daemon", "stop")
    assert not alive(status["pid"])


def test_a_client_outlasts_a_daemon_that_dies_just_after_turning_another_away(lab):
    host = lab.host(cards(1))
    state = host.json("daemon", "start")["state_folder"]
    path = next(lab.path.glob("**/*.sock"))
    host.call("daemon", "stop")
    with open(f"{state}/gpulotd.lock") as lock, socket.socket(socket.AF_UNIX) as dying:
        fcntl.flock(lock, fcntl.LOCK_EX)
        client = host.start("submit", "true")
        second, = until(lambda: [pid for pid in lab.processes() if name_of(pid) == "gpulotd"])
        client.send_signal(signal.SIGSTOP)
        dying.bind(str(path))
        dying.listen()
        until(lambda: not alive(second))
    client.send_signal(signal.SIGCONT)
    assert (client.wait(), client.stdout.read()) == (0, "1\n"), client.stderr.read()


def test_an_idle_daemon_exits_and_a_busy_one_stays(lab):
    idle, busy = (lab.host("a100-40g", config="idle_exit: 1s") for _ in range(2))
    occupy(busy)
    busy_pid, idle_pid = busy.daemon_pid(), idle.json("daemon", "start")["pid"]
    until(lambda: not alive(idle_pid))
    assert alive(busy_pid)


def test_state_is_apart_for_each_host_and_machine_file(lab):
    host = lab.host("a100-40g")
    host.call("run", "true")
    for env in ({"GPULOT_NODE": "other"}, {"GPULOT_SIMULATE": str(lab.host("a100-40g").file)}):
        assert host.json("jobs", "--all", env=env)["jobs"] == []


def test_without_gpulot_home_it_uses_the_xdg_folders(lab):
    host = lab.host("a100-40g")
    (host.home / ".config/gpulot").mkdir(parents=True)
    (host.home / ".config/gpulot/gpulot.yaml").write_text("limits: {gpus: 0}")
    assert "limit" in host.refusal(env={"GPULOT_HOME": None})
    assert list(host.home.glob(".local/state/gpulot/box/*/store.db"))


def test_a_removed_home_or_socket_is_made_again(lab):
    host = lab.host("a100-40g")
    pid = host.json("daemon", "start")["pid"]
    next(lab.path.glob("gpulot-*/*.sock")).unlink()
    assert host.json("daemon", "start")["pid"] == pid
    shutil.rmtree(host.home / "box")
    assert host.submit("true") == "1"
    assert host.daemon_pid() != pid


def test_a_socket_folder_that_others_can_write_is_refused(lab):
    folder = lab.path / f"gpulot-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    assert str(folder) in lab.host("a100-40g").call("gpus", status=1).stderr


def test_bad_settings_name_their_line_and_edits_take_effect(lab):
    host = lab.host("a100-40g", config="kill_grace: 5s\nkill_grase: 5s\n")
    assert "gpulot.yaml: line 2: unknown key 'kill_grase'" in host.refusal()
    config = host.home / "gpulot.yaml"
    config.write_bytes(b"\xef\xbb\xbfKill_Grace: 5s\r\n\r\n")
    job = occupy(host)
    config.write_text("limits:\n  gpus: many\n")
    assert "line 2: gpus" in host.refusal("--gpus", 0)
    assert host.state(job.id) == "running"


@pytest.mark.parametrize("frame, words", [
    (struct.pack("II", 2 ** 31, 0), "over the limit"),
    (struct.pack("II", 3, 0) + b"[1]", "not a JSON object"),
    (struct.pack("II", 21, 0) + b'{"api":9,"op":"gpus"}', "version 9"),
    (struct.pack("II", 23, 0) + b'{"api":1,"op":"submit"}', "request"),
])
def test_a_bad_message_harms_only_itself(lab, frame, words):
    host = lab.host("a100-40g")
    pid = host.json("daemon", "start")["pid"]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(next(lab.path.glob("gpulot-*/*.sock"))))
        client.sendall(frame)
        assert words in json.loads(client.recv(65536)[8:])["error"]
    assert host.daemon_pid() == pid


def test_the_client_links_only_libc_and_jansson():
    dynamic = subprocess.check_output(["readelf", "-d", BUILD / "bin/gpulot"], text=True)
    needed = {line.split("[lib")[1].split(".")[0] for line in dynamic.splitlines()
              if "NEEDED" in line and "[lib" in line}
    assert {"c", "jansson"} <= needed <= {"c", "jansson", "asan", "ubsan"}


def test_with_no_home_or_shell_in_the_environment_the_account_gives_them(lab):
    account = pwd.getpwuid(os.geteuid())
    host = lab.host("a100-40g")
    said = host.call("shell", env={"SHELL": None}, input='echo "$0"').stdout
    assert said.strip() == account.pw_shell
    # The doctor names the settings' file, and makes nothing.
    homeless = {"GPULOT_HOME": None, "HOME": None, "PATH": "/nowhere"}
    assert f"{account.pw_dir}/." in host.call("doctor", env=homeless, status=None).stdout


@pytest.fixture
def rivals(lab):
    """Two private daemons on one machine; two users' where we can be both."""
    first = lab.ordinary_host(cards(2))
    return first, lab.host(first.file, uid=first.uid and first.uid + 1)


def test_two_daemons_never_grant_one_card(rivals):
    first, second = rivals
    share = occupy(first, "--share", "1G")
    other = occupy(second, "--share", "1G")
    assert share.uuids != other.uuids
    waiting = enqueue(second, "--pin", share.uuids[0], "--share", "1G")
    assert "claimed by another gpulotd" in second.show(waiting.id)["reason"]
    assert "claimed by" in second.call("status").stdout
    share.open()
    waiting.started()


def test_a_claim_lasts_as_long_as_its_job_and_no_longer(rivals):
    first, second = rivals
    job = occupy(first, "--gpus", 2)
    first.kill_daemon()
    os.kill(job.supervisor, signal.SIGKILL)
    until(lambda: not alive(job.supervisor))
    run = second.start("run", "true")
    read_until(run.stderr, "claimed by")
    os.kill(job.pid, signal.SIGKILL)
    assert run.wait() == 0


def test_two_daemons_racing(rivals, lab):
    for gpu in cards(2)["gpus"]:
        (lab.path / gpu["uuid"]).touch()
        (lab.path / gpu["uuid"]).chmod(0o666)
    script = f"{exclusive_use(lab.path)}; sleep 0.01"
    runs = [host.start("run", "sh", "-c", script) for _ in range(15) for host in rivals]
    assert [run.wait() for run in runs] == [0] * 30
    assert not (lab.path / "clashes").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_submit_warns_where_logind_would_kill_the_job(lab):
    host = lab.host("a100-40g")
    etc = lab.fresh("systemd")
    etc.mkdir()
    (etc / "logind.conf").write_text("[Login]\nKillUserProcesses=yes\nKillExcludeUsers=other\n")
    (lab.path / "cgroup").write_text("0::/user.slice/user-0.slice/session-3.scope\n")
    script = (f"mount -t tmpfs tmpfs /etc && cp -r {etc} /etc/systemd && "
              f"mount --bind {lab.path}/cgroup /proc/$$/cgroup && exec gpulotd")
    daemon = subprocess.Popen(["unshare", "-m", "sh", "-c", script], env=host.env,
                              stderr=subprocess.PIPE)
    lab.children.append(daemon)
    read_until(daemon.stderr, "is listening")
    assert "enable-linger" in host.call("submit", "true").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_never_takes_over_a_users_queue(lab):
    user = lab.ordinary_host("a100-40g")
    user.call("run", "true")
    user.call("daemon", "stop")
    assert "another user's" in lab.host(user.file).refusal(env={"GPULOT_HOME": str(user.home)})


def test_a_job_keeps_its_card_when_its_store_is_removed(lab):
    host = lab.host("a100-40g")
    job = occupy(host)
    shutil.rmtree(host.home / "box")
    run = host.start("run", "true")
    read_until(run.stderr, "claimed by")
    job.open()
    assert run.wait() == 0


def test_a_deleted_claim_is_taken_again(lab):
    host = lab.host("a100-40g")
    occupy(host)
    shutil.rmtree(lab.path / "claims")
    rival = lab.host(host.file)
    until(lambda: rival.json("status")["gpus"][0]["claim"])


def test_the_first_callers_limits_do_not_stick_to_the_daemon(lab):
    host = lab.host("a100-40g")
    subprocess.run(["bash", "-c", "ulimit -S -t 100; taskset -c $0 gpulot gpus",
                    str(min(os.sched_getaffinity(0)))], env=host.env, check=True)
    show = ["sh", "-c", "ulimit -t; nproc; nice"]
    job = host.submit(*show, preexec_fn=lambda: os.nice(1))
    host.call("wait", job)
    expected = subprocess.check_output(["nice", "-n1", *show], text=True, env=host.env)
    assert host.call("logs", job).stdout == expected

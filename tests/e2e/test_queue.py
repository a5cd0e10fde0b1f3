"""submit and the verbs that follow a job."""
import contextlib
import os
import pathlib
import resource
import sqlite3

import pytest

from harness import alive, cards, until
from workloads import Gate, enqueue, occupy, read_until


@pytest.fixture
def host(lab):
    return lab.host(cards(1), config="kill_grace: 1s")


def test_a_job_keeps_its_directory_environment_and_limits(host, lab):
    host.call("daemon", "start", env={"ONLY_IN_DAEMON": "1"})

    def prepare():
        os.umask(0o027)
        resource.setrlimit(resource.RLIMIT_NOFILE, (123, 123))
    script = 'pwd; umask; ulimit -n; echo "$ODD|$ONLY_IN_DAEMON"; cat; echo to-stderr >&2'
    out = host.call("submit", "--", "sh", "-c", script, cwd=lab.path, env={"ODD": "a\n\udcff"},
                    preexec_fn=prepare).stdout
    assert out == "1\n"
    host.call("wait", "1")
    assert host.call("logs", "1", text=False).stdout == (
        f"{lab.path}\n0027\n123\n".encode() + b"a\n\xff|\nto-stderr\n")
    assert "ODD=a\\n\\xff\n" in host.call("show", "--env", "1").stdout


def test_a_job_starts_with_no_signal_blocked_or_ignored(host):
    host.call("wait", host.submit("grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"))
    # glibc keeps signals 32 and 33 to itself.
    masks = host.call("logs", "1").stdout.split()[1::2]
    assert [int(mask, 16) & 0x7fffffff for mask in masks] == [0, 0]


def test_a_job_outlives_the_login(host, lab):
    gate = Gate(lab)
    login = host.start("run", "--gpus", 0, "--", "sh", "-c", 'gpulot submit "$@"; sleep 600', "sh",
                       *gate.command, start_new_session=True)
    gate.started()
    os.killpg(login.pid, 1)
    login.wait()
    gate.open()
    host.call("wait", "2")


def test_show_has_the_promised_keys(host):
    job = occupy(host, "--name", "train", code=3)
    shown = host.show(job.id)
    assert (shown["id"], shown["state"], shown["exit_code"], shown["reason"]) == (
        job.id, "running", None, None)
    assert [(gpu["host"], gpu["uuid"], gpu["share_mib"]) for gpu in shown["gpus"]] == [
        ("box", job.uuids[0], None)]
    assert host.json("jobs")["jobs"] == [shown]
    assert f"job {job.id}" in host.call().stdout and "train" in host.call("jobs").stdout
    job.open()
    assert "status 3" in host.call("wait", job.id, status=1).stderr
    assert (host.show(job.id)["state"], host.show(job.id)["exit_code"]) == ("failed", 3)
    assert host.json("jobs")["jobs"] == []


def test_users_text_stays_text(host):
    name = "x'); DROP TABLE jobs;--\n\x1b[2J\x9b%n"
    job = host.submit("--name", name, "--", "echo", name)
    host.call("wait", job)
    assert host.show(job)["name"] == name
    for report in (["jobs", "--all"], ["show", job], ["show", job, "--json"]):
        assert not set("\x1b\x9b") & set(host.call(*report).stdout)


@pytest.mark.parametrize("verb",
                         ["show", "why", "logs", "wait", "cancel", "hold", "release", "retry"])
def test_unknown_ids_and_bad_usage(host, verb):
    assert "no job 99" in host.call(verb, "99", status=1).stderr
    assert "no job 'x'" in host.call(verb, "x", status=1).stderr
    host.call(verb, status=2)
    assert verb in host.call(verb, "--help").stdout


def test_what_could_never_run_is_refused_at_once(host):
    assert host.call("submit", "--gpus", 2, "true", status=1).stdout == ""
    assert "one job" in host.call("submit", "--no-wait", "--array", "1-3", "true", status=1).stderr
    assert host.json("jobs", "--all")["jobs"] == []


def test_a_job_that_cannot_start_says_why(host, lab):
    holder = occupy(host)
    folder = lab.fresh("folder")
    folder.mkdir()
    homeless, unknown = host.submit("true", cwd=folder), host.submit("no-such-program")
    folder.rmdir()
    holder.open()
    host.call("wait", "--all", status=1)
    assert str(folder) in host.show(homeless)["reason"]
    assert host.show(unknown)["exit_code"] == 127
    assert "not found" in host.call("logs", unknown).stdout


def test_logs_tail_and_follow(host):
    holder = occupy(host)
    job = enqueue(host, before="seq 100000", after="printf last")
    follower = host.start("logs", "-f", job.id)
    read_until(follower.stderr, "has not started")
    holder.open()
    job.started()
    assert follower.stdout.read(588895).endswith("\n100000\n")
    assert host.call("logs", "--tail", 2, job.id).stdout == "99999\n100000\n"
    assert host.call("logs", "--tail", 0, job.id).stdout == ""
    assert len(host.call("logs", "--tail", 10 ** 6, job.id).stdout.split()) == 100000
    host.kill_daemon()
    job.open()
    assert follower.stdout.read() == "last" and follower.wait() == 0
    assert host.call("logs", "--tail", 2, job.id).stdout == "100000\nlast"


def test_output_files(host):
    job = host.submit("--output", "o", "--error", "e", "sh", "-c", "echo out; echo err >&2")
    host.call("wait", job)
    assert [(host.home / name).read_text() for name in "oe"] == ["out\n", "err\n"]
    assert host.call("logs", job).stdout == "out\n"


def test_hold_and_release(host):
    holder, job = occupy(host), enqueue(host)
    host.call("hold", job.id)
    assert "already started" in host.call("hold", holder.id, status=1).stderr
    holder.open()
    host.call("run", "true")
    assert host.state(job.id) == "held"
    host.call("release", job.id)
    job.started()


def test_time_limit_is_term_then_kill(host):
    job = occupy(host, "--time", "2s", before="trap 'echo got-term' TERM")
    shown = host.await_state(job.id, "timeout")
    assert shown["signal"] == 9 and "2s" in shown["reason"]
    assert "got-term" in host.call("logs", job.id).stdout and not alive(job.pid)


def test_cancel(host):
    running, waiting = occupy(host), enqueue(host)
    host.call("cancel", "--all")
    host.call("wait", running.id, waiting.id, status=1)
    assert host.state(running.id) == host.state(waiting.id) == "cancelled"
    assert waiting.starts() == []
    host.call("cancel", running.id)
    host.call("wait", host.submit("true"))
    assert "already ended" in host.call("cancel", "3", status=1).stderr


def test_wait_all_answers_for_each_failure_once(host):
    host.await_state(host.submit("false"), "failed")
    host.call("wait", "--all", status=1)
    host.submit("true")
    host.call("wait", "--all")
    host.call("wait", host.submit("gpulot", "wait", "--all"))


@pytest.mark.parametrize("code, states", [(0, ["done", "cancelled", "done"]),
                                          (1, ["cancelled", "done", "done"])])
def test_dependencies(host, code, states):
    first = occupy(host, "--gpus", 0, code=code)
    flags = ["--after", "--after-failed", "--after-any"]
    early = [host.submit(flag, first.id, "true") for flag in flags]
    assert f"job {first.id} to succeed" in host.show(early[0])["reason"]
    host.kill_daemon()
    first.open()
    host.call("wait", "--all", status=None)
    late = [host.submit(flag, first.id, "true") for flag in flags]
    host.call("wait", "--all", status=None)
    assert [host.state(job) for job in early] == [host.state(job) for job in late] == states
    assert "no job 99" in host.call("submit", "--after", "99", "true", status=1).stderr


def test_a_broken_chain_is_cancelled_to_its_end(host):
    chain = [occupy(host, code=1)]
    ids = [chain[0].id]
    for _ in range(20):
        ids.append(host.submit("--after", ids[-1], "true"))
    waiting = host.start("run", "--after", ids[-1], "true")
    read_until(waiting.stderr, "is waiting")
    chain[0].open()
    assert waiting.wait() == 125
    assert f"job {ids[-2]}" in host.show(ids[-1])["reason"]


def test_an_array_keeps_to_its_cap(lab):
    host = lab.host(cards(4))
    array = enqueue(host, "--array", "0-4:2,7,9", "--max-running", 2,
                    before="echo $GPULOT_ARRAY_INDEX")
    after_all = host.submit("--after", array.id, "true")
    array.started(2)
    host.kill_daemon()
    host.call("run", "--no-wait", "--gpus", 2, "true")
    assert host.show(array.id)["members"] == {"queued": 3, "running": 2}
    assert "--max-running is 2" in host.json("why", array.id)["reason"]
    assert host.state(after_all) == "queued"
    array.open(5)
    host.call("wait", array.id, after_all)
    assert [host.call("logs", f"{array.id}.{i}").stdout for i in (0, 4, 9)] == ["0\n", "4\n", "9\n"]
    assert host.show(array.id)["state"] == "done"


SWEEP = "# a note\n\necho one | tr a-z A-Z\n  echo 'tw\u00f6'  \n"


@pytest.mark.parametrize("contents", [
    SWEEP.encode(), SWEEP.replace("\n", "\r\n").encode("utf-8-sig"), SWEEP.encode("utf-16"),
    SWEEP.strip().encode()], ids=["clean", "crlf-bom", "utf-16", "no-final-newline"])
def test_a_sweep_as_people_save_it(host, contents):
    (host.home / "sweep.txt").write_bytes(contents)
    for sweep in (host.submit("--each", "sweep.txt"),
                  host.submit("--each", "-", input=contents, text=False).decode()):
        host.call("wait", sweep)
        assert [host.call("logs", f"{sweep}.{i}", text=False).stdout.decode() for i in (1, 2)] == [
            "ONE\n", "tw\u00f6\n"]


@pytest.mark.parametrize("contents, words", [
    ("\n# nothing\n", "no command"), ("true\necho a \\\n b\n", "line 2"), ("true\n\0\n", "line 2"),
    ("true\n" * 100001, "100000")], ids=["empty", "continued", "binary", "too-long"])
def test_a_bad_sweep_queues_nothing(host, contents, words):
    assert words in host.call("submit", "--each", "-", input=contents, status=1).stderr
    assert host.json("jobs", "--all")["jobs"] == []


def test_a_long_list_comes_whole(host):
    occupy(host)
    array = host.submit("--array", "1-1234", "true")
    assert [job["id"] for job in host.json("jobs")["jobs"]][1:] == [
        f"{array}.{i}" for i in range(1, 1235)]
    assert "and 1215 more" in host.call().stdout


def test_retry_with_changed_flags(lab):
    host = lab.host("two-models")
    needs_big = 'echo $WORD; [ "$CUDA_VISIBLE_DEVICES" = 0 ]'
    job = host.submit("--name", "fit", "sh", "-c", needs_big, env={"WORD": "kept"})
    host.call("wait", job, status=1)
    again = host.call("retry", job, "--vram", "40G").stdout.strip()
    host.call("wait", again)
    assert host.call("logs", again).stdout == "kept\n" and host.show(again)["name"] == "fit"
    assert (host.state(job), host.show(job)["retried_as"]) == ("failed", again)
    assert "has not ended" in host.call("retry", occupy(host).id, status=1).stderr


def test_retry_failed_takes_each_failure_once(host):
    sweep = host.submit("--each", "-", input="true\ntest -e mended\ntrue\n")
    host.call("wait", sweep, status=1)
    (host.home / "mended").touch()
    again = host.call("retry", "--failed").stdout.strip()
    host.call("wait", again)
    assert [job["id"] for job in host.json("jobs", "--all")["jobs"]][3:] == [f"{again}.2"]
    assert host.call("retry", "--failed").stdout == ""


def test_old_history_and_logs_are_pruned_and_ids_never_reused(lab):
    host = lab.host(cards(1), config="history: {keep: 1s}")
    holder = occupy(host, "--gpus", 0)
    old = host.submit("echo", "old")
    log = until(lambda: list(host.home.glob(f"**/logs/{old}.log")))[0]
    until(lambda: host.call("show", old, status=None).returncode == 1)
    assert not log.exists() and host.state(holder.id) == "running"
    host.kill_daemon()
    assert int(host.submit("true")) > int(old)


def test_settings_that_are_being_rewritten_cost_no_history(lab):
    host = lab.host(cards(1), config="history: {keep: 365d}")
    host.call("wait", job := host.submit("true"))
    path = pathlib.Path(host.json("daemon", "status")["state_folder"]) / "store.db"
    host.call("daemon", "stop")
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        store.execute("UPDATE jobs SET ended_ms = ended_ms - 100 * 86400000")
    assert host.state(job) == "done"
    for text in "", "history: {keep: 365d}":
        (host.home / "gpulot.yaml").write_text(text)
        host.call("run", "true")
        assert host.state(job) == "done"
    (host.home / "gpulot.yaml").write_text("history: {keep: 1s}")
    until(lambda: host.call("show", job, status=None).returncode == 1)


def test_history_is_capped(lab):
    host = lab.host(cards(1), config="history: {max_jobs: 2}")
    ids = [host.call("run", "sh", "-c", "sleep 0.01; echo $GPULOT_JOB_ID").stdout.strip()
           for _ in range(5)]
    until(lambda: [job["id"] for job in host.json("jobs", "--all")["jobs"]] == ids[-2:])

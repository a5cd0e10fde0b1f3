"""Whatever is killed, nothing is lost, run twice, leaked, or freed under a live process."""
import os
import signal
import sqlite3
import subprocess
import time

import pytest

import chaos
from harness import alive, cards, until
from workloads import Gate, enqueue, occupy, read_until, stubborn_child


@pytest.fixture
def host(lab):
    return lab.host(cards(1), config="kill_grace: 1s")


def after_tree(host, *pids):
    """Queues a job that succeeds only if all of these processes have gone when it starts."""
    return host.submit("sh", "-c", " ".join(
        f"! grep -qs '^State:.[^ZX]' /proc/{pid}/status &&" for pid in pids) + " true")


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_running_jobs_keep_their_cards_across_a_restart(lab, how):
    host = lab.host(cards(2))
    running = [occupy(host, code=7), occupy(host)]
    queued = enqueue(host, "--array", "1-5")
    host.kill_daemon() if how == "kill" else host.call("daemon", "stop")
    assert host.daemon_pid() is None
    host.call("run", "--no-wait", "--priority", 9, "true", status=75)
    assert [host.state(job.id) for job in running] == ["running", "running"]
    for job in running:
        job.open()
    queued.open(5)
    host.call("wait", queued.id, running[1].id)
    assert host.await_state(running[0].id, "failed")["exit_code"] == 7
    assert [len(job.starts()) for job in (*running, queued)] == [1, 1, 5]


def test_an_end_with_no_daemon_is_collected(host):
    job = occupy(host, code=9)
    host.call("daemon", "stop")
    job.open()
    until(lambda: not alive(job.supervisor))
    ended = time.time()
    assert host.daemon_pid() is None
    until(lambda: time.time() > ended + 0.3)
    assert host.show(job.id)["exit_code"] == 9
    assert "not reported" in next(host.home.glob("**/gpulotd.log")).read_text()


def test_the_queue_goes_on_after_a_crash_with_no_command_given(host):
    first, second = occupy(host), enqueue(host)
    host.kill_daemon()
    first.open()
    second.started()


def test_a_time_limit_holds_with_no_daemon(host):
    job = occupy(host, "--time", "2s")
    host.call("daemon", "stop")
    until(lambda: not alive(job.supervisor))
    assert host.state(job.id) == "timeout"


def test_clients_outlast_the_daemon(host, lab):
    gate = Gate(lab, code=5)
    running = host.start("run", *gate.command)
    gate.started()
    waiting = host.start("run", "sh", "-c", "echo $GPULOT_JOB_ID")
    read_until(waiting.stderr, "job 2 is waiting")
    waiter = host.start("wait", "2")
    host.kill_daemon()
    gate.open()
    assert (running.wait(), waiting.communicate()[0], waiter.wait()) == (5, "2\n", 0)
    assert host.show("1")["exit_code"] == 5


def test_an_upgrade_replaces_the_programs_under_running_jobs(lab):
    host = lab.host(cards(1))
    host.build = lab.public_build()
    first, second = occupy(host, code=4), enqueue(host)
    for program in (host.build / "bin").iterdir():
        subprocess.run(["sh", "-c", 'cp "$0" "$0.new" && mv "$0.new" "$0"', program], check=True)
    host.call("daemon", "stop")
    host.call("daemon", "start")
    first.open()
    second.started()
    assert host.show(first.id)["exit_code"] == 4


def test_a_daemon_revived_inside_a_job_survives_that_job(lab):
    host = lab.host(cards(2))
    other = Gate(lab)
    script = 'gpulot daemon stop; gpulot submit "$@"; until [ -s "$5" ]; do sleep 0.01; done'
    host.call("run", "sh", "-c", script, "sh", *other.command)
    assert alive(other.started().pid) and host.state("2") == "running"


@pytest.mark.parametrize("victims", ["client", "supervisor", "client supervisor",
                                     "daemon client supervisor", "command"])
def test_killing_part_of_a_run_ends_the_tree_before_the_card_is_freed(host, lab, victims):
    child = lab.fresh("child")
    gate = Gate(lab, before=stubborn_child(child))
    run = host.start("run", *gate.command)
    gate.started()
    following = after_tree(host, gate.pid, int(child.read_text()))
    pids = {"client": run.pid, "supervisor": gate.supervisor, "daemon": host.daemon_pid(),
            "command": gate.pid}
    for signum in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims.split():
            os.kill(pids[victim], signum)
    host.call("wait", following)
    assert host.state("1") == {"client": "cancelled", "command": "failed"}.get(victims, "lost")


@pytest.mark.parametrize("with_daemon", [False, True])
def test_killing_a_supervisor_ends_the_tree_before_the_card_is_freed(host, lab, with_daemon):
    child = lab.fresh("child")
    job = occupy(host, "--requeue", before=stubborn_child(child))
    following = after_tree(host, job.pid, int(child.read_text()))
    if with_daemon:
        host.kill_daemon()
    os.kill(job.supervisor, signal.SIGKILL)
    host.call("wait", following)
    assert (host.state(job.id), len(job.starts())) == ("lost", 1)


def test_a_status_that_was_known_outlasts_the_supervisor(lab):
    host = lab.host(cards(1))
    child = lab.fresh("child")
    job = occupy(host, before=stubborn_child(child), code=6)
    record = next(host.home.glob("**/runs/[!.]*"))
    host.call("daemon", "stop")
    job.open()
    until(lambda: "\nexited " in record.read_text())
    os.kill(job.supervisor, signal.SIGKILL)
    assert host.await_state(job.id, "failed")["exit_code"] == 6
    assert not alive(int(child.read_text()))


def test_a_stopped_supervisor_cannot_keep_a_cancelled_job(host):
    job = occupy(host)
    os.kill(job.supervisor, signal.SIGSTOP)
    host.call("cancel", job.id)
    host.kill_daemon()
    host.call("wait", after_tree(host, job.pid))
    assert host.state(job.id) == "cancelled"


def test_a_lost_report_is_made_good(lab):
    host = lab.host("eight-h100")
    job, again = occupy(host, "--gpus", 8), enqueue(host, "--gpus", 8)
    daemon = host.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    job.open()
    record = next(host.home.glob("**/runs/[!.]*"))
    until(lambda: "\nend " in record.read_text())
    os.kill(job.supervisor, signal.SIGKILL)
    os.kill(daemon, signal.SIGCONT)
    again.started()
    assert host.state(job.id) == "done"


def open_store(host):
    return sqlite3.connect(next(host.home.glob("**/store.db")), isolation_level=None)


def test_after_a_reboot(lab):
    host = lab.host(cards(3))
    plain, requeued = occupy(host), occupy(host, "--requeue")
    run = Gate(lab)
    host.start("run", *run.command)
    run.started()
    waiting = enqueue(host)
    lab.kill_all()

    # In the new boot another process has the very pid and start time that the records name.
    bystander = subprocess.Popen(["sleep", "600"], env=host.env)
    lab.children.append(bystander)
    ticks = open(f"/proc/{bystander.pid}/stat").read().split()[21]
    for record in host.home.glob("**/runs/[!.]*"):
        record.write_text(f"supervisor {bystander.pid} {ticks}\ncommand {bystander.pid} {ticks}\n")
    store = open_store(host)
    store.execute("UPDATE jobs SET run = json_set(run, '$.boot', 'earlier') WHERE run NOT NULL")
    store.close()
    host.edit(lambda machine: machine["gpus"].reverse())

    assert "restarted" in host.await_state(plain.id, "lost")["reason"]
    host.await_state("3", "lost")
    assert set(requeued.started(2).uuids).isdisjoint(waiting.started().uuids)
    assert len(plain.starts()) == 1 and bystander.poll() is None


def test_a_reused_pid_in_the_same_boot_is_never_signalled(host, lab):
    job = occupy(host)
    lab.kill_all()
    bystander = subprocess.Popen(["sleep", "600"], env=host.env)
    lab.children.append(bystander)
    record = next(host.home.glob("**/runs/[!.]*"))
    record.write_text(f"supervisor {bystander.pid} 1\ncommand {bystander.pid} 1\n")
    host.call("cancel", job.id, status=None)
    host.call("wait", job.id, status=1)
    assert bystander.poll() is None


def test_a_shutdown_is_an_interruption_and_not_a_failure(lab):
    host = lab.host(cards(2))
    plain, requeued = occupy(host), occupy(host, "--requeue")
    host.call("daemon", "stop")
    for job in (plain, requeued):
        os.kill(job.supervisor, signal.SIGTERM)
        until(lambda: not alive(job.supervisor))
    host.await_state(plain.id, "lost")
    requeued.started(2)


def test_an_id_is_printed_only_after_a_sync(host, lab):
    trace = lab.fresh("trace")
    daemon = subprocess.Popen(
        ["strace", "-o", trace, "-y", "-s", "80", "-e", "trace=pwrite64,fsync,fdatasync,sendmsg",
         "gpulotd"], env={**host.env, "ASAN_OPTIONS": "detect_leaks=0"}, stderr=subprocess.PIPE)
    lab.children.append(daemon)
    read_until(daemon.stderr, "is listening")
    host.submit("true")
    host.call("daemon", "stop")
    daemon.wait()
    calls = [line for line in trace.read_text().splitlines()
             if "-wal>" in line or '\\"id\\"' in line]
    said = next(i for i, line in enumerate(calls) if line.startswith("sendmsg"))
    assert "sync(" in calls[said - 1] and calls[said - 2].startswith("pwrite64")


def start_with_slow_syncs(host, *flags):
    """A daemon under strace, whose every sync takes a third of a second."""
    tracer = subprocess.Popen(
        ["strace", *flags, "-y", "-e", "trace=pwrite64,fdatasync,execve,openat",
         "-e", "inject=fdatasync:delay_enter=300000", "gpulotd"],
        env={**host.env, "ASAN_OPTIONS": "detect_leaks=0"}, stderr=subprocess.PIPE)
    host.lab.children.append(tracer)
    read_until(tracer.stderr, "is listening")
    return tracer


def test_a_job_begins_only_once_its_grant_is_synced(host, lab):
    trace = lab.fresh("trace")
    tracer = start_with_slow_syncs(host, "-f", "-o", trace)
    first, second = occupy(host), host.submit("/bin/true")
    first.open()
    host.call("wait", second)
    host.call("daemon", "stop")
    tracer.wait()
    calls = trace.read_text().partition('execve("/bin/true"')[0].splitlines()
    launched = max(i for i, line in enumerate(calls) if "/runs/" in line and "O_CREAT" in line)
    granted = max(i for i in range(launched) if "pwrite64(" in calls[i] and "-wal>" in calls[i])
    assert any("fdatasync" in line and "= 0" in line for line in calls[granted:launched])


def test_a_job_that_is_ready_when_its_daemon_dies_runs_once(host, lab):
    start_with_slow_syncs(host, "-o", lab.fresh("trace"))
    first, second, daemon = occupy(host), enqueue(host), host.daemon_pid()
    first.open()
    until(lambda: list(host.home.glob(f"box/*/logs/{second.id}.log")))
    os.kill(daemon, signal.SIGKILL)
    second.started().open()
    host.await_state(second.id, "done")
    assert len(second.starts()) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_full_disk_refuses_new_work_and_harms_nothing(lab):
    host = lab.host(cards(1))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", host.home], check=True)
    lab.undo.append(lambda: subprocess.run(["umount", "-l", host.home], check=True))
    first, second = occupy(host, code=3), enqueue(host)
    filler = host.home / "filler"
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], stderr=subprocess.DEVNULL)

    refused = host.call("submit", "true", status=1)
    assert refused.stdout == "" and "disk is full" in refused.stderr
    first.open()
    until(lambda: not alive(first.pid))
    host.kill_daemon()
    assert len(host.json("jobs", "--all")["jobs"]) == 2
    filler.unlink()
    second.started()
    assert host.show(first.id)["exit_code"] == 3


def test_a_store_from_a_newer_release_is_refused_untouched(host):
    host.call("run", "true")
    host.call("daemon", "stop")
    store = open_store(host)
    store.execute("PRAGMA user_version = 999")
    store.close()
    path = next(host.home.glob("**/store.db"))
    before = path.read_bytes()
    assert "newer gpulot" in host.call("jobs", status=1).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("seed", os.environ.get("GPULOT_FAULT_SEEDS", "1").split())
def test_random_kills(lab, seed):
    report = chaos.run(lab, jobs=int(os.environ.get("GPULOT_FAULT_JOBS", 300)), seed=int(seed))
    print(f"\nseed {seed}: killed {report.kills}; jobs ended as {report.states}")
    assert report.faults == []
    assert min(report.kills.values()) > 0

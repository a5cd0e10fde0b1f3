"""State that is removed, damaged or older than the world: nothing runs twice, no id or file is
used again, and what was lost is said."""
import contextlib
import json
import os
import pathlib
import shutil
import sqlite3
import subprocess

import pytest

from harness import alive, cards, until
from workloads import Gate, enqueue, occupy, read_until


@pytest.fixture
def host(lab):
    return lab.host(cards(1), config="kill_grace: 1s")


def folder_of(host):
    return pathlib.Path(host.json("daemon", "status")["state_folder"])


def finding(host, status=0):
    findings = json.loads(host.call("doctor", "--json", status=status).stdout)["findings"]
    return next(finding for finding in findings if finding["check"] == "store")


def forget_the_boot(lab):
    """Removes what a reboot would of the notes that are kept outside the state folder."""
    for note in lab.path.glob("gpulot-*/*.stamp"):
        note.unlink()


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def replace_by_copy(path):
    shutil.copy(path, f"{path}.copy")
    os.rename(f"{path}.copy", path)


HARMS = {"removed": remove, "emptied": lambda path: os.truncate(path, 0),
         "zeroed": lambda path: path.write_bytes(bytes(2048)), "copied": replace_by_copy}


@pytest.mark.parametrize("daemon", ["running", "killed", "stopped to the end"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_job_outlasts_harm_to_its_status_file(host, harm, daemon):
    job = occupy(host, code=7)
    after = enqueue(host)
    path, = (folder_of(host) / "runs").iterdir()
    if daemon != "running":
        host.kill_daemon() if daemon == "killed" else host.call("daemon", "stop")
    HARMS[harm](path)
    if daemon != "stopped to the end":
        assert host.state(job.id) == "running" and host.state(after.id) == "queued"
    job.open()
    until(lambda: not alive(job.supervisor))
    assert host.await_state(job.id, "failed")["exit_code"] == 7
    after.started()
    assert len(job.starts()) == 1


@pytest.mark.parametrize("harm", HARMS)
def test_a_job_can_be_cancelled_after_harm_to_its_status_file(host, harm):
    job = occupy(host)
    path, = (folder_of(host) / "runs").iterdir()
    host.kill_daemon()
    HARMS[harm](path)
    host.call("cancel", job.id)
    host.await_state(job.id, "cancelled")
    assert not alive(job.pid)


def test_an_end_whose_status_file_has_gone_is_lost_and_not_run_again(host):
    job = occupy(host, "--requeue")
    runs = folder_of(host) / "runs"
    host.call("daemon", "stop")
    job.open()
    until(lambda: not alive(job.supervisor))
    shutil.rmtree(runs)
    assert "status file was removed" in host.await_state(job.id, "lost")["reason"]
    assert len(job.starts()) == 1


@pytest.mark.parametrize("names", [
    "store.db", "store.db-wal", "gpulotd.lock", "runs", "logs", "store.stamp", "*"])
def test_what_is_removed_under_a_live_daemon_is_made_again(host, names):
    job = occupy(host)
    before = enqueue(host)
    pid, folder = host.daemon_pid(), folder_of(host)
    for path in folder.glob(names):
        remove(path)
    after = enqueue(host)
    until(lambda: all((folder / name).exists()
                      for name in ("store.db", "gpulotd.lock", "runs", "logs", "store.stamp")))
    assert host.daemon_pid() == pid
    host.kill_daemon()
    for gate in job, before, after:
        gate.started().open()
    host.call("wait", job.id, before.id, after.id)
    assert [len(gate.starts()) for gate in (job, before, after)] == [1, 1, 1]
    assert finding(host)["level"] == "ok"


@pytest.mark.parametrize("loss, rebooted", [
    ("removed", False), ("removed", True), ("emptied", False), ("emptied", True),
    ("emptied while in use", False), ("whole folder", False)])
def test_a_lost_store_is_named_and_no_id_or_log_is_used_again(host, lab, loss, rebooted):
    old = host.submit("echo", "old")
    host.call("wait", old)
    last = host.submit("true")
    host.call("wait", last)
    folder, pid = folder_of(host), host.daemon_pid()
    if loss == "emptied while in use":
        host.call("daemon", "stop")
        pid = host.json("daemon", "start")["pid"]
    else:
        host.call("daemon", "stop")
    remove(folder) if loss == "whole folder" else HARMS[loss.split()[0]](folder / "store.db")
    until(lambda: not alive(pid))
    if rebooted:
        forget_the_boot(lab)
    assert "missing or empty" in finding(host)["message"]
    new = host.submit("echo", "new")
    assert int(new) > int(last) and "missing or empty" in host.call("wait", "--all").stderr
    assert host.call("logs", new).stdout == "new\n"
    assert "missing or empty" in host.call("status").stderr
    assert finding(host)["level"] == "warning"
    assert "no job" in host.call("wait", old, status=1).stderr


def test_a_job_of_a_lost_store_keeps_its_card_and_its_mode_is_put_back(lab):
    host = lab.host({**cards(1, compute_mode="exclusive_process"), "anyone_sets_modes": True})
    job = occupy(host, "--compute-mode", "default")
    waiter = host.start("wait", "--all")
    until(lambda: "poll" in open(f"/proc/{waiter.pid}/wchan").read())
    folder = folder_of(host)
    folder.rename(lab.fresh("aside"))
    assert waiter.wait(30) == 1 and "how your jobs ended is not known" in waiter.stderr.read()
    after = enqueue(host)
    assert "claimed by another gpulotd" in host.show(after.id)["reason"]
    assert host.json("gpus")["gpus"][0]["compute_mode"] == "default"
    job.open()
    after.started()
    assert host.json("gpus")["gpus"][0]["compute_mode"] == "exclusive_process"


@pytest.mark.parametrize("rebooted", [False, True])
@pytest.mark.parametrize("restored", ["store.db", "whole folder", "store.db-wal lost"])
def test_a_restored_store_starts_nothing_again(host, lab, restored, rebooted):
    first = occupy(host, "--requeue")
    second, third = enqueue(host), enqueue(host)
    folder, backup = folder_of(host), lab.fresh("backup")
    host.call("daemon", "stop")
    shutil.copytree(folder, backup)
    first.open()
    host.call("wait", first.id)
    second.started()
    last = host.submit("true")
    until(lambda: (folder / "store.stamp").read_text().endswith(last.zfill(19)))
    host.kill_daemon()
    if restored == "whole folder":
        shutil.rmtree(folder)
        shutil.copytree(backup, folder)
    else:
        (folder / "store.db-wal").unlink()
    if restored == "store.db":
        shutil.copy(backup / "store.db", folder / "store.db")
    if rebooted:
        forget_the_boot(lab)

    assert host.await_state(first.id, "lost", "done")["state"] == "lost"
    assert all("may have run" in host.show(job.id)["reason"] for job in (second, third))
    assert "2 waiting jobs may have run since" in host.call("status").stderr
    host.call("release", third.id)
    assert "claimed by another gpulotd" in host.show(third.id)["reason"]
    second.open()
    third.started()
    assert int(host.submit("true")) > int(last)
    assert [len(job.starts()) for job in (first, second, third)] == [1, 1, 1]


def test_a_state_folder_that_is_moved_whole_loses_nothing(host, lab):
    first, second = occupy(host), enqueue(host)
    folder, copy = folder_of(host), lab.fresh("copy")
    host.call("daemon", "stop")
    shutil.copytree(folder, copy)
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)
    assert finding(host)["level"] == "ok" and host.state(first.id) == "running"
    first.open()
    second.started()
    assert host.state(first.id) == "done"


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def scribble(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xaa" * 4096)


def scribble_on_last_page_in_use(path):
    """The file's very last page may be a free one, which nothing reads."""
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as store:
        (offset,) = store.execute("SELECT max(pgoffset) FROM dbstat").fetchone()
    scribble(path, offset)


def test_doctor_gives_up_no_store_that_it_could_not_check(lab):
    host = lab.ordinary_host(cards(1))
    host.call("run", "true")
    path = folder_of(host) / "store.db"
    host.call("daemon", "stop")
    path.chmod(0)
    found = finding(host, status=1)
    assert "could not be checked" in found["message"] and "move it aside" not in found["remedy"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_roots_doctor_leaves_a_users_state_folder_alone(lab):
    user = lab.ordinary_host(cards(1))
    user.call("run", "true")
    lock = folder_of(user) / "gpulotd.lock"
    user.call("daemon", "stop")
    lock.unlink()
    lock.symlink_to(target := lab.fresh("target"))
    root = lab.host(user.file)
    root.env["GPULOT_HOME"] = user.env["GPULOT_HOME"]
    assert "another user's" in finding(root, status=None)["message"]
    assert not target.exists()


@pytest.mark.parametrize("harm", [halve, lambda path: scribble(path, 0),
                                  scribble_on_last_page_in_use])
def test_doctor_names_a_damaged_store_and_its_remedy_works(host, harm):
    host.call("wait", last := host.submit("--array", "1-100", "--gpus", 0, "true"))
    path = folder_of(host) / "store.db"
    host.call("daemon", "stop")
    harm(path)
    for _ in "before", "after a daemon may have started":
        found = finding(host, status=1)
        assert "is damaged" in found["message"] and "move it aside" in found["remedy"]
        host.call("jobs", status=None)
    host.call("daemon", "stop")
    path.rename(f"{path}.damaged")
    assert int(host.submit("true")) > int(last)


def test_a_job_whose_directory_has_gone_fails_clearly(host, lab):
    job = occupy(host)
    directory = lab.fresh("directory")
    directory.mkdir()
    doomed = host.submit("true", cwd=directory)
    directory.rmdir()
    job.open()
    assert f"cannot enter {directory}" in host.await_state(doomed, "failed")["reason"]


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a file system")
def test_jobs_wait_for_a_mount_that_is_missing(host, lab):
    source, point = lab.fresh("source"), lab.fresh("point")
    (source / "project").mkdir(parents=True)
    point.mkdir()
    mount = ["mount", "--bind", source, point]
    subprocess.run(mount, check=True)
    lab.undo.append(lambda: subprocess.run(["umount", "-l", point], capture_output=True))
    first = occupy(host)
    array = Gate(lab)
    array.id = host.submit("--array", "1-5", *array.command, cwd=point / "project")
    subprocess.run(["umount", point], check=True)
    first.open()
    until(lambda: f"{point} is not mounted" in (host.show(f"{array.id}.5")["reason"] or ""))
    other = host.start("run", "echo", "served")
    read_until(other.stdout, "served")
    subprocess.run(mount, check=True)
    array.open(5)
    host.call("wait", array.id)
    assert len(array.starts()) == 5

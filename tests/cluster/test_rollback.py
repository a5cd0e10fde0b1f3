"""The database goes back in time, or is replaced: nothing runs twice, and no id is used again."""
import json
import shutil
import subprocess

import pytest

from clusters import NETWORK
from harness import until
from workloads import enqueue, occupy

ON_A, ON_B = ["--where", "host = a"], ["--where", "host = b"]


def await_reply(host, *words):
    return until(lambda: (done := host.call(*words, status=None)).returncode == 0 and done)


def acknowledged(host, job):
    """Waits until the host has been told that the job's end is stored."""
    host.call("wait", job.id, status=None)
    later = host.submit("--gpus", 0, "sleep", "0.6")
    host.call("wait", later)
    return later


class Dump:
    """Restored while the hosts stay connected."""

    def __init__(self, cluster):
        self.postgres = cluster.postgres

    def take(self):
        self.text = self.postgres.run("pg_dump", "--clean", "-n", "gpulot", "queue")

    def restore(self):
        self.postgres.sql(f"BEGIN; LOCK gpulot.cluster, gpulot.hosts, gpulot.mail, gpulot.notes;"
                          f"{self.text}; COMMIT")


class FileCopy:
    """A snapshot of the server's disk, which it cannot tell from a restart."""

    def __init__(self, cluster):
        self.cluster, self.postgres = cluster, cluster.postgres
        self.data, self.copy = self.postgres.folder / "data", self.postgres.folder / "copy"

    def take(self):
        self.postgres.stop()
        subprocess.run(["cp", "-a", self.data, self.copy], check=True)
        self.postgres.start()
        self.cluster.await_all_up()

    def restore(self):
        self.postgres.stop("immediate")
        shutil.rmtree(self.data)
        self.copy.rename(self.data)
        self.postgres.start()


class LaggingReplica:
    def __init__(self, cluster):
        self.cluster, self.replica = cluster, cluster.add_replica()

    def take(self):
        [[written]] = self.cluster.postgres.sql("SELECT pg_current_wal_lsn()")
        until(lambda: self.replica.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'")
              == [["t"]])
        self.replica.stop()

    def restore(self):
        self.cluster.postgres.stop("immediate")
        self.replica.start()
        self.replica.promote()
        self.cluster.postgres = self.replica


@pytest.mark.parametrize("way", [Dump, FileCopy, LaggingReplica])
def test_what_ran_in_the_lost_time_is_taken_up_again(cluster, way):
    backup = way(cluster)
    a, b = cluster.join("a", 1), cluster.join("b", 2)
    ended, other = occupy(a, *ON_A, code=3), occupy(a, *ON_B, "--gpus", 2)
    ran, runs, waits = (enqueue(a, *ON_A, code=code) for code in (4, 5, 0))
    backup.take()

    ended.open()
    ran.started().open()
    runs.started()
    other.open()
    orphan = occupy(a, *ON_B)
    vanished = acknowledged(a, ran)
    backup.restore()

    until(lambda: "gone back in time" in a.call("status", status=None).stderr)
    assert [a.show(job.id)["exit_code"] for job in (ended, ran, other)] == [3, 4, 0]
    assert [a.state(job.id) for job in (runs, waits)] == ["running", "queued"]
    assert "no job" in a.call("wait", vanished, status=1).stderr
    assert f"job {orphan.id} on b" in a.call("status").stderr
    assert "gone back in time" in a.call("doctor").stdout

    both = enqueue(a, *ON_B, "--gpus", 2)
    assert int(both.id) > int(vanished) and f"job {orphan.id}" in a.call("why", both.id).stdout
    b.call("cancel", orphan.id)
    both.started()
    runs.open()
    waits.started()
    assert a.show(runs.id)["exit_code"] == 5
    assert all(len(job.starts()) == 1 for job in (ended, other, ran, runs, waits, orphan))


@pytest.mark.parametrize("returns", [True, False])
def test_waiting_jobs_are_held_while_a_host_may_have_run_them(cluster, returns):
    backup = LaggingReplica(cluster)
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    on_a, on_b = occupy(a, *ON_A), occupy(a, *ON_B)
    ran, waits = enqueue(a), enqueue(a, *ON_A)
    backup.take()
    on_b.open()
    ran.started()
    last = b.submit("--gpus", 0, "true")
    b.cut_off()
    backup.restore()

    on_a.open()
    await_reply(a, "nodes")
    assert "may have run" in a.await_state(ran.id, "held")["reason"]
    assert "until there is word from b" in a.call("status").stderr
    new = a.submit("true")
    a.call("wait", new)
    assert int(new) > int(last) and a.state(waits.id) == "held"
    if returns:
        b.reconnect()
        waits.started()
        assert a.state(ran.id) == "running"
    else:
        until(lambda: a.call("cluster", "gone", "b", status=None).returncode == 0)
        a.call("wait", a.submit("true"))
        assert [a.state(job.id) for job in (ran, waits)] == ["held", "held"]
    assert len(ran.starts()) == 1


def test_failover_to_a_synchronous_replica_loses_nothing_even_with_a_host_down(cluster):
    replica = cluster.add_replica()
    cluster.postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*';"
                         "SELECT pg_reload_conf()")
    until(lambda: cluster.postgres.sql("SELECT sync_state FROM pg_stat_replication") == [["sync"]])
    a, b, c = (cluster.join(name, 1) for name in "abc")
    running = occupy(a, *ON_B)
    array = enqueue(a, *ON_B, "--array", "1-5")
    c.power_off()
    cluster.postgres.stop("immediate")
    replica.promote()
    await_reply(b, "nodes")
    running.open()
    array.open(5)
    a.call("wait", running.id, array.id)
    assert (len(running.starts()), len(array.starts())) == (1, 5)
    assert "back in time" not in a.call("status").stderr


def test_a_restart_of_the_database_is_no_loss(cluster):
    a, _ = cluster.join("a", 1), cluster.join("b", 1)
    first = a.submit("true")
    cluster.postgres.stop("immediate")
    cluster.postgres.start()
    cluster.await_all_up()
    assert int(a.submit("true")) == int(first) + 1
    assert "back in time" not in a.call("status").stderr


@pytest.mark.parametrize("loss", ["removed", "restored"])
def test_a_host_that_has_lost_its_store_runs_nothing_twice(cluster, loss):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    store = b.path(b.json("daemon", "status")["state_folder"]) / "store.db"
    b.call("daemon", "stop")
    shutil.copy(store, f"{store}.copy")
    b.start_daemon()
    job = occupy(a, *ON_B, "--requeue")
    b.call("daemon", "stop")
    store.unlink() if loss == "removed" else shutil.copy(f"{store}.copy", store)
    b.start_daemon()
    assert "b has lost its record" in a.await_state(job.id, "lost")["reason"]
    after = enqueue(a, *ON_B)
    until(lambda: "claimed by another gpulotd" in (a.show(after.id)["reason"] or ""))
    job.open()
    after.started()
    assert len(job.starts()) == 1


def test_a_host_whose_membership_file_has_gone_says_so(cluster):
    a = cluster.join("a", 1)
    folder = a.path(a.json("daemon", "status")["state_folder"])
    a.call("daemon", "stop")
    (folder / "cluster.json").unlink()
    assert "no longer in its cluster" in a.call("status").stderr
    a.call("cluster", "join", cluster.url)
    a.call("wait", a.submit("true"))


def clone_of(cluster, host, same_cards):
    """A host of the same name, with a copy of the stopped `host`'s state."""
    clone = cluster.host(host.name, json.loads(host.file.read_text()) if same_cards else 1)
    source, target = (each.path(each.json("daemon", "status")["state_folder"])
                      for each in (host, clone))
    shutil.copytree(source, target)
    return clone


def problem_of(host):
    return host.call("nodes", status=None).stderr


@pytest.mark.parametrize("same_cards", [False, True])
def test_a_cloned_host_is_refused_by_name_and_stays_so(cluster, same_cards):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    b.call("daemon", "stop")
    clone = clone_of(cluster, b, same_cards)
    b.start_daemon()
    job = occupy(a, *ON_B)
    until(lambda: "this is a copy of the host b" in problem_of(clone))
    assert "this is a copy of the host b" in clone.call("doctor", status=1).stdout
    b.call("daemon", "stop")
    assert "this is a copy of the host b" in problem_of(clone)
    clone.call("daemon", "stop")
    assert "this is a copy of the host b" in problem_of(clone)
    b.start_daemon()
    job.open()
    a.call("wait", job.id)
    assert len(job.starts()) == 1


def test_a_copy_with_other_cards_joins_only_when_told_to(cluster):
    a, b = cluster.join("a", 1), cluster.join("b", 1)
    b.call("daemon", "stop")
    clone = clone_of(cluster, b, same_cards=False)
    until(lambda: "none of that host's cards" in problem_of(clone))
    clone.call("cluster", "join", cluster.url)
    assert occupy(a, *ON_B).uuids == [json.loads(clone.file.read_text())["gpus"][0]["uuid"]]
    until(lambda: "this is a copy of the host b" in problem_of(b))


def test_a_pooler_in_transaction_mode_is_named(cluster, lab):
    folder = lab.fresh("pooler")
    folder.mkdir(0o777)
    (folder / "users").write_text('"lab" ""\n')
    (folder / "ini").write_text(f"""[databases]
queue = host={cluster.postgres.folder} user=lab
[pgbouncer]
listen_addr = {NETWORK}.1
unix_socket_dir =
auth_type = trust
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = 1
user = postgres
""")
    lab.children.append(subprocess.Popen([*cluster.hub.enter, "pgbouncer", folder / "ini"],
                                         env=cluster.hub.env, stderr=subprocess.DEVNULL))
    a = cluster.host("a")
    url = f"postgresql://lab@{NETWORK}.1:6432/queue"
    await_reply(a, "cluster", "init", url)
    assert "must be in session mode" in a.call("cluster", "join", url, status=1).stderr

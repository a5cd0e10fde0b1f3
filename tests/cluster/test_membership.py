"""Making a cluster, joining it and leaving it; and who is who."""
import os
import pathlib
import stat

from clusters import PASSWORD
from harness import ORDINARY_UID, until
from workloads import enqueue, occupy, read_until

USERS = {"one": 2001, "two": 2002}


def loads_libpq(pid):
    return "libpq" in pathlib.Path(f"/proc/{pid}/maps").read_text()


def test_a_hosts_history_stays_readable_through_joining_and_leaving(cluster):
    b = cluster.join("b")
    a = cluster.host("a", 1)
    own = occupy(a, before="echo before")
    assert not any(map(loads_libpq, a.processes()))
    assert "1 job that has not ended" in a.call("cluster", "join", cluster.url, status=1).stderr
    own.open()
    a.call("wait", own.id)
    assert "a is in the cluster, with 1 GPU." in a.call("cluster", "join", "-",
                                                        input=cluster.url + "\r\n").stdout
    shared = occupy(b, "--where", "host = a")
    assert [job["id"] for job in a.json("jobs", "--all")["jobs"]] == [own.id, shared.id]
    assert [job["id"] for job in b.json("jobs", "--all")["jobs"]] == [shared.id]
    assert a.call("logs", own.id).stdout == "before\n"
    assert "no job" in b.call("show", own.id, status=1).stderr
    assert "a's own" in a.call("retry", own.id, status=1).stderr
    assert not loads_libpq(a.daemon_pid())

    assert "has not ended" in a.call("cluster", "leave", status=1).stderr
    shared.open()
    a.call("wait", shared.id)
    a.call("cluster", "leave")
    assert list(b.nodes()) == ["b"] and a.json("cluster", "status") == {"cluster": None}
    assert not any(map(loads_libpq, a.processes()))
    assert not list(a.site.rglob("cluster.json"))
    assert int(a.submit("true")) == int(own.id) + 1
    assert b.state(shared.id) == "done"
    assert "in no cluster" in a.call("cluster", "leave", status=1).stderr


def test_the_scheduling_host_can_leave(cluster):
    a, b = cluster.join("a"), cluster.join("b")
    assert cluster.scheduler() is a
    a.call("cluster", "leave")
    b.call("wait", b.submit("true"))
    assert b.json("cluster", "status")["cluster"]["scheduler"] == "b"
    assert list(b.nodes()) == ["b"]


def test_a_bad_url_is_refused_with_the_cause_and_without_the_password(cluster):
    a = cluster.host("a")
    for url, cause in [
        (cluster.url, "holds no cluster"),
        (cluster.url.replace("s3cret", "wrong"), "password authentication failed"),
        (cluster.url.replace("/queue", "/absent"), '"absent" does not exist'),
        (cluster.url.replace("/queue", ":1/queue"), "Connection refused"),
        ("postgresql://lab:s3cret%zz@db/queue", "not a PostgreSQL URL"),
        (cluster.url.replace("%2F", "/"), "not a PostgreSQL URL"),
        (cluster.url.replace("s3cret", "x@s3cret"), "not a PostgreSQL URL"),
        ("", "not a PostgreSQL URL"),
    ]:
        said = a.call("cluster", "join", url, status=1).stderr
        assert cause in said and "s3cret" not in said
    assert "is made" in a.call("cluster", "init", cluster.url).stdout
    assert "already" in a.call("cluster", "init", cluster.url).stdout
    assert "did you mean" in a.call("cluster", "jion", cluster.url, status=2).stderr
    assert a.submit("true") == "1"


def test_a_name_belongs_to_one_host_and_a_host_to_one_cluster(cluster):
    a, _ = cluster.join("a"), cluster.join("b")
    twin = cluster.host("b")
    assert "another host named b" in twin.call("cluster", "join", cluster.url, status=1).stderr
    assert twin.submit("true") == "1"
    cluster.postgres.sql("CREATE DATABASE other OWNER lab", "postgres")
    other = cluster.url.replace("/queue", "/other")
    a.call("cluster", "init", other)
    assert "in another cluster" in a.call("cluster", "join", other, status=1).stderr


def test_joining_again_replaces_the_password(cluster):
    a = cluster.join("a")
    running = occupy(a)
    cluster.postgres.sql("ALTER ROLE lab PASSWORD 'new'")
    bare = cluster.url.split(":s3cret")[0] + "@" + cluster.url.split("@")[1]
    a.call("cluster", "join", bare, env={"PGPASSWORD": "new"})
    a.kill_daemon()
    running.open()
    a.call("wait", running.id, env={"PGHOST": "/nowhere", "PGOPTIONS": "-c nonsense=1"})


def test_a_newer_database_is_refused_untouched(cluster):
    a = cluster.join("a")
    a.call("wait", a.submit("true"))
    a.call("daemon", "stop")
    until(lambda: not a.processes("--head"))
    cluster.postgres.sql("UPDATE gpulot.cluster SET format = 99")
    before = cluster.postgres.run("pg_dump", "--restrict-key=same", "queue")
    for words in (["cluster", "init", cluster.url], ["cluster", "join", cluster.url],
                  ["submit", "true"]):
        assert "format 99, from a newer gpulot" in a.call(*words, status=1).stderr
    assert cluster.postgres.run("pg_dump", "--restrict-key=same", "queue") == before


def test_only_the_daemon_can_read_the_credential(cluster):
    a = cluster.join("a", system=True, accounts=USERS)
    file, = a.site.rglob("cluster.json")
    assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_uid) == (0o600, 0)
    assert PASSWORD in file.read_text()
    one = a.as_user(USERS["one"])
    gate = occupy(one)
    for pid in a.processes():
        for what in ("cmdline", "environ"):
            assert b"s3cret" not in pathlib.Path(f"/proc/{pid}/{what}").read_bytes()
    sockets = [link for link in pathlib.Path(f"/proc/{gate.pid}/fd").iterdir()
               if os.readlink(link).startswith("socket:")]
    assert not sockets
    for words in (["leave"], ["join", cluster.url]):
        assert "only root" in one.call("cluster", *words, status=1).stderr
    assert "only an administrator" in one.call("cluster", "gone", "a", status=1).stderr
    assert "only an administrator" in one.call("drain", "a", status=1).stderr


def test_users_keep_to_their_own_jobs_across_hosts(cluster):
    a = cluster.join("a", 0, system=True, accounts=USERS)
    b = cluster.join("b", system=True, accounts=USERS)
    one, two = a.as_user(USERS["one"]), a.as_user(USERS["two"])
    gate = occupy(one, before="id -un; id -G")
    assert one.call("logs", gate.id).stdout == "one\n2001\n"
    assert b.json("status")["gpus"][0]["jobs"][0]["user"] == "one"
    for verb in ("cancel", "logs", "hold"):
        assert "belongs to one" in two.call(verb, gate.id, status=1).stderr
    assert two.show(gate.id)["command"] is None
    # The file that a job names is read as its owner, and not as the daemon.
    secret = "/home/site/secret"
    b.path(secret).write_text("hidden")
    b.path(secret).chmod(0o600)
    thief = one.submit("--output", secret, "true")
    one.call("wait", thief, status=1)
    assert "Permission denied" in one.call("logs", thief, status=1).stderr
    a.call("cancel", gate.id)
    assert b.await_state(gate.id, "cancelled")["reason"] == "cancelled by root"


def test_a_host_refuses_a_user_whom_it_does_not_know_as_the_same(cluster):
    a = cluster.join("a", 1, system=True, accounts=USERS)
    b = cluster.join("b", 1, system=True, accounts={"other": 2001})
    c = cluster.join("c", 1, system=True, accounts={"one": 3001})
    one = a.as_user(USERS["one"])
    first = occupy(one, "--where", "host = a")
    waits = enqueue(one)
    reasons = ("b refused the job: the user one is unknown there",
               "c refused the job: one has uid 3001 there, and 2001 on a")
    until(lambda: all(reason in (one.show(waits.id)["reason"] or "") for reason in reasons))
    hopeless = one.submit("--array", "1-3", "--where", "host != a", "true")
    one.call("wait", hopeless, status=1)
    for n in (1, 3):
        member = one.show(f"{hopeless}.{n}")
        assert member["state"] == "failed" and all(r in member["reason"] for r in reasons)
    first.open()
    waits.started()
    assert one.show(waits.id)["hosts"] == ["a"]
    said = b.as_user(2001).call("cancel", waits.id, status=1).stderr
    assert "uid 2001 is other on b, and one in the cluster" in said
    said = c.as_user(3001).call("submit", "true", status=1).stderr
    assert "one has uid 3001 on c, and 2001 in the cluster" in said


def test_private_daemons_need_no_root_and_run_only_their_users_jobs(cluster):
    a, _ = cluster.join("a", 0, uid=ORDINARY_UID), cluster.join("b", 1, uid=ORDINARY_UID)
    cluster.join("c", 1, uid=ORDINARY_UID + 1)
    job = a.submit("--where", "host = b", "id", "-u")
    a.call("wait", job)
    assert a.call("logs", job).stdout == f"{ORDINARY_UID}\n"
    said = a.call("wait", a.submit("--where", "host = c", "true"), status=1).stderr
    assert f"the gpulotd there is private to {ORDINARY_UID + 1}" in said


def test_a_log_is_not_read_through_another_users_process(cluster):
    a = cluster.join("a", 0, system=True, accounts=USERS)
    b = cluster.join("b", 0, system=True, accounts=USERS)
    b.space.shell("mkdir -m 700 /home/two; mkdir -m 755 /home/two/work\n"
                  "echo private > /home/two/work/f; chown -R 2002 /home/two")
    on_b = ("--gpus", 0, "--where", "host = b")
    theirs = occupy(b.as_user(USERS["two"]), *on_b, before="cd /home/two/work")
    one = a.as_user(USERS["one"])
    job = one.submit(*on_b, "--output", f"/proc/{theirs.pid}/cwd/f", "true")
    assert "on b: cannot write" in one.call("wait", job, status=1).stderr
    assert "Permission denied" in one.call("logs", job, status=1).stderr


def test_a_job_waits_while_a_host_has_lost_a_user_whom_it_knew(cluster):
    one = cluster.join("a", 0, system=True, accounts=USERS).as_user(USERS["one"])
    passwd = cluster.join("b", 1, system=True, accounts=USERS).path("/etc/passwd")
    one.call("wait", one.submit("true"))
    accounts = passwd.read_text()
    passwd.write_text(accounts.splitlines(keepends=True)[0])
    job = one.submit("true")
    until(lambda: "no longer has the user one" in (one.show(job)["reason"] or ""))
    passwd.write_text(accounts)
    one.call("wait", job)


def test_a_uid_with_no_account_runs_only_on_its_own_host(cluster):
    cluster.join("b", 1, system=True, accounts=USERS)
    nameless = cluster.join("a", 1, system=True).as_user(USERS["one"])
    assert nameless.call("run", "id", "-u").stdout == "2001\n"
    job = nameless.submit("--where", "host = b", "id")
    assert "the user 2001 is unknown there" in nameless.call("wait", job, status=1).stderr


def test_those_who_wait_for_a_host_hear_that_it_has_left(cluster):
    a, b, c = cluster.join("a", 0), cluster.join("b", 1), cluster.join("c", 1)
    runs = []
    for host in (b, c):
        a.call("drain", host.name)
        runs.append(host.start("run", "true"))
        job = read_until(runs[-1].stderr, " is waiting").split()[-3]
    assert "1 waiting job can run on no host that is left" in b.call("cluster", "leave").stderr
    assert runs[0].wait() == 125
    c.power_off()
    a.await_node("c", "silent")
    a.call("cluster", "gone", "c")
    a.await_state(job, "cancelled")

"""Stores that releases have written, in tests/stores, which every later release must open whole.

For each format there is the store, as NAME-N.db or NAME-N.sql, and NAME-N.json, which is what the
release that wrote it said of its jobs. Never change one. Before a release with a new format, add
its files with `sudo python3 tests/keepsakes.py`.
"""
import json
import pathlib
import shutil
import sqlite3

from clusters import Cluster
from harness import ROOT, Lab, cards

FOLDER = ROOT / "tests/stores"
CONFIG = "history: {keep: 36500d}"
MACHINE = cards(2)
# What depends on where the store lies, and who reads it.
LOCAL_KEYS = {"log", "user", "held_by"}
OF_A_LIVE_ATTEMPT = {"state", "reason", "ended_at", "deadline", "pid", "attempts"}


def fill(host):
    """Gives it a job of each kind. The last is left running."""
    def submit(*words, **options):
        env = {"WORD": "caf\udce9", "PATH": "/usr/bin:/bin"}
        return host.submit(*words, cwd="/", env=env, **options)

    host.call("run", "--name", "ran", "true", cwd="/")
    submit("--name", "failed", "--share", "10G", "--where", "memory >= 16G", "false")
    submit("--name", "array", "--array", "1-3", "--max-running", 1, "--priority", -2, "true")
    submit("--name", "sweep", "--each", "-", input="true\nexit 3\n")
    grid = submit("--name", "grid-{x}", "--grid", "x=0,1", "--retries", 1, "--hold", "--",
                  "test", "{x}", "=", "0")
    host.call("update", f"{grid}.2", "--priority", 3)
    host.call("release", grid)
    host.call("wait", "--all", status=1)
    host.call("drain", "--reason", "kept", "1")
    running = submit("--name", "running", "--time", "7d", "sleep", "600")
    host.await_state(running, "running")
    held = submit("--name", "held", "sh", "-c", 'printf %s "$WORD"')
    host.call("hold", held)
    submit("--name", "dependent", "--after", held, "true")
    return host.json("jobs", "--all")["jobs"]


def check(host, said, lose_host=lambda: None):
    """`host` has the store that `fill` left."""
    by_name = {job["name"]: job["id"] for job in said}
    found = {job["id"]: job for job in host.json("jobs", "--all")["jobs"]}
    assert list(found) == [job["id"] for job in said]
    for job in said:
        changing = OF_A_LIVE_ATTEMPT if job["name"] == "running" else set()
        keys = job.keys() - LOCAL_KEYS - changing
        assert {key: found[job["id"]][key] for key in keys} == {key: job[key] for key in keys}
    lose_host()
    host.await_state(by_name["running"], "lost")
    host.call("release", by_name["held"])
    host.call("wait", by_name["dependent"])
    assert host.call("logs", by_name["held"], text=False).stdout == b"caf\xe9"
    assert int(host.submit("true")) == int(by_name["dependent"]) + 1


def store_file(host):
    return pathlib.Path(host.json("daemon", "status")["state_folder"]) / "store.db"


def keep(name, version, suffix, said, write):
    path = FOLDER / f"{name}-{version}{suffix}"
    if not path.exists():
        write(path)
        path.with_suffix(".json").write_text(json.dumps(said, indent=1) + "\n")


def keep_sqlite(lab):
    host = lab.host(MACHINE, config=CONFIG)
    said, file = fill(host), store_file(host)
    lab.kill_all()
    store = sqlite3.connect(file)
    with store:
        store.execute("UPDATE jobs SET run = json_set(run, '$.boot', 'earlier') WHERE run NOT NULL")
    version, = store.execute("PRAGMA user_version").fetchone()
    store.close()
    keep("sqlite", version, ".db", said, lambda path: shutil.copyfile(file, path))


def keep_postgres(lab):
    cluster = Cluster(lab)
    host = cluster.join("box", MACHINE, config=CONFIG)
    said = fill(host)
    host.power_off()
    (version,), = cluster.postgres.sql("SELECT migrations FROM gpulot.cluster")
    dump = cluster.postgres.run("pg_dump", "--inserts", "queue")
    lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
    keep("postgres", version, ".sql", said, lambda path: path.write_text("\n".join(lines) + "\n"))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for keeper in (keep_sqlite, keep_postgres):
        scratch = Lab()
        try:
            keeper(scratch)
        finally:
            scratch.close()

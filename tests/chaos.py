"""Kills the daemon, supervisors and clients at random while jobs run, then audits the result.

The seed fixes the jobs and the order of the kills. Where each kill lands depends on timing.
"""
import collections
import contextlib
import dataclasses
import json
import os
import pathlib
import random
import signal
import threading
import time

from harness import ENDED, machine, state_of, until
from workloads import exclusive_use

SHAPES = [[], [], [], ["--gpus", "2"], ["--gpus", "4"], ["--compute-mode", "exclusive_process"],
          ["--gpus", "2", "--compute-mode", "exclusive_process"]]
MOST_CLIENTS = 12
MOST_AHEAD = 40


@dataclasses.dataclass
class Report:
    kills: dict
    states: dict
    faults: list


def role(pid):
    try:
        name = pathlib.Path(f"/proc/{pid}/comm").read_text().strip()
        parent = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
    except OSError:
        return None
    if name == "gpulot":
        return "client" if int(parent) == os.getpid() else "supervisor"
    return {"gpulotd": "daemon", "gpulot-supervis": "supervisor"}.get(name)


def is_a_command(lab, pid):
    """Until it is executed, a job's command has its supervisor's name."""
    for path in lab.path.glob("home*/*/*/runs/*"):
        with contextlib.suppress(OSError):
            if f"command {pid} ".encode() in path.read_bytes():
                return True
    return False


def kill_if(lab, pid, kind):
    """The process is stopped first, so that it cannot become something else meanwhile."""
    pidfd = os.pidfd_open(pid)
    try:
        if role(pid) != kind or pid not in lab.processes():
            return False
        signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
        until(lambda: state_of(pid) in ("T", "Z", "X", None), pause_s=0)
        doomed = role(pid) == kind and not is_a_command(lab, pid)
        signal.pidfd_send_signal(pidfd, signal.SIGKILL if doomed else signal.SIGCONT)
        return doomed
    finally:
        os.close(pidfd)


def kill_at_random(lab, rng, kills, done):
    while not done.wait(rng.uniform(0.005, 0.06)):
        kind = rng.choice(list(kills))
        for pid in rng.sample(pids := lab.processes(), len(pids)):
            with contextlib.suppress(OSError):
                if kill_if(lab, pid, kind):
                    kills[kind] += 1
                    break


def offer(host, rng, jobs, marks):
    """Returns each job's client, after all have exited."""
    clients = []
    for n in range(jobs):
        # Keeps the kills spread over the jobs' whole lives, not just their submission.
        patience = time.monotonic() + 0.3
        until(lambda: sum(client.poll() is None for _, client in clients[-100:]) < MOST_CLIENTS)
        until(lambda: n - len(os.listdir(marks)) < MOST_AHEAD + n // 10
              or time.monotonic() > patience)
        script = (f"{exclusive_use(marks.parent)}; echo x >> {marks}/{n}; "
                  f"sleep {rng.choice([0, 0.01, 0.05])}; exit {n % 3}")
        verb = rng.choice(["submit", "submit", "submit", "run"])
        with open(marks.parent / f"out{n}", "w") as out, open(marks.parent / f"err{n}", "w") as err:
            clients.append((verb, host.start(verb, "--name", n, *rng.choice(SHAPES), "sh", "-c",
                                             script, stdout=out, stderr=err)))
    for _, client in clients:
        client.wait()
    return clients


def audit_job(n, verb, status, printed, records, starts):
    if len(records) > 1 or starts > 1:
        yield f"stored {len(records)} times and started {starts} times"
    if verb == "submit" and status != -signal.SIGKILL and not printed:
        yield f"submit failed with {status}"
    if not records:
        if starts or printed or status != -signal.SIGKILL:
            yield "lost"
        return
    job = records[0]
    if printed and printed != job["id"]:
        yield f"printed {printed}, stored as {job['id']}"
    if job["state"] not in ENDED or (verb == "submit" and job["state"] == "cancelled"):
        yield f"left {job['state']}"
    if job["state"] in ("done", "failed") and (job["exit_code"], starts) != (n % 3, 1):
        yield f"{job['state']} with {job['exit_code']} after {starts} starts: {job['reason']}"


def run(lab, jobs, seed):
    host = lab.host({**machine("eight-h100"), "anyone_sets_modes": True}, config="kill_grace: 1s")
    marks = lab.path / "marks"
    marks.mkdir()
    kills, done = {"daemon": 0, "supervisor": 0, "client": 0}, threading.Event()
    killer = threading.Thread(target=kill_at_random, args=(lab, random.Random(seed), kills, done))
    killer.start()
    try:
        clients = offer(host, random.Random(seed), jobs, marks)
    finally:
        done.set()
        killer.join()
    host.call("wait", "--all", status=None)

    stored = host.json("jobs", "--all")["jobs"]
    by_name = collections.defaultdict(list)
    for job in stored:
        by_name[job["name"]].append(job)
    faults = []
    for n, (verb, client) in enumerate(clients):
        starts = len((marks / str(n)).read_text().split()) if (marks / str(n)).exists() else 0
        printed = (lab.path / f"out{n}").read_text().strip()
        said = (lab.path / f"err{n}").read_text()
        faults += [f"{verb} {n}: {fault}; it said {said!r}" for fault in
                   audit_job(n, verb, client.returncode, printed, by_name[str(n)], starts)]
    states = collections.Counter(job["state"] for job in stored)
    if states["lost"] > kills["supervisor"]:
        faults.append(f"{states['lost']} jobs lost to {kills['supervisor']} killed supervisors")
    if (lab.path / "clashes").exists():
        faults.append("held twice: " + (lab.path / "clashes").read_text())
    witness = lab.host(host.file)
    faults += [f"{gpu['uuid']} left in {gpu['compute_mode']}"
               for gpu in witness.json("gpus")["gpus"] if gpu["compute_mode"] != "default"]
    if witness.call("run", "--no-wait", "--gpus", 8, "true", status=None).returncode:
        faults.append("a card is still claimed: " + json.dumps(witness.json("status")))
    return Report(kills, dict(states), faults)

"""Kills the scheduling daemon, restarts PostgreSQL and cuts hosts off while jobs run on three
hosts, then audits the result.

The seed fixes the jobs and the order of the blows. Where each lands depends on timing.
"""
import collections
import concurrent.futures
import dataclasses
import os
import random
import signal
import time

from harness import alive, until
from workloads import exclusive_use

SHAPES = [[], [], [], [], ["--gpus", "2"], ["--compute-mode", "exclusive_process"],
          ["--nodes", "2"], ["--nodes", "3", "--gpus", "2", "--compute-mode", "exclusive_process"]]
BLOWS = ["kill the scheduler", "kill the scheduler", "kill any daemon", "restart the database",
         "crash the database", "cut the scheduler off", "cut any host off"]


@dataclasses.dataclass
class Report:
    blows: dict
    takeovers_s: list
    refused: int
    faults: list


class Storm:
    def __init__(self, cluster, seed):
        self.cluster, self.rng = cluster, random.Random(seed)
        self.hosts = [cluster.join(name, 4) for name in "abc"]
        self.marks = cluster.lab.path / "marks"
        self.marks.mkdir()
        self.takeovers_s = []
        self.away = None  # a host whose clients would start its daemon again, or only wait

    def offer(self, n, shape, host, pause_s):
        """Returns the id, or None if the job was refused, or "" if that is in doubt."""
        script = (f"{exclusive_use(self.marks.parent)}; echo $(hostname) >> {self.marks}/{n}; "
                  f"sleep {pause_s}; exit {0 if '--nodes' in shape else n % 3}")
        if host is self.away:
            host = next(other for other in self.hosts if other is not host)
        said = host.call("submit", "--name", n, *shape, "sh", "-c", script, status=None)
        if said.returncode == 0:
            return said.stdout.strip()
        assert "not accepted" in said.stderr or "may have been" in said.stderr, said.stderr
        return None if "not accepted" in said.stderr else ""

    def epoch(self):
        return int(self.cluster.postgres.sql("SELECT epoch FROM gpulot.cluster")[0][0])

    def await_takeover(self, epoch, witness, began):
        until(lambda: self.epoch() > epoch)
        until(lambda: witness.call("cluster", "status", status=None).returncode == 0)
        self.takeovers_s.append(time.monotonic() - began)

    def strike(self, blow):
        if "database" in blow:
            self.cluster.postgres.stop("immediate" if "crash" in blow else "fast")
            self.cluster.postgres.start()
            return
        scheduler, epoch = until(self.cluster.scheduler), self.epoch()
        host = self.away = scheduler if "scheduler" in blow else self.rng.choice(self.hosts)
        witness = next(other for other in self.hosts if other is not host)
        daemon, began = until(host.daemon_pid), time.monotonic()
        if "kill" in blow:
            os.kill(daemon, signal.SIGKILL)
            until(lambda: not alive(daemon))
        else:
            host.cut_off()
        if host is scheduler:
            self.await_takeover(epoch, witness, began)
        elif "cut" in blow:
            witness.await_node(host.name, "silent")
        host.start_daemon() if "kill" in blow else host.reconnect()
        self.away = None

    def audit(self, n, shape, printed, records):
        mark = self.marks / str(n)
        starts = mark.read_text().split() if mark.exists() else []
        if len(records) > 1 or (printed is None and records):
            yield f"stored {len(records)} times, having printed {printed!r}"
        if not records:
            if printed or starts:
                yield "lost"
            return
        job, code = records[0], 0 if "--nodes" in shape else n % 3
        if printed and printed != job["id"]:
            yield f"printed {printed}, stored as {job['id']}"
        if sorted(starts) != sorted(job["hosts"]):
            yield f"started on {starts}, granted {job['hosts']}"
        if (job["state"], job["exit_code"]) != ("failed" if code else "done", code):
            yield f"{job['state']} with {job['exit_code']}: {job['reason']}"


def run(cluster, jobs, seed):
    storm = Storm(cluster, seed)
    rng, hosts = storm.rng, storm.hosts
    plan = [(n, rng.choice(SHAPES), rng.choice(hosts), rng.choice([0, 0.02, 0.2]))
            for n in range(jobs)]
    blows = rng.sample(BLOWS, len(BLOWS)) * max(jobs // 500, 1)
    offers = []
    with concurrent.futures.ThreadPoolExecutor(6) as clients:
        # Each blow falls while some jobs are being submitted, and others start, run and end.
        for i, blow in enumerate(blows):
            batch = plan[len(offers):jobs * (i + 1) // len(blows)]
            offers += [clients.submit(storm.offer, *job) for job in batch]
            offers[-len(batch) + rng.randrange(len(batch) // 2)].result()
            storm.strike(blow)
            cluster.await_all_up()
    printed = [offer.result() for offer in offers]
    until(lambda: not hosts[0].json("status")["jobs"], "every job to end", timeout_s=240)

    by_name = collections.defaultdict(list)
    for job in hosts[0].json("jobs", "--all")["jobs"]:
        by_name[job["name"]].append(job)
    faults = [f"job {n}: {fault}" for n, shape, _, _ in plan
              for fault in storm.audit(n, shape, printed[n], by_name[str(n)])]
    clashes = storm.marks.parent / "clashes"
    if clashes.exists():
        faults.append("held twice: " + clashes.read_text())
    for host in hosts:
        if set(host.modes()) != {"default"}:
            faults.append(f"{host.name} is left in {host.modes()}")
    if hosts[0].call("submit", "--no-wait", "--nodes", 3, "--gpus", 4, "true",
                     status=None).returncode:
        faults.append("a card is still held")
    return Report(dict(collections.Counter(blows)), storm.takeovers_s,
                  sum(not answer for answer in printed), faults)

"""Times a cluster: beside Slurm, at two sizes, at rest, and when its scheduler fails."""
import argparse
import contextlib
import os
import pathlib
import statistics
import tempfile
import time
import typing

import storms
from clusters import Cluster
from harness import Lab
from managers import Manager, Slurm
from speed import DRAIN_JOBS, Bench, in_turns, report

IDLE_S = 20


@contextlib.contextmanager
def cluster_of(hosts: int, cards: int, *settings: str) -> typing.Iterator[typing.Any]:
    with contextlib.closing(Lab()) as lab:
        cluster = Cluster(lab, ["max_connections=200", *settings])
        for number in range(hosts):
            cluster.join(f"n{number}", cards)
        yield cluster


class Submitter(Manager):
    """A user of the host that joined last, which is not the one that schedules."""

    def __init__(self, cluster: typing.Any) -> None:
        self.host = cluster.hosts[-1]
        self.env = self.host.env
        self.submit = [*self.host.space.enter, str(self.host.build / "bin/gpulot"), "submit", "--"]


def measure_drain(bench: Bench, with_slurm: bool) -> None:
    with cluster_of(2, 4) as cluster:
        ours, = in_turns(5, lambda: bench.drain_s(Submitter(cluster)))
    what = f"{DRAIN_JOBS} jobs on 8 cards of two hosts"
    print(f"{what:<44}{statistics.median(ours):8.2f} s", flush=True)
    if with_slurm:
        with bench.start(Slurm, 8) as slurm:
            report(what, "s", ours, "Slurm srun", [bench.drain_blocking_s(slurm)] * len(ours))


def measure_scale(bench: Bench) -> None:
    with cluster_of(10, 8) as few, cluster_of(100, 8) as many:
        large, small = in_turns(5, lambda: bench.drain_s(Submitter(many)),
                                lambda: bench.drain_s(Submitter(few)))
    report("a job, with 100 hosts", "ms", [s / DRAIN_JOBS * 1000 for s in large],
           "with 10", [s / DRAIN_JOBS * 1000 for s in small])


def measure_idle() -> None:
    """Counts in the server's own log, where each line begins with its connection's name."""
    with cluster_of(3, 8, "log_statement=all", "log_line_prefix=%a:") as cluster:
        def statements() -> list[int]:
            lines = cluster.postgres.log.read_text().splitlines()
            return [sum(line.startswith("gpulot") and f" {host.name}:LOG" in line for line in lines)
                    for host in cluster.hosts]
        time.sleep(5)
        before = statements()
        time.sleep(IDLE_S)
        rates = [(after - earlier) / IDLE_S for earlier, after in zip(before, statements())]
    print(f"{'statements a second, an idle host':<44}{max(rates[1:]):8.2f}")
    print(f"{'statements a second, the one that schedules':<44}{rates[0]:8.2f}", flush=True)


def measure_storms(seeds: list[int]) -> None:
    takeovers_s: list[float] = []
    for seed in seeds:
        with cluster_of(0, 0) as cluster:
            result = storms.run(cluster, 500, seed)
        print(f"seed {seed}: {result.refused} refused,", "; ".join(result.faults) or "no fault")
        takeovers_s += result.takeovers_s
    print(f"takeovers, median {statistics.median(takeovers_s):.1f} s:",
          *(f"{seconds:.1f}" for seconds in sorted(takeovers_s)))


def main() -> None:
    parts = ["drain", "scale", "idle", "storms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--slurm", action="store_true", help="also time Slurm")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        bench = Bench(pathlib.Path(folder))
        print(f"load {os.getloadavg()[0]:.1f}")
        if "drain" in options.only:
            measure_drain(bench, options.slurm)
        if "scale" in options.only:
            measure_scale(bench)
        if "idle" in options.only:
            measure_idle()
        if "storms" in options.only:
            measure_storms(options.seeds)


if __name__ == "__main__":
    main()

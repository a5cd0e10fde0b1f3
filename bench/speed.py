"""Times gpulot beside other job managers, in turns, and prints the ratios."""
import argparse
import concurrent.futures
import contextlib
import functools
import os
import pathlib
import statistics
import tempfile
import time
import typing

from managers import BUILD, Gpulot, Manager, Slurm, TaskSpooler

DRAIN_JOBS = 300
GAP_JOBS = 20
# Notes its start, sleeps if it is given a time, and notes its end.
JOB = """#!/bin/bash
start=$EPOCHREALTIME
[ -z "$2" ] || sleep "$2"
echo "$start $EPOCHREALTIME" >>"$1"
"""

AnyManager = typing.TypeVar("AnyManager", Gpulot, TaskSpooler, Slurm)


def median_gap_ms(spans: list[tuple[float, float]]) -> float:
    """From one job's end to the next one's start."""
    return 1000 * statistics.median(later[0] - early[1] for early, later in zip(spans, spans[1:]))


class Bench:
    def __init__(self, folder: pathlib.Path) -> None:
        self.folder, self.count = folder, 0
        self.job = folder / "job"
        self.job.write_text(JOB)
        self.job.chmod(0o755)

    def fresh(self) -> pathlib.Path:
        self.count += 1
        return self.folder / str(self.count)

    def start(self, kind: type[AnyManager], slots: int) -> typing.ContextManager[AnyManager]:
        return contextlib.closing(kind(self.fresh(), slots))

    @staticmethod
    def spans(file: pathlib.Path, count: int) -> list[tuple[float, float]]:
        """The start and end of `count` jobs, once all have ended."""
        deadline = time.monotonic() + 600
        while not file.exists() or len(lines := file.read_text().splitlines()) < count:
            if time.monotonic() > deadline:
                raise SystemExit("the jobs did not finish")
            time.sleep(0.25)
        return sorted((float(start), float(end)) for start, end in map(str.split, lines))

    def drain_s(self, manager: Manager) -> float:
        """From the first of a serial loop of submissions to the last job's end."""
        file, began = self.fresh(), time.time()
        for _ in range(DRAIN_JOBS):
            manager.call([*manager.submit, str(self.job), str(file)])
        return max(end for _, end in self.spans(file, DRAIN_JOBS)) - began

    def drain_blocking_s(self, manager: Manager) -> float:
        """The same jobs from eight loops of blocking commands."""
        file, began = self.fresh(), time.time()
        with concurrent.futures.ThreadPoolExecutor(8) as loops:
            list(loops.map(manager.call, [[*manager.run, str(self.job), str(file)]] * DRAIN_JOBS))
        return max(end for _, end in self.spans(file, DRAIN_JOBS)) - began

    def gap_ms(self, manager: Manager) -> float:
        """On one slot, behind a job that lasts until all are queued."""
        file = self.fresh()
        for i in range(GAP_JOBS + 1):
            manager.call([*manager.submit, str(self.job), str(file), "0.03" if i else "0.5"])
        return median_gap_ms(self.spans(file, GAP_JOBS + 1))

    def sync_ms(self) -> float:
        with open(self.fresh(), "wb", buffering=0) as file:
            def sync() -> float:
                began = time.perf_counter()
                os.pwrite(file.fileno(), os.urandom(4096), 0)
                os.fdatasync(file.fileno())
                return (time.perf_counter() - began) * 1000
            return statistics.median(sync() for _ in range(100))


def in_turns(rounds: int, *measures: typing.Callable[[], float]) -> list[float]:
    """The median of each. They alternate, so that a change in load falls on all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def report(what: str, ours: float, theirs: float, unit: str, rival: str) -> None:
    print(f"{what:<44}{ours:8.2f} {unit:<3}{rival:>14}{theirs:8.2f} {unit:<3}",
          f"ratio {ours / theirs:.3f}", flush=True)


def measure_run(bench: Bench) -> None:
    with bench.start(Gpulot, 8) as ours, bench.start(TaskSpooler, 8) as theirs:
        medians = in_turns(500, lambda: ours.call([*ours.run, "true"]),
                           lambda: theirs.call([*theirs.run, "true"]))
        report("run -- true", medians[0], medians[1], "ms", theirs.name)
        print(f"{'idle daemon and probe, resident':<44}{ours.resident_mib():8.2f} MiB")


def measure_drain(bench: Bench, with_slurm: bool) -> None:
    with bench.start(Gpulot, 8) as ours, bench.start(TaskSpooler, 8) as theirs:
        medians = in_turns(7, lambda: bench.drain_s(ours), lambda: bench.drain_s(theirs))
    what = f"submit and drain {DRAIN_JOBS} on 8"
    report(what, medians[0], medians[1], "s", theirs.name)
    if with_slurm:
        with bench.start(Slurm, 8) as slurm:
            report(what, medians[0], bench.drain_s(slurm), "s", "Slurm sbatch")
            report(what, medians[0], bench.drain_blocking_s(slurm), "s", "Slurm srun")


def measure_gap(bench: Bench) -> None:
    with bench.start(Gpulot, 1) as ours, bench.start(TaskSpooler, 1) as theirs:
        medians = in_turns(5, lambda: bench.gap_ms(ours), lambda: bench.gap_ms(theirs))
    report("hand-over", medians[0], medians[1], "ms", theirs.name)


def measure_scale(bench: Bench, waiting: int) -> None:
    """Every waiting job is a submission of its own, and there are 1,000 different requests."""
    with bench.start(Gpulot, 1) as few, bench.start(Gpulot, 1) as many:
        def submit(manager: Gpulot, i: int = 0) -> float:
            limit = f"{600 + i % 1000}m"
            return manager.call([manager.program, "submit", "--time", limit, "sleep", "1h"])

        def gap(manager: Gpulot) -> float:
            # The jobs that are timed go first; then a waiting one starts, and holds the card again.
            holder = manager.json("status")["gpus"][0]["jobs"][0]["id"]
            file = bench.fresh()
            for _ in range(GAP_JOBS + 1):
                manager.call([manager.program, "submit", "--priority", "1",
                              str(bench.job), str(file), "0.03"])
            manager.call([manager.program, "cancel", holder])
            return median_gap_ms(bench.spans(file, GAP_JOBS + 1))

        for manager, count in ((few, 100), (many, waiting)):
            with concurrent.futures.ThreadPoolExecutor(4) as loops:
                list(loops.map(functools.partial(submit, manager), range(count + 1)))
        gaps = in_turns(5, lambda: gap(many), lambda: gap(few))
        report(f"hand-over with {waiting} waiting", gaps[0], gaps[1], "ms", "with 100")
        submits = in_turns(50, lambda: submit(many), lambda: submit(few))
        report(f"submit with {waiting} waiting", submits[0], submits[1], "ms", "with 100")
        print(f"{'its daemon and helpers, at their peak':<44}{many.resident_mib('VmHWM'):8.2f} MiB")


def main() -> None:
    parts = ["run", "drain", "gap", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--slurm", action="store_true", help="also time Slurm; needs root")
    parser.add_argument("--waiting", type=int, default=100000)
    parser.add_argument("--folder", default=BUILD, help="where state is kept; use a real disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chmod(folder, 0o755)
        bench = Bench(pathlib.Path(folder))
        print(f"{'one disk sync':<44}{bench.sync_ms():8.2f} ms   load {os.getloadavg()[0]:.1f}")
        if "run" in options.only:
            measure_run(bench)
        if "drain" in options.only:
            measure_drain(bench, options.slurm)
        if "gap" in options.only:
            measure_gap(bench)
        if "scale" in options.only:
            measure_scale(bench, options.waiting)


if __name__ == "__main__":
    main()

"""Times gpulot beside other job managers, in turns, and fails if it misses a target."""
import argparse
import collections
import concurrent.futures
import contextlib
import json
import os
import pathlib
import random
import statistics
import tempfile
import time
import typing

from managers import BUILD, Gpulot, Manager, Slurm, TaskSpooler

# The most that gpulot's time may be, as a ratio to its rival's.
RUN_TARGET = 1.8
DRAIN_TARGET = 2.0
DRAIN_SLURM_TARGET = 1 / 20

# One public measurement, of a laptop's RTX 4090: github.com/flightlessmango/MangoHud/pull/2104.
DRIVER_LATENCY_US = {"process_list": 4500, "other": 12}
DRIVER_TARGET_MS = 20
LISTS_TARGET_S = 10  # the least time from one set of a steady card's lists to the next
STEADY_S = 60

DRAIN_JOBS = 300
SUBMIT_JOBS = 50
GAP_JOBS = 20
GAP_JOB_S = 0.03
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
        self.misses: list[str] = []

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

    def drain_sbatch_s(self, manager: Gpulot | Slurm) -> float:
        """The same jobs from one shell's loop of sbatch, whichever manager has that command."""
        file, began = self.fresh(), time.time()
        loop = f'for _ in {{1..{DRAIN_JOBS}}}; do sbatch --gres=gpu:1 -o /dev/null "$@"; done'
        manager.call([*manager.with_sbatch, "/bin/bash", "-ec", loop, "loop",
                      str(self.job), str(file)])
        return max(end for _, end in self.spans(file, DRAIN_JOBS)) - began

    def gap_ms(self, manager: Manager) -> float:
        """On one slot, behind a job that lasts until all are queued."""
        file = self.fresh()
        for i in range(GAP_JOBS + 1):
            manager.call([*manager.submit, str(self.job), str(file),
                          str(GAP_JOB_S if i else 0.5)])
        return median_gap_ms(self.spans(file, GAP_JOBS + 1))

    def submit_ms(self, manager: Manager) -> float:
        """Behind a job that lasts until all are queued, so that nothing starts meanwhile."""
        file, hold = self.fresh(), self.fresh()
        os.mkfifo(hold)
        manager.call([*manager.submit, "cat", str(hold)])
        with open(hold, "wb"):
            times = [manager.call([*manager.submit, str(self.job), str(file)])
                     for _ in range(SUBMIT_JOBS)]
        self.spans(file, SUBMIT_JOBS)
        return statistics.median(times)

    def judge(self, what: str, unit: str, ours: list[float], rival: str, theirs: list[float],
              target: float) -> None:
        report(what, unit, ours, rival, theirs)
        if statistics.median(ours) > target * statistics.median(theirs):
            self.misses.append(f"{what} ({target:g} of {rival})")


def in_turns(rounds: int, *measures: typing.Callable[[], float]) -> list[list[float]]:
    """The samples of each. Every round takes one of each, in an order of its own, so that neither
    a change in load nor what ran just before favours any."""
    samples: list[list[float]] = [[] for _ in measures]
    for _ in range(rounds):
        for i in random.sample(range(len(measures)), len(measures)):
            samples[i].append(measures[i]())
    return samples


def report(what: str, unit: str, ours: list[float], rival: str, theirs: list[float]) -> None:
    """The medians and their ratio, and the quartiles of the rounds' own ratios."""
    ratios = sorted(one / other for one, other in zip(ours, theirs))
    our, their = statistics.median(ours), statistics.median(theirs)
    print(f"{what:<34}{our:7.2f} {unit:<3}{rival:>14}{their:7.2f} {unit:<3}",
          f"ratio {our / their:.3f}",
          f"({ratios[len(ratios) // 4]:.2f} to {ratios[len(ratios) * 3 // 4]:.2f})",
          f" load {os.getloadavg()[0]:.1f}", flush=True)


def measure_run(bench: Bench) -> None:
    with bench.start(Gpulot, 8) as ours, bench.start(TaskSpooler, 8) as theirs:
        our_ms, their_ms = in_turns(500, lambda: ours.call([*ours.run, "true"]),
                                    lambda: theirs.call([*theirs.run, "true"]))
        bench.judge("run -- true", "ms", our_ms, theirs.name, their_ms, RUN_TARGET)
        print(f"{'idle daemon and probe, resident':<34}{ours.resident_mib():7.2f} MiB")


def measure_driver(bench: Bench) -> None:
    """On a driver whose calls take time, beside one whose calls take none."""
    with contextlib.closing(Gpulot(bench.fresh(), 8, latency_us=DRIVER_LATENCY_US)) as slow, \
            bench.start(Gpulot, 8) as instant:
        for words in (["run", "--", "true"], ["status"]):
            slow_ms, instant_ms = in_turns(300, lambda: slow.call([slow.program, *words]),
                                           lambda: instant.call([instant.program, *words]))
            what = f"{' '.join(words)}, slow driver"
            report(what, "ms", slow_ms, "no latency", instant_ms)
            if statistics.median(slow_ms) > DRIVER_TARGET_MS:
                bench.misses.append(f"{what} ({DRIVER_TARGET_MS} ms)")


def measure_lists(bench: Bench) -> None:
    """A job with steady memory on each card, and one more that waits."""
    log = bench.fresh()
    ours = Gpulot(bench.fresh(), 8, latency_us=DRIVER_LATENCY_US, call_log=str(log))
    with contextlib.closing(ours):
        file = ours.folder / "machine.json"
        machine = json.loads(file.read_text())
        for index, card in enumerate(machine["gpus"]):
            pid = bench.fresh()
            os.mkfifo(pid)
            ours.call([ours.program, "submit", "--pin", str(index), "--", "sh", "-c",
                       f"echo $$ > {pid}; exec sleep {2 * STEADY_S}"])
            card["processes"] = [{"pid": int(pid.read_text()), "memory_mib": 40000}]
        file.write_text(json.dumps(machine))
        ours.call([*ours.submit, "true"])
        ours.call([ours.program, "status"])
        log.write_text("")
        time.sleep(STEADY_S)
        calls = [line.split() for line in log.read_text().splitlines()]
    sets = collections.Counter(card for _, name, card in calls if "GetComputeRunning" in name)
    lists = sum("RunningProcesses" in name for _, name, _ in calls)
    print(f"8 steady jobs for {STEADY_S} s: at most {max(sets.values(), default=0)} sets of lists",
          f"a card; {lists / STEADY_S:.1f} lists and {len(calls) / STEADY_S:.0f} calls a second")
    if max(sets.values(), default=0) > STEADY_S / LISTS_TARGET_S:
        bench.misses.append(f"lists (one set for a card every {LISTS_TARGET_S} s)")


def measure_submit(bench: Bench) -> None:
    with bench.start(Gpulot, 1) as ours, bench.start(TaskSpooler, 1) as theirs:
        our_ms, their_ms = in_turns(9, lambda: bench.submit_ms(ours),
                                    lambda: bench.submit_ms(theirs))
    report("submit", "ms", our_ms, theirs.name, their_ms)


def measure_gap(bench: Bench) -> None:
    with bench.start(Gpulot, 1) as ours, bench.start(TaskSpooler, 1) as theirs:
        our_ms, their_ms = in_turns(7, lambda: bench.gap_ms(ours), lambda: bench.gap_ms(theirs))
    report("hand-over", "ms", our_ms, theirs.name, their_ms)


def measure_drain(bench: Bench, with_slurm: bool) -> None:
    what = f"submit and drain {DRAIN_JOBS} on 8"
    with bench.start(Gpulot, 8) as ours, bench.start(TaskSpooler, 8) as theirs:
        our_s, their_s = in_turns(7, lambda: bench.drain_s(ours), lambda: bench.drain_s(theirs))
    bench.judge(what, "s", our_s, theirs.name, their_s, DRAIN_TARGET)
    if with_slurm:
        with bench.start(Slurm, 8) as slurm:
            their_s = [bench.drain_blocking_s(slurm)] * len(our_s)
        bench.judge(what, "s", our_s, "Slurm srun", their_s, DRAIN_SLURM_TARGET)


def measure_sbatch(bench: Bench) -> None:
    with bench.start(Gpulot, 8) as ours, bench.start(Slurm, 8) as theirs:
        our_s, their_s = in_turns(3, lambda: bench.drain_sbatch_s(ours),
                                  lambda: bench.drain_sbatch_s(theirs))
    bench.judge(f"{DRAIN_JOBS} calls of sbatch on 8", "s", our_s, theirs.name, their_s,
                DRAIN_SLURM_TARGET)


def main() -> None:
    parts: dict[str, typing.Callable[[Bench], None]] = {
        "run": measure_run,
        "driver": measure_driver,
        "lists": measure_lists,
        "submit": measure_submit,
        "gap": measure_gap,
        "drain": lambda bench: measure_drain(bench, options.slurm),
        "sbatch": measure_sbatch,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("--slurm", action="store_true", help="also time Slurm; needs root")
    parser.add_argument("--folder", default=BUILD, help="where state is kept; use a real disk")
    options = parser.parse_args()
    if "sbatch" in (options.only or []) and not options.slurm:
        parser.error("sbatch needs --slurm")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chmod(folder, 0o755)
        bench = Bench(pathlib.Path(folder))
        Gpulot.install(bench.fresh())
        for part in options.only or [part for part in parts if options.slurm or part != "sbatch"]:
            parts[part](bench)
    if bench.misses:
        raise SystemExit(f"over the target: {', '.join(bench.misses)}")


if __name__ == "__main__":
    main()

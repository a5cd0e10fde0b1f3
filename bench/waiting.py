"""Prints the table of docs/waiting.md, and fails if a figure misses its target."""
import argparse
import csv
import json
import math
import pathlib
import statistics
import subprocess
import sys
import typing

from managers import BUILD

ORDERS = ["fair", "quick", "easy", "sjf"]
LOAD, GPUS_PER_HOST = 0.6, 8
# The most that quick may have, as a geometric mean of its ratios to fair.
TARGETS = {"mean_wait_s": 0.6, "p99_wait_s": 1.0, "large_mean_wait_s": 1.0}
TITLES = ["Mean wait", "99th percentile", "Mean of jobs of 8 GPUs or more"]
MOST_CPU_S = 10

Runs = dict[str, dict[str, typing.Any]]


def hosts_for(trace: pathlib.Path) -> int:
    """Enough for a mean load of LOAD, and for the largest job."""
    with trace.open(newline="") as file:
        jobs = list(csv.DictReader(file))
    times = [float(job["submission_time"]) for job in jobs]
    busy = sum(float(job["duration"]) * int(job["num_gpu"]) for job in jobs)
    gpus = max(busy / (max(times) - min(times)) / LOAD, *(int(job["num_gpu"]) for job in jobs))
    return math.ceil(gpus / GPUS_PER_HOST)


def replay(trace: pathlib.Path, *flags: str) -> Runs:
    done = subprocess.run(
        [str(BUILD / "bin/gpulot"), "replay", "--jobs", str(trace), "--hosts",
         str(hosts_for(trace)), "--order", ",".join(ORDERS), "--json", *flags],
        check=True, stdout=subprocess.PIPE)
    return {run["order"]: run for run in json.loads(done.stdout)["runs"]}


def against_fair(traces: typing.Iterable[Runs], order: str, key: str) -> float:
    """A trace in which no such job waits under fair is left out. One second is the least wait."""
    return statistics.geometric_mean(max(runs[order][key], 1) / runs["fair"][key]
                                     for runs in traces if (runs["fair"][key] or 0) >= 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=pathlib.Path, metavar="TRACE.csv")
    parser.add_argument("--plot", metavar="FILE.svg", help="draw the first trace")
    options = parser.parse_args()
    plot = ["--plot", options.plot] if options.plot else []
    results = {trace.stem: replay(trace, *(plot if trace is options.traces[0] else []))
               for trace in options.traces}
    print("| Mean wait in hours | Jobs | Hosts | " + " | ".join(f"`{name}`" for name in ORDERS)
          + " |\n" + "|---" * (3 + len(ORDERS)) + "|")
    for name, runs in results.items():
        hours = " | ".join(f"{runs[order]['mean_wait_s'] / 3600:.2f}" for order in ORDERS)
        print(f"| {name} | {runs['fair']['jobs']:,} | {runs['fair']['hosts']} | {hours} |")
    print("\n| Against `fair` | " + " | ".join(f"`{name}`" for name in ORDERS[1:]) + " |\n"
          + "|---" * len(ORDERS) + "|")
    for title, key in zip(TITLES, TARGETS):
        ratios = (f"{against_fair(results.values(), order, key):.2f}" for order in ORDERS[1:])
        print(f"| {title} | {' | '.join(ratios)} |")
    cpu_s = max(sum(run["cpu_s"] for run in runs.values()) for runs in results.values())
    print(f"\nThe slowest trace took {cpu_s:.1f} s of CPU time for all four orders.")
    missed = [key for key, most in TARGETS.items()
              if against_fair(results.values(), "quick", key) > most]
    if missed or cpu_s > MOST_CPU_S:
        sys.exit(f"missed: {', '.join(missed) or 'CPU time'}")


if __name__ == "__main__":
    main()

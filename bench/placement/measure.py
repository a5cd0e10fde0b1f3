"""Prints the tables of docs/placement.md, and fails if a figure misses its target."""
import argparse
import csv
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import workloads

ROOT = pathlib.Path(__file__).resolve().parents[2]
# The paper used these numbers. Tune `auto` on others.
SEEDS = range(42, 52)
TRACES = ("default cpu050 cpu100 cpu200 cpu250 cpu300 gpushare40 gpushare60 gpushare80 "
          "gpushare100 gpuspec10 gpuspec20 gpuspec25 gpuspec33 multigpu20 multigpu30 multigpu40 "
          "multigpu50").split()

Files = tuple[pathlib.Path, pathlib.Path]
Run = dict[str, Any]


class Allocation(NamedTuple):
    """Percent of the GPUs, when 100% and 130% of them have been asked for."""
    at_100: float
    at_130: float

    def __str__(self) -> str:
        return f"{self.at_100:.2f} / {self.at_130:.2f}"

    def less(self, other: "Allocation") -> tuple[float, float]:
        return self.at_100 - other.at_100, self.at_130 - other.at_130


def mean(runs: Iterable[Run], key: str) -> float:
    return statistics.fmean(run[key] for run in runs)


def curve_at(run: Run, percent: int) -> float:
    """A large pod can step over a whole percent; then the point before stands."""
    return float([point for point in run["curve_percent"][:percent + 1] if point is not None][-1])


def allocation(runs: Sequence[Run]) -> Allocation:
    return Allocation(*(statistics.fmean(curve_at(run, at) for run in runs) for at in (100, 130)))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))


class Bench:
    def __init__(self, program: pathlib.Path, traces: pathlib.Path) -> None:
        self.program, self.traces = program, traces
        self.misses: list[str] = []

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.misses.append(target)

    def files(self, trace: str) -> Files:
        return (self.traces / "openb_node_list_gpu_node.csv",
                self.traces / f"openb_pod_list_{trace}.csv")

    def replay(self, files: Files, policy: str, *flags: object) -> Run:
        command = [self.program, "--nodes", files[0], "--pods", files[1], "--json",
                   "--policy", policy, *flags]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return dict(json.loads(done.stdout))

    def seeded(self, files: Files, policy: str, *flags: object) -> list[Run]:
        return [self.replay(files, policy, "--index=on", "--seed", seed, *flags) for seed in SEEDS]

    def published(self, trace: str, policy: str) -> Allocation | None:
        with (self.traces / "published_allo_discrete.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file)
                    if row["workload"] == f"openb_pod_list_{trace}"
                    and row["sc_policy"].lower().endswith(f"-{policy}")]
        if not rows:
            return None
        return Allocation(*(statistics.fmean(float(row[at]) for row in rows)
                            for at in ("100", "130")))

    def policies(self) -> None:
        print_header("The default trace", "Policy", "Published", "Measured", "First refusal")
        for policy in ("spread", "random", "bestfit", "binpack", "fgd", "auto"):
            runs = self.seeded(self.files("default"), policy)
            ours, theirs = allocation(runs), self.published("default", policy)
            print_row(f"`{policy}`", theirs or "", ours,
                      f"{mean(runs, 'first_refusal_percent'):.1f}")
            if theirs and policy != "random":
                self.expect(all(abs(gap) <= 0.3 for gap in ours.less(theirs)),
                            f"{policy} is within 0.3 of its published figures")
            if policy == "auto":
                self.expect(ours.at_130 >= 95.95, "auto allocates 95.95% of the default trace")

    def all_traces(self) -> None:
        print_header("Every trace", "Trace", "FGD, published", "`fgd`", "`auto`", "Gain",
                     "First refusal, `fgd` / `auto`")
        for trace in TRACES:
            runs = [self.seeded(self.files(trace), policy) for policy in ("fgd", "auto")]
            fgd, auto, theirs = *map(allocation, runs), self.published(trace, "fgd")
            gains = [min(pair) for pair in zip(auto.less(fgd), auto.less(theirs or fgd))]
            print_row(trace, theirs or "", fgd, auto, " / ".join(f"{g:+.2f}" for g in gains),
                      " / ".join(f"{mean(r, 'first_refusal_percent'):.0f}" for r in runs))
            self.expect(min(gains) > 0, f"auto is above FGD on {trace}")
            if trace == "gpuspec33":
                self.expect(auto.at_100 >= 93.5, "auto allocates 93.5% of gpuspec33")

    def departures(self) -> None:
        print_header("Departures", "Policy", "Steady allocation", "Refused demand")
        results = {}
        for policy in ("bestfit", "binpack", "fgd", "auto"):
            runs = self.seeded(self.files("default"), policy, "--departures")
            results[policy] = mean(runs, "allocated_percent"), mean(runs, "refused_percent")
            print_row(f"`{policy}`", *(f"{figure:.2f}" for figure in results[policy]))
        self.expect(results["auto"][0] > results["fgd"][0], "auto allocates more with departures")
        self.expect(results["auto"][1] <= results["fgd"][1], "auto refuses no more than FGD")

    def made_up(self) -> None:
        print_header("Made-up workloads", "Workload", "`binpack`", "`fgd`", "`auto`",
                     "Departures, `binpack` / `fgd` / `auto`")
        policies = ("binpack", "fgd", "auto")
        with tempfile.TemporaryDirectory() as folder:
            for name in workloads.WORKLOADS:
                files = workloads.write(name, pathlib.Path(folder))
                steady = [mean(self.seeded(files, policy, "--departures"), "allocated_percent")
                          for policy in policies]
                print_row(name, *(allocation(self.seeded(files, policy)) for policy in policies),
                          " / ".join(f"{figure:.2f}" for figure in steady))

    def speed(self) -> None:
        """The cases take turns, so that other work on the machine slows them alike."""
        cases = [("fgd", "off", 1), ("auto", "off", 1), ("fgd", "on", 1), ("auto", "on", 1),
                 ("fgd", "on", 10), ("auto", "on", 10)]
        rounds = [[self.replay(self.files("default"), policy, "--index", index, "--scale", scale,
                               "--seed", seed) for policy, index, scale in cases] for seed in SEEDS]
        columns = list(zip(*rounds))
        rates = [mean(runs, "decisions_per_second") for runs in columns]
        print_header("Speed", "Policy", "Index", "Nodes", "Decisions a second", "Against the first")
        for (policy, index, _), runs, rate in zip(cases, columns, rates):
            print_row(f"`{policy}`", index, f"{runs[0]['nodes']:,}", f"{round(rate, -2):,.0f}",
                      f"{rate / rates[0]:.1f}")
        self.expect(rates[3] >= 15 * rates[0], "auto is 15 times as fast as FGD's scan")
        self.expect(rates[5] >= rates[3] / 2, "auto is half as fast at ten times the nodes")


def main() -> int:
    parts = {"policies": Bench.policies, "traces": Bench.all_traces, "departures": Bench.departures,
             "made-up": Bench.made_up, "speed": Bench.speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=pathlib.Path, help="the folder of the published traces")
    parser.add_argument("--only", action="append", choices=parts, help="a table to make")
    parser.add_argument("--plot", metavar="FILE.svg", help="also draw the default trace")
    args = parser.parse_args()
    build = pathlib.Path(os.environ.get("GPULOT_BUILD", ROOT / "build"))
    bench = Bench(build / "bin" / "gpulot-replay", args.traces)
    for path in (bench.program, *bench.files("default"),
                 args.traces / "published_allo_discrete.csv"):
        if not path.exists():
            parser.error(f"{path} is missing; docs/placement.md says what this needs")

    for name in args.only or parts:
        parts[name](bench)
    if args.plot:
        bench.replay(bench.files("default"), "auto,fgd,binpack,bestfit,random", "--plot", args.plot)
    for target in bench.misses:
        print(f"missed: {target}", file=sys.stderr)
    return bool(bench.misses)


if __name__ == "__main__":
    sys.exit(main())

"""Times the verbs on a large daemon and on one of the usual size, in turns."""
import argparse
import contextlib
import functools
import os
import pathlib
import sqlite3
import tempfile
import time
import typing

from managers import BUILD, Gpulot
from speed import GAP_JOB_S, GAP_JOBS, Bench, in_turns, median_gap_ms, report

DAY_MS = 86400000


class Size(typing.NamedTuple):
    cards: int
    waiting: int
    ended: int


USUAL = Size(8, 100, 1000)
# A host has at most 64 cards.
TENFOLD = Size(64, 1000, 10000)

Measure = typing.Callable[[Gpulot], float]

# Job 1 has ended. LAST is the last of those that wait.
ON_ONE_JOB = ["run -- true", "shell", "show LAST", "why LAST", "logs 1", "wait 1",
              "hold LAST, release LAST", "drain 1, resume 1", "daemon status"]
ON_ALL = ["status", "gpus", "nodes", "labels", "doctor", "jobs", "jobs --all", "usage"]


def verbs(commands: str, last: dict[Gpulot, str], manager: Gpulot) -> float:
    return sum(manager.call([manager.program, *command.replace("LAST", last[manager]).split()])
               for command in commands.split(", "))


def sleeper(manager: Gpulot, i: int = 0) -> list[str]:
    """Submits a long job for the first card. There are 1,000 different requests."""
    return [manager.program, "submit", "--pin", "0", "--time", f"{600 + i % 1000}m", "sleep", "1h"]


def gap_ahead_ms(bench: Bench, manager: Gpulot) -> float:
    """The jobs that are timed go first; then a sleeper starts, and holds the card again."""
    holder = manager.json("status")["gpus"][0]["jobs"][0]["id"]
    file = bench.fresh()
    for _ in range(GAP_JOBS + 1):
        manager.call([manager.program, "submit", "--pin", "0", "--priority", "1", "--time", "1m",
                      str(bench.job), str(file), str(GAP_JOB_S)])
    manager.call([manager.program, "cancel", holder])
    return median_gap_ms(bench.spans(file, GAP_JOBS + 1))


def cancel_ms(manager: Gpulot) -> float:
    return manager.call([manager.program, "cancel", manager.output(sleeper(manager)).strip()])


def compare(what: str, rounds: int, measure: Measure, large: Gpulot, usual: Gpulot) -> None:
    large_ms, usual_ms = in_turns(rounds, functools.partial(measure, large),
                                  functools.partial(measure, usual))
    report(f"  {what}", "ms", large_ms, "usual", usual_ms)


def measure_size(bench: Bench, size: Size) -> None:
    """Every job is a submission of its own."""
    print(f"with {size.cards} cards, {size.waiting} waiting and {size.ended} ended:")
    with bench.start(Gpulot, size.cards) as large, bench.start(Gpulot, USUAL.cards) as usual:
        last = {}
        for manager, (_, waiting, ended) in ((large, size), (usual, USUAL)):
            manager.call_many([[manager.program, "submit", "true"]] * ended)
            manager.call([manager.program, "wait", "--all"])
            manager.call_many(sleeper(manager, i) for i in range(waiting))
            last[manager] = manager.output(sleeper(manager)).strip()
        for commands in ON_ONE_JOB:
            compare(commands, 50, functools.partial(verbs, commands, last), large, usual)
        compare("submit", 50, lambda each: each.call(sleeper(each)), large, usual)
        compare("retry", 50, functools.partial(verbs, "retry --pin 0 1", last), large, usual)
        compare("cancel", 50, cancel_ms, large, usual)
        compare("hand-over", 5, functools.partial(gap_ahead_ms, bench), large, usual)
        for commands in ON_ALL:
            compare(commands, 5, functools.partial(verbs, commands, last), large, usual)
        print(f"{'  daemon and helpers, at peak':<34}{large.resident_mib('VmHWM'):7.2f} MiB"
              f"{'usual':>14}{usual.resident_mib('VmHWM'):7.2f} MiB")
        compare("daemon stop, start", 3, functools.partial(
            verbs, "daemon stop, daemon start, status", last), large, usual)


def measure_reservations(bench: Bench, waiting: int) -> None:
    """The reservations are spread over all the cards, from tomorrow on. Some of the waiting jobs
    would run into them."""
    print(f"with 1000 reservations and {waiting} waiting:")
    with bench.start(Gpulot, 8) as large, bench.start(Gpulot, 8) as usual:
        large.call_many([large.program, "reserve", "--pin", str(i % 8), "--begin", f"+{24 + i}h",
                         "--time", "1h"] for i in range(1000))
        for manager, count in (large, waiting), (usual, USUAL.waiting):
            manager.call_many(sleeper(manager, i) for i in range(count))
        for order in "fair", "quick":
            for manager in large, usual:
                (manager.folder / "gpulot.yaml").write_text(f"order: {order}")
                manager.call([manager.program, "status"])
            compare(f"{order}: hand-over", 7, functools.partial(gap_ahead_ms, bench), large, usual)
            compare(f"{order}: status", 7, lambda each: each.call([each.program, "status"]),
                    large, usual)


def add_history(manager: Gpulot, count: int) -> None:
    """Copies one job that ran, as members of arrays that ended a day ago. Then 100 more run."""
    manager.call([*manager.run, "true"])
    manager.call([manager.program, "daemon", "stop"])
    with contextlib.closing(sqlite3.connect(next(manager.folder.glob("**/store.db")))) as store:
        with store:
            store.execute(
                "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)"
                " INSERT INTO jobs (number, member, state, started_ms, ended_ms, exit_code, run)"
                " SELECT 2 + i / 1000, i % 1000, state, started_ms - ?2, ended_ms - ?2, 0, run"
                " FROM n, jobs WHERE number = 1", (count, DAY_MS))
            store.execute(
                "INSERT INTO submissions (number, owner, name, priority, foreground, request,"
                " terms, submitted_ms) SELECT j.number, owner, name, priority, 0, request, terms,"
                " submitted_ms - ? FROM jobs j, submissions WHERE j.member = 0", (DAY_MS,))
    manager.call_many([[*manager.run, "true"]] * 100)


def measure_history(bench: Bench) -> None:
    print("with 1000000 ended a day ago:")
    with bench.start(Gpulot, 8) as large, bench.start(Gpulot, 8) as usual:
        add_history(large, 1000000)
        add_history(usual, USUAL.ended)
        for commands in "usage --since 1h", "jobs", "status", "run -- true":
            compare(commands, 20, functools.partial(verbs, commands, {large: "", usual: ""}),
                    large, usual)


def cancel_running_ms(manager: Gpulot, count: int) -> float:
    array = manager.output([manager.program, "submit", "--share", "4G", "--array", f"1-{count}",
                            "sleep", "1h"]).strip()
    while manager.json("status")["running"] < count:
        time.sleep(0.1)
    time.sleep(1)
    began = time.perf_counter()
    manager.call([manager.program, "cancel", array])
    os.waitpid(manager.spawn([manager.program, "wait", array]), 0)
    return (time.perf_counter() - began) * 1000


def measure_cancel(bench: Bench) -> None:
    with bench.start(Gpulot, 64) as manager:
        many, few = in_turns(5, lambda: cancel_running_ms(manager, 200),
                             lambda: cancel_running_ms(manager, 20))
    report("cancel 200 running shares", "ms", many, "20", few)


def main() -> None:
    parts: dict[str, typing.Callable[[Bench], None]] = {
        "tenfold": lambda bench: measure_size(bench, TENFOLD),
        "backlog": lambda bench: measure_size(bench, USUAL._replace(waiting=options.waiting)),
        "reservations": lambda bench: measure_reservations(bench, options.waiting),
        "history": measure_history,
        "cancel": measure_cancel,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--waiting", type=int, default=100000, help="the size of the backlog")
    parser.add_argument("--folder", default=BUILD, help="where state is kept; use a real disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(pathlib.Path(folder))
        Gpulot.install(bench.fresh())
        for part in options.only:
            parts[part](bench)


if __name__ == "__main__":
    main()

"""Made-up clusters and pods, each unlike the published traces in one way."""
import csv
import pathlib
import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

POD_COUNT = 3000


class Node(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpu: int
    model: str
    gpu_memory_mib: int | None = None
    nvlink_group: int | None = None


class Pod(NamedTuple):
    cpu_milli: int
    memory_mib: int
    num_gpu: int
    gpu_milli: int
    gpu_spec: str = ""
    gpu_memory_mib: int | None = None


class Workload(NamedTuple):
    nodes: list[Node]
    draw_pod: Callable[[random.Random], Pod]


def pod(dice: random.Random, gpus: int, milli: int, cores: float = 9, spec: str = "",
        gpu_memory_mib: int | None = None) -> Pod:
    """A pod with about `cores` for each whole GPU, and 4 GiB for each core."""
    cpus = max(1, round(cores * gpus * milli / 1000 * dice.choice([0.5, 1, 1.5])))
    return Pod(cpus * 1000, cpus * 4096, gpus, milli, spec, gpu_memory_mib)


def two_dimensions(dice: random.Random) -> Pod:
    """Servers that want memory, batch jobs that want compute, and some that want both."""
    milli, gib = dice.choice([(100, 16), (200, 24), (150, 10), (600, 8), (700, 4), (400, 6),
                              (300, 12), (500, 20), (1000, 40)])
    return pod(dice, 1, milli, gpu_memory_mib=gib * 1024)


def unlike_sizes(dice: random.Random) -> Pod:
    gib = dice.choice([4, 6, 10, 10, 14, 14, 20, 30, 36, 60])
    if dice.random() < 0.3:
        return pod(dice, 1, 1000, gpu_memory_mib=gib * 1024)
    return pod(dice, 1, dice.choice([200, 300, 500]), gpu_memory_mib=gib * 1024)


def all_different(dice: random.Random) -> Pod:
    gpus = dice.choices([1, 2, 4, 8], [94, 3, 2, 1])[0]
    milli = dice.randint(30, 950) if gpus == 1 and dice.random() < 0.7 else 1000
    cpu_milli = round(gpus * milli * dice.uniform(3, 17))
    return Pod(cpu_milli, round(cpu_milli * dice.uniform(1.5, 6)), gpus, milli)


def small_shares(dice: random.Random) -> Pod:
    return pod(dice, 1, dice.choice([125, 143, 250, 286, 333, 429, 571, 667]))


def gangs(dice: random.Random) -> Pod:
    gpus = dice.choices([1, 2, 4, 8], [60, 15, 15, 10])[0]
    return pod(dice, gpus, dice.choice([300, 600, 1000]) if gpus == 1 else 1000, cores=7)


def short_of_ram(dice: random.Random) -> Pod:
    milli = dice.choice([250, 400, 700, 1000, 1000])
    return Pod(2000, round(milli * dice.choice([12, 24, 48, 120])), 1, milli)


def short_of_cpu(dice: random.Random) -> Pod:
    if dice.random() < 0.2:
        return Pod(dice.choice([2000, 8000, 16000]), 8192, 0, 0)
    return pod(dice, 1, dice.choice([300, 450, 1000, 1000]), cores=dice.choice([6, 14]))


def picky(dice: random.Random) -> Pod:
    spec = dice.choices(["", "A", "B", "B|C", "A|C"], [55, 10, 15, 10, 10])[0]
    return pod(dice, 1, dice.choice([200, 350, 550, 750, 1000, 1000]), spec=spec)


EIGHTS = [Node(96000, 393216, 8, "A")] * 100
MIXED = EIGHTS[:60] + [Node(64000, 262144, 4, "B")] * 40 + [Node(16000, 131072, 2, "C")] * 80
WORKLOADS = {
    "two-dimensions": Workload([Node(96000, 393216, 8, "A", 40960)] * 100, two_dimensions),
    "unlike-sizes": Workload([Node(64000, 262144, 4, f"G{gib}", gib * 1024)
                              for gib in (16, 24, 40, 80) for _ in range(50)], unlike_sizes),
    "all-different": Workload(MIXED, all_different),
    "small-shares": Workload(MIXED, small_shares),
    "linked-gangs": Workload([Node(96000, 393216, 8, "A", None, group)
                              for group in (2, 4, 8) for _ in range(50)], gangs),
    "short-of-ram": Workload(MIXED, short_of_ram),
    "short-of-cpu": Workload(MIXED, short_of_cpu),
    "picky": Workload(MIXED, picky),
}


def write_table(path: pathlib.Path, header: list[str], rows: Iterable[Node | Pod]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([f"{path.stem}-{number}", *row] for number, row in enumerate(rows))


def write(name: str, folder: pathlib.Path) -> tuple[pathlib.Path, pathlib.Path]:
    """Writes a workload's nodes and pods, the same each time, and gives the two paths."""
    workload, dice = WORKLOADS[name], random.Random(name)
    nodes, pods = folder / f"{name}-nodes.csv", folder / f"{name}.csv"
    write_table(nodes, ["sn", *Node._fields], workload.nodes)
    write_table(pods, ["name", *Pod._fields], (workload.draw_pod(dice) for _ in range(POD_COUNT)))
    return nodes, pods

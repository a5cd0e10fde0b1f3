#!/usr/bin/python3
"""Measures what gpulot-nomad keeps resident, and the CPU that it uses, under a real Nomad agent.

Needs root, a build, and GPULOT_PEERS: an environment of scripts/packages/conda.txt.
"""
import argparse
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("GPULOT_BUILD", ROOT / "build"))
RIG = ROOT / "tests" / "rigs" / "nomad.sh"


def prepare(folder: pathlib.Path, machine: pathlib.Path, nomad: pathlib.Path) -> None:
    """Copies, since the rig runs the agent as nobody."""
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, folder / part)
    shutil.copy(machine, folder / "machine.json")
    shutil.copy(nomad, folder / "nomad")
    words = [f"GPULOT_SIMULATE={folder}/machine.json", f"GPULOT_CLAIMS={folder}/rig/state/claims",
             f"{folder}/bin/gpulot-nomad"]
    wrapper = folder / "plugins" / "gpulot-nomad"
    wrapper.parent.mkdir()
    wrapper.write_text(f"#!/bin/sh\nexec env {shlex.join(words)}\n")
    wrapper.chmod(0o755)
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)


def running(program: pathlib.Path) -> list[pathlib.Path]:
    found = []
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").readlink() == program:
                found.append(process)
        except OSError:
            pass
    return found


def status(process: pathlib.Path, key: str) -> str:
    lines = (process / "status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))


def cpu_seconds(processes: list[pathlib.Path]) -> float:
    return sum(int((process / "schedstat").read_text().split()[0]) for process in processes) / 1e9


def measure(processes: list[pathlib.Path], seconds: int) -> None:
    before = cpu_seconds(processes)
    time.sleep(seconds)
    peaks = [(status(process, "Name"), int(status(process, "VmHWM"))) for process in processes]
    for name, kib in [*peaks, ("together", sum(kib for _, kib in peaks))]:
        print(f"{name:<14}{kib / 1024:5.1f} MiB resident at the peak")
    print(f"{(cpu_seconds(processes) - before) / seconds:.2%} of one core over {seconds} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", type=pathlib.Path, default=ROOT / "machines/eight-h100.json")
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    if "GPULOT_PEERS" not in os.environ:
        parser.error("GPULOT_PEERS is not set")
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="gpulot-bench-") as name:
        folder = pathlib.Path(name).resolve()
        prepare(folder, arguments.machine, pathlib.Path(os.environ["GPULOT_PEERS"], "bin/nomad"))
        try:
            subprocess.run([RIG, "up", folder / "rig", folder / "plugins"], check=True,
                           env={**os.environ, "NOMAD_BIN": str(folder / "nomad")})
            processes = running(folder / "bin" / "gpulot-nomad")
            if len(processes) != 2:
                sys.exit(f"expected the plugin and its probe, but found {len(processes)} processes")
            measure(processes, arguments.seconds)
        finally:
            subprocess.run([RIG, "down", folder / "rig"], check=True)


if __name__ == "__main__":
    main()

"""The job managers that bench/speed.py compares, behind one interface."""
import concurrent.futures
import json
import os
import pathlib
import shutil
import subprocess
import time
import typing

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("GPULOT_BUILD", ROOT / "build"))


class Manager:
    """A manager with `slots` cards or slots, whose state is in `folder`."""

    name: str
    run: list[str]
    submit: list[str]

    def __init__(self, folder: pathlib.Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}

    def spawn(self, argv: list[str]) -> int:
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
        return os.posix_spawn(argv[0], argv, self.env, file_actions=quiet)

    def call(self, argv: list[str]) -> float:
        """Runs a command, and returns the milliseconds that it took."""
        began = time.perf_counter()
        status = os.waitpid(self.spawn(argv), 0)[1]
        if status:
            raise SystemExit(f"{argv} failed with wait status {status}")
        return (time.perf_counter() - began) * 1000

    def output(self, argv: list[str]) -> str:
        return subprocess.run(argv, env=self.env, check=True, capture_output=True, text=True).stdout

    def call_many(self, commands: typing.Iterable[list[str]]) -> None:
        with concurrent.futures.ThreadPoolExecutor(4) as loops:
            list(loops.map(self.call, commands))

    def close(self) -> None:
        raise NotImplementedError


class Gpulot(Manager):
    name = "gpulot"
    prefix = BUILD

    @classmethod
    def install(cls, prefix: pathlib.Path) -> None:
        """From now on it is timed as installed, which its rivals are."""
        subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix, "--component", "core"],
                       check=True, stdout=subprocess.DEVNULL)
        cls.prefix = prefix

    def __init__(self, folder: pathlib.Path, slots: int, **keys: object) -> None:
        """`keys` are added to its machine file."""
        super().__init__(folder)
        machine = {**json.loads((ROOT / "machines/eight-h100.json").read_text()), **keys}
        models = machine["gpus"]
        machine["gpus"] = [
            {**models[i % len(models)], "uuid": f"GPU-{i:08x}-1111-2222-3333-444444444444",
             "minor": i, "pci_bus_id": f"00000000:{i + 1:02X}:00.0"} for i in range(slots)]
        (folder / "machine.json").write_text(json.dumps(machine))
        self.env.update(GPULOT_HOME=str(folder), GPULOT_SIMULATE=str(folder / "machine.json"),
                        GPULOT_CLAIMS=str(folder / "claims"))
        self.program = str(self.prefix / "bin/gpulot")
        self.run, self.submit = [self.program, "run", "--"], [self.program, "submit", "--"]
        commands = self.output([self.program, "slurm", "path"]).strip()
        self.with_sbatch = ["/usr/bin/env", f"PATH={commands}:{self.env['PATH']}"]
        self.call([self.program, "gpus"])

    def json(self, *words: str) -> typing.Any:
        return json.loads(self.output([self.program, *words, "--json"]))

    def resident_mib(self, field: str = "VmRSS") -> float:
        """Of the daemon and all its children."""
        pid = self.json("daemon", "status")["pid"]
        children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        statuses = [pathlib.Path(f"/proc/{each}/status").read_text() for each in [pid, *children]]
        return sum(int(status.split(f"{field}:")[1].split()[0]) for status in statuses) / 1024

    def close(self) -> None:
        self.call([self.program, "cancel", "--all"])
        os.waitpid(self.spawn([self.program, "wait", "--all"]), 0)
        self.call([self.program, "daemon", "stop"])


class TaskSpooler(Manager):
    name = "task-spooler"

    def __init__(self, folder: pathlib.Path, slots: int) -> None:
        super().__init__(folder)
        self.program = shutil.which("tsp") or "tsp"
        self.env.update(TS_SOCKET=str(folder / "socket"), TMPDIR=str(folder))
        self.run, self.submit = [self.program, "-f", "-n"], [self.program, "-n"]
        self.call([self.program, "-S", str(slots)])

    def close(self) -> None:
        self.call([self.program, "-K"])


class Slurm(Manager):
    """Tuned, and sealed in a network namespace by the rig."""

    name = "Slurm"
    rig = str(ROOT / "tests/rigs/slurm.sh")

    def __init__(self, folder: pathlib.Path, slots: int) -> None:
        super().__init__(folder)
        subprocess.run([self.rig, "up", folder, "tuned"], check=True,
                       env={**os.environ, "GPUS": str(slots)})
        enter = str(folder / "run")
        self.run = [enter, "srun", "--gres=gpu:1"]
        self.with_sbatch = [enter]

    def close(self) -> None:
        subprocess.run([self.rig, "down", self.folder], check=True)

"""Drives the real programs against simulated machines."""
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time
import uuid

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("GPULOT_BUILD", ROOT / "build")).resolve()
DEADLINE_S = 60
CGROUPS = pathlib.Path("/sys/fs/cgroup")
ENDED = {"done", "failed", "cancelled", "timeout", "lost"}
# A user with no account, for tests that must not be root.
ORDINARY_UID = 54321


def until(condition, what=None, timeout_s=DEADLINE_S, pause_s=0.01):
    """Waits for a true value from `condition`, and returns it."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause_s)
    return value


def state_of(pid):
    """The process's letter in ps, or None if it has gone."""
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def alive(pid):
    return state_of(pid) not in ("Z", "X", None)


def environment_of(pid):
    """The process's NAME=VALUE entries. It waits out an exec, during which they read as empty."""
    def read():
        try:
            if block := pathlib.Path(f"/proc/{pid}/environ").read_bytes():
                return block.split(b"\0")
            fields = pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return [b""]
        size, code_start, start, end = (int(fields[number - 3]) for number in (23, 26, 50, 51))
        in_exec = size and not code_start and fields[0] in (b"R", b"D")
        return None if in_exec or start != end else [b""]
    return until(read, f"process {pid} to finish its exec", pause_s=0.001)


def name_of(pid):
    """The first 15 bytes of the program's name, or None if the process has gone."""
    try:
        return pathlib.Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def remove_cgroups(state_folder):
    key = 0xcbf29ce484222325
    for byte in state_folder.encode():
        key = (key ^ byte) * 0x100000001b3 % 2 ** 64
    name = f"gpulot-{key:016x}"
    for root in {path.resolve() for path in [*CGROUPS.glob(name), *CGROUPS.glob(f"*/{name}")]}:
        for folder in [*(path for path in root.iterdir() if path.is_dir()), root]:
            until(lambda: subprocess.run(["rmdir", folder], capture_output=True).returncode == 0)


def machine(name):
    return json.loads((ROOT / "machines" / f"{name}.json").read_text())


def cards(count, name="NVIDIA RTX A5000", memory_mib=24564, **more):
    """A machine of like cards."""
    gpus = [{"uuid": f"GPU-{i:08x}-1111-2222-3333-444444444444", "name": name, "minor": i,
             "pci_bus_id": f"00000000:{i + 1:02X}:00.0", "memory_mib": memory_mib,
             "compute_capability": "8.6", **more} for i in range(count)]
    return {"driver_version": "580.65.06", "cuda_version": "13.0", "cpus": 32,
            "ram_mib": 262144, "gpus": gpus}


class Lab:
    """Owns a scratch folder, and every process that carries its mark in the environment."""

    def __init__(self):
        self.path = pathlib.Path(tempfile.mkdtemp(prefix="gpulot-test-"))
        self.path.chmod(0o1777)
        self.mark = uuid.uuid4().hex
        self.children = []
        self.undo = []
        self.count = 0

    def fresh(self, stem):
        self.count += 1
        return self.path / f"{stem}{self.count}"

    def host(self, description, uid=None, config=None):
        """A private daemon's world. `description` is the name of one of machines/, a machine as a
        dict, a file's bytes, or the path of a file to use in place."""
        if isinstance(description, pathlib.Path):
            return Host(self, description, uid, config)
        if isinstance(description, str):
            description = machine(description)
        if isinstance(description, dict):
            description = json.dumps(description).encode()
        file = self.fresh("machine")
        file.write_bytes(description)
        file.chmod(0o644)
        return Host(self, file, uid, config)

    def ordinary_host(self, description, **more):
        """As `host`, but never root."""
        return self.host(description, uid=ORDINARY_UID if os.geteuid() == 0 else None, **more)

    def public_build(self):
        """The programs where other users can run them, wherever the checkout lies."""
        copy = self.path / "build"
        if not copy.exists():
            for part in ("bin", "lib"):
                shutil.copytree(BUILD / part, copy / part, symlinks=True)
            subprocess.run(["chmod", "-R", "a+rX", copy], check=True)
        return copy

    def processes(self):
        """Lists again until no pid is new, since a process can fork and exit under one listing."""
        mark = f"TEST_LAB={self.mark}".encode()
        found, seen = [], set()
        while new := {int(name) for name in os.listdir("/proc") if name.isdigit()} - seen:
            found += [pid for pid in sorted(new) if mark in environment_of(pid)]
            seen |= new
        return found

    def kill_all(self):
        """Ends every process of this lab, as a power cut would: none sees another die."""
        def none_left():
            pids = self.processes()
            for signum in (signal.SIGSTOP, signal.SIGKILL):
                for pid in pids:
                    try:
                        os.kill(pid, signum)
                    except ProcessLookupError:
                        pass
            return not pids
        until(none_left)

    def close(self):
        self.kill_all()
        for child in self.children:
            with child:
                child.kill()
        for undo in reversed(self.undo):
            undo()
        # The leak check writes this line, and no finding, if its process is killed meanwhile.
        killed = re.compile(r"==\d+==Unable to get registers from thread \d+\.\n")
        reports = [text for report in self.path.glob("sanitizer.*")
                   if (text := killed.sub("", report.read_text()))]
        shutil.rmtree(self.path)
        assert not reports, "\n".join(reports)


class Host:
    """One user's view of one simulated machine."""

    def __init__(self, lab, file, uid=None, config=None):
        self.lab, self.file, self.uid = lab, file, uid
        self.build = BUILD if uid is None else lab.public_build()
        self.home = lab.fresh("home")
        self.home.mkdir()
        if uid is not None:
            os.chown(self.home, uid, uid)
        if config is not None:
            (self.home / "gpulot.yaml").write_text(config)
        self.env = {
            "PATH": f"{self.build / 'bin'}:/usr/bin:/bin", "HOME": str(self.home),
            "GPULOT_HOME": str(self.home), "GPULOT_SIMULATE": str(file), "GPULOT_NODE": "box",
            "GPULOT_CLAIMS": str(lab.path / "claims"), "GPULOT_RUNTIME_DIR": str(lab.path),
            "TEST_LAB": lab.mark, "ASAN_OPTIONS": f"log_path={lab.path}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={lab.path}/sanitizer:print_stacktrace=1",
        }

    def start(self, *args, env=None, program="gpulot", **options):
        """Starts a program and returns at once. In `env`, None unsets."""
        merged = {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "text": True, "cwd": self.home}
        if self.uid is not None:
            defaults.update(user=self.uid, group=self.uid, extra_groups=[])
        words = [arg if isinstance(arg, bytes) else str(arg) for arg in args]
        child = self.spawn([self.build / "bin" / program, *words], env=merged,
                           **{**defaults, **options})
        self.lab.children.append(child)
        return child

    def spawn(self, command, **options):
        return subprocess.Popen(command, **options)

    def call(self, *args, status=0, input=None, **options):
        """Runs a program to its end, and checks its exit status unless `status` is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        child = self.start(*args, **options)
        out, err = child.communicate(input, timeout=DEADLINE_S)
        self.lab.children.remove(child)
        assert status in (None, child.returncode), f"{args}: exit {child.returncode}\n{out}{err}"
        return subprocess.CompletedProcess(args, child.returncode, out, err)

    def json(self, *args, **options):
        return json.loads(self.call(*args, "--json", **options).stdout)

    def job_env(self, *flags, **options):
        """The environment of a job that is run with these flags."""
        out = self.call("run", *flags, "--", "env", "-0", **options).stdout
        return dict(item.split("=", 1) for item in out.split("\0") if item)

    def granted(self, *flags, **options):
        """The indexes of the cards that a job with these flags gets."""
        return self.indexes(self.job_env(*flags, **options)["GPULOT_GPUS"].split(","))

    def indexes(self, uuids):
        known = [gpu["uuid"] for gpu in json.loads(self.file.read_text())["gpus"]]
        return sorted(known.index(uuid) for uuid in uuids if uuid)

    def refusal(self, *flags, **options):
        return self.call("run", *flags, "--", "true", status=125, **options).stderr

    def edit(self, change):
        """Calls `change` on the machine, and saves it."""
        description = json.loads(self.file.read_text())
        change(description)
        draft = self.lab.fresh("draft")
        draft.write_text(json.dumps(description))
        draft.chmod(0o644)
        draft.rename(self.file)

    def edit_card(self, index, **keys):
        self.edit(lambda description: description["gpus"][index].update(keys))

    def submit(self, *args, **options):
        return self.call("submit", *args, **options).stdout.strip()

    def show(self, job):
        return self.json("show", job)

    def state(self, job):
        return self.show(job)["state"]

    def await_state(self, job, *states):
        until(lambda: self.state(job) in states, f"job {job} to be {states}")
        return self.show(job)

    def daemon_pid(self):
        return self.json("daemon", "status")["pid"]

    def kill_daemon(self):
        pid = self.daemon_pid()
        os.kill(pid, signal.SIGKILL)
        until(lambda: not alive(pid))

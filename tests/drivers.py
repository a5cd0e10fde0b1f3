"""Libraries for tests to load: stand-ins that they build, and the simulator in other programs."""
import re
import subprocess

from harness import ROOT, alive


def build_stand_in(folder, source, library, *options):
    """Compiles tests/e2e/stand_ins/`source` into `folder`, and gives the folder."""
    folder.mkdir(exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", *options, "-o", folder / library,
                    ROOT / "tests" / "e2e" / "stand_ins" / source], check=True)
    return folder


def build_cuda(folder, *options):
    """The stand-in CUDA driver, with memory. Like NVIDIA's, it binds its own calls to itself."""
    return build_stand_in(folder, "cuda.c", "libcuda.so.1", "-O1", "-D_GNU_SOURCE",
                          f"-I{ROOT / 'src'}", "-Wl,-soname,libcuda.so.1,-Bsymbolic", *options,
                          ROOT / "tests" / "e2e" / "stand_ins" / "cuda_memory.c")


def simulator_env(host):
    """The variables under which a program that is not ours finds the simulator as its NVML."""
    env = {"LD_LIBRARY_PATH": str(host.build / "lib")}
    needed = subprocess.run(["ldd", host.build / "lib" / "libnvidia-ml.so.1"], check=True,
                            capture_output=True, text=True).stdout
    # A sanitizer's runtime must be a process's first library, and Python leaks by design.
    if runtime := re.search(r"/\S*libasan\S*", needed):
        env["LD_PRELOAD"] = runtime[0]
        env["ASAN_OPTIONS"] = host.env["ASAN_OPTIONS"] + ":detect_leaks=0"
    return env


class CallLog:
    """The NVML calls that are made on a simulated machine. Give `machine` to the lab."""

    def __init__(self, lab, description):
        self.path = lab.fresh("calls")
        self.path.touch()
        self.path.chmod(0o666)
        self.machine = {**description, "call_log": str(self.path)}
        self.skipped = 0

    def all(self):
        """(pid, function, card) of each."""
        return [line.split() for line in self.path.read_text().split("\n")[:-1]]

    def forget(self):
        self.skipped = len(self.all())

    def cards_asked(self, part):
        """The card of each call since `forget` that has `part` in its name."""
        return [card for _, name, card in self.all()[self.skipped:] if part in name]

    def clients(self):
        """The processes that have NVML open, any of which would block a reset."""
        open_ = {int(pid): name != "nvmlShutdown" for pid, name, _ in self.all()}
        return [pid for pid, is_open in open_.items() if is_open and alive(pid)]

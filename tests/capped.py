"""Runs Python under the cap, on the stand-in driver and with tests/cuda_caller.py imported."""
import sys
import textwrap

from drivers import build_cuda, build_stand_in
from harness import BUILD, DEADLINE_S, ROOT, cards

LIBRARY = BUILD / "lib" / "libgpulot-cap.so"
UUIDS = [gpu["uuid"] for gpu in cards(2)["gpus"]]


def build_callers(folder):
    """The driver, and the libraries that stand around it."""
    build_cuda(folder)
    build_stand_in(folder, "linked.c", "liblinked.so", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}",
                   "-Wl,--no-as-needed", folder / "libcuda.so.1")
    return build_stand_in(folder, "tracer.c", "libtracer.so", "-D_GNU_SOURCE")


def driver_env(folder):
    return {"LD_LIBRARY_PATH": str(folder), "STAND_IN_FOLDER": str(folder),
            "STAND_IN_CARDS": ",".join(UUIDS), "PYTHONPATH": str(ROOT / "tests"),
            "PYTHONDONTWRITEBYTECODE": "1"}


def python(code):
    return [sys.executable, "-uc", f"from cuda_caller import *\n{textwrap.dedent(code)}"]


class Capped:
    """Processes that share 1 GiB of the first of two cards, with no daemon."""

    def __init__(self, lab, folder):
        self.host = lab.host(cards(2))
        self.account = lab.fresh("account")
        self.env = {**driver_env(folder), "CUDA_VISIBLE_DEVICES": "0,1", "LD_PRELOAD": str(LIBRARY),
                    "GPULOT_CAP": f"{UUIDS[0]}:1024:{self.account}"}

    def start(self, code, env=None, **options):
        program, *words = python(code)
        return self.host.start(*words, program=program, env={**self.env, **(env or {})}, **options)

    def run(self, code, complains=False, **env):
        """Gives what it wrote to standard error, which must be nothing unless it `complains`."""
        child = self.start(code, env)
        errors = child.communicate(timeout=DEADLINE_S)[1]
        assert child.returncode == 0 and bool(errors) == complains, errors
        return errors

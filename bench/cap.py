"""Times CUDA calls with the cap and without, by turns. Exits 1 if the cap costs too much."""
import contextlib
import pathlib
import statistics
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parent.parent
UUID = "GPU-00000000-1111-2222-3333-444444444444"
ROUNDS = 15
OTHER_PROCESSES = 7
ALLOCATION_TARGET_NS = 1000
# A launch is the same function either way, so this only allows for the clock's noise.
LAUNCH_TARGET_NS = 1


def build(folder: pathlib.Path) -> pathlib.Path:
    stand_ins = ROOT / "tests" / "e2e" / "stand_ins"
    compiler = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}"]
    driver, program = folder / "libcuda.so.1", folder / "calls"
    subprocess.run([*compiler, "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", driver,
                    stand_ins / "cuda.c", stand_ins / "cuda_memory.c"], check=True)
    subprocess.run([*compiler, "-o", program, ROOT / "bench" / "cap_calls.c", driver], check=True)
    return program


def measure(program: pathlib.Path, env: dict[str, str]) -> dict[str, float]:
    lines = subprocess.check_output([program], env=env, text=True).splitlines()
    return {title: float(ns) for title, ns in (line.split("\t") for line in lines)}


def main() -> int:
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        program = build(folder)
        bare = {"STAND_IN_CARDS": UUID, "CUDA_VISIBLE_DEVICES": "0"}
        capped = {**bare, "LD_PRELOAD": str(ROOT / "build" / "lib" / "libgpulot-cap.so"),
                  "GPULOT_CAP": f"{UUID}:10240:{folder}/account"}
        for _ in range(OTHER_PROCESSES):
            other = stack.enter_context(subprocess.Popen(
                [program, "hold"], env=capped, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            if not other.stdout or not other.stdout.readline() or not list(folder.glob("account")):
                sys.exit("the cap is not in force")
        rounds = [(measure(program, bare), measure(program, capped)) for _ in range(ROUNDS)]
    missed = False
    print(f"{'ns':30}{'without':>9}{'with':>9}{'added':>9}")
    for title in rounds[0][0]:
        without, within = (statistics.median(pair[i][title] for pair in rounds) for i in (0, 1))
        target = LAUNCH_TARGET_NS if "Launch" in title else ALLOCATION_TARGET_NS
        missed = missed or within - without >= target
        print(f"{title:30}{without:9.1f}{within:9.1f}{within - without:9.1f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Each limit of docs/limits.md works when it is reached, and is refused in words when passed.

The programs, and the daemon that they start, have 256 MiB of address space and a few seconds of
processor time. Sanitizers need more of both, so under them there is no cap.
"""
import json
import resource

import pytest

from harness import BUILD, cards
from messages import exchange

KIB, MIB = 1 << 10, 1 << 20
SANITIZED = "GPULOT_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def cap():
    # The kernel allows arguments and variables a quarter of the stack's limit.
    resource.setrlimit(resource.RLIMIT_STACK, (24 * MIB, 24 * MIB))
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.fixture
def host(lab):
    # On a busy machine, reading the largest machine file must not pass for a driver's hang.
    return lab.host("a100-40g", config="probe_deadline: 1m")


def call(host, *args, status=None, **options):
    return host.call(*args, status=status, preexec_fn=cap, **options)


def saved(host, text):
    file = host.lab.fresh("file")
    file.write_text(text)
    return file


def padded(text, size, filler="#" * 99 + "\n"):
    return (text + filler * (size // len(filler) + 1))[:size]


def submit(host, *flags):
    return call(host, "submit", "--dry-run", *flags, "--", "true")


def sweep(host, text):
    return call(host, "submit", "--dry-run", "--each", saved(host, text))


def qsub(host, text):
    return call(host, "-h", saved(host, text), program="../lib/gpulot/pbs/qsub")


def check(host, text):
    return call(host, "pbs", "check", saved(host, text))


def settings(host, text):
    (host.home / "gpulot.yaml").write_text(text)
    return submit(host)


def machine(host, description):
    host.file.write_text(description if isinstance(description, str) else json.dumps(description))
    return call(host, "gpus")


def xml(inside):
    return f"<nvidia_smi_log>{inside}</nvidia_smi_log>"


NODES = "sn,cpu_milli,memory_mib,gpu,model\n"
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,1000\n"


def replay(host, nodes):
    return call(host, "replay", "--in-order", "--pods", saved(host, PODS), "--nodes",
                saved(host, NODES + nodes))


def dependencies(host, count):
    job = call(host, "submit", "true", status=0).stdout.strip()
    return submit(host, *["--after-any", job] * count)


def wait(host, count):
    job = call(host, "submit", "true", status=0).stdout.strip()
    return call(host, "wait", *[job] * count)


def options(count):
    return "#PBS -h -v " + ",".join(f"V{i}=1" for i in range(count - 2)) + " -N a\ntrue\n"


# The limit, how to ask for a given amount, and words of the refusal.
LIMITS = {
    "name": (256, lambda h, n: submit(h, "--name", "a" * n), "longer than 256 bytes"),
    "dependencies": (10000, dependencies, "more than 10000 dependencies"),
    "ids to wait for": (100000, wait, "more than 100000 ids"),
    "array": (100000, lambda h, n: call(h, "submit", "--array", f"1-{n}", "--max-running", 1,
                                        "sleep", 600), "at most 100000 members"),
    "sweep commands": (100000, lambda h, n: sweep(h, ("true " + "a" * 115 + "\n") * n),
                       "more than 100000 commands"),
    "sweep line": (128 * KIB - 1, lambda h, n: sweep(h, "a" * n), "longer than 131071 bytes"),
    "sweep file": (12 * MIB, lambda h, n: sweep(h, padded("true\n", n)), "limit of 12 MiB"),
    "flag": (8192, lambda h, n: submit(h, "--model", "a100,".ljust(n, "a")), "than 8192 bytes"),
    "models": (256, lambda h, n: submit(h, "--model", ",".join(["a100"] * n)), "than 256 items"),
    "constraints": (64, lambda h, n: submit(h, *["--where", "name regexp A|[a-z]{250}"] * n),
                    "more than 64 of --where"),
    "constraint": (4096, lambda h, n: submit(h, "--where", "name != ".ljust(n, "a")),
                   "at most 4096 bytes"),
    "pattern nesting": (8, lambda h, n: submit(h, "--where", f"name regexp {'(' * n}A{')' * n}"),
                        "8 nested groups"),
    "script": (4 * MIB, lambda h, n: qsub(h, padded("true\n", n)), "limit of 4 MiB"),
    "directives": (256 * KIB, lambda h, n: qsub(h, "#PBS" + " -l ncpus=1".ljust(n, ",") + "\ntrue"),
                   "longer than 256 KiB"),
    "options": (2000, lambda h, n: qsub(h, options(n)), "more than 2000 options"),
    "specs": (64, lambda h, n: check(h, "#PBS -l nodes=1" + "+1" * (n - 1)), "more than 64 parts"),
    "tasks": (65536, lambda h, n: check(h, f"#PBS -l procs={n}"), "65536"),
    "settings file": (MIB, lambda h, n: settings(h, padded("", n)), "limit of 1 MiB"),
    "settings values": (100000, lambda h, n: settings(h, f"ignored_xids: [{'1,' * (n - 2)}]"),
                        "limit of 100000 values"),
    "machine file": (16 * MIB, lambda h, n: machine(h, json.dumps(cards(1)).ljust(n)),
                     "limit of 16 MiB"),
    "machine values": (500000, lambda h, n: machine(
        h, {"description": [0] * (n - 6), "gpus": [{"uuid": "GPU-a", "name": "T4"}]}),
        "limit of 500000 JSON values"),
    "machine element": (MIB, lambda h, n: machine(h, xml(f"<a>{'a' * n}</a>")), "1048576 bytes"),
    "cards": (64, lambda h, n: machine(h, cards(n)), "limit of 64 cards"),
    "slices": (16, lambda h, n: machine(h, cards(1, mig=["1g.1gb"] * n)), "limit of 16 MIG"),
    "processes": (4096, lambda h, n: machine(h, cards(1, processes=[{"pid": 7}] * n)),
                  "limit of 4096 processes"),
    "trace columns": (1024, lambda h, n: replay(h, "n,1,1,1" + "," * (n - 4)), "than 1024 cells"),
    "trace models": (1000, lambda h, n: replay(h, "".join(f"{i},1,1,1,m{i}\n" for i in range(n))),
                     "more than 1000 GPU models"),
    "trace file": (100 * MIB, lambda h, n: replay(
        h, padded("n,1,1,1\n", n - len(NODES), " " * 9999 + "\n")), "limit of 100 MiB"),
}


def check_refused(result, words):
    assert result.returncode in (1, 2) and words in result.stdout + result.stderr, result.stderr


@pytest.mark.parametrize("name", LIMITS)
def test_at_a_limit_and_past_it(host, name):
    limit, ask, words = LIMITS[name]
    result = ask(host, limit)
    assert result.returncode == 0, result.stdout[:2000] + result.stderr
    check_refused(ask(host, limit + 1), words)


@pytest.mark.parametrize("name, amount", [
    ("array", 2 ** 31 - 1), ("constraints", 60000), ("pattern nesting", 2000),
    ("directives", 4 * MIB - 100), ("settings values", 500000), ("machine values", 5000000)])
def test_far_past_a_limit(host, name, amount):
    _, ask, words = LIMITS[name]
    check_refused(ask(host, amount), words)


@pytest.mark.parametrize("words", [
    "submit --each /dev/zero", "pbs check /dev/zero", "replay --nodes /dev/zero --pods /dev/zero"])
def test_a_file_with_no_end(host, words):
    check_refused(call(host, *words.split()), "larger than the limit of")


def test_nesting(host):
    def lists(depth):
        return "[" * depth + "]" * depth

    # No key takes so many lists, so at the limit the complaint is of the value.
    check_refused(settings(host, f"ignored_xids: {lists(32)}"), "expected a single value")
    for depth in (33, 500000):
        check_refused(settings(host, f"ignored_xids: {lists(depth)}"), "deeper than 32 levels")
    assert settings(host, "probe_deadline: 1m").returncode == 0

    assert machine(host, f'{{"gpus": [], "description": {lists(2047)}}}').returncode == 0
    check_refused(machine(host, f'{{"gpus": [], "description": {lists(2048)}}}'), "depth")
    assert machine(host, xml("<a>" * 504 + "</a>" * 504)).returncode == 0
    for depth in (505, 1000000):
        check_refused(machine(host, xml("<a>" * depth + "</a>" * depth)), "nested too deeply")


def test_an_entity_that_expands_without_end(host):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    document = f'<!DOCTYPE a [<!ENTITY e0 "{"a" * 100}">{entities}]>' + xml("<a>&e12;</a>")
    check_refused(machine(host, document), "limit")


@pytest.mark.parametrize("what, words", [
    ("command", "the command is longer than 4 MiB"),
    ("environment", "the environment is larger than 4 MiB")])
def test_a_command_and_its_environment(host, what, words):
    call(host, "daemon", "start", status=0)

    def ask(size):
        pieces = ["a" * (32 * KIB)] * (size // (32 * KIB))
        env = {f"V{i}": piece for i, piece in enumerate(pieces)} if what == "environment" else {}
        return call(host, "submit", "--", "sh", "-c", 'echo "$V126${127}"', "sh",
                    *([] if env else pieces), env=env)

    job = ask(4 * MIB - 1).stdout.strip()
    host.call("wait", job)
    assert host.call("logs", job).stdout == "a" * (32 * KIB) + "\n"
    check_refused(ask(4 * MIB), words)


def test_a_users_jobs(host):
    assert settings(host, "limits: {jobs: 1000}").returncode == 0
    array = ["submit", "--max-running", 1, "--array"]
    check_refused(call(host, *array, "1-1001", "true"), "the limit is 1000")
    call(host, *array, "1-1000", "sleep", 600, status=0)
    check_refused(call(host, "submit", "true"), "has 1000 jobs that have not ended")


def test_a_long_listing_is_printed_as_it_comes(host):
    call(host, "drain", status=0)
    count = 10000 if SANITIZED else 100000  # the length is for the cap on memory
    call(host, "submit", "--array", f"1-{count}", "true", status=0)
    assert len(call(host, "jobs", status=0).stdout.splitlines()) == count + 1
    assert call(host, "jobs", "--json", status=0).stdout.count('"state"') == count


def test_messages(host):
    call(host, "daemon", "start", status=0)
    pid = host.daemon_pid()
    plain = '{"api": 1, "op": "gpus"}'
    assert "gpus" in exchange(host, plain, 16 * MIB - len(plain))
    assert "limit of 16 MiB" in exchange(host, plain, 16 * MIB - len(plain) + 1)["error"]
    assert "gpus" in exchange(host, {"op": "gpus", "more": [0] * (500000 - 4)})
    for more in ([0] * (500000 - 3), [{}] * 4000000):
        assert "500000 JSON values" in exchange(host, {"op": "gpus", "more": more})["error"]
    assert "depth" in exchange(host, '{"more": ' + "[" * 400000)["error"]

    group = {"count": 1, "arrangement": "anywhere", "gpus": 1}
    job = {"op": "submit", "name": "a", "dry_run": True, "request": {"groups": [group]}}
    commas = "," * (15 * MIB)
    assert "is not an array" in exchange(host, {**job, "array": commas})["error"]
    masks = {"CUDA_VISIBLE_DEVICES": {"value": "0" + commas}}
    assert exchange(host, {**job, "masks": masks})["starts_now"]
    group["where"] = ["name set_contains a" + "," * 4000] * 60
    job["request"]["groups"] *= 64
    assert "more than 64 of --where" in exchange(host, job)["error"]
    assert host.daemon_pid() == pid

"""`gpulot slurm check`, and what it and `gpulot pbs check` say of a script's commands."""
import json
import re

import pytest

from harness import cards

KEYS = ["hosts", "tasks", "gpus_total", "cpus_total", "walltime_s", "array_members"]


@pytest.fixture
def host(lab):
    return lab.host(cards(2))


def check(host, *scripts, status=0, dialect="slurm"):
    paths = [host.lab.fresh("script") for _ in scripts]
    for path, script in zip(paths, scripts):
        path.write_text(script if script.startswith("#!") else f"#!/bin/sh\n{script}\n")
    return host.json(dialect, "check", *paths, status=status)["scripts"]


def test_directives_from_public_scripts(host, test_data):
    rows = [json.loads(line) for line in (test_data / "sbatch-directives.jsonl").open()]
    reports = check(host, *("\n".join([*row["lines"], "srun true"]) for row in rows))
    assert [{key: report[key] for key in KEYS} for report in reports] == \
        [row["expect"] for row in rows]


def test_the_report_has_its_keys_and_starts_no_daemon(host):
    (report,) = check(host, "#SBATCH -N3 --ntasks-per-node 2 -c4 --gpus-per-task=1 -t 1-0 -a 1-9:4")
    del report["path"]
    assert report == {"hosts": 3, "tasks": 6, "gpus_total": 6, "cpus_total": 24, "errors": [],
                      "walltime_s": 86400, "array_members": 3, "warnings": []}
    assert host.daemon_pid() is None


def test_what_slurm_refuses_is_refused_with_its_line(host):
    refused = ["--time=1h", "--time=1:00:00:00", "--mem=1.5G", "--workdir=/", "--cpus_per_task=2",
               "--mem=1G --mem-per-cpu=1G", "--gpus=1 -c2 --cpus-per-gpu=2", "--gpus-per-task=1",
               "--gres=gpu:1 for training", "--gres=mps:50", "-N0", "-a 5-1", "--signal=NOPE@5",
               "-d afterok:1?afterok:2", "--container=x", "-J 'open", "--gres=gpu:-1", "--mpi=pmix",
               "--nodelist=n[1-", "--nodelist=n[1-99999999]", "-n 99999999999999999999"]
    reports = check(host, *(f"#SBATCH {words}" for words in refused), status=1)
    assert [words for words, report in zip(refused, reports)
            if not report["errors"] or not report["errors"][0].startswith("line 2: ")] == []


def test_what_has_no_effect_is_named_with_its_line(host):
    ignored = ["--qos=high", "--hint=nomultithread", "--gres-flags=enforce-binding", "--tmp=10G",
               "--ntasks-per-socket=2", "--threads-per-core=1", "--licenses=x", "--mail-type=END"]
    for words, report in zip(ignored, check(host, *(f"#SBATCH {words}" for words in ignored))):
        (warning,) = report["warnings"]
        assert warning.startswith("line 2: ") and words.split("=")[0] in warning


@pytest.mark.parametrize("script, words", [
    ("true\n#SBATCH --gres=gpu:1", "line 3: .*first command"),
    ("#SBATCH -N2 -n1", "line 2: .*1 process"),
    ("#SBATCH --gres=gpu:2 --gpus-per-task=1 --ntasks-per-node=4", "line 2: .*needs 4 cards"),
    ("#SBATCH --gres=gpu:2 --ntasks-per-gpu=2 --ntasks-per-node=2", "line 2: .*makes 4 tasks"),
    ("#SBATCH --gres=gpu:0 --exclusive", "line 2: .*takes the nodes' cards"),
    ("#SBATCH -N2\nmpiexec -envall ./work", "line 3: .*CUDA_VISIBLE_DEVICES"),
    ("#PBS -l gpus=1", "line 2: .*#PBS"),
    ("#SBATCH -o $HOME/out", "line 2: .*no variable"),
    ("#SBATCH -t 9 --signal=USR1@60\ntrue", "line 2: .*B:"),
    ("srun --mpi=pmix ./a.out", "line 2: srun will fail: --mpi=pmix"),
    ("echo $SLURM_ARRAY_TASK_ID", r"line 2: .*does not get \$SLURM_ARRAY_TASK_ID"),
    ("cd $PBS_O_WORKDIR", r"line 2: .*does not get \$PBS_O_WORKDIR"),
    ("cd ${SCRATCH}/run", r"line 2: .*does not get \$SCRATCH"),
    ("true\nrm -rf $STAGE/*", r"line 3: .*\$STAGE.*rm would"),
    ("#SBATCH -p gpu", "line 2: .*asks for none"),
    ("python train.py --device cuda", "line 2: .*asks for none"),
    ("#!/opt/none/python\nprint(1)\n", "line 1: the script cannot start"),
    ("#!/usr/bin/env nonesuch\nx\n", "line 1: the script cannot start"),
    ("#SBATCH -N2\nssh other ./work", "line 3: what ssh starts is outside the job"),
])
def test_warnings(host, script, words):
    (report,) = check(host, script)
    assert [warning for warning in report["warnings"] if re.match(words, warning)], report


@pytest.mark.parametrize("dialect, script", [
    ("slurm", "#SBATCH -a 1-3 --gres=gpu:1\necho $SLURM_ARRAY_TASK_ID $SLURM_JOB_ID; nvidia-smi"),
    ("slurm", "srun sh -c 'echo $SLURM_STEP_ID'"),
    ("slurm", "#SBATCH --gres=none\nnvidia-smi"),
    *((dialect, script) for dialect in ("slurm", "pbs") for script in [
        "rm -rf $SCRATCHDIR/* $TMPDIR/* $PBS_JOBFS/* $SLURM_TMPDIR/*",
        "SCRATCH=/data; cd $SCRATCH", "cd ${SCRATCH:-/tmp}", "true # $SCRATCH on the GPU"]),
])
def test_sound_scripts_get_no_warning(host, dialect, script):
    assert check(host, script, dialect=dialect)[0]["warnings"] == []


def test_a_backslash_does_not_hide_the_next_directive(host):
    for report in check(host, "#SBATCH -t 10 # see C:\\data\\\n#SBATCH --gres=gpu:2",
                        "#SBATCH -t 10 \\\n#SBATCH --gres=gpu:2 "):
        assert (report["walltime_s"], report["gpus_total"]) == (600, 2)


def test_a_scratch_variable_of_the_user_s_own_is_not_replaced_in_silence(host):
    host.env["SCRATCHDIR"] = "/data"
    assert "removed at its end" in check(host, "cp result $SCRATCHDIR")[0]["warnings"][0]


def test_a_script_needs_an_interpreter_s_line(host):
    (host.home / "job").write_text("#SBATCH -N1\ntrue\n")
    assert "must start with #!" in host.call("slurm", "check", "job", status=1).stdout


def test_a_script_s_text_does_not_reach_the_terminal_as_codes(host):
    (host.home / "job").write_text("#!/bin/sh\n#SBATCH --\x1b[2J -t \x1b]0;x\x07\n")
    assert "\x1b" not in host.call("slurm", "check", "job", status=1).stdout


def test_sizes_have_limits(host):
    line = "#SBATCH --job-name=again\n"
    within, beyond = check(host, line * 9000, line * 20000, status=1)
    assert within["errors"] == [] and re.search("256 ?K|262144", beyond["errors"][0])

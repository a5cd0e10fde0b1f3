"""What a job is given, what it prints, and what its owner is warned of."""
import os
import socket

import pytest

from harness import cards, until
from system_daemon import Machine
from torque import Torque

BY_NAME = "echo one; echo two >/dev/stderr; echo three >/dev/stdout; echo four | tee /dev/fd/2"
ODD = {"BASH_FUNC_module%%": "() { echo loaded; }", "a.b-c": "x\ny"}


def output_of(host, *words, **options):
    job = host.submit(*words, **options)
    host.call("wait", job, status=None)
    return host.call("logs", job).stdout


def test_python_is_unbuffered_unless_its_owner_says_otherwise(lab):
    host = lab.host(cards(1))
    words = ["--time", "1s", "python3", "-c", "import time; print('step'); time.sleep(99)"]
    assert output_of(host, *words) == "step\n"
    assert output_of(host, *words, env={"PYTHONUNBUFFERED": ""}) == ""
    assert "PYTHONUNBUFFERED" not in host.job_env()


def test_writing_to_a_stream_by_name_truncates_nothing(lab):
    host = lab.host(cards(1))
    expected = "one\ntwo\nthree\nfour\nfour\n"
    assert output_of(host, "sh", "-c", BY_NAME) == expected
    (host.home / "out").write_text("before\n")
    assert output_of(host, "--output", "out", "sh", "-c", BY_NAME) == "before\n" + expected
    assert output_of(host, "--error", "err", "sh", "-c", BY_NAME) == "one\nthree\nfour\n"
    assert (host.home / "err").read_text() == "two\nfour\n"
    job = Torque(host).call("qsub", "-j", "oe", "-o", "pbs", input=BY_NAME).stdout.split(".")[0]
    host.call("wait", job)
    assert (host.home / "pbs").read_text() == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_same_under_the_system_daemon(lab):
    assert output_of(Machine(lab, cards(1)).one, "sh", "-c", BY_NAME).startswith("one\ntwo\nthree")


def test_all_is_written_by_the_time_that_the_job_has_ended(lab):
    host = lab.host(cards(1))
    assert output_of(host, "sh", "-c", "seq 500000; kill -9 $$").split()[-1] == "500000"


@pytest.mark.parametrize("text, lines, expected", [
    (r"a\n\r 1%%\r50%%\r99%%", 1, b"99%"), (r"a\n\r1\r2\r\nb\r\n", 2, b"2\r\nb\r\n"),
    (r"1\r2\n\n3\r4\r", 9, b"2\n\n4\r"), (r"a\nb\n", 0, b"")])
def test_a_tail_shows_a_progress_bar_as_it_last_stood(lab, text, lines, expected):
    host = lab.host(cards(1))
    job = host.submit("printf", text)
    host.call("wait", job)
    assert host.call("logs", "--tail", lines, job, text=False).stdout == expected


def test_a_log_is_bounded_and_keeps_its_beginning_and_its_end(lab):
    host = lab.host(cards(1), config="history: {max_log: 1M}")
    job = host.submit("seq", "3000000")
    followed = host.call("logs", "-f", job).stdout
    log = host.call("logs", job).stdout
    assert host.state(job) == "done" and 1 << 19 < len(log) <= 1 << 20
    assert log.startswith("1\n2\n") and log.count("history.max_log") == 1
    tail = log.partition("left out here\n")[2].split()
    assert tail == [str(n) for n in range(int(tail[0]), 3000001)]
    assert followed.endswith("\n3000000\n")


def test_a_leftover_is_named(lab):
    host = lab.host(cards(1))
    command = ["sh", "-c", "nohup sleep 600 >/dev/null 2>&1 &"]
    assert "left 1 process running" in output_of(host, *command)
    assert "left 1 process running" in host.call("run", *command).stderr


def test_cpus_set_the_number_of_threads(lab):
    host = lab.host(cards(1))
    assert "OMP_NUM_THREADS" not in host.job_env()
    assert host.job_env("--cpus", 1.5)["OMP_NUM_THREADS"] == "2"
    assert host.job_env("--cpus", 4, env={"OMP_NUM_THREADS": "9"})["OMP_NUM_THREADS"] == "9"
    inner = host.call("run", "--cpus", 4, "--gpus", 0, "gpulot", "submit", "env").stdout.strip()
    host.call("wait", inner)
    assert "OMP_NUM_THREADS" not in host.call("logs", inner).stdout


def test_the_environment_arrives_whole_through_every_door(lab):
    host = lab.host(cards(1))
    line = "printenv a.b-c; bash -c module"
    assert "x\ny\nloaded\n" in output_of(host, "--each", "-", input=line, env=ODD)
    job = Torque(host).call("qsub", "-V", "-S", "/bin/sh", "-o", "pbs", env=ODD,
                            input=f"#!/bin/bash\n{line}").stdout.split(".")[0]
    host.call("wait", job)
    assert (host.home / "pbs").read_text() == "x\ny\nloaded\n"


@pytest.mark.parametrize("words, warning", [
    (["pyhton", "x.py"], "pyhton: command not found"), (["./plain"], "not executable"),
    (["./missing"], "No such file"), (["good"], "is ./good"), (["./windows"], "CR LF"),
    (["./orphan"], "interpreter /no/such"), (["python3", "missing.py"], "missing.py: No such"),
    (["--output", "nodir/x", "true"], "cannot write to"), (["--error", ".", "true"], "a folder"),
    (["./pbs"], "'qsub ./pbs' reads them"), (["bash", "-e", "slurm"], "'sbatch "),
    (["--after", "1", "true"], "it will be cancelled"), (["--signal", "HUP", "true"], "never sent"),
    (["--grid", "a=1,2", "echo", "{b}"], "has no {a}"),
    (["./good"], None), (["sh", "-c", "pyhton"], None), (["python3", "-m", "a.b"], None),
    (["--output", "new/{id}/x", "--after-failed", "1", "true"], None)])
def test_a_doomed_submission_is_warned_of_at_once(lab, words, warning):
    host = lab.host(cards(1))
    host.call("run", "false", status=1)
    for name, text in {"plain": "true", "good": "#!/bin/sh\necho '#PBS -x'",
                       "windows": "#!/bin/sh\r\ntrue\r\n", "orphan": "#! /no/such -x",
                       "pbs": "#!/bin/sh\n#PBS -l ngpus=4", "slurm": "#SBATCH -G 4"}.items():
        (host.home / name).write_text(text, newline="")
        (host.home / name).chmod(0o644 if name == "plain" else 0o755)
    result = host.call("submit", "--hold", *words)
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert result.stdout == "2\n"
    assert [warning in line for line in warnings] == [True] * bool(warning)


def test_pbs_check_names_slurms_lines(lab):
    host = lab.host(cards(1))
    (host.home / "job").write_text("#!/bin/sh\n#SBATCH -G 4\n#SBATCH -t 5\ntrue\n")
    [warning] = host.json("pbs", "check", "job")["scripts"][0]["warnings"]
    assert "line 2" in warning and "sbatch" in warning


def test_doctor_names_a_limit_for_nobody(lab):
    host = lab.host(cards(1), config="user_limits: {root: {gpus: 1}, 7: {}, alcie: {gpus: 1}}")
    [finding] = [each for each in host.json("doctor")["findings"] if "limits" in each["message"]]
    assert finding["level"] == "warning" and "'alcie'" in finding["message"]


@pytest.mark.parametrize("name, model", [
    ("NVIDIA GeForce RTX 2080 Ti", "2080ti"), ("NVIDIA RTX 6000 Ada Generation", "rtx6000ada"),
    ("NVIDIA A100-SXM4-80GB", "a100_80gb"), ("Tesla K40m", "k40")])
def test_a_model_means_the_same_at_each_door(lab, name, model):
    host = lab.host(cards(2))
    host.edit_card(1, name=name)
    assert host.granted("--model", model) == [1]
    job = Torque(host).call("qsub", "-l", f"nodes=1:gpus=1:{model}", input="true").stdout
    assert until(lambda: host.show(job.split(".")[0])["gpus"])[0]["index"] == 1


def test_logs_does_not_open_what_is_not_a_regular_file(lab):
    host = lab.host(cards(1))
    job = host.submit("--output", "out", "--", "echo", "words")
    host.call("wait", job)
    (host.home / "out").unlink()
    with socket.socket(socket.AF_UNIX) as unopenable:
        unopenable.bind(str(host.home / "out"))
        assert host.call("logs", job).stdout == ""

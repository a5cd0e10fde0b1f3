"""Slurm's commands on one host. tests/peers/test_slurm.py compares them with Slurm's own."""
import os
import pty

import pytest

from harness import alive, cards, until
from slurm import Slurm
from workloads import exclusive_use, occupy, read_until

PARTITIONS = """pbs:
  queues:
    short: {defaults: {gpus: 1, walltime: 600}, limits: {gpus: 2, walltime: 1h}}
    long: {limits: {walltime: 7d}}
  default_queue: short
"""


@pytest.fixture
def slurm(lab):
    return Slurm(lab.host(cards(4), config="kill_grace: 5s"))


def test_a_script_gets_cards_that_no_other_job_has(slurm):
    occupy(slurm.host, "--pin", "0,2")
    assert slurm.output("#SBATCH --gres=gpu:2\necho $CUDA_VISIBLE_DEVICES $SLURM_JOB_GPUS") == \
        "1,3 1,3\n"
    assert slurm.output('echo "[$CUDA_VISIBLE_DEVICES]"') == "[]\n"


def test_a_type_or_a_constraint_chooses_among_unlike_cards(lab):
    machine = cards(3)
    machine["gpus"][1].update(name="Tesla V100-SXM2-32GB", memory_mib=32768)
    slurm = Slurm(lab.host(machine))
    for words in ["--gres=gpu:v100:1", "--gpus=v100:1", "-G1 -C v100-32g", "-G1 -C 'k80|v100'"]:
        assert slurm.output(f"#SBATCH {words}\necho $SLURM_JOB_GPUS") == "1\n", words
    for words in ["--gres=gpu:v100:2", "--gres=gpu:h100:1", "--gres=gpu:4", "-N2", "-w other"]:
        assert slurm.attempt(f"#SBATCH {words}\ntrue", status=1).stdout == "", words


def test_the_command_line_beats_the_environment_which_beats_the_script(slurm):
    script = "#SBATCH -J script\necho $SLURM_JOB_NAME"
    variable = {"SBATCH_JOB_NAME": "variable"}
    assert [slurm.output(script), slurm.output(script, env=variable),
            slurm.output(script, "-J", "flag", env=variable)] == [
        "script\n", "variable\n", "flag\n"]


def test_gpulot_inside_a_job_reaches_the_same_queue(slurm):
    inner = slurm.output("srun gpulot submit --name inner true", "--gres=gpu:4").split()[-1]
    assert slurm.finish(inner)["name"] == "inner"


def test_a_job_s_variables_do_not_shape_the_job_that_it_submits(slurm):
    slurm.output("srun -n1 sbatch -W -o inner --gres=gpu:3 --wrap 'srun printenv SLURM_STEP_GPUS'",
                 "-n2", "--gres=gpu:1")
    assert len((slurm.home / "inner").read_text().split(",")) == 3


def test_steps_at_once_never_share_a_card(slurm):
    (slurm.home / "task").write_text(f"""GPULOT_GPUS=$NVIDIA_VISIBLE_DEVICES
        {exclusive_use(slurm.home)}; echo $GPULOT_GPUS; sleep 0.05""")
    out = slurm.output("for i in {1..24}; do srun -Q -n1 --exact --gpus=1 sh task & done; wait",
                       "-n8", "--gres=gpu:4").split()
    assert len(out) == 24 and len(set(out)) > 1 and not (slurm.home / "clashes").exists()


def test_a_step_waits_for_room_unless_it_overlaps(slurm):
    first = slurm.gate("--gres=gpu:1", through="srun").started()
    named = ["--jobid", first.id]
    assert slurm.out("srun", *named, "--overlap", "printenv", "GPULOT_GPUS") == first.uuids[0]
    assert "busy" in slurm.call("srun", *named, "--immediate", "true", status=1).stderr
    second = slurm.start("srun", *named, "echo", "ran")
    read_until(second.stderr, "with --overlap it would share them")
    assert "not come from sbatch" in \
        slurm.call("srun", "--jobid", occupy(slurm.host).id, "true", status=1).stderr


def test_a_killed_srun_takes_its_tasks_and_frees_its_room(slurm):
    out = slurm.output("""mkfifo pid; srun sh -c 'echo $$ > pid; exec sleep 600' &
        read -r task < pid; kill -9 $!; srun -Q echo ran
        while kill -0 $task; do sleep 0.01; done 2>/dev/null""")
    assert "ran\n" in out


@pytest.mark.parametrize("task, then", [
    ("{hold} & until [ -s held ]; do sleep 0.01; done", "wait"),
    ("setsid {hold} & until [ -s held ]; do sleep 0.01; done", "wait"),
    ("{hold}; true", "until [ -s held ]; do sleep 0.01; done; kill -9 $!"),
])
def test_a_step_s_card_is_not_given_again_while_a_process_of_it_lives(slurm, task, then):
    (slurm.home / "hold").write_text("""trap 'sleep 0.3; echo saved > held; exit' TERM
        echo holding > held; while :; do sleep 0.02; done""")
    (slurm.home / "task").write_text(task.format(hold="sh hold"))
    out = slurm.output(f"srun sh task 2>/dev/null & {then}; srun -Q cat held", "--gres=gpu:1")
    assert "saved\n" in out


def test_a_step_s_options_about_cards_are_honoured_or_refused(lab):
    machine = cards(4)
    for gpu in machine["gpus"][2:]:
        gpu.update(name="NVIDIA A100-SXM4-80GB", memory_mib=81920)
    slurm = Slurm(lab.host(machine))
    job = slurm.gate("-n8", "--gres=gpu:4", "--mem=1G").started()

    def step(words, **options):
        return slurm.call("srun", "--jobid", job.id, *words.split(), "printenv", "SLURM_STEP_GPUS",
                          **options)

    for words, seen in [("-n1 --gres=gpu:a100:1", "2"), ("-n1 --gres=gpu:2,gpumem:80G", "2,3"),
                        ("--gpus=3 --gpus-per-task=1", "0 1 2"),
                        ("--gpus=2 --ntasks-per-gpu=2", "0 0 1 1")]:
        assert sorted(step(words).stdout.split()) == seen.split(), words
    for words, cause in [("-n1 --gpus=h100:1", "GPUs of that kind"), ("--mem=2G", "has 1G"),
                         ("-n2 --gpus=1 --gpus-per-task=1", "--gpus is not"),
                         ("-n2 --gpu-bind=map_gpu:6,7", "no card")]:
        assert cause in step(words, status=1).stderr
    assert "--mail-type is for a new job" in step("--mail-type=END").stderr


def test_variables_give_options_with_their_values(slurm):
    assert slurm.out("srun", "echo", "x", env={"SLURM_NTASKS": "3"}).split() == ["x"] * 3
    assert [slurm.output("echo $CUDA_VISIBLE_DEVICES", env={"SBATCH_EXCLUSIVE": value})
            for value in ("user", "1", "0")] == ["\n", "0,1,2,3\n", "\n"]


def test_scancel_by_name_spares_an_array_s_other_members(slurm):
    job = slurm.sbatch("true", "-H", "-a", "1-4", "-J", "old")
    slurm.call("scontrol", "update", f"JobId={job}_2,{job}_3", "Name=new")
    slurm.call("scancel", "-n", "new")
    assert slurm.out("squeue", "-h", "-o", "%i") == f"{job}_[1,4]"


@pytest.mark.parametrize("moved", [1, 3])
def test_scancel_by_account_spares_an_array_s_other_members(lab, moved):
    slurm = Slurm(lab.host(cards(1), config="projects: {a: {}, b: {}}"))
    job = slurm.sbatch("true", "-H", "-a", "1-4", "-A", "a")
    slurm.call("scontrol", "update", f"JobId={job}_{moved}", "Account=b")
    slurm.call("scancel", "-A", "b")
    assert slurm.out("squeue", "-h", "-r", "-o", "%K").split() == [
        str(index) for index in range(1, 5) if index != moved]


def test_a_steps_id_is_never_taken_for_its_job(slurm):
    job = occupy(slurm.host)
    assert "has no steps" in slurm.call("scancel", f"{job.id}.0", status=1).stderr
    for words in ["requeue", f"{job.id}.0"], ["update", f"JobId={job.id}.0", "Name=x"]:
        assert "a step was named" in slurm.call("scontrol", *words, status=1).stderr
    job.open()
    slurm.host.call("wait", job.id)
    assert len(job.starts()) == 1


@pytest.mark.parametrize("words", ["squeue", "sinfo", "sacct", "scancel --me", "scontrol ping"])
def test_another_cluster_is_ignored_with_a_warning(slurm, words):
    command, *rest = words.split()
    assert "one cluster" in slurm.call(command, "-M", "other", *rest).stderr
    assert "one cluster" not in slurm.call(command, "--clusters=all", *rest).stderr


def test_a_step_takes_its_streams_and_switches_from_variables(slurm):
    assert slurm.output("echo in > given; SLURM_LABELIO=no SLURM_STDINMODE=given "
                        "SLURM_STDOUTMODE=made srun cat; echo then; cat made") == "then\nin\n"


def test_srun_alone_waits_its_turn_and_has_the_terminal(slurm):
    busy = occupy(slurm.host, "--gpus", 4)
    ours, theirs = pty.openpty()
    slurm.lab.undo.append(lambda: os.close(ours))
    srun = slurm.host.start("-c", "srun", "--gres=gpu:2", "--pty", "bash", "--norc", "-i",
                            program="/usr/bin/setsid", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    read_until(ours, "srun: job 2 queued and waiting for resources")
    busy.open()
    os.write(ours, b"PS1=$(echo READY | tr A-Z a-z)'>'; "
             b"test -t 0 && sh -c 'echo $((6 * 7)):$SLURM_GPUS_ON_NODE; exec cat'\n")
    read_until(ours, "42:2")
    os.write(ours, b"\x03")
    read_until(ours, "ready>")
    os.write(ours, b"exit 7\n")
    assert srun.wait(60) == 7


def test_signals_go_to_the_steps_or_to_the_script(slurm):
    (slurm.home / "task").write_text(
        "trap 'echo task >> got' USR1; touch ready; until [ -e done ]; do sleep 0.02; done")
    job = slurm.sbatch("trap 'echo script >> got' USR1; srun sh task & until wait; do :; done")
    until((slurm.home / "ready").exists)
    got, expected = slurm.home / "got", []
    for flags, receivers in [([], ["task"]), (["-b"], ["script"]), (["-f"], ["script", "task"])]:
        slurm.call("scancel", "-s", "USR1", *flags, job)
        expected = sorted(expected + receivers)
        until(lambda: got.exists() and sorted(got.read_text().split()) == expected)
    (slurm.home / "done").touch()
    assert slurm.finish(job)["state"] == "done" and sorted(got.read_text().split()) == expected


@pytest.mark.parametrize("option, receiver", [("USR1@56", "task"), ("B:USR1@56", "script")])
def test_the_signal_before_the_time_limit(slurm, option, receiver):
    (slurm.home / "task").write_text("trap 'echo task; exit' USR1; while sleep 0.02; do :; done")
    job = slurm.sbatch("trap 'echo script; exit 0' USR1; srun sh task & wait", "-t1", "-o", "out",
                       f"--signal={option}")
    assert slurm.finish(job)["state"] == "done"
    assert (slurm.home / "out").read_text().splitlines()[0] == receiver


def test_a_cancelled_job_s_last_words_are_kept(slurm):
    job = slurm.gate(through="cd .;", before="trap 'sleep 0.3; echo saved; exit' TERM").started()
    slurm.call("scancel", job.id)
    slurm.finish(job.id)
    out = job.path.with_suffix(".out").read_text()
    assert "saved\n" in out and f"JOB {job.id} ON box CANCELLED" in out and not alive(job.pid)


def test_a_requeued_job_adds_to_its_output(slurm):
    job = slurm.gate(before='echo "attempt ${SLURM_RESTART_COUNT:-0}"').started()
    slurm.call("scontrol", "requeue", job.id)
    job.started(2).open()
    slurm.finish(job.id)
    lines = job.path.with_suffix(".out").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("attempt 0", "attempt 1")


def test_singletons_of_one_name_run_in_turn(slurm):
    first, second = (slurm.gate("-J", "chain", "-d", "singleton") for _ in range(2))
    first.started()
    slurm.output("true", "-J", "other", "-d", "singleton")
    assert slurm.field(second.id, "Reason") == "Dependency"
    slurm.host.kill_daemon()
    assert slurm.field(second.id, "State") == "PENDING"
    first.open()
    second.started()


def test_partitions_have_defaults_and_limits(lab):
    slurm = Slurm(lab.host(cards(4), config=PARTITIONS))
    assert slurm.output("echo $SLURM_JOB_PARTITION $SLURM_GPUS_ON_NODE") == "short 1\n"
    assert slurm.field(1, "TimeLimit") == "10:00"
    assert slurm.output("echo $SLURM_JOB_PARTITION", "-p", "short,long", "-t", "120") == "long\n"
    for words, cause in [("-p other", "other"), ("-t 2:00:00", "short"), ("--gpus=3", "short")]:
        assert cause in slurm.attempt("true", *words.split(), status=1).stderr
    assert slurm.out("sinfo", "-h", "-o", "%P %l").splitlines() == [
        "short* 1:00:00", "long 7-00:00:00"]


def test_mail(slurm):
    mailer = slurm.home / "mailer"
    mailer.write_text(f'#!/bin/sh\n{{ echo "ARGS $*"; cat; }} >> {slurm.home}/mail\n')
    mailer.chmod(0o755)
    (slurm.home / "gpulot.yaml").write_text(f"pbs: {{mail_command: [{mailer}]}}\n")
    slurm.output("true", "--mail-type=FAIL")
    assert not (slurm.home / "mail").exists()
    slurm.finish(slurm.sbatch("exit 2", "--mail-type=ALL", "--mail-user=a@example.org"))
    _, began, failed = (slurm.home / "mail").read_text().split("ARGS a@example.org\n")
    assert "Job_id=2 Began" in began and "Job_id=2 Failed, ExitCode 2" in failed
    assert "not a mail address" in \
        slurm.attempt("true", "--mail-type=END", "--mail-user=-oQ/tmp", status=255).stderr


def test_a_waiting_job_s_resources_can_be_changed(slurm):
    job = slurm.sbatch("echo $SLURM_GPUS_ON_NODE $SLURM_NTASKS", "-H", "--gres=gpu:1", "-o", "out")
    slurm.call("scontrol", "update", f"JobId={job}", "Gres=gpu:9", status=1)
    slurm.call("scontrol", "update", f"JobId={job}", "Gres=gpu:3", "NumTasks=2")
    slurm.call("scontrol", "release", job)
    slurm.finish(job)
    assert (slurm.home / "out").read_text() == "3 2\n"


def test_names_stay_text(slurm):
    name = "$(touch ran);\x1b[2J|%j"
    job = slurm.sbatch('printf %s "$SLURM_JOB_NAME"', "-J", name, "--comment", name, "-o", "out")
    slurm.finish(job)
    assert (slurm.home / "out").read_text() == name and not (slurm.home / "ran").exists()
    for words in ["squeue -t all -o %j%k", "sacct -P -o JobName", f"scontrol show job {job}"]:
        shown = slurm.out(*words.split())
        assert "$(touch ran)" in shown and "\x1b" not in shown


def test_jobs_of_other_front_doors_are_listed_and_can_be_cancelled(slurm):
    job = occupy(slurm.host, "--gpus", 2, "--name", "plain")
    assert slurm.out("squeue", "-h", "-o", "%i %j %T %N") == f"{job.id} plain RUNNING box"
    slurm.call("scancel", "--name", "plain")
    assert slurm.finish(job.id)["state"] == "cancelled"


@pytest.mark.parametrize("words, cause", [
    ("scontrol show hostnames n[1-70000]", "65536"),
    ("scancel 1_[0-99999],2_[0-99999],3_[0-99999]", "200000"),
    ("squeue -o " + "%i" * 1001, "1000"),
    ("srun -O -n 513 true", "512"),
    ("scontrol show hostnames n" + "[1]" * 9, "8 pairs"),
    ("sbatch --wrap true -p " + "a," * 64 + "a", "64"),
    ("srun --mpi=pmix true", "mpirun"),
])
def test_limits_and_refusals_name_their_cause(slurm, words, cause):
    result = slurm.call(*words.split(), status=None)
    assert result.returncode != 0 and cause in result.stderr.replace(",", "")

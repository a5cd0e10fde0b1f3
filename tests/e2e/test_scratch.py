"""The scratch folder of a batch job, in both dialects."""
import os
import pathlib
import signal
import subprocess

import pytest

from harness import ENDED, cards, until
from slurm import Slurm
from torque import Torque

NAMES = ["TMPDIR", "SCRATCHDIR", "PBS_JOBFS", "SLURM_TMPDIR"]
NOTE = 'echo "$SCRATCHDIR" >> "$HOME/noted"'


@pytest.fixture(params=[Slurm, Torque])
def batch(request, lab):
    return request.param(lab.ordinary_host(cards(1), config="kill_grace: 1s"))


def gate(batch, before="", *options):
    home = f"HOME={batch.home}"
    job = batch.gate(*options, before=f"{home}; {NOTE}; {before}").started()
    job.id = job.id.split(".")[0]
    job.scratch = pathlib.Path((batch.home / "noted").read_text().split()[-1])
    return job


def test_each_job_has_an_empty_private_one_under_every_name(batch):
    script = f'echo ${" $".join(NAMES)}; stat -c %a "$TMPDIR"; ls -A "$TMPDIR"; touch "$TMPDIR/x"'
    first, second = (batch.output(script).split() for _ in range(2))
    assert first == [first[0]] * 4 + ["700"] and second == [second[0]] * 4 + ["700"]
    assert first[0] != second[0]


def test_a_tmpdir_that_is_set_stays(batch):
    passed = [] if isinstance(batch, Slurm) else ["-v", "TMPDIR"]
    out = batch.output("echo $TMPDIR $SCRATCHDIR", *passed, env={"TMPDIR": "/tmp"})
    kept, scratch = out.split()
    assert kept == "/tmp" and scratch.startswith(str(batch.lab.path))


@pytest.mark.parametrize("ending", ["its own", "cancel", "KILL"])
def test_it_is_removed_and_nothing_else_is(batch, ending):
    kept = batch.home / "kept"
    job = gate(batch, f"""mkdir {kept}; touch {kept}/file; cd $SCRATCHDIR; ln -s {kept} link
        mkdir -p shut/in; touch shut/in/file; chmod 0 shut/in; chmod 500 shut; trap '' TERM""")
    assert (job.scratch / "link").is_symlink()
    {"its own": job.open, "cancel": lambda: batch.host.call("cancel", job.id),
     "KILL": lambda: os.kill(job.supervisor, signal.SIGKILL)}[ending]()
    until(lambda: batch.host.state(job.id) in ENDED and not job.scratch.parent.exists())
    assert (kept / "file").exists()


def test_one_that_the_job_has_shut_is_removed(batch):
    scratch = pathlib.Path(batch.output("echo $TMPDIR; chmod 0 $TMPDIR $GPULOT_JOB_FOLDER").strip())
    until(lambda: not scratch.parent.exists())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
def test_what_is_mounted_in_it_is_left_alone(lab):
    slurm = Slurm(lab.host(cards(1)))
    (slurm.home / "data").mkdir()
    (slurm.home / "data/file").touch()
    scratch = slurm.output("mkdir $TMPDIR/in; touch $TMPDIR/own; mount --bind data $TMPDIR/in\n"
                           "echo $TMPDIR").strip()
    lab.undo.append(lambda: subprocess.run(["umount", f"{scratch}/in"], check=True))
    until(lambda: os.listdir(scratch) == ["in"] and not os.path.exists(f"{scratch}/../lock"))
    assert (slurm.home / "data/file").exists()


def test_one_that_a_power_cut_left_goes_later_and_one_in_use_stays(batch):
    lost = gate(batch, "", *(["--no-requeue"] if isinstance(batch, Slurm) else ["-r", "n"]))
    batch.lab.kill_all()
    running = gate(batch)
    for job in (lost, running):
        os.utime(job.scratch.parent, (0, 0))
    batch.output("true")
    until(lambda: not lost.scratch.parent.exists())
    assert running.scratch.exists()


def test_a_job_that_a_job_submits_has_its_own(lab):
    slurm = Slurm(lab.host(cards(1)))
    outer = slurm.output("""echo $TMPDIR; sbatch -Q -H -o inner --wrap 'echo $TMPDIR; ls $TMPDIR'
        gpulot submit --hold -- env >/dev/null""").strip()
    slurm.host.call("release", 2, 3)
    slurm.host.call("wait", 2, 3)
    assert (slurm.home / "inner").read_text().strip() != outer
    plain = slurm.host.call("logs", 3).stdout.splitlines()
    assert not [line for line in plain if line.startswith(("TMPDIR=", "HYDRA_"))]


def test_a_job_waits_while_the_site_s_folder_is_missing(lab):
    root = lab.path / "disk"
    slurm = Slurm(lab.host(cards(1), config=f"scratch_folder: {root}"))
    job = slurm.sbatch("echo $SCRATCHDIR", "-o", "out")
    until(lambda: str(root) in (slurm.host.show(job)["reason"] or ""))
    assert slurm.host.state(job) not in ENDED
    root.mkdir()
    assert slurm.finish(job)["state"] == "done"
    assert (slurm.home / "out").read_text().startswith(f"{root}/gpulot.")

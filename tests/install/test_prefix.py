"""cmake --install."""
import os
import shutil

import pytest

from harness import BUILD, ROOT
from installed import check_that_it_works, install, run, user_of


def test_an_ordinary_user_builds_a_clone_installs_it_and_deletes_the_clone(lab):
    origin, home = lab.fresh("origin"), lab.fresh("user")
    git = ["git", "--git-dir", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", "init", "--bare", origin)
    run(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    run(*git, "--work-tree", ROOT, "commit", "--message", "The working tree", cwd=ROOT)
    home.mkdir()
    host = user_of(lab, home / ".local")
    user = {}
    if host.uid is not None:
        run("chown", "-R", f"{host.uid}:{host.uid}", origin, home)
        user = {"user": host.uid, "group": host.uid, "extra_groups": []}

    # Without optimization it takes a third of the time.
    run("sh", "-ec", f"""git clone file://{origin} gpulot
                         cd gpulot
                         scripts/build -DCMAKE_BUILD_TYPE=None
                         cmake --install build --prefix ~/.local""",
        cwd=home, env={"HOME": str(home), "PATH": "/usr/bin:/bin"}, **user)
    shutil.rmtree(home / "gpulot")
    shutil.rmtree(origin)
    check_that_it_works(host)


def test_any_prefix_will_do_and_may_be_moved(lab):
    prefix = install(lab.path / "a prefix")
    unit = (prefix / "lib/systemd/system/gpulotd.service").read_text()
    assert f'\nExecStart="{prefix}/bin/gpulotd" --system\n' in unit
    files = {str(path) for path in prefix.rglob("*") if not path.is_dir()}
    assert set((BUILD / "install_manifest.txt").read_text().split("\n")) == files
    check_that_it_works(user_of(lab, prefix.rename(lab.path / "another place")))


def test_all_is_installed_and_nothing_shadows_the_driver_torque_or_slurm(lab):
    prefix = install(lab.fresh("prefix"))
    assert set(os.listdir(prefix / "bin")) == set(os.listdir(BUILD / "bin"))
    assert all(name.startswith("gpulot") for name in os.listdir(prefix / "bin"))
    assert set(os.listdir(prefix / "lib")) == {"gpulot", "systemd"}
    assert set(os.listdir(prefix / "lib/gpulot")) == {
        "pbs", "slurm", *(path.name for path in (BUILD / "lib").rglob("*.so*"))}
    assert set(os.listdir(prefix / "lib/gpulot/slurm")) == {
        "sacct", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"}
    assert not user_of(lab, prefix).json("gpus", env={"GPULOT_SIMULATE": None})["simulated"]


@pytest.mark.parametrize("name", ["qsub", "sbatch"])
def test_man_prefers_the_schedulers_own_page_and_finds_ours_by_its_section(lab, name):
    pages = install(lab.fresh("prefix")) / "share/man"

    def found(*words):
        return os.path.basename(run("man", "-M", pages, "-w", *words).strip())

    assert found(name) == f"{name}.1gpulot"
    (pages / f"man1/{name}.1").write_text(f".TH {name} 1\n")
    assert (found(name), found("1gpulot", name)) == (f"{name}.1", f"{name}.1gpulot")
    assert "--compute-mode default|exclusive_process" in run("man", "-M", pages, "gpulot")

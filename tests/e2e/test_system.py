"""gpulotd --system: one queue for real Unix users, each kept to their own jobs and cards."""
import grp
import os
import pathlib
import shutil
import subprocess
import threading

import pytest

from amd import Tree
from capped import driver_env, python
from drivers import build_cuda
from harness import CGROUPS, ROOT, alive, cards
from system_daemon import STAND_INS, Machine, frame
from workloads import Gate, enqueue, occupy, stubborn_child

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_it_needs_root_and_clients_never_start_their_own(lab):
    machine = Machine(lab, cards(1))
    assert "needs root" in machine.one.call("--system", program="gpulotd", status=1).stderr
    assert "administrator" in machine.one.call("daemon", "stop", status=1).stderr
    machine.root.call("daemon", "stop")
    client = machine.one.start("run", "true")
    machine.start()
    assert client.wait() == 0
    assert list(machine.one.home.iterdir()) == []


def test_jobs_run_as_their_owner_with_their_groups(lab):
    one = Machine(lab, cards(1)).one
    job = one.submit("sh", "-c", "id -u; id -g; id -G; touch made", extra_groups=[4321])
    one.call("wait", job)
    assert one.call("logs", job).stdout == f"{one.uid}\n{one.uid}\n{one.uid} 4321\n"
    assert (one.home / "made").stat().st_uid == one.uid
    assert one.show(job)["user"] == "daemon"


def test_usage_is_kept_by_user(lab):
    machine = Machine(lab, cards(1))
    for host in (machine.one, machine.one, machine.two):
        host.call("run", "true")
    for flags, jobs in (([], {"daemon": 2, "bin": 1}), (["--mine"], {"bin": 1})):
        rows = machine.two.json("usage", *flags)["usage"]
        assert {row["user"]: row["jobs"] for row in rows} == jobs


def test_files_are_opened_as_the_owner(lab):
    machine = Machine(lab, cards(1))
    secret = machine.root.home / "secret"
    secret.write_text("secret")
    secret.chmod(0o600)
    job = machine.one.submit("--output", secret, "echo", "overwritten")
    assert "Permission denied" in machine.one.await_state(job, "failed")["reason"]
    assert "Permission denied" in machine.one.call("logs", job, status=1).stderr
    assert secret.read_text() == "secret"


def test_neither_user_can_act_as_the_other(lab):
    machine = Machine(lab, cards(1), config="admin_group: staff")
    one, two = machine.one, machine.two
    running, waiting = occupy(one, before="echo private"), enqueue(one)
    for words in (["cancel", running.id], ["hold", waiting.id], ["release", waiting.id],
                  ["logs", running.id], ["show", "--env", running.id], ["retry", running.id]):
        assert "belongs to daemon" in two.call(*words, status=1, env={"USER": "daemon"}).stderr
    two.call("cancel", "--all")
    seen = two.show(running.id)
    assert (seen["state"], seen["command"], seen["directory"]) == ("running", None, None)
    log = one.show(running.id)["log"]
    assert "denied" in two.call("run", "--gpus", 0, "cat", log, status=1).stderr

    # Nor does it help to say so, or to carry the other's token.
    client = machine.connect(two)
    client.sendall(frame(op="cancel", id=running.id, uid=one.uid, user="daemon"))
    assert b"belongs to daemon" in client.recv(4096)
    environ = pathlib.Path(f"/proc/{running.pid}/environ").read_text()
    token = dict(item.split("=", 1) for item in environ.split("\0") if item)["GPULOT_JOB_TOKEN"]
    two.call("run", "--no-wait", "true", env={"GPULOT_JOB_TOKEN": token}, status=75)

    staff = [grp.getgrnam("staff").gr_gid]
    assert two.call("logs", running.id, extra_groups=staff).stdout == "private\n"
    two.call("cancel", waiting.id, extra_groups=staff)
    machine.root.call("cancel", running.id)
    assert one.await_state(running.id, "cancelled")["reason"] == "cancelled by root"


def test_the_doctor_takes_the_daemons_word_for_claims_and_cgroups(lab):
    machine = Machine(lab, cards(1))
    occupy(machine.one)
    findings = {finding["check"]: finding for finding in machine.two.json("doctor")["findings"]}
    assert findings["managers"]["level"] == "ok"
    assert "jobs are confined" in findings["cgroups"]["message"]


def test_a_users_file_keeps_no_card_from_the_system_daemon(lab):
    machine = Machine(lab, cards(2))
    folder, = (lab.path / "claims").iterdir()
    machine.one.call(folder / f"{cards(1)['gpus'][0]['uuid']}.standing", program="/usr/bin/touch")
    machine.two.call("run", "--no-wait", "--gpus", 2, "true")


def test_only_administrators_drain_and_resume(lab):
    machine = Machine(lab, cards(1), config="admin_group: staff")
    assert "only an administrator" in machine.one.call("drain", 0, status=1).stderr
    machine.one.call("drain", 0, "--reason", "noisy", extra_groups=[grp.getgrnam("staff").gr_gid])
    assert "only an administrator" in machine.two.call("resume", 0, status=1).stderr
    assert machine.two.json("gpus")["gpus"][0]["health_reason"] == "noisy (daemon)"
    machine.root.call("resume", 0)
    machine.two.call("run", "--no-wait", "true")


@pytest.mark.parametrize("hide", [None, CGROUPS / "devices", CGROUPS / "unified"],
                         ids=["as-mounted", "v2-only", "v1-only"])
def test_a_job_can_open_only_its_own_cards(lab, hide):
    machine = Machine(lab, "hidden-cards", hide=hide)
    one = machine.one
    script = (f"cd {machine.devices}; for node in nvidia*; do head -c1 $node >/dev/null 2>&1 && "
              "printf '%s ' $node; done; echo $CUDA_VISIBLE_DEVICES")
    assert one.call("run", "--pin", 1, "sh", "-c", script).stdout == "nvidia4 0\n"
    assert one.call("run", "--gpus", 0, "sh", "-c", script).stdout == "\n"
    job = one.submit("--pin", "0,2", "gpulot", "run", "--pin", 2, "sh", "-c", script)
    one.call("wait", job)
    assert one.call("logs", job).stdout.endswith("nvidia1 nvidia5 1\n")


def test_a_job_can_open_only_its_own_amd_cards(lab):
    machine = Machine(lab, "no-gpu", config=Tree(lab, 3).config())
    (machine.devices / "dri").mkdir()
    for minor, name in zip(STAND_INS, ("renderD128", "renderD129", "renderD130")):
        (machine.devices / f"nvidia{minor}").rename(machine.devices / "dri" / name)
    script = (f"cd {machine.devices}/dri; for node in *; do head -c1 $node >/dev/null 2>&1 && "
              "printf '%s ' $node; done; echo $ROCR_VISIBLE_DEVICES")
    assert machine.one.call("run", "--pin", 1, "sh", "-c", script).stdout == "renderD129 0\n"
    inner = ["gpulot", "run", "--pin", 2, "sh", "-c", script]
    nested = machine.one.call("run", "--pin", "0,2", *inner)
    assert nested.stdout == "renderD128 renderD130 1\n"


def openable(user, folder, *flags):
    script = (f"cd {folder}; for node in *; do head -c1 $node >/dev/null 2>&1 && echo $node; done; "
              "true")
    return user.call("run", *flags, "sh", "-c", script).stdout.split()


def move_stand_ins(machine, folder, names):
    (machine.devices / folder).mkdir()
    for minor, name in zip(STAND_INS, names):
        (machine.devices / f"nvidia{minor}").rename(machine.devices / folder / name)
    return machine.devices / folder


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_cards_display_nodes_are_its_own_too(lab, vendor):
    tree = Tree(lab, 2 * (vendor == "amd"))
    for card, name in [(0, "card1"), (1, "card0")]:
        bus = 0x50 - card if vendor == "amd" else card + 1
        tree.write(f"bus/pci/devices/0000:{bus:02x}:00.0/drm/{name}/dev", f"226:{name[-1]}")
    machine = Machine(lab, cards(2) if vendor == "nvidia" else "no-gpu", config=tree.config())
    folder = move_stand_ins(machine, "dri", ["card0", "card1", "card2"])
    assert openable(machine.one, folder, "--pin", 0) == ["card1", "card2"]
    assert openable(machine.one, folder, "--gpus", 0) == ["card2"]


def test_only_a_jobs_own_slice_is_open_to_it_and_none_that_is_made_later(lab):
    machine = Machine(lab, cards(1, mig=[{"profile": "1g.6gb", "uuid": "MIG-a", "gi": 1}]))
    proc = machine.folder / "proc"
    (proc / "driver" / "nvidia-caps").mkdir(parents=True)
    (proc / "devices").write_text("Character devices:\n  1 nvidia-caps\n236 nvidia-caps-imex\n")
    minors = proc / "driver" / "nvidia-caps" / "mig-minors"
    folder = move_stand_ins(machine, "nvidia-caps", [f"nvidia-cap{n}" for n in STAND_INS.values()])
    for keys, expected in [(["gi1", "gi1/ci0", "gi1/ci1"], ["nvidia-cap5", "nvidia-cap7"]),
                           (["gi11", "gi11/ci0", "gi1/ci0"], ["nvidia-cap8"])]:
        minors.write_text("config 1\n" + "".join(
            f"gpu0/{key}/access {minor}\n" for key, minor in zip(keys, STAND_INS.values())))
        assert openable(machine.one, folder) == expected


def test_cards_that_cannot_be_hidden_are_not_renumbered(lab):
    machine = Machine(lab, cards(3, minor=None))
    assert [machine.one.job_env("--pin", card)["CUDA_VISIBLE_DEVICES"] for card in (0, 2)] == \
        ["0", "2"]
    assert machine.one.granted("--pin", "1,2", "env", "CUDA_VISIBLE_DEVICES=2", "gpulot", "run") \
        == [2]
    assert len(openable(machine.one, machine.devices)) == 3
    assert not machine.one.json("status")["cgroups"]["devices"]
    assert "no device node of their own" in machine.root.call("doctor").stdout


def test_ram_and_cpus_are_limited_where_asked(lab):
    one = Machine(lab, cards(1)).one
    greedy = one.submit("--ram", "64M", "python3", "-c", "b'x' * (256 << 20)")
    assert "64 MiB of RAM" in one.await_state(greedy, "failed")["reason"]
    job = occupy(one, "--cpus", 1.5)
    name = pathlib.Path(f"/proc/{job.pid}/cgroup").read_text().split("/gpulot-")[1].split()[0]
    quotas = [*CGROUPS.glob(f"cpu/gpulot-{name}/cpu.cfs_quota_us"),
              *CGROUPS.glob(f"gpulot-{name}/cpu.max")]
    assert [quota.read_text().split()[0] for quota in quotas] == ["150000"]


def test_a_restart_spares_jobs_and_the_cgroup_ends_them_whole(lab):
    machine = Machine(lab, cards(1))
    one, child = machine.one, lab.fresh("child")
    job = occupy(one, before=f"(unset GPULOT_JOB_TOKEN; {stubborn_child(child)})")

    def unified(pid):
        return pathlib.Path(f"/proc/{pid}/cgroup").read_text().split("0::")[1]
    assert len({unified(machine.daemon.pid), unified(job.supervisor), unified(job.pid)}) == 3
    machine.daemon.kill()
    machine.daemon.wait()
    machine.start()
    assert one.state(job.id) == "running"
    os.kill(job.supervisor, 9)
    one.await_state(job.id, "lost")
    assert not alive(job.pid) and not alive(int(child.read_text()))


def test_fair_share_favours_who_has_used_less_even_after_a_restart(lab):
    machine = Machine(lab, cards(2))
    one, two = machine.one, machine.two
    one.call("run", "--gpus", 2, "sleep", 0.1)
    machine.root.call("daemon", "stop")
    machine.start()
    holder = occupy(machine.root, "--gpus", 2)
    older, younger = enqueue(one, "--gpus", 2), enqueue(two, "--gpus", 2)
    urgent = enqueue(one, "--gpus", 2, "--priority", 1)
    holder.open()
    urgent.started().open()
    younger.started()
    assert older.starts() == []


def test_limits_are_each_users_own(lab):
    machine = Machine(lab, cards(4),
                      "limits: {gpus: 1, priority: 0}\nuser_limits: {bin: {gpus: 2}}")
    occupy(machine.one)
    assert "limit is 1" in machine.one.show(enqueue(machine.one).id)["reason"]
    occupy(machine.two, "--gpus", 2)
    assert "--priority" in machine.two.refusal("--priority", 1)


def test_a_flood_or_a_stalled_connection_holds_nobody_up(lab):
    machine = Machine(lab, cards(2))
    occupy(machine.two, "--pin", 0)
    machine.two.submit("--pin", 0, "--array", "1-5000", "true")
    for _ in range(100):
        machine.connect(machine.two).sendall(frame(op="gpus")[:11])
    for _ in range(20):
        machine.connect(machine.two).sendall(frame(op="jobs"))
    done = threading.Event()

    def flood(client):
        while not done.is_set():
            client.sendall(frame(op="why", id="2"))
            client.recv(65536)
    threads = [threading.Thread(target=flood, args=[machine.connect(machine.two)])
               for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        gate = Gate(lab)
        gate.open()
        machine.one.call("run", *gate.command)
        machine.one.call("wait", machine.one.submit("true"))
        assert all(thread.is_alive() for thread in threads)
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_a_users_share_is_capped_by_a_library_that_they_can_read(lab):
    user = Machine(lab, cards(1), "shares: {enforce: cap}", public=True).one
    driver = build_cuda(lab.fresh("driver"))
    shutil.copy(ROOT / "tests" / "cuda_caller.py", driver)
    subprocess.run(["chmod", "-R", "a+rX", driver], check=True)
    job = user.submit("--share", "1G", "--", *python("""
        assert Cuda().fits(GIB) and not Cuda().fits(1)
        account = os.environ["GPULOT_JOB_CAP"].split(":")[2]
        assert os.stat(account).st_mode & 0o777 == 0o600
        print(account, end="")
    """), env={**driver_env(driver), "PYTHONPATH": str(driver)})
    user.call("wait", job)
    account = pathlib.Path(user.call("logs", job).stdout)
    assert account.parent.is_dir() and not account.exists()
    (user.build / "lib" / "libgpulot-cap.so").chmod(0o750)
    assert "other users cannot load libgpulot-cap.so" in user.refusal("--share", "1G")

"""gpulot never reaches past what its caller was granted."""
import pytest

from harness import cards, until
from workloads import Gate, exclusive_use, occupy

FOUR = cards(4)
UUIDS = [gpu["uuid"] for gpu in FOUR["gpus"]]


@pytest.mark.parametrize("mask", [
    {"CUDA_VISIBLE_DEVICES": "3,1"},
    {"CUDA_VISIBLE_DEVICES": f"{UUIDS[1]}, {UUIDS[3][:12]}"},
    {"CUDA_VISIBLE_DEVICES": "1,3,junk,0"},
    {"NVIDIA_VISIBLE_DEVICES": f"{UUIDS[3]},{UUIDS[1]}"},
    {"NVIDIA_VISIBLE_DEVICES": "0,1,3", "CUDA_VISIBLE_DEVICES": "1,2,3"},
])
def test_a_mask_narrows_one_request_and_does_not_stick(lab, mask):
    host = lab.host(FOUR)
    assert host.granted("--gpus", 2, env=mask) == [1, 3]
    assert "keeps this request to" in host.refusal("--gpus", 3, env=mask)
    assert host.granted("--gpus", 4) == [0, 1, 2, 3]


def test_an_empty_mask_is_no_card(lab):
    assert "no GPU at all" in lab.host(FOUR).refusal(env={"CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize("value", ["all", "void", "4,5,6,7"])
def test_what_a_container_runtime_has_applied_narrows_nothing(lab, value):
    assert len(lab.host(FOUR).granted("--gpus", 4, env={"NVIDIA_VISIBLE_DEVICES": value})) == 4


def test_a_daemon_in_a_slurm_job_is_that_jobs_alone(lab):
    host = lab.host(FOUR)
    slurm = {"SLURM_JOB_ID": "77", "CUDA_VISIBLE_DEVICES": "2,3"}
    assert host.granted("--gpus", 2, env=slurm) == [2, 3]
    assert "allocation" in host.refusal("--gpus", 3, env={"SLURM_JOB_ID": "77"})
    assert host.daemon_pid() is None
    assert host.granted("--gpus", 4) == [0, 1, 2, 3]


def test_nested_runs_queue_for_the_outer_jobs_cards(lab):
    host = lab.host(FOUR)
    inner = lab.fresh("inner")
    inner.write_text(f"{exclusive_use(lab.path)}; sleep 0.02; echo $GPULOT_GPUS")
    loop = f"for i in 1 2 3 4 5 6; do gpulot run -- sh {inner} & done; wait"
    used = host.call("run", "--pin", "1,2", "--", "sh", "-c", loop).stdout.split()
    assert len(used) == 6 and set(used) <= {UUIDS[1], UUIDS[2]}
    assert not (lab.path / "clashes").exists()


def test_a_nested_run_gets_no_more_than_the_outer_job(lab):
    host = lab.host(FOUR)
    refused = host.call("run", "--", "gpulot", "run", "--gpus", 2, "true", status=125)
    assert "inside job 1" in refused.stderr
    assert host.job_env("--share", "10G", "--", "gpulot", "run")["GPULOT_SHARE_MIB"] == "10240"
    host.call("run", "--share", "10G", "gpulot", "run", "--share", "11G", "true", status=125)


def test_a_mask_set_inside_a_job_narrows_further(lab):
    host = lab.host(FOUR)
    assert host.granted("--gpus", 4, "env", "CUDA_VISIBLE_DEVICES=3", "gpulot", "run") == [3]


def test_submit_inside_a_job_ignores_our_mask_and_keeps_the_callers(lab):
    host = lab.host(FOUR)
    inner = ["gpulot", "submit", "--gpus", 3, "true"]
    job = host.call("run", "--", *inner, env={"CUDA_VISIBLE_DEVICES": "0,1,3"}).stdout.strip()
    host.call("wait", job)
    assert host.indexes(gpu["uuid"] for gpu in host.show(job)["gpus"]) == [0, 1, 3]


def test_the_end_of_a_job_ends_those_inside_it(lab):
    host = lab.host(cards(1))
    gate = Gate(lab)
    outer = host.submit("--", "sh", "-c", 'gpulot run "$@" & gpulot run "$@"; wait', "sh",
                        *gate.command)
    gate.started()
    until(lambda: len(host.json("jobs")["jobs"]) == 3)
    host.kill_daemon()
    host.call("cancel", outer)
    host.call("wait", outer, status=1)
    assert host.state(outer) == "cancelled" and host.json("jobs")["jobs"] == []
    occupy(host, "--no-wait")


def test_relative_paths_survive_a_change_of_directory(lab):
    host = lab.host(FOUR)
    relative = {"GPULOT_SIMULATE": host.file.name, "GPULOT_HOME": host.home.name}
    nested = "cd / && gpulot run -- sh -c 'echo $GPULOT_JOB_ID'"
    assert host.call("run", "sh", "-c", nested, env=relative, cwd=lab.path).stdout == "2\n"


def test_an_inner_run_outside_the_tree_ends_with_its_job(lab):
    host = lab.host(cards(1))
    token = lab.fresh("token")
    outer, inner = occupy(host, before=f"printf %s $GPULOT_JOB_TOKEN > {token}"), Gate(lab)
    run = host.start("run", *inner.command, env={"GPULOT_JOB_TOKEN": token.read_text()})
    inner.started()
    outer.open()
    host.call("wait", outer.id)
    assert run.wait() == 143


@pytest.mark.parametrize("trouble, numbers", [
    ({"xid": 48}, True), ({"ecc_uncorrected": 1}, True), ({"fault": "lost"}, False),
    ({"recovery_action": "reset"}, False), ({"mig": ["1g.6gb"]}, False),
])
def test_a_mask_has_numbers_wherever_cudas_count_is_certain(lab, trouble, numbers):
    host = lab.host(FOUR)
    host.edit_card(0, **trouble)
    assert host.job_env("--pin", 2)["CUDA_VISIBLE_DEVICES"] == ("2" if numbers else UUIDS[2])


def test_a_whole_card_and_a_slice_are_not_granted_together(lab):
    description = cards(3, "NVIDIA A100", 40960)
    description["gpus"][0]["mig"] = [{"profile": "3g.20gb", "uuid": "MIG-a"}]
    host = lab.host(description)
    assert "whole cards and MIG slices" in host.refusal("--gpus", 3)
    assert "whole cards and MIG slices" in host.refusal("--pin", "MIG-a,1")
    occupy(host, "--pin", 1)
    host.call("run", "--no-wait", "--gpus", 2, "true", status=75)

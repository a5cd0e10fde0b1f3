"""What jobs are seen to use: peaks, drift, and `gpulot usage`."""
import csv
import io
import os
from datetime import datetime

import pytest

from harness import cards, until
from monitoring import (AWKWARD, AWKWARD_SHOWN, METRICS, QUICK_SAMPLES, await_page, metrics_url,
                        process, set_card)
from workloads import occupy

GONE_PID = 4190001


def await_peak(host, job, mib):
    until(lambda: host.show(job)["peak_memory_mib"] == mib, f"a peak of {mib} MiB")


def drift(host, kind):
    return [item for item in host.json("status")["drift"] if item["kind"] == kind]


def usage(host, *flags):
    return host.json("usage", *flags)["usage"]


def hours_run(job):
    started, ended = (datetime.fromisoformat(job[key][:-1]) for key in ("started_at", "ended_at"))
    return (ended - started).total_seconds() / 3600


def finish(host, job):
    job.open()
    host.call("wait", job.id)


def test_the_peak_of_a_whole_tree_outlasts_the_daemon_and_the_job(lab):
    host = lab.host(cards(1, utilization_percent=50), config=QUICK_SAMPLES)
    job = occupy(host, "--share", "12G", before="env -i sleep 600 & echo $! > child")
    child = int((host.home / "child").read_text())
    set_card(host, 0, processes=[process(job.pid, 3000), process(child, 4000),
                                 process(os.getpid(), 5000)])
    await_peak(host, job.id, 7000)
    set_card(host, 0, processes=[process(job.pid, 100)])
    host.kill_daemon()
    host.call("status")
    finish(host, job)

    assert host.show(job.id)["gpus"][0]["peak_memory_mib"] == 7000
    assert "Peak       7000 MiB\n" in host.call("show", job.id).stdout
    [row] = usage(host, "--by", "job")
    assert (row["peak_memory_mib"], row["asked_memory_mib"]) == (7000, 12288)


def test_memory_with_no_known_pid_counts_only_for_a_sole_holder(lab):
    host = lab.host(cards(2), config=QUICK_SAMPLES)
    whole, share = occupy(host, "--pin", "0"), occupy(host, "--pin", "1", "--share", "12G")
    for index in (1, 0):
        set_card(host, index, processes=[process(GONE_PID + index, 9000)])
    await_peak(host, whole.id, 9000)
    assert not host.show(share.id)["peak_memory_mib"]


def test_a_job_that_was_never_sampled_has_no_figures(lab):
    host = lab.host(cards(1, utilization_percent=50), config=METRICS + "sampling: {every: 1h}")
    await_page(metrics_url(host), "DCGM_FI_DEV_GPU_UTIL", 50)  # the hour's one sample
    host.call("run", "--", "true")
    [row] = usage(host, "--by", "job")
    assert [row[key] for key in ("busy_gpu_hours", "busy_percent", "peak_memory_mib")] == [None] * 3
    assert host.call("usage", "--by", "job", "--csv").stdout.endswith(",0.000000,,,,24564\n")


def test_usage_adds_up_by_job_model_and_user(lab):
    machine = cards(3, utilization_percent=40)
    machine["gpus"][2].update(name="NVIDIA L4", utilization_percent=100)
    host = lab.host(machine, config=QUICK_SAMPLES)
    pair = occupy(host, "--gpus", "2", "--model", "a5000", before="gpulot run -- true")
    quarter = occupy(host, "--share", "25%")
    set_card(host, 2, processes=[process(quarter.pid, 2000)])
    until(lambda: all((row["busy_gpu_hours"] or 0) > 0.3 / 3600
                      for row in usage(host, "--by", "model")), "a second or so of samples")
    finish(host, pair)
    finish(host, quarter)

    jobs = usage(host, "--by", "job")
    assert [row["id"] for row in jobs] == [pair.id, quarter.id], "a job inside one is not counted"
    for row, gpus in zip(jobs, (2, 0.25)):
        assert row["held_gpu_hours"] == pytest.approx(gpus * hours_run(host.show(row["id"])))
        assert 0 < row["busy_gpu_hours"] <= row["measured_gpu_hours"] <= row["held_gpu_hours"]
    assert jobs[0]["busy_percent"] == 40
    assert {row["model"]: row["jobs"] for row in usage(host, "--by", "model")} == {
        "NVIDIA RTX A5000": 1, "NVIDIA L4": 1}
    [user] = usage(host)
    assert user["jobs"] == 2
    assert user["held_gpu_hours"] == pytest.approx(sum(row["held_gpu_hours"] for row in jobs))
    assert usage(host, "--since", "1d") == [user]
    until(lambda: usage(host, "--since", "0s") == [], "the clock to move on")


def test_usage_reads_past_one_page(lab):
    host = lab.host(cards(1))
    blocker = occupy(host)
    host.call("cancel", host.submit("--array", "1-1200", "--", "true"))
    finish(host, blocker)
    host.call("run", "--", "true")
    assert usage(host)[0]["jobs"] == 2


def test_an_awkward_name_stays_text(lab):
    host = lab.host(cards(1))
    host.call("run", "--name", AWKWARD, "--", "true")
    assert usage(host, "--by", "job")[0]["name"] == AWKWARD
    [row] = csv.DictReader(io.StringIO(host.call("usage", "--by", "job", "--csv").stdout))
    assert row["name"] == "'" + AWKWARD_SHOWN
    for words in (("usage", "--by", "job"), ("jobs", "--all")):
        [_, line] = host.call(*words).stdout.splitlines()
        assert AWKWARD_SHOWN in line


@pytest.mark.parametrize("flags, cause", [
    (["--by", "card"], "'card' is not user, job, model or project"),
    (["--since", "7"], "--since"),
    (["--csv", "--json"], "not both"),
])
def test_usage_refuses(lab, flags, cause):
    assert cause in lab.host(cards(1)).call("usage", *flags, status=2).stderr


def test_a_job_on_a_card_that_it_was_not_given_is_named(lab):
    host = lab.host(cards(3))
    job = occupy(host, "--pin", "2")
    set_card(host, 2, processes=[process(job.pid, 500)])
    assert not drift(host, "stray")
    set_card(host, 0, processes=[process(job.pid, 6000)])
    [found] = drift(host, "stray")
    assert (found["job"], found["index"], found["memory_mib"]) == (job.id, 0, 6000)
    assert f"job {job.id} was given GPU 2 but uses GPU 0 (pid {job.pid}, 6000 MiB)" in (
        host.call("status").stdout)


def test_an_idle_card_is_named_until_it_works(lab):
    host = lab.host(cards(2, utilization_percent=90), config=QUICK_SAMPLES)
    job = occupy(host, "--gpus", "2")
    set_card(host, 1, utilization_percent=0)
    [found] = until(lambda: drift(host, "idle"), "an idle card")
    assert found["message"].startswith(f"job {job.id} holds GPU 1 but has left it idle for ")
    set_card(host, 1, utilization_percent=5)
    until(lambda: not drift(host, "idle"), "the card to be at work")


@pytest.mark.parametrize("flags, listed", [([], True), ([], False), (["--share", "12G"], True)])
def test_memory_that_a_job_left_is_named_until_it_is_freed(lab, flags, listed):
    host = lab.host(cards(1))
    job = occupy(host, *flags)
    set_card(host, 0, processes=[process(job.pid, 9000)] * listed, memory_used_mib=9000)
    assert not drift(host, "leftover")
    finish(host, job)
    [found] = drift(host, "leftover")
    assert (found["job"], found["index"], found["memory_mib"]) == (job.id, 0, 9000)
    assert "left 9000 MiB on GPU 0" in host.call("status").stdout

    set_card(host, 0, processes=[], memory_used_mib=0)
    assert not drift(host, "leftover")
    set_card(host, 0, memory_used_mib=9000)
    assert not drift(host, "leftover"), "what comes later is an outsider's"


def test_mig_slices_are_told_apart(lab):
    host = lab.host(cards(1, "NVIDIA A100-SXM4-40GB", 40960, mig=["3g.20gb", "1g.5gb"],
                          compute_capability="8.0"), config=QUICK_SAMPLES)
    large, small = (part["gpu_instance_id"] for part in host.json("gpus")["gpus"][0]["mig"])
    job = occupy(host, "--mig", "1g.5gb")
    set_card(host, 0, processes=[{**process(job.pid, 3000), "gpu_instance_id": small},
                                 {**process(job.pid, 9000), "gpu_instance_id": large}])
    await_peak(host, job.id, 3000)
    [found] = drift(host, "stray")
    assert "was given GPU 0 slice 1 but uses GPU 0 slice 0" in found["message"]
    [row] = usage(host, "--by", "model")
    assert (row["model"], row["busy_percent"]) == ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", None)

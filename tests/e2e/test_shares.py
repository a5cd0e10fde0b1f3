"""The daemon's side of shares: what a job is told, and the three levels."""
import shutil
import time

import pytest

from capped import LIBRARY, build_callers, driver_env, python
from harness import BUILD, alive, cards, until
from monitoring import METRICS, await_page, metrics_url, process, set_card, values
from workloads import Gate, enqueue, occupy

MIB = 1 << 20
MPS = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_callers(tmp_path_factory.mktemp("driver"))


def shared_host(lab, shares):
    return lab.host(cards(1), config=f"{METRICS}sampling: {{every: 1s}}\nshares: {shares}\n")


def two_tenants(host, *flags):
    """Two shares of 10G. The second has a child."""
    modest = occupy(host, "--share", "10G")
    greedy = occupy(host, "--share", "10G", *flags, before="env -i sleep 600 & echo $! > child")
    greedy.child = int((host.home / "child").read_text())
    return modest, greedy


def use(host, modest, greedy, each_mib):
    set_card(host, 0, processes=[process(modest.pid, 3000), process(greedy.pid, each_mib),
                                 process(greedy.child, each_mib)])


def overruns(host):
    return [item for item in host.json("status")["drift"] if item["kind"] == "overrun"]


def test_warn_names_the_job_that_overruns_and_leaves_it_running(lab):
    host = shared_host(lab, "{grace: 0s}")
    modest, greedy = two_tenants(host)
    use(host, modest, greedy, 10240)
    [found] = until(lambda: overruns(host))
    assert (found["job"], found["memory_mib"]) == (greedy.id, 20480)
    assert (f"Drift: job {greedy.id} overruns its share of 10240 MiB, with 20480 MiB on GPU 0"
            in host.call("status").stdout)
    page = await_page(metrics_url(host), "gpulot_job_overrun_bytes", 10240 * MIB, job_id=greedy.id)
    assert values(page, "gpulot_job_overrun_bytes", job_id=modest.id) == [0]
    assert values(page, "gpulot_drift", kind="overrun", job_id=greedy.id) == [1]

    use(host, modest, greedy, 5120)
    until(lambda: not overruns(host), "exactly its share to be no overrun")
    greedy.open()
    host.call("wait", greedy.id)
    assert [host.show(job.id)["gpus"][0]["overrun_mib"] for job in (modest, greedy)] == [0, 10240]
    shown = host.call("show", greedy.id).stdout
    assert "Enforce    warn\n" in shown and "Overrun    10240 MiB over its share of GPU 0" in shown
    assert "Overrun" not in host.call("show", modest.id).stdout


def test_stop_ends_only_the_job_that_overruns_and_only_after_the_grace(lab):
    host = shared_host(lab, "{enforce: stop, grace: 2s}")
    modest, greedy = two_tenants(host, "--requeue")
    began = time.monotonic()
    use(host, modest, greedy, 10240)
    job = host.await_state(greedy.id, "failed")
    assert time.monotonic() - began >= 2
    assert job["reason"] == "it overran its share of 10240 MiB, with 20480 MiB on GPU 0"
    assert job["share_enforce"] == "stop" and job["stopped_for_overrun"]
    assert not alive(greedy.pid) and not alive(greedy.child)
    modest.open()
    host.call("wait", modest.id)


def test_cap_refuses_the_memory_and_leaves_the_neighbour_its_own(lab, driver):
    host = shared_host(lab, "{enforce: cap}")
    greedy = host.submit("--share", "10G", "--", *python("""
        import subprocess, sys, time
        cuda = Cuda()
        print(sum(cuda.fits(GIB) for _ in range(20)), "of", cuda.info()[1] // GIB)
        subprocess.run([sys.executable, "-c", "from cuda_caller import *; print(Cuda().fits(1))"])
        time.sleep(600)
    """), env=driver_env(driver))
    until(lambda: host.call("logs", greedy).stdout.count("\n") >= 2)
    assert host.call("logs", greedy).stdout == "10 of 10\nFalse\n"
    modest = host.call("run", "--share", "10G", "--", *python("assert Cuda().fits(10 * GIB)"),
                       env=driver_env(driver))
    assert "enforced here (cap)" in modest.stderr
    assert host.show(greedy)["share_enforce"] == "cap"
    assert list(lab.path.glob("*/gpulot-cap-*"))
    host.call("cancel", greedy)
    host.await_state(greedy, "cancelled")
    assert not list(lab.path.glob("*/gpulot-cap-*"))


def test_cap_still_ends_a_job_that_gets_round_it_but_not_for_its_contexts(lab):
    host = shared_host(lab, "{enforce: cap, grace: 0s}")
    modest, greedy = two_tenants(host)
    use(host, modest, greedy, 5120 + 1024)
    await_page(metrics_url(host), "gpulot_job_overrun_bytes", 2048 * MIB, job_id=greedy.id)
    assert host.state(greedy.id) == "running"
    use(host, modest, greedy, 5120 + 1025)
    assert "with 12290 MiB" in host.await_state(greedy.id, "failed")["reason"]
    assert host.state(modest.id) == "running"


def test_a_job_inside_another_is_held_to_both_shares(lab, driver):
    host = shared_host(lab, "{enforce: cap}")
    inner = python("assert Cuda().info() == (GIB, 2 * GIB) and not Cuda().fits(GIB + 1)")
    host.call("run", "--share", "4G", "--", *python(f"""
        import subprocess
        assert Cuda().fits(3 * GIB)
        subprocess.run(["gpulot", "run", "--share", "2G", "--", *{inner}], check=True)
    """), env=driver_env(driver))


def test_the_owners_preload_is_kept_and_ours_does_not_spread(lab, driver):
    host = shared_host(lab, "{enforce: cap}")
    host.call("daemon", "start")
    tracer = str(driver / "libtracer.so")
    env = {"LD_PRELOAD": tracer,
           "ASAN_OPTIONS": host.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    assert host.job_env("--share", "1G", env=env)["LD_PRELOAD"] == f"{tracer}:{LIBRARY}"
    apart = host.call("run", "--share", "1G", "--", "gpulot", "submit", "--", "printenv",
                      "LD_PRELOAD", env=env).stdout.strip()
    host.call("wait", apart)
    assert host.call("logs", apart).stdout == f"{tracer}\n"


def test_a_daemon_started_from_a_capped_job_sees_the_whole_card(lab):
    host = shared_host(lab, "{enforce: cap}")
    job = occupy(host, "--share", "1G", after="gpulot gpus --json")
    host.kill_daemon()
    job.open()
    until(lambda: not alive(job.pid))
    assert host.json("gpus")["gpus"][0]["memory_mib"] == 24564
    assert '"memory_mib": 24564' in host.call("logs", job.id).stdout


def test_without_the_library_no_share_starts(lab):
    host = shared_host(lab, "{enforce: cap}")
    host.build = lab.fresh("installed")
    shutil.copytree(BUILD / "bin", host.build / "bin")
    shutil.copytree(BUILD / "lib", host.build / "lib" / "gpulot")
    library = host.build / "lib" / "gpulot" / LIBRARY.name
    assert host.job_env("--share", "1G")["LD_PRELOAD"] == str(library)
    blocker = occupy(host)
    waiting = enqueue(host, "--share", "1G")
    library.unlink()
    complaint = "shares.enforce is cap: libgpulot-cap.so is not installed"
    assert complaint in host.refusal("--share", "1G")
    blocker.open()
    assert complaint in host.await_state(waiting.id, "failed")["reason"]
    assert not waiting.starts()
    host.call("run", "--", "true")


def test_a_job_keeps_the_level_of_its_grant_through_an_edit_and_a_restart(lab):
    host = shared_host(lab, "{enforce: warn, grace: 0s}")
    early = occupy(host, "--share", "1G")
    settings = host.home / "gpulot.yaml"
    settings.write_text(settings.read_text().replace("warn", "stop"))
    until(lambda: host.job_env("--share", "1G")["GPULOT_SHARE_ENFORCE"] == "stop")
    late = occupy(host, "--share", "1G")
    host.kill_daemon()
    set_card(host, 0, processes=[process(early.pid, 2000), process(late.pid, 2000)])
    host.await_state(late.id, "failed")
    early.open()
    host.call("wait", early.id)


def test_run_says_why_it_was_ended(lab):
    host = shared_host(lab, "{enforce: stop, grace: 0s}")
    gate = Gate(lab)
    run = host.start("run", "--share", "1G", *gate.command)
    set_card(host, 0, processes=[process(gate.started().pid, 1025)])
    errors = run.communicate()[1]
    assert run.returncode == 143
    assert "enforced here (stop)" in errors
    assert "was ended: it overran its share of 1024 MiB, with 1025 MiB on GPU 0" in errors


def test_a_whole_card_has_no_level(lab):
    host = shared_host(lab, "{enforce: cap}")
    env = host.job_env(env={"GPULOT_SHARE_ENFORCE": "cap", "GPULOT_JOB_CAP": "x"})
    assert not {"GPULOT_SHARE_ENFORCE", "GPULOT_JOB_CAP", "LD_PRELOAD", MPS} & env.keys()
    assert host.json("jobs", "--all")["jobs"][0]["share_enforce"] is None


def test_an_unknown_level_is_refused(lab):
    assert "'kill' is not warn, stop or cap" in shared_host(lab, "{enforce: kill}").refusal()


def test_a_compute_share_is_passed_to_mps(lab):
    host = lab.host(cards(1))
    flags = ("--share", "4G", "--compute-share", "30%")
    assert host.job_env(*flags)[MPS] == "30"
    assert host.job_env(*flags, env={MPS: "80"})[MPS] == "30"
    assert host.job_env(*flags, env={MPS: "10"})[MPS] == "10", "an owner may ask for less"
    assert host.job_env(env={MPS: "80"})[MPS] == "80"
    assert MPS not in host.job_env("--share", "4G")
    inside = host.call("run", *flags, "--", "gpulot", "run", "--share", "1G", "--", "printenv", MPS)
    assert inside.stdout == "30\n"
    apart = host.call("run", *flags, "--", "gpulot", "submit", "--", "env").stdout.strip()
    host.call("wait", apart)
    assert MPS not in host.call("logs", apart).stdout

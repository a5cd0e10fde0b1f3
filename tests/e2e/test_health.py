"""Sick or unusual hardware, made so by editing the machine under running jobs."""
import contextlib
import datetime
import sqlite3

import pytest

from harness import alive, cards, machine, until
from keepsakes import store_file
from nomad_client import Plugin, refusal, sick
from workloads import Gate, enqueue, occupy

UUIDS = [gpu["uuid"] for gpu in cards(4)["gpus"]]
HURRIED = "probe_deadline: 1s\n"


def change(host, index, **keys):
    host.edit(lambda m: m["gpus"][index].update(keys))


def break_driver(host, fault):
    host.edit(lambda m: m.update(fault=fault))


def gpus(host):
    return host.json("gpus", status=None)["gpus"]


def healths(host):
    return [gpu["health"] for gpu in gpus(host)]


def reboot(host):
    """Makes what is stored about the cards that of an earlier boot."""
    host.kill_daemon()
    store = sqlite3.connect(next(host.home.glob("**/store.db")), isolation_level=None)
    store.execute("UPDATE notes SET value = json_set(value, '$.boot', 'earlier') "
                  "WHERE topic = 'health'")
    store.close()


def test_one_lost_card_leaves_the_rest(lab):
    host = lab.host(cards(4))
    victim, neighbour = occupy(host, "--pin", 2), occupy(host, "--pin", 3)
    before = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=1)
    change(host, 2, fault="lost")
    until(lambda: not alive(victim.pid))  # with nobody asking
    job = host.await_state(victim.id, "failed")
    assert job["hardware_failure"] and f"hardware failure: {UUIDS[2]} is lost" in job["reason"]
    assert host.granted("--gpus", 2) == [0, 1]

    lost = gpus(host)[2]
    assert (lost["uuid"], lost["health"], lost["failed_jobs"]) == (UUIDS[2], "lost", [victim.id])
    assert datetime.datetime.strptime(lost["health_since"], "%Y-%m-%dT%H:%M:%S.%f%z") > before
    assert f"under job {victim.id}" in host.call("status").stdout
    host.kill_daemon()
    keys = ("uuid", "name", "health", "health_since", "failed_jobs")
    assert [gpus(host)[2][key] for key in keys] == [lost[key] for key in keys]

    neighbour.open()
    assert not host.await_state(neighbour.id, "done")["hardware_failure"]
    change(host, 2, fault=None)
    assert (gpus(host)[2]["health_since"], gpus(host)[2]["failed_jobs"]) == (None, [])
    assert host.granted("--gpus", 4) == [0, 1, 2, 3]


def test_only_a_hardware_xid_costs_a_card(lab):
    host = lab.host(cards(2))
    spared, victim = occupy(host, "--pin", 0), occupy(host, "--pin", 1)
    change(host, 0, xid=[13, 31])
    change(host, 1, xid=[79, 45])
    assert "Xid 79" in host.await_state(victim.id, "failed")["reason"]
    assert [(gpu["health"], gpu["last_xid"]) for gpu in gpus(host)] == \
        [("healthy", 31), ("unhealthy", 45)]
    assert host.state(spared.id) == "running"

    change(host, 1, xid=None)
    host.kill_daemon()
    assert "Xid 79" in host.refusal("--pin", 1)
    command = gpus(host)[1]["health_reason"].split("'")[1].split()
    assert command == ["gpulot", "resume", UUIDS[1]]
    host.call(*command[1:])
    host.kill_daemon()
    assert host.granted("--pin", 1) == [1]


def test_a_resumed_card_is_taken_out_again_by_the_next_xid(lab):
    host = lab.host(cards(1, xid=119))
    assert healths(host) == ["unhealthy"]
    host.call("resume", 0)
    change(host, 0, xid=[119, 13])
    assert healths(host) == ["healthy"]
    change(host, 0, xid=[119, 13, 119])
    assert healths(host) == ["unhealthy"]


def test_a_site_can_ignore_an_xid(lab):
    host = lab.host(cards(2, xid=74), config="ignored_xids: [74, 12]")
    change(host, 1, xid=48)
    assert healths(host) == ["healthy", "unhealthy"]
    assert "line 1" in lab.host(cards(1), config="ignored_xids: all").call("gpus", status=1).stderr


def test_a_reboot_clears_an_xid_and_not_a_drain(lab):
    host = lab.host(cards(2))
    host.call("drain", 1)
    change(host, 0, xid=79)
    assert healths(host) == ["unhealthy", "drained"]
    change(host, 0, xid=None)
    reboot(host)
    assert healths(host) == ["healthy", "drained"]


def test_a_job_that_asked_is_requeued_on_another_card(lab):
    host = lab.host(cards(2))
    job = occupy(host, "--requeue")
    [first] = host.indexes(job.uuids)
    change(host, first, xid=48)
    assert host.indexes(job.started(2).uuids) == [1 - first]
    job.open()
    assert not host.await_state(job.id, "done")["hardware_failure"]
    assert gpus(host)[first]["failed_jobs"] == [job.id]
    file = store_file(host)
    host.call("daemon", "stop")
    with contextlib.closing(sqlite3.connect(file)) as store:
        [(state, reason, record)] = store.execute("SELECT state, reason, run FROM attempts")
    assert state == "failed" and "Xid 48" in reason and UUIDS[first] in record


@pytest.mark.parametrize("then, state", [("nothing", "queued"), ("cancel", "cancelled")])
def test_while_a_job_is_being_ended_for_its_card(lab, then, state):
    host = lab.host(cards(1), config="kill_grace: 1m")
    job = occupy(host, "--requeue", before="trap '' TERM", code=1)
    change(host, 0, xid=62)
    host.await_state(job.id, "clearing")
    if then == "cancel":
        host.call("cancel", job.id)
    host.kill_daemon()
    job.open()
    assert host.await_state(job.id, "queued", "cancelled", "failed")["state"] == state


def test_a_job_that_dies_before_the_daemon_hears_why(lab):
    host = lab.host(cards(1))
    host.call("run", "false", status=1)
    broken = lab.host(cards(1, xid=95)).file
    host.call("run", "sh", "-c", f"mv {broken} {host.file}; exit 3", status=None)
    assert not host.await_state("1", "failed")["hardware_failure"]
    assert host.await_state("2", "failed")["hardware_failure"]


def test_a_foreground_job_is_told_why_it_was_ended(lab):
    host = lab.host(cards(1))
    gate = Gate(lab)
    client = host.start("run", *gate.command)
    gate.started()
    change(host, 0, xid=79)
    assert "hardware failure" in client.communicate()[1] and client.returncode == 143


@pytest.mark.parametrize("fault, cure, words", [
    ({"ecc_uncorrected": 2}, {"ecc_uncorrected": 0}, "2 uncorrectable ECC errors"),
    ({"row_remapping": "failed"}, {"row_remapping": "ok"}, "row remapping has failed"),
])
def test_memory_errors_take_a_card_out_and_spare_a_job_that_survives(lab, fault, cure, words):
    host = lab.host(cards(1, ecc_corrected=900, ecc_uncorrected=0, row_remapping="pending"))
    survivor, victim = occupy(host, "--share", "1G"), occupy(host, "--share", "1G", code=1)
    change(host, 0, **fault)
    assert words in host.refusal()
    victim.open()
    assert words in host.await_state(victim.id, "failed")["reason"]
    survivor.open()
    host.call("wait", survivor.id)
    change(host, 0, **cure)
    assert healths(host) == ["healthy"]

    change(host, 0, **fault)
    host.call("resume", 0)
    host.kill_daemon()
    assert healths(host) == ["healthy"]


def test_memory_errors_in_saved_output(lab, test_data):
    [file] = (test_data / "captures" / "xml-mock").glob("*ecc*")
    first, second = gpus(lab.host(file))[:2]
    assert (first["health"], first["ecc_uncorrected"]) == ("unhealthy", 5)
    assert (second["health"], second["ecc_uncorrected"]) == ("healthy", 0)


def test_a_mode_is_restored_on_a_card_that_is_out_of_service(lab):
    host = lab.host({**cards(1), "anyone_sets_modes": True})
    job = occupy(host, "--compute-mode", "exclusive_process")
    change(host, 0, xid=48)
    host.await_state(job.id, "failed")
    assert gpus(host)[0]["compute_mode"] == "default"


def test_a_bad_driver_makes_the_queue_wait(lab):
    host = lab.host(cards(2), config=HURRIED)
    running = [occupy(host), occupy(host)]
    array = host.submit("--array", "1-50", "true")
    for fault, cause in [("mismatch", "version mismatch"), ("hang", "hangs")]:
        break_driver(host, fault)
        until(lambda: cause in host.call("status").stderr)
        assert [host.state(job.id) for job in running] == ["running"] * 2

    running[0].open()
    host.call("wait", running[0].id)
    host.kill_daemon()
    assert [gpu["uuid"] for gpu in gpus(host)] == UUIDS[:2]
    late = host.submit("--gpus", 2, "true")
    assert "24564 MiB" in host.refusal("--vram", "40G")
    assert "hangs" in host.show(f"{array}.1")["reason"]
    assert [job["state"] for job in host.json("jobs")["jobs"]] == ["running"] + ["queued"] * 51

    break_driver(host, None)
    running[1].open()
    host.call("wait", running[1].id, array, late)


def test_a_driver_that_is_bad_from_the_first(lab):
    host = lab.host({**cards(1), "fault": "mismatch"})
    assert "version mismatch" in host.refusal()
    job = host.submit("true")
    assert "version mismatch" in host.show(job)["reason"]
    break_driver(host, None)
    host.call("wait", job)


def test_slices_and_links_are_remembered_without_a_driver(lab):
    description = cards(3, "NVIDIA A100-SXM4-40GB", 40960)
    description["gpus"][0]["mig"] = ["3g.20gb"]
    description["gpus"][1]["nvlink"] = [2]
    host = lab.host(description)
    gpus(host)
    break_driver(host, "no_driver")
    reboot(host)
    jobs = [host.submit("--mig", "3g.20gb", "true"), host.submit("--gpus", 2, "--nvlink", "true")]
    break_driver(host, None)
    host.call("wait", *jobs)


def test_memory_that_is_not_supported_is_unified_and_counted_once(lab):
    host = lab.host("unified-memory")
    assert host.granted() == host.granted("--vram", "40G") == [0]
    assert "unified" in host.call("status").stdout
    rest = f"{machine('unified-memory')['ram_mib'] - 40 * 1024}M"
    occupy(host, "--share", "40G")
    host.call("run", "--no-wait", "--gpus", 0, "--ram", rest, "true")
    occupy(host, "--gpus", 0, "--ram", rest)
    host.call("run", "--no-wait", "--share", "1G", "true", status=75)


# Draining


def test_a_drained_card_finishes_its_job_and_takes_no_more(lab):
    host = lab.host(cards(2))
    job = occupy(host, "--pin", 1, after="gpulot run -- true || exit 9")
    assert "1 running job" in host.call("drain", "--reason", "new fan", UUIDS[1][:12]).stderr
    both = enqueue(host, "--gpus", 2)
    job.open()
    host.call("wait", job.id)
    host.kill_daemon()
    assert healths(host) == ["healthy", "drained"]
    assert "is drained: new fan" in host.show(both.id)["reason"]
    assert host.job_env("--no-wait")["CUDA_VISIBLE_DEVICES"] == "0"
    host.call("resume", 1)
    both.started()


def test_a_drained_node_starts_nothing(lab):
    host = lab.host(cards(2))
    host.call("drain", 0)
    host.call("drain", "box", "--reason", "new kernel")
    jobs = [host.submit("--gpus", count, "true") for count in (0, 1)]
    host.kill_daemon()
    assert "new kernel" in host.json("status")["drain_reason"]
    assert "new kernel" in host.call("run", "--no-wait", "--gpus", 0, "true", status=75).stderr
    assert all("box is drained: new kernel" in host.show(job)["reason"] for job in jobs)
    assert "still drained with its node" in host.call("resume", 1).stderr
    assert f"{UUIDS[0]} is still drained" in host.call("resume").stderr
    host.call("wait", *jobs)
    assert healths(host) == ["drained", "healthy"]


def test_a_drain_that_is_refused_changes_nothing(lab):
    description = cards(3)
    description["gpus"][1]["mig"] = [{"profile": "1g.5gb", "uuid": "MIG-a"}]
    description["gpus"][2]["fault"] = "lost"
    host = lab.host(description)
    for words, cause in [([7], "names neither"), (["elsewhere"], "names neither"),
                         ([""], "names neither"), (["GPU-0"], "ambiguous"), (["MIG-a"], UUIDS[1]),
                         ([2], "never told"), (["--reason", "x" * 101], "longer than")]:
        assert cause in host.call("drain", 0, *words, status=1).stderr
    assert healths(host) == ["healthy", "healthy", "lost"]


# The Nomad plugin


def test_a_plugin_keeps_a_card_out_across_restarts_until_it_is_resumed(lab):
    host = lab.host(cards(2))
    plugin = Plugin(host).configure()
    plugin.fingerprint()
    change(host, 0, xid=31)
    change(host, 1, xid=79)
    reasons = sick(plugin.fingerprint(sick))
    assert list(reasons) == [UUIDS[1]] and f"gpulot-nomad resume {UUIDS[1]}" in reasons[UUIDS[1]]
    plugin.shut_down()

    change(host, 1, xid=None)
    plugin = Plugin(host).configure()
    assert "Xid 79" in refusal(plugin.reserve, UUIDS[1])
    assert "no Xid" in host.call("resume", UUIDS[0], program="gpulot-nomad", status=1).stderr
    host.call("resume", UUIDS[1], program="gpulot-nomad")
    assert plugin.reserve(UUIDS[1])["GPULOT_GPUS"] == UUIDS[1]
    change(host, 1, ecc_uncorrected=1)
    assert "1 uncorrectable ECC error;" in refusal(plugin.reserve, UUIDS[1])
    plugin.shut_down()

"""gpulot doctor."""
import shutil

import pytest

from amd import Tree, host_of
from harness import cards
from workloads import occupy


def troubles(host, status=0, **options):
    """(check, level, message) of each finding that is not well."""
    findings = host.json("doctor", status=status, **options)["findings"]
    assert all((finding["remedy"] is None) == (finding["level"] == "ok") for finding in findings)
    return [(f["check"], f["level"], f["message"]) for f in findings if f["level"] != "ok"]


def test_a_sound_host(lab):
    host = lab.host(cards(2, persistence_mode=True))
    assert [finding["check"] for finding in host.json("doctor")["findings"]] == \
        "config driver cards persistence permissions daemon store cgroups managers".split()
    assert troubles(host) == [] and host.daemon_pid() is None
    occupy(host)
    assert troubles(host) == []
    assert f"pid {host.daemon_pid()}" in host.call("doctor").stdout
    assert "--fix" in host.call("doctor", "--fix", status=2).stderr


@pytest.mark.parametrize("machine, card, check, level, words", [
    ({"fault": "mismatch"}, {}, "driver", "error", "version mismatch"),
    ({"fault": "no_driver"}, {}, "driver", "error", "not loaded"),
    ({"gpus": []}, {}, "cards", "warning", "no card"),
    ({}, {"fault": "lost"}, "cards", "error", "GPU 1 is lost"),
    ({}, {"ecc_uncorrected": 1}, "cards", "error", "uncorrectable"),
    ({}, {"row_remapping": "pending"}, "cards", "warning", "yet to be remapped"),
    ({}, {"compute_mode": "prohibited"}, "cards", "warning", "prohibited"),
    ({}, {"mig": True}, "cards", "warning", "no slices"),
    ({}, {"persistence_mode": False}, "persistence", "warning", "off on GPU 1"),
    ({}, {"fault": "no_permission"}, "permissions", "warning", "GPU 1 is inaccessible"),
])
def test_each_fault_is_one_finding(lab, machine, card, check, level, words):
    description = cards(2)
    description["gpus"][1].update(card)
    [found] = troubles(lab.host({**description, **machine}), status=int(level == "error"))
    assert found[:2] == (check, level) and words in found[2]


@pytest.mark.parametrize("group, found", [("root", 0), ("54321", 0), ("gpulot-typo", 1)])
def test_an_admin_group_that_does_not_exist(lab, group, found):
    host = lab.host(cards(1), config=f"admin_group: {group}")
    assert [trouble[:2] for trouble in troubles(host)] == [("config", "warning")] * found


def test_a_hung_driver(lab):
    host = lab.host({**cards(1), "fault": "hang"}, config="probe_deadline: 1s")
    report = host.call("doctor", status=1).stdout
    assert "driver hangs" in report and "probe_deadline" in report


def test_broken_settings_do_not_stop_the_other_checks(lab):
    found = troubles(lab.host(cards(1, persistence_mode=False), config="\nkill: 1s"), status=1)
    assert [check for check, _, _ in found] == ["config", "persistence"] and "line 2" in found[0][2]


def test_what_only_the_daemon_knows(lab):
    host = lab.host(cards(2, xid=79))
    host.call("resume", 0)
    host.call("drain", 0, "--reason", "loud")
    host.edit(lambda machine: machine["gpus"][1].update(xid=None))
    drained, faulted = (message for _, _, message in troubles(host, status=1))
    assert "GPU 0 is drained: loud" in drained and "GPU 1 is unhealthy: Xid 79" in faulted


def test_a_home_that_cannot_be_written(lab):
    host = lab.ordinary_host(cards(1))
    host.home.chmod(0o555)
    lab.undo.append(lambda: host.home.chmod(0o755))
    [(check, _, message)] = troubles(host, status=1)
    assert check == "permissions" and str(host.home) in message


def test_a_system_daemon_that_is_not_running(lab):
    env = {"GPULOT_HOME": None, "GPULOT_SYSTEM_DIR": str(lab.fresh("system"))}
    [(check, _, message)] = troubles(lab.host(cards(1)), status=1, env=env)
    assert check == "daemon" and "none is running" in message


@pytest.mark.parametrize("running, setting, warns", [
    (["system", "seats"], "#RemoveIPC=yes", True),
    (["system", "seats"], "RemoveIPC = no", False),
    (["system"], "", False),
    (["seats"], "", False),
])
def test_a_logind_that_removes_shared_memory(lab, running, setting, warns):
    root = lab.fresh("system")
    for folder in "etc/systemd", *(f"run/systemd/{name}" for name in running):
        (root / folder).mkdir(parents=True)
    (root / "etc/systemd/logind.conf").write_text(f"[Login]\n{setting}\n")
    found = troubles(lab.host(cards(1)), status=1,
                     env={"GPULOT_HOME": None, "GPULOT_SYSTEM_DIR": str(root)})
    assert any("RemoveIPC" in message for _, _, message in found) == warns


def test_another_gpulotd(lab):
    host = lab.host(cards(2))
    occupy(lab.host(host.file), "--pin", 1)
    [alone] = troubles(host)
    assert alone[0] == "managers" and "GPU 1 is claimed by another gpulotd" in alone[2]
    host.call("status")
    assert troubles(host) == [alone]


def test_a_manager_that_knows_nothing_of_claims(lab):
    host = host_of(lab, Tree(lab, 1).config())
    host.env["GPULOT_SIMULATE"] = None
    rival = host.start("600", program=shutil.copy("/bin/sleep", lab.path / "nvidia-device-plugin"))
    named = f"nvidia-device-plugin (pid {rival.pid})"
    assert named in str(troubles(host, status=None))
    assert named not in str(troubles(host, status=None, env={"SLURM_JOB_ID": "7"}))
